"""Abbreviations that a note defines for itself, found by scispaCy's detector."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from spacy.tokens import Doc

from phenokit.core.errors import InputError
from phenokit.notes.language import blank

# scispaCy's component tokenizes a whole text and pairs every opening bracket with every later closing one. Its two
# steps are given one pair of brackets at a time instead.
_BRACKETS = re.compile(r"\([^()]{2,120}\)")
_LOOK_BACK = 200
_CLAUSE = re.compile(r"[.;:!?]\s|\n\s*\n|[()]")
_CAPITALS = re.compile(r"[A-Z].*[A-Z\d]")
_WORD = re.compile(r"\w+")
_MOST_WORDS = 200_000


class Abbreviations:
    """Find each use of a short form that its note defines: "atopic dermatitis (AD)", or "AD (atopic dermatitis)".

    Raises
    ------
    InputError
        If the ``scispacy`` extra is not installed.
    """

    def __init__(self) -> None:
        try:
            from scispacy import abbreviation
        except ImportError:
            raise InputError(
                "Abbreviations need scispaCy. On Python 3.11 or 3.12, in the clone, run: pip install '.[scispacy]'"
            ) from None
        self._detector = abbreviation
        self._nlp = blank()

    def __call__(self, texts: list[str]) -> Iterator[tuple[int, int, int, str]]:
        """Yield the note's position, the start and end of the short form, and its long form."""
        # spaCy never forgets a word, and a corpus never runs out of them.
        if len(self._nlp.vocab) > _MOST_WORDS:
            self._nlp = blank()
        for position, text in enumerate(texts):
            places: dict[str, list[int]] = {}
            meanings: dict[str, list[str]] = {}
            for place, short, long in self._definitions(text):
                places.setdefault(short, []).append(place)
                meanings.setdefault(short, []).append(long)
            if places:
                forms = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
                for use in re.finditer(rf"(?<!\w)({forms})s?(?!\w)", text):
                    # A short form that is defined twice has its latest meaning.
                    latest = max(bisect_right(places[use[1]], use.start()) - 1, 0)
                    yield position, use.start(), use.end(), meanings[use[1]][latest]

    def _definitions(self, text: str) -> Iterator[tuple[int, str, str]]:
        for brackets in _BRACKETS.finditer(text):
            before = _CLAUSE.split(text[max(brackets.start() - _LOOK_BACK, 0) : brackets.start()])[-1].split()
            inside = brackets[0][1:-1].split()
            if not before or not inside:
                continue
            if len(inside) == 1 and _CAPITALS.search(inside[0]):
                place, short, words = brackets.start(), inside[0], before
            elif _CAPITALS.search(before[-1]) and len(before[-1]) < 10:
                # The detector takes a long form in brackets only if it has four words, so it gets the usual order.
                place, short, words = text.rfind(before[-1], 0, brackets.start()), before[-1], inside
            else:
                continue
            if long := self._long_form(short, words):
                yield place, short.removesuffix("s"), long

    def _long_form(self, short: str, words: list[str]) -> str | None:
        lead = self._nlp.make_doc(" ".join(words))
        doc = Doc(
            self._nlp.vocab,
            [*(token.text for token in lead), "(", short, ")"],
            [*(bool(token.whitespace_) for token in lead), False, False, False],
        )
        for candidates in self._detector.filter_matches([(0, len(lead) + 1, len(lead) + 2)], doc):
            _, long = self._detector.find_abbreviation(*candidates)
            if long and _defines(short.lower(), _WORD.findall(long.text.lower())):
                return str(long.text)
        return None


def _defines(short: str, words: list[str]) -> bool:
    """Rule out "asthma attacks (ASTHMA)", and "onset of blurred vision (OU)", where the last word gives no letter."""
    return short not in words and (words[-1][0] in short or short[-1] in words[-1])
