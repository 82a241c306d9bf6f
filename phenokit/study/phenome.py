"""A phenome-wide run: `build_phenome`, and the account of which phecodes have a note surrogate."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from phenokit.core.errors import listing
from phenokit.dictionary import Dictionary, Phenotype
from phenokit.features.build import build_features
from phenokit.features.phecodes import PREFIX, PhecodeMap, PhecodeSource, read_cuis
from phenokit.features.table import FeatureTable
from phenokit.io import TableLike

_BOTH, _NO_TERMS, _NO_MENTIONS = "codes and notes", "codes only: no terms", "codes only: no mention counts"


def build_phenome(
    phecodes: PhecodeSource, *, cuis: TableLike | None = None, min_patients: int = 20, terms: bool = True, **inputs: Any
) -> tuple[FeatureTable, list[Phenotype]]:
    """Make the features and the phenotype definitions for a phenome-wide run.

    Parameters
    ----------
    phecodes : PhecodeMap, path or paths
        The map's files, or their folder.
    cuis, min_patients
        As in `PhecodeMap.phenotypes`.
    terms : bool
        Given `notes`, and neither `mentions` nor `cuis`, search them for the terms of `PhecodeMap.dictionary`, which
        become each phecode's note surrogate. A phenotype whose ``nlp`` is empty has codes only.
    **inputs
        As in `build_features`.

    Examples
    --------
    >>> layout = pd.DataFrame({"vocabulary_id": ["ICD10CM"], "code": ["J45.909"], "phecode": ["495"],
    ...                        "sex": ["Both"], "exclude_range": ["490-498.99"]})
    >>> codes = pd.DataFrame({"patient_id": ["1"], "date": ["2020-03-25"], "system": ["ICD10CM"], "code": ["J45909"]})
    >>> features, phenotypes = build_phenome(layout, codes=codes, min_patients=1)
    >>> [(phenotype.name, phenotype.icd) for phenotype in phenotypes]
    [('495', ('PHECODE:495',))]
    """
    phecodes = PhecodeMap.load(phecodes)
    cuis = None if cuis is None else read_cuis(cuis)  # a wrong file should fail before the long part
    dictionary = inputs.pop("dictionary", None)
    dictionary = None if dictionary is None else Dictionary.load(dictionary)
    if terms and cuis is None and inputs.get("notes") is not None and inputs.get("mentions") is None:
        dictionary = phecodes.dictionary(dictionary)
        if len(dictionary.terms):
            from phenokit.notes.annotator import Annotator

            inputs["mentions"] = Annotator(dictionary)
    features = build_features(phecodes=phecodes, dictionary=dictionary, **inputs)
    return features, phecodes.phenotypes(features, cuis=cuis, dictionary=dictionary, min_patients=min_patients)


def surrogates_table(phenotypes: Sequence[Phenotype], phecodes: PhecodeMap, dictionary: Dictionary) -> pd.DataFrame:
    """Return, for each phecode, its name, whether it has a note surrogate, and the terms that were searched for."""
    grouped = dictionary.membership.merge(dictionary.terms, on="concept").groupby("group").term.agg("|".join)
    terms = [grouped.get(PREFIX + phenotype.name, "") for phenotype in phenotypes]
    kinds = [_BOTH if p.nlp else _NO_MENTIONS if some else _NO_TERMS for p, some in zip(phenotypes, terms, strict=True)]
    names = [phenotype.name for phenotype in phenotypes]
    labels = [phecodes.labels.get(name, "") for name in names]
    return pd.DataFrame({"phecode": names, "name": labels, "surrogates": kinds, "terms": terms})


def describe_surrogates(table: pd.DataFrame, file: object) -> Iterator[str]:
    """Yield the lines that say which phecodes of a `surrogates_table` have codes only."""
    yield (
        f"{(table.surrogates == _BOTH).sum():,} of {len(table):,} phecodes have a note surrogate, made from their "
        f"names and their codes' titles. {file} lists each one's terms."
    )
    for kind, why in ((_NO_TERMS, "they have no terms"), (_NO_MENTIONS, "no mention of their terms counts")):
        if len(bare := table.phecode[table.surrogates == kind]):
            yield f"Codes only, because {why}: {listing(bare)}."
