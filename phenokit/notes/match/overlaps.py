"""Settling which of several matches of the same words become mentions."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenokit.notes.match import word_classes as classes
from phenokit.notes.match.kinds import Kind
from phenokit.notes.match.loose import Loose
from phenokit.notes.text.spans import Spans, ranges

# After one of these, a term within another is not asserted by it: "migraine without aura".
_DENYING = list(map(ord, (classes.FUNCTION, classes.PREFIX)))


@dataclass(frozen=True)
class Matches:
    """Spans labelled with their row of terms, the `Kind` of each, and the token from which on each is flagged."""

    spans: Spans
    kind: np.ndarray
    anchor: np.ndarray

    @classmethod
    def of(cls, spans: Spans, kind: np.ndarray | Kind) -> "Matches":
        """Return matches that are flagged as a whole."""
        return cls(spans, np.broadcast_to(np.asarray(kind, np.int8), len(spans)), spans.first)

    @classmethod
    def of_loose(cls, loose: Sequence[Loose]) -> "Matches":
        """Return loose matches as arrays."""
        fields = [(one.first, one.stop, one.label, one.kind, one.anchor) for one in loose]
        first, stop, label, kind, anchor = np.array(fields, np.int64).reshape(-1, 5).T
        return cls(Spans(first, stop, label), kind.astype(np.int8), anchor)

    @classmethod
    def in_text_order(cls, *parts: "Matches") -> "Matches":
        """Return the matches of all parts. Those that start together keep the order of the parts."""
        spans = Spans.join(*(part.spans for part in parts))
        kind, anchor = (np.concatenate([getattr(part, name) for part in parts]) for name in ("kind", "anchor"))
        return cls(spans, kind, anchor)[np.argsort(spans.first, kind="stable")]

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, which: np.ndarray) -> "Matches":
        return Matches(self.spans[which], self.kind[which], self.anchor[which])

    def phrases(self) -> tuple[Spans, np.ndarray]:
        """Join the matches that overlap, so that they are flagged alike: "no breast or ovarian cancer".

        Return the joined spans, each labelled with the position of its first match, and the span of each match.
        """
        order = np.argsort(self.anchor, kind="stable")
        first, reach = self.anchor[order], np.maximum.accumulate(self.spans.stop[order])
        opens = np.append(True, first[1:] >= reach[:-1])
        phrase = np.empty(len(self), np.int64)
        phrase[order] = opens.cumsum() - 1
        return Spans(first[opens], reach[np.append(opens[1:], True)], order[opens]), phrase


def settle(exact: Spans, loose: Sequence[Loose], concept: np.ndarray) -> tuple[np.ndarray, list[Loose]]:
    """Return which `exact` matches stay, and the `loose` ones that join them. `concept` gives each row's concept.

    As among exact matches, the one of more words wins: "clonus at the ankle" is ankle clonus, and no longer clonus.
    Only the items of a list, or adjectives of one noun, may share words.
    """
    taken_in, confirmed = np.zeros((2, len(exact)), bool)
    kept: list[Loose] = []
    holders: defaultdict[int, list[Loose]] = defaultdict(list)
    firsts, stops, rows = exact.first.tolist(), exact.stop.tolist(), exact.label.tolist()
    for one in sorted(loose, key=lambda one: (-one.size, one.stop - one.first, one.kind, one.first, one.label)):
        own = concept[one.label]
        near = range(bisect_right(stops, one.first), bisect_left(firsts, one.stop))
        touched = {at: tokens for at in near if not one.words.isdisjoint(tokens := range(firsts[at], stops[at]))}
        rivals = [other for token in one.words for other in holders[token]]
        if same := [at for at in touched if concept[rows[at]] == own]:
            confirmed[same] = True
        elif not any(_cuts(one, tokens) for tokens in touched.values()) and not any(
            concept[other.label] == own or one.words <= other.words for other in rivals
        ):
            kept.append(one)
            for token in one.words:
                holders[token].append(one)
            taken_in[[at for at, tokens in touched.items() if _takes_in(one, tokens, rivals)]] = True
    return confirmed | ~taken_in, kept


def _takes_in(one: Loose, exact: range, rivals: list[Loose]) -> bool:
    """Tell whether a loose match replaces an exact one. In a list, that stays for the other item, if not found."""
    is_needed = one.kind == Kind.COORDINATED and not any(other.tokens.issuperset(exact) for other in rivals)
    return one.tokens.issuperset(exact) and not is_needed


def _cuts(one: Loose, exact: range) -> bool:
    """Tell whether a loose match takes words that belong to an exact one: "ST depression, major"."""
    if one.tokens.issuperset(exact):
        return False
    return not one.may_share or exact.stop > one.stop or one.words.issubset(exact)


def nested_in(outer: Spans, inner: Spans, concept: np.ndarray, word_class: np.ndarray) -> Spans:
    """Return the matches among `inner` that lie within one of `outer`, each concept once, and not that one's own."""
    low, high = np.searchsorted(inner.first, [outer.first, outer.stop])
    owner, at = ranges(low, high)
    outer, found = outer[owner], inner[at]
    denials = np.append(0, np.isin(word_class, _DENYING).cumsum())
    is_inside = (found.stop <= outer.stop) & (denials[found.first] == denials[outer.first])
    candidates = inner[np.unique(at[is_inside])]
    # The longest of one concept stands for it.
    everything = Spans.join(outer, candidates)
    taken: set[tuple[int, int]] = set()
    kept = []
    order = np.append(np.arange(len(outer)), len(outer) + np.argsort(candidates.first - candidates.stop, kind="stable"))
    for position in order.tolist():
        own = concept[everything.label[position]]
        places = {(own, token) for token in range(everything.first[position], everything.stop[position])}
        if position >= len(outer) and taken.isdisjoint(places):
            kept.append(position)
        taken |= places
    return everything[np.array(kept, np.int64)]
