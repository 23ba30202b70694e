"""The expectations that need no model."""

from collections.abc import Sequence

from offeval.checks.base import Task
from offeval.checks.rules import strings
from offeval.checks.rules.base import CannotMatchError, Match
from offeval.core import expectations as kinds
from offeval.core.results import CheckResult


def check_rules(tasks: Sequence[Task[kinds.TextRule]]) -> list[CheckResult]:
    return [_check(task) for task in tasks]


def _check(task: Task[kinds.TextRule]) -> CheckResult:
    try:
        match = _match(task.response, task.expectation)
    except CannotMatchError as error:
        return task.error(str(error))
    if task.case.is_cut_short and not _holds_whatever_follows(task.response, task.expectation, match):
        return task.cut_short()
    reference = task.expectation.value if isinstance(task.expectation, kinds.Exact | kinds.Fuzzy) else None
    return task.verdict(match.passed, match.score, match.reason, reference=reference)


def _holds_whatever_follows(response: str, rule: kinds.TextRule, match: Match) -> bool:
    match rule:
        case kinds.Contains():
            return match.passed
        case kinds.NotContains():
            return not match.passed
        case kinds.Exact():
            return not rule.value.strip().casefold().startswith(response.strip().casefold())
        case kinds.Regex():  # unless it asks what comes next
            return match.passed and not any(sign in rule.pattern for sign in ("$", "(?!", "\\b", "\\B"))
    return False


def _match(response: str, rule: kinds.TextRule) -> Match:
    match rule:
        case kinds.Exact():
            return strings.exact(response, rule.value, rule.case_sensitive)
        case kinds.Contains():
            return strings.contains(response, rule.values, rule.mode)
        case kinds.NotContains():
            return strings.not_contains(response, rule.values, rule.mode)
        case kinds.Fuzzy():
            return strings.fuzzy(response, rule.value, rule.threshold)
        case kinds.Regex():
            from offeval.text.js_regex import regex

            return regex(response, rule.pattern, rule.flags)
        case kinds.Inline():
            from offeval.checks.rules.inline import inline

            return inline(response, rule.expression, rule.value)
        case kinds.JsonSchema():
            from offeval.checks.rules.json_schema import json_schema

            return json_schema(response, rule.schema)
