"""Finding a list of phrases among tokens, with a trie over word ids."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from phenokit.core.jit import helper, kernel
from phenokit.notes.match.lexicon import Lexicon, Words
from phenokit.notes.match.variants import variants
from phenokit.notes.text.spans import Spans, add_span, collect, ranges
from phenokit.notes.text.tokens import BLANK, GLUED, JOINER, LINE, NUMBER, POSSESSIVE, WIDE, WORD, Tokens, tokenize
from phenokit.notes.text.words import LETTER, is_title

_ROOT = 0  # no edge leads to it, so it also stands for "no such edge"
_LONGEST_CODE_PART = 3  # characters: the "MS" of "92MS" is part of a code, and the "asthma" of "1asthma" a word
_FIRST_STAGE, _LAST_STAGE = b"15"
_SUBSTAGES = tuple(b"abAB")


class _TermText(NamedTuple):
    """The columns of `Words` and `Tokens` that the search reads."""

    term: np.ndarray
    shape: np.ndarray
    kind: np.ndarray
    gap: np.ndarray
    start: np.ndarray
    end: np.ndarray
    data: np.ndarray
    byte_start: np.ndarray


class _Trie(NamedTuple):
    root: np.ndarray  # by word: the node that it leads to from the root
    edges: np.ndarray  # the word of each edge; edge i leads to node i + 1
    first_child: np.ndarray  # by node: where its edges start
    first_row: np.ndarray  # by node: where the phrases that end there start


class Spellings(NamedTuple):
    """The phrases and their variants, as the ids of their words."""

    word: np.ndarray
    bounds: np.ndarray  # by spelling: where its words start
    row: np.ndarray  # by spelling: the phrase behind it
    node: np.ndarray


class Phrases:
    """Phrases that match whatever their case, number, hyphens, possessives and line breaks, and in their variants.

    A match is labelled with a node of the trie, which all phrases of the same words share.

    Attributes
    ----------
    node : ndarray
        The node of each phrase.
    words : list of str
        The distinct words of the phrases, as written.
    spellings : Spellings
    """

    def __init__(self, phrases: pa.Array, lexicon: Lexicon) -> None:
        others, behind = variants(phrases)
        row = np.concatenate([np.arange(len(phrases)), behind])
        tokens = tokenize(pa.concat_arrays([phrases, others]))
        kept = tokens.kind < JOINER
        spelling, word = tokens.note[kept], tokens.word[kept]
        used = np.flatnonzero(np.bincount(word, minlength=len(tokens.words)))
        self.words = tokens.words.take(used)
        ids = np.zeros(len(tokens.words), np.int64)
        ids[used] = lexicon.add(self.words)
        word, sizes = ids[word].astype(np.int32), np.bincount(spelling, minlength=len(row))
        self._by_word: tuple[np.ndarray, np.ndarray] | None = None

        node = self._grow(word, sizes, len(lexicon))
        bounds = np.append(0, sizes.cumsum())
        self.spellings = Spellings(word, *(column.astype(np.int32) for column in (bounds, row, node)))
        self.node = node[: len(phrases)]
        # A variant gives way to a phrase that is really written so.
        counted = ~np.isin(node, self.node)
        counted[: len(phrases)] = True
        row, node = row[counted], node[counted]
        order = np.lexsort((row, node))
        self._rows = row[order]
        self._first_row = np.searchsorted(node[order], np.arange(len(self._edges) + 2))

    def find(self, tokens: Tokens, words: Words) -> Spans:
        """Return every match, nested and overlapping ones included."""
        places = tokens.start, tokens.end, tokens.data, tokens.byte_start
        text = _TermText(words.term, words.shape, tokens.kind, tokens.gap, *places)
        trie = _Trie(self._root, self._edges, self._first_child, self._first_row)
        return collect(_walk, len(tokens) // 4 + 16, text, trie)

    def rows(self, nodes: np.ndarray, every: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return `every` phrase, or only the first, that ends at each of `nodes`, after that node's position."""
        first = self._first_row[nodes]
        owner, at = ranges(first, np.where(every, self._first_row[nodes + 1], first + 1))
        return owner, self._rows[at]

    def reaching(self, phrases: np.ndarray) -> np.ndarray:
        """Return, for each node, whether one of `phrases` ends there."""
        among = np.append(0, np.isin(self._rows, phrases).cumsum())
        return np.diff(among[self._first_row]) > 0

    def is_whole(self, word: int) -> bool:
        """Tell whether the word with this id is a phrase by itself."""
        node = self._root[word] if word < len(self._root) else 0
        return bool(node and self._first_row[node + 1] > self._first_row[node])

    def holding(self, word: int) -> np.ndarray:
        """Return the phrases that hold the word with this id."""
        if self._by_word is None:
            words, bounds, row, _ = self.spellings
            order = np.argsort(words)
            self._by_word = words[order], row.repeat(np.diff(bounds))[order]
        words, row = self._by_word
        low, high = words.searchsorted(np.array([word, word + 1], np.int32))
        return row[low:high]

    def _grow(self, words: np.ndarray, sizes: np.ndarray, vocabulary: int) -> np.ndarray:
        """Build the trie a level at a time. Edge i leads to node i + 1, and edges are sorted by parent and word."""
        offsets, node = sizes.cumsum() - sizes, np.zeros(len(sizes), np.int64)
        levels, nodes = [np.empty(0, np.int64)], 1
        growing = np.flatnonzero(sizes)
        while len(growing):
            depth = len(levels) - 1
            keys = node[growing] * vocabulary + words[offsets[growing] + depth]
            edges, child = np.unique(keys, return_inverse=True)
            node[growing] = nodes + child
            levels.append(edges)
            nodes += len(edges)
            growing = growing[sizes[growing] > depth + 1]
        parent, word = np.divmod(np.concatenate(levels), vocabulary)
        self._edges = word.astype(np.int32)
        self._first_child = np.searchsorted(parent, np.arange(nodes + 1)).astype(np.int32)
        self._root = np.zeros(vocabulary, np.int32)
        self._root[word[: self._first_child[1]]] = np.arange(1, self._first_child[1] + 1)
        return node


