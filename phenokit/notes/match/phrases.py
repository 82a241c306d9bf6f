"""Finding a list of phrases among tokens, with a trie over word ids."""

import numpy as np
import pyarrow as pa

from phenokit.core.jit import kernel
from phenokit.notes.match.lexicon import Lexicon, Words
from phenokit.notes.match.variants import variants
from phenokit.notes.text.spans import Spans, collect, ranges
from phenokit.notes.text.tokens import BLANK, GLUED, JOINER, LINE, NUMBER, POSSESSIVE, WIDE, WORD, Tokens, tokenize
from phenokit.notes.text.words import TITLE, UPPER


class Phrases:
    """Phrases that match whatever their case, number, hyphens, possessives and line breaks, and in their variants.

    A match is labelled with a node of the trie, which all phrases of the same words share.

    Attributes
    ----------
    node : ndarray
        The node of each phrase.
    words : list of str
        The distinct words of the phrases, as written.
    """

    def __init__(self, phrases: pa.Array, lexicon: Lexicon) -> None:
        others, behind = variants(phrases)
        row = np.concatenate([np.arange(len(phrases)), behind])
        tokens = tokenize(pa.concat_arrays([phrases, others]))
        kept = tokens.kind < JOINER
        spelling, word = tokens.note[kept], tokens.word[kept]
        used = np.flatnonzero(np.bincount(word, minlength=len(tokens.words)))
        self.words = [tokens.words[position] for position in used.tolist()]
        ids = np.zeros(len(tokens.words), np.int64)
        ids[used] = lexicon.add(self.words)
        self._word, self._word_row = ids[word].astype(np.int32), row.astype(np.int32)[spelling]
        self._by_word: np.ndarray | None = None

        node = self._grow(np.bincount(spelling, minlength=len(row)), len(lexicon))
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
        arrays = words.term, words.shape, tokens.kind, tokens.gap, tokens.start, tokens.end
        trie = self._root, self._edges, self._first_child, self._first_row
        return collect(_walk, len(tokens) // 4 + 16, *arrays, *trie)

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
            order = np.argsort(self._word)
            self._by_word, self._word_row = self._word[order], self._word_row[order]
        low, high = self._by_word.searchsorted(np.array([word, word + 1], np.int32))
        return self._word_row[low:high]

    def _grow(self, sizes: np.ndarray, vocabulary: int) -> np.ndarray:
        """Build the trie a level at a time. Edge i leads to node i + 1, and edges are sorted by parent and word."""
        offsets, node = sizes.cumsum() - sizes, np.zeros(len(sizes), np.int64)
        levels, nodes = [np.empty(0, np.int64)], 1
        growing = np.flatnonzero(sizes)
        while len(growing):
            depth = len(levels) - 1
            keys = node[growing] * vocabulary + self._word[offsets[growing] + depth]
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
def _walk(
    term: np.ndarray,
    shape: np.ndarray,
    kind: np.ndarray,
    gap: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    root: np.ndarray,
    edges: np.ndarray,
    first_child: np.ndarray,
    first_row: np.ndarray,
    found: np.ndarray,
) -> int:
    count, tokens = 0, len(term)
    for first in range(tokens):
        if kind[first] >= JOINER:
            continue
        # A number or a few letters inside a code such as "92MS" or "AD8" starts or ends no phrase.
        if gap[first] == GLUED and kind[first] + kind[first - 1] == WORD + NUMBER and end[first] - start[first] < 4:
            continue
        # The second pass reads "hyper-tension" as one word, and is made only if the first met such a word.
        closable = False
        for closing in range(2):
            if closing and not closable:
                break
            node, at, closed = 0, first, False
            while at < tokens:
                if at > first:
                    if gap[at] >= BLANK:
                        break
                    if kind[at] >= JOINER:
                        at += 1
                        continue
                    # In a list, each capitalised item stands for itself.
                    if WIDE <= gap[at - 1] <= BLANK and gap[at] == LINE and shape[at] & (TITLE | UPPER) == TITLE:
                        break
                word = term[at]
                if at + 2 < tokens and kind[at + 1] == JOINER and kind[at] + kind[at + 2] == WORD and term[at + 1]:
                    closable = True
                    if closing:
                        word, at, closed = term[at + 1], at + 2, True
                if node == 0:
                    node = root[word] if word < len(root) else 0
                else:
                    low, high = first_child[node], first_child[node + 1]
                    limit = high
                    while low < high:
                        middle = (low + high) >> 1
                        if edges[middle] < word:
                            low = middle + 1
                        else:
                            high = middle
                    node = low + 1 if low < limit and edges[low] == word else 0
                if node == 0:
                    break
                at += 1
                if first_row[node + 1] == first_row[node] or (closing and not closed):
                    continue
                stop = at
                if at < tokens and gap[at] == GLUED:
                    if kind[at] + kind[at - 1] == WORD + NUMBER and end[at - 1] - start[at - 1] < 4:
                        continue
                    if kind[at] == POSSESSIVE and end[at] - start[at] > 1:
                        stop += 1
                if count < found.shape[1]:
                    found[0, count], found[1, count], found[2, count] = first, stop, node
                count += 1
    return count
