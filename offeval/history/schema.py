"""What a saved run's files must hold before anything relies on them. Keys that later versions add are let through."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from offeval.core.results import CaseResult, ModelUse, Status


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _File(_Strict):
    source: str
    sha256: str | None


class _Settings(_Strict):
    label: str | None = None
    tags: list[str] = []
    metrics: list[str] = []
    thresholds: dict[str, float] = {}


class _Model(_Strict):
    name: str
    role: str
    sha256: str | None
    device: str


class _Tally(_Strict):
    total: int
    passed: int
    failed: int
    errors: int
    pass_rate: float
    mean_score: float | None


class _Summary(_Tally):
    by_type: dict[str, _Tally]


class _Unfinished(_Strict):
    id: str
    status: str
    started: str
    offeval: str
    inputs: list[_File]
    responses: _File | None
    settings: _Settings
    label: str | None = None
    seconds: float = 0
    attempts: int = 1
    models: list[_Model] = []
    prompt_versions: dict[str, int] = {}


class _Finished(_Unfinished):
    summary: _Summary
    models: list[_Model]
    prompt_versions: dict[str, int]


class _Vote(_Strict):
    verdict: bool
    explanation: str


class _Verdict(_Strict):
    status: Status
    score: float | None
    reason: str
    checks: list["_Check"]


class _Check(_Verdict):
    type: str
    model: str | None
    threshold: float | None
    reference: str | None
    votes: list[_Vote]
    details: dict[str, Any]


class _Origin(_Strict):
    provider: str
    model: str


class _Result(_Verdict):
    id: str
    suite: str
    question: str | None
    response: str | None
    tags: list[str]
    origin: _Origin | None
    redacted: bool
    columns: dict[Any, Any]


def fault_in_about(about: dict[str, Any]) -> str | None:
    """Of `run.json`."""
    try:
        (_Finished if about.get("status") == "finished" else _Unfinished).model_validate(about)
        for model in about.get("models", ()):
            ModelUse(**model)
    except (ValidationError, TypeError) as error:
        return _cause(error)
    return None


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
