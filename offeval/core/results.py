"""What scoring gives: votes, the result of each check and case, and their summary."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, Literal, Self, TypedDict

from offeval.core.cases import Case, Message, Origin
from offeval.core.pseudonyms import identity
from offeval.core.usage import Distribution, Tokens

Status = Literal["pass", "fail", "error"]
FactStatus = Literal["stated", "missing", "contradicted"]
FailureKind = Literal[
    "contradiction",
    "wrong value",
    "missing fact",
    "added condition",
    "refusal",
    "off topic",
    "added fact",
    "unmet criteria",
    "another case's answer",
]

# Far above rounding error (1 - 4/5 is just under 0.2), far below any real difference between two scores.
_TOLERANCE = 1e-9
_JUDGE_SAYS = " Judge: "

LIVE_KEYS = ("repeat", "seconds", "tokens")
"""Only a result that has an `origin` has these. In any other, the names are free for the user's columns."""
FINGERPRINT = re.compile(r"[0-9a-f]{32}(:[0-9]{1,12}-[0-9]{1,12})*")


def reaches(score: float, threshold: float) -> bool:
    return score >= threshold - _TOLERANCE


class FactDetail(TypedDict):
    text: str
    key: bool
    status: FactStatus
    evidence: str | None
    """The words of the response that state or contradict it."""


class Objection(TypedDict):
    """A sentence of the response that counts against it."""

    text: str
    kind: FailureKind


class Overruled(TypedDict):
    status: Status
    score: float


class Details(TypedDict, total=False):
    """The evidence for a verdict. A check gives the keys that apply to it."""

    kind: FailureKind
    facts: list[FactDetail]
    objections: list[Objection]
    chance: float
    """The verifier's, that the response is right."""
    cosine: float
    mode: str
    parts: int
    """How many windows the texts took, if more than one."""
    closer_to: str
    """The id of another case, whose reference the response is closer to."""
    settled_by: Literal["screen", "panel"]
    """Under `--fast`: the verifier, or votes."""
    corrected_from: Overruled
    """What the check gave, before a correction overruled it."""
    quoted: bool
    """Whether the judge's explanations hold no words of the texts but exact quotations."""


class Corrected(TypedDict):
    """Says that a person's verdict overruled the models'."""

    was: Status
    note: str | None


@dataclass(frozen=True, slots=True)
class Vote:
    verdict: bool
    explanation: str


@dataclass(frozen=True, slots=True)
class CheckResult:
    type: str
    status: Status
    score: float | None
    """None exactly when the status is `error`."""
    summary: str
    """The reason in offeval's own words."""
    model: str | None = None
    threshold: float | None = None
    reference: str | None = None
    """The reference that counted, if there were several."""
    votes: tuple[Vote, ...] = ()
    details: Details = field(default_factory=lambda: Details())
    checks: tuple["CheckResult", ...] = ()
    """The results of a `combined` expectation's children."""
    explanation: str = ""
    """The reason in the judge's words."""

    @property
    def reason(self) -> str:
        return f"{self.summary}{_JUDGE_SAYS}{self.explanation}" if self.explanation else self.summary

    def with_details(self, details: Details, sentence: str = "") -> Self:
        """`sentence` says what they add to the reason."""
        summary = f"{self.summary} {sentence}" if sentence else self.summary
        return replace(self, summary=summary, details=self.details | details)

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __bool__(self) -> bool:
        # Otherwise `assert offeval.adherence(...)` would hold for a wrong answer.
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "status": self.status,
            "score": self.score,
            "reason": self.reason,
            **({"explanation": self.explanation} if self.explanation else {}),
            "model": self.model,
            "threshold": self.threshold,
            "reference": self.reference,
            "votes": [{"verdict": vote.verdict, "explanation": vote.explanation} for vote in self.votes],
            "details": dict(self.details),
            "checks": [check.to_dict() for check in self.checks],
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        explanation = record.get("explanation", "")
        return cls(
            **{key: record[key] for key in ("type", "status", "score", "model", "threshold", "reference", "details")},
            summary=record["reason"].removesuffix(_JUDGE_SAYS + explanation) if explanation else record["reason"],
            votes=tuple(Vote(**vote) for vote in record["votes"]),
            checks=tuple(map(cls.from_dict, record["checks"])),
            explanation=explanation,
        )


