"""What `offeval.evaluate` returns, and its conversions to rows, a DataFrame and a dataset."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from offeval.core.errors import SetupError
from offeval.core.results import CaseResult, ModelUse, Summary
from offeval.reports.result_rows import arrow_batches, arrow_schema, table_row


@dataclass(frozen=True, slots=True)
class Evaluation:
    results: tuple[CaseResult, ...]
    """One for each case, in input order."""
    summary: Summary
    models: tuple[ModelUse, ...]
    passed: bool
    """Whether the command line would have exited 0."""
    run_id: str | None = None
    _frame: Any = field(default=None, repr=False, compare=False)
    """The DataFrame that was scored, if each of its rows has a result and none was redacted."""

    def __bool__(self) -> bool:
        return self.passed

    def to_rows(self) -> list[dict[str, Any]]:
        """A dict for each case, with the columns of a `.parquet` output."""
        return [table_row(result.to_dict()) for result in self.results]

    def to_pandas(self) -> Any:
        """A DataFrame that was scored lends it its index, and the types of the columns that were carried through."""
        frame = _library("pandas").DataFrame(self.to_rows())
        frame["score"] = frame["score"].astype(float)
        if self._frame is not None:
            frame.index = self._frame.index
            ours = table_row(self.results[0].to_dict() | {"columns": {None: None}})
            for name in self.results[0].columns.keys() & set(self._frame.columns) - ours.keys():
                frame[name] = self._frame[name].array
        return frame

    def to_dataset(self) -> Any:
        """A Hugging Face dataset, typed as a `.parquet` output is."""
        import pyarrow as pa

        rows = self.to_rows()
        schema = arrow_schema(rows)
        return _library("datasets").Dataset(pa.Table.from_batches(arrow_batches(rows, schema), schema))


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise SetupError(f"This conversion needs {name}. Run `pip install {name}`, or use `to_rows()`.") from error
