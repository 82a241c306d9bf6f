"""Matching the literals and token patterns of rules, with one automaton over word ids."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from phenokit.core.errors import InputError, listing
from phenokit.core.jit import kernel
from phenokit.notes.text import words as bits
from phenokit.notes.text.spans import Spans, collect
from phenokit.notes.text.tokens import JOINER
from phenokit.notes.text.words import fold

# The ids of the place just outside a sentence, which a pattern calls "", and of every word that no rule names.
EDGE, OTHER = 0, 1
_BEFORE, _CUE, _AFTER = range(3)
_TEXT = ("LOWER", "NORM", "TEXT", "ORTH")
_BITS = {
    "IS_LOWER": bits.LOWER,
    "IS_TITLE": bits.TITLE,
    "IS_UPPER": bits.UPPER,
    "IS_ALPHA": bits.ALPHA,
    "IS_DIGIT": bits.DIGIT,
    "LIKE_NUM": bits.DIGIT,
    "IS_PUNCT": bits.PUNCT,
    "IS_SENT_START": bits.OPENS,
    "SPACY": bits.SPACED,
}
_MOST_REPEATS = 12
_REPEATS = {"1": (1, 1), "?": (0, 1), "*": (0, _MOST_REPEATS), "+": (1, _MOST_REPEATS)}
# The tokens of a phrase in a rule, split as tokens.py splits notes.
_TOKEN = re.compile(r"n't|[^\W\d_]+?(?=n't)|'s\b|[^\W\d_]+|\d+|\S")
_STACK = 4096
_ALWAYS = 0  # the test that every word passes
_NEEDS = 4


class Vocabulary:
    """The words that rules name, and the lists that a pattern refers to as ``<name>``."""

    def __init__(self, lists: Mapping[str, Sequence[str]]) -> None:
        self.ids = {"": EDGE, " ": OTHER}
        self._lists = lists
        self._phrases: dict[str, frozenset[tuple[int, ...]]] = {}
        self._unions: dict[tuple[str, ...], frozenset[tuple[int, ...]]] = {}

    def phrases(self, entries: Sequence[str]) -> frozenset[tuple[int, ...]]:
        """Return the word ids of each phrase, with the lists among `entries` spelled out."""
        key = tuple(entries)
        if key in self._unions:
            return self._unions[key]
        for entry in entries:
            if entry in self._phrases:
                continue
            if re.fullmatch(r"<\w+>", entry):
                if entry[1:-1] not in self._lists:
                    raise InputError(f"there is no word list {entry}; the lists are {listing(self._lists, 50)}")
                self._phrases[entry] = frozenset()  # a list that names itself adds nothing
                self._phrases[entry] = self.phrases(self._lists[entry[1:-1]])
            else:
                words = _TOKEN.findall(fold(entry)) or [""]
                self._phrases[entry] = frozenset([tuple(self.ids.setdefault(word, len(self.ids)) for word in words)])
        if len(entries) == 1:
            return self._phrases[entries[0]]
        return self._unions.setdefault(key, frozenset().union(*(self._phrases[entry] for entry in entries)))


class Patterns:
    """The automaton of a list of rules. A match is labelled with its rule's position."""

    def __init__(self, rules: Sequence[Mapping[str, Any]], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._sets: dict[tuple[frozenset[int], bool], int] = {(frozenset(), True): _ALWAYS}
        self._branches: dict[frozenset[tuple[int, ...]], list[tuple[frozenset[int], frozenset[tuple[int, ...]]]]] = {}
        self._openers: dict[frozenset[tuple[int, ...]], int] = {}
        self._edges: list[tuple[int, ...]] = []
        self._accepts = [-1]
        self._needs: list[list[int]] = []  # by opening edge: tests that some word of the sentence must pass
        for position, rule in enumerate(rules):
            try:
                self._add(position, rule)
            except InputError as error:
                raise InputError(f"{rule['source']}, rule {rule['literal']!r}: {error}.") from None
        self._arrays: tuple[np.ndarray, ...] | None = None

    def find(self, word: np.ndarray, shape: np.ndarray, kind: np.ndarray, first: np.ndarray, stop: np.ndarray) -> Spans:
        """Return every match within the given ranges of tokens."""
        if self._arrays is None:
            self._arrays = self._freeze()
        stack, passed = np.empty((_STACK, 4), np.int64), np.empty(self._arrays[0].shape[1], np.int64)
        live = np.empty_like(self._arrays[-2])
        return collect(_match, len(word) // 2 + 16, word, shape, kind, first, stop, *self._arrays, stack, passed, live)

    def _add(self, position: int, rule: Mapping[str, Any]) -> None:
        metadata = rule.get("metadata") or {}
        pattern = rule.get("pattern") or [{"LOWER": rule["literal"]}]
        nodes, needs, earlier = [0], [_ALWAYS] * _NEEDS, len(self._edges)
        for zone, tokens in enumerate([metadata.get("preceded_by", []), pattern, metadata.get("followed_by", [])]):
            if not isinstance(tokens, list) or not all(isinstance(token, dict) for token in tokens):
                raise InputError("write the pattern as a list of tokens; regular expressions are not supported")
            for token in tokens:
                least, most = _repeats(token.get("OP", "1"))
                phrases, negated, mask, value = self._test(token)
                if least and not negated and (EDGE,) not in phrases:
                    needs.append(self._opener(phrases))
                ends = list(nodes) if least == 0 else []
                for repeat in range(1, most + 1):
                    target = self._node()
                    self._link(nodes, target, phrases, negated, (mask, value, zone))
                    nodes = [target]
                    if repeat >= least:
                        ends.append(target)
                nodes = ends
        self._needs += [needs[-_NEEDS:]] * sum(edge[0] == 0 for edge in self._edges[earlier:])
        for node in filter(None, nodes):
            self._accepts[node] = position

    def _test(self, token: Mapping[str, Any]) -> tuple[frozenset[tuple[int, ...]], bool, int, int]:
        """Return the phrases that a token must be (or, if negated, not be) and the bits that it must have."""
        entries, negated, mask, value = [""], True, 0, 0
        for name, wanted in token.items():
            key = name.upper()
            if key in _TEXT:
                operator, listed = (
                    next(iter(wanted.items()), ("", "")) if isinstance(wanted, dict) else ("IN", [wanted])
                )
                if operator not in ("IN", "NOT_IN") or not isinstance(listed, list) or (not listed):
                    raise InputError(f"give {name} a word, or a list of words under IN or NOT_IN")
                entries, negated = [str(entry) for entry in listed], operator == "NOT_IN"
                if key in ("TEXT", "ORTH") and not negated:
                    case = np.bitwise_and.reduce([bits.shape(entry or " ") for entry in entries])
                    mask, value = mask | int(case), value | int(case)
            elif key in _BITS:
                mask, value = mask | _BITS[key], value | _BITS[key] * bool(wanted)
            elif key == "ENT_TYPE" and wanted in ("", {"NOT_IN": [""]}):
                mask, value = mask | bits.IN_CONCEPT, value | bits.IN_CONCEPT * bool(wanted)
            elif key != "OP":
                raise InputError(f"{name} is not supported; use {listing([*_TEXT, *_BITS, 'OP'], 20)}")
        return self._vocabulary.phrases(entries), negated, mask, value

    def _opener(self, phrases: frozenset[tuple[int, ...]]) -> int:
        """Return the test that the first word of each phrase passes."""
        if phrases not in self._openers:
            words = frozenset(phrase[0] for phrase in phrases)
            self._openers[phrases] = self._sets.setdefault((words, False), len(self._sets))
        return self._openers[phrases]

    def _link(
        self, sources: list[int], target: int, phrases: frozenset[tuple[int, ...]], negated: bool, rest: tuple[int, ...]
    ) -> None:
        mask, value, zone = rest
        branches = [(words, tails) for words, tails in self._branch(phrases) if not (negated and tails)]
        # A word that starts none of the phrases fails this test, and jumps over the edges of all their branches.
        guard = self._opener(phrases) if len(branches) > 1 else _ALWAYS
        for words, tails in branches:
            node = self._node() if tails else target
            test = self._sets.setdefault((words, negated), len(self._sets))
            self._edges += [(source, node, test, mask, value, zone, guard, len(branches)) for source in sources]
            if tails:
                self._link([node], target, tails, False, (0, 0, zone))

    def _branch(self, phrases: frozenset[tuple[int, ...]]) -> list[tuple[frozenset[int], frozenset[tuple[int, ...]]]]:
        """Group the first words of phrases by what follows them, so that one edge serves many."""
        if phrases not in self._branches:
            tails: dict[int, set[tuple[int, ...]]] = {}
            heads: dict[frozenset[tuple[int, ...]], set[int]] = {}
            for phrase in phrases:
                if len(phrase) == 1:
                    heads.setdefault(frozenset(), set()).add(phrase[0])
                else:
                    tails.setdefault(phrase[0], set()).add(phrase[1:])
            for word, rest in tails.items():
                heads.setdefault(frozenset(rest), set()).add(word)
            self._branches[phrases] = [(frozenset(words), rest) for rest, words in heads.items()]
        return self._branches[phrases]

    def _node(self) -> int:
        self._accepts.append(-1)
        return len(self._accepts) - 1

    def _freeze(self) -> tuple[np.ndarray, ...]:
        """Turn the automaton into arrays, once every list of rules has added its words to the vocabulary."""
        passes = np.zeros((len(self._vocabulary.ids), -(-len(self._sets) // 64) * 64), bool)
        for (words, negated), test in self._sets.items():
            if negated:
                passes[:, test] = True
            passes[list(words), test] = not negated
        edges = np.fromiter(chain.from_iterable(self._edges), np.int32).reshape(-1, 8)
        needs = np.array(self._needs, np.int32).reshape(-1, _NEEDS)
        edges = edges[np.argsort(edges[:, 0], kind="stable")]
        first_edge = np.searchsorted(edges[:, 0], np.arange(len(self._accepts) + 1))
        # The opening edges that nearly any word passes are listed once, and the others by word.
        tests = edges[: first_edge[1], 2]
        loose = passes[OTHER, tests]
        word, opening = np.nonzero(passes[:, tests] & ~loose)
        first_opening = np.searchsorted(word, np.arange(len(passes) + 1))
        packed = np.packbits(passes, axis=1, bitorder="little").view("<i8")
        return (
            packed,
            edges,
            needs,
            first_edge,
            opening.copy(),
            first_opening,
            np.flatnonzero(loose),
            np.array(self._accepts),
        )


def _repeats(operator: Any) -> tuple[int, int]:
    if counted := re.fullmatch(r"\{(\d*)(,?)(\d*)\}", str(operator)):
        least = int(counted[1] or 0)
        most = int(counted[3] or (_MOST_REPEATS if counted[2] else least))
        if least <= most <= 4 * _MOST_REPEATS:
            return least, most
    if str(operator) not in _REPEATS:
        raise InputError(f"OP {operator!r} is not supported; use ?, *, + or {{least,most}} up to {4 * _MOST_REPEATS}")
    return _REPEATS[str(operator)]


@kernel(inline="always")
def _is_met(needs: np.ndarray, edge: int, passed: np.ndarray) -> int:
    """Return 1 if the sentence has every word that the rule of an opening edge needs."""
    met = 1
    for need in range(_NEEDS):
        met &= passed[needs[edge, need] >> 6] >> (needs[edge, need] & 63)
    return met


@kernel()
def _match(
    word: np.ndarray,
    shape: np.ndarray,
    kind: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    passes: np.ndarray,
    edges: np.ndarray,
    needs: np.ndarray,
    first_edge: np.ndarray,
    opening: np.ndarray,
    first_opening: np.ndarray,
    loose: np.ndarray,
    accepts: np.ndarray,
    stack: np.ndarray,
    passed: np.ndarray,
    live: np.ndarray,
    found: np.ndarray,
) -> int:
    count = 0
    for part in range(len(firsts)):
        low, high = firsts[part], stops[part]
        # Most rules need a word that the sentence lacks, and are not started at all.
        for cell in range(len(passed)):
            passed[cell] = passes[EDGE, cell]
        for at in range(low, high):
            here = word[at]
            for cell in range(len(passed)):
                passed[cell] |= passes[here, cell]
        lives = 0
        for edge in loose:
            live[lives] = edge
            lives += _is_met(needs, edge, passed)
        for origin in range(low - 1, high):
            if origin >= low and not lives and first_opening[word[origin]] == first_opening[word[origin] + 1]:
                continue
            # A state is a node, the next token, and where the cue began and ended.
            stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, origin, -1, -1
            depth = 1
            while depth:
                depth -= 1
                node, at, first, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
                inside = low <= at < high
                here, looks = (word[at], shape[at]) if inside else (EDGE, 0)
                skip = node > 0 and inside and kind[at] == JOINER
                begin, end = (first_edge[node], first_edge[node + 1])
                if node == 0:
                    begin, end = first_opening[here], first_opening[here + 1] + lives
                while begin < end:
                    edge = begin if node else opening[begin] if begin < end - lives else live[end - 1 - begin]
                    test, guard = edges[edge, 2], edges[edge, 6]
                    if node and not passes[here, guard >> 6] >> (guard & 63) & 1:
                        begin += edges[edge, 7]
                        continue
                    begin += 1
                    if looks & edges[edge, 3] != edges[edge, 4] or not passes[here, test >> 6] >> (test & 63) & 1:
                        continue
                    if node == 0 and not _is_met(needs, edge, passed):
                        continue
                    target, began, ended, skip = edges[edge, 1], first, stop, False
                    if edges[edge, 5] == _CUE and inside:
                        began, ended = at if first < 0 else first, at + 1
                    if accepts[target] >= 0 and began >= 0:
                        if count < found.shape[1]:
                            found[0, count], found[1, count], found[2, count] = began, ended, accepts[target]
                        count += 1
                    if at < high and first_edge[target] < first_edge[target + 1] and depth < _STACK:
                        stack[depth, 0], stack[depth, 1] = target, at + 1
                        stack[depth, 2], stack[depth, 3] = began, ended
                        depth += 1
                if skip:  # a hyphen that the pattern does not ask for: "rule-out" is "rule out"
                    stack[depth, 1] = at + 1
                    depth += 1
    return count
