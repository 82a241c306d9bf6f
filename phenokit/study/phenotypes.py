"""Checking the phenotypes that users type, in a study file or a command."""

import re

import pandas as pd

from phenokit.core.errors import InputError, listing
from phenokit.dictionary import Phenotype, match_columns
from phenokit.features.table import column_kind

# Other systems' codes may hold anything, as in "DRUG:DEXTROSE 50%", except a second code.
_ONE_CODE = re.compile(r"(?i)ICD[^:]*:\s*[A-Z\d.]*\*?|(?!ICD)[^:]+:(?!.*[,;|]\s*[\w-]+:).+")


def _is_code(name: str) -> bool:
    return column_kind(name) in ("code", "phecode", "ingredient") and bool(_ONE_CODE.fullmatch(name))


def check_definition(phenotype: Phenotype, known: pd.Index, place: str) -> None:
    """Refuse a surrogate or an exclusion that is neither among the `known` columns nor has the form of a code."""

    def strange(names: tuple[str, ...]) -> list[str]:
        return [name for name in names if not len(match_columns(name, known))]

    start = f"In {place}, phenotype {phenotype.name!r} has"
    # A code, such as a drug's, may stand in for mentions.
    if absent := [name for name in strange(phenotype.nlp) if not _is_code(name)]:
        raise InputError(
            f"{start} nlp = {listing(absent)}, which is no concept that is counted. "
            "Give ids from a dictionary's concept column, or codes such as 'INGREDIENT:metformin'."
        )
    for key, names in (("icd", strange(phenotype.icd)), ("exclude", strange(phenotype.exclude))):
        if wrong := [name for name in names if not _ONE_CODE.fullmatch(name)]:
            raise InputError(
                f"{start} {key} = {listing(wrong)}. Put the system before each code, and give each by itself, as in "
                "['ICD10CM:L20.9', 'ICD9CM:493*']."
            )
