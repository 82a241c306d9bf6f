"""Reducing a sentence to what ConText's answer depends on: the order of its cues and concepts.

A skeleton is a list of (code, gap) pairs. A code is a kind of cue or, if negative, a type of concept. The gap counts
the words before the item, but only as far as a cue with a ``max_scope`` reaches. Nothing here decides what a cue
modifies: it only leaves out what cannot change the answer, so that sentences repeat.
"""

import numpy as np

from phenokit.core.jit import kernel

# The columns of the table of kinds of cue. The first three are sets of categories, as bits.
CATEGORIES, ENDS_FORWARD, ENDS_BACKWARD, REACH_FORWARD, REACH_BACKWARD, COUNTS_TARGETS = range(6)
_NOWHERE = 1 << 40


@kernel()
def reduce(
    bounds: np.ndarray,
    place: np.ndarray,
    code: np.ndarray,
    kinds: np.ndarray,
    work: np.ndarray,
    skeleton: np.ndarray,
    item_of: np.ndarray,
    slot_of: np.ndarray,
    slot_bounds: np.ndarray,
) -> None:
    """Fill `skeleton` for the sentences whose items lie between `bounds`, with maps from slots to items and back.

    `place` is each item's position in words, with every cue and concept counted as one word.
    """
    slots = 0
    for sentence in range(len(bounds) - 1):
        low, high = bounds[sentence], bounds[sentence + 1]
        first_target, last_target = high, low
        for item in range(low, high):
            if code[item] < 0:
                first_target, last_target = min(first_target, item), item

        # From the right: what would end the cues that look back over each item, and the place that they reach.
        enders, reached, counted, active = 0, _NOWHERE, False, False
        for item in range(high - 1, low - 1, -1):
            kind = code[item]
            work[0, item] = enders if item > first_target else 0
            if kind >= 0:
                backward = kinds[kind, ENDS_BACKWARD] if item > first_target else 0
                if backward or (item < last_target and kinds[kind, ENDS_FORWARD]):
                    active, counted = True, counted or kinds[kind, COUNTS_TARGETS] != 0
                if backward and kinds[kind, REACH_BACKWARD]:
                    reached = min(reached, place[item] - kinds[kind, REACH_BACKWARD])
                enders |= backward
            work[1, item] = reached

        enders, reached, previous = 0, -1, -1
        for item in range(low, high if active else low):
            kind, gap = code[item], 0
            forward = backward = 0
            if kind >= 0:
                forward = kinds[kind, ENDS_FORWARD] if item < last_target else 0
                backward = kinds[kind, ENDS_BACKWARD] if item > first_target else 0
                ending = (enders if item < last_target else 0) | work[0, item]
                if not (forward or backward or kinds[kind, CATEGORIES] & ending):
                    continue
            if previous >= 0:
                # Neighbours of one kind share a slot, and so an answer, unless some cue could tell them apart.
                measured = reached >= place[previous] or work[1, item] <= place[item]
                if kind == code[previous] and not (forward or backward or measured or counted):
                    slot_of[item] = slots - 1
                    continue
                needed = max(reached - place[previous], place[item] - work[1, item], 0)
                gap = min(place[item] - place[previous] - 1, needed)
            skeleton[slots, 0], skeleton[slots, 1] = kind, gap
            item_of[slots], slot_of[item] = item, slots
            slots, previous = slots + 1, item
            if forward and kinds[kind, REACH_FORWARD]:
                reached = max(reached, place[item] + kinds[kind, REACH_FORWARD])
            enders |= forward
        slot_bounds[sentence + 1] = slots
