"""Finding the words of a term near one another, in any order and form. `grammar` judges what is found."""

from typing import Any, NamedTuple

import numpy as np

from phenokit.core.jit import helper, kernel
from phenokit.notes.match import word_classes as classes
from phenokit.notes.match.lexicon import Lexicon, Words
from phenokit.notes.match.phrases import Spellings
from phenokit.notes.match.roots import conditions_named
from phenokit.notes.text.spans import Spans, add_span, collect
from phenokit.notes.text.tokens import BLANK, LINE, SPACE, Tokens
from phenokit.notes.text.words import fold

_WINDOW = 14  # tokens from the first word of a match to its last
_MOST_WORDS = 7  # of a term; longer ones are definitions, which nobody rephrases word for word
_MOST_GAPS = 2
_MOST_STRANGERS = 3  # words of no listed class that a match may pass over, and only in a list
_HEADING_REACH = 40  # tokens; where an export has lost its line breaks, a heading must still end
_PAIR_BITS_PER_WORD = 32  # with two pairs to a word, about one absent pair in sixteen seems present
_STACK = _WINDOW * _MOST_WORDS
_HALF = np.uint64(32)  # of the bits of a sum

# A label holds a bit for each token that is a word of the term, a bit for the heading, and the position of the bag.
_HEADED = 1 << _WINDOW
_BAG_SHIFT = _WINDOW + 1

_SITE, _MODIFIER, _NOUN, _ADJECTIVE = map(ord, (classes.SITE, classes.MODIFIER, classes.NOUN, classes.ADJECTIVE))
_AND, _COMMA, _COLON, _STOP = map(ord, (classes.AND, classes.COMMA, classes.COLON, classes.STOP))
_HYPHEN, _EMPTY, _FUNCTION = map(ord, (classes.HYPHEN, classes.EMPTY, classes.FUNCTION))

# A partial match: the sum of its words' weights, its last token, its tokens as bits, the later tokens that share a term
# with each of those as bits, and its numbers of words and gaps.
_STATE = np.dtype(
    [("bag", np.uint64), *((name, np.int64) for name in ("last", "used", "partners", "words", "gaps"))], align=True
)


class _Index(NamedTuple):
    weight: np.ndarray  # by root: a random number, so that a sum stands for a set of roots
    bags: np.ndarray  # the distinct sums of the terms, sorted
    first_bag: np.ndarray  # by `_bucket`: where its bags start
    seen: np.ndarray  # a Bloom filter of those sums, and of the sum of each two roots that share a term


class _Text(NamedTuple):
    root: np.ndarray
    word_class: np.ndarray
    gap: np.ndarray
    partners: np.ndarray  # bit n: the word n tokens on is another, and may share a term with this one


class WordSet(NamedTuple):
    """The words of a term, somewhere in a range of tokens."""

    first: int
    stop: int
    used: int  # a bit for each token from `first` on that is one of them
    is_headed: bool  # one more is the site that heads the line
    bag: int


