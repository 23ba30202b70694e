"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Diagnosis:
    level: Literal["ok", "note", "problem"]
    """A problem stops some run. A note is worth knowing, and stops none."""
    text: str
    """A problem's ends with its fix."""
