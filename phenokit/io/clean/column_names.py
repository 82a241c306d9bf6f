"""What names such as ``dx2``, ``ICD9_PRCDR_CD_1`` and ``PRCDR_DT1`` say about a table's columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import labels
from phenokit.io.clean.code_columns import CodeColumn
from phenokit.io.clean.systems import KNOWN_SYSTEMS, canonical_system
from phenokit.io.missing import MISSING
from phenokit.io.tables.raw import RawTable

_DIAGNOSIS, _PROCEDURE, _ANY = "diagnosis", "procedure", ""
_FAMILIES = {
    **dict.fromkeys(["dx", "pdx", "diag", "diagnosis", "diagnoses", "dgns"], _DIAGNOSIS),
    **dict.fromkeys(["px", "pr", "proc", "procedure", "prcdr", "pcs", "cpt", "hcpcs"], _PROCEDURE),
    **{"ndc": "NDC", "loinc": "LOINC", "snomed": "SNOMED", "rxnorm": "RXNORM", "rxcui": "RXNORM", "opertn": "OPCS4"},
}
_ROLES = {
    **dict.fromkeys(["date", "dt"], "date"),
    **dict.fromkeys(["version", "vrsn", "ver", "system", "type", "flag", "indicator", "ind"], "system"),
}
_RANKS = {"principal", "prncpal", "primary", "main", "secondary", "other", "additional"}
# These qualify a diagnosis. Before a bare "code" they could mean anything, as in "discharge code".
_OCCASIONS = {"admitting", "admission", "admit", "admtng", "admtg", "discharge", "line", "fst", "e", "rsn", "visit"}
_FILLERS = {"code", "codes", "cd", "icd", "cm", "clm", "list"}
_WORD = re.compile("|".join([r"\d+", *sorted([*_FAMILIES, *_ROLES, *_RANKS, *_OCCASIONS, *_FILLERS], key=len)[::-1]]))
_EDITION = re.compile(r"(?:icd|\bi) ?(0?9|10)(?!\d)")
_SYSTEMS = {
    (_DIAGNOSIS, "9"): "ICD9CM",
    (_DIAGNOSIS, "10"): "ICD10CM",
    (_PROCEDURE, "9"): "ICD9PROC",
    (_PROCEDURE, "10"): "ICD10PCS",
}
# Names of diseases, Y and N, and ranks such as 1 and 2 come under the same headings as codes.
_CODE_LIKE = re.compile(r"\d\d|[A-Za-z]\d[A-Za-z]")


@dataclass(frozen=True)
class _Name:
    column: str
    role: str
    family: str
    edition: str
    qualifiers: frozenset[str]
    numbers: tuple[int, ...]

    def belongs_to(self, code: "_Name") -> bool:
        """Tell whether this column of dates or systems says something of a code, and nothing against it."""
        pairs = [(getattr(self, part), getattr(code, part)) for part in ("family", "edition", "qualifiers", "numbers")]
        return bool(self.family or self.numbers) and all(not own or own == theirs for own, theirs in pairs)


def _parsed(column: str, icd_is_counted: bool = False) -> _Name | None:
    """Take a name apart, if all its words are known. In a table with icd1 and icd2, icd9 is the ninth code."""
    text = " ".join(re.findall(r"[^\W_]+", column.lower()))
    edition = None if icd_is_counted and re.fullmatch(r"icd ?\d+", text) else _EDITION.search(text)
    text = _EDITION.sub("icd ", text) if edition else re.sub(r"cpt ?4(?= ?[a-z]| \d)", "cpt", text)
    text = re.sub(r"^e ?code", "e dx", text)  # an external cause of injury
    words = _WORD.findall(text)
    if "".join(words) != text.replace(" ", "") or words == ["pr"]:
        return None
    family = next((_FAMILIES[word] for word in words if word in _FAMILIES), _DIAGNOSIS if "icd" in words else _ANY)
    role = next((_ROLES[word] for word in words if word in _ROLES), "code")
    if not family and (_OCCASIONS.intersection(words) or (role == "code" and not {"code", "codes"} & set(words))):
        return None
    qualifiers = frozenset(word for word in words if word in _RANKS or word in _OCCASIONS)
    numbers = tuple(int(word) for word in words if word.isdecimal())
    return _Name(column, role, family, edition[1].lstrip("0") if edition else "", qualifiers, numbers)


def first_cells(table: RawTable, columns: Collection[str]) -> dict[str, list[str]]:
    """Return the distinct values that each column has in the table's first batch."""
    if not columns or not (batch := next(table.batches(columns, Accounting()), None)):
        return {name: [] for name in columns}
    found = {name: labels(batch[name]).unique().drop_null().to_pylist() for name in columns}
    return {name: [cell for cell in cells if cell not in MISSING] for name, cells in found.items()}


