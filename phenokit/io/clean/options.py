"""The settings that say how to read a table and which rows to keep.

Python, the command line and study files all hand their settings to `Options.of`. A new setting is a field of
`Options`, a key of `OptionTypes` and an option in `phenokit.cli.inputs`; a test holds the three together.
"""

import codecs
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from difflib import get_close_matches
from os import PathLike
from typing import Annotated, Any, Literal, Self, TypedDict

import pyarrow as pa
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from phenokit.core.errors import InputError, listing
from phenokit.io.clean.cells import ids
from phenokit.io.clean.dates import COUNTS, ORDERS
from phenokit.io.clean.labels import read_patient_list
from phenokit.io.clean.systems import canonical_system
from phenokit.io.fingerprints import settings_text
from phenokit.io.tables.arrays import from_objects
from phenokit.io.tables.types import TableLike, is_frame

# A stored format: add nothing here.
_ALWAYS_HASHED = (
    *("columns", "encoding", "date_format", "system", "icd_version", "restore_zeros", "line_joiner", "file_names"),
    *("keep_superseded", "note_types", "since", "until", "patient_ids"),
)


class OptionTypes(TypedDict, total=False):
    """The readers' keyword arguments, as users may give them."""

    columns: Mapping[str, str] | None
    encoding: str | None
    date_format: str | None
    system: str | None
    icd_version: int | str | date | None
    system_names: Mapping[str, str] | None
    sex_names: Mapping[str | int, str] | None
    restore_zeros: bool
    decimal_mark: str | None
    latest_birth_year: int | None
    line_joiner: str | None
    blank_gaps: bool
    file_names: str | None
    keep_superseded: bool
    note_types: str | Iterable[str] | None
    since: str | date | None
    until: str | date | None
    patient_ids: Iterable[str | int] | TableLike | None


def _encoding(value: Any) -> str:
    try:
        found = codecs.lookup(value).name
        "".encode(found)  # base64 and the like are codecs too
    except (LookupError, TypeError):
        raise ValueError("no text encoding") from None
    return "utf-8" if found == "utf-8-sig" else found


def _date_format(value: Any) -> str:
    word = str(value).lower().replace("_", "-")
    word = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}.get(word, word)
    if word not in (*ORDERS, *COUNTS):
        raise ValueError(f"the date formats are {listing([*ORDERS, *COUNTS], 10)}")
    return word


def _day(value: Any) -> date:
    # Left to itself, pydantic would take 20200325 for seconds since 1970.
    return datetime.fromisoformat(str(value)).date()


def _icd_version(value: Any) -> str | date:
    system = canonical_system(str(value))
    return system if system in ("ICD9CM", "ICD10CM") else _day(value)


