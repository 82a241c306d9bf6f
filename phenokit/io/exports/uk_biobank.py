"""UK Biobank's main data set: one row for each participant, with numbered fields that hold arrays."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.clean.cells import ids
from phenokit.io.clean.code_columns import CodeColumn
from phenokit.io.exports.steps import Batches, Context, cells, put, translate
from phenokit.io.tables.raw import RawTable

# For each field of codes: the field that dates it, and its system.
_HOSPITAL = {
    41270: (41280, "ICD10"),
    41271: (41281, "ICD9"),
    41202: (41262, "ICD10"),
    41203: (41263, "ICD9"),
    41272: (41282, "OPCS4"),
    41200: (41260, "OPCS4"),
}
# The registers of cancers and of deaths have one date for all codes of an instance.
_REGISTERS = {40006: (40005, "ICD10"), 40013: (40005, "ICD9"), 40001: (40000, "ICD10"), 40002: (40000, "ICD10")}
_SPELLINGS = (
    re.compile(r"(?:participant\.)?p(\d+)(?:_i(\d+))?(?:_a(\d+))?"),  # the Research Analysis Platform
    re.compile(r"(?:f\.|x|[nst]s?_)?(\d+)[-._](\d+)[._](\d+)"),  # ukbconv, for CSV, R, SAS and Stata
)
_MONTHS = {name: f"{number:02}" for number in range(1, 13) for name in (str(number), calendar.month_name[number])}


def _fields(table: RawTable) -> dict[tuple[int, int, int | None], str]:
    """Return the columns by field, instance and place in the array, which is None for a whole array in one cell."""
    matches = ((form.fullmatch(name.lower().replace(" ", "_")), name) for name in table.header for form in _SPELLINGS)
    return {(int(m[1]), int(m[2] or 0), int(m[3]) if m[3] else None): name for m, name in matches if m}


def code_columns(table: RawTable) -> list[CodeColumn]:
    """Return the columns of diagnoses and operations, each with its own dates."""
    fields, found = _fields(table), []
    arrays: dict[tuple[int, int], dict[int, str]] = defaultdict(dict)
    for (field, instance, place), name in fields.items():
        arrays[field, instance][place or 0] = name
    for (field, instance, place), name in fields.items():
        if field not in _HOSPITAL and field not in _REGISTERS:
            continue
        dated_by, system = (_HOSPITAL | _REGISTERS)[field]
        dates = arrays[dated_by, instance]
        own = {"code": name, "system": system, "has_result": False}
        if field in _HOSPITAL and place is None:
            in_turn = [dates.get(at) for at in range(max(dates, default=-1) + 1)]
            found.append(CodeColumn.model_validate(own | {"dates_in_turn": in_turn}))
        else:
            found.append(CodeColumn.model_validate(own | {"date": dates.get((field in _HOSPITAL and place) or 0)}))
    return found


def people(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Put the year and the month of birth together. The day is withheld."""
    for batch in batches:
        year, month = (ids(cells(batch, name), "The time of birth") for name in ("year", "month"))
        yield put(
            batch, birth_date=pc.coalesce(pc.binary_join_element_wise(year, translate(month, _MONTHS), "-"), year)
        )
