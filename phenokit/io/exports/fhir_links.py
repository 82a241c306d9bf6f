"""What a FHIR resource needs from the others of its export: its drug, and its visit's day."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from phenokit.io.accounting import Accounting
from phenokit.io.tables.containers import JsonLines

Resource = dict[str, Any]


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
            found = found.get(key) if isinstance(found, dict) else None
            found = found[0] if isinstance(found, list) and found else found
        if isinstance(found, str | int | float):
            return found
    return None


def target(reference: Any) -> str:
    """Return the id that a reference ends in."""
    return re.split("[#/:]", str(reference).partition("/_history/")[0])[-1]


class Linked:
    """One element of each resource of a type, by id. The files are read, into memory, only when one is asked for."""

    def __init__(self, tables: Sequence[JsonLines], kind: str, path: str) -> None:
        self.tables, self._kind, self._path = tables, kind, path

    @cached_property
    def _by_id(self) -> dict[str, Any]:
        lists = (found for table in self.tables for found in table.objects(Accounting()))
        resources = (item for found in lists for _, item in found if item.get("resourceType") == self._kind)
        return {str(item.get("id")): found for item in resources for found in each(item, self._path)}

    def __call__(self, reference: Any) -> Any:
        return self._by_id.get(target(reference)) if reference else None
