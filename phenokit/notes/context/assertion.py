"""Laying out the cues and concepts of each sentence for ConText, and finding the cue behind each flag."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from phenokit.core.errors import InputError
from phenokit.core.schema import FLAGS
from phenokit.notes.context import asides, skeletons
from phenokit.notes.context.cues import CueFinder
from phenokit.notes.context.scope import TERMINATE, Effect, decide
from phenokit.notes.match.lexicon import Words
from phenokit.notes.match.patterns import Vocabulary
from phenokit.notes.rules import Rules
from phenokit.notes.text.sentences import LONGEST_SENTENCE, Sentences
from phenokit.notes.text.spans import Spans, ranges
from phenokit.notes.text.tokens import Tokens
from phenokit.notes.text.words import IN_CONCEPT

# Past this many bytes of remembered answers the memory starts afresh, so it stays flat over any number of notes.
_MOST_BYTES = 40_000_000
_BYTES_PER_ENTRY = 150
_MOST_CATEGORIES = 62
# Every item of a list repeats the cues of its lead-in, so only the last few are taken.
_MOST_LEADING = 12
# A cue inside an entity counts only with one of these words. Many others belong to the name of a finding: "absent
# reflexes", "non-small cell", "childhood glaucoma", "negative symptoms".
_NEVER_IN_A_NAME = re.compile(
    r"\b(no|not|n't|never|without|den(y|ies|ied)|neg(ative)? for|ruled? out|r / o|resolved|possibl[ey]|probabl[ey]"
    r"|(un)?likely|suspected|questionable|(history|hx) of|h / o|family (history|hx)|mother|father|sister|brother)\b"
)


class Assertion:
    """The ConText rules, and a memory of medspaCy's answers by skeleton.

    `types` lists, for each type of concept, the names in ``allowed_types`` and ``excluded_types`` that fit it.
    """

    def __init__(
        self, rules: Rules, vocabulary: Vocabulary, sections: Sequence[str], types: Sequence[frozenset[str]]
    ) -> None:
        self._categories, self._types = rules.categories, types
        implied = [
            [
                {"category": category, "direction": "FORWARD"}
                for category in rules.sections.get(name, {}).get("cues", [])
            ]
            for name in sections
        ]
        cues = [self._effects(rule) for rule in rules.context_rules]
        cues += [tuple(effect for rule in section for effect in self._effects(rule)) for section in implied]
        self._kinds = list(dict.fromkeys([(), *cues]))
        position = {kind: number for number, kind in enumerate(self._kinds)}
        kind_of = np.array([position[cue] for cue in cues] + [0], np.int64)
        self._rule_kind, self._section_kind = np.split(kind_of, [len(rules.context_rules)])
        idle = np.array([all(effect.flag is None for effect in cue) for cue in cues], bool)
        self._finder = CueFinder(rules, vocabulary, idle)
        self._asides = asides.Asides(vocabulary)
        self._table = self._tabulate()
        self._answers: dict[bytes, bytes] = {}
        self._bytes = 0

    def causes(
        self, tokens: Tokens, words: Words, sentences: Sentences, headers: Spans, header: np.ndarray, targets: Spans
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and stop token of the cue behind each flag of each target; both are 0 without one.

        `header` gives the position in `headers` of each sentence's section. Targets are labelled with their type.
        """
        holding = np.unique(tokens.sentence[targets.first]).astype(np.int64)
        leads = sentences.lead[holding]
        searched = np.union1d(holding, leads[leads >= 0])
        cues = self._finder.find(tokens, words, sentences, searched, headers, targets)
        cues = Spans(cues.first, cues.stop, self._rule_kind[cues.label])
        cues = cues[cues.label > 0]
        bracketed = self._asides.find(words.cue, sentences.first[searched], sentences.stop[searched])
        looks_forward, looks_back = (self._table[side][cues.label] != 0 for side in ("ends_forward", "ends_backward"))
        cue_aside, target_aside = asides.confine(bracketed, cues, looks_forward, looks_back, targets)

        # A sentence is read after its section's header and the cues of its lead-in, as if they stood at its start.
        governed = holding[header[holding] >= 0]
        titles = headers[header[governed]]
        titles = Spans(titles.first, titles.stop, self._section_kind[titles.label])
        led = holding[leads >= 0]
        list_item, borrowed = _lead_in_cues(cues[cue_aside == asides.OUTSIDE], sentences, sentences.lead[led])
        items = Spans.join(titles, borrowed, cues, Spans(targets.first, targets.stop, -1 - targets.label))
        opening = sentences.first[np.concatenate([governed, led[list_item]])]
        place_first = np.concatenate([opening, items.first[len(opening) :]])
        place_stop = np.concatenate([opening, items.stop[len(opening) :]])
        aside = np.concatenate([np.full(len(opening), asides.OUTSIDE), cue_aside, target_aside])
        order = np.argsort(place_first, kind="stable")
        bounds = np.append(np.searchsorted(place_first[order], sentences.first[searched]), len(order))

        readings = asides.readings(bounds, aside[order], items.label[order] < 0)
        read = order[readings.item]
        modifier = self._modifiers(readings.bounds, place_first[read], place_stop[read], items.label[read])
        answered = np.flatnonzero(readings.decides & (items.label[read] < 0))
        cause = np.empty((len(targets), len(FLAGS)), np.int64)
        cause[read[answered] - (len(items) - len(targets))] = np.append(read, -1)[modifier[answered]]
        return np.append(items.first, 0)[cause], np.append(items.stop, 0)[cause]

    def without_cues(
        self, tokens: Tokens, words: Words, sentences: Sentences, targets: Spans, entities: np.ndarray
    ) -> Spans:
        """Shorten the targets at the positions `entities` by a cue at either end, and clear IN_CONCEPT on that cue.

        Another tool may take a cue into its entity, as in "no fever" or "pneumonia ruled out". A cue in the middle
        stays part of the name: "chest pain without exertion".
        """
        holding = np.unique(tokens.sentence[targets.first[entities]])
        found = self._finder.matches(tokens, words, sentences.first[holding], sentences.stop[holding])
        found = found[found.longest(len(tokens), found.first, -found.label)]
        cue_at = np.full(len(tokens), -1)
        owner, token = ranges(found.first, found.stop)
        cue_at[token] = owner
        first, stop = targets.first.copy(), targets.stop.copy()

        def faces(cue: int, side: str) -> bool:
            if cue < 0 or not self._table[self._rule_kind[found.label[cue]]][f"ends_{side}"]:
                return False
            cue_words = (tokens.words[word] for word in tokens.word[found.first[cue] : found.stop[cue]])
            return _NEVER_IN_A_NAME.search(" ".join(cue_words).lower()) is not None

        for at in entities.tolist():
            while faces(cue := cue_at[first[at]], "forward") and found.stop[cue] < stop[at]:
                first[at] = found.stop[cue]
            while faces(cue := cue_at[stop[at] - 1], "backward") and found.first[cue] > first[at]:
                stop[at] = found.first[cue]
        shortened = Spans(first, stop, targets.label)
        words.shape[targets.covered(len(tokens)) & ~shortened.covered(len(tokens))] &= ~IN_CONCEPT
        return shortened

    def flagging(self, tokens: Tokens, words: Words, first: np.ndarray, stop: np.ndarray) -> Spans:
        """Return every match, in the given sentences, of a rule that sets a flag. They may overlap."""
        found = self._finder.matches(tokens, words, first, stop)
        return found[~self._finder.idle[found.label]]

    def _modifiers(self, bounds: np.ndarray, first: np.ndarray, stop: np.ndarray, code: np.ndarray) -> np.ndarray:
        """Return, for each item and flag, the item that sets it, or -1."""
        place = (np.maximum(first - np.roll(stop, 1), 0) + 1).cumsum()
        skeleton, slot_bounds, item_of, slot_of = skeletons.reduce(bounds, place, code, self._table)
        buffers = [None, pa.py_buffer(slot_bounds * skeleton.strides[0]), pa.py_buffer(skeleton)]
        encoded = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers).dictionary_encode()
        if self._bytes > _MOST_BYTES:
            self._answers, self._bytes = {}, 0
        answers = list(map(self._answer, encoded.dictionary.to_pylist()))
        by_sentence = b"".join([answers[position] for position in encoded.indices.to_numpy().tolist()])
        cue = np.frombuffer(by_sentence, np.int16).reshape(-1, len(FLAGS))
        slot = np.where(cue < 0, -1, cue + slot_bounds[:-1].repeat(np.diff(slot_bounds))[:, None])
        return np.append(item_of[slot], np.full((1, len(FLAGS)), -1), axis=0)[slot_of]

    def _answer(self, skeleton: bytes) -> bytes:
        if skeleton not in self._answers:
            answer = self._answers[skeleton] = decide(skeleton, self._kinds) if skeleton else b""
            self._bytes += len(skeleton) + len(answer) + _BYTES_PER_ENTRY
        return self._answers[skeleton]

    def _effects(self, rule: Mapping[str, Any]) -> tuple[Effect, ...]:
        if rule["direction"] == TERMINATE:
            return (Effect(TERMINATE, TERMINATE),)
        effects = []
        for category in [rule["category"], *rule.get("metadata", {}).get("also", [])]:
            settings = self._categories.get(category)
            if settings is not None and not settings.get("flag"):
                effects.append(Effect(category, "PSEUDO"))
            elif settings is not None and rule["direction"] != "PSEUDO":
                flag, enders = FLAGS.index(settings["flag"]), frozenset(settings.get("terminated_by", []))
                enders |= frozenset(rule.get("metadata", {}).get("terminated_by", []))
                limits = rule.get("max_scope"), rule.get("max_targets")
                rank = list(self._categories).index(category)
                effects.append(Effect(category, rule["direction"], flag, enders, *limits, self._allowed(rule), rank))
        return tuple(effects)

    def _allowed(self, rule: Mapping[str, Any]) -> frozenset[str] | None:
        for key, wanted in [("allowed_types", True), ("excluded_types", False)]:
            if key in rule:
                names = {str(name).upper() for name in rule[key]}
                return frozenset(str(number) for number, fit in enumerate(self._types) if bool(fit & names) == wanted)
        return None

    def _tabulate(self) -> np.ndarray:
        """Describe each kind of cue as a `skeletons.KIND`."""
        if len(self._categories) > _MOST_CATEGORIES:
            raise InputError(f"The rules have more than {_MOST_CATEGORIES} categories. Merge some of them.")
        bit = {category: 1 << position for position, category in enumerate([TERMINATE, *self._categories])}
        table = np.zeros(len(self._kinds), skeletons.KIND)
        for row, kind in zip(table, self._kinds, strict=True):
            for effect in kind:
                row["categories"] |= bit[effect.category]
                if effect.flag is None:
                    continue
                enders = sum(bit.get(name, 0) for name in {TERMINATE, effect.category, *effect.terminated_by})
                # To keep the nearest targets on either side, ConText needs true distances.
                nearest = effect.max_targets and effect.direction == "BIDIRECTIONAL"
                reach = min(effect.max_scope or (LONGEST_SENTENCE if nearest else 0), LONGEST_SENTENCE)
                row["counts_targets"] |= bool(effect.max_targets)
                for side, opposite in [("forward", "BACKWARD"), ("backward", "FORWARD")]:
                    if effect.direction != opposite:
                        row[f"ends_{side}"] |= enders
                        row[f"reach_{side}"] = max(row[f"reach_{side}"], reach)
        return table


def _lead_in_cues(cues: Spans, sentences: Sentences, leads: np.ndarray) -> tuple[np.ndarray, Spans]:
    """Return the last cues of each of the sentences `leads`, after the position in `leads` that each belongs to."""
    low, high = np.searchsorted(cues.first, [sentences.first[leads], sentences.stop[leads]])
    owner, borrowed = ranges(np.maximum(low, high - _MOST_LEADING), high)
    return owner, cues[borrowed]
