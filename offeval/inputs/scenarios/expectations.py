"""Reads the `expected` block of a scenario file. The keys of each type are the fields of its check."""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, get_type_hints

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator, create_model, model_validator

from offeval.checks.base import Check, Key
from offeval.checks.registry import ALIASES, CHECKS, find_check
from offeval.core.expectations import Combined, Expectation, GivenFact
from offeval.core.settings import Settings
from offeval.inputs.references import read_facts
from offeval.inputs.yaml.validation import Data, Section, Texts


class FactSection(Section):
    """One fact of a reference. A response may leave out an optional one."""

    text: str
    optional: bool = False


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("this text is empty. Give it a value, or remove its key.")
    return text


# How a field is read, where its type does not say.
_READ_AS: dict[object, Any] = {
    tuple[str, ...]: Texts,
    Mapping[str, Any]: Data,
    tuple[GivenFact, ...]: Annotated[tuple[Any, ...], BeforeValidator(read_facts, list[str | FactSection])],
}
_WORDING = Annotated[str, AfterValidator(_not_blank)]


class CheckSection(Section):
    kind: ClassVar[type[Check]]

    def build(self, settings: Settings) -> Expectation:
        """A key that is left out takes the run's default."""
        return self.kind.build(settings, **self._given())

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in self if name != "type" and value is not None}

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        self.kind.validate(self._given())
        return self


@cache
def section_of(kind: type[Check]) -> type[CheckSection]:
    names = (kind.type, *(alias for alias, name in ALIASES.items() if name == kind.type))
    keys: dict[str, Any] = {"type": (Literal[names], ...)}
    hints = get_type_hints(kind)
    for field in fields(kind):
        key, hint = field.metadata.get(Key, Key()), hints[field.name]
        read_as = _READ_AS.get(hint, hint) if key.may_be_blank else _WORDING
        how: dict[str, Any] = {"description": key.help} | ({"alias": key.name} if key.name else {})
        if key.between:
            how |= {"ge": key.between[0], "le": key.between[1]} | ({"allow_inf_nan": False} if hint is float else {})
        if isinstance(field.default, str | int | float):  # for editors: a key that is left out is still read as None
            how["json_schema_extra"] = {"default": field.default}
        is_required = field.default is MISSING and field.default_factory is MISSING
        keys[field.name] = (read_as, Field(**how)) if is_required else (read_as | None, Field(None, **how))
    section = create_model(kind.__name__, __base__=CheckSection, __doc__=kind.__doc__, **keys)
    section.kind = kind
    return section


def _read(block: Any) -> "CheckSection | CombinedSection":
    """By its `type`, so that only the checks in use are imported."""
    name = _type_reader(*CHECKS, *ALIASES, Combined.type).model_validate(block).model_dump()["type"]
    return (
        CombinedSection.model_validate(block)
        if name == Combined.type
        else section_of(find_check(name)).model_validate(block)
    )


@cache
def _type_reader(*names: str) -> type[Section]:
    choices: Any = Literal[names]
    return create_model("Expected", __base__=_AnyKeys, type=choices)


class _AnyKeys(Section):
    model_config = ConfigDict(extra="ignore")


Expected = Annotated[Any, PlainValidator(_read)]


class CombinedSection(Section):
    """All of its checks pass (`and`), or one does (`or`)."""

    type: Literal["combined"]
    operator: Literal["and", "or"]
    expectations: list[Expected] = Field(min_length=1)

    def build(self, settings: Settings) -> Expectation:
        children = tuple(child.build(settings) for child in self.expectations)
        return Combined(operator=self.operator, expectations=children)


def sections() -> list[type[Section]]:
    """Of every type. This imports every check."""
    return [*(section_of(find_check(name)) for name in CHECKS), CombinedSection]


def expectation_keys() -> list[str]:
    return sorted({key for section in sections() for key in section.keys()})  # noqa: SIM118
