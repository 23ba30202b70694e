"""Reads the rows of a Parquet file, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from offeval.core.errors import InputError
from offeval.inputs.files import DataFile, open_bytes
from offeval.inputs.formats.class_labels import class_names, with_class_names
from offeval.inputs.formats.headers import column_names
from offeval.inputs.rows import MAX_ROW_CHARACTERS, Row, Rows

_BATCH_ROWS = 128  # few, as rows that repeat one long text take next to no room in the file
_BATCH_BYTES = 16_000_000
_ALREADY_PLAIN = (pa.types.is_string, pa.types.is_large_string, pa.types.is_integer, pa.types.is_boolean)


def open_parquet(path: DataFile, _named: Mapping[str, str], _notice: Callable[[str], None]) -> Rows:
    return partial(_rows, path)


def _rows(path: DataFile) -> Iterator[Row]:
    with open_bytes(path) as file:
        try:
            # Without a buffer, a whole row group is read at once, and that may be the whole file.
            table = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            names = column_names(str(path), table.schema_arrow.names)
            is_plain = all(any(test(kind) for test in _ALREADY_PLAIN) for kind in table.schema_arrow.types)
            make_row = Row if is_plain else Row.of
            labels = class_names(table.schema_arrow)
            number = 0
            for batch in table.iter_batches(_batch_rows(path, table.metadata), use_threads=False):
                if batch.nbytes > len(batch) * MAX_ROW_CHARACTERS:
                    raise _too_large(path)
                for cells in zip(*map(_values, batch.columns), strict=True):
                    number += 1
                    yield make_row(number, with_class_names(dict(zip(names, cells, strict=True)), labels))
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(f"{path}: cannot be read as Parquet ({cause}). Export it again.") from error


def _batch_rows(path: DataFile, metadata: Any) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    row_bytes: int = max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)
    if row_bytes > MAX_ROW_CHARACTERS:
        raise _too_large(path)
    return min(_BATCH_ROWS, _BATCH_BYTES // max(1, row_bytes))


def _too_large(path: DataFile) -> InputError:
    return InputError(
        f"{path}: has rows of over {MAX_ROW_CHARACTERS:,} bytes. Leave out the columns that are so large."
    )


def _values(column: Any) -> list[Any]:
    if pa.types.is_float32(column.type):  # widened as it is, 0.1 would be 0.10000000149
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(column.type):  # Python has no nanoseconds
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    values: list[Any] = column.to_pylist()
    return values
