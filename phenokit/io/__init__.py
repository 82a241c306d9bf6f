"""Clean tables of notes, codes and patients, and the reading of tables in any container."""

from phenokit.io.accounting import Accounting
from phenokit.io.clean.duplicates import Seen, row_keys
from phenokit.io.clean.systems import canonical_code, canonical_system
from phenokit.io.stream import Part, Records, RecordsLike, as_records
from phenokit.io.tables.small import ANSWERS, read_labels, read_table
from phenokit.io.tables.types import Connection, Frame, Source, TableLike, as_pandas, is_frame

__all__ = [
    "ANSWERS",
    "Accounting",
    "Connection",
    "Frame",
    "Part",
    "Records",
    "RecordsLike",
    "Seen",
    "Source",
    "TableLike",
    "as_pandas",
    "as_records",
    "canonical_code",
    "canonical_system",
    "is_frame",
    "read_labels",
    "read_table",
    "row_keys",
]
