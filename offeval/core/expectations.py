"""What a response is checked against. Each is complete: defaults were applied when it was read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

Mode = Literal["auto", "embedding", "llm"]

VOTES = 3
MAX_VOTES = 99


@dataclass(frozen=True, slots=True, kw_only=True)
class Similarity:
    type: ClassVar[str] = "similarity"
    references: tuple[str, ...]
    threshold: float = 0.75
    mode: Mode = "auto"
    embedder: str | None = None
    judge: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Voted:
    """A question that a panel of the judge's votes answers."""

    threshold: float = 0.5
    votes: int = VOTES
    judge: str | None = None


@dataclass(frozen=True, slots=True)
class GivenFact:
    """One fact of a reference that the user gave as a list."""

    text: str
    optional: bool | None = False
    """None leaves it to the verifier, as for the sentences of any other reference."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Adherence(Voted):
    type: ClassVar[str] = "adherence"
    references: tuple[str, ...]
    facts: tuple[GivenFact, ...] = ()
    """If there are any, the one reference is their texts."""
    criteria: str | None = None
    strict: bool = False

    @property
    def has_own_demands(self) -> bool:
        """Only a judge can apply them."""
        return self.strict or bool(self.criteria)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rubric(Voted):
    type: ClassVar[str] = "llm_grader"
    rubric: str
    threshold: float = 0.7


@dataclass(frozen=True, slots=True, kw_only=True)
class Correctness(Voted):
    type: ClassVar[str] = "correctness"


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextAdherence(Voted):
    type: ClassVar[str] = "context_adherence"
    context: tuple[str, ...] = ()
    """If empty, the documents are in the prompt."""


@dataclass(frozen=True, slots=True, kw_only=True)
class InstructionAdherence(Voted):
    type: ClassVar[str] = "instruction_adherence"


@dataclass(frozen=True, slots=True, kw_only=True)
class Exact:
    type: ClassVar[str] = "exact"
    value: str
    case_sensitive: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Contains:
    type: ClassVar[str] = "contains"
    values: tuple[str, ...]
    mode: Literal["all", "any"] = "all"


@dataclass(frozen=True, slots=True, kw_only=True)
class NotContains:
    type: ClassVar[str] = "not_contains"
    values: tuple[str, ...]
    mode: Literal["all", "any"] = "all"


@dataclass(frozen=True, slots=True, kw_only=True)
class Fuzzy:
    type: ClassVar[str] = "fuzzy"
    value: str
    threshold: float = 0.8


@dataclass(frozen=True, slots=True, kw_only=True)
class Regex:
    type: ClassVar[str] = "regex"
    pattern: str
    flags: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class JsonSchema:
    type: ClassVar[str] = "json_schema"
    schema: Mapping[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Inline:
    type: ClassVar[str] = "inline"
    expression: str
    value: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Custom:
    type: ClassVar[str] = "custom"
    evaluator: str
    config: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Combined:
    type: ClassVar[str] = "combined"
    operator: Literal["and", "or"]
    expectations: tuple["Expectation", ...]


PanelQuestion = Adherence | Rubric | Correctness | ContextAdherence | InstructionAdherence
TextRule = Exact | Contains | NotContains | Fuzzy | Regex | JsonSchema | Inline
Leaf = Similarity | PanelQuestion | TextRule | Custom
Expectation = Leaf | Combined

METRICS = (Adherence, Similarity, Correctness, ContextAdherence, InstructionAdherence)
"""The expectations that can be built from a dataset's columns."""


def leaves(expectation: Expectation) -> Iterator[Leaf]:
    if isinstance(expectation, Combined):
        for child in expectation.expectations:
            yield from leaves(child)
    else:
        yield expectation
