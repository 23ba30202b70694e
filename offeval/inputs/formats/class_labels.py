"""Gives the names of Hugging Face's class labels, which a dataset and its Parquet files hold as indexes."""

import json
from collections.abc import Mapping
from typing import Any

ClassNames = dict[str, dict[int, str | None]]
"""By column, and then by index."""


def class_names(schema: Any) -> ClassNames:
    """`schema` is Arrow's. Hugging Face describes its features in the metadata."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features") or {}
    # An example that has no label has -1.
    return {name: {-1: None, **dict(enumerate(names))} for name in features if (names := _names(features[name]))}


def _names(feature: Any) -> list[str]:
    if isinstance(feature, list):  # how older versions describe a list
        return _names(feature[0])
    if not isinstance(feature, dict):
        return []
    return feature["names"] if feature.get("_type") == "ClassLabel" else _names(feature.get("feature"))


def with_class_names(cells: Mapping[str, Any], names: ClassNames) -> Mapping[str, Any]:
    if not names:
        return cells
    return {column: _named(cell, names[column]) if column in names else cell for column, cell in cells.items()}


def _named(cell: Any, names: Mapping[int, str | None]) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, list):
        return [_named(item, names) for item in cell]
    return names.get(cell, cell) if isinstance(cell, int) else cell
