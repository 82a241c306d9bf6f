"""What a FHIR resource needs from the others of its export. A reference is looked up there, and never fetched."""

import re
import sqlite3
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import orjson

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.exports.paths import beside
from phenokit.io.tables.containers import JSON, JsonLines
from phenokit.io.tables.raw import file_type

Resource = dict[str, Any]
_Found = TypeVar("_Found")
# The elements that are kept of each type of resource that others refer to.
_KEPT = {
    "Binary": ("contentType", "data", "content"),
    "Encounter": ("period", "actualPeriod"),
    "Medication": ("code",),
    "Patient": ("id", "fullUrl"),
}
_TYPE = re.compile(rb'"resourceType"\s*:\s*"(\w+)"')
_TYPES: WeakKeyDictionary[JsonLines, frozenset[str]] = WeakKeyDictionary()


def each(value: Any, path: str) -> list[Any]:
    """Return everything at a dotted path, going through lists and past whatever is missing."""
    found = [value]
    for key in path.split("."):
        inner = [item[key] for item in found if isinstance(item, dict) and item.get(key) is not None]
        found = [item for entry in inner for item in (entry if isinstance(entry, list) else [entry])]
    return found


def first(value: Any, *paths: str) -> Any:
    """Return the first plain value at any of the paths."""
    for path in paths:
        found = value
        for key in path.split("."):
            if isinstance(found := found.get(key) if isinstance(found, dict) else None, list):
                found = found[0] if found else None
            if found is None:
                break
        if isinstance(found, str | int | float):
            return found
    return None


def target(reference: Any) -> str:
    """Return the id that a reference ends in."""
    return re.split("[#/:]", str(reference).partition("/_history/")[0])[-1]


def _identifier(identifier: Any) -> str:
    return f"{first(identifier, 'system') or ''}|{first(identifier, 'value')}"


def names_of(resource: Resource) -> list[str]:
    """Return all by which a resource can be referred to: its id, its address in a Bundle, and its identifiers."""
    identifiers = [*each(resource, "masterIdentifier"), *each(resource, "identifier")]
    names = [target(name) for key in ("id", "fullUrl") if (name := first(resource, key)) is not None]
    return names + [_identifier(one) for one in identifiers if first(one, "value")]


def name_in(reference: Any) -> str | None:
    """Return which of `names_of` a Reference gives, as an address, a search or an identifier."""
    if (address := first(reference, "reference")) is None:
        return next((_identifier(one) for one in each(reference, "identifier")), None)
    _, is_search, identifier = str(address).partition("?identifier=")
    return identifier if is_search else target(address)


def resources_in(tables: Sequence[JsonLines], kind: str | None = None) -> Iterator[Resource]:
    """Yield the resources of some files, or those of one type."""
    lists = (found for table in tables for found in table.objects(Accounting()))
    return (item for found in lists for _, item in found if kind in (None, item.get("resourceType")))


def types_in(table: JsonLines) -> frozenset[str]:
    """Return the types of a file's resources. It is read to its end, unless it is named after its first type."""
    if table not in _TYPES:
        seen = frozenset(table.resource_types)
        is_named = len(seen) == 1 and min(seen).lower() in re.split(r"[^a-z]+", table.path.name.lower())
        # The search is far quicker than parsing, but also finds the resources that others contain.
        written = (name.decode() for block in table.blocks(Accounting()) for name in set(_TYPE.findall(block)))
        if not is_named and not {*seen, "Bundle"}.issuperset(written):
            seen = frozenset(str(resource.get("resourceType")) for resource in resources_in([table]))
        _TYPES[table] = seen
    return _TYPES[table]


