"""Writing tables so that a spreadsheet runs none of their text as a formula."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from phenokit.core.errors import InputError
from phenokit.core.output import StrPath, atomic_file

# A negative whole number is a common id, and no formula.
_FORMULA = r"(?s)^('*\s*(?:[=+@]|-(?:\D|\d*\D)))"
_ROWS_AT_ONCE = 1_000_000


def guarded(text: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would take for a formula."""
    if pa.types.is_dictionary(text.type):
        return guarded(text.dictionary).take(text.indices)
    if not (pa.types.is_string(text.type) or pa.types.is_large_string(text.type)):
        return text
    return pc.replace_substring_regex(text, _FORMULA, r"'\1", max_replacements=1)


def unguarded(text: pa.Array) -> pa.Array:
    """Undo `guarded`."""
    return pc.replace_substring_regex(text, _FORMULA.replace("^", "^'"), r"\1", max_replacements=1)


def write_batches(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: StrPath) -> int:
    """Write CSV (guarded) or Parquet (exact), by the name's ending, whole or not at all. Return the rows written."""
    suffix, rows = Path(path).suffix.lower(), 0
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{path} has no ending that says its format. Give a name that ends in .csv or .parquet.")
    if suffix == ".csv":
        names = guarded(pa.array(schema.names, pa.string())).to_pylist()
        batches = (pa.record_batch([guarded(column) for column in batch.columns], names) for batch in batches)
        schema = pa.schema(zip(names, (getattr(kind, "value_type", kind) for kind in schema.types), strict=True))
    writer_class = pyarrow.csv.CSVWriter if suffix == ".csv" else pq.ParquetWriter
    with atomic_file(path) as draft, writer_class(str(draft), schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += len(batch)
    return rows


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    """Write a DataFrame's columns as `write_batches` does, with its timestamps as dates."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    schema = pa.schema((f.name, pa.date32() if pa.types.is_timestamp(f.type) else f.type) for f in table.schema)
    write_batches(table.cast(schema).to_batches(_ROWS_AT_ONCE), schema, path)
