"""Reading the files of a phecode map, whichever published layout they have."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from phenokit.core.errors import InputError, listing
from phenokit.io import TableLike, canonical_code, canonical_system, read_table
from phenokit.io.missing import MISSING
from phenokit.io.tables.raw import column_key, file_type

# The layouts differ in what they call a column, and in how they spread the columns over files.
_HEADERS = {
    "phecode": ("phecode",),
    "code": ("code", "icd", "icd_code"),
    "icd9": ("icd9", "icd9cm"),
    "icd10": ("icd10", "icd10cm"),
    "system": ("vocabulary_id", "flag", "system", "icd_version"),
    "parent": ("phecode_unrolled",),
    "rolls_up": ("rollup",),
    "label": ("description", "phecode_string", "phecode_str", "phenotype"),
    "sex": ("sex",),
    "male": ("male_only",),
    "female": ("female_only",),
    "exclude": ("exclusion_criteria", "exclude_range", "phecode_exclude_range", "excl_phecodes", "exl_phecodes"),
}
_PHECODE = re.compile(r"(?:PHECODE:|X)?(?:([A-Z]{2})_)?(\d{1,4})(?:[._,](\d*))?")
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_YES, _NO = ("true", "t", "1", "1.0", "yes", "y"), ("false", "f", "0", "0.0", "no", "n")
_SEXES = {"female": "female", "f": "female", "male": "male", "m": "male", "both": ""}


def canonical_phecode(text: str) -> str | None:
    """Return a phecode in its usual spelling, or None. Zeros that a spreadsheet took can be put back exactly."""
    if not (parts := _PHECODE.fullmatch(text.strip().upper())):
        return None
    category, root, rest = parts[1], parts[2].zfill(3), (parts[3] or "").rstrip("0")
    return (f"{category}_" if category else "") + root + (f".{rest}" if rest else "")


def phecode_column(cells: pd.Series, place: str) -> pd.Series:
    """Return a column of phecodes in their usual spelling, with "" for an empty cell."""
    spellings = {cell: "" if cell in MISSING else canonical_phecode(cell) for cell in cells.unique()}
    if wrong := [cell for cell, phecode in spellings.items() if phecode is None]:
        row = cells.eq(wrong[0]).idxmax()
        raise InputError(f"{place}, row {row}, has {wrong[0][:30]!r} as a phecode. Write it like 008.5 or ID_002.1.")
    return cells.map(spellings).astype(str)


def read_files(sources: Any) -> Iterator[pd.DataFrame]:
    """Yield each file as a table with ``phecode`` and whichever it has of the other facts.

    Those are ``column`` (an ICD code's feature name), ``parent``, ``rolls_up``, ``label``, ``sex`` and ``exclude``.
    """
    if isinstance(sources, list | tuple):
        for source in sources:
            yield from read_files(source)
    elif isinstance(sources, str | PathLike) and (folder := Path(sources).expanduser()).is_dir():
        files = [path for path in sorted(folder.iterdir()) if file_type(path) in _TABLES and path.name[0] not in ".~"]
        # A folder may also hold a read-me or a licence. A table without a phecode column is not part of the map.
        yield from read_files([path for path in files if not re.match(r"(?i)readme|licen[cs]e", path.name)])
    else:
        yield _read_file(sources, str(sources) if isinstance(sources, str | PathLike) else "The phecode map")


def _read_file(source: TableLike, name: str) -> pd.DataFrame:
    table = read_table(source, optional=[header for headers in _HEADERS.values() for header in headers])
    present = {column_key(header): header for header in table.columns}
    found = {
        fact: table[present[column_key(header)]]
        for fact, headers in _HEADERS.items()
        for header in reversed(headers)
        if column_key(header) in present
    }
    if "phecode" not in found:  # three files of the R layouts call it something else
        if "code" in found and ("parent" in found or "exclude" in found):
            found["phecode"] = found.pop("code")
        elif "phenotype" in present and "description" in present:
            found["phecode"] = table[present["phenotype"]]
        else:
            raise InputError(
                f"{name} has no 'phecode' column. Its columns are {listing(table.columns, 12)}. "
                "Give only the files of a phecode map, with their headers."
            )
    facts: dict[str, Any] = {fact: phecode_column(found[fact], name) for fact in ("phecode", "parent") if fact in found}
    facts |= {fact: found[fact] for fact in ("label", "exclude") if fact in found}
    if "rolls_up" in found:
        facts["rolls_up"] = ~found["rolls_up"].str.lower().isin(_NO)
    if {"sex", "male", "female"} & found.keys():
        facts["sex"] = _sexes(found, name)
    if {"code", "icd9", "icd10"} & found.keys():
        facts["column"] = _icd_columns(found, name)
    result = pd.DataFrame(facts)
    result.attrs["name"] = name
    return result[result["phecode"] != ""]


def _sexes(found: dict[str, pd.Series], name: str) -> pd.Series:
    sexes = pd.Series("", index=found["phecode"].index, dtype=object)
    for fact in ("sex", "male", "female"):
        if fact in found:
            meanings = _SEXES if fact == "sex" else dict.fromkeys(_NO, "") | dict.fromkeys(_YES, fact)
            read = found[fact].str.lower().map(meanings).astype(object).mask(MISSING.in_series(found[fact]), "")
            if read.isna().any():
                raise InputError(
                    f"{name}, row {read.isna().idxmax()}, has a sex restriction that cannot be read. "
                    "Write Both, Female or Male under 'sex', or TRUE or FALSE under 'male_only' and 'female_only'."
                )
            sexes = sexes.mask(read != "", read)
    return sexes


def _icd_columns(found: dict[str, pd.Series], name: str) -> list[str]:
    column = next(fact for fact in ("code", "icd9", "icd10") if fact in found)
    codes = found[column]
    if column == "code" and "system" not in found:
        raise InputError(
            f"{name} does not say which ICD version a code is from. Add a 'vocabulary_id' or 'flag' column."
        )
    systems = found["system"] if column == "code" else pd.Series(column, index=codes.index)
    systems = systems.map({system: canonical_system(system) for system in systems.unique()})
    if (other := ~systems.isin(["ICD9CM", "ICD10CM"]) & (codes != "")).any():
        row = other.idxmax()
        raise InputError(f"{name}, row {row}, has the system {systems[row]!r}. Write ICD9CM or ICD10CM, or 9 or 10.")
    # The published phecodeX map has one code without its zero. A spreadsheet strips them all, and trailing ones too.
    nines = codes[systems == "ICD9CM"]
    if (short := nines.str.fullmatch(r"\d{1,2}([.,]\d+)?")).any() and not nines.str.startswith("0").any():
        raise InputError(
            f"{name}, row {short.idxmax()}, has the ICD-9 code {nines[short].iloc[0]!r}: a spreadsheet has removed "
            "zeros, which turns 250.00 and 250.0 into one code. Download the map again and use it unopened."
        )
    pairs = list(zip(systems.tolist(), codes.tolist(), strict=True))
    names = {(system, code): f"{system}:{canonical_code(system, code)}" for system, code in set(pairs)}
    return [names[pair] for pair in pairs]
