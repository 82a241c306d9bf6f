"""The tables of an earlier release's run that today's readers refuse. The run stays open, with less evidence."""

import warnings
from collections.abc import Iterator

import pyarrow as pa

from phenokit.core.errors import InputError, PhenokitWarning
from phenokit.io import Records

_LOST = {"notes": "mentions are shown without their sentences", "codes": "no dates of evidence are given"}


def warn_of_refusal(kind: str, refusal: InputError) -> None:
    """Say that a table which the run read is refused, and what is missing for it."""
    warnings.warn(
        f"An earlier phenokit made this run from {kind} that are now refused, so {_LOST[kind]}, and the results may "
        f"rest on a misreading. Mend the {kind} and run the study again. {refusal}",
        PhenokitWarning,
        stacklevel=3,
    )


class NotesUntilRefused(Records):
    """Notes that end with a warning where they are refused. They are too many to try beforehand."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from super().batches()
        except InputError as refusal:
            warn_of_refusal(self.kind, refusal)


def readable(records: Records) -> Records | None:
    """Return a table that no pass will refuse. Codes come whole or not at all, since some would give wrong dates."""
    if records.kind == "notes":
        return NotesUntilRefused(records.kind, records.parts)
    try:
        for _ in records.batches():
            pass
    except InputError as refusal:
        warn_of_refusal(records.kind, refusal)
        return None
    return records
