"""The shape of a scenario file."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from offeval.cases import Redaction
from offeval.inputs.expectation_schema import Data, Expected, Texts
from offeval.inputs.validation import Milliseconds, Section
from offeval.inputs.yaml_tree import typed


def _single_values(variables: dict[str, Any]) -> dict[str, Any]:
    for name, value in variables.items():
        if not isinstance(value, str | int | float):
            raise ValueError(f"the variable `{name}` should be text, a number or a boolean.")
    return variables


def _usable_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    from offeval.matching.redaction import Redactor

    Redactor(patterns, "")
    return patterns


Variables = Annotated[dict[str, Any], BeforeValidator(typed), AfterValidator(_single_values)]


class RedactionSection(Section):
    """What to hide in everything that offeval writes."""

    enabled: bool = False
    patterns: Annotated[Texts, AfterValidator(_usable_patterns)] = ()
    redact_prompts: bool = True
    redact_responses: bool = True
    redact_metadata: bool = False
    replacement: str = Redaction().replacement

    def build(self, inherited_patterns: tuple[str, ...] = ()) -> Redaction:
        patterns = self.patterns or inherited_patterns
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
    retries: int | None = Field(None, ge=0, le=20)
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
    max_retries: int | None = Field(None, ge=0, le=20)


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
