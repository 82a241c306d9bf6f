"""Bringing the values of one column to one unit."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from phenokit.core.errors import InputError, listing
from phenokit.io.clean.units import Analyte, analyte_of, conversion, unit_or_name

# The units that are mixed up differ by more than this: pounds and kilograms, the closest, by 2.2.
_SAME_SCALE = 2.0
_NAMED_UNIT = re.compile(r"(.*?) ?\[(.+)\]")


@dataclass
class Series:
    """The values that one code or concept has in one unit, which is empty if they came without."""

    source: str
    unit: str
    is_diastolic: bool = False
    rows: int = 0
    bounds: int = 0
    sample: list[float] = field(default_factory=list)


class CommonUnit:
    """The unit of the column `name`, and the way to it from each of its series.

    Examples
    --------
    >>> weights = [Series("LOINC:29463-7", "lb", rows=9), Series("LOINC:29463-7", "kg", rows=1)]
    >>> pool = CommonUnit("VALUE:weight", weights)
    >>> pool.unit, pool.conversion(weights[0])
    ('kg', (0.45359237, 0.0))
    """

    def __init__(self, name: str, series: Sequence[Series]) -> None:
        named = _NAMED_UNIT.fullmatch(name)
        self._name, self._is_asked = name, bool(named)
        self._with_unit = [one for one in series if one.unit]
        self._analyte: Analyte | None = analyte_of([named[1] if named else name, *(one.source for one in series)])
        self.unit: str = named[2] if named else self._usual_unit()

    def _usual_unit(self) -> str:
        """Choose among the units that occur: the analyte's usual one, else a metric one, else the commonest."""
        rows: Counter[str] = Counter()
        for one in self._with_unit:
            rows[one.unit] += one.rows
        usual = self._analyte and unit_or_name(self._analyte.usual_unit)

        def preference(unit: str) -> tuple[bool, bool, int]:
            return unit_or_name(unit) == usual, unit_or_name(unit).is_metric, rows[unit]

        return max(sorted(rows), key=preference, default="")

    def conversion(self, series: Series) -> tuple[float, float] | None:
        """Return the scale and offset to the column's unit; None for values that could be in any of several."""
        unit = series.unit or self._unit_taken_for(series)
        if unit is None:
            return None
        if found := conversion(unit, self.unit, self._analyte):
            return found
        raise InputError(
            f"{self._name} would pool values in {listing([unit, self.unit])}, and no conversion is known for "
            f"{series.source}. Give each unit a code of its own, convert the values, or, for a common laboratory "
            "test, name the column after it, as in 'glucose'."
        )

    def _unit_taken_for(self, bare: Series) -> str | None:
        """Return the one unit that the same code, or else the column, has elsewhere."""
        others = [one for one in self._with_unit if one.source == bare.source] or self._with_unit
        if not others:
            return self.unit
        if any(conversion(one.unit, others[0].unit, self._analyte) != (1, 0) for one in others):
            return None
        if _are_on_one_scale(bare.sample, [value for one in others for value in one.sample]):
            return others[0].unit
        if self._is_asked:
            return self.unit
        raise InputError(
            f"{self._name} would pool values in {others[0].unit!r} with values of {bare.source} that have no unit and "
            "another size. Fill in their unit, or put it in brackets after the column's name, as in 'weight [lb]'."
        )


def _are_on_one_scale(some: list[float], others: list[float]) -> bool:
    if not some or not others:
        return True
    low, high = sorted(float(np.median(np.abs(values))) for values in (some, others))
    return high <= _SAME_SCALE * low
