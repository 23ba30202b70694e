"""What every check has: its keys in a scenario file, the models that it needs, its cost, and how it scores a batch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, cast

from offeval.core.cases import Case
from offeval.core.errors import SetupError
from offeval.core.expectations import Expectation, Reference
from offeval.core.results import CheckResult, Status
from offeval.core.settings import Settings
from offeval.models.base import CachedModel
from offeval.models.catalog import Role
from offeval.models.selection import Models

MAX_TEXT_CHARACTERS = 200_000

Cost = Literal["judge", "custom", "verifier", "cosine", "rule"]
"""The slowest thing that a check does, by which batches are sized."""


@dataclass(frozen=True)
class Key:
    """How a scenario file writes one field of a check."""

    name: str | None = None
    """If it is not the field's."""
    help: str | None = None
    between: tuple[float, float] | None = None
    may_be_blank: bool = True


def key(default: Any = MISSING, **how: Any) -> Any:
    """A dataclass field, with the arguments of `Key`."""
    return field(default=default, metadata={Key: Key(**how)})


@dataclass(frozen=True, kw_only=True)
class Check(Expectation, ABC):
    """Its fields are its keys in a scenario file, and its docstring describes it there."""

    takes_reference: ClassVar[bool] = False
    """Whether its `value` is the right answer, which a dataset's row can give."""

    @classmethod
    @abstractmethod
    def score(cls, tasks: Sequence["Task[Self]"], models: Models) -> list[CheckResult]:
        """A result for each task, in order. It is given all of a batch's tasks of its kind."""

    @classmethod
    def build(cls, settings: Settings, **given: Any) -> Self:
        return cls(**{**cls.defaults(settings), **given})

    @classmethod
    def defaults(cls, settings: Settings) -> dict[str, Any]:
        """The run's values for the fields that a case may leave out."""
        return {"threshold": settings.thresholds[cls.type]} if cls.type in settings.thresholds else {}

    @classmethod
    def validate(cls, given: Mapping[str, Any]) -> None:
        """Raises ValueError, with the fix, if these fields of a scenario cannot be used."""
        return

    @property
    def cost(self) -> Cost:
        return "rule"

    @property
    def right_answers(self) -> tuple[str, ...] | None:
        """None if it compares the response with none."""
        return None

    def with_reference(self, reference: Reference) -> Expectation:
        """For a row of a dataset, if it `takes_reference`."""
        raise NotImplementedError

    def with_context(self, context: tuple[str, ...]) -> Self:
        """For a row of a dataset, which may have documents."""
        return self

    def models_needed(self, models: Models) -> dict[Role, CachedModel | None]:
        """Those that will score it, with None where a role has none. They are chosen, but not loaded."""
        return {}

    def prepare(self, models: Models, *, load_code: bool) -> None:
        """Raises SetupError if it could not be scored as things stand."""
        for role, model in self.models_needed(models).items():
            if model is None:
                raise SetupError(models.missing(role))

    def settle(self, task: "Task[Self]") -> CheckResult | None:
        """The result of a task that `score` need not see."""
        if task.case.is_cut_short:
            return task.cut_short()
        if task.case.reasoning is not None and not task.response:
            return task.verdict(False, 0.0, "The response has reasoning, but no answer.", details={"kind": "refusal"})
        return None


@dataclass(frozen=True, kw_only=True)
class ModelCheck(Check, ABC):
    """A check whose texts a model reads."""

    def texts(self, task: "Task[Self]") -> list[str]:
        """All that a model may read."""
        return [task.response, *task.references, *(message.content for message in task.case.prompt)]

    def what_is_lacking(self, task: "Task[Self]") -> str | None:
        """With what to do about it."""
        return None

    def settle(self, task: "Task[Self]") -> CheckResult | None:
        if (settled := super().settle(task)) is not None:
            return settled
        if max(map(len, self.texts(task))) > MAX_TEXT_CHARACTERS:
            return task.error(
                f"{task.case.place}: has a text of over {MAX_TEXT_CHARACTERS:,} characters. Split the case."
            )
        if lacking := self.what_is_lacking(task):
            return task.error(f"{task.case.place}: {lacking}")
        if not task.response.strip(" \t\r\n\u00a0\u200b\ufeff") or task.response.isspace():
            return task.verdict(False, 0.0, "The response is empty.", details={"kind": "refusal"})
        return None


@dataclass(frozen=True, kw_only=True)
class ReferenceCheck(ModelCheck, ABC):
    """A model compares the response with one or more references."""

    takes_reference = True
    references: tuple[str, ...] = key(name="value", help="A reference, or a list of which the best counts.")

    @property
    def right_answers(self) -> tuple[str, ...]:
        return self.references

    def with_reference(self, reference: Reference) -> Expectation:
        return replace(self, references=reference.texts)

    def what_is_lacking(self, task: "Task[Self]") -> str | None:
        return None if task.references else "the reference is empty, so there is nothing to compare with. Add one."


OfCheck = TypeVar("OfCheck", bound=Check, covariant=True)


@dataclass(frozen=True)
class Task(Generic[OfCheck]):
    """One check of one case, and the ways in which it can end."""

    case: Case
    check: OfCheck

    @property
    def response(self) -> str:
        return self.case.response or ""

    @cached_property
    def references(self) -> list[str]:
        """A blank among several is passed over."""
        written = self.check.references if isinstance(self.check, ReferenceCheck) else ()
        return list(dict.fromkeys(filter(str.strip, written)))

    def verdict(self, passed: bool, score: float, summary: str, **evidence: Any) -> CheckResult:
        return self._result("pass" if passed else "fail", score, summary, evidence)

    def error(self, summary: str, **evidence: Any) -> CheckResult:
        return self._result("error", None, summary, evidence)

    def cut_short(self) -> CheckResult:
        return self.error("The limit on tokens cut the response short, and its rest could decide. Raise --max-tokens.")

    def _result(self, status: Status, score: float | None, summary: str, evidence: dict[str, Any]) -> CheckResult:
        if "reference" not in evidence:
            evidence["reference"] = next(iter(self.references), None)
        return CheckResult(self.check.type, status, score, summary, threshold=threshold_of(self.check), **evidence)


def checks_of(case: Case) -> list[Check]:
    """All expectations but `combined` are checks."""
    return cast(list[Check], case.leaves)


def threshold_of(check: Check | type[Check]) -> float | None:
    return getattr(check, "threshold", None)


def best_of(results: Sequence[CheckResult]) -> CheckResult:
    """Among the results for several references. One that could not be scored might have passed, so it beats a fail."""
    return max(results, key=lambda result: (("fail", "error", "pass").index(result.status), result.score or 0))


def with_settled_by(result: CheckResult) -> CheckResult:
    """Under `--fast`, a verdict says whether it took votes."""
    if result.status == "error":
        return result
    return result.with_details({"settled_by": "panel" if result.votes else "screen"})
