"""What an ontology or the UMLS says of one disease."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from phenokit.core.errors import PhenokitWarning, listing
from phenokit.core.output import StrPath
from phenokit.dictionary.importers import obo, umls
from phenokit.dictionary.importers.assembly import assemble
from phenokit.dictionary.importers.text import TextFile
from phenokit.dictionary.titles import term_key

_UMLS_SYSTEMS = {"ICD9CM": "ICD9CM", "ICD10CM": "ICD10CM", "ICD10": "ICD10CM"}


@dataclass(frozen=True)
class Listing:
    """A disease's synonyms in one source, the ICD codes cited for it, and those cited for its kinds."""

    source: str
    synonyms: Sequence[str] = ()
    codes: Sequence[tuple[str, str]] = ()
    narrower_codes: Sequence[tuple[str, str]] = ()


def in_ontology(path: StrPath, names: Sequence[str]) -> Listing:
    """Look up the terms of an OBO file that have one of these names or, failing that, such an exact synonym."""
    source, keys = Path(path).name, set(map(term_key, names))
    terms = obo.current_terms(TextFile(path), {"exact"})
    named = [term for term in terms.values() if term_key(term.name) in keys]
    named = named or [term for term in terms.values() if not keys.isdisjoint(map(term_key, term.synonyms))]
    if not named:
        return _absent(source, names)
    under = obo.descendants(terms, [term.id for term in named])
    return Listing(
        source,
        _cleaned(source, [text for term in named for text in (term.name, *term.synonyms)]),
        [code for term in named for code in term.codes],
        [code for id in under for code in terms[id].codes],
    )


def in_umls(folder: StrPath, names: Sequence[str]) -> Listing:
    """Look up the UMLS concepts that have one of these names."""
    rows = umls.strings_of(folder, names).to_pylist()
    if not rows:
        return _absent("the UMLS", names)
    # A block of codes is written as a range, which names no code.
    coded = [row for row in rows if row["SAB"] in _UMLS_SYSTEMS and "-" not in row["CODE"]]
    codes = [(_UMLS_SYSTEMS[row["SAB"]], row["CODE"]) for row in coded]
    return Listing("the UMLS", _cleaned("the UMLS", [row["STR"] for row in rows]), codes)


def _cleaned(source: str, strings: list[str]) -> list[str]:
    return assemble(source, pd.DataFrame({"concept": "disease", "term": strings}), {}, None).terms.term.tolist()


def _absent(source: str, names: Sequence[str]) -> Listing:
    message = f"Nothing in {source} is called {listing(names)}, so it adds nothing. Give its name there as a synonym."
    warnings.warn(message, PhenokitWarning, stacklevel=4)
    return Listing(source)