def names_systems(column: str, cells: Collection[str]) -> bool:
    """Tell a column of systems: one cell spells out a system such as CPT, or all could stand for one.

    CMS's 0 for ICD-10 is, by itself, also any flag that is never set.
    """
    if any(len(cell) > 2 and cell[0].isalpha() and canonical_system(cell) in KNOWN_SYSTEMS - {"ICD"} for cell in cells):
        return True
    is_idle_flag = set(cells) == {"0"} and not re.search("icd|ver|vrsn", column.lower())
    return not is_idle_flag and all(canonical_system(cell) in KNOWN_SYSTEMS for cell in cells)


def _names(table: RawTable, trusted: Collection[str | None]) -> list[_Name]:
    """Return the columns named like codes, or like their dates and systems, unless their cells say otherwise."""
    counted = any(re.fullmatch("icd0?[12]", key) for key in table.keys)
    names = [name for column in dict.fromkeys(table.header) if (name := _parsed(column, counted))]
    doubted = [name for name in names if name.role != "date" and name.column not in trusted]
    cells = first_cells(table, [name.column for name in doubted])

    def fits(name: _Name) -> bool:
        found = cells[name.column]
        if name.role == "system":
            return names_systems(name.column, found)
        return not name.family or 2 * sum(bool(_CODE_LIKE.search(cell)) for cell in found) >= len(found)

    return [name for name in names if name not in doubted or fits(name)]


def named_like_codes(table: RawTable, used: Collection[str]) -> list[str]:
    """Return the columns, other than those `used`, that seem to hold codes."""
    return [name.column for name in _names(table, used) if name.role == "code" and name.column not in used]


def find_code_columns(
    table: RawTable, main: str | None = None, system_column: str | None = None, *, only_main: bool = False
) -> list[CodeColumn]:
    """Return a table's columns of codes, each with its own system and date.

    `main` is the column that is known to hold codes, and `system_column` the one that names a row's system.
    """
    names = _names(table, [main, system_column])
    codes = [name for name in names if name.role == "code" and name.column != main and not only_main]
    if main:
        first = next((name for name in names if name.column == main and name.role == "code"), None)
        first = first or _Name(main, "code", _ANY, "", frozenset(), ())
        # Beside a plain "code", a "snomed_code" or an "icd9" is the same finding once more.
        codes = [first, *(name for name in codes if first.family or name.numbers or name.qualifiers)]
    measured = next((name for name in codes if name.family == "LOINC"), codes[0] if codes else None)
    return [_code_column(name, names, system_column, has_result=name is measured) for name in codes]


def _code_column(code: _Name, names: Sequence[_Name], system_column: str | None, has_result: bool) -> CodeColumn:
    def companion(role: str) -> str | None:
        found = [name for name in names if name.role == role and name.belongs_to(code)]
        best = max(found, key=lambda name: (name.numbers, len(name.qualifiers), name.family), default=None)
        return best.column if best else None

    shared = {"code": code.column, "date": companion("date"), "has_result": has_result}
    if code.family not in (_DIAGNOSIS, _PROCEDURE, _ANY):
        return CodeColumn.model_validate(shared | {"system": code.family})
    # A row's system is that of its diagnoses, where it has both: its procedures may be CPT all the same.
    is_second_kind = code.family == _PROCEDURE and any(name.family == _DIAGNOSIS for name in names)
    named_by = companion("system") or (None if is_second_kind else system_column)
    system, procedure = _SYSTEMS.get((code.family, code.edition)), code.family == _PROCEDURE
    return CodeColumn.model_validate(shared | {"system_column": named_by, "system": system, "procedure": procedure})
