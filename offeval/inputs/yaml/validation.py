"""Checks a YAML tree against a pydantic model, and words each fault with its line and a fix."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import ErrorDetails, core_schema

from offeval.inputs.problems import Problems, suggestion
from offeval.inputs.settings.options import MAX_MILLISECONDS
from offeval.inputs.yaml.tree import locate, typed

Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Milliseconds = Annotated[float, Field(ge=0, le=MAX_MILLISECONDS, allow_inf_nan=False)]
Texts = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value, str | list[str]),
]
Data = Annotated[dict[str, Any], BeforeValidator(typed)]

_SHAPES = {
    "string_type": "should be text. If it has a colon or starts with a bracket, put it in quotes.",
    "tuple_type": "should be a list, such as [one, two].",
    "list_type": "should be a list, such as [one, two].",
    "dict_type": "should be a map of keys and values.",
    "model_type": "should be a map of keys and values.",
    "model_attributes_type": "should be a map of keys and values.",
    "too_short": "should not be empty.",
}


class Section(BaseModel):
    """A map in a file. Its keys are camelCase, and snake_case is accepted too."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, extra="forbid", frozen=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


Parsed = TypeVar("Parsed", bound=Section)


def validate(
    model: type[Parsed],
    tree: Any,
    path: Path,
    problems: Problems,
    *,
    line: int = 1,
    keys: Callable[[], Iterable[str]] | None = None,
) -> Parsed | None:
    """`line` is where the tree starts, and `keys` gives those to suggest for an unknown one."""
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        for fault in error.errors():
            fault_line, steps = locate(tree, fault["loc"], line)
            problems.add("error", f"{path}:{fault_line}", _describe(fault, steps, (keys or model.keys)()))
        return None


def _describe(fault: ErrorDetails, steps: list[str | int], keys: Iterable[str]) -> str:
    named = [step for step in steps if isinstance(step, str)]
    subject = f"`{named[-1]}`" if named else "this entry"
    if named and isinstance(steps[-1], int):
        subject = f"item {steps[-1] + 1} of {subject}"
    kind, context = fault["type"], fault.get("ctx", {})
    if kind == "missing":
        key = fault["loc"][-1]
        return f"`{key}` is empty. Give it a value." if steps[-1:] == [key] else f"{subject} needs `{key}`."
    if kind == "extra_forbidden":
        key = str(fault["loc"][-1])
        hint = suggestion(key, (known for known in keys if known != key))
        return (
            f"`{key}` is not a key here. {hint if hint.startswith('Did') else 'Remove it, or check its indentation.'}"
        )
    if kind == "literal_error":
        return _wrong_choice(subject, fault["input"], context)
    if kind == "value_error":
        return str(context["error"])
    if kind in _SHAPES:
        return f"{subject} {_SHAPES[kind]}"
    return f"{subject} {fault['msg'].removeprefix('Input ').partition(', unable')[0]}."


def _wrong_choice(subject: str, given: Any, context: Mapping[str, Any]) -> str:
    choices = re.findall(r"'([^']+)'", context["expected"])
    quoted = f"`{given}`" if len(str(given)) <= 60 else "that"  # redaction cannot recognise half of a secret
    return f"{subject} cannot be {quoted}. {suggestion(str(given), choices)}"


class _EditorSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # An editor reads `id: 7` as a number, where offeval keeps the text.
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}


def editor_schema(model: type[Section]) -> dict[str, Any]:
    return {"$schema": _EditorSchema.schema_dialect, **model.model_json_schema(schema_generator=_EditorSchema)}
