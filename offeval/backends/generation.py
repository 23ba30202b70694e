"""What a language model is asked and what it gives back, whichever runtime serves it."""

from dataclasses import dataclass, field
from pathlib import Path

from offeval.core.cases import Message
from offeval.core.usage import Tokens


@dataclass(frozen=True, slots=True)
class Adapter:
    """A LoRA adapter in a GGUF file."""

    sha256: str
    path: Path = field(repr=False)


@dataclass(frozen=True, slots=True)
class Job:
    """A prompt to answer once per seed: free text first, then, if there are `choices`, one forced pick."""

    messages: tuple[Message, ...]
    seeds: tuple[int, ...] = (0,)
    max_tokens: int = 0
    temperature: float = 0.0
    openings: tuple[str, ...] = ("",)
    """Words that the replies are made to start with, in turn."""
    cue: str = ""
    """Appended to the free text, so that the next word is a choice. Its tokens are outside `max_tokens`."""
    own_cue: str = ""
    """A pattern for the model reaching the cue by itself, which ends the free text."""
    choices: tuple[str, ...] = ()
    adapter: Adapter | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    complete: bool
    """False if the text was stopped by `max_tokens`."""
    probabilities: tuple[float, ...] = ()
    """One for each choice; they sum to 1."""
    seconds: float | None = field(default=None, compare=False)
    """How long it took, where the runtime can tell that apart from waiting and retrying."""
    tokens: Tokens | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class ModelError:
    """Why a model gave no answer to one item."""

    reason: str
    too_long: bool = False
