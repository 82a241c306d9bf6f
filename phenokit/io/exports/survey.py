"""Deciding what each file holds."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phenokit.core.errors import InputError, PhenokitWarning, listing
from phenokit.io.clean.cleaning import SCHEMAS
from phenokit.io.clean.mapping import REQUIRED, find_columns
from phenokit.io.exports import fhir
from phenokit.io.exports.layouts import FHIR, TEXT, Layout, closest, known_columns, layouts, recognise
from phenokit.io.options import Options
from phenokit.io.tables.containers import JsonLines, open_table
from phenokit.io.tables.delimited import Delimited
from phenokit.io.tables.paths import TABLES, TEXTS
from phenokit.io.tables.raw import RawTable, file_type
from phenokit.io.tables.spreadsheets import Spreadsheet


@dataclass
class Survey:
    """The tables of each kind among some files, the notes that are one file each, and the rest."""

    tables: dict[str, list[tuple[RawTable, Layout]]] = field(default_factory=lambda: {kind: [] for kind in SCHEMAS})
    texts: list[Path] = field(default_factory=list)
    unread: list[Path] = field(default_factory=list)


def _sheets(table: RawTable) -> Sequence[RawTable]:
    return table.tables() if isinstance(table, Spreadsheet) else [table]


@dataclass(frozen=True)
class Surveyor:
    """Opens tables and finds their layouts. `options` are by kind, and `wanted` is one kind or None for all."""

    layout: str | None
    options: dict[str, Options]
    wanted: str | None

    def open(self, source: Any) -> RawTable:
        """Open a file or a DataFrame."""
        named = [name for options in self.options.values() for name in options.columns.values()]
        return open_table(source, known_columns().union(named), self.options["notes"].encoding)

    def tables_of(self, table: RawTable, kind: str) -> list[RawTable]:
        """Return the sheets of a workbook that are of this kind, or else the table itself."""
        return [sheet for sheet in _sheets(table) if self._fitting(sheet, kind, in_folder=True)] or [table]

    def layout_of(self, table: RawTable, kind: str) -> Layout:
        """Return the layout of a table that the user says is of this kind."""
        if found := self._fitting(table, kind, in_folder=False):
            return found
        if isinstance(table, JsonLines) and table.has("resourceType"):
            raise InputError(f"{table.name} has no {kind}. Give a file of {listing(fhir.RESOURCES[kind])} resources.")
        return closest(table, kind, self.layout) if self.layout else Layout(kind)

    def _fitting(self, table: RawTable, kind: str, in_folder: bool) -> Layout | None:
        if isinstance(table, JsonLines) and table.has("resourceType"):
            return Layout(kind, FHIR) if fhir.holds(table, kind) else None
        if found := recognise(table, kind, self.layout, in_folder):
            return found
        with suppress(InputError):
            columns = find_columns(table, kind, self.options[kind], {}).keys()
            # Many tables have a patient id. One of patients also says something about them.
            described = columns > {"patient_id"} and not (in_folder and (table.has("text") or table.has("code")))
            if columns >= set(REQUIRED[kind]) and (kind != "patients" or described):
                return Layout(kind)
        return None

    def _is_note(self, path: Path) -> bool:
        """Tell a note from a table that is saved as .txt."""
        if self.layout == TEXT or file_type(path) not in TABLES:
            return True
        try:
            table = self.open(path)
        except InputError:
            return self.layout is None
        if self.layout or any(self._fitting(table, kind, in_folder=False) for kind in SCHEMAS):
            return False
        ruled = isinstance(table, Delimited) and table.separator in "\t|" and sum(map(bool, table.keys)) > 2
        return not ruled or any(":" in name for name in table.header)

    def survey(self, paths: Sequence[Path]) -> Survey:
        """Sort the files of a folder."""
        result = Survey()
        texts = [path for path in paths if path.suffix.lower() in TEXTS or self.layout == TEXT]
        sample = texts[:: max(1, len(texts) // 4)]
        if sample and 2 * sum(map(self._is_note, sample)) > len(sample):
            result.texts = texts
        others = sorted(set(paths).difference(result.texts), key=str)
        strays: dict[Path, RawTable | InputError] = {}
        for path in others:
            if file_type(path) in TABLES and not self._sort(path, result, strays):
                result.unread.append(path)
        result.unread += [path for path in others if file_type(path) not in TABLES]
        self._settle(result, strays)
        return result

    def _sort(self, path: Path, result: Survey, strays: dict[Path, RawTable | InputError]) -> bool:
        try:
            table = self.open(path)
        except InputError as error:
            strays[path] = error
            return False
        sheets = _sheets(table)
        if table.has("patient_id", "feature", "value"):  # an earlier run's feature table, which also lists patients
            return False
        found = [(one, layout) for one in sheets for kind in SCHEMAS if (layout := self._fitting(one, kind, True))]
        if not found:
            strays[path] = table
        for one, layout in found:
            result.tables[layout.kind].append((one, layout))
        return bool(found)

    def _settle(self, result: Survey, strays: dict[Path, RawTable | InputError]) -> None:
        """Read, refuse or name the tables that did not fit."""
        used = [layout for found in result.tables.values() for _, layout in found]
        exports = {layout.name for layout in used if layout.files}
        in_export = bool(exports) or any(layout.name in (FHIR, "meds") for layout in used)
        own = [layout for layout in layouts() if layout.name in exports]
        # Any table with ids would pass for one of patients, so others are taken only if there is no such table.
        complete = bool(result.texts or (self.wanted == "patients" and result.tables["patients"]))
        for path, table in strays.items():
            owner = next((layout for layout in own if layout.owns(path)), None)
            if isinstance(table, InputError):
                if owner or not (exports or result.texts):
                    raise table
            elif found := [owner] if owner else [] if in_export else self._renamed(table, complete):
                result.unread.remove(path)
                for layout in found:
                    result.tables[layout.kind].append((table, layout))
        for found_tables in result.tables.values():
            found_tables.sort(key=lambda entry: entry[0].name)
        if in_export and result.texts and not result.tables["notes"] and len(result.texts) < 5:
            result.unread, result.texts = result.unread + result.texts, []  # an export's own documentation
        if result.unread and not in_export and (used or result.texts):
            message = (
                f"These files hold no notes, codes or patients that phenokit recognises: {listing(result.unread)}."
            )
            warnings.warn(message, PhenokitWarning, stacklevel=2)

    def _renamed(self, table: RawTable, complete: bool) -> list[Layout]:
        """Return the layouts of a table in a folder that is no export. It may be a shard with a column missing."""
        found = [layout for kind in SCHEMAS if (layout := self._fitting(table, kind, in_folder=False))]
        return found if found or complete or not self.wanted else [self.layout_of(table, self.wanted)]
