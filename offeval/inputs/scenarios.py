"""Reads a scenario file into cases."""

from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from offeval.cases import Case, Message, Redaction, Suite, Target
from offeval.errors import InputError
from offeval.inputs.expectation_schema import EXPECTATION_KEYS
from offeval.inputs.problems import Problems, Severity, suggestion
from offeval.inputs.scenario_schema import (
    METADATA_IS_REDACTED,
    CaseSection,
    ProviderConfig,
    RedactionSection,
    Scenario,
    ScenarioHead,
    Setup,
)
from offeval.inputs.substitution import ENVIRONMENT_NAME, VARIABLE, expand_environment, fill_variables
from offeval.inputs.validation import validate
from offeval.inputs.yaml_tree import List, Map, load_yaml, map_text, typed
from offeval.settings import Settings

# Keys from ArtemisKit's documentation that it never reads. They change nothing here either.
_IDLE_SCENARIO_KEYS = {
    "system_prompt": "Use `systemPrompt` under `setup`.",
    "thresholds": "Use `threshold` in each `expected`, or --fail-under.",
    "stress": "offeval runs no load tests.",
    "redteam": "offeval mutates no prompts.",
}
_IDLE_CASE_KEYS = {"system": "Use `systemPrompt` under `setup`, or a system message in `prompt`."}
_IDLE_EXPECTATION_KEYS = {
    "ignoreCase": "Use `caseSensitive: false` for exact, or `flags: i` for regex; contains always ignores case.",
    "normalize": "Use `caseSensitive: false`, or `type: fuzzy`.",
    "passingScore": "Use `threshold`.",
}


def read_scenario(path: Path, settings: Settings, problems: Problems) -> Suite:
    tree = load_yaml(path)
    if not isinstance(tree, Map) or not isinstance(tree.get("cases"), List) or not tree["cases"]:
        line = tree.lines.get("cases", 1) if isinstance(tree, Map) else 1
        raise InputError(f"{path}:{line}: a scenario needs `cases:`, a list of at least one case.")
    cases = _ScenarioReader(path, settings, problems).read(tree)
    return Suite(str(path), len(cases), cases.__iter__, cases)


