"""Words in brackets: an aside hears the cues of its sentence, and the sentence does not hear those of the aside.

In "cough (but no fever), wheeze" the "no" must not reach the wheeze, and in "no cough (he says), wheeze" the "he" must
not end the negation. So ConText reads the sentence without the cues of its asides, and then again with each in turn.
"""

from typing import NamedTuple

import numpy as np

from phenokit.core.jit import kernel
from phenokit.notes.match.patterns import Vocabulary
from phenokit.notes.text.spans import Spans, add_span, collect, ranges

OUTSIDE = -1


class Readings(NamedTuple):
    """The runs of items that ConText is asked about, one after another."""

    item: np.ndarray
    bounds: np.ndarray  # by reading: where its part of `item` starts
    decides: np.ndarray  # by entry of `item`: whether the item takes its flags from this reading


class Asides:
    """The brackets that the word lists ``opening_bracket`` and ``closing_bracket`` name."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._opening, self._closing = vocabulary.holds("opening_bracket"), vocabulary.holds("closing_bracket")

    def find(self, word: np.ndarray, first: np.ndarray, stop: np.ndarray) -> Spans:
        """Return what stands between each outermost pair of brackets in the given sentences, in text order."""
        return collect(_pair_brackets, len(first), word, self._opening, self._closing, first, stop)


def confine(
    asides: Spans, cues: Spans, looks_forward: np.ndarray, looks_back: np.ndarray, targets: Spans
) -> tuple[np.ndarray, np.ndarray]:
    """Return the aside that each cue is confined to, and the aside that each target is read in, or OUTSIDE.

    Two kinds of cue speak of the words around their brackets, and are not confined: one that fills them, as in
    "(possible) gout", and one that looks back and finds no concept in them, as in "gout (first seen in 2010)".
    """
    cue_aside, target_aside = _holder(asides, cues), _holder(asides, targets)
    # The arrays by aside have one more entry at the end, for OUTSIDE.
    first, stop = np.append(asides.first, 0), np.append(asides.stop, 0)
    fills = (cues.first == first[cue_aside]) & (cues.stop == stop[cue_aside])
    first_target = stop.copy()
    np.minimum.at(first_target, target_aside, targets.first)
    reaches_out = looks_back & (cues.first < first_target[cue_aside])
    last_reaching = np.zeros_like(stop)
    np.maximum.at(last_reaching, cue_aside[reaches_out], cues.stop[reaches_out])
    # What stands in the way of such a cue goes with it: in "gout (he fell in 2010)" the "he" ends it.
    cue_aside[fills | ((cues.stop <= last_reaching[cue_aside]) & ~looks_forward)] = OUTSIDE
    has_cue = np.zeros(len(stop), bool)
    has_cue[cue_aside] = True
    return cue_aside, np.where(has_cue[target_aside], target_aside, OUTSIDE)


def readings(bounds: np.ndarray, aside: np.ndarray, is_target: np.ndarray) -> Readings:
    """Return a reading of each sentence, whose items lie between `bounds`, and one for each aside with a target."""
    inner = np.flatnonzero(is_target & (aside != OUTSIDE))
    read_asides, example = np.unique(aside[inner], return_index=True)
    sentence = np.append(np.arange(len(bounds) - 1), np.searchsorted(bounds, inner[example], "right") - 1)
    heard = np.append(np.full(len(bounds) - 1, OUTSIDE), read_asides)
    reading, item = ranges(bounds[sentence], bounds[sentence + 1])
    decides = aside[item] == heard[reading]
    kept = decides | (aside[item] == OUTSIDE)
    return Readings(item[kept], np.searchsorted(reading[kept], np.arange(len(sentence) + 1)), decides[kept])


def _holder(asides: Spans, spans: Spans) -> np.ndarray:
    """Return the aside that holds the whole of each span, or OUTSIDE."""
    latest = np.searchsorted(asides.first, spans.first, "right") - 1
    return np.where(spans.stop <= np.append(asides.stop, 0)[latest], latest, OUTSIDE)


@kernel()
def _pair_brackets(
    word: np.ndarray, opens: np.ndarray, closes: np.ndarray, firsts: np.ndarray, stops: np.ndarray, found: np.ndarray
) -> int:
    """Add the asides of each sentence to `found`, and return their number. A bracket without a partner is none."""
    count = 0
    for sentence in range(len(firsts)):
        depth, opened = 0, 0
        for at in range(firsts[sentence], stops[sentence]):
            if opens[min(word[at], len(opens) - 1)]:
                opened = opened if depth else at
                depth += 1
            elif depth and closes[min(word[at], len(closes) - 1)]:
                depth -= 1
                if not depth:
                    count = add_span(found, count, opened + 1, at, 0)
    return count
