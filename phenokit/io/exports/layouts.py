"""The layouts of layouts.toml, and which of them a table has."""

import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from phenokit.core.errors import InputError, listing
from phenokit.io.clean.cleaning import SCHEMAS
from phenokit.io.clean.code_columns import CodeColumn
from phenokit.io.clean.mapping import SYNONYMS, column_names
from phenokit.io.clean.options import DateFormat
from phenokit.io.exports.paths import table_name
from phenokit.io.exports.registry import CODE_FINDERS, DIALECTS, STEPS
from phenokit.io.fingerprints import settings_text
from phenokit.io.tables.raw import FileTable, RawTable, column_key

LAYOUTS_FILE = files("phenokit.io.exports") / "layouts.toml"
# These two are no tables with columns, so they are read by fhir.py and text_files.py and have no entry.
FHIR, TEXT = "fhir", "text"
# A stored format: add nothing here.
_ALWAYS_HASHED = (
    *("kind", "name", "signature", "files", "named", "columns"),
    *("system", "join", "keep", "skip", "date_format", "step"),
)


def _as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Join(_Entry):
    """A file beside the table that fills `columns`, by phenokit's name, for rows with the same value `on`."""

    file: str
    on: str | list[str]
    columns: dict[str, str | list[str]]

    @property
    def keys(self) -> list[str]:
        """`on`, as a list."""
        return _as_list(self.on)

    @property
    def choices(self) -> dict[str, list[str]]:
        """`columns`, with a list for every entry."""
        return {ours: _as_list(theirs) for ours, theirs in self.columns.items()}


class RowRule(_Entry):
    """The `values` of a column that pick rows, and the `reason` under which the rows left out are counted."""

    column: str
    values: list[Annotated[str, AfterValidator(str.upper)]]
    reason: str


class TableLayout(_Entry):
    """One table of an export. layouts.toml describes the fields. With no `name`, it has phenokit's own columns."""

    kind: Literal["notes", "codes", "patients"]
    name: str = ""
    signature: list[str] = []
    files: list[str] = []
    named: bool = False
    columns: dict[str, str | list[str]] = {}
    system: str | dict[str, str] | None = None
    join: Join | None = None
    keep: RowRule | None = None
    skip: RowRule | None = None
    date_format: DateFormat | None = None
    step: str | None = None
    words: dict[str, dict[str, str]] = {}
    code_columns: list[CodeColumn] = []
    find_codes: str | None = None
    refuse: str | None = None
    # These stay out of fingerprints: `name` and `kind` tell the dialect, and the others change no row.
    dialect: str | None = Field(default=None, exclude=True)
    aliases: list[str] = Field(default=[], exclude=True)
    own_folder: bool = Field(default=False, exclude=True)
    unread: list[str] = Field(default=[], exclude=True)

    @classmethod
    def plain(cls, kind: str, name: str = "") -> Self:
        """Return the layout of a table that needs no entry."""
        return cls.model_validate({"kind": kind, "name": name})

    def mistakes(self) -> Iterator[str]:
        """Yield what is wrong with an entry whose keys each have the right type."""
        ours = column_names(self.kind)
        if not self.signature:
            yield "signature is missing, so that any table would fit. List the columns that tell this one."
        if self.named and not self.files:
            yield "named is set without files. List the table's names."
        if unmatchable := [name for name in self.files if table_name(Path(name)) != name]:
            yield f"files has {listing(unmatchable)}. Write names in lower case, without a final number or extension."
        if self.keep and self.skip:
            yield "keep and skip are both set. Give one of them."
        named = {*self.columns, *self.words, *(self.join.columns if self.join else ())}
        if not self.step and (unknown := named - {*ours, "version"}):
            yield f"columns has {listing(unknown)}, but {self.kind} have {listing(ours, 10)}. Put phenokit's first."
        for key, known in (("step", STEPS), ("dialect", DIALECTS), ("find_codes", CODE_FINDERS)):
            if (value := getattr(self, key)) and value not in known:
                yield f"there is no {key} {value!r}. Add it to registry.py."

    @property
    def hashed_text(self) -> str:
        """What stands for this entry in a fingerprint."""
        return settings_text("Layout", self, _ALWAYS_HASHED)

    @property
    def choices(self) -> dict[str, list[str]]:
        """`columns` and those that the step looks for, with a list for every entry."""
        columns = {**(STEPS[self.step].columns if self.step else {}), **self.columns}
        return {ours: _as_list(theirs) for ours, theirs in columns.items()}

    def codes_in(self, table: RawTable) -> list[CodeColumn]:
        """Return those of this entry's several columns of codes that a table has."""
        if self.find_codes:
            return CODE_FINDERS[self.find_codes](table)
        return [code for code in self.code_columns if table.has(*code.columns)]

    def fits(self, table: RawTable) -> bool:
        """Tell whether a table has the signature and, if it should have several, any column of codes."""
        has_several = bool(self.find_codes or self.code_columns)
        return self.shown(table) == len(self.signature) and (not has_several or bool(self.codes_in(table)))

    def shown(self, table: RawTable) -> int:
        """Return how many columns of the signature a table has."""
        return sum(any(map(table.has, names.split("|"))) for names in self.signature)

    def owns(self, table: RawTable | Path) -> bool:
        """Tell whether a file has one of this table's names."""
        path = table.path if isinstance(table, FileTable) else table
        return isinstance(path, Path) and table_name(path) in self.files