class _ScenarioReader:
    def __init__(self, path: Path, settings: Settings, problems: Problems) -> None:
        self._path = path
        self._settings = settings
        self._problems = problems
        self._lines_by_id: dict[str, int] = {}

    def read(self, tree: Map) -> tuple[Case, ...]:
        entries = tree.pop("cases")
        head_tree = map_text(tree, expand_environment)
        self._drop_unknown_keys(head_tree, Scenario.keys(), _IDLE_SCENARIO_KEYS)
        self._drop_unknown_keys(head_tree.get("setup"), Setup.keys(), {})
        for key in ("providerConfig", "provider_config"):
            self._drop_unknown_keys(head_tree.get(key), ProviderConfig.keys(), {}, typos="error")
        # The cases are checked even if the head is faulty, so that every problem is reported at once.
        head = validate(ScenarioHead, head_tree, self._path, self._problems) or ScenarioHead.model_construct(
            variables=_own_variables(head_tree)
        )
        if head_tree.get("redaction") is not None:  # it applies to the messages even if no case can be read
            self._problems.redact_with(self._redaction(head) if head.redaction else Redaction())
        self._check_variables(head.setup.system_prompt, self._all_variables(head, entries), tree.lines.get("setup", 1))
        cases = (self._read_case(head, entry, entries.lines[index]) for index, entry in enumerate(entries))
        return tuple(case for case in cases if case and self._settings.selects(case.tags))

    def _read_case(self, head: ScenarioHead, entry: Any, line: int) -> Case | None:
        if isinstance(entry, Map):
            entry = self._substituted(head, entry)
        section = validate(CaseSection, entry, self._path, self._problems, line=line, keys=EXPECTATION_KEYS)
        if section is None:
            return None
        place = f"{self._path}:{line}"
        if (first := self._lines_by_id.setdefault(section.id, line)) != line:
            self._problems.add("invalid", place, f"the id `{section.id}` is also used on line {first}. Rename one.")

        variables = head.variables | section.variables
        messages = [Message(message.role, message.content) for message in section.prompt]
        for message in messages:
            self._check_variables(message.content, variables, entry.lines["prompt"])
        if head.setup.system_prompt and all(message.role != "system" for message in messages):
            messages.insert(0, Message("system", head.setup.system_prompt))
        return Case(
            id=section.id,
            suite=head.name or self._path.stem,
            place=place,
            expectations=(section.expected.build(self._settings),),
            prompt=tuple(Message(message.role, fill_variables(message.content, variables)) for message in messages),
            response=section.response,
            tags=tuple(dict.fromkeys(head.tags + section.tags)),
            target=_target(head, section),
            redaction=self._redaction(head, section.redaction),
        )

    def _substituted(self, head: ScenarioHead, entry: Map) -> Map:
        expanded: Map = map_text(entry, expand_environment)
        if "response" in entry:
            expanded["response"] = entry["response"]  # what a model said is never a template
        self._drop_unknown_keys(expanded, CaseSection.keys(), _IDLE_CASE_KEYS)
        variables = head.variables | _own_variables(expanded)
        if "expected" in expanded:
            place = f"{self._path}:{entry.lines['expected']}"
            expanded["expected"] = map_text(entry["expected"], lambda text: self._filled(text, variables, place))
            self._drop_idle_expectation_keys(expanded["expected"])
        return expanded

    def _filled(self, template: str, variables: dict[str, Any], place: str) -> str:
        """A placeholder that is empty, or stays as written, can make a check that every response passes."""
        text = fill_variables(expand_environment(template), variables)
        if template and not text:
            self._problems.add("error", place, f"`{template}` comes out empty. Give it a value.")
        elif left := VARIABLE.search(text) or ENVIRONMENT_NAME.search(text):
            self._problems.add("notice", place, f"`{left[0]}` has no value, and stays as written.")
        return text

    def _drop_unknown_keys(
        self, tree: Any, known: list[str], idle: dict[str, str], typos: Severity = "invalid"
    ) -> None:
        if not isinstance(tree, Map):
            return
        for key in [key for key in tree if key in idle or (key not in known and to_camel(key) not in known)]:
            place = f"{self._path}:{tree.lines[key]}"
            if key in idle:
                self._problems.add("notice", place, f"`{key}` has no effect. {idle[key]}")
            elif key in EXPECTATION_KEYS:  # ignoring a threshold that slipped out of its block would change verdicts
                self._problems.add("error", place, f"`{key}` belongs inside a case's `expected`. Indent it there.")
            elif key in ("messages", "<<"):
                advice = "Use `prompt`." if key == "messages" else "YAML 1.2 has no merge keys: write the keys out."
                self._problems.add("error", place, f"`{key}` is not a key here. {advice}")
            else:
                hint = suggestion(key, known)
                # A near miss of a real key is a typo. In an address or a redaction, ignoring it could leak data.
                if hint.startswith("Did"):
                    self._problems.add(
                        "error" if "redaction" in hint else typos, place, f"`{key}` is not a key here. {hint}"
                    )
                else:
                    self._problems.add("notice", place, f"`{key}` is not a key here, and is ignored.")
            del tree[key]

    def _drop_idle_expectation_keys(self, expected: Any) -> None:
        if not isinstance(expected, Map):
            return
        for key in [key for key in expected if key in _IDLE_EXPECTATION_KEYS]:
            place = f"{self._path}:{expected.lines[key]}"
            self._problems.add("notice", place, f"`{key}` has no effect. {_IDLE_EXPECTATION_KEYS[key]}")
            del expected[key]
        if expected.get("type") == "llm_grader" and expected.get("provider") not in (None, "openai", "gguf"):
            # Its model is another provider's, and its name must not send the case to OpenAI.
            message = f"a grader cannot use the provider `{expected['provider']}`, so the run's own judge is used."
            self._problems.add("notice", f"{self._path}:{expected.lines['provider']}", message)
            expected.pop("model", None)
        if isinstance(expected.get("expectations"), List):
            for child in expected["expectations"]:
                self._drop_idle_expectation_keys(child)

    def _check_variables(self, text: str, variables: dict[str, Any], line: int) -> None:
        for name in VARIABLE.findall(text):
            if name not in variables:
                message = f"{{{{{name}}}}} is not defined, and stays as written. Add it under `variables`."
                self._problems.add("invalid", f"{self._path}:{line}", message)

    @staticmethod
    def _all_variables(head: ScenarioHead, entries: List) -> dict[str, Any]:
        return head.variables | {name: value for entry in entries for name, value in _own_variables(entry).items()}

    def _redaction(self, head: ScenarioHead, own: RedactionSection | None = None) -> Redaction | None:
        """`own` is a case's block."""
        block = own or head.redaction
        if block is None:
            return self._settings.redaction_for()
        if not block.redact_metadata:
            self._problems.add("notice", str(self._path), METADATA_IS_REDACTED)
        built = block.build(head.redaction.patterns if head.redaction else ())
        redaction = self._settings.redaction_for(built, enabled=block.enabled)
        self._problems.redact_with(redaction)
        return redaction


def _own_variables(entry: Any) -> dict[str, Any]:
    variables = entry.get("variables") if isinstance(entry, Map) else None
    return typed(variables) if isinstance(variables, Map) else {}


def _target(head: ScenarioHead, section: CaseSection) -> Target:
    provider = section.provider or head.provider
    # The scenario's connection belongs to the scenario's provider, and its key must not go to another.
    connection = head.provider_config.model_dump(exclude_none=True) if head.provider in (None, provider) else {}
    return Target(
        provider=provider,
        model=section.model or head.model or head.provider_config.default_model,
        connection=connection,
        temperature=head.temperature,
        max_tokens=head.max_tokens,
        seed=head.seed,
        timeout=section.timeout / 1000 if section.timeout else None,
        retries=section.retries,
    )
