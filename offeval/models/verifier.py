"""The verifier, as a run uses it."""

import json
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from safetensors import SafetensorError, safe_open

from offeval.answers.facts import Comparison
from offeval.backends.encoders import ADAPTER_FILE
from offeval.backends.generation import ModelError
from offeval.core.batching import for_each_of
from offeval.core.errors import SetupError
from offeval.models.encoders import LocalEncoder
from offeval.models.readability import Readability
from offeval.verifier.findings import Findings, PlattScaling, Reading, findings_of, reading_of
from offeval.verifier.passes import passes

# Part of every cache key: change it when the same comparison would be read differently.
_READING = "reading/1"


class Verifier(LocalEncoder):
    def verify_readable(self, comparisons: Sequence[Comparison]) -> list[Findings | ModelError]:
        """Text that it cannot read is an error, and never a pass."""
        texts = {each: _texts(each) for each in comparisons if not each.is_settled}
        readability = Readability(self, (text for both in texts.values() for text in both))
        unreadable = {each: problem for each, both in texts.items() if (problem := readability.unreadable(*both))}
        readable = [each for each in comparisons if each not in unreadable]
        found = dict(zip(readable, self.verify(readable), strict=True))

        def outcome(comparison: Comparison) -> Findings | ModelError:
            problem = unreadable.get(comparison)
            if not problem and comparison in texts and found[comparison].odds >= 0:
                problem = readability.unreadable_difference(*texts[comparison])
            return ModelError(problem) if problem else found[comparison]

        return list(map(outcome, comparisons))

    def verify(self, comparisons: Sequence[Comparison]) -> list[Findings]:
        """The model is not loaded for those that exact comparison has settled."""
        self.was_used |= bool(comparisons)
        unsettled = [comparison for comparison in comparisons if not comparison.is_settled]
        readings = iter(self._cached_json(_READING, unsettled, _as_read, self._compute))
        return [
            findings_of(each, reading_of(each, []) if each.is_settled else next(readings), self.calibration)
            for each in comparisons
        ]

    @cached_property
    def calibration(self) -> PlattScaling:
        path = self.model.path / ADAPTER_FILE
        try:
            with safe_open(path, "numpy") as adapter:
                return PlattScaling(*json.loads(adapter.metadata()["calibration"]))
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise SetupError(f"{path}: is not a verifier's adapter. {self.model.repair}") from error

    def _compute(self, comparisons: list[Comparison]) -> list[Reading]:
        runtime = self._runtime()
        laid_out = [passes(comparison, runtime.tokenizer, runtime.window) for comparison in comparisons]
        answers = for_each_of([[each.tokens for each in own] for own in laid_out], self._run)
        return [
            reading_of(comparison, [(each, self._finite(np.array(r))) for each, r in zip(own, rows, strict=True)])
            for comparison, own, rows in zip(comparisons, laid_out, answers, strict=True)
        ]


def _texts(comparison: Comparison) -> tuple[str, str]:
    return "\n".join(fact.text for fact in comparison.facts), "\n".join(each.text for each in comparison.statements)


def _as_read(comparison: Comparison) -> str:
    facts = [(fact.text, fact.hints) for fact in comparison.facts]
    return json.dumps([comparison.question, facts, [statement.text for statement in comparison.statements]])
