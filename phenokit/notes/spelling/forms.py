"""How words sound and how they are built: what tells a slip from a different word."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Postfix, Prefix

from phenokit.dictionary.words import word_list
from phenokit.notes.text.words import stem

# Applied in order, to all words at once, one on each line.
_SOUNDS = [
    (re.compile(pattern, re.MULTILINE), sound)
    for pattern, sound in [
        (r"^p(?=[nst])|^k(?=n)|^w(?=r)|g(?=[mn]$)", ""),
        (r"phth", "th"),
        (r"p+h", "f"),
        (r"sth|ths(?=m)", "s"),
        (r"^x", "s"),
        (r"xc|xs|xz|[cgk][zs]|x|cc(?=[eiy])", "ks"),
        (r"(?:ti|ssi|si|ci|sh)(?=[aeou]+[nls])", "S"),
        (r"sh", "S"),
        (r"s?c(?=[eiy])|t?z", "s"),
        (r"ch|ck|c|q", "k"),
        (r"d?g(?=[eiy])", "j"),
        (r"(?<=[^tS\n])h", ""),
        (r"(?<=[^aeiouy\n])e$", ""),
        (r"y|ee|ie|ei|ea(?=.)|[ao]e", "i"),
        (r"(.)\1+", r"\1"),
    ]
]
_VOWELS = re.compile(r"[aeiou]+")

# Parts that change a word's meaning, many of them by one letter. Pairs that writers merely confuse, such as "dis" and
# "dys" or "per" and "pre", must not both be here.
_PREFIX = re.compile(
    "ab|ad|ante|anti|brady|brachy|dys|ecto|endo|ento|epi|eu|exo|extra|hemi|hemo|hetero|homo|hyper|hypo|infra|inter"
    "|intra|iso|macro|mega|meso|meta|micro|mid|mono|multi|non|oligo|ortho|para|peri|poly|post|pre|pro|pseudo|retro|semi"
    "|sub|super|supra|tachy|trans|uni|adeno|adreno|angio|arterio|arthro|athero|broncho|brachio|cardio|cervico|cheilo"
    "|cholo|chylo|colo|colpo|costo|cranio|cryo|cysto|cyto|dacryo|dactylo|entero|gastro|glosso|hepato|histo|hydro"
    "|hystero|ileo|ilio|laparo|laryngo|leuko|lipo|litho|mammo|masto|metro|myco|myelo|myo|myxo|necro|nephro|neuro|oculo"
    "|odonto|onco|onycho|oro|osteo|oto|pharyngo|phlebo|phono|photo|pleuro|pneumo|pyelo|pyo|pyro|reno|rhino|sacro|sarco"
    "|sclero|spleno|steno|sterno|teno|thoraco|thymo|thyro|tracheo|trachelo|uretero|urethro|uro|utero|vaso|veno|vesico"
)
_SUFFIX = re.compile(
    "itis|itic|osis|otic|iasis|oma|oid|ism|ist|ase|ose|ate|ite|ide|algia|emia|emic|uria|uric|penia|pnea|phagia|phasia"
    "|plasia|plegia|phonia|phobia|philia|phoria|praxia|plasty|pathy|pexy|rrhea|rrhage|rrhagia|rrhaphy|ectomy|otomy"
    "|ostomy|otome|gram|graph|graphy|scope|scopy|metry|meter|cyte|cele|lysis|lytic|cystic|cytic|genic|trophy|tropy"
    "|trophic|tropic|stasis|static|tonia|topia|topic"
)
_DERIVED = re.compile(r"(.{4,}?)(?:s|al|ally|ly|less|ness|like|ish)")
_SYLLABLE = re.compile(r"(?:[^aeiou]|[bcfgp][lr]|[dt]r|[cpt]h|s[cpt])[aeiouy]")
_LATIN = re.compile(r"(?:a|i|um|us|is|e|y)$")
_ENDING = re.compile(r"(?:[aeiouy]|[aeiou]?[stdrlmnc]|[aeiou]{2}[sdlnr]|[ts]?(?:i[cs]|ive|ion)|ing|ly|ae|ia|al+y)?s?")


def sounds(words: Sequence[str]) -> list[str]:
    """Respell lower-case words as they sound.

    Examples
    --------
    >>> sounds(["eczema", "excema", "asthma", "athsma"])
    ['eksema', 'eksema', 'asma', 'asma']
    """
    text = "\n".join(words)
    for pattern, sound in _SOUNDS:
        text = pattern.sub(sound, text)
    return text.split("\n") if words else []


def skeletons(spoken: Sequence[str]) -> list[str]:
    """Make the vowels of `sounds` alike, since writers guess those that are not stressed."""
    return _VOWELS.sub("a", "\n".join(spoken)).split("\n") if spoken else []


def other_numbers(word: str) -> list[str]:
    """Return what may be the regular plural of a singular, or the singular of a plural."""
    if word.endswith("ies"):
        return [word[:-3] + "y", word[:-1]]
    if word.endswith(("ches", "shes", "sses", "xes", "uses")):
        return [word[:-2], word[:-1]]
    if word.endswith(("ss", "us", "is", "x", "ch", "sh")):
        return [word + "es"]
    if word.endswith("s"):
        return [word[:-1]]
    return [word[:-1] + "ies" if word.endswith("y") and word[-2:-1] not in "aeou" else word + "s"]


def same_word(first: str, second: str) -> bool:
    """Whether two words differ only in number, in a Latin ending, or as British from American."""
    return _LATIN.sub("", stem(first)) == _LATIN.sub("", stem(second))


def same_stem(first: str, second: str) -> bool:
    """Whether two words differ only in their endings, as "pruritus" and "pruritic" do."""
    shared = Prefix.similarity(first, second)
    return shared >= 4 and any(
        all(_ENDING.fullmatch(word, cut) for word in (first, second)) for cut in range(shared, max(3, shared - 3), -1)
    )


def is_coined(word: str, near: str) -> bool:
    """Whether `word`, which no list holds, is built from known parts that make it differ from the real word `near`.

    Examples
    --------
    >>> is_coined("hypokeratotic", "hyperkeratotic"), is_coined("hyperkeratoic", "hyperkeratotic")
    (True, False)
    """
    start, end = Prefix.similarity(word, near), Postfix.similarity(word, near)
    return (
        any(_other_prefix(word[:-rest], near[:-rest], word[-rest:]) for rest in range(5, end + 1))
        or any(_SUFFIX.fullmatch(word, cut) and _SUFFIX.fullmatch(near, cut) for cut in range(3, start + 1))
        # The first half of a hyphenated word: "thrombo-embolic", "antero-lateral".
        or (word.endswith("o") and start == len(word) - 1 and len(near) <= len(word))
        # The adjective of a condition: "allodynic", "insomniac".
        or (near.endswith("ia") and word in (near[:-1] + "c", near + "c"))
        or _is_derived(word, near)
        or _is_compound(word, start)
    )


def _other_prefix(own: str, other: str, rest: str) -> bool:
    if _PREFIX.fullmatch(own) and _PREFIX.fullmatch(other):
        return True
    # The "a" that means "without": "aseptic" against "septic", but not "bdominal" against "abdominal".
    return {own, other} == {"a", ""} and len(rest) >= 6 and bool(_SYLLABLE.match(rest))


def _is_derived(word: str, near: str) -> bool:
    """Whether `word` is a real word with a regular ending, and `near` comes from another word: "dilutional"."""
    parts = _DERIVED.fullmatch(word)
    if not parts or near.startswith(parts[1][:-1]):
        return False
    return parts[1] in word_list("real" if len(parts[1]) >= 7 else "familiar")


def _is_compound(word: str, start: int) -> bool:
    """Whether `word` is a known prefix and a known rest: "eutopic" against "ectopic", "paraventral" against
    "paracentral". The two words part at `start`; a difference in the last letters is more likely a slip.
    """
    return any(
        _PREFIX.fullmatch(word, 0, cut) and (_SUFFIX.fullmatch(word, cut) or word[cut:] in word_list("familiar"))
        for cut in range(max(2, start - 2), min(len(word) - 4, 10))
    )