class _Referents:
    """The resources of one type, by name. The files are read only when one is asked for."""

    def __init__(self, tables: Sequence[JsonLines], kind: str) -> None:
        self.tables, self._kind = tables, kind
        self.gathered: dict[str, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Leave behind what holds in this process only."""
        return type(self), (self.tables, self._kind)

    @cached_property
    def _store(self) -> sqlite3.Connection:
        # Past 64 MB it moves to a temporary file, which has no name and which only its owner can open.
        store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, store.close)
        store.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA cache_size=-64000; CREATE TABLE kept (resource);"
            "CREATE TABLE names (name PRIMARY KEY, at) WITHOUT ROWID"
        )
        try:
            for resource in resources_in(self.tables, self._kind):
                kept = orjson.dumps({key: resource.get(key) for key in _KEPT[self._kind]})
                at = store.execute("INSERT INTO kept VALUES (?)", (kept,)).lastrowid
                # A name that two resources share, as a placeholder for an identifier would be, refers to neither.
                store.executemany(
                    "INSERT INTO names VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET at = NULL WHERE instr(name, '|')",
                    [(name, at) for name in dict.fromkeys(names_of(resource))],
                )
        except sqlite3.OperationalError as error:
            raise InputError(
                f"{self.tables[0].name} could not be indexed ({error}). Set TMPDIR to a folder with room for a copy."
            ) from None
        return store

    def __call__(self, name: str) -> Resource | None:
        query = "SELECT resource FROM names JOIN kept ON kept.rowid = at WHERE name = ?"
        found = self._store.execute(query, (name,)).fetchone() if self.tables else None
        return orjson.loads(found[0]) if found else None


class Links:
    """The resources that those of one file may refer to."""

    def __init__(self, indexes: dict[str, _Referents]) -> None:
        self._indexes = indexes

    @property
    def tables(self) -> list[JsonLines]:
        """The files that they are in."""
        return list(dict.fromkeys(table for index in self._indexes.values() for table in index.tables))

    def follow(self, resource: Resource, reference: Any, kind: str) -> Resource | None:
        """Return what a Reference in `resource` stands for, if the resource contains it or the export holds it."""
        if not (name := name_in(reference)):
            return None
        if str(first(reference, "reference")).startswith("#"):
            return next((one for one in each(resource, "contained") if first(one, "id") == name), None)
        return self._indexes[kind](name) if kind in self._indexes else None

    def gathered(self, kind: str, gather: Callable[[Iterator[Resource]], _Found]) -> _Found:
        """Return what `gather` makes of all resources of a type, which is worked out once for the export."""
        index = self._indexes[kind]
        if gather.__name__ not in index.gathered:
            index.gathered[gather.__name__] = gather(resources_in(index.tables, kind))
        return index.gathered[gather.__name__]  # type: ignore[no-any-return]


class Resolver:
    """Finds the files that a file's references lead to, among the `files` of an export or else beside it."""

    def __init__(self, files: Sequence[JsonLines], encoding: str | None) -> None:
        self._files, self._encoding = list({table.identity: table for table in files}.values()), encoding
        self._indexes: dict[tuple[Path, str], _Referents] = {}

    def links_of(self, table: JsonLines, kinds: Collection[str]) -> Links:
        """Return the links from one file to resources of these types."""
        if _is_whole_record(table):
            return Links({kind: _Referents([table], kind) for kind in kinds})
        for kind in kinds:
            if (key := (table.path.parent, kind)) not in self._indexes:
                self._indexes[key] = _Referents(self._holding(kind, table), kind)
        return Links({kind: self._indexes[table.path.parent, kind] for kind in kinds})

    def _holding(self, kind: str, near: JsonLines) -> list[JsonLines]:
        known = {table.identity for table in self._files}
        paths = (path for path in beside(near.path, kind.lower()) if file_type(path) in JSON)
        self._files += [JsonLines(path, self._encoding) for path in paths if path.resolve() not in known]
        return [table for table in self._files if kind in types_in(table) and not _is_whole_record(table)]


def _is_whole_record(table: JsonLines) -> bool:
    """Tell a Bundle of a patient with the records that refer to it, of which an export may have thousands."""
    return file_type(table.path) == ".json" and types_in(table) > {"Patient"}
