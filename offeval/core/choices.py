"""The values that some settings can take. They are apart from `settings`, which is too slow to import for `--help`."""

from typing import Literal

Mode = Literal["auto", "embedding", "llm"]
Device = Literal["auto", "cpu", "cuda", "mps"]
ColumnRole = Literal["id", "question", "reference", "response", "context"]

VOTES = 3
MAX_REPEAT = 1000
MAX_VOTES = 99
