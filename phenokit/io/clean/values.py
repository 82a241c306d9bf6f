"""Reading results as laboratories report them: a number with its unit, a bound, or a blood pressure."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError
from phenokit.io.clean.cells import as_floats, labels, number_readings
from phenokit.io.clean.units import parse_unit
from phenokit.io.missing import MISSING_UNIT
from phenokit.io.tables.arrays import NO_TEXT, each_distinct, texts

# How text, OMOP's concepts, i2b2 and PCORnet say that a number is only a bound.
_COMPARATORS = {
    spelling: sign
    for sign, spellings in {
        "<": "<|LESS THAN|BELOW|UNDER|4171756|L|LT",
        "<=": "<=|=<|</=|≤|< OR =|4171754|LE",
        ">": ">|GREATER THAN|MORE THAN|ABOVE|OVER|4172704|G|GT",
        ">=": ">=|=>|>/=|≥|> OR =|4171755|GE",
    }.items()
    for spelling in spellings.split("|")
}
_SIGNS = "|".join(re.escape(sign) for sign in sorted(_COMPARATORS, key=len, reverse=True) if sign[0] in "<>=≤≥")
_RESULT = re.compile(
    rf"(?:(?P<sign>{_SIGNS}|(?:less|greater|more) than|below|under|above|over)|[=~])? ?"
    r"(?P<number>[+-]?[\d.,]+(?: \d{3}\b[\d.,]*)*(?:e[+-]?\d+)?) ?(?P<rest>.*)",
    re.IGNORECASE,
)
# High, low, abnormal, critical and normal. A lone L is low far more often than it is litres.
_FLAG = re.compile(r"(?:(?:^| )(?:HH?|LL?|A|N|(?i:high|low))| ?\((?:HH?|LL?|[ACN]|(?i:high|low))\))? ?[*!]*$")
_PRESSURES = re.compile(r"(\d{2,3}) ?/ ?(\d{2,3}) ?(mm ?\[?hg\]?)?", re.IGNORECASE)
_FEET_AND_INCHES = re.compile(r"(\d) ?(?:['’]|ft\.?|feet) ?(\d\d?(?:\.\d+)?) ?(?:[\"”]|''|in\.?|inches)?", re.I)
# Epic stores this number for every result that is text.
_NO_NUMBER = 9_999_999.0
_LONGEST = 60


class Result(NamedTuple):
    """One cell. `numbers` has its number under each decimal mark that it can be read with."""

    numbers: dict[str, float]
    unit: str | None = None
    comparator: str | None = None
    diastolic: float | None = None


def read_result(cell: str) -> Result:
    """Take a result apart. Words, ranges, titres and grades such as ``2+`` have no number.

    Examples
    --------
    >>> read_result(">14.0 % (H)")
    Result(numbers={'.': 14.0}, unit='%', comparator='>', diastolic=None)
    """
    text = " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").split())
    if len(text) > _LONGEST:
        return Result({})
    if (pair := _PRESSURES.fullmatch(text)) and int(pair[1]) > int(pair[2]):  # 20/40 is eyesight
        return Result(dict.fromkeys(".,", float(pair[1])), "mmHg", None, float(pair[2]))
    if height := _FEET_AND_INCHES.fullmatch(text):
        return Result(dict.fromkeys(".,", 12 * int(height[1]) + float(height[2])), "in")
    if not (parts := _RESULT.fullmatch(text)):
        return Result({})
    unit = _FLAG.sub("", parts["rest"], count=1)
    if unit and not parse_unit(unit):
        return Result({})
    return Result(number_readings(parts["number"]), unit or None, _COMPARATORS.get((parts["sign"] or "").upper()))


def written_results(codes: pa.Table) -> list[str]:
    """Put the values of clean codes into words again.

    Examples
    --------
    >>> rows = {"comparator": ["<", None], "value": [5.0, 120], "diastolic": [None, 80.0], "unit": ["U/L", None]}
    >>> written_results(pa.table(rows))
    ['<5 U/L', '120/80']
    """

    def written(comparator: str | None, value: float | None, diastolic: float | None, unit: str | None) -> str:
        numbers = "/".join(f"{number:g}" for number in (value, diastolic) if number is not None)
        return numbers and f"{comparator or ''}{numbers} {unit or ''}".strip()

    return [written(**row) for row in codes.select(["comparator", "value", "diastolic", "unit"]).to_pylist()]


def _marks_shown(results: Iterable[Result]) -> Counter[str]:
    """Count the results that can be read with one decimal mark only, by that mark."""
    return Counter(mark for result in results if len(result.numbers) == 1 for mark in result.numbers)


class Values:
    """Reads the results of one file.

    ``1,020`` is read with the `given` decimal mark, else with the one that most of the file's other results show, for
    which `whole_column` may read it again, else with the `likely` one.

    Examples
    --------
    >>> found = Values("labs")(pa.array(["7,2%", "<5", "120/80"]))
    >>> found["value"].to_pylist(), found["unit"].to_pylist(), found["comparator"].to_pylist()
    ([7.2, 5.0, 120.0], ['%', None, 'mmHg'], [None, '<', None])
    """

    def __init__(
        self,
        place: str,
        given: str | None = None,
        likely: str | None = None,
        whole_column: Callable[[], Iterable[pa.Array]] = tuple,
    ) -> None:
        self._place, self._given, self._likely, self._whole_column = place, given, likely, whole_column
        self._shown: Counter[str] = Counter()
        self._has_read_ahead = False

    def __call__(
        self, cells: pa.Array, units: pa.Array | None = None, comparators: pa.Array | None = None
    ) -> dict[str, pa.Array]:
        """Return ``value``, and any of ``unit``, ``comparator`` and ``diastolic`` that the cells or columns give."""
        has_commas = (self._given or self._commonest_mark()) == ","
        plain = as_floats(cells, text_too=not has_commas)
        found = self._parse(texts(cells)) if plain is None else {"value": plain}
        is_number = pc.and_(pc.is_finite(found["value"]), pc.not_equal(found["value"], _NO_NUMBER))
        found["value"] = pc.if_else(is_number, found["value"], None)
        for name, column, read in (("unit", units, _unit), ("comparator", comparators, _comparator)):
            if column is not None:  # what the cell says itself comes first
                found[name] = pc.coalesce(found.get(name, NO_TEXT), each_distinct(labels(column), read, pa.string()))
        return found

    def _parse(self, cells: pa.Array) -> dict[str, pa.Array]:
        encoded = pc.dictionary_encode(cells)
        results = list(map(read_result, encoded.dictionary.to_pylist()))
        self._shown += _marks_shown(results)
        columns = {
            "value": pa.array([self._number(result.numbers) for result in results], pa.float64()),
            "unit": pa.array([result.unit for result in results], pa.string()),
            "comparator": pa.array([result.comparator for result in results], pa.string()),
            "diastolic": pa.array([result.diastolic for result in results], pa.float64()),
        }
        return {name: column.take(encoded.indices) for name, column in columns.items()}

    def _number(self, numbers: dict[str, float]) -> float | None:
        if len(set(numbers.values())) < 2:
            return next(iter(numbers.values()), None)
        if numbers["."] < numbers[","]:  # 1.020 is a thousand and twenty only where commas are proved to be decimal
            return numbers[self._given or self._commonest_mark() or "."]
        return numbers[self._given or self._commonest_mark() or self._mark_of_whole_file()]

    def _commonest_mark(self) -> str | None:
        return None if self._shown["."] == self._shown[","] else max(".,", key=self._shown.__getitem__)

    def _mark_of_whole_file(self) -> str:
        if not self._has_read_ahead:
            self._has_read_ahead = True
            for column in self._whole_column():
                self._shown += _marks_shown(map(read_result, texts(column).unique().drop_null().to_pylist()))
                if self._commonest_mark():
                    break
        if mark := self._commonest_mark() or self._likely:
            return mark
        raise InputError(
            f"{self._place} has numbers like 1,020, and none that shows whether the comma is a decimal mark. "
            "Set decimal_mark (--decimal-mark) to ',' if it is, or to '.' if it separates thousands."
        )


def _unit(cell: str) -> str | None:
    return None if cell in MISSING_UNIT else cell


def _comparator(cell: str) -> str | None:
    return _COMPARATORS.get(cell.upper().removesuffix(".0"))
