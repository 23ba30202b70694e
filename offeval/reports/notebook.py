"""A run as a notebook shows it: the summary and the first failures, in a fragment of HTML of bounded size."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice

from offeval.core.results import CaseResult, Summary
from offeval.reports.wording import (
    attempt_name,
    first_of_each_case,
    one_line,
    pass_rate_rows,
    repeats_sentence,
    shortened,
    tally_text,
    totals_text,
    usage_rows,
)

MAX_ROWS = 10
_MAX_CHARACTERS = 300


def notebook_html(results: Iterable[CaseResult], summary: Summary) -> str:
    # These classes stop Jupyter from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(_blocks(results, summary))}</div>'


def _blocks(results: Iterable[CaseResult], summary: Summary) -> Iterator[str]:
    yield f"<p><strong>offeval: {tally_text(summary)}</strong> {totals_text(summary)}</p>"
    checks = [(name, tally_text(tally)) for name, tally in islice(summary.by_type.items(), 2 * MAX_ROWS)]
    yield _table([*checks, *usage_rows(summary)])
    if summary.repeats.cases:
        yield f"<p>{repeats_sentence(summary)}</p>"
        heading, *rows = pass_rate_rows(summary, MAX_ROWS)
        yield _table(rows, heading)
    is_first = first_of_each_case()
    failures = (each for each in results if not each.passed and is_first(each.suite, each.id, each.status, each.repeat))
    if shown := list(islice(failures, MAX_ROWS)):
        rows = [
            [attempt_name(each.id, each.repeat), each.status, each.question or "", each.response or "", each.reason]
            for each in shown
        ]
        yield _table(rows, ["Case", "Status", "Question", "Response", "Reason"])
        if more := summary.failed + summary.errors - len(shown):
            yield f"<p>{more:,} more failures and errors are in <code>.results</code>.</p>"


def _table(rows: Iterable[Sequence[str]], heading: Sequence[str] = ()) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        texts = (escape(one_line(shortened(cell, _MAX_CHARACTERS))) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"

    head = f"<thead>{row(heading, 'th')}</thead>" if heading else ""
    return f"<table>{head}<tbody>{''.join(row(cells, 'td') for cells in rows)}</tbody></table>"
