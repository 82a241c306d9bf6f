"""The settings that say how to read a table and which rows to keep."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from difflib import get_close_matches
from os import PathLike
from typing import Any

import pyarrow as pa

from phenokit.core.errors import InputError, listing
from phenokit.io.clean.cells import from_objects, ids
from phenokit.io.clean.dates import COUNTS, ORDERS
from phenokit.io.clean.systems import canonical_system
from phenokit.io.tables.small import read_patient_list


@dataclass(frozen=True)
class Options:
    """Checked settings. `phenokit.read_notes` and `phenokit.read_codes` describe them."""

    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    date_format: str | None = None
    system: str | None = None
    icd_version: str | date | None = None
    restore_zeros: bool = False
    line_joiner: str | None = None
    file_names: str | None = None
    keep_superseded: bool = False
    note_types: tuple[str, ...] | None = None
    since: date | None = None
    until: date | None = None
    patient_ids: tuple[str, ...] | None = None

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """Check settings as users write them in Python, TOML or a command."""
        names = [setting.name for setting in fields(cls)]
        for name in given.keys() - names:
            close = get_close_matches(name, names, 1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"The settings are {listing(names, 20)}."
            raise InputError(f"There is no input setting {name!r}. {remedy}")
        given = {name: value for name, value in given.items() if value is not None}
        options = cls(**{name: _CHECKS[name](name, value) for name, value in given.items()})
        if options.since and options.until and options.since > options.until:
            raise InputError(f"since ({options.since}) is after until ({options.until}). Swap them.")
        return options


def _typed(name: str, value: Any, kind: type, example: str) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{name} is {value!r}. Give {example}.")
    return value


def _columns(name: str, value: Any) -> dict[str, str]:
    example = "phenokit's names with yours, such as {'patient_id': 'MRN'}"
    return {
        str(ours): _typed(name, theirs, str, example) for ours, theirs in _typed(name, value, Mapping, example).items()
    }


def _encoding(name: str, value: Any) -> str:
    try:
        found = codecs.lookup(value).name
        "".encode(found)
    except (LookupError, TypeError):
        raise InputError(f"{name} is {value!r}. Give one such as 'utf-8', 'cp1252' or 'utf-16'.") from None
    return "utf-8" if found == "utf-8-sig" else found


def _date_format(name: str, value: Any) -> str:
    word = str(value).lower().replace("_", "-")
    word = {"dmy": "day-first", "mdy": "month-first"}.get(word, word)
    if word not in (*ORDERS, *COUNTS):
        raise InputError(f"{name} is {value!r}. Give one of {listing([*ORDERS, *COUNTS])}.")
    return word


def _date(name: str, value: Any, remedy: str = "Give a date such as 2020-03-25.") -> date:
    try:
        return datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise InputError(f"{name} is {value!r}. {remedy}") from None


def _icd_version(name: str, value: Any) -> str | date:
    system = canonical_system(str(value))
    if system in ("ICD9CM", "ICD10CM"):
        return system
    return _date(name, value, "Give 9, 10, or the day on which your site changed to ICD-10, such as 2015-10-01.")


def _several(name: str, value: Any) -> list[Any]:
    values = list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
    if not values:
        raise InputError(f"{name} is empty, which would keep nothing. Leave it out to keep every row.")
    return values


def _patient_ids(name: str, value: Any) -> tuple[str, ...]:
    is_table = isinstance(value, str | PathLike) or hasattr(value, "columns")
    listed = _several(name, read_patient_list(value) if is_table else value)
    found = ids(from_objects(listed).cast(pa.string()), name)
    return tuple(sorted(found.drop_null().unique().to_pylist()))


_CHECKS = {
    "columns": _columns,
    "encoding": _encoding,
    "date_format": _date_format,
    "system": lambda _, value: canonical_system(value),
    "icd_version": _icd_version,
    "restore_zeros": lambda name, value: _typed(name, value, bool, "true or false"),
    "line_joiner": lambda name, value: _typed(name, value, str, "the text to put between lines"),
    "file_names": lambda name, value: _typed(name, value, str, "a pattern such as '{patient_id}/{date}_*.txt'"),
    "keep_superseded": lambda name, value: _typed(name, value, bool, "true or false"),
    "note_types": lambda name, value: tuple(str(kind).strip().casefold() for kind in _several(name, value)),
    "since": _date,
    "until": _date,
    "patient_ids": _patient_ids,
}
