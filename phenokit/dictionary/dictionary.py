"""The Dictionary class."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from phenokit.core.errors import InputError, listing
from phenokit.core.formats import State
from phenokit.core.output import StrPath, atomic_folder
from phenokit.dictionary.cleaning import clean, split
from phenokit.dictionary.files import (
    COLUMNS,
    FORMAT_FILE,
    DictionarySheet,
    as_sheet,
    format_fields,
    read_sheets,
    upgrade,
)
from phenokit.dictionary.merging import merge
from phenokit.dictionary.phenotype import Phenotype
from phenokit.io import Frame, TableLike, as_pandas

DictionarySource: TypeAlias = "TableLike | Dictionary"


@dataclass(frozen=True, eq=False, repr=False)
class Dictionary:
    """The terms to find in notes, the codes to count, and the phenotypes that they stand for.

    Make one with :meth:`load`. Its tables are for reading: to change one, load a changed copy. Empty cells are "",
    and a cell that lists several things joins them with "|".

    Attributes
    ----------
    terms : DataFrame
        ``concept, term, evidence, case_sensitive``, in the order of the files.
    concepts : DataFrame
        ``name, group, semantic_type``, indexed by concept.
    groups : DataFrame
        ``name, kind``, indexed by group.
    codes : DataFrame
        ``code_set, system, code, name``.
    definitions : DataFrame
        ``phenotype, code_set, group, filter, sex, exclude``: the rows behind :attr:`phenotypes`.
    spelling : DataFrame
        ``word, correction``: approved corrections, and blocked words, whose correction is empty.
    attributes : DataFrame
        ``attribute, value, term, groups``.
    measures : DataFrame
        ``concept, min, max, unit``: the concepts whose values are read, besides the built-in measurements.
    phenotypes : list of Phenotype
        The definitions, ready for a model.
    fingerprint : str
        A hash of the content.

    Examples
    --------
    >>> dictionary = Dictionary.load("asthma", "copd")
    >>> [phenotype.name for phenotype in dictionary.phenotypes]
    ['asthma', 'copd']
    >>> dictionary.code_set("asthma")
    ('ICD9CM:493*', 'ICD10CM:J45*', 'ICD10CM:J46')
    """

    terms: pd.DataFrame
    concepts: pd.DataFrame
    groups: pd.DataFrame
    codes: pd.DataFrame
    definitions: pd.DataFrame
    spelling: pd.DataFrame
    attributes: pd.DataFrame
    measures: pd.DataFrame

    @classmethod
    def load(cls, source: "DictionarySource | list[DictionarySource]", *more: DictionarySource) -> "Dictionary":
        """Read, check and merge dictionaries.

        Parameters
        ----------
        source, *more
            Each is a bundled name, a terms file, a folder of tables, a pandas or polars DataFrame of terms, or a
            Dictionary. Terms, groups and code sets are united. Where two define one phenotype, name or spelling, the
            later one holds.

        Raises
        ------
        InputError
            Names the file and the row that is wrong.

        Examples
        --------
        >>> local = pd.DataFrame({"concept": ["C0004096"], "term": ["twitchy airways"]})
        >>> Dictionary.load("asthma", local).terms.term.iloc[-1]
        'twitchy airways'
        """
        sources = [*source, *more] if isinstance(source, list | tuple) else [source, *more]
        if not sources:
            raise InputError("No dictionary was given. Give a bundled name or a path.")
        if len(sources) == 1 and isinstance(sources[0], Dictionary):
            return sources[0]
        parts = list(map(sheets_of, sources))
        dictionary = cls.from_sheets(parts)
        if dictionary.terms.empty and dictionary.codes.empty:
            file = next((sheet.file for part in parts for sheet in part.values()), "The dictionary")
            raise InputError(f"{file} has no terms. Add rows with a concept and a term.")
        return dictionary

    @classmethod
    def from_tables(cls, **tables: Frame) -> "Dictionary":
        """Check and join DataFrames that are named and laid out like a dictionary's files.

        Parameters
        ----------
        **tables : DataFrame
            Any of ``terms``, ``concepts``, ``groups``, ``codes``, ``phenotypes``, ``spelling``, ``attributes`` and
            ``measures``.

        Examples
        --------
        >>> Dictionary.from_tables(
        ...     terms=pd.DataFrame({"concept": ["LOCAL:gout"], "term": ["gout"], "group": ["gout"]}),
        ...     phenotypes=pd.DataFrame({"phenotype": ["gout"], "group": ["gout"]}),
        ... ).phenotypes[0].nlp
        ('LOCAL:gout',)
        """
        if unknown := tables.keys() - COLUMNS.keys():
            raise InputError(f"A dictionary has no table {listing(unknown)}. It has {listing(COLUMNS, 10)}.")
        return cls.from_sheets([_sheets({name: as_pandas(table) for name, table in tables.items()})])

    @classmethod
    def empty(cls) -> "Dictionary":
        """Return a dictionary with nothing in it, for a pipeline that only flags another component's entities.

        Examples
        --------
        >>> len(Dictionary.empty().terms)
        0
        """
        return cls.from_sheets([])

    @classmethod
    def from_sheets(cls, parts: list[dict[str, DictionarySheet]]) -> "Dictionary":
        """Check and merge dictionaries whose tables have been read."""
        tables = merge([clean(part) for part in parts])
        return cls(definitions=tables.pop("phenotypes"), **tables)

    @cached_property
    def membership(self) -> pd.DataFrame:
        """One row of ``concept, group`` for each group that a concept is in."""
        grouped = self.concepts.group[self.concepts.group != ""]
        return grouped.str.split("|").explode().reset_index().astype(str)

    def members(self, *groups: str) -> tuple[str, ...]:
        """Return the concepts of one or more groups.

        Examples
        --------
        >>> Dictionary.load("asthma").members("asthma")[0]
        'C0004096'
        """
        for group in groups:
            if group not in self.groups.index:
                raise InputError(f"The dictionary has no group {group!r}. It has {listing(self.groups.index, 20)}.")
        return tuple(dict.fromkeys(concept for group in groups for concept in self._members.get(group, [])))

    def code_set(self, *names: str) -> tuple[str, ...]:
        """Return the feature columns of one or more code sets, as patterns such as ``"ICD10CM:L20*"``.

        Examples
        --------
        >>> Dictionary.load("epilepsy").code_set("epilepsy")
        ('ICD9CM:345*', 'ICD10CM:G40*', 'ICD10CM:G41*')
        """
        for name in names:
            if name not in self._code_sets:
                raise InputError(f"The dictionary has no code set {name!r}. It has {listing(self._code_sets, 20)}.")
        return tuple(dict.fromkeys(pattern for name in names for pattern in self._code_sets[name]))

    @property
    def phenotypes(self) -> list[Phenotype]:
        """The phenotypes, with their code sets and groups resolved to feature columns."""
        return [
            Phenotype(
                row["phenotype"],
                icd=self.code_set(*split(row["code_set"])),
                nlp=self.members(*split(row["group"])),
                filter=row["filter"],
                sex=row["sex"] or None,
                exclude=self.code_set(*split(row["exclude"])),
            )
            for row in self.definitions.to_dict("records")
        ]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, the same wherever and in whatever format the files are kept."""
        digest = hashlib.sha256()
        for name, table in self._as_text().items():
            for column in table.columns:
                digest.update("\n".join([f"\0{name}.{column}", *table[column].tolist()]).encode())
        return digest.hexdigest()[:32]

    def save(self, folder: StrPath) -> Path:
        """Write the tables to `folder` as CSV files, which :meth:`load` reads back unchanged, and return it.

        Examples
        --------
        >>> import tempfile
        >>> asthma = Dictionary.load("asthma")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Dictionary.load(asthma.save(folder)).fingerprint == asthma.fingerprint
        True
        """
        with atomic_folder(folder, "terms.csv") as draft:
            for name, table in self._as_text().items():
                # A leading space keeps a spreadsheet from running a term as a formula. Loading trims it.
                inert = (
                    table.apply(lambda cells: cells.mask(cells.str.match("[-+=@]"), " " + cells))
                    if len(table)
                    else table
                )
                inert.to_csv(draft / f"{name}.csv", index=False, lineterminator="\n")
            (draft / FORMAT_FILE).write_text(json.dumps(format_fields()) + "\n", encoding="utf-8")
        return Path(folder)

    def to_state(self) -> State:
        """Return the tables as lists of strings, with their format, to be kept as JSON inside another saved thing."""
        return format_fields() | {"tables": {name: table.to_dict("list") for name, table in self._as_text().items()}}

    @classmethod
    def from_state(cls, state: State, source: object) -> "Dictionary":
        """Return the dictionary that `to_state` gave in any release. Errors name the `source`."""
        tables = {name: pd.DataFrame(columns) for name, columns in state["tables"].items()}
        return cls.from_tables(**upgrade(tables, state, source))

    def __repr__(self) -> str:
        return (
            f"Dictionary(terms={len(self.terms):_}, concepts={len(self.concepts):_}, "
            f"codes={len(self.codes):_}, phenotypes={len(self.definitions):_})"
        )

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        return _by_name(self.membership.group, self.membership.concept)

    @cached_property
    def _code_sets(self) -> dict[str, list[str]]:
        return _by_name(self.codes.code_set, self.codes.system + ":" + self.codes.code)

    def _as_text(self) -> dict[str, pd.DataFrame]:
        return {
            "terms": self.terms.assign(case_sensitive=self.terms.case_sensitive.map({True: "yes", False: "no"})),
            "concepts": self.concepts.reset_index(),
            "groups": self.groups.reset_index(),
            "codes": self.codes,
            "phenotypes": self.definitions,
            "spelling": self.spelling,
            "attributes": self.attributes,
            # Only if there are any, so that a dictionary without them keeps the fingerprint that stored results hold.
            **({"measures": self.measures} if len(self.measures) else {}),
        }


def sheets_of(source: DictionarySource) -> dict[str, DictionarySheet]:
    """Return the tables of anything that `Dictionary.load` takes, unchecked."""
    return _sheets(source._as_text()) if isinstance(source, Dictionary) else read_sheets(source)


def _sheets(tables: dict[str, pd.DataFrame]) -> dict[str, DictionarySheet]:
    return {name: as_sheet(name, table) for name, table in tables.items() if len(table)}


def _by_name(names: pd.Series, items: pd.Series) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, item in zip(names.tolist(), items.tolist(), strict=True):
        found.setdefault(name, []).append(item)
    return found
