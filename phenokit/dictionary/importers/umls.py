"""The UMLS Metathesaurus in Rich Release Format."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from phenokit.core.errors import InputError
from phenokit.core.output import StrPath
from phenokit.dictionary.dictionary import Dictionary
from phenokit.dictionary.importers.assembly import as_list, assemble, require_found
from phenokit.dictionary.importers.text import TextFile

# Every row ends in "|", which makes one more, empty, column.
_COLUMNS = {
    "MRCONSO": "CUI LAT TS LUI STT SUI ISPREF AUI SAUI SCUI SDUI SAB TTY CODE STR SRL SUPPRESS CVF END",
    "MRSTY": "CUI TUI STN STY ATUI CVF END",
}


def from_umls(
    folder: StrPath,
    *,
    cuis: str | Iterable[str] = (),
    semantic_types: str | Iterable[str] = (),
    sources: str | Iterable[str] = (),
    languages: str | Iterable[str] = "ENG",
    group: str | None = None,
) -> Dictionary:
    """Build a dictionary from your own MRCONSO.RRF and MRSTY.RRF, which are streamed and may be compressed.

    Parameters
    ----------
    folder
        The folder with the two files, or the one that holds it as META.
    cuis, semantic_types, sources, languages
        A term must fit every choice that is made. Semantic types are ids ("T047") or names; sources are abbreviations
        such as "SNOMEDCT_US". Suppressed and obsolete strings are left out.
    group
        One group for all concepts. By default they are grouped by semantic type.

    Returns
    -------
    Dictionary
        Its terms are without marks such as "(disorder)" and "NOS", and without strings that would match ordinary text.

    References
    ----------
    Bodenreider O. The Unified Medical Language System (UMLS): integrating biomedical terminology. Nucleic Acids Res
    2004;32:D267-D270.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "MRCONSO.RRF").write_text("C0004096|ENG|P||PF||Y|||||MSH|MH||Asthma|0|N||")
    ...     _ = Path(folder, "MRSTY.RRF").write_text("C0004096|T047||Disease or Syndrome|||")
    ...     from_umls(folder, semantic_types="T047").members("T047")
    ('C0004096',)
    """
    wanted, vocabularies, spoken = ([x.strip().upper() for x in as_list(c)] for c in (cuis, sources, languages))
    strings, type_file = _file(folder, "MRCONSO"), _file(folder, "MRSTY")
    types = pa.concat_tables(
        _fitting(rows, CUI=pa.array(wanted)) for rows in _rows(type_file, "MRSTY", ["CUI", "TUI", "STY"])
    )
    require_found("concept", wanted, types["CUI"].to_pylist() if wanted else (), type_file.name, "Check the CUI.")
    names = {row["TUI"]: row["STY"] for row in types.group_by(["TUI", "STY"]).aggregate([]).to_pylist()}
    concepts = pa.array(wanted)
    if chosen := [name.strip().lower() for name in as_list(semantic_types)]:
        ids = {key.lower(): tui for tui, name in names.items() for key in (tui, name)}
        remedy = "Give an id such as T047 or a name such as 'Disease or Syndrome', which a chosen concept has."
        require_found("semantic type", chosen, ids, type_file.name, remedy)
        concepts = _fitting(types, TUI=pa.array([ids[name] for name in chosen]))["CUI"].unique()

    pieces: list[pa.Table] = []
    seen: set[str] = set()
    for rows in _rows(strings, "MRCONSO", ["CUI", "LAT", "TS", "STT", "ISPREF", "SAB", "STR", "SUPPRESS"]):
        seen.update(rows["SAB"].unique().to_pylist(), rows["LAT"].unique().to_pylist())
        rows = _fitting(rows, LAT=pa.array(spoken), SAB=pa.array(vocabularies), SUPPRESS=pa.array(["N", ""]))
        if len(concepts) and len(rows):
            # Hashing a million chosen concepts anew for each piece would take longer than reading it.
            rows = rows.filter(pc.is_in(rows["CUI"], concepts.filter(pc.is_in(concepts, rows["CUI"].unique()))))
        preferred = (pc.field("TS") == "P") & (pc.field("STT") == "PF") & (pc.field("ISPREF") == "Y")
        # A concept is named by its first term.
        pieces += [rows.filter(mask).select(["CUI", "STR"]) for mask in (preferred, ~preferred)]
    require_found("source", vocabularies, seen, strings.name, "Use the abbreviation in its SAB column, such as MSH.")
    require_found("language", spoken, seen, strings.name, "Use the three letters in its LAT column, such as ENG.")

    terms = pa.concat_tables(pieces[::2] + pieces[1::2])
    terms = terms.take(pc.sort_indices(terms["CUI"]))
    listed = _fitting(types, CUI=terms["CUI"].unique()).group_by("CUI", use_threads=False).aggregate([("TUI", "list")])
    joined = pc.binary_join(listed["TUI_list"], "|").take(pc.index_in(terms["CUI"], listed["CUI"])).fill_null("")
    table = pa.table({"concept": terms["CUI"], "term": terms["STR"], "semantic_type": joined})
    dictionary = assemble(strings.name, table.to_pandas(), names, group)
    remedy = "Choose more sources or languages, or leave the concept out."
    require_found("chosen term for", () if chosen else wanted, dictionary.concepts.index, strings.name, remedy)
    return dictionary


def strings_of(folder: StrPath, names: Iterable[str]) -> pa.Table:
    """Return ``CUI, SAB, CODE, STR`` of every English string of the concepts that have one of these `names`."""
    file, lowered = _file(folder, "MRCONSO"), pa.array([name.lower() for name in names])

    def current() -> Iterator[pa.Table]:
        for rows in _rows(file, "MRCONSO", ["CUI", "LAT", "SAB", "CODE", "STR", "SUPPRESS"]):
            yield _fitting(rows, LAT=pa.array(["ENG"]), SUPPRESS=pa.array(["N", ""]))

    named = pa.concat_tables(rows.filter(pc.is_in(pc.utf8_lower(rows["STR"]), lowered)) for rows in current())
    if not len(named):
        return named
    return pa.concat_tables(_fitting(rows, CUI=named["CUI"].unique()) for rows in current())


def _file(folder: StrPath, name: str) -> TextFile:
    root = Path(folder).expanduser()
    root = root.parent if root.is_file() else root
    for place in (root, root / "META"):
        for ending in ("", ".gz", ".bz2", ".zst"):
            if (path := place / f"{name}.RRF{ending}").is_file():
                return TextFile(path)
    raise InputError(f"{root} has no {name}.RRF. Give the META folder of your UMLS release, unzipped.")


def _rows(file: TextFile, name: str, columns: list[str]) -> Iterator[pa.Table]:
    layout, line = _COLUMNS[name].split(), 1
    options = (
        csv.ReadOptions(column_names=layout),
        csv.ParseOptions(delimiter="|", quote_char=False),
        csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.string())),
    )
    for piece in file.pieces():
        try:
            rows = csv.read_csv(pa.BufferReader(piece), *options)
        except pa.ArrowInvalid:
            lines = enumerate(file.decode(piece).split("\n"), line)
            wrong = next((n for n, text in lines if text.strip() and text.count("|") != len(layout) - 1), line)
            raise file.error(
                wrong, f"a row of {name}.RRF has {len(layout) - 1} fields, each ending in '|'. Copy the file again."
            ) from None
        yield rows
        line += piece.count(b"\n")
    if file.size == 0:
        raise InputError(f"{file.name} is empty. Copy it again.")


def _fitting(rows: pa.Table, **choices: pa.Array) -> pa.Table:
    """Keep the rows whose value in each column is among those chosen. No choice keeps all."""
    for column, values in choices.items():
        if len(values):
            rows = rows.filter(pc.is_in(rows[column], values))
    return rows
