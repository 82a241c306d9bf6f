"""From a table and its layout to a `Part`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import ids
from phenokit.io.clean.mapping import REQUIRED, ColumnMap, find_columns, mapped_rows, require_columns
from phenokit.io.clean.options import Options
from phenokit.io.exports import fhir
from phenokit.io.exports.fhir_links import Linked
from phenokit.io.exports.layouts import FHIR, TableLayout
from phenokit.io.exports.lookup import Lookup
from phenokit.io.exports.paths import beside
from phenokit.io.exports.registry import DIALECTS, STEPS
from phenokit.io.exports.steps import Context, cells, keep, put, translate
from phenokit.io.stream import Part
from phenokit.io.tables.arrays import each_distinct
from phenokit.io.tables.containers import JSON, JsonLines, open_table
from phenokit.io.tables.delimited import Delimited
from phenokit.io.tables.raw import FileTable, RawTable, file_type

_CONCEPT_COLUMNS = ("vocabulary_id", "concept_code")


@dataclass(frozen=True)
class _Rows:
    """The rows of tables in one layout, under phenokit's column names."""

    tables: list[tuple[RawTable, ColumnMap]]
    layout: TableLayout
    options: Options
    joined: Lookup | None
    concepts: Lookup | None

    def __call__(self, account: Accounting) -> Iterator[pa.RecordBatch]:
        mapped = chain.from_iterable(mapped_rows(table, columns, account) for table, columns in self.tables)
        batches = (self._complete(batch, account) for batch in mapped)
        if self.layout.step is None:
            return batches
        context = Context(self.tables[0][0].name, self.options, account, self.concepts)
        return STEPS[self.layout.step].transform(batches, context)

    def _complete(self, batch: pa.RecordBatch, account: Accounting) -> pa.RecordBatch:
        layout = self.layout
        if (rule := layout.keep or layout.skip) and "tested" in batch.schema.names:
            listed = each_distinct(cells(batch, "tested"), lambda cell: cell.upper() in rule.values, pa.bool_())
            batch = keep(batch, pc.equal(listed.fill_null(False), bool(layout.keep)), rule.reason, account)
        if self.joined and layout.join:
            batch = put(batch, **dict(zip(layout.join.columns, self.joined(batch["join"]), strict=True)))
        if isinstance(layout.system, dict) and "system" in batch.schema.names:
            given = ids(batch["system"], "The ICD version")
            batch = put(batch, system=pc.coalesce(translate(given, layout.system), given))
        elif isinstance(layout.system, str):
            batch = put(batch, system=cells(batch, "system").fill_null(layout.system))
        return batch


def _in_dialect(table: RawTable, layout: TableLayout) -> RawTable:
    if layout.dialect and isinstance(table, Delimited):
        separator, reader = DIALECTS[layout.dialect]
        if table.separator == separator:
            return reader(table.path, table.keys, table.encoding)
    return table


def _filled_columns(columns: ColumnMap, layout: TableLayout, is_joined: bool) -> list[str]:
    """Return the columns that the rows will have, with those that a join or a step adds."""
    filled = list(columns)
    if is_joined and layout.join:
        filled += layout.join.columns
    if layout.step and columns.keys() & STEPS[layout.step].code_from:
        filled.append("code")
    return filled


class Builder:
    """Makes the parts of one call, which share the tables that they are joined to."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._lookups: dict[tuple[object, ...], Lookup] = {}
        self._links: dict[tuple[Path, ...], Linked] = {}
        self.joined_files: set[Path] = set()

    def parts(self, found: Sequence[tuple[RawTable, TableLayout]]) -> list[Part]:
        """Return a part for each table. Tables whose step `spans_files`, such as Epic's notes, make one part."""
        groups: dict[object, tuple[list[RawTable], TableLayout]] = {}
        for table, layout in found:
            key = layout.step if layout.step and STEPS[layout.step].spans_files else table
            groups.setdefault(key, ([], layout))[0].append(table)
        return [
            self._fhir(tables[0], layout) if layout.name == FHIR else self._part(tables, layout)
            for tables, layout in groups.values()
        ]

    def _beside(self, table: RawTable, name: str) -> list[Path]:
        paths = beside(table.path, name) if isinstance(table, FileTable) else []
        self.joined_files.update(paths)
        return paths

    def _lookup(self, table: RawTable, name: str, key: str, columns: Sequence[str]) -> Lookup | None:
        if not (paths := self._beside(table, name)):
            return None
        if (same := (*paths, key)) not in self._lookups:
            tables = [open_table(path, [key, *columns], self._options.encoding) for path in paths]
            self._lookups[same] = Lookup(tables, key, columns)
        return self._lookups[same]

    def _linked(self, table: JsonLines, needed: bool, kind: str, path: str) -> Linked:
        if table.resource_types & {kind, "Patient"}:  # a patient's Bundle holds what it refers to
            return Linked([table], kind, path)
        paths = tuple(file for file in self._beside(table, kind.lower()) if file_type(file) in JSON) if needed else ()
        if paths not in self._links:
            self._links[paths] = Linked([JsonLines(file, self._options.encoding) for file in paths], kind, path)
        return self._links[paths]

    def _fhir(self, table: RawTable, layout: TableLayout) -> Part:
        assert isinstance(table, JsonLines)
        drugs = self._linked(table, "MedicationRequest" in table.resource_types, "Medication", "code")
        visits = self._linked(table, layout.kind == "codes", "Encounter", "period.start")
        rows = fhir.Resources(table, layout.kind, self._options, drugs, visits)
        return Part(layout.kind, [table, *drugs.tables, *visits.tables], rows, self._options, FHIR)

    def _part(self, tables: list[RawTable], layout: TableLayout) -> Part:
        first = tables[0]
        options = self._options.model_copy(update={"date_format": self._options.date_format or layout.date_format})
        tables = [_in_dialect(table, layout) for table in tables]
        maps = [find_columns(table, layout.kind, options, layout.choices) for table in tables]
        joined = self._join(first, layout, maps[0])
        for table, columns in zip(tables, maps, strict=True):
            require_columns(table, layout.kind, options, _filled_columns(columns, layout, bool(joined)))
            if (rule := layout.keep or layout.skip) and table.has(rule.column):
                columns["tested"] = (rule.column,)
        concepts = None
        if layout.step and STEPS[layout.step].needs_concepts:
            concepts = self._lookup(first, "concept", "concept_id", _CONCEPT_COLUMNS)
        rows = _Rows(list(zip(tables, maps, strict=True)), layout, options, joined, concepts)
        others = [table for lookup in (joined, concepts) if lookup for table in lookup.tables]
        return Part(layout.kind, [*tables, *others], rows, options, layout.hashed_text)

    def _join(self, table: RawTable, layout: TableLayout, columns: ColumnMap) -> Lookup | None:
        join = layout.join
        if not join or join.columns.keys() <= columns.keys():
            return None
        lookup = self._lookup(table, join.file, join.on, list(join.columns.values()))
        if lookup:
            columns["join"] = (join.on,)
        elif needed := join.columns.keys() & REQUIRED[layout.kind]:
            name = needed.pop()
            raise InputError(
                f"{table.name} has no {name}, and there is no {join.file} file beside it. Put that file in the "
                f"same folder, or add its column {join.columns[name]!r}, or name one (--column {name}=NAME)."
            )
        return lookup
