"""`--fast`: settles clear adherence cases in one pass, and leaves the doubtful ones to the panel."""

from collections.abc import Sequence
from dataclasses import replace

from offeval.backends.generation import Failure
from offeval.checks.briefing import Briefing
from offeval.checks.causes import with_fault
from offeval.checks.faults import Pair, plain_fault
from offeval.checks.task import Task
from offeval.checks.weighing import Weighing, weigh
from offeval.expectations import PanelQuestion
from offeval.judging.briefs import Brief
from offeval.judging.glances import chat_glances
from offeval.odds import log_odds
from offeval.results import CheckResult
from offeval.toolkit.language import LanguageModel
from offeval.toolkit.toolkit import Toolkit

CLEAR_PASS = 0.7
"""In log-odds, for the starter judge. No fail is doubtful, as the panel's pass would be vetoed."""
CLEAR_TO_A_CHAT_JUDGE = log_odds(0.98)


def screen(
    judge: LanguageModel, sittings: Sequence[tuple[Task[PanelQuestion], Brief]], toolkit: Toolkit
) -> list[CheckResult | None]:
    """None for a case that is left to the panel, which also reports whatever cannot be read."""
    briefing = Briefing(judge, [brief for _, brief in sittings])
    legible = [brief for _, brief in sittings if not (briefing.obstacle(brief) or briefing.obstacle_to_passing(brief))]
    if judge.is_chat:
        clear = _clear_to_chat(judge, legible, briefing)
    else:
        weighed = weigh(judge, legible, briefing.shown, toolkit, quick=True)
        clear = {b: w for b, w in weighed.items() if isinstance(w, Weighing) and not _is_doubtful(b, w)}
    return [_result(task, brief, clear[brief]) if brief in clear else None for task, brief in sittings]


def _is_doubtful(brief: Brief, weighing: Weighing) -> bool:
    # The weights know nothing of `strict` and `criteria`.
    return weighing.passes and (weighing.odds < CLEAR_PASS or brief.strict or bool(brief.criteria))


def _clear_to_chat(judge: LanguageModel, briefs: list[Brief], briefing: Briefing) -> dict[Brief, Weighing]:
    clear = {}
    for brief, odds in zip(briefs, chat_glances(judge, list(map(briefing.shown, briefs))), strict=True):
        if isinstance(odds, Failure) or abs(odds) < CLEAR_TO_A_CHAT_JUDGE:
            continue
        # A hasty yes beside a changed number is worth reasoning about.
        if odds < 0 or not plain_fault(Pair(brief.standard, brief.response, brief.question)):
            clear[brief] = Weighing(odds)
    return clear


def _result(task: Task[PanelQuestion], brief: Brief, weighing: Weighing) -> CheckResult:
    passed = weighing.passes
    reason = "Settled by the screen, without votes"
    reason += "." if weighing.fault else f": {weighing.verdict}."
    result = replace(task.verdict(passed, float(passed), reason), reference=brief.standard)
    return with_fault(result, weighing.fault) if weighing.fault else result
