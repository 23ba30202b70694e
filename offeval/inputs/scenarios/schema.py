"""The shape of a scenario file."""

import difflib
import re
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from offeval.core.cases import DEFAULT_PATTERNS, Redaction
from offeval.inputs.scenarios.expectations import Expected, sections
from offeval.inputs.settings.options import MAX_RETRIES
from offeval.inputs.yaml.tree import typed
from offeval.inputs.yaml.validation import Data, Milliseconds, Section, Texts, editor_schema


def _single_values(variables: dict[str, Any]) -> dict[str, Any]:
    for name, value in variables.items():
        if not isinstance(value, str | int | float):
            raise ValueError(f"the variable `{name}` should be text, a number or a boolean.")
    return variables


def _usable_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    from offeval.redaction.redactor import Redactor

    Redactor(patterns, "")
    for pattern in patterns:
        if meant := _built_in_meant_by(pattern):
            raise ValueError(
                f"`{pattern}` is not a built-in pattern. Did you mean `{meant}`? To hide that very text, write "
                f"`(?:{pattern})`."
            )
    return patterns


def _built_in_meant_by(pattern: str) -> str | None:
    """A slip such as `emails` is a valid regular expression, which would hide nothing."""
    from offeval.redaction.patterns import BUILT_IN

    if pattern in BUILT_IN or not re.fullmatch(r"[A-Za-z][\w -]{1,30}", pattern):
        return None
    spelt = re.sub(r"[ -]", "_", pattern.lower())
    first_word = spelt.partition("_")[0]
    alike = (name for name in BUILT_IN if spelt.startswith(name) or (first_word[1:] and name.startswith(first_word)))
    return next(chain(difflib.get_close_matches(spelt, BUILT_IN, n=1, cutoff=0.75), alike), None)


Variables = Annotated[dict[str, Any], BeforeValidator(typed), AfterValidator(_single_values)]
METADATA_IS_REDACTED = "`redactMetadata` cannot be false: ids, tags and columns are always redacted. Remove it."


class RedactionSection(Section):
    """What to hide in everything that offeval writes."""

    enabled: bool = True
    patterns: Annotated[Texts, AfterValidator(_usable_patterns)] = ()
    default_patterns: bool = Field(True, description="Whether the default patterns apply beside `patterns`.")
    redact_prompts: bool = True
    redact_responses: bool = True
    redact_metadata: bool = Field(True, description="Ids, tags and columns are always redacted.")
    replacement: str = Redaction().replacement

    @model_validator(mode="after")
    def _hides_something(self) -> Self:
        if not (self.patterns or self.default_patterns):
            raise ValueError("`defaultPatterns: false` leaves nothing to hide. Add `patterns`.")
        return self

    def build(self, inherited_patterns: tuple[str, ...] = ()) -> Redaction:
        own = inherited_patterns + self.patterns
        patterns = tuple(dict.fromkeys(DEFAULT_PATTERNS + own if own and self.default_patterns else own))
        return Redaction(patterns, self.replacement, self.redact_prompts, self.redact_responses)


class MessageSection(Section):
    model_config = ConfigDict(extra="ignore")
    role: Literal["system", "user", "assistant"]
    content: str


def _as_conversation(prompt: Any) -> Any:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


class CaseSection(Section):
    id: str
    prompt: Annotated[list[MessageSection], BeforeValidator(_as_conversation, str | list[MessageSection])] = []
    response: str | None = Field(None, description="A recorded response. Without one, the model under test is asked.")
    expected: Expected
    name: str | None = None
    description: str | None = None
    metadata: Data = {}
    tags: Texts = ()
    timeout: Milliseconds | None = None
    retries: int | None = Field(None, ge=0, le=MAX_RETRIES)
    provider: str | None = None
    model: str | None = None
    variables: Variables = {}
    redaction: RedactionSection | None = None


class ProviderConfig(Section):
    """How to reach the model under test. A host other than this machine must also be named in offeval.yaml."""

    base_url: str | None = None
    api_key: str | None = Field(None, repr=False)
    default_model: str | None = None
    resource_name: str | None = None
    deployment_name: str | None = None
    api_version: str | None = None
    timeout: Milliseconds | None = None
    max_retries: int | None = Field(None, ge=0, le=MAX_RETRIES)


class Setup(Section):
    system_prompt: str = ""
    functions: Any = None


class ScenarioHead(Section):
    """Everything in a scenario file but its cases."""

    name: str | None = None
    description: str | None = None
    version: str | None = None
    provider: str | None = None
    model: str | None = None
    provider_config: ProviderConfig = Field(default_factory=ProviderConfig)
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    seed: int | None = None
    tags: Texts = ()
    variables: Variables = {}
    setup: Setup = Field(default_factory=Setup)
    teardown: Any = None
    redaction: RedactionSection | None = None


class Scenario(ScenarioHead):
    """An offeval scenario: cases, each with a prompt and what is expected of the response."""

    cases: list[CaseSection] = Field(min_length=1)


def scenario_schema() -> dict[str, Any]:
    """For editors. An `expected` block is read by its type, so the schema of each type is added here."""
    schema = editor_schema(Scenario)
    definitions = schema["$defs"]
    for section in sections():
        own = editor_schema(section)
        del own["$schema"]
        definitions |= own.pop("$defs", {}) | {section.__name__: own}
    definitions["Expected"] = {"oneOf": [{"$ref": f"#/$defs/{section.__name__}"} for section in sections()]}
    expected = {"$ref": "#/$defs/Expected"}
    definitions["CaseSection"]["properties"]["expected"] = expected
    definitions["CombinedSection"]["properties"]["expectations"]["items"] = expected
    return schema
