"""Decides which column of a dataset plays which role."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from offeval.core.errors import InputError
from offeval.inputs.problems import suggestion

NAMES = {
    "id": ("id",),
    "question": ("question", "input", "prompt", "query", "user_input"),
    "reference": ("reference", "references", "ground_truth", "expected", "expected_output", "target", "gold"),
    "response": ("response", "generated_output", "actual_output", "prediction", "completion"),
    "context": ("retrieval_context", "retrieved_contexts", "contexts", "context"),
    "tags": ("tags",),
}
EITHER = ("output", "answer")
"""Some tools mean the reference by these, and others the response."""
CONVERSATIONS = ("messages", "conversation", "conversations")
"""They have a role only if they hold a conversation."""
_CONTAINERS = {"inputs", "outputs", "referenceoutputs", "expectations", "reference"}

_YIELDING_REFERENCES = ("ground_truths", "ideal", "answers")
"""Old Ragas', OpenAI Evals' and SQuAD's names. Each yields to those before it: a file may well have two."""
FACTS = "facts"
"""The reference as a list of facts. It yields to every other name, as some datasets keep background under it."""

_ASSERTIONS = re.compile(r"__expected.*", re.IGNORECASE)
_IGNORED = re.compile(r"[\s_\-\ufeff]+")


def normal(name: str) -> str:
    return _IGNORED.sub("", name).lower()


_ROLES = (
    {normal(name): role for role, names in NAMES.items() for name in names}
    | dict.fromkeys(map(normal, (*_YIELDING_REFERENCES, FACTS)), "reference")
    | dict.fromkeys(EITHER, "either")
)


def holds_lists(column: str) -> bool:
    """Whether the name says that a cell of this column of references holds several."""
    return _own_name(column) in ("references", "groundtruths", "answers")


def holds_facts(column: str) -> bool:
    return _own_name(column) in (FACTS, "expectedfacts")


def is_either(column: str) -> bool:
    return _own_name(column) in EITHER


@lru_cache(maxsize=64)
def is_plain_answer(column: str) -> bool:
    """Whether text in this column is the answer as it stands, even where it spells a conversation."""
    return _own_name(column) not in (*CONVERSATIONS, "outputs", "choices")


def _own_name(column: str) -> str:
    return normal(column.rpartition(".")[2])


def holds_assertions(column: str) -> bool:
    """promptfoo's columns."""
    return bool(_ASSERTIONS.fullmatch(column))


def _role(column: str) -> str | None:
    return "reference" if holds_assertions(column) else _ROLES.get(normal(column))


def holds_answers(column: str, named: Mapping[str, str]) -> bool:
    """Whether the column could be the reference or the response."""
    chosen = (normal(name) for role, name in named.items() if role in ("reference", "response"))
    return _role(column) in ("reference", "response", "either") or normal(column) in chosen


def count_known(names: Sequence[str], named: Mapping[str, str]) -> int:
    """How many of these are column names that offeval knows, or that the user named."""
    chosen = {normal(part) for name in named.values() for part in (name, name.partition(".")[0])}

    def is_known(name: str) -> bool:
        root, _, member = normal(name).partition(".")
        is_container = root in _CONTAINERS and (not member or member in _ROLES)
        return is_container or _role(name) is not None or normal(name) in chosen or normal(name) == "messages"

    return sum(map(is_known, names))


def map_columns(source: str, columns: Sequence[str], named: Mapping[str, str]) -> dict[str, str]:
    """The column for each role that has one. `named` holds the user's own choices."""
    mapping = {role: _find(source, columns, role, name) for role, name in named.items()}
    if "reference" in mapping and mapping["reference"] == mapping.get("response"):
        raise InputError(f"{source}: --reference-column and --response-column name the same column. Change one.")
    free = [column for column in columns if column not in mapping.values()]
    has_assertions = any(map(holds_assertions, free))
    free = [column for column in free if not holds_assertions(column)]

    def claiming(names: Sequence[str]) -> list[str]:
        return [column for name in names for column in free if normal(column) == normal(name)]

    for role, names in NAMES.items():
        if role not in mapping and (claims := claiming(names)):
            if role in ("reference", "response"):
                _refuse_rivals(source, role, claims)
            mapping[role] = claims[0]
    # Beside `answer`, `answers` may be the options of a multiple-choice question.
    yielding = [name for name in _YIELDING_REFERENCES if name != "answers" or not claiming(["answer"])]
    if "reference" not in mapping and (claims := claiming(yielding)):
        mapping["reference"] = claims[0]
    open_roles = [
        role for role in (("response",) if has_assertions else ("reference", "response")) if role not in mapping
    ]
    if open_roles and (claims := claiming(EITHER)):
        _refuse_rivals(source, open_roles[0], claims)
        mapping[open_roles[0]] = claims[0]
    if "reference" not in mapping and (claims := claiming([FACTS])):
        mapping["reference"] = claims[0]
    return {role: mapping[role] for role in NAMES if role in mapping}


def _find(source: str, columns: Sequence[str], role: str, name: str) -> str:
    matches = [name] if name in columns else [column for column in columns if normal(column) == normal(name)]
    if len(matches) != 1:
        raise InputError(f"{source}: has no column `{name}` for --{role}-column. {suggestion(name, columns)}")
    return matches[0]


def _refuse_rivals(source: str, role: str, claims: Sequence[str]) -> None:
    if len(claims) > 1:
        raise InputError(
            f"{source}: the columns `{claims[0]}` and `{claims[1]}` could both be the {role}. Choose with "
            "--reference-column and --response-column."
        )
