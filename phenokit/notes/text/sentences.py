r"""Splitting notes into sentences, lines and list items.

`_starts_sentence` lists the rules in the order in which they are asked. Each rule is a function of

- `page`, the records of ``layout.PLACE``,
- `at`, the place of the token that may start a sentence, and, if it needs it,
- `so_far`, the record of `_SO_FAR` that describes the sentence and the line before that token.

In the examples ¦ marks the start of a sentence and \n a line break. tests/notes/text/sentences.txt has lines for each
rule. The rules stay in this file because numba recompiles a cached kernel only when the kernel's own file changes.
"""

from dataclasses import dataclass

import numpy as np

from phenokit.core.jit import helper, kernel
from phenokit.notes.text.labels import mark_labels
from phenokit.notes.text.layout import (
    ABBREVIATION,
    ANSWER,
    BOX,
    BULLET,
    CLOSER,
    COLON,
    COMMA,
    DASH,
    HEADER,
    HONORIFIC,
    INSIDE,
    LINKING,
    PERIOD,
    PLUS,
    RESUMING,
    STOP,
    UNFINISHED,
    Page,
    is_answer,
    is_dangling,
    past_rule_line,
)
from phenokit.notes.text.lead_ins import START, find_lead_ins
from phenokit.notes.text.spans import Spans, ranges
from phenokit.notes.text.tokens import BLANK, GLUED, LINE, NOTE, SPACE, WIDE
from phenokit.notes.text.words import ALPHA, DIGIT, IN_CONCEPT, LETTER, LOWER, SPACED, UPPER, is_title

# ConText compares all pairs of cues, so a run of text with no sentence end is cut after this many tokens.
LONGEST_SENTENCE = 400
# A line of this many characters may have been wrapped: if a period is to come, if it began a sentence, and in any case.
_WRAPPED_PROSE, _WRAPPED_SENTENCE, _WRAPPED = 15, 25, 50
_LOOKAHEAD = 60  # tokens searched for that period
_MOST_ITEM_DIGITS = 2  # "120." is a measurement, not the number of an item
_COLUMN_GAP = 4  # spaces, or one tab

_SO_FAR = np.dtype(
    [
        ("first", np.int64),  # the place at which the sentence started
        ("line", np.int64),  # the place at which the line started
        ("numbered", np.bool_),  # the latest line, item or label opened with a number such as "1."
        ("dashed", np.bool_),  # it opened with a dash
        ("signed", np.bool_),  # the line is one of a list of "+cough" and "-fever"
    ],
    align=True,
)


@dataclass(frozen=True)
class Sentences:
    """The tokens at which each sentence starts and stops, and the sentence that leads into it, or -1."""

    first: np.ndarray
    stop: np.ndarray
    lead: np.ndarray


def split(page: Page, headers: Spans, whole: Spans) -> Sentences:
    """Split before each of `headers`, never inside one of `whole`, and elsewhere as the layout says."""
    opens = page.records["opens"]
    opens[page.place[headers.first]] = HEADER
    for spans in (headers, whole):
        opens[page.place[ranges(spans.first + 1, spans.stop)[1]]] = INSIDE
    mark_labels(page.records, page.place)

    starts = np.empty(len(page.place), START)
    starts = starts[: _find_starts(page.records, page.place, np.zeros(1, _SO_FAR), starts)]
    lead = np.empty(len(starts), np.int64)
    find_lead_ins(page.records, starts, lead)
    first = starts["token"].copy()
    return Sentences(first, np.append(first[1:], len(page.place)), lead)


@kernel()
def _find_starts(page: np.ndarray, place: np.ndarray, state: np.ndarray, starts: np.ndarray) -> int:
    """Fill `starts`, and return how many there are."""
    so_far, count = state[0], 0
    for token in range(len(place)):
        at = place[token]
        here = page[at]
        if _is_running_text(page, at, so_far):
            continue
        if here.opens != INSIDE and _starts_sentence(page, at, so_far):
            start = starts[count]
            start.token, start.at = token, at
            start.has_marker = _is_list_marker(page, at, so_far)
            start.follows_stop = _follows_stop(page, at, so_far)
            start.follows_answer = _follows_answer(page, at, so_far)
            if start.has_marker or here.gap >= LINE or here.opens:
                so_far.numbered, so_far.dashed = _is_item_number(page, at, so_far), _is_item_dash(page, at, so_far)
            so_far.first = at
            count += 1
        if here.gap >= LINE:
            if here.opens != INSIDE:
                so_far.signed = _is_sign(page, at) and (here.role & PLUS or _continues_signs(page, at, so_far))
            so_far.line = at
    return count


