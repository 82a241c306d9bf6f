"""What the layout of a note says about each token: its role, and where labels, answers and sentence ends are.

The kernels look a few tokens ahead and behind. A `Layout` therefore sets notes apart by blank places, so that what
they find never depends on the notes that happen to share a batch.
"""

from dataclasses import dataclass

import numpy as np

from phenokit.core.jit import kernel
from phenokit.notes.match.lexicon import Words
from phenokit.notes.match.patterns import Vocabulary
from phenokit.notes.text.tokens import BLANK, GLUED, LINE, NOTE, SPACE, WIDE, Tokens
from phenokit.notes.text.words import ALPHA, DIGIT, LETTER, LOWER, TITLE, UPPER

# A token's role: which of these word lists hold it.
_MARKS = ("period", "stop", "colon", "comma", "dash", "plus", "bullet", "box", "closer")
_WORDS = ("abbreviation", "title", "unfinished", "resuming", "answer", "linking")
PERIOD, STOP, COLON, COMMA, DASH, PLUS, BULLET, BOX, CLOSER = (1 << bit for bit in range(9))
ABBREVIATION, HONORIFIC, UNFINISHED, RESUMING, ANSWER, LINKING = (1 << bit for bit in range(9, 15))

_APART = 6
_LONGEST_LABEL = 6
# A line at least this long may have been wrapped: if a period is to come, if it started a sentence, and in any case.
_WRAPPED_PROSE, _WRAPPED_SENTENCE, WRAPPED = 15, 25, 50
_LOOKAHEAD = 60


@dataclass(frozen=True)
class Layout:
    """Arrays by place. `place` gives the place of each token; a place between notes has the gap NOTE and no role."""

    place: np.ndarray
    gap: np.ndarray
    role: np.ndarray
    shape: np.ndarray
    indent: np.ndarray
    start: np.ndarray
    end: np.ndarray

    @classmethod
    def of(cls, tokens: Tokens, words: Words, roles: np.ndarray) -> "Layout":
        """Lay tokens out, given what `layout_roles` returned."""
        place = np.arange(len(tokens)) + _APART * (tokens.note + 1)
        arrays = np.zeros((6, place[-1] + 1 + _APART), np.int32)
        arrays[0] = NOTE
        _spread(place, tokens.gap, words.cue, roles, words.shape, tokens.indent, tokens.start, tokens.end, arrays)
        return cls(place, *arrays)


def layout_roles(vocabulary: Vocabulary) -> np.ndarray:
    """Return the role of each word id."""
    lists = [vocabulary.phrases([f"<{name}>"]) for name in (*_MARKS, *_WORDS)]
    roles = np.zeros(len(vocabulary.ids), np.int32)
    for bit, phrases in enumerate(lists):
        roles[[phrase[0] for phrase in phrases if len(phrase) == 1]] |= 1 << bit
    return roles


@kernel()
def _spread(
    place: np.ndarray,
    gap: np.ndarray,
    word: np.ndarray,
    roles: np.ndarray,
    shape: np.ndarray,
    indent: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    out: np.ndarray,
) -> None:
    for token in range(len(place)):
        at, role = place[token], roles[word[token]]
        out[0, at], out[1, at], out[2, at] = gap[token], role, shape[token]
        out[3, at], out[4, at], out[5, at] = indent[token], start[token], end[token]
        # Some exports write a comma for each line break: "PLAN:,Rest.,- Fluids,Return in a week".
        if role & COMMA:
            out[1, at] |= out[1, at - 1] & COLON
        elif gap[token] == GLUED and out[1, at - 1] & COMMA:
            if out[1, at - 2] & COMMA and out[0, at - 1] == GLUED:
                out[0, at] = BLANK
            elif out[1, at - 2] & (PERIOD | COLON | STOP) or role & (BULLET | DASH) or is_title(shape[token]):
                out[0, at] = WIDE


@kernel()
def is_title(shape: int) -> bool:
    """Tell whether a word has a capital and then small letters."""
    return shape & (TITLE | UPPER) == TITLE


