"""Columns that are measured rather than counted: laboratory values and demographics. Unknown is NaN."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from phenokit.core.errors import InputError, listing
from phenokit.io import canonical_code, canonical_system

# Results of one day are averaged first, so that a row exported twice, or a day in intensive care, weighs as one.
SUMMARIES = {
    "median": "median(value)",
    "mean": "avg(value)",
    "min": "min(value)",
    "max": "max(value)",
    "first": "arg_min(value, day)",
    "last": "arg_max(value, day)",
}
_DAILY = {"min": "min", "max": "max"}

Values = str | Sequence[str] | Mapping[str, str | Sequence[str]]


def several(names: str | Sequence[str]) -> tuple[str, ...]:
    """Return one name, or several, as a tuple without repeats."""
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def value_columns(values: Values) -> dict[str, list[str]]:
    """Return the name of each value column, with the code columns whose values it pools."""
    if isinstance(values, Mapping):
        return {f"VALUE:{name}": [_code_column(code) for code in several(codes)] for name, codes in values.items()}
    return {f"VALUE:{code}": [code] for code in map(_code_column, several(values))}


def _code_column(name: str) -> str:
    system, _, code = name.partition(":")
    if not code:
        raise InputError(f"values has {name!r}. Give the system and the code, as in 'LOINC:39156-5'.")
    return f"{canonical_system(system)}:{canonical_code(system, code)}"


def summary_query(summary: str) -> str:
    """Return the query that reduces the table ``measured`` to one value for each patient and value column."""
    if summary not in SUMMARIES:
        raise InputError(f"value_summary cannot be {summary!r}. Choose from {listing(SUMMARIES, 10)}.")
    daily = f"SELECT patient, feature, day, {_DAILY.get(summary, 'avg')}(DISTINCT value) AS value FROM measured"
    return f"SELECT patient, feature, {SUMMARIES[summary]} FROM ({daily} GROUP BY ALL) GROUP BY ALL"


def ages(patients: pd.DataFrame) -> np.ndarray:
    """Return each patient's age in years at their last record or, if none is dated, at the typical patient's last."""
    dates = patients.reindex(columns=["birth_date", "last_date"])
    born, last = (pd.to_datetime(column).astype("datetime64[s]") for _, column in dates.items())
    # The median, since the latest date may be a slip, or shifted by a century to hide who the patient is.
    days = (last.fillna(last.median()) - born).to_numpy() / np.timedelta64(1, "D")
    return np.where(days >= 0, days / 365.25, np.nan)


def age_and_sex(patients: pd.DataFrame) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield the name, label and cells of age and of sex."""
    # A stored age stays the same in any part of the table. Tables of 0.1.0 have none.
    age = pd.to_numeric(patients["age"], errors="coerce") if "age" in patients else pd.Series(ages(patients))
    yield "VALUE:age", "age at the last record", age.to_numpy(float, na_value=np.nan)
    yield "VALUE:female", "female", _indicator(patients.reindex(columns=["sex"])["sex"].astype(object), "female")


def demographic_columns(patients: pd.DataFrame) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield the name, label and cells of age, sex and each race."""
    yield from age_and_sex(patients)
    # White and WHITE are one race, under its commoner spelling.
    spellings = patients["race"].value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    usual = {spelling.casefold(): spelling for spelling in reversed(spellings)}
    races = patients["race"].map({spelling: usual[spelling.casefold()] for spelling in spellings})
    for race in sorted(usual.values()):
        yield f"VALUE:race={race}", f"race: {race}", _indicator(races, race)


def _indicator(column: pd.Series, level: str) -> np.ndarray:
    return np.where(column.isna(), np.nan, column.eq(level))
