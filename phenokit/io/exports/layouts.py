"""The layouts of layouts.toml, and which of them a table has."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from phenokit.core.errors import InputError, listing
from phenokit.io.clean.cleaning import SCHEMAS
from phenokit.io.clean.mapping import SYNONYMS
from phenokit.io.tables.raw import FileTable, RawTable

FHIR, TEXT = "fhir", "text"
_OTHER_NAMES = {"mimiciv": "mimic", "mimic4": "mimic", "clarity": "epic", "epicclarity": "epic", "omopcdm": "omop"}


@dataclass(frozen=True)
class Layout:
    """One table of an export. layouts.toml describes the fields. With no `name`, it has phenokit's own columns."""

    kind: str
    name: str = ""
    signature: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    named: bool = False
    columns: dict[str, Any] = field(default_factory=dict)
    system: str | dict[str, str] | None = None
    join: dict[str, Any] | None = None
    keep: dict[str, Any] | None = None
    skip: dict[str, Any] | None = None
    date_format: str | None = None
    step: str | None = None

    @property
    def choices(self) -> dict[str, list[str]]:
        """`columns`, with a list for every entry."""
        return {ours: [theirs] if isinstance(theirs, str) else theirs for ours, theirs in self.columns.items()}

    def shown(self, table: RawTable) -> int:
        """Return how many columns of the signature a table has."""
        return sum(any(map(table.has, names.split("|"))) for names in self.signature)

    def owns(self, table: RawTable | Path) -> bool:
        """Tell whether a file has one of this table's names."""
        path = table.path if isinstance(table, FileTable) else table
        return isinstance(path, Path) and table_name(path) in self.files


def table_name(path: Path) -> str:
    """Return the table that a file holds, also if it is a shard: ``NOTE_003.csv.gz`` or ``note/part-0.parquet``."""
    stem = path.name.lower().partition(".")[0]
    if re.fullmatch(r"(part|data|shard|chunk)?[-_]?\d.*", stem):
        stem = next((name for name in reversed(path.parent.parts) if "=" not in name), "").lower().partition(".")[0]
    return re.sub(r"([-_ ]?(part)?[-_ ]?\d+)+$", "", stem)


@cache
def layouts() -> list[Layout]:
    """Return every table of every layout."""
    described = tomllib.loads(files("phenokit.io.exports").joinpath("layouts.toml").read_text("utf-8"))
    return [Layout(name=name, **table) for name, tables in described.items() for table in tables]


@cache
def known_columns() -> frozenset[str]:
    """Return the column names by which a header can be told from a title."""
    names = [name for schema in SCHEMAS.values() for name in schema.names]
    lists = [*SYNONYMS.values(), *(c for layout in layouts() for c in (layout.signature, *layout.choices.values()))]
    return frozenset(name for choices in (names, *lists) for either in choices for name in either.split("|"))


def layout_name(name: str | None) -> str | None:
    """Check the name of a layout."""
    if name is None:
        return None
    word = re.sub(r"[\W_]", "", str(name).lower())
    word, names = _OTHER_NAMES.get(word, word), sorted({FHIR, TEXT, *(layout.name for layout in layouts())})
    if word not in names:
        raise InputError(f"There is no layout {name!r}. Give one of {listing(names, 20)}, or leave it out.")
    return word


def recognise(table: RawTable, kind: str, name: str | None, in_folder: bool = False) -> Layout | None:
    """Return the layout that a table has, among those called `name` if that is given."""
    for layout in layouts():
        fits = layout.kind == kind and name in (None, layout.name) and layout.shown(table) == len(layout.signature)
        if fits and (not (layout.named or (in_folder and layout.files)) or layout.owns(table)):
            return layout
    return None


def closest(table: RawTable, kind: str, name: str) -> Layout:
    """Return the table of a layout that a file comes closest to, for a user who names the layout and maps columns."""
    candidates = [layout for layout in layouts() if (layout.kind, layout.name) == (kind, name)]
    candidates = [layout for layout in candidates if layout.owns(table) or not layout.named]
    if not candidates:
        raise InputError(f"{table.name} cannot be read as {kind} in the layout {name!r}. Leave the layout out.")
    return max(candidates, key=lambda layout: (layout.owns(table), layout.shown(table)))
