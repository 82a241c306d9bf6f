"""Splitting notes into sentences, lines and list items, and tying each item to its lead-in."""

from dataclasses import dataclass

import numpy as np

from phenokit.core.jit import kernel
from phenokit.notes.text import layout
from phenokit.notes.text.layout import (
    ANSWER,
    BOX,
    BULLET,
    CLOSER,
    COLON,
    COMMA,
    DASH,
    PERIOD,
    PLUS,
    STOP,
    UNFINISHED,
    Layout,
)
from phenokit.notes.text.spans import Spans, ranges
from phenokit.notes.text.tokens import BLANK, GLUED, LINE, NOTE, SPACE, WIDE
from phenokit.notes.text.words import ALPHA, DIGIT, IN_CONCEPT, LOWER, SPACED, UPPER

# What starts at a place.
LABEL, HEADER, _INSIDE = 1, 2, 3

# ConText compares all pairs of cues, so a run of text with no sentence end is cut after this many tokens.
LONGEST_SENTENCE = 400


@dataclass(frozen=True)
class Sentences:
    """The tokens at which each sentence starts and stops, and the sentence that leads into it, or -1."""

    first: np.ndarray
    stop: np.ndarray
    lead: np.ndarray
    opening: np.ndarray  # LABEL or HEADER if it starts with one


def split(page: Layout, headers: Spans, whole: Spans) -> Sentences:
    """Split before each of `headers`, never inside one of `whole`, and elsewhere as the layout says."""
    starts = np.zeros(len(page.gap), np.uint8)
    starts[page.place[headers.first]] = HEADER
    for spans in (headers, whole):
        starts[page.place[ranges(spans.first + 1, spans.stop)[1]]] = _INSIDE
    found = np.empty((2, len(page.place)), np.int64)
    count = _split(page.place, page.gap, page.role, page.shape, page.indent, page.start, page.end, starts, found)
    first, lead = found[:, :count].copy()
    return Sentences(first, np.append(first[1:], len(page.place)), lead, starts[page.place[first]])


@kernel()
def _split(
    place: np.ndarray,
    gap: np.ndarray,
    role: np.ndarray,
    shape: np.ndarray,
    indent: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
) -> int:
    for colon in place:
        if role[colon] & COLON:
            label = layout.label_start(colon, gap, role, shape)
            replies = label >= 0 and layout.is_reply(label, role, shape) and layout.is_answer(label, gap, role, shape)
            if label >= 0 and starts[label] == 0 and starts[colon - 1] != HEADER and not replies:
                starts[label] = LABEL

    count = first = line = 0
    lead, lead_indent, lead_bullets, lead_open = -1, 0, False, False
    numbered = dashed = signed = False
    for token in range(len(place)):
        at = place[token]
        space, here, before = gap[at], role[at], role[at - 1]
        plain = space <= SPACE and not (before & (PERIOD | STOP | CLOSER) or here & (BULLET | DASH) or starts[at])
        if plain and not shape[at] & DIGIT and at - first < LONGEST_SENTENCE:
            continue
        if starts[at] == _INSIDE:
            line = at if space >= LINE else line
            continue
        answer = starts[at] == 0 and layout.is_answer(at, gap, role, shape)
        ended = not (numbered and at == first + 2) and layout.follows_stop(at, answer, gap, role, shape)

        number = False
        if shape[at] & DIGIT and end[at] - start[at] < 3 and gap[at + 1] == GLUED and role[at + 1] & (PERIOD | CLOSER):
            opens = space >= LINE or before & (COLON | PERIOD) or (space == WIDE and not before & UNFINISHED)
            number = bool(opens or numbered) and space > GLUED and not (gap[at + 2] == GLUED and shape[at + 2] & DIGIT)
        # Lines of "+cough" and "-fever" stay together, so that the plus shows the minus to be no bullet.
        sign = space >= LINE and here & (PLUS | DASH) != 0 and not shape[at] & SPACED
        signs = sign and space == LINE and (signed or (here & PLUS != 0 and role[line] & DASH != 0))
        dash = here & DASH != 0 and not answer and not signs
        if space < LINE:
            listing = space == WIDE if before & COMMA else dashed or before & COLON != 0
            dash = dash and listing and space > GLUED and shape[at] & SPACED != 0
        boxed = space >= LINE and here & BOX != 0 and not shape[at] & ALPHA and role[at + 1] & (BOX | PLUS | DASH) != 0
        bullet = number or dash or ((boxed or here & BULLET != 0) and not (answer and here & BOX))

        title = layout.is_title(shape[at])
        # "Asthma: no" is finished, though a "no" in prose is not.
        tabbed = gap[at - 1] == WIDE and shape[at - 2] & ALPHA
        answered = before & ANSWER != 0 and bool(role[at - 2] & (COLON | BOX | DASH | STOP) or tabbed)
        lower, width = shape[at] & LOWER != 0, end[at - 1] - start[line]
        # Unless the line was wrapped there: "... Skin: No", then "rash or ulcers."
        if answered and lower and space >= WIDE and not (tabbed or shape[at - 3] & IN_CONCEPT):
            answered = not layout.is_wrapped(at, first, line, width, gap, role, shape)
        # Some exports double every line break, also in the middle of a sentence.
        hanging = before & UNFINISHED != 0 and not before & COMMA
        full = width >= layout.WRAPPED and not shape[first] & LOWER
        doubled = space == BLANK and not answered and ((hanging and lower) or (full and (hanging or lower)))
        if (space >= BLANK and not doubled) or bullet or starts[at] or ended or at - first >= LONGEST_SENTENCE:
            ends = True
        elif space <= SPACE or answer or signs or (here & layout.RESUMING and not title):
            ends = False
        elif before & COLON:
            ends = space == LINE
        elif before & UNFINISHED or (before & DASH and gap[at - 1] == GLUED):
            replaced = before & COMMA and start[at] == end[at - 1]  # a line break that became a comma
            ends = answered or bool(replaced and role[at - 2] & (PERIOD | STOP))
        elif space == WIDE:
            ends = title or (shape[at] & UPPER != 0 and indent[at] > 3)
        elif line > first and indent[first] < indent[line] == indent[at]:  # a hanging indent
            ends = False
        else:
            ends = not layout.is_wrapped(at, first, line, width, gap, role, shape)

        if space >= LINE:
            line, signed = at, sign and (signs or here & PLUS != 0)
        if not ends:
            continue
        # The lines or bullets after "denies:" or "call if you have" carry on that sentence.
        item = bullet or space >= LINE
        if space == NOTE or starts[at] == HEADER:
            lead = -1
        elif item and (before & COLON or (bullet and before & UNFINISHED and not (before & COMMA or answered))):
            lead, lead_bullets, lead_indent = count - 1, bullet, indent[at] if space >= LINE else 0
            lead_open = at - first > 4 and role[at - 2] & UNFINISHED != 0  # its items may be whole sentences
        elif lead_bullets:
            if space >= LINE and (not bullet or indent[at] < lead_indent):
                lead = -1
        elif space != LINE or (ended and not lead_open) or bullet or starts[at] == LABEL:
            lead = -1
        if item or starts[at]:
            numbered, dashed = number, dash
        found[0, count], found[1, count] = token, lead if item else -1
        count, first = count + 1, at
    return count
