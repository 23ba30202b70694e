"""Every kind of check, by its name. Each is imported when it is first used, so that a run waits only for its own."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from offeval.checks.base import Check

METRICS = {
    "adherence": "offeval.checks.adherence:Adherence",
    "similarity": "offeval.checks.similarity:Similarity",
    "correctness": "offeval.checks.correctness:Correctness",
    "context_adherence": "offeval.checks.grounding:ContextAdherence",
    "instruction_adherence": "offeval.checks.instructions:InstructionAdherence",
}
"""The checks that need nothing but a dataset's columns, so that `--metric` can name them."""

CHECKS = METRICS | {
    "llm_grader": "offeval.checks.rubric:Rubric",
    "exact": "offeval.checks.rules.strings:Exact",
    "contains": "offeval.checks.rules.strings:Contains",
    "not_contains": "offeval.checks.rules.strings:NotContains",
    "fuzzy": "offeval.checks.rules.strings:Fuzzy",
    "regex": "offeval.checks.rules.regex:Regex",
    "json_schema": "offeval.checks.rules.json_schema:JsonSchema",
    "inline": "offeval.checks.rules.inline:Inline",
    "custom": "offeval.checks.custom:Custom",
}

ALIASES = {"ground_truth_adherence": "adherence"}


@cache
def find_check(name: str) -> "type[Check]":
    kind: type[Check] = resolve_name(CHECKS[ALIASES.get(name, name)])
    return kind
