"""Turning columns of any type into text, ids and numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError

NO_TEXT = pa.scalar(None, pa.string())
_NULL_WORDS = pa.array(["", "NULL", "null", "\\N"])
_NO_IDS = pa.array(["#N/A", "#REF!", "#VALUE!", "nan", "NaN", "<NA>", "None", "."])
# A formula that keeps zeros from a spreadsheet; 1,234.00; and R's spelling of 100000, which it uses only if exact.
_FORMATTED = re.compile(
    r'="(?P<text>.+)"|(?P<whole>[1-9]\d{0,2}(,\d{3})+)(\.0+)?|(?P<round>\d(\.\d)?e\+(0[5-9]|1[0-4]))'
)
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


def labels(column: pa.Array) -> pa.Array:
    """Return a column as text without surrounding spaces, with null for an empty cell or a database's NULL."""
    column = pc.utf8_trim(texts(column), " \t\r\n\0\u00a0\u3000\ufeff")
    empty = pc.is_in(column, _NULL_WORDS)
    return pc.if_else(empty, NO_TEXT, column) if empty.true_count else column


def ids(column: pa.Array, place: str) -> pa.Array:
    """Return a column of ids as text, refusing ids that a number format has rounded."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if not pc.ascii_is_decimal(column := texts(column)).false_count:
        return column
    column = labels(column)
    if (empty := pc.is_in(column, _NO_IDS)).true_count:
        column = pc.if_else(empty, NO_TEXT, column)
    if not holds_any(column, b".+=,"):
        return column
    column = each_distinct(column, _as_typed, pa.string()) if holds_any(column, b"+=,") else column
    if pc.match_substring_regex(column, r"^-?\d+(\.\d+)?[eE]\+\d+$").true_count:
        raise InputError(
            f"{place} holds ids that were rounded to numbers such as 1.23E+18, so that different ids look alike. "
            "Export or read the column as text (in pandas, dtype=str)."
        )
    return pc.replace_substring_regex(column, r"^(-?\d+)\.0+$", r"\1")


def _as_typed(cell: str) -> str:
    """Undo what a number format has done to an id, where that loses nothing."""
    if not (found := _FORMATTED.fullmatch(cell)):
        return cell
    return found["text"] or (found["whole"] or f"{Decimal(found['round']):f}").replace(",", "")


class Numbers:
    """Reads the measured values of one file. What is not a number, such as ``<5`` or ``positive``, becomes null."""

    _POINT = re.compile(r"[+-]?(\d{1,3}(,\d{3})+|\d*)(\.\d*)?([eE][+-]?\d+)?")
    _COMMA = re.compile(r"[+-]?(\d{1,3}(\.\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?")

    def __init__(self) -> None:
        self._marks: set[str] = set()

    def __call__(self, column: pa.Array) -> pa.Array:
        if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
            column = self._parse(texts(column))
        column = column.cast(pa.float64(), safe=False)
        return pc.if_else(pc.is_finite(column), column, None)

    def _parse(self, column: pa.Array) -> pa.Array:
        if not self._marks & {","}:
            with suppress(pa.ArrowInvalid):
                column[:200].cast(pa.float64())  # a cast that fails is slow, so try a few values first
                return column.cast(pa.float64())
        encoded = pc.dictionary_encode(column)
        readings = [self._readings(text) for text in encoded.dictionary.to_pylist()]
        self._marks.update(*(reading for reading in readings if len(reading) == 1))
        return pa.array([self._choose(reading) for reading in readings], pa.float64()).take(encoded.indices)

    def _readings(self, text: str) -> dict[str, float]:
        """Return the number that `text` is under each decimal mark."""
        text = re.sub(r"(?<=\d) (?=\d{3})", "", unicodedata.normalize("NFKC", text).strip()).replace("−", "-")
        readings = {}
        with suppress(ValueError):
            if self._POINT.fullmatch(text):
                readings["."] = float(text.replace(",", ""))
            if self._COMMA.fullmatch(text):
                readings[","] = float(text.replace(".", "").replace(",", "."))
        return readings

    def _choose(self, readings: dict[str, float]) -> float | None:
        # 1,234 is read with the decimal mark that the file's other values show.
        preferred = "," if self._marks == {","} else "."
        return readings.get(preferred, next(iter(readings.values()), None))