def parse_layouts(text: str) -> list[TableLayout]:
    """Return the entries in the text of layouts.toml, refusing a wrong one by its name and number."""
    found = []
    for name, entries in tomllib.loads(text).items():
        if not isinstance(entries, list):
            raise InputError(f"In layouts.toml, [{name}] needs double brackets: [[{name}]].")
        for number, entry in enumerate(entries, 1):
            place = f"In layouts.toml, entry {number} of [[{name}]]"
            try:
                layout = TableLayout.model_validate({**entry, "name": name})
            except ValidationError as error:
                fault = error.errors()[0]
                key = ".".join(map(str, fault["loc"]))
                raise InputError(f"{place}, {key}: {fault['msg']}. The top of the file lists the keys.") from None
            if mistake := next(layout.mistakes(), None):
                raise InputError(f"{place}, {mistake}")
            found.append(layout)
    return found


@cache
def layouts() -> list[TableLayout]:
    """Return every table of every layout."""
    return parse_layouts(LAYOUTS_FILE.read_text("utf-8"))


@cache
def known_columns() -> frozenset[str]:
    """Return the column names by which a header can be told from a title."""
    names = [name for kind in SCHEMAS for name in column_names(kind)]
    lists = [*SYNONYMS.values(), *(c for layout in layouts() for c in (layout.signature, *layout.choices.values()))]
    return frozenset(name for choices in (names, *lists) for either in choices for name in either.split("|"))


def layout_name(name: str | None) -> str | None:
    """Check the name of a layout."""
    if name is None:
        return None
    names = {FHIR: FHIR, TEXT: TEXT}
    names |= {column_key(word): layout.name for layout in layouts() for word in (layout.name, *layout.aliases)}
    if (word := column_key(str(name))) not in names:
        known = listing(sorted(set(names.values())), len(names))
        raise InputError(f"There is no layout {name!r}. Give one of {known}, or leave it out.")
    return names[word]


def recognise(table: RawTable, kind: str, name: str | None, in_folder: bool = False) -> TableLayout | None:
    """Return the layout that a table has, among those called `name` if that is given."""
    for layout in layouts():
        fits = layout.kind == kind and name in (None, layout.name) and layout.fits(table)
        if fits and (not (layout.named or (in_folder and layout.files)) or layout.owns(table)):
            return layout
    return None


def closest(table: RawTable, kind: str, name: str) -> TableLayout:
    """Return the table of a layout that a file comes closest to, for a user who names the layout and maps columns."""
    candidates = [layout for layout in layouts() if (layout.kind, layout.name) == (kind, name)]
    candidates = [layout for layout in candidates if layout.owns(table) or not layout.named]
    if not candidates:
        raise InputError(f"{table.name} cannot be read as {kind} in the layout {name!r}. Leave the layout out.")
    return max(candidates, key=lambda layout: (layout.owns(table), layout.shown(table)))
