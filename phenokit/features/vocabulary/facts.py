"""What a vocabulary is asked, and what it answers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import labels
from phenokit.io.tables.raw import RawTable


@dataclass
class Facts:
    """What is known of some codes, each under its column's name, such as ``RXNORM:861007``.

    Attributes
    ----------
    names
        What each is called.
    drugs
        Those that are drugs, whatever their system.
    ingredients
        The ingredients' names, where the vocabulary states them.
    diagnoses
        The ICD columns that a SNOMED code stands for.
    as_written
        The names that a site's own list gives, which are those that its other exports write in place of a code.
    """

    names: dict[str, str] = field(default_factory=dict)
    drugs: set[str] = field(default_factory=set)
    ingredients: dict[str, list[str]] = field(default_factory=dict)
    diagnoses: dict[str, list[str]] = field(default_factory=dict)
    as_written: dict[str, str] = field(default_factory=dict)

    def add(self, other: "Facts") -> None:
        """Take from `other` what is not known yet."""
        self.names, self.drugs = other.names | self.names, other.drugs | self.drugs
        self.ingredients, self.diagnoses = other.ingredients | self.ingredients, other.diagnoses | self.diagnoses
        self.as_written = other.as_written | self.as_written


class CodeVocabulary(Protocol):
    """Files that tell of codes. They are streamed, and only the rows about the codes asked for are kept."""

    @property
    def fingerprint(self) -> str: ...

    def look_up(self, columns: Collection[str]) -> Facts: ...


def rows_where(tables: Iterable[RawTable], columns: Sequence[str], **wanted: Collection[str]) -> list[tuple[str, ...]]:
    """Return `columns` of the rows that have a wanted value in any of the columns named by keyword."""
    sets = {name: pa.array(list(values), pa.string()) for name, values in wanted.items() if values}
    rows: list[tuple[str, ...]] = []
    for table in tables if sets else ():
        for batch in table.batches(list(dict.fromkeys([*columns, *sets])), Accounting()):
            kept = pa.repeat(False, len(batch))
            for name, values in sets.items():
                kept = pc.or_(kept, pc.is_in(labels(batch[name]), values))
            cells = (labels(batch[name].filter(kept)).fill_null("").to_pylist() for name in columns)
            rows += zip(*cells, strict=True)
    return rows
