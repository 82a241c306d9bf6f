"""The sentences and sections of a chunk, and how they give way to sentences that another tool has set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phenokit.notes.text.lead_ins import NO_LEAD_IN
from phenokit.notes.text.sentences import LONGEST_SENTENCE, Sentences
from phenokit.notes.text.spans import Spans
from phenokit.notes.text.tokens import Tokens


class Stretch(NamedTuple):
    """A section, or the text between two, whose `category` is None. Places are in code points."""

    category: str | None
    start: int
    title_end: int
    end: int


@dataclass(frozen=True)
class Outline:
    """Sentences, section titles, and the position among the titles of each sentence's section, or -1."""

    tokens: Tokens
    sentences: Sentences
    titles: Spans
    title_of: np.ndarray
    categories: Sequence[str]

    @property
    def sentence_starts(self) -> np.ndarray:
        """The code point at which each sentence starts."""
        return self.tokens.start[self.sentences.first]

    def stretches(self) -> Iterator[Stretch]:
        """Yield the sections of a single note, and the text between them."""
        for low, high in pairwise([*self._section_openers().tolist(), len(self.title_of)]):
            start, end = int(self.sentence_starts[low]), int(self.tokens.end[self.sentences.stop[high - 1] - 1])
            if (title := self.title_of[low]) < 0:
                yield Stretch(None, start, start, end)
            else:
                title_end = int(self.tokens.end[self.titles.stop[title] - 1])
                yield Stretch(self.categories[self.titles.label[title]], start, title_end, end)

    def with_sentences(self, starts: np.ndarray, whole: Spans) -> "Outline":
        """Return a single note's outline with sentences that start at these code points, but inside none of `whole`.

        The present boundaries stay where the section changes, and inside a sentence that is too long for ConText.
        """
        own, count = self.sentences, len(self.tokens)
        first = np.union1d(np.searchsorted(self.tokens.end, starts, "right"), own.first[self._section_openers()])
        first = first[(first < count) & ~whole.cuts(count)[first]]
        is_overlong = np.diff(first, append=count) > LONGEST_SENTENCE
        first = np.union1d(first, own.first[is_overlong[_holding(first, own.first)]])

        within = _holding(own.first, first)
        lead = _holding(first, own.stop[own.lead[within]] - 1)
        is_led = (own.lead[within] != NO_LEAD_IN) & (own.first[within] == first)
        sentences = Sentences(first, np.append(first[1:], count), np.where(is_led, lead, NO_LEAD_IN))
        return Outline(self.tokens, sentences, self.titles, self.title_of[within], self.categories)

    def _section_openers(self) -> np.ndarray:
        return np.flatnonzero(np.append(True, np.diff(self.title_of) != 0))


def _holding(firsts: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Return the sentence that holds each token."""
    return np.searchsorted(firsts, tokens, "right") - 1