@kernel()
def _walk(text: _TermText, trie: _Trie, found: np.ndarray) -> int:
    """Add the phrases that start at each token to `found`, and return their number."""
    count = 0
    for first in range(len(text.term)):
        if _child(trie, _ROOT, text.term[first]) == _ROOT and not _opens_compound(text, first):
            continue
        if text.kind[first] >= JOINER or _is_code_part(text, first, first):
            continue
        # A second pass reads "hyper-tension" as one word, and is made only if the first met such a word.
        for closing in (False, True):
            count, met_compound = _walk_from(text, trie, first, closing, found, count)
            if not met_compound:
                break
    return count


@helper
def _walk_from(
    text: _TermText, trie: _Trie, first: int, closing: bool, found: np.ndarray, count: int
) -> tuple[int, bool]:
    """Follow the trie from one token. Return the new count, and whether a hyphenated compound lay on the way."""
    node, at, met_compound = _ROOT, first, False
    while at < len(text.term):
        if at > first:
            if text.gap[at] >= BLANK:
                break
            if text.kind[at] >= JOINER:
                at += 1
                continue
            if _is_next_list_item(text, at):
                break
        word = text.term[at]
        if _opens_compound(text, at):
            met_compound = True
            if closing:
                word, at = text.term[at + 1], at + 2
        node = _child(trie, node, word)
        if node == _ROOT:
            break
        at += 1
        is_phrase = trie.first_row[node + 1] > trie.first_row[node]
        found_by_first_pass = closing and not met_compound
        if is_phrase and not found_by_first_pass and not _is_code_part(text, at - 1, at):
            count = add_span(found, count, first, at + 1 if _is_apostrophe_s(text, at) else at, node)
    return count, met_compound


@helper
def _child(trie: _Trie, node: int, word: int) -> int:
    """Return the node that a word leads to, by binary search among the edges of `node`."""
    if node == _ROOT:
        return trie.root[word] if word < len(trie.root) else _ROOT
    low, high = trie.first_child[node], trie.first_child[node + 1]
    limit = high
    while low < high:
        middle = (low + high) // 2
        if trie.edges[middle] < word:
            low = middle + 1
        else:
            high = middle
    return low + 1 if low < limit and trie.edges[low] == word else _ROOT


@helper
def _is_code_part(text: _TermText, token: int, seam: int) -> bool:
    """A short `token` starts or ends no phrase where, just before `seam`, letters and digits touch: "92MS", "AD8"."""
    if seam == len(text.term) or text.gap[seam] != GLUED:
        return False
    letters_and_digits = text.kind[seam - 1] + text.kind[seam] == WORD + NUMBER
    is_short = text.end[token] - text.start[token] <= _LONGEST_CODE_PART
    return letters_and_digits and is_short and not (token < seam and _is_staged(text, token))


@helper
def _is_staged(text: _TermText, token: int) -> bool:
    """Three letters and a digit from 1 to 5 are an abbreviation and its stage: "CKD3", "CKD3a", but not "CYP2D6"."""
    digit, after = token + 1, token + 2
    if text.end[token] - text.start[token] < _LONGEST_CODE_PART or text.end[digit] - text.start[digit] > 1:
        return False
    runs_on = after < len(text.term) and text.gap[after] == GLUED and text.kind[after] == WORD
    if runs_on and not (text.shape[after] & LETTER and text.data[text.byte_start[after]] in _SUBSTAGES):
        return False
    return _FIRST_STAGE <= text.data[text.byte_start[digit]] <= _LAST_STAGE


@helper
def _is_next_list_item(text: _TermText, at: int) -> bool:
    """In a list, a capitalised line under a line of one word stands for itself: "Heart", then "Failure to thrive"."""
    return WIDE <= text.gap[at - 1] <= BLANK and text.gap[at] == LINE and is_title(text.shape[at])


@helper
def _opens_compound(text: _TermText, at: int) -> bool:
    """Two words with a hyphen that are also a word of a term without it: "hyper-tension"."""
    if at + 2 >= len(text.term) or text.kind[at + 1] != JOINER:
        return False
    return text.kind[at] == WORD and text.kind[at + 2] == WORD and text.term[at + 1] != 0


@helper
def _is_apostrophe_s(text: _TermText, at: int) -> bool:
    """The "'s" of "Crohn's" belongs to the match. A lone apostrophe may close a quotation, and does not."""
    return at < len(text.term) and text.kind[at] == POSSESSIVE and text.end[at] - text.start[at] > 1
