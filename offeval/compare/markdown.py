"""A comparison, and a run with its gate, as Markdown for a pull request."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from offeval.compare import render
from offeval.compare.comparison import Comparison
from offeval.compare.gate import Gate
from offeval.compare.pairing import PairedCase
from offeval.history.runs import Run
from offeval.history.scorecards import Scorecard
from offeval.reports.markdown import MAX_CASES, code, left_out, table, write_blocks, write_markdown


def write_gate_markdown(path: Path, run: Run, gate: Gate) -> None:
    write_markdown(path, run, _gate_blocks(gate))


def write_comparison_markdown(path: Path, comparison: Comparison) -> None:
    write_blocks(path, _comparison_blocks(comparison))


def _gate_blocks(gate: Gate) -> Iterator[str]:
    if gate.refusal:
        yield f"**The baseline could not be used.** {code(gate.refusal, 1000)}"
        return
    yield f"**Baseline {code(gate.baseline.name)}: {render.gate_verdict(gate)}.** {render.gate_counts(gate)}"
    yield from _note_blocks(gate.notes)
    yield from _change_blocks("Worse than the baseline", gate.worse, gate.run)


def _comparison_blocks(comparison: Comparison) -> Iterator[str]:
    yield f"## offeval: {comparison.headline}"
    sides = (("Before", comparison.before), ("After", comparison.after))
    yield "\n".join(f"- {side}, {code(card.title)}: {render.tally_summary(card)}" for side, card in sides)
    yield render.counts_sentence(comparison)
    yield table(render.statistics_table(comparison))
    yield from _note_blocks(comparison.notes)
    for kind, pairs in comparison.groups.items():
        yield from _change_blocks(kind.capitalize(), pairs, comparison.after)


def _change_blocks(title: str, pairs: Sequence[PairedCase], after: Scorecard) -> Iterator[str]:
    if pairs:
        yield f"### {title} ({len(pairs):,})"
        yield "\n".join(
            f"- {code(name)}: {render.transition(pair)}" + (f"\n  - reason: {code(record['reason'])}" if record else "")
            for name, pair, record in render.listed(pairs, after, MAX_CASES)
        )
        yield left_out(len(pairs))


def _note_blocks(notes: Iterable[str]) -> Iterator[str]:
    return (f"> **Note:** {code(note, 1000)}" for note in notes)  # they quote ids and names
