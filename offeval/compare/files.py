"""The files of a comparison, as a page, JSON or Markdown, and the Markdown of a run with its gate."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from offeval.compare import render
from offeval.compare.comparison import RunComparison
from offeval.compare.gate import Gate
from offeval.compare.pairing import PairedCase
from offeval.core.files import replacing
from offeval.history.runs import Run
from offeval.history.scorecards import Scorecard, ScoredCase
from offeval.reports.markdown import MAX_CASES, code, left_out, table, write_blocks, write_markdown


def comparison_json(comparison: RunComparison) -> str:
    return json.dumps(_comparison_data(comparison), indent=1)


def write_comparison(path: Path, comparison: RunComparison) -> None:
    WRITERS[path.suffix.lower()](path, comparison)


def write_gate_markdown(path: Path, run: Run, gate: Gate) -> None:
    write_markdown(path, run, _gate_blocks(gate))


def _write_page(path: Path, comparison: RunComparison) -> None:
    from offeval.compare.page import write_comparison_page

    write_comparison_page(path, comparison)


def _write_json(path: Path, comparison: RunComparison) -> None:
    with replacing(path) as draft:
        draft.write_text(comparison_json(comparison) + "\n", encoding="utf-8")


def _comparison_data(comparison: RunComparison) -> dict[str, Any]:
    def side(card: Scorecard) -> dict[str, Any]:
        totals = card.tally.to_dict()
        if card.has_repeats:
            totals |= {"pass_rate": card.pass_rate, "flaky": sum(case.is_flaky for case in card.cases)}
        return {"name": card.name, "models": [model._asdict() for model in card.models], **totals}

    def state(case: ScoredCase) -> dict[str, Any]:
        counts = {"passes": case.passes, "attempts": case.attempts} if case.attempts > 1 else {}
        return {"status": case.status, "score": case.score, **counts}

    def case(pair: PairedCase) -> dict[str, Any]:
        states = {name: each and state(each) for name, each in pair._asdict().items()}
        return {"suite": pair.case.suite, "id": pair.case.id, **states}

    return {
        "format": 1,
        "kind": "comparison",
        "verdict": comparison.verdict,
        "before": side(comparison.before),
        "after": side(comparison.after),
        "pass_rate": asdict(comparison.pass_rate),
        "score": comparison.score and asdict(comparison.score),
        "notes": comparison.notes,
        **{kind: [case(pair) for pair in pairs] for kind, pairs in comparison.groups.items()},
    }


def _write_markdown(path: Path, comparison: RunComparison) -> None:
    write_blocks(path, _comparison_blocks(comparison))


def _gate_blocks(gate: Gate) -> Iterator[str]:
    if gate.refusal:
        yield f"**The baseline could not be used.** {code(gate.refusal, 1000)}"
        return
    yield f"**Baseline {code(gate.baseline.name)}: {render.gate_verdict(gate)}.** {render.gate_counts(gate)}"
    yield from _note_blocks(gate.notes)
    yield from _change_blocks("Worse than the baseline", gate.worse, gate.run)


def _comparison_blocks(comparison: RunComparison) -> Iterator[str]:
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


WRITERS = {".html": _write_page, ".md": _write_markdown, ".json": _write_json}
