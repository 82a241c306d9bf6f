"""Reading dates in any spelling. A timestamp counts on the day written in it."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from phenokit.core.errors import InputError
from phenokit.io.missing import MISSING_DATE
from phenokit.io.tables.arrays import texts

_EPOCH = date(1970, 1, 1)
_MOST_REMEMBERED = 1 << 17
ORDERS = ("day-first", "month-first")
# Dates kept as numbers: the day that 0 stands for, and the units in a day.
COUNTS = {
    "excel": (date(1899, 12, 30), 1),
    "sas": (date(1960, 1, 1), 1),
    "unix": (_EPOCH, 86_400),
    "unix-ms": (_EPOCH, 86_400_000),
}
# Outside these lie placeholders such as 9999-12-31. MIMIC's shifted dates pass 2200; pandas 2 stops in 2262.
_FIRST, _LAST = pa.scalar(date(1800, 1, 1)), pa.scalar(date(2261, 12, 31))
_AROUND_TIME = r"^(.{6,}?)(?:[T ]|, ) *\d{1,2}[:.]\d\d.*?( \d{4})?$"
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)(?:[T ].*|[.Z日]|[+-]\d\d:?\d\d)?")
_COMPACT = re.compile(r"((?:1[89]|2[012])\d\d)(\d\d)(\d\d)(?:T\d+.*|\d{4}|\d{6}(?:[.+-].*)?|\.0)?")
_PARTIAL = re.compile(r"((?:1[89]|2[012])\d\d)(?:-(\d\d)|\.0)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)(?: .*)?")
# Only a shortcut: a column with any other word for a missing date gives the same result, more slowly.
_NUMERIC = re.compile(r"\d+[-/.]\w+[-/.]\d+|NULL|NA")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")

Readings = dict[str, date | None]
_BLANK: Readings = {"": None}


def _day(year: int, month: int, day: int) -> date | None:
    if year < 100:  # records lie in the past
        year += 2000 if 2000 + year <= date.today().year else 1900
    with suppress(ValueError):
        return date(year, month, day)
    return None


def _spelled(text: str) -> date | None:
    # The parser fills in what is missing from its default, so a whole date is one on which two defaults agree.
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        text = re.sub(r"(?<=\d{4}):.*", "", text)  # SAS writes 31JAN2024:10:30:00
        one, other = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (1, 3))
        if one == other:
            return one if str(one.year) in text else _day(one.year % 100, one.month, one.day)
    return None


@lru_cache(maxsize=_MOST_REMEMBERED)
def _readings(text: str) -> Readings:
    """Return the day that `text` stands for under each format; under "" if the format makes no difference."""
    text = unicodedata.normalize("NFKC", text).strip(" \t\r\n\0").upper()
    if text in MISSING_DATE:
        return _BLANK
    found: Readings = {}
    if parts := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        year, month, day = map(int, parts.groups())
        found = {"": _day(year, month, day) if year >= 100 else None}
    elif parts := _PARTIAL.fullmatch(text):  # the middle of the year or month is at most half of it off
        found = {"": _day(int(parts[1]), int(parts[2] or 7), 15 if parts[2] else 1)}
    elif parts := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, parts.groups())
        found = {"day-first": _day(year, second, first), "month-first": _day(year, first, second)}
        found = {"": found["day-first"]} if first == second else found
    elif len(text) <= 40 and re.search("[A-Z]{3}", text):
        found = {"": _spelled(text)}
    if _NUMBER.fullmatch(text) and float(text):
        for name, (zero, units) in COUNTS.items():
            with suppress(OverflowError):
                found[name] = zero + timedelta(days=float(text) // units)
    return {name: day for name, day in found.items() if day}


def _distinct(column: pa.Array) -> tuple[list[str], pa.Array]:
    """Return the distinct dates as written, without their times, and each row's position among them."""
    if _NUMERIC.match(column[0].as_py() or "1/1/11"):  # cutting at the space is ten times as fast as a pattern
        days = pc.dictionary_encode(pc.list_element(pc.split_pattern(column, " ", max_splits=1), 0))
        if all(map(_NUMERIC.fullmatch, written := days.dictionary.to_pylist())):
            return written, days.indices
    stamps = pc.dictionary_encode(column)
    days = pc.dictionary_encode(pc.replace_substring_regex(stamps.dictionary, _AROUND_TIME, r"\1\2"))
    return days.dictionary.to_pylist(), days.indices.take(stamps.indices)


