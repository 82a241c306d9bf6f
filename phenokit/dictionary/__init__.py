"""Dictionaries: terms, code sets and phenotype definitions, and the importers that build them."""

from phenokit.dictionary.checking import check
from phenokit.dictionary.dictionary import Dictionary, DictionarySource
from phenokit.dictionary.drafting import DictionaryDraft, draft
from phenokit.dictionary.files import bundled_folder, bundled_names
from phenokit.dictionary.phenotype import Phenotype, match_columns, warn_unmatched

__all__ = [
    "Dictionary",
    "DictionaryDraft",
    "DictionarySource",
    "Phenotype",
    "bundled_folder",
    "bundled_names",
    "check",
    "draft",
    "match_columns",
    "warn_unmatched",
]
