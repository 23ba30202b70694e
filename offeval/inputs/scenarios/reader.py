"""Reads a scenario file into cases."""

import re
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from offeval.core.cases import Case, Message, Redaction, Suite, Target, split_tags
from offeval.core.errors import InputError
from offeval.core.settings import Settings
from offeval.inputs.problems import Problems, Severity, suggestion
from offeval.inputs.scenarios.expectations import expectation_keys
from offeval.inputs.scenarios.schema import (
    METADATA_IS_REDACTED,
    CaseSection,
    ProviderConfig,
    RedactionSection,
    Scenario,
    ScenarioHead,
    Setup,
)
from offeval.inputs.yaml.substitution import (
    PLACEHOLDER,
    PROMPT_PLACEHOLDER,
    expand_environment,
    fill_variables,
    unescaped,
    unfilled,
)
from offeval.inputs.yaml.tree import List, Map, load_yaml, map_text, typed
from offeval.inputs.yaml.validation import validate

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
        self._setup_line = 1
        self._unfilled: list[tuple[int, str]] = []
        """The line and the fault of each placeholder that has no value, in the case that is being read."""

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
        self._setup_line = tree.lines.get("setup", 1)
        cases = (self._selected_case(head, entry, entries.lines[index]) for index, entry in enumerate(entries))
        return tuple(filter(None, cases))

    def _selected_case(self, head: ScenarioHead, entry: Any, line: int) -> Case | None:
        self._unfilled.clear()
        case = self._read_case(head, entry, line)
        if case and not self._settings.selects(case.tags):
            return None  # it may need a secret that this run is not given
        for pattern in case.redaction.patterns if case and case.redaction else ():  # it would hide nothing
            self._unfilled += [(line, fault) for fault in unfilled(pattern, PROMPT_PLACEHOLDER)]
        for place, fault in self._unfilled:
            self._problems.add("error", f"{self._path}:{place}", fault)
        return case

    def _read_case(self, head: ScenarioHead, entry: Any, line: int) -> Case | None:
        if isinstance(entry, Map):
            entry = self._substituted(head, entry)
        section = validate(CaseSection, entry, self._path, self._problems, line=line, keys=expectation_keys)
        if section is None:
            return None
        place = f"{self._path}:{line}"
        if (first := self._lines_by_id.setdefault(section.id, line)) != line:
            self._problems.add("invalid", place, f"the id `{section.id}` is also used on line {first}. Rename one.")

        variables = head.variables | section.variables
        turns: list[tuple[str, str, int]] = [
            (each.role, each.content, entry.lines["prompt"]) for each in section.prompt
        ]
        if head.setup.system_prompt and all(message.role != "system" for message in section.prompt):
            turns.insert(0, ("system", head.setup.system_prompt, self._setup_line))
        return Case(
            id=section.id,
            suite=head.name or self._path.stem,
            place=place,
            expectations=(section.expected.build(self._settings),),
            prompt=tuple(
                Message(role, self._filled(text, variables, at, PROMPT_PLACEHOLDER)) for role, text, at in turns
            ),
            response=section.response,
            tags=split_tags(head.tags + section.tags),
            written_tags=head.tags + section.tags,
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
            line = entry.lines["expected"]
            expanded["expected"] = map_text(entry["expected"], lambda text: self._expected_text(text, variables, line))
            self._drop_idle_expectation_keys(expanded["expected"])
        return expanded

    def _expected_text(self, template: str, variables: dict[str, Any], line: int) -> str:
        text = self._filled(expand_environment(template), variables, line, PLACEHOLDER)
        if template.strip() and not text.strip():  # every response contains it
            self._unfilled.append((line, f"`{template}` comes out empty. Give it a value."))
        return text

    def _filled(self, template: str, variables: dict[str, Any], line: int, placeholder: re.Pattern[str]) -> str:
        """A placeholder that stayed as written would plant no secret in a prompt, and find none in a response."""
        text = fill_variables(template, variables)
        self._unfilled += [(line, fault) for fault in unfilled(text, placeholder)]
        return unescaped(text)

    def _drop_unknown_keys(
        self, tree: Any, known: list[str], idle: dict[str, str], typos: Severity = "invalid"
    ) -> None:
        if not isinstance(tree, Map):
            return
        for key in [key for key in tree if key in idle or (key not in known and to_camel(key) not in known)]:
            place = f"{self._path}:{tree.lines[key]}"
            if key in idle:
                self._problems.add("notice", place, f"`{key}` has no effect. {idle[key]}")
            elif key in expectation_keys():  # ignoring a threshold that slipped out of its block would change verdicts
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