def _orders(written: Iterable[str]) -> set[str]:
    """Return the orders that these dates prove, as 25/03/2020 proves day-first."""
    return {name for text in written if len(found := _readings(text)) == 1 for name in found if name in ORDERS}


class Dates:
    """Reads one file's date column. `whole_column` reads it again, if the first rows leave the order open."""

    def __init__(self, place: str, given: str | None, whole_column: Callable[[], Iterable[pa.Array]]) -> None:
        self._place, self._given, self._whole_column = place, given, whole_column
        self._proved: set[str] = set()
        self._counted = False  # among counts of days, 1950 is one too; in a column of years, it is a year
        self._day_numbers: dict[str, int | None] = {}

    def __call__(self, column: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Return the days, and which cells hold something that is not a date."""
        if pa.types.is_timestamp(column.type):
            column = pc.local_timestamp(column) if column.type.tz else column
            days, filled = column.cast(pa.date32()), column.is_valid()
        elif pa.types.is_date(column.type):
            days, filled = column.cast(pa.date32(), safe=False), column.is_valid()
        else:
            days, filled = self._parse(texts(column))
        possible = pc.and_(pc.greater_equal(days, _FIRST), pc.less_equal(days, _LAST))
        if possible.false_count:
            days = pc.if_else(possible, days, None)
        return days, pc.and_(filled, days.is_null())

    def _parse(self, column: pa.Array) -> tuple[pa.Array, pa.Array]:
        with suppress(pa.ArrowInvalid):
            heads = pc.binary_slice(column.view(pa.binary()), 0, 10).view(pa.string())
            heads[:200].cast(pa.date32())  # a cast that fails is slow, so try a few values first
            return heads.cast(pa.date32()), column.is_valid()
        written, positions = _distinct(column)
        if len(self._day_numbers) > _MOST_REMEMBERED:
            self._day_numbers.clear()
        new = [text for text in written if text not in self._day_numbers]
        self._prove(new)
        if self._given in COUNTS and not self._counted:
            self._counted = any(self._given in (found := _readings(text)) and "" not in found for text in new)
        self._day_numbers.update({text: (day - _EPOCH).days if (day := self._choose(text)) else None for text in new})
        days = pa.array([self._day_numbers[text] for text in written], pa.int32()).view(pa.date32())
        if not days.null_count:
            return days.take(positions), column.is_valid()
        filled = pa.array([_readings(text) is not _BLANK for text in written], pa.bool_())
        return days.take(positions), filled.take(positions).fill_null(False)

    def _prove(self, written: list[str]) -> None:
        self._proved |= _orders(written)
        if self._given in ORDERS and self._proved and self._given not in self._proved:
            raise InputError(f"{self._place} has dates that cannot be {self._given}. Change or leave out date_format.")
        if self._given not in ORDERS and len(self._proved) > 1:
            raise InputError(
                f"{self._place} has both day-first and month-first dates. Write them one way, such as 2020-03-25, "
                "or set date_format (--date-format) to leave out the rows that do not fit."
            )

    def _choose(self, text: str) -> date | None:
        found = _readings(text)
        if self._counted and self._given in found:
            return found[self._given]
        if "" in found or not found:
            return found.get("")
        if found.keys() <= COUNTS.keys():
            if self._given in COUNTS:
                return found.get(self._given)
            if abs(float(text)) < 1000 or _COMPACT.fullmatch(text):  # a stray number, or a day such as 20200231
                return None
            raise InputError(
                f"{self._place} has numbers for dates, such as {text}. Set date_format (--date-format) to 'excel' or "
                "'sas' for a count of days, to 'unix' for seconds, or to 'unix-ms' for milliseconds."
            )
        return found.get(self._given if self._given in ORDERS else self._order(text))

    def _order(self, example: str) -> str:
        if not self._proved:
            for column in self._whole_column():
                self._prove(_distinct(texts(column))[0])
                if self._proved:
                    break
            else:
                raise InputError(
                    f"{self._place} has dates such as {example[:10]} that could be day-first or month-first. "
                    "Set date_format (--date-format) to 'day-first' or 'month-first'."
                )
        return next(iter(self._proved))
