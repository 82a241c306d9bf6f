"""Finding phenokit's columns among a table's own."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError, listing
from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import labels
from phenokit.io.clean.cleaning import SCHEMAS
from phenokit.io.clean.footers import FOOTER, footer_rows
from phenokit.io.clean.options import Options
from phenokit.io.tables.raw import ROW, RawTable

_FOOTER_ROWS = 100
REQUIRED = {
    "notes": ("patient_id", "date", "text"),
    "codes": ("patient_id", "date", "code"),
    "patients": ("patient_id",),
}
# Other names that can mean nothing else. A patient id has none: an export often holds several kinds.
SYNONYMS = {
    "text": ("note_text",),
    "date": ("note_date",),
    "code": ("icd_code", "icd", "diagnosis_code", "dx_code"),
    "system": ("code_system", "vocabulary_id", "vocabulary", "source_vocabulary", "icd_version", "code_type"),
    "sex": ("sex_at_birth", "birth_sex", "gender", "legal_sex", "gender_legal_sex"),
    "birth_date": ("date_of_birth", "dob", "birth_year", "year_of_birth"),
}

# For each of phenokit's columns, the table's columns that fill it. The first with a value in a row is used.
ColumnMap = dict[str, tuple[str, ...]]


def columns_for(kind: str | None, shared: Mapping[str, str]) -> dict[str, str]:
    """Return one table's part of a column map for all. A name that no table has stays, for the reader to refuse."""
    others = {name for schema in SCHEMAS.values() for name in schema.names} - set(SCHEMAS[kind].names) if kind else ()
    return {ours: theirs for ours, theirs in shared.items() if ours not in others}


def find_columns(table: RawTable, kind: str, options: Options, layout: Mapping[str, Sequence[str]]) -> ColumnMap:
    """Map each of phenokit's columns to the one the user names, else to the layout's, else to one of its name."""
    names = SCHEMAS[kind].names
    if unknown := [name for name in options.columns if name not in names]:
        raise InputError(
            f"columns has {listing(unknown)}, but {kind} have {listing(names, 10)}. "
            "Put phenokit's name first and yours second, as in patient_id=MRN."
        )
    found = {name: tuple(filter(table.has, choices)) for name, choices in layout.items()}
    for name in names:
        if name in options.columns:
            found[name] = (options.columns[name],)
        elif name not in layout:
            found[name] = tuple(filter(table.has, (name, *SYNONYMS.get(name, ()))))[:1]
    for column in (column for columns in found.values() for column in columns):
        table.position(column)
    return {name: columns for name, columns in found.items() if columns}


def require_columns(table: RawTable, kind: str, options: Options, present: Sequence[str]) -> None:
    """Refuse a table that lacks a column which its kind or a filter needs."""
    needed = [*REQUIRED[kind], *(["note_type"] if kind == "notes" and options.note_types else [])]
    if absent := [name for name in needed if name not in present]:
        remedy = f"Say which of them is {absent[0]} with columns (--column {absent[0]}=NAME), or name a layout."
        raise table.missing(absent, remedy)


def mapped_rows(table: RawTable, columns: ColumnMap, account: Accounting) -> Iterator[pa.RecordBatch]:
    """Yield a table's rows under phenokit's column names."""
    header = table.header[table.position(columns["patient_id"][0])]
    table.note_column = columns["text"][0] if "text" in columns else None
    for batch in table.batches([column for choices in columns.values() for column in choices], account):
        arrays = [_first_filled([batch[name] for name in choices]) for choices in columns.values()]
        batch = pa.RecordBatch.from_arrays([*arrays, batch[ROW]], [*columns, ROW])
        yield _without_footers(batch, header, account)


def _first_filled(choices: list[pa.Array]) -> pa.Array:
    first = choices[0]
    if len(choices) == 1 or (pa.types.is_temporal(first.type) and not first.null_count):
        return first
    return pc.coalesce(*map(labels, choices))


def _without_footers(batch: pa.RecordBatch, header: str, account: Accounting) -> pa.RecordBatch:
    # Codes are too many to look at each. A stray row amid them has no date, and is dropped for that.
    start = max(0, len(batch) - _FOOTER_ROWS) if "code" in batch.schema.names else 0
    tail = batch.slice(start)
    others = [tail[name] for name in tail.schema.names if name not in ("patient_id", ROW)]
    if not (found := footer_rows(tail["patient_id"], header, others)):
        return batch
    account.drop(FOOTER, len(found))
    return batch.take(np.delete(np.arange(len(batch)), np.add(found, start)))