@kernel()
def label_start(colon: int, gap: np.ndarray, role: np.ndarray, shape: np.ndarray) -> int:
    """Return where the label before a colon starts, or -1: a few words that open a line, or capitalised ones."""
    if gap[colon] >= LINE or not shape[colon - 1] & ALPHA:
        return -1
    at, start, capitals = colon - 1, -1, True
    while shape[at] & ALPHA or role[at] & (LINKING | DASH):
        if colon - at > _LONGEST_LABEL:
            # In a long run of capitals only the last word is surely the label.
            start = colon - 1 if start >= 0 and shape[start] & UPPER else start
            break
        if role[at] & ANSWER and gap[at] < WIDE and role[at - 1] & COLON:
            break  # the value of the label before
        if shape[at] & (TITLE | UPPER):
            start = at if capitals else start
        elif start >= 0 and not role[at] & LINKING:
            capitals = False
        if gap[at] >= WIDE:
            wrapped = role[at - 1] & UNFINISHED and not shape[at] & TITLE
            prose = shape[at] & LOWER and (gap[at] == WIDE or colon - at > 3 or role[colon - 1] & UNFINISHED)
            start = start if wrapped or prose else at
            break
        at -= 1
    if start < 0 or gap[start] >= WIDE:
        return start
    tied = (gap[start] == GLUED or role[start - 1] & (UNFINISHED | BULLET | DASH | BOX)) and not role[start - 1] & COMMA
    rambling = colon - start > 3 and not shape[colon - 1] & (TITLE | UPPER)
    return -1 if tied or rambling or role[colon - 1] & UNFINISHED else start


@kernel()
def is_reply(at: int, role: np.ndarray, shape: np.ndarray) -> bool:
    """Tell whether a place holds the "A:" that follows a question."""
    return role[at - 1] & STOP != 0 and shape[at] & LETTER != 0 and role[at + 1] & COLON != 0


@kernel()
def is_answer(at: int, gap: np.ndarray, role: np.ndarray, shape: np.ndarray) -> bool:
    """Tell whether the text from a place on only answers what came before it: "No", "[x] Yes", "- Mother"."""
    word = at + 1 if is_reply(at, role, shape) else at
    while word < at + 4 and role[word] & (BOX | DASH | COLON) and gap[word + 1] < LINE:
        word += 1
    if gap[at] >= BLANK or not role[word] & ANSWER:
        return False
    after = word + 1
    return gap[after] >= WIDE or not shape[after] & (ALPHA | DIGIT) or role[after] & (ANSWER | BOX) != 0


@kernel()
def follows_stop(at: int, answer: bool, gap: np.ndarray, role: np.ndarray, shape: np.ndarray) -> bool:
    """Tell whether a place comes right after a period, question mark or the like that ends a sentence."""
    mark = at - 2 if role[at - 1] & CLOSER and gap[at - 1] == GLUED else at - 1
    if role[at] & (PERIOD | STOP | CLOSER) or (role[at] & COMMA and gap[at + 1] > SPACE) or gap[mark] == NOTE:
        return False
    if role[mark] & STOP:
        # A question mark also stands for doubt: "?eczema", "eczema? vs psoriasis".
        return not answer and gap[mark] == GLUED and not shape[at] & LOWER
    word = mark - 1
    if not role[mark] & PERIOD or (role[word] & HONORIFIC and not shape[word] & UPPER):
        return False
    if (role[at] & RESUMING and shape[at] & LOWER) or (answer and role[word] & PERIOD):  # "neg. for", "Asthma .... No"
        return False
    initial = shape[word] & LETTER and not role[word - 1] & LINKING
    if initial or role[word] & (ABBREVIATION | HONORIFIC):
        set_off = is_title(shape[at]) or (gap[at] >= WIDE and not shape[at] & LOWER)
        return gap[at] > GLUED and set_off and not role[at] & COMMA
    return gap[at] > GLUED or not shape[at] & DIGIT


@kernel()
def is_wrapped(
    at: int, first: int, line: int, width: int, gap: np.ndarray, role: np.ndarray, shape: np.ndarray
) -> bool:
    """Tell whether the line that starts at a place carries on the sentence from `first`, whose last line was `line`."""
    if is_title(shape[at]) or width < _WRAPPED_PROSE:
        return False
    lower = shape[at] & LOWER != 0
    if width >= WRAPPED or line > first or (lower and width >= _WRAPPED_SENTENCE and not shape[first] & LOWER):
        return True
    # Prose ends in a period, and the lines of a list seldom do.
    ahead = at + 1
    while ahead < at + _LOOKAHEAD and gap[ahead] < BLANK and not role[ahead] & (COLON | BULLET):
        if gap[ahead] == LINE and not shape[ahead] & LOWER:
            break
        if role[ahead] & PERIOD and gap[ahead + 1] > GLUED:
            return lower or width >= _WRAPPED_SENTENCE
        ahead += 1
    return False
