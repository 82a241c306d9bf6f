"""The layout of notes: what each token looks like, what role it plays, and the white space before it.

The rules for sentences and sections look a few tokens ahead and behind. A `Page` therefore sets notes apart by empty
places, so that what they find never depends on the notes that happen to share a batch.
"""

from dataclasses import dataclass

import numpy as np

from phenokit.core.jit import helper, kernel
from phenokit.notes.match.lexicon import Words
from phenokit.notes.match.patterns import Vocabulary
from phenokit.notes.text.tokens import BLANK, GLUED, LINE, NOTE, SPACE, WIDE, Tokens
from phenokit.notes.text.words import ALPHA, DIGIT, LETTER, LOWER, is_title

# A token's role: which of these lists in dictionaries/rules/words.json hold it.
_MARKS = ("period", "stop", "colon", "comma", "dash", "plus", "bullet", "box", "closer")
_WORDS = ("abbreviation", "title", "unfinished", "resuming", "answer", "linking", "ruling", "blank_mark")
PERIOD, STOP, COLON, COMMA, DASH, PLUS, BULLET, BOX, CLOSER = (1 << bit for bit in range(9))
ABBREVIATION, HONORIFIC, UNFINISHED, RESUMING, ANSWER, LINKING, RULING, BLANK_MARK = (1 << bit for bit in range(9, 17))

# What a token opens: a label such as "Skin:", a section header, or nothing because it is INSIDE a header or concept.
LABEL, HEADER, INSIDE = 1, 2, 3

# What a rule knows about a place, as ``page[at].gap`` and so on. The place before it is ``page[at - 1]``.
PLACE = np.dtype(
    [
        ("start", np.int32),  # in code points, within the note
        ("end", np.int32),
        ("role", np.int32),  # the bits above
        ("looks", np.int16),  # the bits of words.py, such as LOWER, DIGIT and IN_CONCEPT
        ("indent", np.int16),  # the spaces before it on its line
        ("gap", np.int8),  # the white space before it: GLUED < SPACE < WIDE < LINE < BLANK < NOTE
        ("opens", np.int8),  # LABEL, HEADER, INSIDE or 0; `sentences.split` fills it in
    ],
    align=True,
)

_PLACES_BETWEEN_NOTES = 6  # further than any rule looks without minding the gaps
_MOST_MARKS_BEFORE_ANSWER = 4  # as in "- [x] Yes"
_SHORTEST_RULE_LINE = 3  # marks
_SHORTEST_RULE_IN_TEXT = 5  # marks; fewer stand for a dash
_LONGEST_BLANK = 6  # marks that stand for missing words: "Smoker ______", "Dr. *****"
_LONGEST_ROW_NAME = 4  # tokens before the marks that lead the eye along a row: "Maternal aunt ------ Asthma"


@dataclass(frozen=True)
class Page:
    """The tokens of a batch of notes, laid out in a row of places.

    Attributes
    ----------
    place : ndarray
        The place of each token.
    records : ndarray of PLACE
        What stands at each place; the rules call it `page`. A place between notes has the gap NOTE and no role.
    """

    place: np.ndarray
    records: np.ndarray

    @classmethod
    def of(cls, tokens: Tokens, words: Words, roles: np.ndarray) -> "Page":
        """Lay tokens out, given what `layout_roles` returned."""
        place = np.arange(len(tokens)) + _PLACES_BETWEEN_NOTES * (tokens.note + 1)
        records = np.zeros(place[-1] + 1 + _PLACES_BETWEEN_NOTES, PLACE)
        records["gap"] = NOTE
        _fill(records, place, tokens.gap, words.cue, roles, words.shape, tokens.indent, tokens.start, tokens.end)
        return cls(place, records)


def layout_roles(vocabulary: Vocabulary) -> np.ndarray:
    """Return the role of each word id."""
    lists = [vocabulary.words(name) for name in (*_MARKS, *_WORDS)]
    roles = np.zeros(len(vocabulary.ids), np.int32)
    for bit, words in enumerate(lists):
        roles[words] |= 1 << bit
    return roles


