"""Dates that systems write where they have none."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa


def _day_numbers(*days: str) -> np.ndarray:
    return np.array(days, "datetime64[D]").astype(np.int32)


# Outside these lie 0001-01-01, 1753-01-01, 9999-12-31 and the like. MIMIC-III moves the births of the very old to the
# 1800s, and its other dates past 2200. pandas 2 stops in 2262.
_FIRST_BIRTH, _FIRST_RECORD, _LAST = _day_numbers("1800-01-02", "1900-01-02", "2261-12-31")
_ALWAYS = _day_numbers(
    *("1840-12-31", "1841-01-01", "1858-11-17"),  # day zero of MUMPS, and so of Epic, and of VMS
    *("1899-12-30", "1899-12-31", "1900-01-01"),  # of spreadsheets and SQL Server
    *("1901-01-01", "1902-02-02", "1903-03-03", "1909-09-09", "2037-07-07"),  # UK Biobank's
    "2099-12-31",
)
# Day zero of old Macs, SAS and Unix, and the ways to say "no end". They are real days too, among old or shifted dates.
_IF_ALONE = _day_numbers(
    *("1904-01-01", "1960-01-01", "1969-12-31", "1970-01-01", "2049-12-31", "2050-01-01", "2050-12-31"),
    *("2078-12-31", "2079-06-06", "2099-01-01", "2100-01-01", "2100-12-31", "2199-12-31", "2222-02-02"),
)
_SHIFTED = _day_numbers("2040-01-01")[0]
_NEAR_DAYS = 3653
_USUAL = _day_numbers("1970-01-02", "2037-07-06")


class Placeholders:
    """Finds them in one file's dates. `whole_column` yields all of those, if some rows leave it open."""

    def __init__(self, of_births: bool, whole_column: Callable[[], Iterable[pa.Array]]) -> None:
        self._first = _FIRST_BIRTH if of_births else _FIRST_RECORD
        self._suspects = _IF_ALONE[:0] if of_births else _IF_ALONE
        self._whole_column = whole_column
        self._is_alone: dict[int, bool] = {}

    def __call__(self, days: pa.Array) -> pa.Array:
        """Tell which days are placeholders."""
        numbers = days.view(pa.int32()).fill_null(int(_USUAL[0])).to_numpy()
        found = np.zeros(len(numbers), bool)
        if len(unusual := np.flatnonzero((numbers < _USUAL[0]) | (numbers > _USUAL[1]))):
            some = numbers[unusual]
            alone = [day for day in self._suspects[np.isin(self._suspects, some)] if self._stands_alone(day, days)]
            found[unusual] = self._is_certain(some) | np.isin(some, alone)
        return pa.array(found)

    def _is_certain(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers < self._first) | (numbers > _LAST) | np.isin(numbers, _ALWAYS)

    def _stands_alone(self, day: int, at_hand: pa.Array) -> bool:
        """Tell whether the file has real dates, and none of them in the time of `day`."""
        if day not in self._is_alone:
            self._is_alone[day] = self._is_far(day, [at_hand]) is not False and bool(
                self._is_far(day, self._whole_column())
            )
        return self._is_alone[day]

    def _is_far(self, day: int, columns: Iterable[pa.Array]) -> bool | None:
        """Tell whether `day` is far from all real dates; None if there are none."""
        is_far = None
        for column in columns:
            numbers = column.unique().drop_null().view(pa.int32()).to_numpy()
            real = numbers[~self._is_certain(numbers) & ~np.isin(numbers, self._suspects)]
            if (real >= _SHIFTED if day >= _SHIFTED else abs(real - day) <= _NEAR_DAYS).any():
                return False
            is_far = True if len(real) else is_far
        return is_far
