"""Finding labels, such as "Skin:" in "Lungs: clear Skin: no rash". Each starts a sentence."""

import numpy as np

from phenokit.core.jit import helper, kernel
from phenokit.notes.text.layout import (
    ANSWER,
    BOX,
    BULLET,
    COLON,
    COMMA,
    DASH,
    HEADER,
    LABEL,
    LINKING,
    UNFINISHED,
    is_answer,
    is_reply,
)
from phenokit.notes.text.tokens import GLUED, LINE, WIDE
from phenokit.notes.text.words import ALPHA, LOWER, TITLE, UPPER

_LONGEST_LABEL = 6  # words
_LONGEST_IN_SMALL_LETTERS = 3  # more words than this are prose, unless capitals show them to be a label
_NONE = -1


@kernel()
def mark_labels(page: np.ndarray, place: np.ndarray) -> None:
    """Set ``opens`` to LABEL where the label before each colon starts."""
    for colon in place:
        if not page[colon].role & COLON or page[colon - 1].opens == HEADER:
            continue
        start = _label_start(page, colon)
        if start == _NONE or page[start].opens:
            continue
        if not (is_reply(page, start) and is_answer(page, start)):  # "Asthma? A: No" stays together
            page[start].opens = LABEL


@helper
def _label_start(page: np.ndarray, colon: int) -> int:
    """Return where the label before a colon starts, if it has one."""
    if page[colon].gap >= LINE or not page[colon - 1].looks & ALPHA:
        return _NONE
    start = _walk_back(page, colon)
    if start != _NONE and page[start].gap < WIDE and _is_within_sentence(page, start, colon):
        return _NONE
    return start


@helper
def _walk_back(page: np.ndarray, colon: int) -> int:
    """Return the start of the line if it is a few words before the colon, or else that of the capitalised words."""
    at, start, capitalised = colon - 1, _NONE, True
    while page[at].looks & ALPHA or page[at].role & (LINKING | DASH):
        if colon - at > _LONGEST_LABEL:
            # In a long run of capitals only the last word is surely the label.
            return colon - 1 if start != _NONE and page[start].looks & UPPER else start
        if _is_value_of_earlier_label(page, at):
            break
        if page[at].looks & (TITLE | UPPER):
            start = at if capitalised else start
        elif start != _NONE and not page[at].role & LINKING:
            capitalised = False
        if page[at].gap >= WIDE:
            return start if _line_is_prose(page, at, colon) else at
        at -= 1
    return start


@helper
def _is_value_of_earlier_label(page: np.ndarray, at: int) -> bool:
    """The "No" of "Fever: No Cough: Yes"."""
    return page[at].role & ANSWER and page[at].gap < WIDE and page[at - 1].role & COLON


@helper
def _line_is_prose(page: np.ndarray, line: int, colon: int) -> bool:
    """A line that carries a sentence on to a colon: "She has had none of", then "the following:"."""
    if page[line - 1].role & UNFINISHED and not page[line].looks & TITLE:
        return True
    long = colon - line > _LONGEST_IN_SMALL_LETTERS
    return page[line].looks & LOWER and (page[line].gap == WIDE or long or page[colon - 1].role & UNFINISHED)


@helper
def _is_within_sentence(page: np.ndarray, start: int, colon: int) -> bool:
    """Capitalised words in mid-line that belong with what is around them: "no sign of Lyme disease: ..."."""
    before, last = page[start - 1], page[colon - 1]
    tied = (page[start].gap == GLUED or before.role & (UNFINISHED | BULLET | DASH | BOX)) and not before.role & COMMA
    prose = colon - start > _LONGEST_IN_SMALL_LETTERS and not last.looks & (TITLE | UPPER)
    return tied or prose or last.role & UNFINISHED
