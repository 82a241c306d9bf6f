"""Turning columns of any type into Arrow text, without judging what a cell means."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

NO_TEXT = pa.scalar(None, pa.string())
_UNREADABLE = (pa.ArrowException, UnicodeError, OverflowError, TypeError)


def _cell_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # half a surrogate pair becomes one "?", so offsets hold
    if isinstance(value, bytes | memoryview):
        with suppress(UnicodeDecodeError):
            return bytes(value).decode()
        return None
    if isinstance(value, list | tuple | np.ndarray):
        return "\n".join(filter(None, map(_cell_text, value)))
    if value is None or pd.isna(value) is True:
        return None
    if isinstance(value, float) and value.is_integer():
        # Past 15 digits a spreadsheet has rounded the number, which the exponent shows.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.14e}"
    return str(value)


def from_objects(values: Sequence[Any]) -> pa.Array:
    """Return Python values of any types as text."""
    try:
        return pa.array(values, pa.large_string(), from_pandas=True)
    except _UNREADABLE:
        if len(kinds := set(map(type, values)) - {type(None)}) == 1 and kinds <= {int, date}:
            with suppress(*_UNREADABLE):
                return pa.array(values).cast(pa.large_string())
        return pa.array([_cell_text(value) for value in values], pa.large_string())


def from_series(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Return a pandas column as an Arrow one. Python objects become text, so that each keeps its own time zone."""
    if isinstance(series.dtype, pd.PeriodDtype):  # Arrow would give the periods' numbers
        series = series.astype("string")
    if series.dtype != object:
        with suppress(*_UNREADABLE):
            return pa.array(series.array, from_pandas=True)
    return from_objects(series.to_numpy(object))


def texts(column: pa.Array, kind: pa.DataType = NO_TEXT.type) -> pa.Array:
    """Return a column as text. A whole number held as a float loses its ``.0``."""
    if column.type == kind:
        return column
    if pa.types.is_dictionary(column.type):
        return texts(column.dictionary, kind).take(column.indices)
    if column.type == pa.float32():
        # Through text, so that 691.8 does not become 691.79998; from 2**24 on the last digits are already lost.
        rounded = pc.greater_equal(pc.abs(column), 2.0**24)
        exact = texts(column.cast(kind).cast(pa.float64()), kind)
        return pc.if_else(rounded, pc.binary_join_element_wise(exact, *pa.array(["e+0", ""], kind)), exact)
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return each_distinct(column, _cell_text, kind)
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowException):
            return column.cast(kind)
    return from_objects(column.to_pylist()).cast(kind)


def each_distinct(column: pa.Array, convert: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    """Apply `convert` once to each distinct value that is not null."""
    encoded = pc.dictionary_encode(column)
    return pa.array([convert(value) for value in encoded.dictionary.to_pylist()], kind).take(encoded.indices)


def holds_any(column: pa.Array, marks: bytes) -> bool:
    """Tell, far sooner than a pattern would, whether a column of strings has one of these bytes."""
    if not len(column):
        return False
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    text = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    return any((text == mark).any() for mark in marks)
