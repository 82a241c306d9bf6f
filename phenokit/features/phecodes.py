"""Phecode maps: from ICD codes to phecodes, and from phecodes to phenotype definitions."""

from __future__ import annotations

import hashlib
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from phenokit.core.errors import InputError, PhenokitWarning, listing
from phenokit.dictionary import Dictionary, DictionarySource, Phenotype
from phenokit.features.phecode_files import canonical_phecode, phecode_column, read_files
from phenokit.features.phecode_terms import as_dictionary, phecodes_by_term
from phenokit.features.table import FeatureTable
from phenokit.io import TableLike, read_table
from phenokit.io.missing import MISSING

PREFIX = "PHECODE:"
_DIAGNOSES = ("ICD9CM:", "ICD10CM:")
# Categories of the WHO's ICD-10 that the US edition lacks, with the US code under which the same disease is filed.
_US_CODE_OF = {
    "A16": "A15.9",  # respiratory tuberculosis, not confirmed
    **dict.fromkeys(["B21", "B22", "B23", "B24"], "B20"),  # HIV disease
    "E14": "E11",  # unspecified diabetes
    "F00": "G30.9",  # dementia in Alzheimer's disease
    "G41": "G40.901",  # status epilepticus
    "I64": "I63.9",  # stroke, not specified
    "I84": "K64.9",  # haemorrhoids
    "J46": "J45.902",  # status asthmaticus
    "R02": "I96",  # gangrene
}


