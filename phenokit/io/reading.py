"""The functions that read notes, codes, patients and whole exports."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, Unpack

from phenokit.core.errors import InputError, listing
from phenokit.core.output import StrPath
from phenokit.io.accounting import Accounting
from phenokit.io.clean.cleaning import SCHEMAS
from phenokit.io.clean.mapping import column_names
from phenokit.io.clean.options import Options, OptionTypes
from phenokit.io.exports.layouts import TEXT, TableLayout, layout_name
from phenokit.io.exports.parts import Builder
from phenokit.io.exports.paths import TABLES, TEXTS, expand
from phenokit.io.exports.survey import Surveyor
from phenokit.io.exports.text_files import text_parts
from phenokit.io.stream import Part, Records
from phenokit.io.tables.containers import JsonLines
from phenokit.io.tables.raw import RawTable, file_type
from phenokit.io.tables.sql import Query
from phenokit.io.tables.types import Connection, Source

_Reader = TypeVar("_Reader", bound=Callable[..., object])


def _with_options(reader: _Reader) -> _Reader:
    """Spell out a reader's ``**options`` in its signature and its docstring, from the fields of `Options`."""
    signature, described = inspect.signature(reader), ["Other Parameters", "----------------"]
    parameters = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
    for name, setting in Options.model_fields.items():
        default = False if setting.default is False else None
        kind = OptionTypes.__annotations__[name]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
        described += [name, f"    {setting.description}"]
    reader.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    reader.__doc__ = (inspect.getdoc(reader) or "").replace("Examples\n", "\n".join([*described, "", "Examples\n"]))
    return reader


@_with_options
def read_notes(
    source: Source, *, layout: str | None = None, connection: Connection | None = None, **options: Unpack[OptionTypes]
) -> Records:
    """Read clinical notes, as a stream that takes little memory however large it is.

    A missing file or column is refused at once. Rows are read when they are used.

    Parameters
    ----------
    source
        A file (CSV or another separator, Parquet, JSON Lines or a spreadsheet; text may be compressed), a folder,
        a pattern such as ``"notes/*.csv.gz"``, a pandas, polars or Arrow table, or a list of these. With
        `connection`, a SQL query.
    layout
        The kind of export, such as ``omop``, ``fhir``, or ``text`` for one note a file. It is recognised if left out.
    connection
        An open DB-API connection, or a SQLAlchemy engine or connection.

    Returns
    -------
    Records
        ``patient_id``, ``date`` and ``text``, with ``note_id``, ``note_type`` and ``specialty``.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"MRN": [7, 7], "Date": ["25 Mar 2020"] * 2, "Text": ["<p>Itchy &amp; dry.</p>"] * 2})
    >>> notes = read_notes(table, columns={"patient_id": "MRN"})
    >>> notes.to_frame()["text"].tolist(), notes.accounting.to_dict()
    (['Itchy & dry.'], {'read': 2, 'kept': 1, 'dropped': {'duplicate': 1}})
    """
    return _read("notes", source, layout, connection, options)


@_with_options
def read_codes(
    source: Source, *, layout: str | None = None, connection: Connection | None = None, **options: Unpack[OptionTypes]
) -> Records:
    """Read diagnoses, medications, tests and procedures.

    Parameters
    ----------
    source
        A file (CSV or another separator, Parquet, JSON Lines or a spreadsheet; text may be compressed), a folder,
        a pattern such as ``"codes/*.csv.gz"``, a pandas, polars or Arrow table, or a list of these. With
        `connection`, a SQL query.
    layout
        The kind of export, such as ``omop``, ``fhir`` or ``epic``. It is recognised if left out.
    connection
        An open DB-API connection, or a SQLAlchemy engine or connection.

    Returns
    -------
    Records
        ``patient_id``, ``date`` and ``code``, with ``system``, ``value``, ``unit`` and ``comparator``.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"patient_id": "a", "date": ["2014-01-09", "2016-02-01"], "code": ["V103", "L209"]})
    >>> read_codes(table, icd_version="2015-10-01").to_frame()[["system", "code"]].values.tolist()
    [['ICD9CM', 'V10.3'], ['ICD10CM', 'L20.9']]
    """
    return _read("codes", source, layout, connection, options)


@_with_options
def read_patients(
    source: Source, *, layout: str | None = None, connection: Connection | None = None, **options: Unpack[OptionTypes]
) -> Records:
    """Read who the patients are. Rows about one patient are merged.

    Parameters
    ----------
    source
        A file (CSV or another separator, Parquet, JSON Lines or a spreadsheet; text may be compressed), a folder,
        a pattern such as ``"patients/*.csv.gz"``, a pandas, polars or Arrow table, or a list of these. With
        `connection`, a SQL query.
    layout
        The kind of export, such as ``omop``, ``fhir`` or ``epic``. It is recognised if left out.
    connection
        An open DB-API connection, or a SQLAlchemy engine or connection.

    Returns
    -------
    Records
        ``patient_id``, with ``birth_date``, ``sex``, ``race``, ``death_date``, ``record_start`` and ``record_end``.

    Examples
    --------
    >>> import pandas as pd
    >>> read_patients(pd.DataFrame({"Patient ID": ["007"], "Gender": ["F"]})).to_frame().loc[0, "sex"]
    'female'
    """
    return _read("patients", source, layout, connection, options)


