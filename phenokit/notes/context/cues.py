"""Finding the words that the ConText rules match, and choosing between matches that overlap."""

import numpy as np

from phenokit.notes.context.spacy_patterns import SpacyPatterns, needs_spacy
from phenokit.notes.match.lexicon import Words
from phenokit.notes.match.patterns import Patterns, Vocabulary
from phenokit.notes.rules import Rules
from phenokit.notes.text.sentences import Sentences
from phenokit.notes.text.spans import Spans
from phenokit.notes.text.tokens import BLANK, Tokens
from phenokit.notes.text.words import IN_CONCEPT

# How far back a pronoun is traced: "Her brother is 30. He lives in Ohio. He has asthma."
_MOST_EARLIER_SENTENCES = 2


class CueFinder:
    """The patterns of the ConText rules. `idle` tells, for each rule, whether it sets no flag."""

    def __init__(self, rules: Rules, vocabulary: Vocabulary, idle: np.ndarray) -> None:
        listed = rules.context_rules
        slow = {number: rule for number, rule in enumerate(listed) if needs_spacy(rule)}
        self._fast = np.setdiff1d(np.arange(len(listed)), list(slow))
        self._patterns = Patterns([listed[number] for number in self._fast], vocabulary)
        self._spacy_patterns = SpacyPatterns(slow)
        refers_back = np.array([bool(rule.get("metadata", {}).get("refers_back")) for rule in listed], bool)
        self._referring = self._fast[refers_back[self._fast]]
        self._referring_patterns = Patterns([listed[number] for number in self._referring], vocabulary)
        self._is_pronoun = vocabulary.holds("referring_pronoun")
        self._withdrawn = np.flatnonzero([rule.get("withdrawn", False) for rule in listed])
        self._category = np.array([rule["category"] for rule in listed])
        self.idle = idle

    def find(
        self, tokens: Tokens, words: Words, sentences: Sentences, searched: np.ndarray, headers: Spans, targets: Spans
    ) -> Spans:
        """Return the longest cues in the `searched` sentences, in text order, labelled with their rule."""
        found = self.matches(tokens, words, sentences.first[searched], sentences.stop[searched])
        if len(self._referring):
            found = Spans.join(found, self._referring_back(tokens, words, sentences, searched))
        found = found[~headers.covered(len(tokens))[found.first]]  # a header acts only through its section
        # Words of a concept are no cue: "migraine without aura". A cue that sets a flag may be one: "family history".
        cuts = targets.cuts(len(tokens))
        within = words.shape[found.first] & words.shape[found.stop - 1] & IN_CONCEPT != 0
        found = found[~(cuts[found.first] | cuts[found.stop] | (within & self.idle[found.label]))]
        return found[found.longest(len(tokens), found.first * len(self.idle) - found.label)]  # leftmost, then latest

    def matches(self, tokens: Tokens, words: Words, first: np.ndarray, stop: np.ndarray) -> Spans:
        """Return every match within the given ranges of tokens, labelled with its rule."""
        found = self._patterns.find(words.cue, words.shape, tokens.kind, first, stop)
        found = Spans(found.first, found.stop, self._fast[found.label])
        if self._spacy_patterns:
            found = Spans.join(found, self._spacy_patterns.find(tokens, first, stop))
        for rule in self._withdrawn:
            found = self._without(rule, found)
        return found

    def _referring_back(self, tokens: Tokens, words: Words, sentences: Sentences, searched: np.ndarray) -> Spans:
        """Match the rules that refer back on each pronoun that opens a sentence, with the sentences before it."""
        opened = searched[self._is_pronoun.take(words.cue[sentences.first[searched]], mode="clip")]
        earliest = opened
        for _ in range(_MOST_EARLIER_SENTENCES):
            earliest = earliest - (tokens.gap[sentences.first[earliest]] < BLANK)  # within the paragraph
        first, stop = sentences.first[earliest], sentences.stop[opened]
        found = self._referring_patterns.find(words.cue, words.shape, tokens.kind, first, stop)
        if len(found):  # seldom
            found = found[np.isin(found.first, sentences.first[opened])]
        return Spans(found.first, found.stop, self._referring[found.label])

    def _without(self, withdrawn: int, found: Spans) -> Spans:
        """Drop the matches of a withdrawn rule, and those of earlier rules of its category on the same words."""
        place = found.first << 32 | found.stop
        alike = (found.label <= withdrawn) & (self._category == self._category[withdrawn])[found.label]
        return found[~(alike & np.isin(place, place[found.label == withdrawn]))]