@kernel()
def _fill(
    page: np.ndarray,
    place: np.ndarray,
    gap: np.ndarray,
    word: np.ndarray,
    roles: np.ndarray,
    shape: np.ndarray,
    indent: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
) -> None:
    for token in range(len(place)):
        at = place[token]
        here, before = page[at], page[at - 1]
        here.gap, here.role, here.looks = gap[token], roles[word[token]], shape[token]
        here.indent, here.start, here.end = indent[token], start[token], end[token]
        # Some exports write a comma for each line break: "PLAN:,Rest.,- Fluids,Return in a week".
        if here.role & COMMA:
            here.role |= before.role & COLON
        elif here.gap == GLUED and before.role & COMMA:
            if page[at - 2].role & COMMA and before.gap == GLUED:
                here.gap = BLANK
            elif page[at - 2].role & (PERIOD | COLON | STOP) or here.role & (BULLET | DASH) or is_title(here.looks):
                here.gap = WIDE
    for at in place:
        if page[at].role & RULING and page[at].gap > GLUED:
            _restore_rule_line(page, at)


@helper
def _restore_rule_line(page: np.ndarray, at: int) -> None:
    """Give a rule line that starts at a place the line breaks that it has lost: "No fever ======== Rash on arms"."""
    stop = at
    while page[stop].role & (RULING | PERIOD) == RULING and (stop == at or page[stop].gap == GLUED):
        stop += 1
    if stop - at < _SHORTEST_RULE_IN_TEXT or _follows_row_name(page, at) or is_answer(page, stop):
        return
    after = stop + 1 if page[stop].role & COMMA else stop
    may_be_blank = page[at].role & BLANK_MARK or page[after].looks & LOWER or is_dangling(page[at - 1].role)
    if page[after].gap > GLUED and (stop - at > _LONGEST_BLANK or not may_be_blank):
        page[at].gap, page[stop].gap = max(page[at].gap, LINE), max(page[stop].gap, LINE)


@helper
def _follows_row_name(page: np.ndarray, at: int) -> bool:
    """Only a few words stand between a line break and a place, so the note has kept its lines."""
    first = at
    while page[first].gap < LINE and at - first < _LONGEST_ROW_NAME:
        first -= 1
    return first < at and LINE <= page[first].gap <= BLANK and not page[first - 1].role & RULING


@helper
def is_dangling(role: int) -> bool:
    """Tell whether a word needs another after it, as "of" and "without" do. A comma may end a line, and does not."""
    return role & (UNFINISHED | COMMA) == UNFINISHED


@helper
def past_rule_line(page: np.ndarray, at: int) -> int:
    """Return the place after a line such as "-----" that starts at a place, or that place if none does."""
    if page[at].gap < LINE or not page[at].role & RULING:
        return at
    stop = at + 1
    while page[stop].role & RULING and page[stop].gap <= SPACE:
        stop += 1
    return stop if stop - at >= _SHORTEST_RULE_LINE and page[stop].gap >= LINE else at


@helper
def is_reply(page: np.ndarray, at: int) -> bool:
    """Tell whether a place holds the "A:" that follows a question."""
    return page[at - 1].role & STOP and page[at].looks & LETTER and page[at + 1].role & COLON


@helper
def is_answer(page: np.ndarray, at: int) -> bool:
    """Tell whether the text from a place on only answers what came before it: "No", "[x] Yes", "- Mother"."""
    word = at + 1 if is_reply(page, at) else at
    while (
        word < at + _MOST_MARKS_BEFORE_ANSWER and page[word].role & (BOX | DASH | COLON) and page[word + 1].gap < LINE
    ):
        word += 1
    if page[at].gap >= BLANK or not page[word].role & ANSWER:
        return False
    after = page[word + 1]
    return after.gap >= WIDE or not after.looks & (ALPHA | DIGIT) or after.role & (ANSWER | BOX)
