"""Tying the items of a list to the sentence that leads into it, such as "Denies:" or "Call if you have"."""

import numpy as np

from phenokit.core.jit import helper, kernel
from phenokit.notes.text.layout import COLON, HEADER, LABEL, UNFINISHED, is_dangling
from phenokit.notes.text.tokens import LINE, NOTE

# How a sentence starts, as `sentences.split` found it.
START = np.dtype(
    [
        ("token", np.int64),
        ("at", np.int64),  # the token's place
        ("has_marker", np.bool_),  # it opens with a bullet, a number or the like
        ("follows_stop", np.bool_),  # the sentence before ends in a period or the like
        ("follows_answer", np.bool_),  # the sentence before ends as "Asthma: no" does
    ],
    align=True,
)
NO_LEAD_IN = -1
_LONGEST_LABEL_LEAD_IN = 4  # tokens: "Negative for:" is a label, and "Call us at once if:" half a sentence


@kernel()
def find_lead_ins(page: np.ndarray, starts: np.ndarray, lead_in: np.ndarray) -> None:
    """Fill `lead_in` with the sentence that leads into each of `starts`, or NO_LEAD_IN."""
    current, indent, has_markers, holds_sentences = NO_LEAD_IN, 0, False, False
    for sentence in range(len(starts)):
        start = starts[sentence]
        here = page[start.at]
        is_item = start.has_marker or here.gap >= LINE
        if here.gap == NOTE or here.opens == HEADER:
            current = NO_LEAD_IN
        elif is_item and _opens_list(page, start):
            current, has_markers = sentence - 1, start.has_marker
            indent = here.indent if here.gap >= LINE else 0
            is_long = start.at - starts[current].at > _LONGEST_LABEL_LEAD_IN
            holds_sentences = is_long and page[start.at - 2].role & UNFINISHED != 0
        elif _ends_marked_list(page, start, indent) if has_markers else _ends_bare_list(page, start, holds_sentences):
            current = NO_LEAD_IN
        lead_in[sentence] = current if is_item else NO_LEAD_IN


@helper
def _opens_list(page: np.ndarray, start: np.record) -> bool:
    """An item after a colon, or a bullet after an unfinished sentence: "Call if you have", then "- fever"."""
    before = page[start.at - 1].role
    return before & COLON or (start.has_marker and is_dangling(before) and not start.follows_answer)


@helper
def _ends_marked_list(page: np.ndarray, start: np.record, indent: int) -> bool:
    """After bullets, a line that has none or is indented less: "Denies:", "- fever", then "Has a rash"."""
    here = page[start.at]
    return here.gap >= LINE and (not start.has_marker or here.indent < indent)


@helper
def _ends_bare_list(page: np.ndarray, start: np.record, holds_sentences: bool) -> bool:
    """After lines without bullets, anything but one more such line: "Denies:", "fever", then "Skin: rash"."""
    here = page[start.at]
    return here.gap != LINE or (start.follows_stop and not holds_sentences) or start.has_marker or here.opens == LABEL
