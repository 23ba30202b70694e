"""Where baselines are kept, and how one is told from a result file. Reading one needs slower imports."""

from pathlib import Path

from offeval.core.files import is_file

# Not under .offeval/, which holds users' texts and which projects ignore whole.
FOLDER = Path("offeval-baselines")
FORMAT_KEY = "offeval_baseline"


def is_baseline(path: Path) -> bool:
    if not is_file(path):
        return False
    with path.open("rb") as file:
        return f'"{FORMAT_KEY}"'.encode() in file.readline(40)


def names_a_baseline(path: Path) -> bool:
    """Whether writing there would replace a baseline, or be taken for one."""
    return (path.suffix == ".jsonl" and path.resolve().parent.name == FOLDER.name) or is_baseline(path)
