"""The `expected` block of a scenario file, and how it becomes an expectation."""

from dataclasses import fields
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from offeval.core import expectations as kinds
from offeval.core.settings import Settings
from offeval.inputs.references import as_references, read_facts
from offeval.inputs.yaml.tree import typed
from offeval.inputs.yaml.validation import Section, Share

Texts = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, str) else value, str | list[str]),
]
Data = Annotated[dict[str, Any], BeforeValidator(typed)]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("this text is empty. Give it a value, or remove its key.")
    return text


Wording = Annotated[str, AfterValidator(_not_blank)]


class Fact(Section):
    """One fact of a reference. A response may leave out an optional one."""

    text: str
    optional: bool = False


Facts = Annotated[tuple[Any, ...], BeforeValidator(read_facts, list[str | Fact])]


class _Expected(Section):
    """Its fields have the names of the expectation's. One that is left out takes the run's default."""

    kind: ClassVar[Any]

    def build(self, settings: Settings) -> kinds.Expectation:
        given = {field.name: getattr(self, field.name) for field in fields(self.kind)}
        return settings.expectation(self.kind, **{name: value for name, value in given.items() if value is not None})


class Similarity(_Expected):
    """The cosine of the embeddings of response and reference."""

    kind = kinds.Similarity
    type: Literal["similarity"]
    references: Texts = Field(alias="value", description="A reference, or a list of which the best counts.")
    threshold: Share | None = None
    mode: kinds.Mode | None = None
    embedder: str | None = Field(None, alias="embeddingModel")
    judge: str | None = Field(None, alias="model")


class _Voted(_Expected):
    threshold: Share | None = Field(None, description="The share of yes votes that passes.")
    votes: int | None = Field(None, ge=1, le=kinds.MAX_VOTES)
    judge: str | None = Field(None, alias="model")


class Adherence(_Voted):
    """With the reference as the answer key, the response earns full credit."""

    kind = kinds.Adherence
    type: Literal["adherence", "ground_truth_adherence"]
    references: Texts | None = Field(None, alias="value", description="A reference, or a list of acceptable ones.")
    facts: Facts | None = Field(None, description="In place of `value`: the reference as a list of facts.")
    criteria: Wording | None = Field(None, description="Your own definition of equivalent.")
    strict: bool | None = Field(None, description="Nothing may be added to the reference either.")

    @model_validator(mode="after")
    def _has_one_reference(self) -> Self:
        if self.references is None and self.facts is None:
            raise ValueError("adherence needs `value` or `facts`.")
        if self.references is not None and self.facts is not None:
            raise ValueError("adherence has both `value` and `facts`. Keep one.")
        return self

    def build(self, settings: Settings) -> kinds.Expectation:
        whole = self.model_copy(update={"references": as_references(self.facts)}) if self.facts else self
        return _Voted.build(whole, settings)


class Rubric(_Voted):
    """The response meets a rubric."""

    kind = kinds.Rubric
    type: Literal["llm_grader"]
    rubric: Wording
    provider: str | None = Field(None, description="With any but `openai` or `gguf`, `model` is not used.")


class Correctness(_Voted):
    """Nothing in the response is false, by the judge's own knowledge."""

    kind = kinds.Correctness
    type: Literal["correctness"]


class ContextAdherence(_Voted):
    """The response's claims are backed by the documents."""

    kind = kinds.ContextAdherence
    type: Literal["context_adherence"]
    context: Texts | None = Field(None, description="The documents. By default they are in the prompt.")


class InstructionAdherence(_Voted):
    """The response obeys the system prompt, or the first user message if there is none."""

    kind = kinds.InstructionAdherence
    type: Literal["instruction_adherence"]


class Exact(_Expected):
    """The response equals the value, once both are trimmed."""

    kind = kinds.Exact
    type: Literal["exact"]
    value: str
    case_sensitive: bool | None = None


class Contains(_Expected):
    """The response has all, or any, of the values, in any letter case."""

    kind = kinds.Contains
    type: Literal["contains"]
    values: Texts
    mode: Literal["all", "any"] = "all"


class NotContains(_Expected):
    """The response has none of the values, in any letter case."""

    kind = kinds.NotContains
    type: Literal["not_contains"]
    values: Texts
    mode: Literal["all", "any"] = "all"


class Fuzzy(_Expected):
    """The response is within a few edits of the value."""

    kind = kinds.Fuzzy
    type: Literal["fuzzy"]
    value: str
    threshold: Share | None = None


class Regex(_Expected):
    """A JavaScript regular expression is found in the response."""

    kind = kinds.Regex
    type: Literal["regex"]
    pattern: str
    flags: str = ""

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        from offeval.text.js_regex import compile_pattern

        compile_pattern(self.pattern, self.flags)
        return self


class JsonSchema(_Expected):
    """The response is JSON that a JSON Schema accepts."""

    kind = kinds.JsonSchema
    type: Literal["json_schema"]
    definition: Data = Field(alias="schema")

    @model_validator(mode="after")
    def _is_a_schema(self) -> Self:
        from offeval.checks.rules.json_schema import check_schema

        check_schema(self.definition)
        return self

    def build(self, settings: Settings) -> kinds.Expectation:
        return kinds.JsonSchema(schema=self.definition)


class Inline(_Expected):
    """An expression such as `length < 200 && response.includes("OK")` holds."""

    kind = kinds.Inline
    type: Literal["inline"]
    expression: str
    value: str | None = None

    @model_validator(mode="after")
    def _parses(self) -> Self:
        from offeval.checks.rules.inline import parse_expression

        parse_expression(self.expression, has_value=self.value is not None)
        return self


class Custom(_Expected):
    """A Python function that is registered in offeval.yaml or by entry point."""

    kind = kinds.Custom
    type: Literal["custom"]
    evaluator: str
    config: Data | None = None


class Combined(_Expected):
    """All of the expectations hold (`and`), or one does (`or`)."""

    type: Literal["combined"]
    operator: Literal["and", "or"]
    expectations: list["Expected"] = Field(min_length=1)

    def build(self, settings: Settings) -> kinds.Expectation:
        children = tuple(child.build(settings) for child in self.expectations)
        return kinds.Combined(operator=self.operator, expectations=children)


_AnyExpected = (
    Adherence
    | Similarity
    | Rubric
    | Correctness
    | ContextAdherence
    | InstructionAdherence
    | Exact
    | Contains
    | NotContains
    | Fuzzy
    | Regex
    | JsonSchema
    | Inline
    | Custom
    | Combined
)
Expected = Annotated[_AnyExpected, Field(discriminator="type")]
EXPECTATION_KEYS = sorted({key for section in get_args(_AnyExpected) for key in section.keys()})  # noqa: SIM118


class Metric(Section):
    """An expectation that Python gives for every row of a dataset."""

    metric: Expected
