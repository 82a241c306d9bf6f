"""The forms under which a word is looked up."""

import re
import unicodedata

from phenokit.core.jit import helper
from phenokit.notes.text.tokens import APOSTROPHES, HYPHENS, INVISIBLE

# What a token looks like. The last three depend on its place, not on its text.
LOWER, TITLE, UPPER, ALPHA, DIGIT, PUNCT, LETTER, SPACED, OPENS, IN_CONCEPT = (1 << bit for bit in range(10))

_PLAIN = str.maketrans(
    dict.fromkeys(HYPHENS, "-")
    | dict.fromkeys(APOSTROPHES, "'")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys([*INVISIBLE, *map(chr, range(0x300, 0x370))], "")
    | {"æ": "ae", "œ": "oe"}
)
_BRITISH = re.compile(
    r"(?<=h)a(?=em)|(?<=[a-z])a(?=emi[ac])|(?<=[pfcn])a(?=e[cd])|a(?=esthe|etiol)|o(?=edem|esoph|estr)"
    r"|(?:(?<=rrh)|(?<=pn))o(?=e)|(?<=[cf])o(?=eli|et[au])|(?:(?<=tumo)|(?<=colo)|(?<=odo)|(?<=avio)|(?<=labo))u(?=r)"
)
# The plural of these is a complaint and the singular an everyday word, or they are no plurals at all.
_WHOLE = "aids bends blues caries downs falls fits graves news piles rabies runs scabies shakes shingles shots spots"
_IRREGULAR = {word: word for word in _WHOLE.split()} | {
    "feet": "foot",
    "teeth": "tooth",
    "calves": "calf",
    "children": "child",
    "women": "woman",
    "lice": "louse",
    "testes": "testis",
    "varices": "varix",
    "apices": "apex",
    "phalanges": "phalanx",
    "comedones": "comedo",
    "diverticula": "diverticulum",
    "metastases": "metastasis",
    "psoriases": "psoriasis",
    "paralyses": "paralysis",
    "sinuses": "sinus",
    "viruses": "virus",
    "calluses": "callus",
    "fetuses": "fetus",
    "lenses": "lens",
    "doses": "dose",
    "overdoses": "overdose",
    "noses": "nose",
}


def fold(word: str) -> str:
    """Return a word in lower case, without accents, ligatures or typographic marks.

    Examples
    --------
    >>> fold("Sjögren"), fold("’s")
    ('sjogren', "'s")
    """
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFKD", word.lower().translate(_PLAIN)).translate(_PLAIN).lower()


def stem(word: str) -> str:
    """Return the singular, American form of a folded word.

    Terms and notes both pass through it, so the result only has to be the same for both, not a real word.

    Examples
    --------
    >>> [stem(word) for word in ["rashes", "headaches", "allergies", "fossae", "oedema", "psoriasis"]]
    ['rash', 'headache', 'allergy', 'fossa', 'edema', 'psoriasis']
    """
    if len(word) < 4:
        return word
    if "ae" in word or "oe" in word or "our" in word:
        word = _BRITISH.sub("", word)
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word[-1] != "s":
        if word[-1] == "i" and word.endswith(("li", "vi", "bi", "hi", "ci")):
            return word[:-1] + "us"
        return word[:-1] if word.endswith("ae") else word
    if word[-2] != "e":
        return word if word[-2] in "sui" else word[:-1]
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith("oses"):
        return word[:-2] + "is"
    if word.endswith(("sses", "shes", "ches", "xes")) and not word.endswith("aches"):
        return word[:-2]
    return word[:-1]


def unpluralized(word: str) -> str:
    """Return an abbreviation without its plural: "UTIs" is "UTI"."""
    return word[:-1] if word[-1] == "s" and len(word) > 2 and word[:-1].isupper() else word


def shape(word: str) -> int:
    """Return the bits that describe a token's text."""
    if word.islower():
        return ALPHA | LOWER | (LETTER if len(word) == 1 else 0)
    if word.isupper():
        return ALPHA | UPPER | (TITLE | LETTER if len(word) == 1 else 0)
    if word[0].isupper():
        return ALPHA | (UPPER if word[1].isupper() else TITLE)
    return DIGIT if word.isdigit() else ALPHA if word[0].isalpha() else PUNCT


@helper
def is_title(bits: int) -> bool:
    """Tell whether a word with this `shape` has a capital and then small letters."""
    return bits & (TITLE | UPPER) == TITLE
