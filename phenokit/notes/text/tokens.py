"""Splitting a whole array of texts into tokens, straight from its UTF-8 buffer."""

import unicodedata
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pyarrow as pa

from phenokit.core.jit import kernel

# The white space before a token. WIDE is a tab or several spaces, which is what a flattened line break leaves.
GLUED, SPACE, WIDE, LINE, BLANK, NOTE = range(6)
# Kinds of token. A JOINER is a hyphen between two words.
WORD, NUMBER, MARK, JOINER, POSSESSIVE = range(5)
# Classes of character; the first three are also the kind of token that they start.
_HYPHEN, _APOSTROPHE, _SPACE, _TAB, _NEWLINE, _INVISIBLE = range(3, 9)

HYPHENS = "-‐‑‒–−"
APOSTROPHES = "'’‘ʼ`´"
INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff\ufe0f"


@dataclass
class Tokens:
    """The tokens of several notes, in order: runs of letters, runs of digits, single marks, ``'s`` and ``n't``.

    `start` and `end` count code points in the token's note. `word` points into `words`, the distinct texts. A hyphen
    between two words has both in its text, so that "hyper-tension" can be looked up as one word too.
    """

    data: np.ndarray
    byte_start: np.ndarray
    byte_end: np.ndarray
    start: np.ndarray
    end: np.ndarray
    note: np.ndarray
    gap: np.ndarray
    indent: np.ndarray
    kind: np.ndarray
    word: np.ndarray
    words: list[str]
    sentence: np.ndarray = field(init=False)

    def __len__(self) -> int:
        return len(self.word)

    def text(self, first: np.ndarray, stop: np.ndarray) -> pa.Array:
        """Return the text of each range of tokens, as written."""
        return gather(self.data, self.byte_start[first], self.byte_end[stop - 1])


def tokenize(texts: pa.Array) -> Tokens:
    """Split each of `texts` into tokens.

    Examples
    --------
    >>> tokenize(pa.array(["Doesn't have Crohn's; B12 low"])).words
    ['Does', "n't", 'have', 'Crohn', "'s", ';', 'B', '12', 'low']
    """
    texts = texts.cast(pa.large_string())
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, buffer = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    # The padding lets the kernel look a few bytes ahead without a check.
    data = np.concatenate([np.frombuffer(buffer or b"", np.uint8)[bounds[0] : bounds[-1]], np.zeros(8, np.uint8)])
    wide, narrow = np.empty((7, len(data)), np.int32), np.empty((3, len(data)), np.uint8)
    count = _split(data, bounds - bounds[0], _classes(), wide, narrow)
    byte_start, byte_end, start, end, note, word_start, word_end = wide[:, :count]
    gap, indent, kind = narrow[:, :count]
    encoded = gather(data, word_start, word_end).dictionary_encode()
    word = encoded.indices.to_numpy().astype(np.intp)
    words = encoded.dictionary.to_numpy(zero_copy_only=False).tolist()
    return Tokens(data, byte_start, byte_end, start, end, note, gap, indent, kind, word, words)


def gather(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, pieces: int = 1) -> pa.Array:
    """Return the given ranges of UTF-8 `data` as strings, each made of `pieces` ranges in a row."""
    starts, ends = np.ascontiguousarray(starts, np.int32), np.ascontiguousarray(ends, np.int32)
    offsets = np.zeros(len(starts) + 1, np.int32)
    packed = np.empty(int((ends - starts).sum(dtype=np.int64)), np.uint8)
    _copy(data, starts, ends, packed, offsets)
    offsets = np.ascontiguousarray(offsets[::pieces])
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(packed))


@cache
def _classes() -> np.ndarray:
    """Return the class of each character of the basic plane; the last entry serves all others, such as emoji."""
    by_category = {"L": WORD, "M": WORD, "Z": _SPACE}
    classes = np.array([by_category.get(unicodedata.category(chr(c))[0], MARK) for c in range(0x10000)], np.uint8)
    classes[:32] = _SPACE
    for characters, value in [
        ("0123456789", NUMBER),
        (HYPHENS, _HYPHEN),
        (APOSTROPHES, _APOSTROPHE),
        (INVISIBLE, _INVISIBLE),
        ("\t", _TAB),
        ("\n\r\v\f\x85\u2028\u2029", _NEWLINE),
    ]:
        classes[list(map(ord, characters))] = value
    return classes


