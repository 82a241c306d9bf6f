"""Ranges of tokens, held as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phenokit.core.jit import helper, kernel
from phenokit.notes.text.tokens import Tokens


@dataclass(frozen=True)
class Spans:
    """Ranges of tokens from `first` up to `stop`, each with a `label` whose meaning its maker gives."""

    first: np.ndarray
    stop: np.ndarray
    label: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, which: np.ndarray) -> "Spans":
        return Spans(self.first[which], self.stop[which], self.label[which])

    @staticmethod
    def join(*parts: "Spans") -> "Spans":
        """Return the spans of all parts, one part after another."""
        return Spans(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("first", "stop", "label")))

    def covered(self, tokens: int) -> np.ndarray:
        """Return which of that many tokens lie in a span."""
        mask = np.zeros(tokens, bool)
        mask[ranges(self.first, self.stop)[1]] = True
        return mask

    def cuts(self, tokens: int) -> np.ndarray:
        """Return which places before, between and after that many tokens would cut a span in two."""
        return Spans(self.first + 1, self.stop, self.label).covered(tokens + 1)

    def longest(self, tokens: int, *ties: np.ndarray) -> np.ndarray:
        """Return the positions of the spans left, in text order, when the longest of any that overlap wins.

        Between spans of one length the smallest of each of `ties` decides in turn, and then the earliest.
        """
        order = np.lexsort((self.first, *ties[::-1], self.first - self.stop))
        won = np.zeros(len(order), bool)
        _claim(self.first[order], self.stop[order], np.zeros(tokens, bool), won)
        kept = order[won]
        return kept[np.argsort(self.first[kept])]


NO_SPANS = Spans(*np.empty((3, 0), np.int64))


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every integer of every range, after the position of the range that it belongs to.

    Examples
    --------
    >>> [part.tolist() for part in ranges(np.array([3, 7]), np.array([5, 8]))]
    [[0, 0, 1], [3, 4, 7]]
    """
    sizes = stops - starts
    owner = np.arange(len(sizes)).repeat(sizes)
    return owner, np.arange(len(owner)) + (stops - sizes.cumsum())[owner]


def locate(tokens: Tokens, placed: Sequence[tuple[int, int, int, Any]]) -> Spans:
    """Return the tokens that each note, start and end touches, labelled with its position; white space has none."""
    if not placed:
        return NO_SPANS
    note, start, end = np.array([place[:3] for place in placed], np.int64).T
    notes = tokens.note.astype(np.int64) << 32
    first = np.searchsorted(notes | tokens.end, note << 32 | start, "right")
    stop = np.searchsorted(notes | tokens.start, note << 32 | end, "left")
    return Spans(first, stop, np.arange(len(placed)))[stop > first]


def collect(search: Callable[..., int], guess: int, *arguments: Any) -> Spans:
    """Run a kernel that writes spans to its last argument while there is room, and returns the room it needs."""
    while True:
        found = np.empty((3, guess), np.int64)
        count = search(*arguments, found)
        if count <= guess:
            return Spans(*found[:, :count])
        guess = count


@helper
def add_span(found: np.ndarray, count: int, first: int, stop: int, label: int) -> int:
    """In a kernel that `collect` runs, write a span after the `count` found so far, and return the new count."""
    if count < found.shape[1]:
        found[0, count], found[1, count], found[2, count] = first, stop, label
    return count + 1


@kernel()
def _claim(first: np.ndarray, stop: np.ndarray, taken: np.ndarray, won: np.ndarray) -> None:
    for i in range(len(first)):
        # Longer spans came first, so any that overlaps this one covers one of its ends.
        if not (taken[first[i]] or taken[stop[i] - 1]):
            won[i] = True
            for token in range(first[i], stop[i]):
                taken[token] = True
