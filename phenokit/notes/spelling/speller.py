"""Deciding which word of a dictionary, if any, a misspelt word stands for."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence, Set
from functools import cache, cached_property
from itertools import compress
from typing import NamedTuple

import pandas as pd
from rapidfuzz.distance import OSA, Prefix

from phenokit.core.version import __version__
from phenokit.dictionary.words import word_list, word_lists_fingerprint
from phenokit.notes.spelling import distant, forms
from phenokit.notes.spelling.index import LONGEST, NearWords
from phenokit.notes.text.words import stem

SHORTEST = 5
# A name that is misspelt so often that it is worth a list. Some of these are words, so none is a term by itself.
NAME_SLIPS = dict.fromkeys(["chron", "chrohn", "chrone", "chrones", "chrons", "crone", "crones"], "crohn")
_correctable = re.compile(f"[a-z]{{{SHORTEST},{LONGEST}}}").fullmatch
_ALIKE = [set(letters) for letters in ("aeiouy", "cszx", "ck", "gj", "mn")]
_CUE = frozenset({"a cue"})
# The cost of a slip ranks it by how seldom it is made. A respelling has several edits, and sounds the same or nearly.
_SWAPPED_OR_DOUBLED, _LEFT_OUT, _SOUNDS_ALIKE, _STRAY_KEY, _LOOSE_RESPELLING = 1, 2, 3, 4, 6


class Correction(NamedTuple):
    """The word that was meant, and its edit distance from the word that was written."""

    word: str
    edits: int


class _Candidate(NamedTuple):
    distance: int  # a respelling that sounds the same counts as one edit
    cost: int
    sounds_different: bool
    word: str


class Speller:
    """Corrects misspellings of the words of terms and cues, and leaves every other word alone.

    Parameters
    ----------
    words, cues : iterables of str
        The lower-case words of the terms, and of the cues.
    spelling : DataFrame, optional
        A dictionary's ``word, correction`` table. It overrules everything else; an empty correction blocks the word.
    senses : callable, optional
        Gives the concepts whose terms hold a word. Two words of the same concepts are no tie.
    is_term : callable, optional
        Says whether a word is a whole term. One that is not needs its neighbours to match as well, so it is corrected
        even where some word outside the dictionary is as likely.

    Examples
    --------
    >>> Speller(["eczema", "atopic"], cues=["denies"]).correct(["excema", "ectopic", "deneis"])
    [Correction(word='eczema', edits=2), None, Correction(word='denies', edits=1)]
    """

    def __init__(
        self,
        words: Iterable[str],
        cues: Iterable[str] = (),
        spelling: pd.DataFrame | None = None,
        senses: Callable[[str], Set[str]] | None = None,
        is_term: Callable[[str], bool] | None = None,
    ) -> None:
        self._cues = frozenset(cues)
        self._words = frozenset(words)
        self._known = self._cues | self._words
        known = {stem(word) for word in self._words if word.startswith(tuple(NAME_SLIPS.values()))}
        self._overrides = {slip: name for slip, name in NAME_SLIPS.items() if name in known}
        if spelling is not None:
            self._overrides.update(zip(spelling.word, spelling.correction, strict=True))
        self._senses = senses
        self._is_term = is_term

    @property
    def fingerprint(self) -> str:
        """A hash of what decides corrections, apart from the dictionary and the cues."""
        return hashlib.sha256(f"{__version__} {word_lists_fingerprint()}".encode()).hexdigest()[:32]

    def correct(self, words: Sequence[str]) -> list[Correction | None]:
        """Return the correction of each lower-case word, or None. One call for many words is much the quickest.

        A correction is a word of a term or cue, or its regular plural or singular.
        """
        found = self.corrections(set(words))
        return [found.get(word) for word in words]

    def corrections(self, words: Set[str]) -> dict[str, Correction]:
        """Return the corrections of those among these lower-case words that have one."""
        ruled = {word: self._overrides[word] for word in self._overrides.keys() & words}
        undecided = list(filter(_correctable, words - self._known - ruled.keys()))
        meant = (self._corrections(undecided) if undecided else {}) | ruled
        return {word: Correction(answer, OSA.distance(word, answer)) for word, answer in meant.items() if answer}

    def _corrections(self, words: list[str]) -> dict[str, str]:
        """Return the word that each misspelling among `words` stands for."""
        unknown = list(compress(words, ~word_list("real").holds(words)))
        meant = {}
        choices = {}
        if unknown:
            spoken = forms.sounds(unknown)
            found = zip(self._spelt.find(unknown), self._spoken.find(forms.skeletons(spoken)), strict=True)
            for word, sound, (spelt, alike) in zip(unknown, spoken, found, strict=True):
                candidates = self._candidates(word, sound, spelt, alike) if spelt or alike else []
                if choice := self._choose(word, candidates):
                    choices[word] = choice
                elif not candidates and (target := self._two_edits_away(word)):
                    meant[word] = target
        if choices:
            familiar, index = _familiar_words()
            for (word, choice), rivals in zip(choices.items(), index.find(list(choices)), strict=True):
                if not (
                    any(_is_as_likely(familiar[at], word, choice) for at in rivals) and self._stands_alone(choice.word)
                ):
                    meant[word] = choice.word
        return meant

    def _two_edits_away(self, word: str) -> str | None:
        """Return the long word of a term that `word` stands for, if nothing else explains it."""
        near = sorted(self._long.near(word), key=lambda target: (target not in self._known, target))
        if not near or not all(self._one_concept(near[0], other) for other in near[1:]):
            return None
        return None if distant.has_other_meaning(word, near[0]) else near[0]

    def _stands_alone(self, target: str) -> bool:
        return self._is_term is None or target in self._cues or self._is_term(target)

    def _candidates(self, word: str, sound: str, spelt: set[int], alike: set[int]) -> list[_Candidate]:
        """Measure the targets that the indexes offer, and keep those within reach, the likeliest first."""
        found = []
        for position in spelt | alike:
            target = self._targets[position]
            edits, sound_edits = OSA.distance(word, target), OSA.distance(sound, self._sounds[position])
            if edits == 1:
                cost = _slip_cost(word, target)
                # The shorter the target, the more other words and names lie around it.
                if len(target) > SHORTEST or cost == _SWAPPED_OR_DOUBLED:
                    cost = min(cost, _LEFT_OUT) if sound_edits == 0 else cost
                    found.append(_Candidate(1, cost, position not in alike, target))
            elif position in alike and edits <= _reach(len(target), sound_edits):
                cost = _SOUNDS_ALIKE if sound_edits == 0 else _LOOSE_RESPELLING
                found.append(_Candidate(1 + sound_edits, cost, False, target))
        # Large vocabularies have misprints of their own, which must not tie with the word that they stand for.
        real = [one.word for one in found if one.word in word_list("real")] if len(found) > 1 else []
        return sorted(one for one in found if one.word in real or all(OSA.distance(one.word, to) > 1 for to in real))

    def _choose(self, word: str, candidates: list[_Candidate]) -> _Candidate | None:
        """Pick the nearest candidate, unless one of another concept is as near."""
        if not candidates:
            return None
        best, *others = candidates
        for other in others:
            if _as_near(word, best, other) and not self._one_concept(best.word, other.word):
                return None
        # A plural that no rule lists is no cue.
        same = (one for one in candidates if one.distance == best.distance and stem(one.word) == stem(best.word))
        meant = next((one.word for one in same if one.word in self._known), best.word)
        return None if forms.is_coined(word, meant) else best._replace(word=meant)

    def _one_concept(self, first: str, second: str) -> bool:
        if forms.same_word(first, second):
            return True
        if self._senses is None:
            return forms.same_stem(first, second)
        one, other = (self._concepts(word, self._senses) for word in (first, second))
        return bool(one & other) if forms.same_stem(first, second) else one == other and not one & _CUE

    def _concepts(self, target: str, senses: Callable[[str], Set[str]]) -> Set[str]:
        written = [word for word in (target, *forms.other_numbers(target)) if word in self._known]
        return set().union(*(_CUE if word in self._cues else senses(word) for word in written))

    @cached_property
    def _term_targets(self) -> set[str]:
        """The words of terms, with their real plurals or singulars."""
        words = list(filter(_correctable, self._words))
        pairs = [(word, other) for word in words for other in forms.other_numbers(word)]
        real = compress(pairs, word_list("real").holds([other for _, other in pairs]))
        numbers = (other for word, other in real if _correctable(other) and stem(other) == stem(word))
        return {*words, *numbers}

    @cached_property
    def _targets(self) -> list[str]:
        return sorted(self._term_targets.union(filter(_correctable, self._cues)))

    @cached_property
    def _long(self) -> distant.LongWords:
        return distant.LongWords(self._term_targets)

    @cached_property
    def _sounds(self) -> list[str]:
        return forms.sounds(self._targets)

    @cached_property
    def _spelt(self) -> NearWords:
        return NearWords(self._targets)

    @cached_property
    def _spoken(self) -> NearWords:
        return NearWords(forms.skeletons(self._sounds), edits=False)


@cache
def _familiar_words() -> tuple[list[str], NearWords]:
    words = list(word_list("familiar"))
    return words, NearWords(words)


def _reach(length: int, sound_edits: int) -> int:
    """Return how many edits may part a word from a target whose consonants sound the same."""
    if sound_edits == 0:
        return 0 if length <= SHORTEST else 2 if length < 9 else 3 if length < 11 else 5
    return 0 if sound_edits > 1 or length < 8 else 2 if length < 11 else 3


def _as_near(word: str, best: _Candidate, other: _Candidate) -> bool:
    """Whether the choice between the likeliest candidate and another would be a guess."""
    if other.distance > best.distance or (best.cost <= _LEFT_OUT and OSA.distance(word, other.word) > 1):
        return False
    # "alergy" is "allergy" with a letter left single, and sounds nothing like "anergy".
    if (
        best.cost == _SWAPPED_OR_DOUBLED
        and other.cost > _SOUNDS_ALIKE
        and other.sounds_different > best.sounds_different
    ):
        return False
    # "pruritis" is one edit from "pruritic" and from "pruritus", but sounds like only one of them.
    equally_likely = (best.cost, best.sounds_different) == (other.cost, other.sounds_different)
    return equally_likely or not forms.same_stem(best.word, other.word)


def _is_as_likely(rival: str, word: str, choice: _Candidate) -> bool:
    """Whether a familiar word, in the dictionary or not, explains `word` at least as well as `choice` does."""
    if rival == choice.word or OSA.distance(word, rival, score_cutoff=1) > 1:
        return False
    cost = _slip_cost(word, rival)
    if cost > choice.cost or forms.same_word(rival, choice.word):
        return False
    return cost < choice.cost or not forms.same_stem(rival, choice.word)


def _slip_cost(word: str, meant: str) -> int:
    """Return the cost of a slip of one edit. It is one more at the first letter, which writers seldom get wrong."""
    at = Prefix.similarity(word, meant)
    if len(word) == len(meant):
        if word[at + 1 :] != meant[at + 1 :]:
            return _SWAPPED_OR_DOUBLED
        return _SOUNDS_ALIKE if any({word[at], meant[at]} <= letters for letters in _ALIKE) else _STRAY_KEY + (at == 0)
    longer = max(word, meant, key=len)
    if at and longer[at] == longer[at - 1]:
        return _SWAPPED_OR_DOUBLED
    return (_LEFT_OUT if longer is meant else _STRAY_KEY) + (at == 0)
