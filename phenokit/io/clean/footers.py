"""Rows of a table that are no records: totals, rules, footers, and a header that is there again."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.clean.cells import labels
from phenokit.io.tables.arrays import texts

FOOTER = "total, footer or repeated header"
# What spreadsheets and database clients put where a patient's id would be.
_LABEL = re.compile(
    r"(grand |sub-? ?)?totals?([ :(].*)?|(sum|count|mean|average|median):?|n ?= ?[\d,]+"
    r"|\(?[\d,]+ (rows?|records?|patients?)\b.*|[-=_+]{2,}|\x1a",
    re.IGNORECASE,
)


def footer_rows(patient_ids: pa.Array, header: str, others: list[pa.Array]) -> list[int]:
    """Return the positions of rows that are no records, given the ids, their column's name, and the other columns."""

    def is_remark(at: int, cell: str) -> bool:
        """Tell a line such as "Source: the warehouse", which has nothing beside it."""
        worded = cell.count(" ") > 1 or ": " in cell
        return worded and bool(others) and all(labels(column[at : at + 1]).null_count for column in others)

    if pa.types.is_integer(patient_ids.type) or not pc.ascii_is_decimal(texts(patient_ids)).false_count:
        return []
    return [
        at
        for at, cell in enumerate(labels(patient_ids).to_pylist())
        if cell and not cell.isdecimal() and (cell == header or _LABEL.fullmatch(cell) or is_remark(at, cell))
    ]
