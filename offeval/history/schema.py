"""What a saved run's files must hold before anything relies on them. Keys that later versions add are let through."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from offeval.core.choices import MAX_REPEAT
from offeval.core.results import CaseResult, Status
from offeval.history.description import RunDescription

_DESCRIPTION = TypeAdapter(RunDescription)


class DamageError(Exception):
    """Says what is wrong with a file, as the end of a sentence."""


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Settings(_Strict):
    tags: list[str]
    metrics: list[str]
    thresholds: dict[str, float]
    repeat: int


class _Description(_Strict):
    """What the types of `RunDescription` leave open."""

    settings: _Settings


class _Vote(_Strict):
    verdict: bool
    explanation: str


class _Graded(_Strict):
    status: Status
    score: float | None
    reason: str
    checks: list["_Check"]


class _Check(_Graded):
    type: str
    model: str | None
    threshold: float | None
    reference: str | None
    votes: list[_Vote]
    details: dict[str, Any]
    explanation: str = ""


class _Origin(_Strict):
    provider: str
    model: str


class _Corrected(_Strict):
    was: Status
    note: str | None


class _Tokens(_Strict):
    input: int = Field(ge=0, lt=2**53)
    output: int = Field(ge=0, lt=2**53)


class LiveKeys(BaseModel):
    """Of a result that the model under test gave."""

    repeat: int | None = Field(None, ge=1, le=MAX_REPEAT)
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)
    tokens: _Tokens | None = None


class _Result(LiveKeys, _Graded):
    id: str
    suite: str
    question: str | None
    response: str | None
    tags: list[str]
    origin: _Origin | None
    redacted: bool
    fingerprint: str | None = None
    correction: _Corrected | None = None
    columns: dict[Any, Any]
    conversation_turns: list[dict[str, str]] = []
    given_passages: list[str] = []


def validated_description(stored: dict[str, Any]) -> RunDescription:
    try:
        description = _DESCRIPTION.validate_python(stored)
        _Description.model_validate(stored)
    except ValidationError as error:
        raise DamageError(_cause(error)) from error
    if description.status != "finished":
        return replace(description, summary=None)
    if description.summary is None:
        raise DamageError("`summary` is missing")
    return description


def fault_in_result(record: Any) -> str | None:
    try:
        _Result.model_validate(record)
        result = CaseResult.from_dict(record)
    except (ValidationError, TypeError) as error:
        return _cause(error)
    return None if result.status == record["status"] else "its `status` is not that of its checks"


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return "it has a key that offeval does not know"
    first = error.errors()[0]
    if not first["loc"]:
        return "it is not an object"
    return f"`{'.'.join(map(str, first['loc']))}` {'is missing' if first['type'] == 'missing' else 'is not valid'}"
