"""Slips of two edits in long words, which `index` does not find: "resusitaton", "syndomre"."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cache
from string import ascii_lowercase

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Prefix

from phenokit.core.jit import kernel
from phenokit.dictionary.words import by_length, word_list
from phenokit.notes.spelling import forms
from phenokit.notes.spelling.index import LONGEST

# Around a shorter word, two edits reach too many others.
SHORTEST_TARGET = 8
_EDITS = 2
# A longer word may have three, if its letters are only out of order or one is doubled: "anitiboitc".
_MOST_EDITS, _SHORTEST_FOR_MOST = 3, 10
_LETTER_BITS = 32  # the code of a small letter, modulo this, is its place in the alphabet
_ENDING = 2  # letters
_VOWELS, _DOUBLED = re.compile("[aeiouy]"), re.compile(r"(.)(?=\1)")


class LongWords:
    """The long ones among `words`, by their first letter, which writers seldom get wrong."""

    def __init__(self, words: Iterable[str], shortest: int = SHORTEST_TARGET) -> None:
        long = sorted((word for word in words if len(word) >= shortest), key=_start)
        self._words, self._letters = np.array(long, object), _letters(long)
        self._starts = list(map(_start, long))

    def near(self, word: str) -> list[str]:
        """Return the words within two edits of `word`. If some have just its letters, return only those."""
        low = bisect_left(self._starts, _start(word) - _EDITS)
        high = bisect_right(self._starts, _start(word) + _EDITS)
        choices = self._words[_sift(self._letters, low, high, word.encode())]
        if not len(choices):
            return []
        reach = _MOST_EDITS if len(word) >= _SHORTEST_FOR_MOST else _EDITS
        found = process.extract(word, choices.tolist(), scorer=OSA.distance, score_cutoff=reach, limit=None)
        anagrams = [other for other, _, _ in found if sorted(other) == sorted(word)]
        return anagrams or [other for other, edits, _ in found if edits <= _EDITS or _is_near_undoubled(word, other)]


def _start(word: str) -> int:
    """Return a key that sorts words by their first letter and then by their length."""
    return ord(word[0]) * 2 * LONGEST + min(len(word), LONGEST)


def _letters(words: list[str]) -> np.ndarray:
    """Return the set of letters of each word, as bits."""
    bits = np.zeros(len(words), np.int32)
    for positions, block in by_length(words):
        letters = block.view(np.uint8).reshape(len(block), -1)
        bits[positions] = np.bitwise_or.reduce(1 << (letters % _LETTER_BITS).astype(np.int32), axis=1)
    return bits


@kernel()
def _sift(letters: np.ndarray, low: int, high: int, word: bytes) -> np.ndarray:
    """Return the positions from `low` to `high` whose set of `letters` may be two edits from that of `word`."""
    own = 0
    for letter in word:
        own |= 1 << (letter % _LETTER_BITS)
    kept, count = np.empty(high - low, np.intp), 0
    for position in range(low, high):
        # An edit takes away one letter and brings one, at most. Each step here clears one bit.
        lost, brought = letters[position] & ~own, own & ~letters[position]
        for _ in range(_EDITS):
            lost, brought = lost & (lost - 1), brought & (brought - 1)
        kept[count] = position
        count += lost | brought == 0
    return kept[:count]


def _is_near_undoubled(word: str, other: str) -> bool:
    return OSA.distance(_DOUBLED.sub("", word), other) <= _EDITS


def has_other_meaning(word: str, meant: str) -> bool:
    """Tell whether `word` may be a word in its own right, or a slip for another than `meant`."""
    if _replaces_consonant(word, meant) or _has_own_ending(word, meant) or forms.is_coined(word, meant):
        return True
    slips = _one_edit_away(word)
    nearer = [slip for slip, is_real in zip(slips, word_list("real").holds(slips), strict=True) if is_real]
    as_near = [rival for rival in _familiar().near(word) if _changed(word, rival) <= _changed(word, meant)]
    return any(not forms.same_stem(rival, meant) for rival in (*nearer, *as_near))


def _changed(word: str, other: str) -> int:
    """Return the number of letters that only one of two words has. Letters out of order are the likeliest slip."""
    return sum(abs(word.count(letter) - other.count(letter)) for letter in {*word, *other})


def _replaces_consonant(word: str, meant: str) -> bool:
    """With a second edit, another consonant makes another word more often than a slip: "Neutrogena", "neutropenia"."""
    written, right = (Counter(_VOWELS.sub("", _DOUBLED.sub("", one))) for one in (word, meant))
    return bool(written - right and right - written)


def _has_own_ending(word: str, meant: str) -> bool:
    """Words are coined by their endings: "exertionally", "dorsiflexed". Lost or jumbled letters are slips."""
    is_ending = Prefix.similarity(word, meant) >= min(len(word), len(meant)) - _ENDING
    has_lost_letters = meant.startswith(word) or (word[-1] == meant[-1] and not Counter(word) - Counter(meant))
    return is_ending and not has_lost_letters and _changed(word, meant) > 0


def _one_edit_away(word: str) -> list[str]:
    slips = []
    for at in range(1, len(word) + 1):
        head, tail = word[:at], word[at:]
        slips += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        slips += [head + letter + rest for letter in ascii_lowercase for rest in (tail, tail[1:])]
    return slips


@cache
def _familiar() -> LongWords:
    return LongWords(word_list("familiar"), SHORTEST_TARGET - _EDITS)
