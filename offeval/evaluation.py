"""What `offeval.evaluate` returns, and its conversions to rows, a DataFrame and a dataset."""

from dataclasses import dataclass, field
from importlib import import_module
from itertools import accumulate
from typing import Any

from offeval.core.errors import SetupError
from offeval.core.results import LIVE_KEYS, CaseResult, CaseTally, ModelUse, Summary
from offeval.reports.result_rows import arrow_batches, arrow_schema, table_row


@dataclass(frozen=True, slots=True, repr=False)
class Evaluation:
    results: tuple[CaseResult, ...]
    """One for each case, in input order. With `repeat`, one for each attempt."""
    summary: Summary
    models: tuple[ModelUse, ...]
    passed: bool
    """Whether the command line would have exited 0."""
    run_id: str | None = None
    _frame: Any = field(default=None, repr=False, compare=False)
    """The DataFrame that was scored, if each of its rows has a result and none was redacted."""

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        from offeval.reports.wording import tally_text, totals_text

        flaky = f", {len(self.summary.repeats.flaky):,} flaky" if self.summary.repeats.cases else ""
        return f"<Evaluation: {tally_text(self.summary)} {totals_text(self.summary)}{flaky}>"

    def _repr_html_(self) -> str:
        from offeval.reports.notebook import notebook_html

        return notebook_html(self.results, self.summary)

    @property
    def cases(self) -> tuple[CaseTally, ...]:
        """For each case, in input order: its `id`, how many attempts `passed`, its `pass_rate`, and `flaky`."""
        cases: list[CaseTally] = []
        for result in self.results:
            if _begins_case(result):
                cases.append(CaseTally(suite=result.suite, id=result.id))
            cases[-1].add(result.status, result.score)
        return tuple(cases)

    @property
    def flaky(self) -> tuple[CaseTally, ...]:
        """The cases that passed on some attempts, and not on others."""
        return tuple(self.summary.repeats.flaky)

    def to_rows(self) -> list[dict[str, Any]]:
        """A dict for each result, with the columns of a `.parquet` output."""
        return [table_row(result.to_dict()) for result in self.results]

    def to_pandas(self) -> Any:
        """A DataFrame that was scored lends it its index, and the types of the columns that were carried through."""
        frame = _library("pandas").DataFrame(self.to_rows())
        frame["score"] = frame["score"].astype(float)
        if self._frame is not None:
            source = self._frame.iloc[[begun - 1 for begun in accumulate(map(_begins_case, self.results))]]
            frame.index = source.index if len(source) > len(self._frame) else self._frame.index
            ours = table_row(self.results[0].to_dict() | {"columns": {None: None}})
            carried = self.results[0].columns.keys() & set(source.columns) & set(frame.columns)
            for name in carried - ours.keys() - {key for key in LIVE_KEYS if f"input_{key}" in frame.columns}:
                frame[name] = source[name].array
        return frame

    def to_dataset(self) -> Any:
        """A Hugging Face dataset, typed as a `.parquet` output is."""
        import pyarrow as pa

        rows = self.to_rows()
        schema = arrow_schema(rows)
        return _library("datasets").Dataset(pa.Table.from_batches(arrow_batches(rows, schema), schema))


def _begins_case(result: CaseResult) -> bool:
    return result.repeat in (None, 1)


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise SetupError(f"This conversion needs {name}. Run `pip install {name}`, or use `to_rows()`.") from error
