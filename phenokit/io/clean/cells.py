"""Reading cells as labels, ids and numbers."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError
from phenokit.io.missing import MISSING_ID, MISSING_TEXT, MissingWords
from phenokit.io.tables.arrays import NO_TEXT, each_distinct, holds_any, texts

# A formula that keeps zeros from a spreadsheet; 1,234.00; and R's spelling of 100000, which it uses only if exact.
_FORMATTED = re.compile(
    r'="(?P<text>.+)"|(?P<whole>[1-9]\d{0,2}(,\d{3})+)(\.0+)?|(?P<round>\d(\.\d)?e\+(0[5-9]|1[0-4]))'
)
_POINT = re.compile(r"[+-]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?([eE][+-]?\d+)?")
_COMMA = re.compile(r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?")


def labels(column: pa.Array) -> pa.Array:
    """Return a column as text without surrounding spaces, with null for an empty cell or a database's NULL."""
    column = pc.utf8_trim(texts(column), " \t\r\n\0\u00a0\u3000\ufeff")
    empty = MISSING_TEXT.in_array(column)
    return pc.if_else(empty, NO_TEXT, column) if empty.true_count else column


def ids(column: pa.Array, place: str, missing: MissingWords = MISSING_ID) -> pa.Array:
    """Return a column of ids as text, refusing ids that a number format has rounded."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if not pc.ascii_is_decimal(column := texts(column)).false_count:
        return column
    column = labels(column)
    if (empty := missing.in_array(column)).true_count:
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


def loose_ids(column: pa.Array) -> pa.Array:
    """Return ids without what tools change in them by mistake: leading zeros and case."""
    return pc.utf8_upper(pc.utf8_ltrim(column, "0"))


def _as_typed(cell: str) -> str:
    """Undo what a number format has done to an id, where that loses nothing."""
    if not (found := _FORMATTED.fullmatch(cell)):
        return cell
    return found["text"] or (found["whole"] or f"{Decimal(found['round']):f}").replace(",", "")


def number_readings(text: str) -> dict[str, float]:
    """Return the number that `text` is under each decimal mark.

    Examples
    --------
    >>> number_readings("1,020"), number_readings("7,2")
    ({'.': 1020.0, ',': 1.02}, {',': 7.2})
    """
    text = re.sub(r"(?<=\d) (?=\d{3})", "", unicodedata.normalize("NFKC", text).strip()).replace("−", "-")
    readings = {}
    with suppress(ValueError):
        if _POINT.fullmatch(text):
            readings["."] = float(text.replace(",", ""))
        if _COMMA.fullmatch(text):
            readings[","] = float(text.replace(".", "").replace(",", "."))
    return readings


def as_floats(column: pa.Array, *, text_too: bool) -> pa.Array | None:
    """Return a column of numbers, or with `text_too` one of numbers as programs write them; None for any other."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.float64(), safe=False)
    if text_too:
        column = texts(column)
        column = pc.if_else(pc.equal(column, ""), NO_TEXT, column)
        with suppress(pa.ArrowInvalid):
            column[:200].cast(pa.float64())  # a cast that fails is slow, so try a few values first
            return column.cast(pa.float64())
    return None


class Numbers:
    """Reads one file's plain numbers, such as ages or probabilities. Anything else becomes null."""

    def __init__(self) -> None:
        self._marks: set[str] = set()

    def __call__(self, column: pa.Array) -> pa.Array:
        numbers = as_floats(column, text_too="," not in self._marks)
        numbers = self._parse(texts(column)) if numbers is None else numbers
        return pc.if_else(pc.is_finite(numbers), numbers, None)

    def _parse(self, column: pa.Array) -> pa.Array:
        encoded = pc.dictionary_encode(column)
        readings = [number_readings(text) for text in encoded.dictionary.to_pylist()]
        self._marks.update(*(reading for reading in readings if len(reading) == 1))
        return pa.array([self._choose(reading) for reading in readings], pa.float64()).take(encoded.indices)

    def _choose(self, readings: dict[str, float]) -> float | None:
        # 1,234 is read with the decimal mark that the file's other values show.
        preferred = "," if self._marks == {","} else "."
        return readings.get(preferred, next(iter(readings.values()), None))
