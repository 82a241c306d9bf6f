"""Reducing a sentence to what ConText's answer depends on: the order of its cues and concepts.

A skeleton is a list of (code, gap) pairs. A code is a kind of cue or, if negative, a type of concept. The gap counts
the words before the item, but only as far as a cue with a ``max_scope`` reaches. Nothing here decides what a cue
modifies: it only leaves out what cannot change the answer, so that sentences repeat.
"""

from typing import NamedTuple

import numpy as np

from phenokit.core.jit import helper, kernel

# What `reduce` knows about a kind of cue. A set of categories is held as bits.
KIND = np.dtype(
    [
        ("categories", np.int64),
        ("ends_forward", np.int64),  # the categories that end its scope; none if it does not look that way
        ("ends_backward", np.int64),
        ("reach_forward", np.int64),  # its ``max_scope``, or 0
        ("reach_backward", np.int64),
        ("counts_targets", np.bool_),  # it has a ``max_targets``
    ],
    align=True,
)
_ITEM = np.dtype(
    [
        ("code", np.int64),
        ("place", np.int64),
        # The rest is worked out. As in KIND, but none on a side that has no concept:
        ("ends_forward", np.int64),
        ("ends_backward", np.int64),
        # Of the cues to its right that look back: the categories that end them, and the first place that they reach.
        ("ends_later_cues", np.int64),
        ("later_reach", np.int64),
    ],
    align=True,
)
_NOWHERE = 1 << 40
_NONE = -1


class Skeletons(NamedTuple):
    """The skeletons of several sentences, one after another. Each pair of a skeleton fills one slot."""

    pairs: np.ndarray  # by slot: code and gap
    bounds: np.ndarray  # by sentence: where its slots start
    item_of: np.ndarray  # by slot, and -1 for slot -1
    slot_of: np.ndarray  # by item; -1 if it was left out


def reduce(bounds: np.ndarray, place: np.ndarray, code: np.ndarray, kinds: np.ndarray) -> Skeletons:
    """Return the skeletons of the sentences whose items lie between `bounds`.

    `place` is each item's position in words, with every cue and concept counted as one word. `kinds` holds a KIND for
    each code of a cue.
    """
    items = np.zeros(len(code), _ITEM)
    items["code"], items["place"] = code, place
    item_of, slot_of = np.full(len(code) + 1, _NONE, np.int64), np.full(len(code), _NONE, np.int64)
    out = Skeletons(np.empty((len(code), 2), np.int16), np.zeros(len(bounds), np.int64), item_of, slot_of)
    _reduce(bounds, items, kinds, out)
    return out


@kernel()
def _reduce(bounds: np.ndarray, items: np.ndarray, kinds: np.ndarray, out: Skeletons) -> None:
    for sentence in range(len(bounds) - 1):
        low, high = bounds[sentence], bounds[sentence + 1]
        first_target, last_target = high, low
        for at in range(low, high):
            if items[at].code < 0:
                first_target, last_target = min(first_target, at), at
        slots = out.bounds[sentence]
        has_cue, counts_targets = _scan_from_right(items, kinds, low, high, first_target, last_target)
        if has_cue:
            slots = _fill_slots(items, kinds, low, high, last_target, counts_targets, out, slots)
        out.bounds[sentence + 1] = slots


@helper
def _scan_from_right(
    items: np.ndarray, kinds: np.ndarray, low: int, high: int, first_target: int, last_target: int
) -> tuple[bool, bool]:
    """Work out the fields of _ITEM. Return whether any cue faces a concept, and whether such a cue counts targets."""
    enders, reach, has_cue, counts_targets = 0, _NOWHERE, False, False
    for at in range(high - 1, low - 1, -1):
        item = items[at]
        item.ends_later_cues = enders if at > first_target else 0
        if item.code >= 0:
            kind = kinds[item.code]
            item.ends_forward = kind.ends_forward if at < last_target else 0
            item.ends_backward = kind.ends_backward if at > first_target else 0
            if item.ends_forward or item.ends_backward:
                has_cue, counts_targets = True, counts_targets or kind.counts_targets
            if item.ends_backward and kind.reach_backward:
                reach = min(reach, item.place - kind.reach_backward)
            enders |= item.ends_backward
        item.later_reach = reach
    return has_cue, counts_targets


@helper
def _fill_slots(
    items: np.ndarray,
    kinds: np.ndarray,
    low: int,
    high: int,
    last_target: int,
    counts_targets: bool,
    out: Skeletons,
    slots: int,
) -> int:
    """Give a slot to each item that can change the answer, from the left, and return the new number of slots."""
    enders, reach, previous = 0, _NONE, _NONE  # the first two are of the cues so far that look forward
    for at in range(low, high):
        item, gap = items[at], 0
        faces_concept = item.ends_forward or item.ends_backward
        if item.code >= 0 and not faces_concept:
            ending = (enders if at < last_target else 0) | item.ends_later_cues
            if not kinds[item.code].categories & ending:
                continue  # it neither modifies a concept nor ends the scope of a cue that does
        if previous != _NONE:
            before = items[previous]
            # Neighbours of one kind share a slot, and so an answer, unless some cue could tell them apart.
            within_reach = reach >= before.place or item.later_reach <= item.place
            if item.code == before.code and not (faces_concept or within_reach or counts_targets):
                out.slot_of[at] = slots - 1
                continue
            needed = max(reach - before.place, item.place - item.later_reach, 0)
            gap = min(item.place - before.place - 1, needed)
        out.pairs[slots, 0], out.pairs[slots, 1] = item.code, gap
        out.item_of[slots], out.slot_of[at] = at, slots
        slots, previous = slots + 1, at
        if item.ends_forward and kinds[item.code].reach_forward:
            reach = max(reach, item.place + kinds[item.code].reach_forward)
        enders |= item.ends_forward
    return slots