@dataclass(frozen=True)
class Export:
    """The tables of an export, each None if it has none, and the files that were not read."""

    notes: Records | None
    codes: Records | None
    patients: Records | None
    unread: tuple[Path, ...]


@_with_options
def read_export(folder: StrPath, layout: str | None = None, **options: Unpack[OptionTypes]) -> Export:
    """Read all notes, codes and patients in a folder.

    Parameters
    ----------
    folder
        The folder that holds the export, or a pattern for its files.
    layout
        The kind of export, such as ``omop``, ``fhir`` or ``epic``. It is recognised if left out.

    Returns
    -------
    Export
        ``notes``, ``codes`` and ``patients``, each None if there are none, and the files left ``unread``.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "conditions.csv").write_text("START,PATIENT,CODE\\n2020-03-25,a,24079001")
    ...     export = read_export(folder)
    ...     export.notes, export.codes.to_frame()[["system", "code"]].values.tolist()
    (None, [['SNOMED', '24079001']])
    """
    root, paths = expand(folder)
    if root is None:
        raise InputError(f"{paths[0]} is not a folder. Give the folder that holds the export.")
    checked = Options.of(options)
    if unknown := set(checked.columns).difference(*map(column_names, SCHEMAS)):
        raise InputError(f"columns has {listing(unknown)}. Put phenokit's name first, as in patient_id=MRN.")
    surveyor = Surveyor(layout_name(layout), _by_kind(checked), None)
    found = surveyor.survey(paths)
    tables, joined = {}, set()
    for kind in SCHEMAS:
        builder = Builder(surveyor.options[kind], found.fhir_files)
        parts = builder.parts([entry for entry in found.tables[kind] if _has_rows(entry[0])])
        parts += text_parts(root, found.texts, checked) if kind == "notes" and found.texts else []
        tables[kind] = Records(kind, parts) if parts else None
        joined |= builder.joined_files
    if not any(tables.values()):
        raise InputError(
            f"{root} has no notes, codes or patients that phenokit recognises, among "
            f"{listing(path.name for path in paths)}. Give each file by itself, and name its columns (--column)."
        )
    return Export(**tables, unread=tuple(path for path in found.unread if path.absolute() not in joined))


def _has_rows(table: RawTable) -> bool:
    account = Accounting()
    try:
        return next(table.batches([max(table.header, key=len)], account), None) is not None or account.read > 0
    except InputError:  # whether they can be read shows only under the table's layout
        return True


def _by_kind(options: Options) -> dict[str, Options]:
    return {
        kind: options.model_copy(
            update={"columns": {ours: theirs for ours, theirs in options.columns.items() if ours in column_names(kind)}}
        )
        for kind in SCHEMAS
    }


def _read(kind: str, source: Source, layout: str | None, connection: Connection | None, given: OptionTypes) -> Records:
    options = Options.of(given)
    surveyor = Surveyor(layout_name(layout), _by_kind(options) | {kind: options}, kind)
    found: dict[object, tuple[RawTable, TableLayout]] = {}
    texts: list[Part] = []
    fhir_files: list[JsonLines] = []
    sources: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    for one in sources:
        tables = []
        if connection is not None or not isinstance(one, str | PathLike):
            tables = [surveyor.open(one) if connection is None else Query(one, connection)]
        else:
            folder, paths = expand(one)
            if folder is not None:
                survey = surveyor.survey(paths)
                if not survey.tables[kind] and not (survey.texts and kind == "notes"):
                    raise InputError(f"{one} has no {kind} that phenokit recognises. Give the files themselves.")
                found |= {table.identity: (table, its_layout) for table, its_layout in survey.tables[kind]}
                fhir_files += survey.fhir_files
                texts += text_parts(folder, survey.texts, options) if kind == "notes" and survey.texts else []
            elif kind == "notes" and paths[0].is_file() and _is_one_note(paths[0], surveyor):
                texts += text_parts(paths[0].parent, paths, options)
            else:
                tables = surveyor.tables_of(surveyor.open(paths[0]), kind)
        found |= {table.identity: (table, surveyor.layout_of(table, kind)) for table in tables}
    if not found and not texts:
        raise InputError(f"No {kind} were given. Give a file, a folder or a DataFrame.")
    return Records(kind, Builder(options, fhir_files).parts(list(found.values())) + texts)


def _is_one_note(path: Path, surveyor: Surveyor) -> bool:
    return surveyor.layout == TEXT or (file_type(path) in TEXTS and file_type(path) not in TABLES)
