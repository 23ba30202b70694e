"""Shows a judge only text that it can read."""

from collections.abc import Sequence
from dataclasses import replace

from offeval.checks.blindness import Blindness
from offeval.judging.briefs import Brief
from offeval.judging.judges import Judge


class Briefing:
    """Briefs as one judge will see them."""

    def __init__(self, judge: Judge, briefs: Sequence[Brief]) -> None:
        self._shown = {brief: judge.shown(brief) for brief in briefs}
        texts = (text for b in self._shown.values() for text in (b.standard, b.response, b.question, b.criteria))
        self._blindness = Blindness(judge.model, texts)

    def shown(self, brief: Brief) -> Brief:
        shown = self._shown[brief]
        # Beside a reference, the question is only background: one that cannot be read is left out.
        if brief.topic in ("adherence", "similarity") and self._blindness.to_any(shown.question):
            return replace(shown, question="")
        return shown

    def obstacle(self, brief: Brief) -> str | None:
        shown = self.shown(brief)
        obstacle = self._blindness.to_any(shown.standard, shown.response, shown.question, shown.criteria)
        # What is shown has lost its accents, so the user's own spelling is quoted if it can be.
        return obstacle and (self._blindness.to_any(brief.standard, brief.response) or obstacle)

    def obstacle_to_passing(self, brief: Brief) -> str | None:
        shown = self._shown[brief]
        return self._blindness.to_difference(shown.standard, shown.response)
