"""Lets `--ray` stand with or without an address. Typer has no option whose value may be left out."""

import re
from pathlib import Path

_LIKE_AN_ADDRESS = re.compile(r"local|auto|localhost|[\d.]*\d|\w+://.*|[^/\\-][^/\\]*:\d+")


def with_ray_address(arguments: list[str]) -> list[str]:
    """The word after `--ray` is its address only if it looks like one, and names no file."""
    completed = list(arguments)
    for index, (argument, following) in enumerate(zip(arguments, [*arguments[1:], ""], strict=False)):
        if argument == "--":
            break
        if argument == "--ray" and not (_LIKE_AN_ADDRESS.fullmatch(following) and _is_no_input(following)):
            completed[index] = "--ray=local"
    return completed


def _is_no_input(word: str) -> bool:
    # The two words are the flag's own even beside a folder of that name, which can be given as ./local.
    return word in ("local", "auto") or not Path(word).exists()
