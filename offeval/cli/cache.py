"""`offeval cache`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Show or empty the cache of vectors and votes.", rich_markup_mode=None)


@app.command()
def info() -> None:
    """Show where the cache is, what it holds, and its size limit."""
    from contextlib import closing

    from offeval.core.files import cache_folder
    from offeval.models.cache import Cache, database_files, index_files, size_limit, size_of
    from offeval.reports.progress import notice

    folder, limit, entries = cache_folder(), size_limit(), 0
    if database_files(folder):
        with closing(Cache(folder, notice)) as cache:
            entries = cache.count()
    indexes = index_files(folder)
    typer.echo(f"Folder   {folder} (OFFEVAL_CACHE)")
    typer.echo(f"Size     {_megabytes(size_of([*database_files(folder), *indexes]))}")
    typer.echo(f"Limit    {_megabytes(limit)} (OFFEVAL_CACHE_SIZE)")
    typer.echo(f"Entries  {entries:,}")
    typer.echo(f"Indexes  {len(indexes):,}")


@app.command()
def clear() -> None:
    """Empty the cache. Models and saved runs stay, and a run that is using it goes on."""
    from contextlib import closing

    from offeval.core.files import cache_folder
    from offeval.models.cache import Cache, database_files, index_files, size_of
    from offeval.reports.progress import notice

    folder = cache_folder()
    before = size_of([*database_files(folder), *index_files(folder)])
    for index in index_files(folder):
        index.unlink(missing_ok=True)
    with closing(Cache(folder, notice)) as cache:
        cache.clear()
    typer.echo(f"Cleared the cache in {folder}: {_megabytes(max(0, before - size_of(database_files(folder))))} freed.")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