@helper
def _is_running_text(page: np.ndarray, at: int, so_far: np.record) -> bool:
    """Two plain words with one space between them. That is most of a note, and for speed no rule is asked there."""
    here, before = page[at], page[at - 1]
    words = here.looks & before.looks & ALPHA and here.gap <= SPACE
    # A user's word lists may make a mark of a word, such as the bullet "o".
    marks = here.role & (BULLET | DASH) or before.role & (PERIOD | STOP | CLOSER)
    return words and not marks and not here.opens and not _is_overlong(at, so_far)


@helper
def _starts_sentence(page: np.ndarray, at: int, so_far: np.record) -> bool:
    """Tell whether a sentence starts at a place. The first group of rules that has an answer decides."""
    # What ends a sentence anywhere.
    if (
        _opens_header_or_label(page, at)
        or _follows_blank_line(page, at, so_far)
        or _borders_rule_line(page, at, so_far)
        or _follows_stop(page, at, so_far)
        or _is_list_marker(page, at, so_far)
        or _is_overlong(at, so_far)
    ):
        return True
    if page[at].gap <= SPACE:
        return False

    # What carries a sentence over a line break, or over the wide gap that a flattened line break leaves.
    if _answers(page, at) or _continues_signs(page, at, so_far) or _resumes(page, at):
        return False
    if page[at - 1].role & COLON:
        return _is_line_under_colon(page, at)
    if _follows_unfinished(page, at):
        return _follows_answer(page, at, so_far) or _follows_stop_and_comma(page, at)

    # Otherwise a wide gap needs a reason to end the sentence, and a line break a reason not to.
    if page[at].gap == WIDE:
        return _is_capitalised_after_gap(page, at)
    return not (_has_hanging_indent(page, at, so_far) or _is_wrapped(page, at, so_far))


# Headers, paragraphs and length


@helper
def _opens_header_or_label(page: np.ndarray, at: int) -> bool:
    """What headers.py or labels.py found: "Lungs: clear ¦Skin: dry"."""
    return page[at].opens != 0


@helper
def _follows_blank_line(page: np.ndarray, at: int, so_far: np.record) -> bool:
    r"""A new paragraph or note: "no fever\n\n¦rash on arms"."""
    return page[at].gap >= BLANK and not _is_doubled_line_break(page, at, so_far)


@helper
def _is_doubled_line_break(page: np.ndarray, at: int, so_far: np.record) -> bool:
    r"""Some exports double every line break, also in the middle of a sentence: "No sign of\n\nrash"."""
    if page[at].gap != BLANK or _follows_answer(page, at, so_far):
        return False
    dangling, lower = is_dangling(page[at - 1].role), page[at].looks & LOWER
    full_line = _line_width(page, at, so_far) >= _WRAPPED and not page[so_far.first].looks & LOWER
    return (dangling and lower) or (full_line and (dangling or lower))


@helper
def _borders_rule_line(page: np.ndarray, at: int, so_far: np.record) -> bool:
    r"""A line drawn across the page stands alone: "no fever\n¦=====\n¦rash on arms"."""
    return page[at].gap >= LINE and (past_rule_line(page, at) > at or past_rule_line(page, so_far.line) == at)


@helper
def _is_overlong(at: int, so_far: np.record) -> bool:
    """The sentence has reached LONGEST_SENTENCE tokens."""
    return at - so_far.first >= LONGEST_SENTENCE


# Periods, question marks and exclamation marks


@helper
def _follows_stop(page: np.ndarray, at: int, so_far: np.record) -> bool:
    """A mark that ends a sentence, with any bracket or quote that closes after it: "(No fever.) ¦Has a rash"."""
    mark = at - 2 if page[at - 1].role & CLOSER and page[at - 1].gap == GLUED else at - 1
    if not page[mark].role & (PERIOD | STOP) or page[mark].gap == NOTE:
        return False
    if _is_trailing_mark(page, at) or _follows_item_number(at, so_far):
        return False
    if page[mark].role & STOP:
        return _question_ends(page, at, mark)
    return _period_ends(page, at, mark - 1)