@dataclass(frozen=True, slots=True)
class CaseResult:
    id: str
    suite: str
    question: str | None
    response: str | None
    checks: tuple[CheckResult, ...]
    tags: tuple[str, ...] = ()
    columns: Mapping[str, Any] = field(default_factory=dict)
    origin: Origin | None = None
    redacted: bool = False
    """True if `response` is no longer what was scored."""
    reasoning: str | None = None
    """What the model wrote before its answer. No check saw it."""
    unredacted_hashes: str | None = None
    """Of the question and the references, if redaction changed them. Cases are paired by these."""
    conversation_turns: tuple[Message, ...] = ()
    """The prompt without the system's messages, where that is more than the question."""
    given_passages: tuple[str, ...] = ()
    """A scenario's. A dataset's are among its columns."""
    fingerprint: str | None = None
    """Of the conversation, what the case expects, and the response. A correction holds for one fingerprint."""
    correction: Corrected | None = None
    repeat: int | None = None
    """Which attempt at its case this is, from 1, under `--repeat`."""
    seconds: float | None = field(default=None, compare=False)
    """How long the model under test took to give this response."""
    tokens: Tokens | None = None

    @classmethod
    def of(cls, case: Case, checks: Iterable[CheckResult]) -> Self:
        texts = (case.id, case.suite, case.question, case.response)
        turns = tuple(turn for turn in case.prompt if turn.role != "system")
        passages = () if case.columns else (text for leaf in case.leaves for text in getattr(leaf, "context", ()))
        return cls(
            *texts,
            tuple(checks),
            case.tags,
            case.columns,
            case.origin,
            reasoning=case.reasoning,
            **{key: getattr(case, key) for key in LIVE_KEYS},
            conversation_turns=turns if len(turns) > 1 else (),
            given_passages=tuple(dict.fromkeys(passages)),
        )

    @property
    def status(self) -> Status:
        statuses = [check.status for check in self.checks]
        return "error" if "error" in statuses else "fail" if "fail" in statuses else "pass"

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def score(self) -> float | None:
        scores = [check.score for check in self.checks if check.score is not None]
        return fmean(scores) if len(scores) == len(self.checks) else None

    @property
    def reason(self) -> str:
        status = self.status
        return " ".join(dict.fromkeys(check.reason for check in self.checks if check.status == status))

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "status": self.status,
            "score": self.score,
            "reason": self.reason,
            "suite": self.suite,
            "question": self.question,
            "response": self.response,
            **({"reasoning": self.reasoning} if self.reasoning else {}),
            **({"conversation_turns": list(map(asdict, self.conversation_turns))} if self.conversation_turns else {}),
            **({"given_passages": list(self.given_passages)} if self.given_passages else {}),
            "tags": list(self.tags),
            "origin": self.origin and asdict(self.origin),
            **{key: value for key in LIVE_KEYS if (value := getattr(self, key)) is not None},
            "redacted": self.redacted,
            "checks": [check.to_dict() for check in self.checks],
            **({"unredacted_hashes": self.unredacted_hashes} if self.unredacted_hashes else {}),
            **({"fingerprint": self.fingerprint} if self.fingerprint else {}),
            **({"correction": dict(self.correction)} if self.correction else {}),
            "columns": dict(self.columns),
        }

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            **{key: record[key] for key in ("id", "suite", "question", "response", "columns", "redacted")},
            checks=tuple(map(CheckResult.from_dict, record["checks"])),
            tags=tuple(record["tags"]),
            unredacted_hashes=record.get("unredacted_hashes"),
            origin=record["origin"] and Origin(**record["origin"]),
            reasoning=record.get("reasoning"),
            **{key: record[key] for key in LIVE_KEYS if key in record},
            conversation_turns=tuple(Message(**turn) for turn in record.get("conversation_turns") or ()),
            given_passages=tuple(record.get("given_passages") or ()),
            fingerprint=record.get("fingerprint"),
            correction=record.get("correction"),
        )