class Bags:
    """The terms of a dictionary, each as the set of the roots of its words, without "of", "the" and the like."""

    def __init__(self, spellings: Spellings, lexicon: Lexicon) -> None:
        root = lexicon.roots()[spellings.word]
        weight = np.random.default_rng(0).integers(1, 2**64, root.max(initial=0) + 1, dtype=np.uint64)
        bits = 1 << max(_PAIR_BITS_PER_WORD * len(root), 1 << 16).bit_length()
        seen, sums = np.zeros(bits // 8, np.uint8), np.zeros(len(spellings.row), np.uint64)
        _index(root, spellings.bounds, weight, sums, seen)
        self._spelling = np.argsort(sums, kind="stable").astype(np.int32)
        bags, first = np.unique(sums[self._spelling], return_index=True)
        self._first = np.append(first, len(sums)).astype(np.int32)
        first_bag = np.searchsorted(_bucket(bags, len(bags)), np.arange(len(bags) + 1)).astype(np.int32)
        self._index = _Index(weight, bags, first_bag, seen)

    def find(self, tokens: Tokens, words: Words, matched: Spans) -> list[WordSet]:
        """Return the sets of tokens that make up a term, but for those within one of `matched`."""
        text = _Text(words.root, words.word_class, tokens.gap, np.zeros(len(tokens), np.int16))
        _find_partners(text, self._index)
        found = collect(_search, len(tokens) // 8 + 16, text, self._index, np.empty(_STACK, _STATE))
        reach = np.append(0, matched.stop)[np.searchsorted(matched.first, found.first, "right")]
        headed = found.label & _HEADED > 0
        fields = found.first, found.stop, found.label & (_HEADED - 1), headed, found.label >> _BAG_SHIFT
        new = headed | (found.stop > reach)
        # Most candidates are one word that shares a root with a term, and few such words can stand for it.
        alone = np.flatnonzero(new & ~headed & (found.stop - found.first == 1))
        distinct, position = np.unique(tokens.word[found.first[alone]], return_inverse=True)
        new[alone] = np.array([bool(conditions_named(fold(word))) for word in tokens.words.take(distinct)], bool)[
            position
        ]
        return list(map(WordSet, *(field[new].tolist() for field in fields)))

    def spellings(self, bag: int) -> list[int]:
        """Return the positions of the spellings that have these words."""
        return self._spelling[self._first[bag] : self._first[bag + 1]].tolist()


@kernel()
def _index(root: np.ndarray, bounds: np.ndarray, weight: np.ndarray, sums: np.ndarray, seen: np.ndarray) -> None:
    """Fill `sums` and `seen`. The root of a word that does not count is 0, and so is the sum of a term left out."""
    for term in range(len(sums)):
        roots = root[bounds[term] : bounds[term + 1]]
        roots = roots[roots > 0]
        if len(roots) <= _MOST_WORDS:
            for one in range(len(roots)):
                sums[term] += weight[roots[one]]
                for other in range(one):
                    _mark(seen, weight[roots[one]] + weight[roots[other]])
            _mark(seen, sums[term])


@helper
def _mark(seen: np.ndarray, key: np.uint64) -> None:
    bit = np.int64(key >> np.uint64(1)) & (8 * len(seen) - 1)
    seen[bit >> 3] |= 1 << (bit & 7)


@helper
def _is_marked(seen: np.ndarray, key: np.uint64) -> bool:
    bit = np.int64(key >> np.uint64(1)) & (8 * len(seen) - 1)
    return seen[bit >> 3] & 1 << (bit & 7) != 0


@helper
def _bucket(bag: Any, buckets: int) -> Any:
    """Return the part of the range of sums in which a sum, or each of an array, lies. Random sums fill them evenly."""
    return (bag >> _HALF) * np.uint64(buckets) >> _HALF


@kernel()
def _find_partners(text: _Text, index: _Index) -> None:
    """Fill ``text.partners``. In a pass of their own, the reads of a large filter need not wait for one another."""
    rooted, oldest, count = np.empty(len(text.root), np.int32), 0, 0  # those from `oldest` on are within reach
    for at in range(len(text.root)):
        root = text.root[at]
        if text.gap[at] >= BLANK or text.word_class[at] in (_STOP, _COLON):
            oldest = count
        if not 0 < root < len(index.weight):
            continue
        rooted[count] = at
        while at - rooted[oldest] >= _WINDOW:
            oldest += 1
        for earlier in range(oldest, count):
            token = rooted[earlier]
            other = text.root[token]
            shares_term = _is_marked(index.seen, index.weight[root] + index.weight[other])
            text.partners[token] |= (shares_term & (other != root)) << (at - token)
        count += 1


@kernel()
def _search(text: _Text, index: _Index, stack: np.ndarray, found: np.ndarray) -> int:
    """Add the matches that start at each token to `found`, and return their number."""
    count, heading, heading_stop = 0, 0, 0
    for first in range(len(text.root)):
        if text.gap[first] >= LINE:
            heading_stop = 0
        if text.word_class[first] == _COLON:
            heading, heading_stop = _site_of_heading(text, first), first + _HEADING_REACH
        elif 0 < text.root[first] < len(index.weight):
            count = _search_from(text, index, stack, first, heading if first < heading_stop else 0, found, count)
    return count


@helper
def _site_of_heading(text: _Text, colon: int) -> int:
    """Return the root of the site that is the whole label before a colon, as in "EARS:" or "Left ear:", or 0."""
    if text.gap[colon] > SPACE or text.word_class[colon - 1] != _SITE:
        return 0
    opens = text.gap[colon - 1] > SPACE or text.word_class[colon - 2] in (_STOP, _COMMA, _COLON, _MODIFIER)
    return text.root[colon - 1] if opens else 0


@helper
def _search_from(
    text: _Text, index: _Index, stack: np.ndarray, first: int, heading: int, found: np.ndarray, count: int
) -> int:
    """Try each set of later words that may share a term with the word at `first`. Return the new count."""
    _push(stack[0], index.weight[text.root[first]], first, 1, text.partners[first], 1, 0)
    waiting = 1
    while waiting:
        waiting -= 1
        state = stack[waiting]
        bag, last, used, partners = state.bag, state.last, state.used, state.partners
        words, gaps = state.words, state.gaps
        count = _add_if_term(index, bag, first, last, used, found, count)
        if 0 < heading < len(index.weight):
            count = _add_if_term(index, bag + index.weight[heading], first, last, used | _HEADED, found, count)
        skipped, strangers, in_list = 0, 0, False
        for at in range(last + 1, first + _WINDOW):
            distance = at - first
            if words == _MOST_WORDS or partners >> distance == 0:
                break
            word_class = text.word_class[at]
            if partners >> distance & 1:
                now_bag, now_used = bag + index.weight[text.root[at]], used | 1 << distance
                now_partners = partners & text.partners[at] << distance
                _push(stack[waiting], now_bag, at, now_used, now_partners, words + 1, gaps + (skipped > 0))
                waiting += 1
            skipped += word_class not in (_HYPHEN, _EMPTY)
            strangers += word_class in (_NOUN, _ADJECTIVE)
            in_list |= word_class in (_AND, _COMMA)
            if word_class == _FUNCTION or strangers > _MOST_STRANGERS * in_list or (skipped and gaps == _MOST_GAPS):
                break
    return count


@helper
def _push(state: np.record, bag: np.uint64, last: int, used: int, partners: int, words: int, gaps: int) -> None:
    state.bag, state.last, state.used, state.partners, state.words, state.gaps = bag, last, used, partners, words, gaps


@helper
def _add_if_term(index: _Index, bag: np.uint64, first: int, last: int, bits: int, found: np.ndarray, count: int) -> int:
    if not _is_marked(index.seen, bag):
        return count
    bucket = np.int64(_bucket(bag, len(index.bags)))
    for position in range(index.first_bag[bucket], index.first_bag[bucket + 1]):
        if index.bags[position] == bag:
            return add_span(found, count, first, last + 1, position << _BAG_SHIFT | bits)
    return count