@helper
def _is_trailing_mark(page: np.ndarray, at: int) -> bool:
    """More punctuation of the sentence that is ending: "Really?! ¦Yes it is"."""
    role = page[at].role
    return role & (PERIOD | STOP | CLOSER) or (role & COMMA and page[at + 1].gap > SPACE)


@helper
def _follows_item_number(at: int, so_far: np.record) -> bool:
    """The period of an item's number ends nothing: "1. Asthma"."""
    return so_far.numbered and at == so_far.first + 2


@helper
def _question_ends(page: np.ndarray, at: int, mark: int) -> bool:
    """As in "Any fever? ¦She is unsure", but not before an answer or for uncertainty: "eczema? vs psoriasis"."""
    return page[mark].gap == GLUED and not page[at].looks & LOWER and not _answers(page, at)


@helper
def _period_ends(page: np.ndarray, at: int, word: int) -> bool:
    """The period after `word`: "No fever. ¦has a rash", but not in "Dr. Lee", "neg. for", "Asthma .... No" or "1.5"."""
    here, role = page[at], page[word].role
    if role & HONORIFIC and not page[word].looks & UPPER:
        return False
    if (here.role & RESUMING and here.looks & LOWER) or (role & PERIOD and _answers(page, at)):
        return False
    is_initial = page[word].looks & LETTER and not page[word - 1].role & LINKING
    if is_initial or role & (ABBREVIATION | HONORIFIC):
        return _abbreviation_ends(page, at)
    return here.gap > GLUED or not here.looks & DIGIT


@helper
def _abbreviation_ends(page: np.ndarray, at: int) -> bool:
    """After an abbreviation only a capital shows the end: "Use prn. ¦Return soon", but "approx. two weeks"."""
    here = page[at]
    set_off = is_title(here.looks) or (here.gap >= WIDE and not here.looks & LOWER)
    return set_off and here.gap > GLUED and not here.role & COMMA


# Lists


@helper
def _is_list_marker(page: np.ndarray, at: int, so_far: np.record) -> bool:
    """Whatever opens an item of a list."""
    return _is_item_number(page, at, so_far) or _is_item_dash(page, at, so_far) or _is_bullet_or_box(page, at)


@helper
def _is_item_number(page: np.ndarray, at: int, so_far: np.record) -> bool:
    """A number that opens an item: "Problems: ¦1. asthma ¦2) eczema", but not "1.5 mg" or "a score of 2. ¦She"."""
    here, mark, after = page[at], page[at + 1], page[at + 2]
    if not here.looks & DIGIT or here.end - here.start > _MOST_ITEM_DIGITS or here.gap == GLUED:
        return False
    if mark.gap != GLUED or not mark.role & (PERIOD | CLOSER) or (after.gap == GLUED and after.looks & DIGIT):
        return False
    before = page[at - 1].role
    set_off = here.gap >= LINE or (here.gap == WIDE and not before & UNFINISHED)
    return set_off or before & (COLON | PERIOD) or so_far.numbered


@helper
def _is_item_dash(page: np.ndarray, at: int, so_far: np.record) -> bool:
    """A dash that opens a line or, within one, follows a colon or another such item: "Denies: ¦- fever ¦- rash"."""
    here, before = page[at], page[at - 1].role
    if not here.role & DASH or _answers(page, at) or _continues_signs(page, at, so_far):
        return False
    if here.gap >= LINE:
        return True
    in_list = here.gap == WIDE if before & COMMA else so_far.dashed or before & COLON
    return in_list and here.gap > GLUED and here.looks & SPACED


@helper
def _is_bullet_or_box(page: np.ndarray, at: int) -> bool:
    r"""A bullet, or a check box that opens a line: "[x] asthma\n¦[ ] eczema". The box of an answer is neither."""
    here = page[at]
    is_box = here.role & BOX and not here.looks & ALPHA and page[at + 1].role & (BOX | PLUS | DASH)
    return (here.role & BULLET or (is_box and here.gap >= LINE)) and not (here.role & BOX and _answers(page, at))


@helper
def _is_sign(page: np.ndarray, at: int) -> bool:
    """A plus or minus written against the next word: "+cough"."""
    return page[at].role & (PLUS | DASH) and not page[at].looks & SPACED


