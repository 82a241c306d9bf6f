"""The root that a word shares with those derived from it: "ataxia" and "ataxic", "kidney" and "renal"."""

import re
from functools import lru_cache

from phenokit.notes.match.word_classes import COMPLAINTS, QUALITIES, SIGNS, SITES, SYNONYMS, families
from phenokit.notes.text.words import stem

# The letters that all words of one root share, unless they are of a listed family.
SHARED_LETTERS = 4

_COMPLAINTS = families(COMPLAINTS)
FAMILIES = families(",".join([SITES, QUALITIES, SIGNS, SYNONYMS])) | _COMPLAINTS

# These have come to mean something other than the word that they are built on: "pleuritic pain" is no pleuritis.
_ESTRANGED = """asthenic dialytic eosinophilic episodic lordotic marked masked pleuritic secondary signal walk"""
FAMILIES |= {word: word for word in _ESTRANGED.split()}

# Greek adjectives change the last consonant of their noun: stenotic, paretic, epileptic, dysplastic, asthmatic.
_GREEK = re.compile(r"(?:(?<=...[oeyp])|(?<=..ia)|(?<=ecta))tic$|(?:(?<=plas)tic|(?<=m)at(?:ic|ous))$")
_SUFFIX = re.compile(
    r"(.{4,}?)(?:ical(?:ly)?|icity|at(?:ion|ed|ing|e)|[ae]n(?:ce|cy|t)|al(?:ly|ity)?|ness|ity|ism|ion|ive|ous|ing|ed"
    r"|ly|ar|ic|ia|is|us|um|ea|eic|[aey])"
)
_DOUBLED = tuple(2 * letter for letter in "bdgmnprt")
# The endings of a condition and of the adjective for one who has it.
_CONDITIONS = [
    ("ia", "ic"),
    ("sis", "tic"),
    ("sia", "tic"),
    ("psy", "ptic"),
    ("itis", "itic"),
    ("itus", "itic"),
    ("pnea", "pneic"),
    ("ma", "matic"),
    ("ema", "ematous"),
    ("tension", "tensive"),
    ("oidism", "oid"),
    ("ism", "ic"),
    ("icity", "ic"),
    *((f"{ending}y", f"{ending}ic") for ending in ("path", "cephal", "troph", "letharg")),
]
_SHORTEST_CONDITION = 6  # letters; "manic" is of mania, but "tonic", "colic" and "panic" are words of their own


def root(word: str) -> str:
    """Return the root of a word, given its `stem`. It need not be a real word.

    Examples
    --------
    >>> [root(word) for word in ["cyanosis", "cyanotic", "cupped", "cupping", "renal", "kidney"]]
    ['cyanos', 'cyanos', 'cup', 'cup', '=kidney', '=kidney']
    """
    if word in FAMILIES:
        return "=" + FAMILIES[word]
    if word.endswith(("tic", "atous")) and (greek := _GREEK.search(word)):
        start = word[: greek.start()]
        return start if start.endswith(("plas", "m")) else start + "s"
    if parts := _SUFFIX.fullmatch(word):
        return parts[1][:-1] if parts[1].endswith(_DOUBLED) else parts[1]
    return word


@lru_cache(1 << 14)
def conditions_named(word: str) -> frozenset[str]:
    """Return the stems of the terms of one word that a folded word, by itself, says that someone has.

    A shared root is not enough for that: "stroking" is no stroke, nor "depressed" a depression in "depressed fracture".

    Examples
    --------
    >>> "ataxia" in conditions_named("ataxic"), "stroke" in conditions_named("stroking")
    (True, False)
    """
    if family := _COMPLAINTS.get(stem(word)):
        return frozenset(other for other, its_family in _COMPLAINTS.items() if its_family == family)
    # A plural keeps its ending, since it names a class of drugs or of people: "hypoglycemics".
    word = word if word.endswith("s") else stem(word)
    endings = _CONDITIONS if len(word) >= _SHORTEST_CONDITION else []
    return frozenset(word.removesuffix(adjective) + noun for noun, adjective in endings if word.endswith(adjective))