def _system_names(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError("no mapping")
    return {canonical_system(str(yours)): canonical_system(str(ours)) for yours, ours in value.items()}


def _sex_names(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError("no mapping")
    names = {str(yours).strip().upper(): str(ours).strip().lower() for yours, ours in value.items()}
    if not set(names.values()) <= {"female", "male", "f", "m", "unknown"}:
        raise ValueError("no sex")
    return {yours.lstrip("0") or "0": ours for yours, ours in names.items()}


def _one_or_more(value: Any, setting: ValidationInfo) -> list[Any]:
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not values:
        raise InputError(f"{setting.field_name} is empty, which would keep nothing. Leave it out to keep every row.")
    return values


def _note_types(value: Any, setting: ValidationInfo) -> tuple[str, ...]:
    return tuple(str(kind).strip().casefold() for kind in _one_or_more(value, setting))


def _patient_ids(value: Any, setting: ValidationInfo) -> tuple[str, ...]:
    is_table = isinstance(value, str | PathLike) or is_frame(value)
    listed = _one_or_more(read_patient_list(value) if is_table else value, setting)
    found = ids(from_objects(listed).cast(pa.string()), "patient_ids")
    return tuple(sorted(found.drop_null().unique().to_pylist()))


def _about(description: str, give: str) -> Any:
    """Return what `help` says of a setting, and what an error tells the user to `give` instead."""
    return Field(description=description, json_schema_extra={"give": give})


DateFormat = Annotated[str, BeforeValidator(_date_format)]
_Day = Annotated[date, BeforeValidator(_day)]


class Options(BaseModel):
    """Checked settings, each in one spelling."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: Annotated[
        dict[str, StrictStr],
        _about(
            "Your names for phenokit's columns, such as ``{'patient_id': 'MRN'}``.",
            give="phenokit's names with yours, such as {'patient_id': 'MRN'}",
        ),
    ] = {}
    encoding: Annotated[
        Annotated[str, BeforeValidator(_encoding)] | None,
        _about(
            "That of text files, if not UTF-8, UTF-16 or Windows-1252.",
            give="one such as 'utf-8', 'cp1252' or 'utf-16'",
        ),
    ] = None
    date_format: Annotated[
        DateFormat | None,
        _about(
            "``day-first``, ``month-first``, ``year-first``; for numbers ``excel``, ``sas``, ``unix`` or ``unix-ms``.",
            give=f"one of {listing([*ORDERS, *COUNTS], 10)}",
        ),
    ] = None
    system: Annotated[
        Annotated[str, BeforeValidator(lambda name: canonical_system(str(name)))] | None,
        _about("That of codes which come without one; ``ICD`` for diagnoses.", give="one such as 'LOINC' or 'ICD'"),
    ] = None
    system_names: Annotated[
        Annotated[dict[str, str], BeforeValidator(_system_names)],
        _about(
            "What the values of your column of systems stand for, such as ``{'billing': 'ICD10CM'}``.",
            give="your names with the systems that they stand for, such as {'billing': 'ICD10CM'}",
        ),
    ] = {}
    sex_names: Annotated[
        Annotated[dict[str, str], BeforeValidator(_sex_names)],
        _about(
            "What the values of your column of sexes stand for, such as ``{1: 'male', 2: 'female'}``.",
            give="your values, each with 'female', 'male' or 'unknown', such as {1: 'male', 2: 'female'}",
        ),
    ] = {}
    icd_version: Annotated[
        Annotated[str | date, BeforeValidator(_icd_version)] | None,
        _about(
            "The version, 9 or 10, of V and E codes that come without one, or the day on which ICD-10 took over.",
            give="9, 10, or the day on which your site changed to ICD-10, such as 2015-10-01",
        ),
    ] = None
    restore_zeros: Annotated[
        StrictBool, _about("Read ICD-9's ``42`` as ``042`` instead of refusing the file.", give="true or false")
    ] = False
    decimal_mark: Annotated[
        Literal[".", ","] | None, _about("That of values, where ``1,020`` could be read either way.", give="'.' or ','")
    ] = None
    latest_birth_year: Annotated[
        Annotated[int, Field(ge=1900, le=2261)] | None,
        _about("The latest year that a birth date with a two-digit year can stand for.", give="a year such as 2005"),
    ] = None
    line_joiner: Annotated[
        StrictStr | None, _about("What goes between the lines of an Epic note.", give="the text to put between lines")
    ] = None
    blank_gaps: Annotated[
        StrictBool, _about("Take the lines that a note's numbers skip for blank ones.", give="true or false")
    ] = False
    file_names: Annotated[
        StrictStr | None,
        _about(
            "What the paths of notes that are one file each say, such as ``'{patient_id}/{date}_*.txt'``.",
            give="a pattern such as '{patient_id}/{date}_*.txt'",
        ),
    ] = None
    keep_superseded: Annotated[
        StrictBool, _about("Keep FHIR documents that are marked as superseded.", give="true or false")
    ] = False
    note_types: Annotated[
        Annotated[tuple[str, ...], BeforeValidator(_note_types)] | None,
        _about("The types of note to keep, in any case. ``*`` stands for any text.", give="a list of note types"),
    ] = None
    since: Annotated[
        _Day | None, _about("The first day of notes and codes to keep.", give="a date such as 2020-03-25")
    ] = None
    until: Annotated[
        _Day | None, _about("The last day of notes and codes to keep.", give="a date such as 2020-03-25")
    ] = None
    patient_ids: Annotated[
        Annotated[tuple[str, ...], BeforeValidator(_patient_ids)] | None,
        _about(
            "The patients to keep: a list, a file with one id a line, or a table with ``patient_id``.",
            give="a list of ids, or the path of a file",
        ),
    ] = None

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise InputError(f"since ({self.since}) is after until ({self.until}). Swap them.")
        return self

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check settings as users write them. None leaves a setting at its default."""
        stated = {name: value for name, value in given.items() if value is not None or name not in cls.model_fields}
        try:
            return cls.model_validate(stated)
        except ValidationError as error:
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            raise cls._refusal(fault, stated) from None

    @classmethod
    def _refusal(cls, fault: Mapping[str, Any], given: Mapping[str, Any]) -> InputError:
        if isinstance(worded := fault.get("ctx", {}).get("error"), InputError):
            return worded
        name = fault["loc"][0]
        if name not in cls.model_fields:
            close = get_close_matches(name, cls.model_fields, 1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"The settings are {listing(cls.model_fields, 20)}."
            return InputError(f"There is no input setting {name!r}. {remedy}")
        extra: Any = cls.model_fields[name].json_schema_extra
        shown = "not a list of ids" if name == "patient_ids" else repr(given[name])  # ids are patient data
        return InputError(f"{name} is {shown}. Give {extra['give']}.")

    @property
    def hashed_text(self) -> str:
        """What stands for these settings in a fingerprint."""
        return settings_text("Options", self, _ALWAYS_HASHED)
