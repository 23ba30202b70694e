"""The rows of the tables that Python programs hold. No table library is imported: each is known by what it offers."""

from collections.abc import Iterable, Mapping
from typing import Any

from offeval.core.errors import InputError
from offeval.inputs.formats.class_labels import class_names, with_class_names
from offeval.inputs.formats.headers import column_names
from offeval.inputs.rows import rows_of_columns


def is_data_frame(source: Any) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def items_of(source: Any) -> Iterable[Any]:
    if is_data_frame(source):
        return _frame_rows(source)
    features = getattr(source, "features", None)  # of a Hugging Face dataset
    schema = getattr(features, "arrow_schema", None) or getattr(source, "schema", None)
    if hasattr(schema, "metadata") and (labels := class_names(schema)):
        return (with_class_names(cells, labels) for cells in _items(source))
    return _items(source)


def _items(source: Any) -> Iterable[Any]:
    """A Hugging Face dataset needs nothing here: it iterates over its rows."""
    if isinstance(source, Mapping):
        if source and all(hasattr(split, "features") for split in source.values()):
            raise InputError(f"rows: is a dataset with splits. Choose one, as in dataset[{next(iter(source))!r}].")
        return rows_of_columns(source) or [source]
    for method in ("to_pylist", "to_dicts"):  # Arrow and Polars iterate over their columns
        if hasattr(source, method):
            return list(getattr(source, method)())
    if not isinstance(source, Iterable):
        raise InputError(f"rows: is a {type(source).__name__}. Give paths, dicts, a DataFrame or a dataset.")
    return source


def _frame_rows(frame: Any) -> Iterable[dict[str, Any]]:
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()  # as after set_index("id")
    names = list(map(str, frame.columns))
    column_names("rows", names)
    # `tolist` would widen a float32, and 0.1 would be 0.10000000149.
    columns = (column.to_numpy() if column.dtype.kind == "f" else column.tolist() for _, column in frame.items())
    return (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))
