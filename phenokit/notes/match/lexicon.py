"""Looking each distinct word up once: its term, its cue and its spelling."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress, repeat
from zlib import crc32

import numpy as np

from phenokit.core.jit import kernel
from phenokit.notes.match import word_classes as classes
from phenokit.notes.match.patterns import OTHER
from phenokit.notes.match.roots import FAMILIES, SHARED_LETTERS, root
from phenokit.notes.spelling import Speller
from phenokit.notes.text.tokens import GLUED, JOINER, POSSESSIVE, Tokens
from phenokit.notes.text.word_table import WordTable
from phenokit.notes.text.words import PUNCT, SPACED, fold, shape, stem, unpluralized

# Past this many remembered words or bytes the memory starts afresh, so it stays flat over any number of notes.
_MOST_WORDS, _MOST_BYTES = 300_000, 8_000_000
_HYPHEN = re.compile(r"-\s*")
# The columns of the memory, in the order of the fields of `Words`.
_COLUMNS = _TERM, _CUE, _SHAPE, _EDITS, _CASED, _ROOT, _CLASS = range(7)
_HYPHEN_CLASS, _EMPTY_CLASS = ord(classes.HYPHEN), ord(classes.EMPTY)
# A term is the same with or without these: "cancer of the breast", "breast cancer".
_UNCOUNTED = {"of", "the", "in", "on", "at", ","}


@dataclass(frozen=True)
class Words:
    """What each token is."""

    term: np.ndarray  # its id among the words of terms; 0 if it is none of them
    cue: np.ndarray  # its id among the words of rules
    shape: np.ndarray
    edits: np.ndarray
    cased: np.ndarray  # a checksum if a case-sensitive term holds it exactly so, and otherwise 0
    root: np.ndarray  # the id of its root among those of terms; 0 if it is none of them
    word_class: np.ndarray  # the code of its letter in `word_classes`


class Lexicon:
    """The words of the dictionary and of the rules, and a memory of the words met in notes.

    Before the first `read`, add every term, ask for `roots` if terms may be rephrased, and set `speller` if
    misspellings are to be corrected.
    """

    def __init__(self, cues: Mapping[str, int]) -> None:
        self.speller: Speller | None = None
        self._cues = cues
        self._stems: dict[str, int] = {}
        self._stem_list: list[str] = []
        self._roots: dict[str, int] = {}
        self._root_starts: set[str] = set()
        self._root_of_stem = np.zeros(0, np.int32)
        self._cased: dict[str, int] = {}
        self._forget()

    def __len__(self) -> int:
        return len(self._stems) + 1

    def add(self, words: Iterable[str]) -> np.ndarray:
        """Make words of terms known, and return their ids."""
        stems = self._stems
        return np.array([stems.setdefault(stem(fold(unpluralized(word))), len(stems) + 1) for word in words], np.int64)

    def add_cased(self, words: Iterable[str]) -> np.ndarray:
        """Make words of case-sensitive terms known, and return their checksums."""
        singulars = map(unpluralized, words)
        return np.array([self._cased.setdefault(word, crc32(word.encode()) >> 1) for word in singulars], np.int64)

    def id(self, word: str) -> int:
        """Return the id of a folded word among the words of terms, or 0."""
        return self._stems.get(stem(word), 0)

    def stem_of(self, word: int) -> str:
        """Return the stem with this id, which `roots` has covered."""
        return self._stem_list[word - 1]

    def roots(self) -> np.ndarray:
        """Return, by word id, the id of the word's root, or 0 for a word that does not count in a term."""
        if not len(self._root_of_stem):
            self._stem_list, roots = list(self._stems), self._roots
            ids = [roots.setdefault(root(word), len(roots) + 1) if _counts(word) else 0 for word in self._stem_list]
            self._root_of_stem = np.array([0, *ids], np.int32)
            self._root_starts = {word[:SHARED_LETTERS] for word in self._stem_list}
        return self._root_of_stem

    def read(self, tokens: Tokens) -> Words:
        """Look every token up."""
        rows = self._remember(tokens.words)
        table = self._table.take(rows, axis=0)
        numbers, letters = np.empty((_CLASS, len(tokens)), np.int32), np.empty(len(tokens), np.uint8)
        _spread(table, tokens.word, tokens.kind, tokens.gap, self._cues.get("-", OTHER), numbers, letters)
        term, cue, shapes, edits, cased, roots = numbers
        return Words(term, cue, shapes, edits, cased, roots, letters)

    def _forget(self) -> None:
        self._met, self._table, self._filled = WordTable(), np.empty((0, len(_COLUMNS)), np.int32), 0

    def _remember(self, words: WordTable) -> np.ndarray:
        """Return the row of each word in the memory, after looking up those that are new."""
        was_interrupted = self._filled < len(self._met)
        if was_interrupted or self._filled > _MOST_WORDS or self._met.size > _MOST_BYTES:
            self._forget()
        rows = words.numbers_in(self._met)
        if new := self._met.take(np.arange(self._filled, len(self._met))):
            if len(self._met) > len(self._table):
                self._table = np.resize(self._table, (2 * len(self._met), len(_COLUMNS)))
            self._table[self._filled : len(self._met)] = self._look_up(new)
            self._filled = len(self._met)
        return rows

    def _look_up(self, words: list[str]) -> np.ndarray:
        singulars = list(map(unpluralized, words))
        folded = list(map(fold, singulars))
        stemmed = [stem(word if word.isalpha() or len(word) < 3 else _HYPHEN.sub("", word)) for word in folded]
        table = np.zeros((len(words), len(_COLUMNS)), np.int32)
        table[:, _TERM] = list(map(self._stems.get, stemmed, repeat(0)))
        table[:, _CUE] = list(map(self._cues.get, folded, repeat(OTHER)))
        table[:, _SHAPE] = list(map(shape, words))
        table[:, _CASED] = list(map(self._cased.get, singulars, repeat(0)))
        if self.speller is not None:
            is_unknown = ((table[:, _TERM] == 0) & (table[:, _CUE] == OTHER)).tolist()
            corrections = self.speller.corrections(set(compress(folded, is_unknown)))
            for row in compress(range(len(words)), map(corrections.__contains__, folded)):
                word, edits = corrections[folded[row]]
                word = fold(word)
                stemmed[row] = stem(word)
                table[row, [_TERM, _CUE, _EDITS, _CASED]] = self.id(word), self._cues.get(word, OTHER), edits, 0
        table[:, _CLASS] = np.frombuffer("".join(map(classes.word_class, stemmed)).encode(), np.uint8)
        # Few words of a note begin as a word of a term does, and only those need their root worked out.
        starts, roots = self._root_starts, self._roots
        related = [row for row, word in enumerate(stemmed) if word[:SHARED_LETTERS] in starts or word in FAMILIES]
        table[related, _ROOT] = [roots.get(root(stemmed[row]), 0) * _counts(stemmed[row]) for row in related]
        return table


@kernel()
def _spread(
    table: np.ndarray,
    word: np.ndarray,
    kind: np.ndarray,
    gap: np.ndarray,
    hyphen_cue: int,
    numbers: np.ndarray,
    letters: np.ndarray,
) -> None:
    """Give each token the row of its word, and what depends on its place."""
    for token in range(len(word)):
        for column in range(_CLASS):
            numbers[column, token] = table[word[token], column]
        letters[token] = table[word[token], _CLASS]
        if token + 1 == len(word) or gap[token + 1] != GLUED:
            numbers[_SHAPE, token] |= SPACED
        if kind[token] == JOINER:
            numbers[_CUE, token], numbers[_SHAPE, token] = hyphen_cue, PUNCT
            numbers[_ROOT, token], letters[token] = 0, _HYPHEN_CLASS
        elif kind[token] == POSSESSIVE:
            numbers[_ROOT, token], letters[token] = 0, _EMPTY_CLASS


def _counts(word: str) -> bool:
    return word not in _UNCOUNTED and word not in classes.EMPTY_WORDS
