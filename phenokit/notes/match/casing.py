"""Abbreviations where case tells nothing: in notes typed in lower case, and in notes typed in capitals."""

import re
from functools import lru_cache

import numpy as np

from phenokit.dictionary.words import word_list
from phenokit.notes.match.lexicon import Words
from phenokit.notes.text.spans import Spans
from phenokit.notes.text.tokens import LINE, Tokens
from phenokit.notes.text.words import ALPHA, LETTER, TITLE, UPPER

# Where an abbreviation in lower case can be trusted: the most that its note may show of a habit of using capitals.
_NEVER, _NO_CAPITALS, _NO_WORDS_IN_CAPITALS, _ANYWHERE = range(4)
_SHORTEST_ABBREVIATION = 3  # with two letters, "ms", "mi" and "dm" are also a title and units
_NEIGHBOURS = 4  # tokens on either side that show whether a passage is in capitals
# A finding follows a mark or one of these, and is followed by a mark or one of those: "HISTORY OF AIDS SINCE 1990".
_BEFORE_FINDING = re.compile(
    r"\W|\d+|OF|WITH|WITHOUT|FOR|FROM|AND|OR|NO|HAS|HAD|DENIES|DEVELOPED|KNOWN|POSSIBLE|PROBABLE|LIKELY|VS|HX|O|HIV|CELL"
    r"|MILD|MODERATE|SEVERE|ADVANCED|RELAPSED|RECURRENT|CHILDHOOD|ADULT|ACUTE|PRIOR|PREVIOUS|RECENT|OLD|P",
    re.IGNORECASE,
)
_AFTER_FINDING = re.compile(
    r"\W|AND|OR|WITH|WITHOUT|IN|ON|SINCE|BUT|WHO|WHICH|DIAGNOSED|TREATED|STATUS|S", re.IGNORECASE
)


def is_typed_in_lower_case(spans: Spans, tokens: Tokens, words: Words) -> np.ndarray:
    """Mark the spans that are an abbreviation without its capitals: "chf" anywhere, "cad" in a note that has none."""
    written = tokens.text(spans.first, spans.stop).dictionary_encode()
    trusted = np.array(list(map(_trusted, written.dictionary.to_pylist())), np.int64)[written.indices.to_numpy()]
    doubtful = (trusted > _NEVER) & (trusted < _ANYWHERE)
    habit = np.full(len(spans), _ANYWHERE)
    if doubtful.any():
        by_note = np.full(tokens.note[-1] + 1, _NO_CAPITALS)
        by_note[tokens.note[words.shape & TITLE > 0]] = _NO_WORDS_IN_CAPITALS
        by_note[tokens.note[words.shape & (UPPER | LETTER) == UPPER]] = _ANYWHERE
        habit = by_note[tokens.note[spans.first]]
    fits = trusted >= habit
    for position in np.flatnonzero(fits & (trusted == _NO_CAPITALS)).tolist():
        fits[position] = _stands_as_finding(spans.first[position], tokens)  # not "diet ad lib"
    return fits


@lru_cache(1 << 12)
def _trusted(written: str) -> int:
    if not written.islower() or _is_word(written):
        return _NEVER
    if len(written) < _SHORTEST_ABBREVIATION:
        return _NO_CAPITALS
    cannot_be_a_word = re.fullmatch(r"[^aeiouy\s]+|\S*\d\S*", written)
    return _ANYWHERE if cannot_be_a_word else _NO_WORDS_IN_CAPITALS


@lru_cache(1 << 12)
def _is_word(written: str) -> bool:
    return written.lower() in word_list("everyday")


def is_plain_english(spans: Spans, tokens: Tokens, words: Words) -> np.ndarray:
    """Mark the abbreviations that are an everyday word of a passage in capitals: "TAKES ALL HER PILLS"."""
    plain = np.zeros(len(spans), bool)
    for position in np.flatnonzero(spans.stop - spans.first == 1).tolist():
        token = spans.first[position]
        if _is_word(tokens.words[tokens.word[token]]) and _is_among_capitals(token, tokens, words):
            plain[position] = not _stands_as_finding(token, tokens)
    return plain


def is_typed_in_capitals(spans: Spans, tokens: Tokens, words: Words) -> np.ndarray:
    """Mark the plurals and phrases that have no small letters only because their passage has none: "NSAIDS"."""
    fits = np.zeros(len(spans), bool)
    for position in np.flatnonzero(words.shape[spans.stop - 1] & UPPER).tolist():
        first, last = spans.first[position], spans.stop[position] - 1
        written = tokens.words[tokens.word[last]]
        is_plural = written.endswith("S") and not _is_word(written)
        fits[position] = (last > first or is_plural) and _is_among_capitals(last, tokens, words)
    return fits


def _is_among_capitals(token: int, tokens: Tokens, words: Words) -> bool:
    """Tell whether the words on both sides are in capitals, or, at the edge of a note, those on the one side."""
    near = slice(max(token - _NEIGHBOURS, 0), token + _NEIGHBOURS + 1)
    shapes = words.shape[near][tokens.note[near] == tokens.note[token]]
    return bool((shapes[shapes & ALPHA > 0] & UPPER).all())


def _stands_as_finding(token: int, tokens: Tokens) -> bool:
    opens_line = tokens.gap[token] >= LINE
    ends_line = token + 1 == len(tokens) or tokens.gap[token + 1] >= LINE
    before = opens_line or _BEFORE_FINDING.fullmatch(tokens.words[tokens.word[token - 1]])
    return bool(before and (ends_line or _AFTER_FINDING.fullmatch(tokens.words[tokens.word[token + 1]])))
