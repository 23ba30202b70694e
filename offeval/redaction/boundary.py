"""The boundary between what is scored and what is written.

Cases are scored as they are. Results, notices, errors and a run's description then pass through a `Boundary`, and
every saved run, output file and line on the terminal is made from what comes out of it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from offeval.core.cases import DEFAULT_PATTERNS, Case, Message, Redaction, Suite, split_tags
from offeval.core.errors import OffevalError
from offeval.core.pseudonyms import identity, visible_part
from offeval.core.results import CaseResult, CheckResult
from offeval.core.settings import Settings
from offeval.corrections.fingerprints import fingerprint_of
from offeval.history.scorecards import Scorecard, text_hashes

if TYPE_CHECKING:
    from offeval.redaction.redactor import KnownSecrets, Redactor

Value = TypeVar("Value")

WITHHELD = "(withheld, as the case holds a secret)"
# The fields and keys whose values are offeval's own words. Any other text is taken for the user's, a new field's too.
_OURS = frozenset(("type", "status", "kind", "mode", "settled_by", "role", "operator", "verdict", "may_hide", "sha256"))


class Boundary:
    """With no redactions, it lets everything through unchanged.

    A case's result follows that case's redaction. Whatever belongs to the whole run follows all of them together.
    """

    def __init__(self, redactions: Collection[Redaction]) -> None:
        """The collection may still grow, as it does while inputs are read."""
        self._redactions = redactions

    @classmethod
    def of(cls, suites: Sequence[Suite], settings: Settings) -> Self:
        asked_for = (settings.redaction_for(), *(case.redaction for suite in suites for case in suite.examples))
        return cls(dict.fromkeys(filter(None, asked_for)))

    def text(self, text: str) -> str:
        return self._redactor.redact(text) if self._redactions else text

    def name(self, name: str) -> str:
        return _pseudonym(name, self.text) if self._redactions else name

    def notices(self, notice: Callable[[str], None]) -> Callable[[str], None]:
        return lambda message: notice(self.text(message))

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Hides the secrets in the message of whatever is raised inside."""
        try:
            yield
        except Exception as error:
            if self._redactions:
                error.args = tuple(self.text(each) if isinstance(each, str) else each for each in error.args)
                if isinstance(error, OSError) and error.filename:
                    error.filename = self.text(str(error.filename))
                if isinstance(error, OffevalError):  # a traceback would show its cause, which may quote the input
                    error.__cause__, error.__suppress_context__ = None, True
            raise

    def description(self, description: Value) -> Value:
        """Of a run or a model. Its texts are names, since runs are found and compared by them."""
        return _changed(description, self.name) if self._redactions else description

    def baseline(self, card: Scorecard) -> Scorecard:
        """One that was set without redaction holds names that a gate would show."""
        if not self._redactions:
            return card
        cases = [each._replace(suite=self.name(each.suite), id=self.name(each.id)) for each in card.cases]
        models = tuple(each._replace(name=self.name(each.name)) for each in card.models)
        path = type(card.path)(self.text(str(card.path)))
        return replace(card, name=self.text(card.name), path=path, models=models, cases=cases)

    def places(self, suite: Suite) -> Suite:
        """For a report that says where each of its cases was read."""

        def read() -> Iterator[Case]:
            return (replace(case, place=self.text(case.place)) for case in suite.read())

        return replace(suite, source=self.text(suite.source), read=read)

    def document(self, document: Value, cases: Iterable[Case]) -> Value:
        """A report that sets these cases side by side, so that one's secret may stand in another's text."""
        if not self._redactions:
            return document
        redactor = self._redactor
        known = _known(secret for case in cases for secret in _secrets_of(case, redactor))
        return _changed(document, partial(redactor.redact, known=known))

    def result(self, result: CaseResult, case: Case) -> CaseResult:
        if not self._redactions:
            return result
        if case.redaction:
            result = _CaseRedactor(case, case.redaction, result).result()
        return replace(
            result,
            suite=self.name(result.suite),
            origin=self.description(result.origin),
            checks=tuple(map(self._with_model_named, result.checks)),
        )

    def _with_model_named(self, check: CheckResult) -> CheckResult:
        children = tuple(map(self._with_model_named, check.checks))
        return replace(check, model=check.model and self.name(check.model), checks=children)

    @property
    def _redactor(self) -> "Redactor":
        return _redactor_for(*self._redactions)


def shown_id(case: Case) -> str:
    """For naming a case that has no result yet."""
    return _CaseRedactor(case, case.redaction, CaseResult.of(case, ())).id() if case.redaction else case.id


