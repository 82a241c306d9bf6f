"""Ages and durations that are written with a number."""

import re

import numpy as np

from phenokit.notes.attributes.clauses import BEGUN, LEADS, NUMERAL, NUMERALS, Clauses
from phenokit.notes.text.spans import Spans
from phenokit.notes.text.tokens import Tokens

_WINDOW, _OLDEST, _CHRONIC_YEARS = 14, 110, 0.5
_YEARS = {"y": 1, "m": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25}
_ABOUT = r"(?:(?:about|around|approximately|approx\.?|roughly|only|just|over|more\sthan|at\sleast|nearly|~)\s?)?"
_NUMBER = rf"(?P<n>\d{{1,3}}(?:\.\d+)?(?![\d/:%]|[.,]\d)|(?:{'|'.join(NUMERALS)})\b)(?:\s?(?:-|to|or)\s?\d\d?(?!\d))?"
_UNIT = r"[\s-]?(?P<unit>y(?:ears?|rs?|/?o)?|mo(?:nths?|s)?|w(?:eeks?|ks?)|days?)\b"
_FROM = r"(?:at|since|from|by|before|around)\s"
_NOT_AN_AGE = r"(?!\s?(?:ago|of\s(?:gest|preg|treat|ther)|gest|preg|post|after|follow|later|prior|before|into))"
_ALONE = r"(?=\s?(?:[.,;)]|$|and\b|but\b))"
# Each form: whether it gives an age, whether a verb such as "began" must come before it, and its pattern.
_FORMS = [
    (is_age, needs_verb, re.compile(pattern))
    for is_age, needs_verb, pattern in [
        (
            True,
            False,
            rf"(?:{_FROM}|(?:onset|dx|diagnosed):?\s){_ABOUT}(?:the\s)?aged?(?:\sof)?\s{_ABOUT}{_NUMBER}(?:{_UNIT})?",
        ),
        (True, False, rf"{_FROM}{_ABOUT}{_NUMBER}(?:{_UNIT})(?:[\s-]old|\sof\s(?:age|life)|(?<=[y/]o))"),
        (
            True,
            False,
            rf"(?:since|when)\s(?:s?he|i|they|(?:the\s)?patient|pt)\s(?:was|were)\s{_ABOUT}{_NUMBER}(?:{_UNIT}{_NOT_AN_AGE}|{_ALONE})",
        ),
        (True, True, rf"(?:at|around)\s{_ABOUT}{_NUMBER}(?:{_UNIT}{_NOT_AN_AGE}|{_ALONE})"),
        (False, False, rf"(?:for|x|over)\s?(?:the\s)?(?:past\s|last\s)?{_ABOUT}{_NUMBER}\+?{_UNIT}"),
    ]
]


def read_time(text: str, after_verb: bool) -> tuple[int, float] | None:
    """Read the phrase that opens `text`. Return its length and the age in years, or NaN for a chronic duration.

    Examples
    --------
    >>> read_time("at 18 months, on the cheeks", after_verb=True)
    (12, 1.5)
    >>> read_time("for 3 days", after_verb=False)
    """
    squeezed = " ".join(text.lower().split())
    for is_age, needs_verb, pattern in _FORMS:
        if (after_verb or not needs_verb) and (match := pattern.match(squeezed)):
            number = NUMERALS.index(match["n"]) if match["n"] in NUMERALS else float(match["n"])
            years = number * _YEARS[(match["unit"] or "y")[0]]
            length = match.end() + len(text) - len(squeezed)
            if not is_age:
                return (length, np.nan) if years >= _CHRONIC_YEARS else None
            # "Before age 2" must compare as less than 2.
            return (length, max(years - squeezed.startswith("before") / 12, 0)) if years <= _OLDEST else None
    return None


def find_times(tokens: Tokens, clauses: Clauses) -> tuple[Spans, np.ndarray]:
    """Return the phrases in `clauses` that give an age or a long duration, and each one's age or NaN."""
    first = np.flatnonzero(clauses.role & LEADS)
    first = first[clauses.count(NUMERAL, first, first + 7) > 0]
    stop = np.minimum(first + _WINDOW, clauses.unit.searchsorted(clauses.unit[first], "right") - 1)
    begun = clauses.count(BEGUN, np.maximum(first - 8, clauses.unit.searchsorted(clauses.unit[first])), first) > 0
    texts = tokens.text(clauses.token[first], clauses.token[stop - 1] + 1).to_pylist()
    read = [(at, *time) for at, time in enumerate(map(read_time, texts, begun.tolist())) if time]
    which, length, age = np.array(read, float).reshape(-1, 3).T
    first, stop = first[which.astype(int)], stop[which.astype(int)]
    window = first[:, None] + np.arange(_WINDOW)
    ends = tokens.end[clauses.token.take(window, mode="clip")] - tokens.start[clauses.token[first], None]
    stop = first + ((ends <= length[:, None]) & (window < stop[:, None])).sum(axis=1)
    # "Onset at age 3" and "at around age 3" are each read twice.
    fresh = first >= np.maximum.accumulate(np.append(0, stop))[:-1]
    return Spans(first, stop, np.arange(len(first)))[fresh], age[fresh]
