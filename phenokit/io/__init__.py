"""Clean tables of notes, codes and patients, and the reading of tables in any container."""

from phenokit.io.accounting import Accounting
from phenokit.io.clean.duplicates import Seen, row_keys
from phenokit.io.clean.systems import canonical_code, canonical_system
from phenokit.io.stream import Part, Records, as_records
from phenokit.io.tables.small import ANSWERS, read_labels, read_table

__all__ = [
    "ANSWERS",
    "Accounting",
    "Part",
    "Records",
    "Seen",
    "as_records",
    "canonical_code",
    "canonical_system",
    "read_labels",
    "read_table",
    "row_keys",
]
