"""Giving each row of a code table its system and its one spelling."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError, listing
from phenokit.io.accounting import Accounting
from phenokit.io.clean.options import Options
from phenokit.io.clean.systems import KNOWN_SYSTEMS, canonical_code, canonical_system, icd_versions
from phenokit.io.missing import MISSING, MISSING_CODE
from phenokit.io.tables.arrays import each_distinct, holds_any, texts

NO_CODE, NOT_ICD = "no code", "no system, and not an ICD code"
_KEPT, _NO_CODE, _NOT_ICD, _MISSHAPEN, _RESTORED, _AMBIGUOUS, _STRIPPED = range(7)
_DIAGNOSES = ("ICD9CM", "ICD10CM")
_PREFIX = re.compile(r"[A-Za-z][\w|.-]*")
_SHORT = re.compile(r"(\d\d?)([.,]\d\d?)?")
# "M10.9 - Gout" and "Gout (M10.9)". Two letters in a row keep a list or a range of codes from passing for a name.
_NAMED = re.compile(r"(\S+?)(?::\s*|\s+(?:[-\u2013]\s*)?)[A-Za-z]{2}.*|.*[A-Za-z]{2}.*[(\[](\S+)[)\]]")
_ICD9_PROCEDURE = re.compile(r"\d\d\.\d\d?")
_ICD10_PROCEDURE = re.compile(r"(0|\d(?=.*[A-Z]))[0-9A-HJ-NP-Z]{6}")
_MOST_REMEMBERED = 500_000


class _Coded(NamedTuple):
    system: str | None
    code: str | None
    status: int = _KEPT


def _listed(cell: str) -> list[str]:
    codes = [code for code in re.split(r"\s*[,;|\n]\s*", cell.strip()) if code]
    return codes if codes and all(map(icd_versions, codes)) else [cell]


def _without_name(cell: str) -> str:
    """Return the ICD code of a cell that also names the disease, if the cell holds no other code."""
    if not (" " in cell or ":" in cell or cell[-1] in ")]"):
        return cell
    named = _NAMED.fullmatch(cell)
    code = named and (named[1] or named[2])
    others = (word for word in re.findall(r"\w+\.\w+", cell) if word != code)
    return code if code and icd_versions(code) and not any(map(icd_versions, others)) else cell


def _unwrapped(cell: str) -> str:
    """Return a code without spaces around it, and without the ``="..."`` that keeps its zeros from a spreadsheet."""
    code = cell.strip(" \t\r\n\0\u00a0")
    return code[2:-1] if code.startswith('="') and code.endswith('"') else code


def _as_procedure(system: str, code: str, prefixed: bool) -> _Coded | None:
    """Recognise a procedure that a site has filed under a plain "ICD9" or "ICD10"."""
    # Without a prefix, 45.13 could as well be 045.13 after a spreadsheet took its zero.
    if system == "ICD9CM" and prefixed and _ICD9_PROCEDURE.fullmatch(code):
        return _Coded("ICD9PROC", code)
    if system == "ICD10CM" and _ICD10_PROCEDURE.fullmatch(code):
        return _Coded("ICD10PCS", code)
    return None


def _as_diagnosis(system: str, code: str, version: str) -> _Coded:
    """Check a diagnosis against its version. One without a version gets it from its form, or else from `version`."""
    possible = icd_versions(code)
    if system == "ICD":
        if not possible:
            return _Coded(None, None, _NOT_ICD)
        if len(possible) > 1 and not version:
            return _Coded(None, code, _AMBIGUOUS)
        system = version if len(possible) > 1 else possible[0]
    return _Coded(system, canonical_code(system, code), _KEPT if system in possible else _MISSHAPEN)


def _combinations(columns: list[pa.Array | str]) -> tuple[list[str], np.ndarray]:
    """Return the distinct rows of some columns, each joined into one text, and every row's position among them."""
    encoded = {
        at: column if pa.types.is_dictionary(column.type) else pc.dictionary_encode(texts(column))
        for at, column in enumerate(columns)
        if not isinstance(column, str)
    }
    sizes = [len(column.dictionary) + 1 for column in encoded.values()]  # the last stands for null
    indices = [column.indices.cast(pa.int32()).fill_null(len(column.dictionary)) for column in encoded.values()]
    rows = pa.array(np.ravel_multi_index([some.to_numpy() for some in indices], sizes)).dictionary_encode()
    pieces = list(columns)
    for (at, column), found in zip(encoded.items(), np.unravel_index(rows.dictionary.to_numpy(), sizes), strict=True):
        pieces[at] = pa.concat_arrays([texts(column.dictionary), pa.nulls(1, pa.string())]).take(found)
    joined = pc.binary_join_element_wise(*pieces, "\x1f", null_handling="replace")
    return joined.to_pylist(), rows.indices.to_numpy()


