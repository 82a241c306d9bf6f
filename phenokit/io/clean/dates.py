"""Reading dates in any spelling. A timestamp counts on the day written in it."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from phenokit.core.errors import InputError
from phenokit.io.clean.placeholders import Placeholders
from phenokit.io.missing import MISSING_DATE
from phenokit.io.tables.arrays import texts

_EPOCH = date(1970, 1, 1)
_MOST_REMEMBERED = 1 << 17
ORDERS = ("day-first", "month-first", "year-first")
# Dates kept as numbers: the day that 0 stands for, and the units in a day.
COUNTS = {
    "excel": (date(1899, 12, 30), 1),
    "sas": (date(1960, 1, 1), 1),
    "unix": (_EPOCH, 86_400),
    "unix-ms": (_EPOCH, 86_400_000),
}
_AROUND_TIME = r"^(.{6,}?)(?:[T ]|, ) *\d{1,2}[:.]\d\d.*?( \d{4})?$"
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d\d?)\D{1,2}(\d\d?)(?:[T ].*|[.Z日]|[+-]\d\d:?\d\d)?")
_COMPACT = re.compile(r"((?:1[89]|2[012])\d\d)(\d\d)(\d\d)(?:T\d+.*|\d{4}|\d{6}(?:[.+-].*)?|\.0)?")
_PARTIAL = re.compile(r"((?:1[89]|2[012])\d\d)(?:-(\d\d)|\.0)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)(?: .*)?")
_MAY_BE_YEAR_FIRST = re.compile(r"\d\d[-/]\d\d[-/]\d\d(?: .*)?")
_ZEROS = re.compile(r"0+([-/.]0+){0,2}(?: .*)?")  # MySQL's and the mainframes' "no date"
# A two-digit year that could be so long ago, or a century later, leaves a birth date open.
_OLDEST_AGE = 110
# No electronic record is older. A two-digit year before it shows that the date has another order.
_FIRST_RECORDS = 1950
# Only a shortcut: a column with any other word for a missing date gives the same result, more slowly.
_NUMERIC = re.compile(r"\d+[-/.]\w+[-/.]\d+|NULL|NA")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")

Readings = dict[str, date | None]
_BLANK: Readings = {"": None}


def _day(year: int, month: int, day: int, latest: int = 0) -> date | None:
    """Return a day if it exists. With `latest`, its year has two digits and is the last such year up to that one."""
    with suppress(ValueError):
        return date(latest - (latest - year) % 100 if latest else year, month, day)
    return None


def _spelled(text: str, latest: int) -> date | None:
    # The parser fills in what is missing from its default, so a whole date is one on which two defaults agree.
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        text = re.sub(r"(?<=\d{4}):.*", "", text)  # SAS writes 31JAN2024:10:30:00
        one, other = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True).date() for n in (1, 3))
        if one == other:
            return one if str(one.year) in text else _day(one.year % 100, one.month, one.day, latest)
    return None


def _by_order(text: str, first: str, second: str, third: str, latest: int) -> Readings:
    one, two, three, latest = int(first), int(second), int(third), latest if len(third) == 2 else 0
    found = {"day-first": _day(three, two, one, latest), "month-first": _day(three, one, two, latest)}
    return found | {"year-first": _day(one, two, three, latest)} if _MAY_BE_YEAR_FIRST.fullmatch(text) else found


@lru_cache(maxsize=_MOST_REMEMBERED)
def _readings(text: str, latest: int) -> Readings:
    """Return the day that `text` stands for under each format; under "" if it has one reading in any file."""
    text = unicodedata.normalize("NFKC", text).strip(" \t\r\n\0").upper()
    if text in MISSING_DATE:
        return _BLANK
    found: Readings = {}
    if _ZEROS.fullmatch(text) or text in ("99991231", "99999999", "00010101"):
        found = {"": date.max}
    elif parts := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        found = {"": _day(*map(int, parts.groups()))}
    elif parts := _PARTIAL.fullmatch(text):  # the middle of the year or month is at most half of it off
        found = {"": _day(int(parts[1]), int(parts[2] or 7), 15 if parts[2] else 1)}
    elif parts := _YEAR_LAST.fullmatch(text):
        found = _by_order(text, parts[1], parts[2], parts[3], latest)
    elif len(text) <= 40 and re.search("[A-Z]{3}", text):
        found = {"": _spelled(text, latest)}
    if _NUMBER.fullmatch(text) and float(text):
        for name, (zero, units) in COUNTS.items():
            with suppress(OverflowError):
                found[name] = zero + timedelta(days=float(text) // units)
    return {name: day for name, day in found.items() if day}


def _may_count_time(number: str) -> bool:
    """Tell whether a number has the size of a date counted in days, in seconds or in milliseconds."""
    return any(low <= abs(float(number)) < high for low, high in ((1e3, 1e5), (1e7, 2.5e9), (1e10, 2.5e12)))


def _distinct(column: pa.Array) -> tuple[list[str], pa.Array]:
    """Return the distinct dates as written, without their times, and each row's position among them."""
    if _NUMERIC.match(column[0].as_py() or "1/1/11"):  # cutting at the space is ten times as fast as a pattern
        days = pc.dictionary_encode(pc.list_element(pc.split_pattern(column, " ", max_splits=1), 0))
        if all(map(_NUMERIC.fullmatch, written := days.dictionary.to_pylist())):
            return written, days.indices
    stamps = pc.dictionary_encode(column)
    days = pc.dictionary_encode(pc.replace_substring_regex(stamps.dictionary, _AROUND_TIME, r"\1\2"))
    return days.dictionary.to_pylist(), days.indices.take(stamps.indices)