@kernel()
def _copy(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, packed: np.ndarray, offsets: np.ndarray) -> None:
    filled = 0
    for i in range(len(starts)):
        for at in range(starts[i], ends[i]):
            packed[filled] = data[at]
            filled += 1
        offsets[i + 1] = filled


@kernel()
def _character(data: np.ndarray, at: int) -> tuple[int, int]:
    """Return the code point at a byte, capped to the basic plane, and its length in bytes."""
    lead = np.int64(data[at])
    if lead < 0x80:
        return lead, 1  # type: ignore[return-value]
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | data[at + 1] & 0x3F, 2
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F, 3
    return 0xFFFF, 4


@kernel()
def _split(data: np.ndarray, bounds: np.ndarray, classes: np.ndarray, wide: np.ndarray, narrow: np.ndarray) -> int:
    count = 0
    for note in range(len(bounds) - 1):
        at, limit, position = bounds[note], bounds[note + 1], 0
        first, spaces, lines = count, 0, 0
        while at < limit:
            character, size = _character(data, at)
            kind = classes[character] + 0
            byte_start, start = at, position
            at += size
            position += 1
            if kind >= _SPACE:
                if kind == _NEWLINE:
                    spaces = 0
                    lines += not (character == 13 and at < limit and data[at] == 10)
                else:
                    spaces += 4 if kind == _TAB else 1 if kind == _SPACE or character == 0x200B else 0
                continue
            gap = NOTE if count == first else SPACE + 1 + min(lines, 2) if lines else min(spaces, WIDE)
            follows = np.int64(narrow[2, count - 1]) if gap == GLUED else MARK

            if kind <= NUMBER:
                while at < limit:
                    character, size = _character(data, at)
                    if classes[character] != kind and character != 0xAD:
                        break
                    at += size
                    position += 1
                if kind == WORD and at < limit:
                    last, ending = data[at - 1], classes[character]
                    after = at + size
                    if ending == _APOSTROPHE and last | 32 == 110 and after < limit and data[after] | 32 == 116:
                        # "doesn't" gives its n back, to start the token "n't".
                        at, position = (at - 1, position - 1) if position - start > 1 else (after + 1, position + 2)
                    elif ending == NUMBER and last == 120 and position - start > 3:
                        # "coughx3" is "cough x 3", but "Lasix40" and "reflux2" end in their own x.
                        before = data[at - 2]
                        if before != 105 and before != 111 and before != 117:
                            at, position = at - 1, position - 1
            elif kind == _APOSTROPHE:
                kind = MARK
                if follows <= NUMBER and at < limit and data[at] | 32 == 115:
                    if at + 1 == limit or classes[_character(data, at + 1)[0]] != WORD:
                        kind, at, position = POSSESSIVE, at + 1, position + 1
                elif follows == WORD and data[byte_start - 1] | 32 == 115:
                    kind = POSSESSIVE
            elif kind == _HYPHEN:
                kind = MARK

            if kind <= NUMBER and count - first > 1 and gap in (GLUED, LINE):
                hyphen, left = count - 1, narrow[2, count - 2]
                mark = classes[_character(data, np.int64(wide[0, hyphen]))[0]]
                if mark == _HYPHEN and narrow[0, hyphen] == GLUED and left != MARK:
                    narrow[2, hyphen] = JOINER
                    if kind == WORD and left == WORD:
                        wide[5, hyphen], wide[6, hyphen] = wide[0, count - 2], at
            wide[0, count], wide[1, count], wide[2, count], wide[3, count] = byte_start, at, start, position
            wide[4, count], wide[5, count], wide[6, count] = note, byte_start, at
            narrow[0, count], narrow[1, count], narrow[2, count] = gap, min(spaces, 255), kind
            count += 1
            spaces = lines = 0
    return count