class Coder:
    """Cleans the systems and codes of one file, each distinct pair once."""

    def __init__(self, name: str, options: Options, account: Accounting) -> None:
        self._name, self._options, self._account = name, options, account
        self._from_numbers = False
        self._forget()

    def _forget(self) -> None:
        self._numbers: dict[str, int] = {}
        self._systems = self._codes = pa.array([], pa.string())
        self._status = np.empty(0, np.int8)

    def split(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Give each code of a cell that lists several diagnoses a row of its own."""
        cells = batch["code"]
        if not holds_any(texts(cells.dictionary if pa.types.is_dictionary(cells.type) else cells), b",;|\n"):
            return batch
        systems = texts(batch["system"]) if "system" in batch.schema.names else pa.nulls(len(batch), pa.string())
        is_icd = each_distinct(systems.fill_null(""), self._is_diagnosis, pa.bool_())
        cells, kind = texts(cells).fill_null(""), pa.list_(pa.string())
        lists = pc.if_else(is_icd, each_distinct(cells, _listed, kind), each_distinct(cells, lambda c: [c], kind))
        self._account.read += len(codes := lists.flatten()) - len(batch)
        rows = batch.take(pc.list_parent_indices(lists))
        return rows.set_column(rows.schema.get_field_index("code"), "code", codes)

    def _is_diagnosis(self, system: str) -> bool:
        return (canonical_system(system) or self._options.system or "ICD") in ("ICD", *_DIAGNOSES)

    def __call__(
        self, systems: pa.Array | None, codes: pa.Array, days: pa.Array
    ) -> tuple[pa.Array, pa.Array, dict[str, pa.Array]]:
        """Return the clean systems and codes, and for each fault the rows that have it."""
        self._from_numbers |= pa.types.is_integer(codes.type) or pa.types.is_floating(codes.type)
        version = self._options.icd_version or ""
        if isinstance(version, date):
            version = pc.if_else(pc.less(days, version), *_DIAGNOSES)
        pairs, positions = _combinations([version, "" if systems is None else systems, codes])
        numbers = self._look_up(pairs)
        self._refuse(numbers)
        rows = numbers[positions]
        faults = {}
        if self._status[numbers].any():
            status = self._status[rows]
            self._account.notice(
                "codes that do not have the form of their ICD version", int((status == _MISSHAPEN).sum())
            )
            self._account.notice("ICD-9 codes given back their leading zeros", int((status == _RESTORED).sum()))
            faults = {NO_CODE: pa.array(status == _NO_CODE), NOT_ICD: pa.array(status == _NOT_ICD)}
        return self._systems.take(rows), self._codes.take(rows), faults

    def _look_up(self, pairs: list[str]) -> np.ndarray:
        if len(self._numbers) > _MOST_REMEMBERED:
            self._forget()
        if new := [pair for pair in pairs if pair not in self._numbers]:
            systems, codes, status = zip(*(self._normalise(*pair.split("\x1f", 2)) for pair in new), strict=True)
            self._numbers.update(zip(new, range(len(self._numbers), len(self._numbers) + len(new)), strict=True))
            self._systems = pa.concat_arrays([self._systems, pa.array(systems, pa.string())])
            self._codes = pa.concat_arrays([self._codes, pa.array(codes, pa.string())])
            self._status = np.append(self._status, np.array(status, np.int8))
        return np.fromiter(map(self._numbers.__getitem__, pairs), np.int32, len(pairs))

    def _normalise(self, version: str, system: str, cell: str) -> _Coded:
        """Return what one cell stands for. `version` is the ICD version that the user gives for its day, if any."""
        system, code, prefixed = self._system_and_code(canonical_system(system), _unwrapped(cell))
        if code in (MISSING if system.startswith("ICD") else MISSING_CODE):
            return _Coded(None, None, _NO_CODE)
        if system not in ("ICD", *_DIAGNOSES):
            return _Coded(system, canonical_code(system, code))
        code = _without_name(code)
        return (
            _as_procedure(system, code, prefixed)
            or self._with_lost_zeros(system, code)
            or _as_diagnosis(system, code, version)
        )

    def _system_and_code(self, system: str, code: str) -> tuple[str, str, bool]:
        """Return the system, the code, and whether the cell named that system itself, as in ``ICD9:250.00``."""
        prefix, colon, rest = code.partition(":")
        prefix = canonical_system(prefix) if colon and _PREFIX.fullmatch(prefix) else ""
        if system in MISSING:
            system = prefix if prefix in KNOWN_SYSTEMS else self._options.system or prefix or "ICD"
        return (system, rest.strip(), True) if prefix == system else (system, code, False)

    def _with_lost_zeros(self, system: str, code: str) -> _Coded | None:
        """Mend or mark an ICD-9 code that has fewer than three digits before its dot."""
        if system == "ICD10CM" or not (short := _SHORT.fullmatch(code)):
            return None
        if not self._options.restore_zeros:
            return _Coded(None, code, _STRIPPED)
        return _Coded("ICD9CM", canonical_code("ICD9CM", short[1].zfill(3) + (short[2] or "")), _RESTORED)

    def _refuse(self, numbers: np.ndarray) -> None:
        status = self._status[numbers]
        if len(stripped := numbers[status == _STRIPPED]):
            raise InputError(
                f"{self._name} has ICD-9 codes that have lost their zeros: {listing(self._codes.take(stripped))}. "
                "A spreadsheet turns 042 into 42 and 250.00 into 250. Export the column again as text, or set "
                "restore_zeros (--restore-zeros) to put back the leading zeros and accept the loss of the others."
            )
        if len(ambiguous := numbers[status == _AMBIGUOUS]):
            raise InputError(
                f"{self._name} does not say whether {listing(self._codes.take(ambiguous), 10)} are ICD-9 or ICD-10, "
                "and both have V and E codes. Add a 'system' column, or set icd_version (--icd-version) to 9, 10, "
                "or the day on which your site changed over, such as 2015-10-01."
            )

    def sign_of_lost_zeros(self) -> str | None:
        """After a pass, return the sign, if there is one, that zeros were lost from codes that still look whole."""
        icd9 = self._codes.filter(pc.equal(self._systems, "ICD9CM")).to_pylist() if len(self._codes) else []
        if icd9 and self._from_numbers:
            return "its ICD-9 codes are stored as numbers"
        if "250" in icd9:  # the commonest casualty, and never billed without its decimals
            return "it has the ICD-9 code 250 without decimals"
        decimals = [code for code in icd9 if "." in code]
        # Many ICD-9 codes end in 0, so that 40 different ones without it are hardly chance.
        if len(decimals) >= 40 and not any(code.endswith("0") for code in decimals):
            return f"none of its {len(decimals):,} ICD-9 codes ends in 0"
        return None
