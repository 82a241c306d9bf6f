"""Choosing the ICD code that says what a SNOMED concept says, and no more.

OMOP maps ICD codes to SNOMED, and a code without an exact twin goes to a broader concept. Read backwards, the map would
make every "disorder of lung" one of the rare diseases that were filed there.
"""

import re
from collections.abc import Mapping

_IDLE = re.compile(r"unspecified|disorder|disease|finding|of|the|and|or|with|in|to|due|not|elsewhere|classified|nos")
# Enough of a word to pass over its ending and most British spellings.
_STEM = 5


def _stems(name: str) -> set[str]:
    return {word[:_STEM] for word in re.findall(r"\w+", name.lower().replace("ae", "e")) if not _IDLE.fullmatch(word)}


def best_diagnosis(concept: str, titles: Mapping[str, str]) -> str | None:
    """Return the column, among the ICD codes that map to a concept, whose title adds least to the concept's name.

    Examples
    --------
    >>> titles = {"ICD10CM:I50.89": "Other heart failure", "ICD10CM:I50.9": "Heart failure, unspecified"}
    >>> best_diagnosis("Heart failure (disorder)", titles)
    'ICD10CM:I50.9'
    """
    said = _stems(concept)
    newer = {column: title for column, title in titles.items() if column.startswith("ICD10CM:")}
    for codes in (newer, {column: title for column, title in titles.items() if column not in newer}):
        added = {column: len(_stems(title) - said) for column, title in codes.items()}
        # A title with all the concept's words and several more is a special case. One in other words is a synonym.
        narrower = {column for column, title in codes.items() if said <= _stems(title) and _adds_a_cause(title, said)}
        # Code sets and phecode maps list the codes that can be billed, so the longer of two equals is the safer.
        if ranked := sorted(codes.keys() - narrower, key=lambda column: (added[column], -len(column), column)):
            categories = {column.partition(".")[0] for column in ranked}
            if len(categories) == 1 or added[ranked[0]] <= 1:
                return ranked[0]
    return None


def _adds_a_cause(title: str, said: set[str]) -> bool:
    """Tell whether a title goes on to name a cause, a setting or a complication that the concept does not have."""
    parts = re.split(r"\b(?:due to|in|with|following|complicating|induced)\b", title.lower(), maxsplit=1)
    return len(parts) == 2 and bool(_stems(parts[1]) - said)
