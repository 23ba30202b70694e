"""`offeval models`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from offeval.core.errors import InputError, SetupError

app = typer.Typer(no_args_is_help=True, help="Install, check and move models.", rich_markup_mode=None)

Names = Annotated[list[str] | None, Argument(metavar="[NAME]...")]


@app.command()
def pull(names: Names = None) -> None:
    """Download catalog models: the starter set, if none is named. No other command downloads."""
    from offeval.inputs.problems import suggestion
    from offeval.models.catalog import catalog, find_entry
    from offeval.models.install import Installer
    from offeval.models.store import ModelStore
    from offeval.reports.progress import notice

    entries = [] if names else [entry for entry in catalog() if entry.starter]
    for name in names or ():
        if (entry := find_entry(name)) is None:
            hint = suggestion(name, (known.name for known in catalog()))
            raise InputError(f"{name} is not in the catalog. {hint} Install any other with `offeval models add PATH`.")
        entries.append(entry)
    for entry in entries:
        Installer(ModelStore(), notice).pull(entry)


@app.command("list")
def list_models() -> None:
    """Show the catalog, and the models that are installed."""
    from offeval.models.catalog import catalog, find_entry
    from offeval.models.store import ModelStore

    store = ModelStore()
    rows = [("NAME", "ROLE", "STATE", "SIZE", "LICENCE", "")]
    for name in dict.fromkeys([*(entry.name for entry in catalog()), *store.names()]):
        entry = find_entry(name)
        try:
            model = store.get(name)
            state = "available" if model is None else "damaged" if store.damage(model, checksums=False) else "installed"
        except SetupError:
            model, state = None, "damaged"
        known = model or entry
        role, size = (known.role, f"{known.size / 1e6:,.0f} MB") if known else ("", "")
        about = f"{entry.description}{' (starter set)' * entry.starter}" if entry else "Added by you"
        if model and model.tuning:
            about = model.tuning.summary
        if role == "contradiction":
            about = "No longer used: its folder can be deleted"
        rows.append((name, role, state, size, entry.licence if entry else "", about))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    typer.echo(f"\nModels are kept in {store.root}")


@app.command()
def add(
    path: Annotated[Path, Argument(metavar="PATH", help="An instruct GGUF file, or a model's folder.")],
    name: Annotated[str | None, Option(help="Default: the name of the file or folder.")] = None,
    force: Annotated[bool, Option("--force", help="Replace a model of the same name.")] = False,
) -> None:
    """Install a copy of a model that you have on disk."""
    from offeval.models.install import Installer
    from offeval.models.store import ModelStore
    from offeval.reports.progress import notice

    Installer(ModelStore(), notice).add(path, name, replace=force)


@app.command()
def verify(names: Names = None) -> None:
    """Check every file of the installed models against its SHA-256."""
    from offeval.models.store import ModelStore

    store = ModelStore()
    faults = []
    for name in _named_or_all(names, store.names()):
        try:
            model = store.require(name)
            if damage := store.damage(model, checksums=True):
                raise SetupError(f"{name} is damaged: {'; '.join(damage)}. {model.repair}")
            typer.echo(f"{model.name}: ok")
        except SetupError as error:
            faults.append(str(error))
    if faults:
        raise SetupError("\n".join(faults))


@app.command()
def export(file: Annotated[Path, Argument(metavar="FILE", help="Such as models.tar.")], names: Names = None) -> None:
    """Write models to one archive, with their checksums and licences: all that are installed, if none is named."""
    from offeval.models.archive import export_models
    from offeval.models.store import ModelStore
    from offeval.reports.progress import notice

    store = ModelStore()
    models = list(dict.fromkeys(map(store.require, _named_or_all(names, store.names()))))
    export_models(store, models, file)
    notice(f"Wrote {file} ({file.stat().st_size / 1e6:,.0f} MB): {', '.join(model.name for model in models)}")


@app.command("import")
def import_archive(
    file: Annotated[Path, Argument(metavar="FILE", help="An archive that `offeval models export` wrote.")],
    force: Annotated[bool, Option("--force", help="Replace other models of the same names.")] = False,
) -> None:
    """Install the models of an archive. If any part of it is damaged, none is installed."""
    from offeval.models.archive import import_models
    from offeval.models.store import ModelStore
    from offeval.reports.progress import notice

    import_models(ModelStore(), file, notice, replace=force)


def _named_or_all(names: list[str] | None, installed: list[str]) -> list[str]:
    if not (names or installed):
        raise SetupError("No model is installed. Run `offeval models pull`.")
    return names or installed
