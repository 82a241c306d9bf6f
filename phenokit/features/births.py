"""Records that are dated before their patient's birth, and birth dates that the records belie."""

import warnings
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import PhenokitWarning
from phenokit.features.events import Events
from phenokit.io.clean.people import first_possible_days

# A spreadsheet reads the year 25 as 2025, so a birth from 2000 on may be a century late.
_MAY_BE_LATE = pa.scalar(date(2000, 1, 1))
_DATED = ("codes", "notes", "mention_days")
# A code or a value is nothing without its day. What a note says holds all the same.
_LEFT_OUT, _UNDATED = ("codes", "measured"), ("notes", "mention_days")


def reconcile_births(events: Events, births: pa.Array) -> tuple[pa.Array, dict[str, int]]:
    """Take days before birth out of the `events`. Return the birth dates that hold, and the rows changed by table.

    Patient n was born on ``births[n]``. If a patient born from 2000 on has only earlier records, it is the birth date
    that is wrong.
    """
    tables = [table for table in _DATED if table in events.tables]
    if not tables or births.null_count == len(births):
        return births, {}
    first, last = _spans(events, tables, len(births))
    possible = first_possible_days(births).cast(pa.int32()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    belied = (last < possible) & pc.greater_equal(births, _MAY_BE_LATE).fill_null(False).to_numpy(False)
    changed = {"patients": int(belied.sum())}
    if len(early := np.flatnonzero((first < possible) & ~belied)):
        events.add_lookup("births", patient=early, first_day=possible[early].astype(np.int32))
        before = "births WHERE births.patient = event.patient AND event.day < first_day"
        for table in events.tables.intersection(_LEFT_OUT):
            changed[table] = events.change(f"DELETE FROM {table} AS event USING {before}")
        for table in events.tables.intersection(_UNDATED):
            changed[table] = events.change(f"UPDATE {table} AS event SET day = NULL FROM {before}")
    _warn(changed)
    return pc.if_else(pa.array(belied), None, births), changed


def _spans(events: Events, tables: list[str], size: int) -> np.ndarray:
    """Return the first and the last day of the first `size` patients; NaN for those without one."""
    days = " UNION ALL ".join(f"SELECT patient, day FROM {table}" for table in tables)
    known = f"SELECT patient, min(day), max(day) FROM ({days}) WHERE patient < {size} AND day IS NOT NULL GROUP BY ALL"
    spans = np.full((2, size), np.nan)
    for batch in events.query(known):
        patient, *ends = (column.to_numpy() for column in batch.columns)
        spans[:, patient] = ends
    return spans


def _warn(changed: dict[str, int]) -> None:
    facts = {
        "codes": "codes before the patient's birth, left out",
        "notes": "notes before the patient's birth, taken as undated",
        "mention_days": "mentions before the patient's birth, taken as undated",
        "patients": "birth dates after all of the patient's records, taken as unknown",
    }
    if found := [f"{fact}: {changed[table]:,}" for table, fact in facts.items() if changed.get(table)]:
        warnings.warn(f"Some dates cannot be right ({'; '.join(found)}).", PhenokitWarning, stacklevel=5)
