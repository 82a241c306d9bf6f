"""Tables with several codes in a row, each of which gets a row of its own."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import labels
from phenokit.io.clean.systems import canonical_system
from phenokit.io.missing import MISSING, MISSING_CODE
from phenokit.io.tables.arrays import NO_TEXT, each_distinct, holds_any, texts
from phenokit.io.tables.raw import ROW

# No two of these systems have codes of one form.
_PROCEDURE_FORMS = {
    "ICD9PROC": re.compile(r"\d\d?[.,]\d\d?|\d{2,4}"),
    "ICD10PCS": re.compile(r"[0-9A-HJ-NP-Z]{7}"),
    "CPT": re.compile(r"\d{4}[0-9A-Z]|\d{5}\.0"),
    "HCPCS": re.compile(r"[A-Z]\d{4}"),
}
_FOR_PROCEDURES = {"ICD9CM": "ICD9PROC", "ICD10CM": "ICD10PCS", "ICD": None}
_RESULTS = ("value", "unit", "comparator", "diastolic")


class CodeColumn(BaseModel):
    """One of a table's columns of codes, with the columns and constants that belong to it alone.

    Attributes
    ----------
    code, test
        The column of codes; or, for a column of results, the code of its test.
    value, unit
        That column of results, and their unit.
    system_column, system
        The column that names the system, and the system where there is no such name.
    procedure
        The codes are procedures, whatever ICD the system column names.
    date, dates_in_turn
        The column that dates the code; or, for a cell with a list of codes, the columns that date each in turn.
    has_result
        The row's value and unit are this code's.
    fallback
        It is read only in rows that have none of the codes before it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    code: str | None = None
    test: str | None = None
    value: str | None = None
    unit: str | None = None
    system_column: str | None = None
    system: str | None = None
    procedure: bool = False
    date: str | None = None
    dates_in_turn: list[str | None] | None = None
    has_result: bool = True
    fallback: bool = False

    @property
    def columns(self) -> list[str]:
        """The table's columns that it takes."""
        names = (self.code, self.value, self.system_column, self.date, *(self.dates_in_turn or ()))
        return [name for name in names if name]


def procedure_systems(systems: pa.Array, codes: pa.Array) -> pa.Array:
    """Return the systems of procedures. A plain ICD is its procedure volume, and an unnamed system goes by the form.

    Examples
    --------
    >>> procedure_systems(pa.array(["9", None, None]), pa.array(["4939", "49320", "J0171"])).to_pylist()
    ['ICD9PROC', 'CPT', 'HCPCS']
    """

    def by_name(name: str) -> str | None:
        return None if name in MISSING else _FOR_PROCEDURES.get(system := canonical_system(name), system)

    def by_form(code: str) -> str:
        code = unicodedata.normalize("NFKC", code).upper()
        return next((system for system, form in _PROCEDURE_FORMS.items() if form.fullmatch(code)), "LOCAL")

    named = each_distinct(labels(systems), by_name, pa.string())
    return pc.coalesce(named, each_distinct(labels(codes), by_form, pa.string()))


def one_code_a_row(
    raw: pa.RecordBatch, shared: pa.RecordBatch, columns: Sequence[CodeColumn], account: Accounting
) -> pa.RecordBatch:
    """Return a row for each code. `raw` has the table's columns, and `shared` the same rows under phenokit's."""
    names = ["code", "system", "date", *(name for name in _RESULTS if name in shared.schema.names)]
    if any(column.value for column in columns):
        names = list(dict.fromkeys([*names, "value", "unit"]))
    is_coded, pieces, parents = np.zeros(len(raw), bool), [], []
    for column in columns:
        is_test = bool(column.code and column.has_result and "value" in names)  # NA may be sodium
        cells = labels(raw[column.code or column.value])
        is_filled = pc.and_not(cells.is_valid(), (MISSING_CODE if is_test else MISSING).in_array(cells))
        rows = np.flatnonzero(is_filled.to_numpy(zero_copy_only=False) & ~(is_coded & column.fallback))
        rows, own = _own_cells(raw, column, rows, cells.take(rows))
        is_coded[rows] = True
        parents.append(rows)
        pieces.append([_filled(name, own, shared, rows, column.has_result) for name in names])
    order = np.argsort(rows := np.concatenate(parents), kind="stable")
    is_empty = ~is_coded & labels(shared["patient_id"]).is_null().to_numpy(zero_copy_only=False)
    account.read += len(rows) - int(is_coded.sum()) - int(is_empty.sum())
    account.drop("row without a code", int((~is_coded & ~is_empty).sum()))
    found = {name: shared[name].take(rows[order]) for name in shared.schema.names if name not in names}
    for name, arrays in zip(names, zip(*pieces, strict=True), strict=True):
        found[name] = pa.concat_arrays(arrays).take(order)
    return pa.RecordBatch.from_pydict(found)