class _CaseRedactor:
    """A secret that is recognised in one of a case's texts is hidden in all of them."""

    def __init__(self, case: Case, redaction: Redaction, result: CaseResult) -> None:
        self._redaction, self._result, self._written_tags = redaction, result, case.written_tags
        self._redactor = redactor = _redactor_for(redaction)
        own = _texts((replace(result, checks=(), columns={}, origin=None, fingerprint=None), case.written_tags))
        known = _known([*_secrets_of(case, redactor), *(secret for text in own for secret in redactor.secrets(text))])
        self._hide = partial(redactor.redact, known=known)
        self._fingerprint = partial(fingerprint_of, case, secrets_in=partial(redactor.spans, known=known))
        self._hide_pieces = partial(redactor.redact, known=known, pieces=True)
        self._holds_secret = any(self._hide(text) != text for text in _scored_texts(case))

    def id(self) -> str:
        return _pseudonym(self._result.id, self._hide)

    def result(self) -> CaseResult:
        result, hide = self._result, self._hide
        own = {
            "id": self.id(),
            "tags": self._tags(),
            "question": _changed(result.question, hide) if self._redaction.prompts else result.question,
            "conversation_turns": tuple(map(self._turn, result.conversation_turns)),
            "given_passages": _changed(result.given_passages, hide),
            "columns": self._cell(result.columns),
            "checks": tuple(self._check(self._withheld(check)) for check in result.checks),
            "suite": result.suite,  # like the origin, it is the run's
            "origin": result.origin,
            "fingerprint": result.fingerprint and self._fingerprint(result.response or ""),
            "correction": result.correction and result.correction | {"note": _changed(result.correction["note"], hide)},
        }
        hidden = _changed(result, hide if self._redaction.responses else str, apart=own)
        hashes = text_hashes(result.to_dict())
        return replace(
            hidden,
            redacted=hidden.response != result.response,
            unredacted_hashes=None if hashes == text_hashes(hidden.to_dict()) else ":".join(hashes),
        )

    def _turn(self, turn: Message) -> Message:
        """Its role is the user's text too: a chat log may name the speaker there."""
        return Message(self._hide(turn.role), self._hide(turn.content)) if self._redaction.prompts else turn

    def _tags(self) -> tuple[str, ...]:
        """Splitting may have cut a secret into pieces that no pattern knows. Such a piece is hidden whole."""
        pieces: set[str] = set()
        for written in self._written_tags:
            if (hidden := self._hide(written)) != written:
                left = split_tags([hidden])
                pieces.update(tag for tag in split_tags([written]) if self._hide(tag) not in left)

        def hide(tag: str) -> str:
            return self._redactor.replacement if tag in pieces else self._hide(tag)

        return tuple(_pseudonym(tag, hide, standing_for=tag.casefold()) for tag in self._result.tags)

    def _check(self, check: CheckResult) -> CheckResult:
        """Its texts quote the case's, and may quote part of a secret."""
        own = {
            "model": check.model,
            "reference": _changed(check.reference, self._hide),
            "checks": tuple(map(self._check, check.checks)),
        }
        return _changed(check, self._hide_pieces, apart=own)

    def _withheld(self, check: CheckResult) -> CheckResult:
        """Without what a judge wrote freely: it may respell a secret in ways that nothing could recognise."""
        if not self._holds_secret or check.details.get("quoted"):
            return check
        summary, children = check.summary, tuple(map(self._withheld, check.checks))
        # A combined check repeats its children's reasons. One of them may begin another, so the longest goes first.
        for before, after in sorted(zip(check.checks, children, strict=True), key=lambda pair: -len(pair[0].reason)):
            summary = summary.replace(before.reason, after.reason)
        explanation, votes = _changed((check.explanation, check.votes), lambda text: text and WITHHELD)
        return replace(check, summary=summary, explanation=explanation, votes=votes, checks=children)

    def _cell(self, value: Any, *, is_secret: bool = False) -> Any:
        if isinstance(value, Mapping):
            return {
                _pseudonym(key, self._hide): self._cell(item, is_secret=is_secret or self._redactor.is_label(key))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._cell(item, is_secret=is_secret) for item in value]
        if not (text := _text_of_cell(value)):
            return value
        hidden = self._redactor.replacement if is_secret else self._hide(text)
        return value if hidden == text else hidden


@lru_cache(maxsize=64)
def _redactor_for(*redactions: Redaction) -> "Redactor":
    from offeval.redaction.redactor import Redactor  # a run without redaction does not wait for it

    patterns = dict.fromkeys(pattern for each in redactions for pattern in each.patterns or DEFAULT_PATTERNS)
    return Redactor(tuple(patterns), redactions[0].replacement)


def _known(secrets: Iterable[str]) -> "KnownSecrets":
    from offeval.redaction.redactor import KnownSecrets

    return KnownSecrets(secrets)


def _pseudonym(name: str, hide: Callable[[str], str], standing_for: str | None = None) -> str:
    visible = visible_part(name)
    hidden = hide(visible)
    return name if hidden == visible else hidden + identity(standing_for or name)


def _scored_texts(case: Case) -> list[str]:
    return _texts((case.response, case.prompt, case.expectations))


def _secrets_of(case: Case, redactor: "Redactor") -> Iterator[str]:
    def in_cell(value: Any, *, is_secret: bool) -> Iterator[str]:
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from in_cell(item, is_secret=is_secret or redactor.is_label(key))
        elif isinstance(value, list | tuple):
            for item in value:
                yield from in_cell(item, is_secret=is_secret)
        elif text := _text_of_cell(value):
            yield from [text] if is_secret else redactor.secrets(text)

    return in_cell([_scored_texts(case), case.columns], is_secret=False)


def _text_of_cell(value: Any) -> str:
    """A phone or card number may be stored as a whole number. The digits of a fraction are neither."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, str) or type(value) is int else ""


def _texts(value: Any) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    _changed(value, note)
    return found


def _changed(value: Value, change: Callable[[str], str], apart: Mapping[str, Any] | None = None) -> Value:
    """The value with every text in it changed, however deep. `apart` has the new values of fields to pass over."""

    def within(parts: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        return {key: part if key in _OURS else _changed(part, change) for key, part in parts}

    new: Any = value
    if isinstance(value, str):
        new = change(value)
    elif isinstance(value, Mapping):
        new = within(value.items())
    elif isinstance(value, list | tuple):
        new = type(value)(_changed(item, change) for item in value)
    elif is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in fields(value) if field.name not in (apart or ()))
        new = replace(value, **within((name, getattr(value, name)) for name in names), **apart or {})
    return cast(Value, new)
