"""Where other tools keep the question, the reference and the response, when no column is simply called that."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from offeval.core.errors import InputError
from offeval.inputs.cells import is_empty
from offeval.inputs.columns import CONVERSATIONS, EITHER, NAMES, normal
from offeval.inputs.fields import field_at, has_field, is_within, members_of, structure_of


class Export(NamedTuple):
    marks: str
    """The columns that show it. `a b|c` is `a`, with `b` or `c`."""
    fields: Mapping[str, tuple[str, ...]]
    """For each role, where to look, in order.

    `a.*` is the member of `a` that has one of the role's names. Plain `a` exists for that role, so if it is an object,
    a member with a vaguer name, or its only member, will do too.
    """


_LANGSMITH = {
    "id": ("example_id",),
    "question": ("inputs", "input"),
    "context": ("outputs.*", "inputs.*"),
}
_MLFLOW = {
    "id": ("id", "request_id", "dataset_record_id"),
    "question": ("inputs", "request"),
    "reference": ("expectations.*", "expected_response", "expected_response/value", "expected_facts", "targets"),
    "response": ("outputs", "predictions"),
    "context": ("retrieved_context", "outputs.*", "inputs.*"),
}
_OPENAI_EVALS = {
    "id": ("id", "item.id"),
    "question": ("item.*", "sample.input"),
    "reference": ("item.*",),
    "response": ("sample.output_text", "sample.output", "sample.choices", "item.*"),
    "context": ("item.*",),
}
_OPENAI_EVAL_RUN = {
    "id": ("datasource_item.id", "datasource_item_id"),
    "question": ("datasource_item.*", "sample.input"),
    "reference": ("datasource_item.*",),
    "response": ("sample.output", "datasource_item.*"),
    "context": ("datasource_item.*",),
}
_LM_EVAL = {
    "id": ("doc_id",),
    "question": ("doc.*", "arguments.gen_args_0.arg_0", "arguments.0.0"),
    "response": ("filtered_resps.0",),
    "context": ("doc.*",),
}
EXPORTS = (
    Export("doc_id filtered_resps", _LM_EVAL),
    Export("inputs|request expectations|expected_response|expected_response/value|expected_facts|targets", _MLFLOW),
    Export("inputs reference_outputs", _LANGSMITH | {"reference": ("reference_outputs",), "response": ("outputs",)}),
    Export("inputs|input outputs reference", _LANGSMITH | {"reference": ("reference",), "response": ("outputs",)}),
    Export("inputs outputs run_type|trace|execution_time", _LANGSMITH | {"response": ("outputs",)}),
    Export("inputs outputs", _LANGSMITH | {"either": ("outputs",)}),  # in a LangSmith dataset, they are the references
    Export("inputs predictions", _MLFLOW),
    Export("datasource_item", _OPENAI_EVAL_RUN),
    Export("item", _OPENAI_EVALS),
    Export("custom_id body|response", {"id": ("custom_id",), "question": ("body.*",)}),  # OpenAI's batches
    Export("__providerOutput", {"response": ("__providerOutput",)}),  # promptfoo
    Export("request|inputs", {"question": ("inputs", "request")}),
)

# Each group of names yields to those before it.
_MEMBERS: dict[str, tuple[tuple[str, ...], ...]] = {
    "question": tuple((name,) for name in (*NAMES["question"], *CONVERSATIONS)),
    "reference": (
        (*NAMES["reference"], "expected_response", "expected_answer", "reference_answer", "correct_answer", "ideal"),
        ("expected_facts",),
        EITHER,
    ),
    "response": (NAMES["response"],),
    "context": tuple((name,) for name in (*NAMES["context"], "retrieved_context", "source_documents", "documents")),
}
_VAGUER = ((*NAMES["response"], *EITHER, "result"), ("text", "content"), ("message", "messages", "choices"))
_OTHER_ROLES = {normal(name) for role in ("question", "context") for (name,) in _MEMBERS[role]}


def export_of(columns: Iterable[str]) -> Export | None:
    return _export_of(tuple(columns))


@lru_cache(maxsize=16)
def _export_of(columns: tuple[str, ...]) -> Export | None:
    roots = {column.partition(".")[0] for column in columns}  # pandas flattens `inputs` to `inputs.question`
    marked = (each for each in EXPORTS if all(roots.intersection(mark.split("|")) for mark in each.marks.split()))
    return next(marked, None)


def nested_fields(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a row that its tool may have put a role in, by their names with dots."""
    export = export_of(cells)
    found: dict[str, Any] = {}
    for place in dict.fromkeys(place for places in (export.fields.values() if export else ()) for place in places):
        if "." not in place or place.endswith(".*"):
            found |= members_of(cells, place.removesuffix(".*"))
        elif has_field(cells, place):
            found[place] = field_at(cells, place)
    return found


def id_field(export: Export | None, cells: Mapping[str, Any]) -> str | None:
    """It goes before a column called `id`, where some tools keep an id that changes with every run."""
    places = export.fields.get("id", ()) if export else ()
    return next((place for place in places if not is_empty(field_at(cells, place))), None)


def find_field(
    source: str, columns: Mapping[str, Any], role: str, places: Iterable[str], taken: Collection[str] = ()
) -> str | None:
    """`columns` has the nested fields too, each with a value. No field may overlap one that is `taken`."""
    for place in places:
        column, is_shared = place.removesuffix(".*"), place.endswith(".*")
        if any(is_within(column, other) or (not is_shared and is_within(other, column)) for other in taken):
            continue
        members = [name for name in columns if name.startswith(f"{column}.") and name not in taken]
        members = [name for name in members if not is_empty(columns[name])] or members
        is_answer = role in ("reference", "response")
        for names in _MEMBERS[role] + (_VAGUER if is_answer and not is_shared else ()):
            wanted = {normal(f"{column}.{name}") for name in names}
            if claims := [name for name in members if normal(name) in wanted]:
                return _only(source, role, claims)
        if is_shared:
            continue
        if is_answer and members and not _is_reply(columns.get(column)):
            unclaimed = [name for name in members if normal(name.rpartition(".")[2]) not in _OTHER_ROLES]
            if not unclaimed:
                raise InputError(f"{source}: no field of `{column}` is the {role}. Name it with --{role}-column.")
            return _only(source, role, unclaimed)
        if role == "question" and len(members) == 1:
            return members[0]
        if column in columns:
            return column
    return None


def _is_reply(value: Any) -> bool:
    value = structure_of(value)
    return isinstance(value, Mapping) and (value.get("object") == "response" or value.keys() >= {"type", "data"})


def _only(source: str, role: str, claims: list[str]) -> str:
    if len(claims) > 1:
        raise InputError(
            f"{source}: `{claims[0]}` and `{claims[1]}` could both be the {role}. Choose with --{role}-column."
        )
    return claims[0]


def refuse_likelihoods(source: str, column: str | None, value: Any) -> None:
    if column == _LM_EVAL["response"][0] and isinstance(value, list):
        raise InputError(
            f"{source}: `filtered_resps` holds lists, and not answers. If they are log-likelihoods, the model wrote "
            "nothing to score: run a `generate_until` task. If they are samples, choose one with --response-column "
            "filtered_resps.0.0."
        )


def reference_field(cells: Mapping[str, Any], column: str) -> str:
    """Each row of MLflow's has an expected response or expected facts."""
    if column.endswith("expected_response") and is_empty(field_at(cells, column)):
        facts = column.removesuffix("response") + "facts"
        return column if is_empty(field_at(cells, facts)) else facts
    return column
