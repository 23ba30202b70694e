"""The words that an embedder's makers say must come before each text, where two texts are compared as equals."""

import json
import re
from pathlib import Path
from typing import Any

# E5 names its prompt only on its card. Its instruct versions take none for this.
_E5 = re.compile(r"\be5-(?:small|base|large)\b(?!-instruct)", re.IGNORECASE)
_SIMILARITY_PROMPTS = ("sts", "sentence similarity", "sentence-similarity")


def prompt_for(name: str, folder: Path) -> str:
    """Empty if it has none, or has a default that sentence-transformers adds by itself."""
    settings = _read(folder / "config_sentence_transformers.json")
    if settings.get("default_prompt_name"):
        return ""
    prompts = {key.lower(): prompt for key, prompt in settings.get("prompts", {}).items()}
    if declared := next(filter(None, map(prompts.get, _SIMILARITY_PROMPTS)), None):
        return str(declared)
    card = folder / "README.md"
    titles = re.findall(rb"(?m)^#+ .*", card.read_bytes())[:1] if card.is_file() else []
    names = (
        name,
        str(_read(folder / "config.json").get("_name_or_path")),
        *(t.decode(errors="replace") for t in titles),
    )
    return "query: " if any(map(_E5.search, names)) else ""


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):  # loading the model says what is wrong with it
        return {}