class DateColumn(NamedTuple):
    """A column of dates, with masks of the cells that gave none although they were not blank."""

    days: pa.Array
    unreadable: pa.Array
    placeholders: pa.Array


class Dates:
    """Reads one file's date column. `whole_column` reads it again, if the first rows leave something open.

    No message shows a cell, which in a damaged file may hold words of a note.

    Examples
    --------
    >>> Dates("visits", None, list)(pa.array(["25/03/2020", "01/01/1900"])).days.to_pylist()
    [datetime.date(2020, 3, 25), None]
    """

    def __init__(
        self,
        place: str,
        given: str | None,
        whole_column: Callable[[], Iterable[pa.Array]],
        *,
        of_births: bool = False,
        latest_year: int | None = None,
    ) -> None:
        self._place, self._given, self._whole_column = place, given, whole_column
        self._of_births, self._is_century_open = of_births, of_births and not latest_year
        self._latest = latest_year or date.today().year  # records lie in the past
        self._orders = set(ORDERS)  # those that fit every date so far
        self._has_read_ahead = self._fits_given = self._defies_given = False
        self._counted = False  # among counts of days, 1950 is one too; in a column of years, it is a year
        self._day_numbers: dict[str, int | None] = {}
        self._placeholders = Placeholders(of_births, lambda: (self._days(column)[0] for column in whole_column()))

    def __call__(self, column: pa.Array) -> DateColumn:
        """Return the days of some rows."""
        days, filled = self._days(column)
        unreadable, placeholders = pc.and_(filled, days.is_null()), self._placeholders(days)
        return DateColumn(
            pc.if_else(placeholders, None, days) if placeholders.true_count else days, unreadable, placeholders
        )

    def _days(self, column: pa.Array) -> tuple[pa.Array, pa.Array]:
        if pa.types.is_timestamp(column.type):
            column = pc.local_timestamp(column) if column.type.tz else column
            return column.cast(pa.date32()), column.is_valid()
        if pa.types.is_date(column.type):
            return column.cast(pa.date32(), safe=False), column.is_valid()
        return self._parse(texts(column))

    def _readings(self, text: str) -> Readings:
        return _readings(text, self._latest)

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
            self._counted = any(self._given in (found := self._readings(text)) and "" not in found for text in new)
        self._day_numbers.update({text: self._day_number(text) for text in new})
        days = pa.array([self._day_numbers[text] for text in written], pa.int32()).view(pa.date32())
        if not days.null_count:
            return days.take(positions), column.is_valid()
        filled = pa.array([self._readings(text) is not _BLANK for text in written], pa.bool_())
        return days.take(positions), filled.take(positions).fill_null(False)

    def _fitting_orders(self, text: str) -> set[str]:
        """Return the orders in which `text` is a date, as 25/03/2020 is only day-first."""
        found = {order: day for order, day in self._readings(text).items() if order in ORDERS and day}
        likely = {order for order, day in found.items() if self._of_births or day.year >= _FIRST_RECORDS}
        return likely or set(found)

    def _prove(self, written: list[str]) -> None:
        for orders in filter(None, map(self._fitting_orders, written)):
            self._orders &= orders
            self._fits_given |= self._given in orders and not {"day-first", "month-first"} <= orders
            self._defies_given |= self._given not in orders
        if self._given in ORDERS and self._defies_given and not self._fits_given:
            raise InputError(f"{self._place} has dates that cannot be {self._given}. Change or leave out date_format.")
        if self._given not in ORDERS and not self._orders:
            raise InputError(
                f"{self._place} has dates in more than one order, such as both day-first and month-first. Write them "
                "one way, such as 2020-03-25, or set date_format (--date-format) to leave out those that do not fit."
            )

    def _day_number(self, text: str) -> int | None:
        if not (day := self._choose(text)):
            return None
        could_be_older = 0 <= self._latest - day.year <= _OLDEST_AGE - 100
        if self._is_century_open and could_be_older and not (str(day.year) in text or _NUMBER.fullmatch(text.strip())):
            raise InputError(
                f"{self._place} has two-digit years that could be {day.year - 100} or {day.year}. Write four digits, "
                "or set latest_birth_year (--latest-birth-year) to the year in which the youngest patient was born."
            )
        return (day - _EPOCH).days

    def _choose(self, text: str) -> date | None:
        found = self._readings(text)
        if self._counted and self._given in found:
            return found[self._given]
        if "" in found or not found:
            return found.get("")
        if found.keys() <= COUNTS.keys():
            if self._given in COUNTS:
                return found.get(self._given)
            if not _may_count_time(text) or _COMPACT.fullmatch(text):  # a stray number, or a day such as 20200231
                return None
            raise InputError(
                f"{self._place} has numbers for dates. Set date_format (--date-format) to 'excel' or 'sas' for a "
                "count of days, to 'unix' for seconds, or to 'unix-ms' for milliseconds."
            )
        return found.get(self._given) if self._given in ORDERS else self._in_proved_order(found)

    def _in_proved_order(self, found: Readings) -> date | None:
        def candidates() -> set[date | None]:
            return {found[order] for order in self._orders}

        if len(candidates()) > 1 and not self._has_read_ahead:
            self._has_read_ahead = True
            for column in self._whole_column():
                self._prove(_distinct(texts(column))[0])
                if len(self._orders) == 1:
                    break
        if len(candidates()) > 1:
            orders = [order for order in ORDERS if order in self._orders]
            raise InputError(
                f"{self._place} has dates that could be {' or '.join(orders)}, and none that settles it. "
                f"Set date_format (--date-format) to {' or '.join(map(repr, orders))}."
            )
        return candidates().pop()