@helper
def _continues_signs(page: np.ndarray, at: int, so_far: np.record) -> bool:
    r"""Signed lines stay together, so that the plus shows the minus to be no bullet: "+cough\n-fever"."""
    if page[at].gap != LINE or not _is_sign(page, at):
        return False
    return so_far.signed or (page[at].role & PLUS and page[so_far.line].role & DASH)


# Questions and answers


@helper
def _answers(page: np.ndarray, at: int) -> bool:
    r"""An answer stays with its question: "Asthma\nNo"."""
    return not page[at].opens and is_answer(page, at)


@helper
def _follows_answer(page: np.ndarray, at: int, so_far: np.record) -> bool:
    r"""A "no" that answers is finished, though one in prose is not: "Asthma: no\n¦eczema since May"."""
    here, answer, question = page[at], page[at - 1], page[at - 2]
    in_column = answer.gap == WIDE and question.looks & ALPHA
    if not answer.role & ANSWER or not (in_column or question.role & (COLON | BOX | DASH | STOP)):
        return False
    # Unless the line was wrapped there: "... Skin: No\nrash or ulcers."
    may_be_wrapped = here.looks & LOWER and here.gap >= WIDE and not (in_column or page[at - 3].looks & IN_CONCEPT)
    return not (may_be_wrapped and _is_wrapped(page, at, so_far))


# Line breaks and wide gaps


@helper
def _resumes(page: np.ndarray, at: int) -> bool:
    r"""A word that cannot open a sentence: "no fever\nor rash"."""
    return page[at].role & RESUMING and not is_title(page[at].looks)


@helper
def _is_line_under_colon(page: np.ndarray, at: int) -> bool:
    r"""The line under a colon is an item, "Denies:\n¦fever", and what stands beside it is not: "Denies:   fever"."""
    return page[at].gap == LINE


@helper
def _follows_unfinished(page: np.ndarray, at: int) -> bool:
    r"""A word, comma or hyphen that cannot close a sentence: "no sign of\nLyme disease"."""
    before = page[at - 1]
    return before.role & UNFINISHED or (before.role & DASH and before.gap == GLUED)


@helper
def _follows_stop_and_comma(page: np.ndarray, at: int) -> bool:
    """A comma that an export wrote for a line break, after the end of a sentence: "No fever.,¦rash on arms"."""
    comma = page[at - 1]
    return comma.role & COMMA and comma.end == page[at].start and page[at - 2].role & (PERIOD | STOP)


@helper
def _is_capitalised_after_gap(page: np.ndarray, at: int) -> bool:
    """A capital after a gap: "no fever  ¦Rash". A word all in capitals needs a wider one: "no fever    ¦COPD"."""
    here = page[at]
    return is_title(here.looks) or (here.looks & UPPER and here.indent >= _COLUMN_GAP)


@helper
def _has_hanging_indent(page: np.ndarray, at: int, so_far: np.record) -> bool:
    r"""One more line under an indented second line: "No sign of\n  Lyme disease\n  Graves disease"."""
    first, line = page[so_far.first], page[so_far.line]
    return so_far.line > so_far.first and first.indent < line.indent == page[at].indent


@helper
def _is_wrapped(page: np.ndarray, at: int, so_far: np.record) -> bool:
    r"""A line that was too long for the page: "She has never had any skin\ntrouble"."""
    width, lower = _line_width(page, at, so_far), page[at].looks & LOWER
    if is_title(page[at].looks) or width < _WRAPPED_PROSE:
        return False
    if width >= _WRAPPED or so_far.line > so_far.first:
        return True
    if lower and width >= _WRAPPED_SENTENCE and not page[so_far.first].looks & LOWER:
        return True
    return (lower or width >= _WRAPPED_SENTENCE) and _period_comes(page, at)


@helper
def _period_comes(page: np.ndarray, at: int) -> bool:
    r"""Prose ends in a period, and the lines of a list seldom do: "never had any skin\ntrouble."."""
    for ahead in range(at + 1, at + _LOOKAHEAD):
        there = page[ahead]
        if there.gap >= BLANK or there.role & (COLON | BULLET) or (there.gap == LINE and not there.looks & LOWER):
            break
        if there.role & PERIOD and page[ahead + 1].gap > GLUED:
            return True
    return False


@helper
def _line_width(page: np.ndarray, at: int, so_far: np.record) -> int:
    """Return the number of characters in the line up to a place."""
    return page[at - 1].end - page[so_far.line].start
