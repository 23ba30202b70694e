"""The only code that downloads anything."""

import sys
from logging import ERROR
from pathlib import Path

from offeval.core.errors import SetupError
from offeval.models.catalog import CatalogEntry

_PROGRESS_FROM_BYTES = 5_000_000


def download(entry: CatalogEntry, folder: Path) -> None:
    import offeval.backends  # noqa: F401  (turns the library's telemetry off before it loads)

    # isort: split
    import huggingface_hub
    from huggingface_hub.utils import disable_progress_bars, enable_progress_bars, logging  # type: ignore[attr-defined]

    logging.set_verbosity(ERROR)
    for name, record in entry.files.items():
        large = record["size"] >= _PROGRESS_FROM_BYTES
        if large and sys.stderr.isatty():
            enable_progress_bars()
        else:
            disable_progress_bars()
            if large:
                print(f"  {name} ({record['size'] / 1e6:,.0f} MB)", file=sys.stderr, flush=True)
        try:
            huggingface_hub.hf_hub_download(entry.source, name, revision=entry.revision, local_dir=folder)
        except Exception as error:  # the client, its transport and the disk each raise their own kinds
            raise SetupError(_failure(entry, error)) from error


def _failure(entry: CatalogEntry, error: BaseException) -> str:
    cause = error.__cause__ or error
    status = getattr(getattr(error, "response", None) or getattr(cause, "response", None), "status_code", None)
    outcome = f"was refused (HTTP {status})" if status else f"failed ({str(cause).partition(chr(10))[0]})"
    single = len(entry.files) == 1
    return (
        f"The download of {entry.name} {outcome}. Nothing was installed.\n"
        f"To add it by hand, fetch {'this file' if single else 'these files into one folder'} from "
        f"https://huggingface.co/{entry.source}/tree/{entry.revision}\n"
        f"  {', '.join(entry.files)}\n"
        f"and run: offeval models add {next(iter(entry.files)) if single else 'FOLDER'} --name {entry.name}\n"
        "Or run `offeval models export FILE` on a machine that has it, and `offeval models import FILE` here."
    )