def _filled(name: str, own: dict[str, pa.Array], shared: pa.RecordBatch, rows: np.ndarray, result: bool) -> pa.Array:
    """Return a code's own cells of one column, or else those of its row."""
    cells = own.get(name, pa.nulls(len(rows), pa.string()))
    is_shared = name == "date" or (result and name in _RESULTS)
    return pc.coalesce(cells, labels(shared[name].take(rows))) if is_shared and name in shared.schema.names else cells


def _own_cells(
    raw: pa.RecordBatch, column: CodeColumn, rows: np.ndarray, cells: pa.Array
) -> tuple[np.ndarray, dict[str, pa.Array]]:
    """Return the row of each code among the filled `cells` of one column, and what belongs to that code alone."""
    own = {"code": cells}
    if column.test:
        own = {"code": pa.repeat(column.test, len(rows)), "value": own["code"]}
        own["unit"] = pa.repeat(pa.scalar(column.unit, pa.string()), len(rows))
    if column.dates_in_turn is not None:
        rows, own = _dated_in_turn(raw, rows, own["code"], column.dates_in_turn)
    elif column.date:
        own["date"] = _without_missing(raw[column.date].take(rows))
    systems = pa.nulls(len(rows), pa.string())
    systems = _without_missing(raw[column.system_column].take(rows)) if column.system_column else systems
    systems = systems.fill_null(column.system) if column.system else systems
    own["system"] = procedure_systems(systems, own["code"]) if column.procedure else systems
    return rows, own


def _without_missing(column: pa.Array) -> pa.Array:
    cells = labels(column)
    return pc.if_else(MISSING.in_array(cells), NO_TEXT, cells)


def _dated_in_turn(
    raw: pa.RecordBatch, rows: np.ndarray, cells: pa.Array, dates: Sequence[str | None]
) -> tuple[np.ndarray, dict[str, pa.Array]]:
    """Split lists such as ``I10|J459`` and ``["I10","J459"]``, and give the n-th code the n-th column's date."""
    is_bracketed = pc.starts_with(cells, "[")
    barred = pc.replace_substring_regex(pc.utf8_trim(cells, "[]'\""), r"""['"],? ?['"]""", "|")
    lists = pc.split_pattern(pc.if_else(is_bracketed, barred, cells), "|")
    parents = pc.list_parent_indices(lists).to_numpy()
    turns, rows = np.arange(len(parents)) - lists.offsets.to_numpy()[parents], rows[parents]
    blank = pa.nulls(len(raw), pa.string())
    days = pa.concat_arrays([*(texts(raw[name]) if name else blank for name in dates), blank])
    return rows, {"code": lists.flatten(), "date": days.take(np.minimum(turns, len(dates)) * len(raw) + rows)}


def paired_lists(batch: pa.RecordBatch, account: Accounting) -> pa.RecordBatch:
    """Give a row to each code of a cell that lists several, where the date's cell lists one date for each."""
    if "date" not in batch.schema.names or batch["date"].type not in (pa.string(), pa.large_string()):
        return batch
    if not holds_any(days := texts(batch["date"]), b"|;,\n"):
        return batch
    # A comma is also found in "Jan 5, 2011", so it parts only dates that are written in numbers.
    in_numbers = pc.match_substring_regex(days, r"^(\d+[-/.]\d+[-/.]\d[^,]*, ?)+\d+[-/.]\d+[-/.]\d[^,]*$")
    days = pc.if_else(in_numbers, pc.replace_substring(days, ",", "|"), days).fill_null("")
    days = pc.split_pattern_regex(pc.utf8_trim(days, "|; \n"), r"\s*[|;\n]\s*")
    if not (is_list := pc.greater(counts := pc.list_value_length(days), 1)).true_count:
        return batch
    cells = texts(batch["code"]).fill_null("")
    codes = pc.split_pattern_regex(pc.utf8_trim(cells, "|;, \n"), r"\s*[|;,\n]\s*")
    is_paired = pc.or_(pc.invert(is_list), pc.equal(counts, pc.list_value_length(codes)))
    if unpaired := batch[ROW].filter(pc.invert(is_paired)).to_pylist():
        account.reject("lists of codes and of dates differ in length", (f"row {n}" for n in unpaired), len(unpaired))
    whole = pa.ListArray.from_arrays(np.arange(len(cells) + 1, dtype=np.int32), cells)
    codes, days = pc.if_else(is_list, codes, whole).filter(is_paired), days.filter(is_paired)
    rows = batch.filter(is_paired).take(pc.list_parent_indices(days))
    account.read += len(rows) - len(days)
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    return pa.RecordBatch.from_pydict(columns | {"code": codes.flatten(), "date": labels(days.flatten())})
