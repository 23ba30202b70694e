"""How a verifier agreed with the labels before and after tuning, and whether that is reason to install it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from offeval.core.results import Status
from offeval.reports.terminal import columns
from offeval.reports.wording import plural

MOST_GENERAL_LOSS = 0.04
_SIGNIFICANCE = 0.01
_TOLERANCE = 1e-9


class Agreement(NamedTuple):
    right: int
    wrong: int
    right_passed: int
    wrong_failed: int
    """An error agrees with neither label."""

    @classmethod
    def of(cls, labels: Sequence[bool], statuses: Sequence[Status]) -> Self:
        pairs = list(zip(labels, statuses, strict=True))
        return cls(sum(labels), len(labels) - sum(labels), pairs.count((True, "pass")), pairs.count((False, "fail")))

    @property
    def cases(self) -> int:
        return self.right + self.wrong

    @property
    def balanced_accuracy(self) -> float:
        return (self.right_passed / self.right + self.wrong_failed / self.wrong) / 2

    @property
    def beats_chance(self) -> bool:
        """By Fisher's exact test, which verdicts that have nothing to do with the labels pass once in 100 at most."""
        from scipy.stats import fisher_exact

        table = [
            [self.right_passed, self.right - self.right_passed],
            [self.wrong - self.wrong_failed, self.wrong_failed],
        ]
        return bool(fisher_exact(table, alternative="greater").pvalue <= _SIGNIFICANCE)


class Change(NamedTuple):
    before: Agreement
    after: Agreement

    @property
    def gain(self) -> float:
        return self.after.balanced_accuracy - self.before.balanced_accuracy


@dataclass(frozen=True, slots=True)
class Outcome:
    base: str
    held_out: Change
    general: Change
    held_out_questions: int

    @property
    def faults(self) -> list[str]:
        """Why the tuned verifier is not to be installed, if it is not."""
        faults = []
        if self.held_out.gain <= _TOLERANCE:
            faults.append("It agrees no better with the held-out labels. More labels, on more questions, may help.")
        if not self.held_out.after.beats_chance:
            faults.append(
                f"Its agreement with the {self.held_out.after.cases:,} held-out labels could be chance. Check that "
                "the labels are consistent, or add more."
            )
        if self.general.gain < -MOST_GENERAL_LOSS - _TOLERANCE:
            faults.append(
                f"It lost {-100 * self.general.gain:.1f} points on general cases, and at most "
                f"{100 * MOST_GENERAL_LOSS:.0f} are allowed. Check that the labels say whether each response means "
                "the same as its reference."
            )
        return faults


def outcome_lines(outcome: Outcome) -> Iterator[str]:
    rows = [["Balanced accuracy", "Cases", "Before", "After", "Points"]]
    for title, change in (
        (f"Held out ({plural(outcome.held_out_questions, 'question')})", outcome.held_out),
        ("General cases", outcome.general),
    ):
        figures = (f"{each.balanced_accuracy:.1%}" for each in change)
        rows.append([title, f"{change.after.cases:,}", *figures, f"{100 * change.gain:+.1f}"])
    yield from columns(rows)
    before, after = outcome.held_out
    yield ""
    for what, old, new, total in (
        ("right answers that pass", before.right_passed, after.right_passed, after.right),
        ("wrong answers that fail", before.wrong_failed, after.wrong_failed, after.wrong),
    ):
        yield f"Held-out {what}: {new:,} of {total:,} (before: {old:,})."
    if faults := outcome.faults:
        yield ""
        yield f"Nothing was installed: the tuned verifier is no better than {outcome.base}."
        yield from (f"  {fault}" for fault in faults)
