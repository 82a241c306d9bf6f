"""Finding, among many words, the few that may be one edit from a given one."""

from collections.abc import Sequence

import numpy as np

from phenokit.core.jit import kernel
from phenokit.notes.text.spans import ranges

LONGEST = 40

_ID_MASK = np.uint64(2**26 - 1)
_WEIGHTS = np.random.default_rng(0).integers(0, 2**64, LONGEST + 1, dtype=np.uint64)


class NearWords:
    """An index of `words` under themselves and, if `edits`, under each form that lacks one letter.

    Two words within one edit, a transposition included, always share such a form (Garbe's symmetric deletion). Each
    entry is one integer, a hash above a word's position, so that 200,000 words take 16 MB and a fifth of a second.
    Answers include words that are further away: the caller measures the distance.
    """

    def __init__(self, words: Sequence[str], edits: bool = True) -> None:
        self._edits = edits
        self._entries = self._enter(words)

    def find(self, words: Sequence[str]) -> list[set[int]]:
        """Return, for each of `words`, the positions of the indexed words that share a form with it."""
        found: list[set[int]] = [set() for _ in words]
        asked = self._enter(words)
        starts = self._entries.searchsorted(asked & ~_ID_MASK)
        form, entry = ranges(starts, self._entries.searchsorted(asked | _ID_MASK, side="right"))
        askers, offered = asked[form] & _ID_MASK, self._entries[entry] & _ID_MASK
        for asker, near in zip(askers.tolist(), offered.tolist(), strict=True):
            found[asker].add(near)
        return found

    def _enter(self, words: Sequence[str]) -> np.ndarray:
        """Return the entries of the forms of `words`, sorted."""
        letters = np.frombuffer("".join(words).encode("ascii", "replace"), np.uint8)
        lengths = np.fromiter(map(len, words), np.intp, len(words))
        entries = np.empty(len(words) + len(letters) * self._edits, np.uint64)
        return np.sort(entries[: _hash_forms(letters, lengths, self._edits, entries)])


@kernel()
def _hash_forms(letters: np.ndarray, lengths: np.ndarray, edits: bool, entries: np.ndarray) -> int:
    """Fill `entries` and return their number. A hash is the sum of the letters, each times the weight of its place."""
    count, stop = 0, 0
    for position in range(len(lengths)):
        start, stop = stop, stop + lengths[position]
        if not 0 < stop - start <= LONGEST:
            continue
        whole = np.uint64(0)
        for at in range(start, stop):
            whole += letters[at] * _WEIGHTS[at - start + 1]
        entries[count] = whole & ~_ID_MASK | np.uint64(position)
        count += 1
        # Without one letter, those before it keep their weights and those after it move up by one.
        for at in range(stop - 1, start - 1, -1) if edits else range(0):
            whole -= letters[at] * _WEIGHTS[at - start + 1]
            entries[count] = whole & ~_ID_MASK | np.uint64(position)
            whole += letters[at] * _WEIGHTS[at - start]
            count += 1
    return count
