r"""Telling a section's title that is laid out as a header from the same words in a sentence.

What follows the title chooses the rule: a colon, a dash, the end of the line, a comma, or more text. In the examples
\n is a line break. tests/notes/text/sections.txt has lines for each rule.
"""

import numpy as np

from phenokit.core.jit import helper, kernel
from phenokit.notes.text.layout import BOX, BULLET, CLOSER, COLON, COMMA, DASH, PERIOD, is_dangling
from phenokit.notes.text.tokens import BLANK, GLUED, LINE, SPACE, WIDE
from phenokit.notes.text.words import ALPHA, DIGIT, IN_CONCEPT, LOWER, PUNCT, TITLE, UPPER, is_title

# A match of a section rule.
TITLE_MATCH = np.dtype(
    [
        ("first", np.int64),  # the places of its first and last token
        ("last", np.int64),
        ("sets_no_flags", np.bool_),  # taking it for a header does little harm, so it needs less to show it
    ],
    align=True,
)
_LONGEST_ABBREVIATION = 7  # characters; "PMH" is in capitals wherever it stands, and "ALLERGIES" is not


@kernel()
def check_titles(page: np.ndarray, titles: np.ndarray, is_header: np.ndarray) -> None:
    """Fill `is_header` for each of `titles`."""
    for position in range(len(titles)):
        is_header[position] = _is_header(page, titles[position])


@helper
def _is_header(page: np.ndarray, title: np.record) -> bool:
    after = page[title.last + 1]
    if page[title.last].role & COLON or (after.role & COLON and after.gap < LINE):
        return _is_header_with_colon(page, title)
    if after.role & DASH and GLUED < after.gap < LINE:
        return _is_header_with_dash(page, title)
    if after.gap >= LINE or (after.gap == WIDE and not after.looks & LOWER):
        return _is_capitalised_line(page, title) or _is_line_of_its_own(page, title)
    if after.role & COMMA:
        return _is_header_with_comma(page, title)
    return _is_framed(page, title) or _is_run_in_capitals(page, title)


# The rules


@helper
def _is_header_with_colon(page: np.ndarray, title: np.record) -> bool:
    """As in "Family history: asthma", unless it only ends a phrase: "reviewed her family history: asthma"."""
    before = page[title.first - 1]
    return (
        _opens_sentence(page, title)
        or _follows_mark(page, title)
        or _stands_out(page, title)
        or (title.sets_no_flags and not _carries_on(page, title) and not before.looks & IN_CONCEPT)
        or (_in_capitals(page, title) and before.role & COMMA)
    )


@helper
def _is_header_with_dash(page: np.ndarray, title: np.record) -> bool:
    """As in "FH - asthma"."""
    return _opens_sentence(page, title) and (_is_capitalised(page, title) or page[title.first].gap >= LINE)


@helper
def _is_capitalised_line(page: np.ndarray, title: np.record) -> bool:
    """A line such as "Plan", "## Plan" or "1. Plan", but not the list items "- Allergies" and "• Allergies"."""
    before = page[title.first - 1]
    is_item = before.role & DASH or (before.role & BULLET and before.gap != GLUED)
    set_off = _opens_line(page, title) or (_follows_mark(page, title) and not is_item)
    return set_off and _is_capitalised(page, title) and not _is_wrapped_word(page, title)


@helper
def _is_line_of_its_own(page: np.ndarray, title: np.record) -> bool:
    r"""In any case, several words alone on a line, or one beside a blank line: "family history\nasthma"."""
    above, below = page[title.first].gap, page[title.last + 1].gap
    alone = above >= LINE and below >= LINE and _opens_line(page, title)
    return alone and (title.last > title.first or above >= BLANK or below >= BLANK)


@helper
def _is_header_with_comma(page: np.ndarray, title: np.record) -> bool:
    """A comma that an export wrote for a line break: "Family History,Asthma"."""
    gap = page[title.last + 2].gap
    line_break = gap == WIDE or (gap == GLUED and _in_capitals(page, title))
    return line_break and _is_capitalised(page, title) and _opens_sentence(page, title)


@helper
def _is_framed(page: np.ndarray, title: np.record) -> bool:
    """Marks of one kind on both sides: "**Family History** asthma", but not a bracket in a phrase: "embolism (PE)"."""
    before, after = page[title.first - 1], page[title.last + 1]
    if after.role & CLOSER and before.gap <= SPACE and page[title.first - 2].looks & (ALPHA | DIGIT):
        return False
    framed = before.role & after.role & (DASH | BOX) and after.gap == GLUED
    return framed and _follows_mark(page, title) and _is_capitalised(page, title)


@helper
def _is_run_in_capitals(page: np.ndarray, title: np.record) -> bool:
    """Capitals, and then text that is not in capitals: "FAMILY HISTORY Asthma in her mother"."""
    first, after = page[title.first], page[title.last + 1]
    if not _in_capitals(page, title):
        return False
    if is_title(after.looks) and (title.last > title.first or _opens_sentence(page, title)):
        return True
    spelled_out = page[title.last].end - first.start > _LONGEST_ABBREVIATION
    return spelled_out and after.looks & LOWER and not _carries_on(page, title) and not first.looks & IN_CONCEPT


# What the rules look at


@helper
def _is_capitalised(page: np.ndarray, title: np.record) -> bool:
    return not page[title.first].looks & LOWER


@helper
def _in_capitals(page: np.ndarray, title: np.record) -> bool:
    return page[title.first].looks & page[title.last].looks & UPPER


@helper
def _stands_out(page: np.ndarray, title: np.record) -> bool:
    """With line breaks lost, capitals may be all that sets a title off: "feels well Allergies: none"."""
    like_word_before = page[title.first - 1].looks & page[title.first].looks & (TITLE | UPPER)
    return _is_capitalised(page, title) and (title.last > title.first or not like_word_before)


@helper
def _carries_on(page: np.ndarray, title: np.record) -> bool:
    r"""The words before it need it: "She has no\nfamily history"."""
    return is_dangling(page[title.first - 1].role) and page[title.first].gap < BLANK


@helper
def _opens_line(page: np.ndarray, title: np.record) -> bool:
    return page[title.first].gap >= WIDE and not _carries_on(page, title)


@helper
def _opens_sentence(page: np.ndarray, title: np.record) -> bool:
    return _opens_line(page, title) or page[title.first - 1].role & (PERIOD | COLON | BULLET)


@helper
def _follows_mark(page: np.ndarray, title: np.record) -> bool:
    before = page[title.first - 1]
    return before.looks & PUNCT and not before.role & (COMMA | CLOSER)


@helper
def _is_wrapped_word(page: np.ndarray, title: np.record) -> bool:
    r"""The first word of a sentence may fall at the end of a wrapped line: "She is well. Family\nhistory was"."""
    first, after = page[title.first], page[title.last + 1]
    wraps = first.gap < LINE <= after.gap and after.looks & LOWER and not _in_capitals(page, title)
    return wraps and page[title.first - 1].role & (PERIOD | COLON) and not page[title.first - 2].looks & DIGIT
