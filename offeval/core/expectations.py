"""What a case expects of its response. `checks` has each kind, and how it is scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple


@dataclass(frozen=True, kw_only=True)
class Expectation:
    """It is complete: defaults were applied when it was read."""

    type: ClassVar[str]
    """Its name in scenario files and in results."""

    def leaves(self) -> Iterator["Expectation"]:
        yield self


@dataclass(frozen=True, kw_only=True)
class Combined(Expectation):
    """All of the expectations hold (`and`), or one does (`or`)."""

    type = "combined"
    operator: Literal["and", "or"]
    expectations: tuple[Expectation, ...]

    def leaves(self) -> Iterator[Expectation]:
        for child in self.expectations:
            yield from child.leaves()


@dataclass(frozen=True, slots=True)
class GivenFact:
    """One fact of a reference that the user gave as a list."""

    text: str
    optional: bool | None = False
    """None leaves it to the verifier, as for the sentences of any other reference."""


class Reference(NamedTuple):
    """The acceptable answers. If it was given as facts, the one text is those."""

    texts: tuple[str, ...] = ()
    facts: tuple[GivenFact, ...] = ()

    @classmethod
    def of_facts(cls, facts: tuple[GivenFact, ...]) -> "Reference":
        return cls(("\n".join(fact.text for fact in facts),), facts)