@dataclass(slots=True)
class Tally:
    passed: int = 0
    failed: int = 0
    errors: int = 0
    score_sum: float = 0.0

    def add(self, status: Status, score: float | None) -> None:
        self.passed += status == "pass"
        self.failed += status == "fail"
        self.errors += status == "error"
        self.score_sum += score or 0.0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def pass_rate(self) -> float:
        """Errors count against it."""
        return self.passed / self.total if self.total else 0.0

    @property
    def mean_score(self) -> float | None:
        """Errors have no score, and are left out."""
        scored = self.passed + self.failed
        return self.score_sum / scored if scored else None

    def to_dict(self) -> dict[str, Any]:
        names = ("total", "passed", "failed", "errors", "pass_rate", "mean_score")
        return {name: getattr(self, name) for name in names}


@dataclass(slots=True, kw_only=True)
class CaseTally(Tally):
    """Counts the attempts at one case."""

    suite: str
    id: str

    @property
    def flaky(self) -> bool:
        """Whether some attempts passed and some did not."""
        return 0 < self.passed < self.total


@dataclass(slots=True)
class Repeats:
    """Gathers attempts into their cases. They need not be in order: a table of results may have been sorted."""

    cases: list[CaseTally] = field(default_factory=list, repr=False)
    _latest: dict[tuple[str, str], tuple[int, int]] = field(default_factory=dict, repr=False, compare=False)
    """For each suite and id: the index of its case, and a bit for each attempt that has been seen."""

    def add(self, suite: str, case_id: str, repeat: int, status: Status, score: float | None) -> int:
        """Gives the index of the attempt's case. An attempt's number comes twice only where two cases share an id."""
        key = suite, identity(case_id)  # one attempt's response may show that the id is a secret
        index, seen = self._latest.get(key, (0, 0))
        if not seen or seen >> repeat & 1:
            index, seen = len(self.cases), 0
            self.cases.append(CaseTally(suite=suite, id=case_id))
        self._latest[key] = index, seen | 1 << repeat
        self.cases[index].add(status, score)
        return index

    @property
    def flaky(self) -> list[CaseTally]:
        return [case for case in self.cases if case.flaky]


@dataclass(slots=True)
class Summary(Tally):
    """Counts of results, and of the checks of each type. Under `--repeat`, each attempt is a result."""

    by_type: dict[str, Tally] = field(default_factory=dict)
    corrected: int = 0
    repeats: Repeats = field(default_factory=Repeats, repr=False)
    seconds: Distribution = field(default_factory=Distribution, repr=False, compare=False)
    """The response times."""
    input_tokens: Distribution = field(default_factory=Distribution, repr=False)
    output_tokens: Distribution = field(default_factory=Distribution, repr=False)

    @property
    def case_count(self) -> int:
        return self.total - sum(case.total - 1 for case in self.repeats.cases)

    def count(self, result: CaseResult) -> None:
        self.add(result.status, result.score)
        self.corrected += result.correction is not None
        if result.repeat:
            self.repeats.add(result.suite, result.id, result.repeat, result.status, result.score)
        if result.seconds is not None:
            self.seconds.add(result.seconds)
        if result.tokens:
            self.input_tokens.add(result.tokens["input"])
            self.output_tokens.add(result.tokens["output"])
        for check in result.checks:
            if check.type not in self.by_type:
                self.by_type[check.type] = Tally()
            self.by_type[check.type].add(check.status, check.score)

    def exit_code(self, fail_under: float | None = None) -> int:
        """With `fail_under`, the pass rate alone decides."""
        if fail_under is not None:
            return 0 if self.pass_rate >= fail_under - 1e-12 else 1
        return 2 if self.errors else 1 if self.failed else 0


@dataclass(frozen=True, slots=True)
class ModelUse:
    """A model that a run relied on."""

    name: str
    role: str
    sha256: str | None
    device: str
    """Where it ran, a server's address, or `cache` if all its answers were cached and it was never loaded."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What is known once a run has ended."""

    summary: Summary
    models: tuple[ModelUse, ...]
    prompt_versions: Mapping[str, int]
    seconds: float
    amendments: Mapping[int, CaseResult]
    """By position: results whose reasons grew once every reference was known. No status or score changes."""