@dataclass(frozen=True, repr=False)
class PhecodeMap:
    """A phecode 1.2 or phecodeX map. Make one with `load`.

    Attributes
    ----------
    codes
        For each code column, such as ``"ICD10CM:L20.9"``, its phecodes after roll-up.
    labels, sexes, exclusions
        By phecode: its description, the only sex it is defined in, and the phecodes that rule out a control.

    Examples
    --------
    >>> rows = {"ICD": ["250.00", "250.01"], "flag": 9, "phecode": ["250.2", "250.1"], "rollup": 1}
    >>> PhecodeMap.load(pd.DataFrame(rows)).codes["ICD9CM:250.00"]
    ('250', '250.2')
    """

    codes: Mapping[str, tuple[str, ...]]
    labels: Mapping[str, str]
    sexes: Mapping[str, str]
    exclusions: Mapping[str, tuple[str, ...]]

    def __repr__(self) -> str:
        return f"<PhecodeMap of {len(self.codes):,} ICD codes>"

    @classmethod
    def load(cls, source: PhecodeSource, *more: TableLike) -> PhecodeMap:
        """Read a map from its files or their folder, in any of the layouts in docs/phecodes.md."""
        if isinstance(source, PhecodeMap):
            return source
        files = list(read_files([source, *more]))
        maps = [file for file in files if "column" in file and len(file)]
        if not maps:
            raise InputError(
                "None of the phecode files maps ICD codes to phecodes. Add the one that does, such as phecode_map.csv."
            )
        if len({"_" in phecode for file in files for phecode in file["phecode"].unique()}) > 1:
            raise InputError("The files mix phecode 1.2 with phecodeX. Give the files of one of them.")
        codes = _rolled_up(maps, files)
        known = sorted({phecode for phecodes in codes.values() for phecode in phecodes})
        labels, sexes = dict(_facts(files, "label")), dict(_facts(files, "sex"))
        return cls(codes, labels, sexes, _exclusions(files, known))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the map says, whichever layout it came in."""
        facts = [sorted(table.items()) for table in (self.codes, self.sexes, self.exclusions)]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    def columns_of(self, code_column: str) -> list[str]:
        """Return the phecode columns that a code column adds to."""
        return [PREFIX + phecode for phecode in self.codes.get(self._mapped_as(code_column), ())]

    def _mapped_as(self, column: str) -> str:
        """Return the column if the map has it; for ICD-10 else its nearest parent or its US equivalent; else ""."""
        # ICD-10 gains codes every year, nearly always by splitting one. ICD-9 has not changed since the first map.
        system, _, code = column.partition(":")
        if column in self.codes or system != "ICD10CM":
            return column if column in self.codes else ""
        starts = (one[:end] for one in (code, _US_CODE_OF.get(code[:3], "")) for end in range(len(one), 2, -1))
        return next((name for start in starts if (name := f"{system}:{start}") in self.codes), "")

    def label(self, column: str) -> str:
        """Return the description of a phecode column, or its name if the map has none."""
        return self.labels.get(column.removeprefix(PREFIX), column)

    def unmapped(self, rows: pd.Series) -> dict[str, Any]:
        """Account for the diagnosis codes that the map lacks, given the number of rows by code column."""
        diagnoses = {name: int(count) for name, count in rows.items() if name.startswith(_DIAGNOSES)}
        for system in _DIAGNOSES:
            present = any(name.startswith(system) for name in diagnoses)
            if present and not any(name.startswith(system) for name in self.codes):
                raise InputError(
                    f"The codes include {system[:-1]}, and the phecode map does not, so cases would pass for controls. "
                    f"Add the map's {system[:-1]} file."
                )
        if len(rows) and not diagnoses:
            systems = sorted({name.partition(":")[0] for name in rows.index})
            raise InputError(
                f"Phecodes are made from ICD-9 and ICD-10 diagnoses, and the codes are {listing(systems)}."
            )
        lacking = {name: count for name, count in diagnoses.items() if name not in self.codes}
        by_parent = {name: lacking.pop(name) for name in list(lacking) if self._mapped_as(name)}
        return _tally(lacking) | ({"by_parent": _tally(by_parent)} if by_parent else {})

    def dictionary(self, beside: DictionarySource | None = None) -> Dictionary:
        """Make terms for the phecodes from their names, and from their codes' titles and inclusion terms.

        Parameters
        ----------
        beside : Dictionary, name or path, optional
            A dictionary to merge with, which keeps its mentions: a phecode's term that holds one of its terms is left
            out, and its concept of the same name joins the phecode's group. One that already has phecodes' groups,
            such as an edited copy, is returned as it is.

        Returns
        -------
        Dictionary
            With a group such as ``PHECODE:495`` for each phecode that has terms.

        Examples
        --------
        >>> rows = {"code": ["G70.00"], "flag": 10, "phecode": ["358.1"], "rollup": 1}
        >>> "myasthenia gravis" in PhecodeMap.load(pd.DataFrame(rows)).dictionary().terms.term.tolist()
        True
        """
        other = None if beside is None else Dictionary.load(beside)
        if other and any(group.startswith(PREFIX) for group in other.groups.index):
            return other
        return as_dictionary(phecodes_by_term(self.codes, self.labels), self.labels, PREFIX, other)

    def phenotypes(
        self,
        features: FeatureTable,
        *,
        cuis: TableLike | None = None,
        dictionary: Dictionary | None = None,
        min_patients: int = 20,
    ) -> list[Phenotype]:
        """Define a phenotype for each phecode that at least `min_patients` of the table's patients have.

        Parameters
        ----------
        features : FeatureTable
            Built with this map.
        cuis : DataFrame or path, optional
            ``phecode`` and ``cui``. A phecode's concepts that are columns of `features` become its note surrogate.
        dictionary : Dictionary, optional
            What `dictionary` made. The concepts of a phecode's group that any patient has become its note surrogate.
        min_patients : int
        """
        columns = set(features.features.index)
        counts = np.bincount(features.matrix.indices[features.matrix.data > 0], minlength=features.shape[1])
        patients = {n: c for n, c in zip(features.features.index, counts, strict=True) if n.startswith(PREFIX)}
        chosen = [name.removeprefix(PREFIX) for name, count in patients.items() if count >= min_patients]
        if not chosen:
            raise InputError(
                f"No phecode has {min_patients:,} patients: the most common has {max(patients.values(), default=0):,}. "
                "Lower min_patients, and check that the features were built with this map."
            )
        concepts: dict[str, list[str]] = defaultdict(list)
        for phecode, cui in () if cuis is None else read_cuis(cuis).to_numpy():
            concepts[phecode] += [cui] if cui in columns else []
        if cuis is not None and not any(concepts[phecode] for phecode in chosen):
            message = "No CUI of these phecodes is a feature, so they have no note surrogate. Give mentions of CUIs."
            warnings.warn(message, PhenokitWarning, stacklevel=2)
        mentioned = set(features.features.index[counts > 0])
        for concept, group in dictionary.membership.to_numpy() if dictionary else ():
            if group.startswith(PREFIX) and concept in mentioned:
                concepts[group.removeprefix(PREFIX)].append(concept)
        self._warn_of_missing_rules(chosen[0])
        return [
            Phenotype(
                phecode,
                icd=PREFIX + phecode,
                nlp=concepts[phecode],
                sex=self.sexes.get(phecode),
                exclude=[PREFIX + other for other in self.exclusions.get(phecode, ())],
            )
            for phecode in chosen
        ]

    def _warn_of_missing_rules(self, phecode: str) -> None:
        # phecodeX has no exclusion ranges by design.
        missing = {"sex restrictions": not self.sexes, "exclusion ranges": not self.exclusions and "_" not in phecode}
        if any(missing.values()) and len(self.codes) > 1000:
            rules = " or ".join(rule for rule, absent in missing.items() if absent)
            warnings.warn(
                f"The phecode files hold no {rules}. Add the map's other files.", PhenokitWarning, stacklevel=3
            )


PhecodeSource: TypeAlias = PhecodeMap | TableLike | Sequence[TableLike]


def read_cuis(source: TableLike) -> pd.DataFrame:
    """Read a phecode-to-CUI list, with one pair a row."""
    table = read_table(source, ["phecode", "cui"])
    phecodes = phecode_column(table["phecode"], "The phecode-to-CUI list")
    return pd.DataFrame({"phecode": phecodes, "cui": table["cui"].str.upper()})


def _tally(rows: Mapping[str, int]) -> dict[str, Any]:
    most_common = sorted(rows, key=lambda name: (-rows[name], name))[:20]
    return {"codes": len(rows), "rows": sum(rows.values()), "most_common": {name: rows[name] for name in most_common}}


def _facts(files: Iterable[pd.DataFrame], fact: str) -> Iterator[tuple[str, Any]]:
    for file in files:
        if fact in file:
            yield from (row for row in file[["phecode", fact]].drop_duplicates().to_numpy().tolist() if row[1] != "")


def ancestors(phecode: str) -> Iterator[str]:
    """Yield the phecodes above one by their digits, the nearest first: 250.2 and 250 for 250.21."""
    while "." in phecode:
        phecode = phecode[:-1].rstrip(".")
        yield phecode


def _rolled_up(maps: Sequence[pd.DataFrame], files: Sequence[pd.DataFrame]) -> dict[str, tuple[str, ...]]:
    direct: dict[str, set[str]] = defaultdict(set)
    for file in maps:
        for column, phecode in zip(file["column"].tolist(), file["phecode"].tolist(), strict=True):
            direct[column].add(phecode)
    parents: dict[str, set[str]] = defaultdict(set)
    for phecode, parent in _facts(files, "parent"):
        parents[phecode].add(parent)
    if not parents and not _already_rolled_up(direct):
        parents = _parents_by_digits(set().union(*direct.values()), dict(_facts(files, "rolls_up")))
    return {column: tuple(sorted(own.union(*(parents.get(p, ()) for p in own)))) for column, own in direct.items()}


def _already_rolled_up(direct: Mapping[str, set[str]]) -> bool:
    listed = [p.partition(".")[0] in own for own in direct.values() for p in own if "." in p]
    return 2 * sum(listed) >= len(listed)


def _parents_by_digits(phecodes: set[str], rolls_up: Mapping[str, bool]) -> dict[str, set[str]]:
    if not rolls_up and "_" not in next(iter(phecodes)):
        warnings.warn(
            "The phecode files hold no roll-up rules, so every phecode rolls up by its digits. Version 1.2 exempts "
            "about a hundred: add phecode_rollup_map.csv or phecode_definitions1.2.csv.",
            PhenokitWarning,
            stacklevel=4,
        )
    parents: dict[str, set[str]] = defaultdict(set)
    for phecode in phecodes:
        child = phecode
        for parent in ancestors(phecode):
            if not rolls_up.get(child, True):
                break
            parents[phecode].add(child := parent)
    return parents


def _exclusions(files: Iterable[pd.DataFrame], known: Sequence[str]) -> dict[str, tuple[str, ...]]:
    numbers = {phecode: float(phecode.rpartition("_")[2]) for phecode in known}
    spans: dict[str, list[str]] = {}
    excluded: dict[str, set[str]] = defaultdict(set)
    for file in files:
        for phecode, cell in _facts([file], "exclude"):
            for item in re.split(r"[,;|]", cell):
                if item not in spans:
                    spans[item] = _span(item, numbers, f"{file.attrs['name']}, phecode {phecode},")
                excluded[phecode].update(spans[item])
    return {phecode: tuple(sorted(others - {phecode})) for phecode, others in excluded.items() if others - {phecode}}


def _span(item: str, numbers: Mapping[str, float], place: str) -> list[str]:
    if item.strip() in MISSING:
        return []
    ends = [end for end in map(canonical_phecode, re.split(r"[-–]", item)) if end]
    if len(ends) != len(re.split(r"[-–]", item)) or len(ends) > 2:
        raise InputError(f"{place} has the exclusion range {item[:30]!r}. Write it like 490-498.99.")
    low, high = (float(end.rpartition("_")[2]) for end in (ends[0], ends[-1]))
    return ends if len(ends) == 1 else [phecode for phecode, number in numbers.items() if low <= number <= high]
