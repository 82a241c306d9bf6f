r"""Finding section headers, and the sentences that each one governs.

headers.py says which titles are headers, and `_ends_section` lists the reasons that a section ends before the next
one. In the examples ¦ marks that end and \n a line break. tests/notes/text/sections.txt has lines for each rule.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from phenokit.core.jit import helper, kernel
from phenokit.notes.match.lexicon import Words
from phenokit.notes.match.patterns import Patterns, Vocabulary
from phenokit.notes.rules import EXTENTS, Rules
from phenokit.notes.text.headers import TITLE_MATCH, check_titles
from phenokit.notes.text.layout import (
    ANSWER,
    BOX,
    BULLET,
    CLOSER,
    COLON,
    COMMA,
    DASH,
    HEADER,
    LABEL,
    PERIOD,
    Page,
    past_rule_line,
)
from phenokit.notes.text.lead_ins import NO_LEAD_IN
from phenokit.notes.text.sentences import Sentences
from phenokit.notes.text.spans import Spans
from phenokit.notes.text.tokens import BLANK, GLUED, LINE, NOTE, WIDE, Tokens
from phenokit.notes.text.words import ALPHA, DIGIT, IN_CONCEPT, LOWER, SPACED, UPPER, is_title

# How far a section reaches: to the next header; also to a heading that no rule knows; also to a blank line;
# only over the header's sentence and the list that it leads into. A subheading leaves the section as it is.
_TO_HEADER, _TO_HEADING, _TO_PARAGRAPH, _OVER_LIST, _SUBHEADING = range(len(EXTENTS))
_LONGEST_HEADING = 6  # tokens
_LONGEST_ENTRY = 8  # tokens of a line that is an entry of a list, and no sentence
_MOST_ENTRIES = 40  # of a list, looked at to see where it leads
_NO_SECTION = -1


class _Section(NamedTuple):
    header: int  # the places at which its header and its text start
    body: int
    extent: int


class _Sentence(NamedTuple):
    first: int  # places
    stop: int
    lead: int


class Sections:
    """The section rules. A header is labelled with the position of its category in `names`."""

    def __init__(self, rules: Rules, vocabulary: Vocabulary) -> None:
        self._patterns = Patterns(rules.section_rules, vocabulary)
        self.names = list(dict.fromkeys(rule["category"] for rule in rules.section_rules))
        self._category = np.array([self.names.index(rule["category"]) for rule in rules.section_rules], np.int64)
        settings = [rules.sections.get(name, {}) for name in self.names]
        extents = [section.get("extent", "paragraph" if section.get("cues") else "header") for section in settings]
        self._extent = np.array([EXTENTS.index(extent) for extent in extents], np.int64)
        self._names = pa.array([*self.names, None], pa.string())

    def name(self, categories: np.ndarray) -> pa.Array:
        """Return the names of categories, with null for -1."""
        return self._names.take(categories % len(self._names))

    def headers(self, tokens: Tokens, words: Words, page: Page) -> Spans:
        """Return the titles that are laid out as headers, and not merely words of a sentence."""
        notes = np.flatnonzero(tokens.gap == NOTE)
        titles = self._patterns.find(words.cue, words.shape, tokens.kind, notes, np.append(notes[1:], len(tokens)))
        matches = np.zeros(len(titles), TITLE_MATCH)
        matches["first"], matches["last"] = page.place[titles.first], page.place[titles.stop - 1]
        whole = titles.longest(len(tokens))
        matches["sets_no_flags"][whole] = self._extent[self._category[titles.label[whole]]] == _TO_HEADER
        is_header = np.empty(len(titles), bool)
        check_titles(page.records, matches, is_header)
        titles = titles[is_header]
        titles = titles[titles.longest(len(tokens), -titles.label)]
        return Spans(titles.first, titles.stop, self._category[titles.label])

    def titles(self, headers: Spans) -> Spans:
        """Return the headers that start a section. A subheading such as "Mother:" is read like any other text."""
        return headers[self._extent[headers.label] != _SUBHEADING]

    def govern(self, headers: Spans, sentences: Sentences, page: Page) -> np.ndarray:
        """Return, for each sentence, the position of its section's header among the `titles`, or -1."""
        governing = np.empty(len(sentences.first), np.int64)
        extent = self._extent[headers.label]
        titles = page.place[headers.first], page.place[headers.stop - 1] + 1, extent
        bodies = page.place[sentences.first], page.place[sentences.stop - 1] + 1, sentences.lead
        _govern(page.records, *titles, *bodies, governing)
        return np.append((extent != _SUBHEADING).cumsum() - 1, -1)[governing]


@kernel()
def _govern(
    page: np.ndarray,
    header_first: np.ndarray,
    header_stop: np.ndarray,
    extent: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    lead: np.ndarray,
    governing: np.ndarray,
) -> None:
    """Fill `governing` with the header of each sentence."""
    current, upcoming, body = _NO_SECTION, 0, 0
    for position in range(len(firsts)):
        sentence = _Sentence(firsts[position], stops[position], lead[position])
        if page[sentence.first].gap == NOTE:
            current = _NO_SECTION
        has_header = False
        while upcoming < len(header_first) and header_first[upcoming] < sentence.stop:
            if header_first[upcoming] == sentence.first:
                has_header = True
                if extent[upcoming] != _SUBHEADING:
                    current, body = upcoming, _body(page, header_stop[upcoming])
            upcoming += 1
        in_body = current != _NO_SECTION and not has_header and sentence.first > body
        if in_body and _ends_section(page, sentence, _Section(header_first[current], body, extent[current])):
            current = _NO_SECTION
        governing[position] = current


@helper
def _body(page: np.ndarray, at: int) -> int:
    """Return the place at which a section's text starts, past the colon and the underline of its header."""
    while page[at].role & COLON:
        at += 1
    return past_rule_line(page, at)


@helper
def _ends_section(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    """A section that sets flags must not run on through text that has nothing to do with it."""
    return section.extent != _TO_HEADER and (
        _is_label_after_run_in_section(page, sentence, section)
        or _is_label_in_same_capitals(page, sentence, section)
        or _is_unknown_heading(page, sentence, section)
        or _is_rule_line(page, sentence, section)
        or _is_new_paragraph(page, sentence, section)
        or _is_past_list(page, sentence, section)
    )


# The rules


@helper
def _is_label_after_run_in_section(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""A section that starts on its header's line ends at the next label: "FH: asthma\n¦Skin: dry"."""
    return page[section.body].gap < LINE and _has_label(page, sentence)


@helper
def _is_label_in_same_capitals(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""A label in capitals, under a header in capitals: "FAMILY HISTORY:\nasthma\n¦GAIT: steady"."""
    is_lone_word = sentence.stop - sentence.first == 1
    if is_lone_word or not page[section.header].looks & UPPER:
        return False
    return _has_label(page, sentence) and _in_capitals(page, sentence)


@helper
def _is_unknown_heading(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""After a blank line, a short line in capitals or with a colon: "Patient education:\nRest\n\n¦WOUND CHECK"."""
    first, stop, _ = sentence
    if page[first].gap != BLANK or not page[first].looks & ALPHA or stop - first > _LONGEST_HEADING:
        return False
    alone = page[stop].gap >= LINE and _colon(page, sentence) >= stop - 1 and not page[stop - 1].role & PERIOD
    if not alone or _names_concept(page, sentence):
        return False
    return _in_capitals(page, sentence) or (page[first].opens == LABEL and page[section.body].gap < BLANK)


@helper
def _is_rule_line(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""A line drawn across the page, unless it is part of a table: "FH:\nasthma\n¦-----\nCough since May"."""
    below = past_rule_line(page, sentence.first)
    if below == sentence.first:
        return False
    above = sentence.first - 1
    while page[above].gap < LINE:
        above -= 1
    return not (_has_columns(page, above) and _has_columns(page, below))


@helper
def _is_new_paragraph(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""A blank line, unless one follows the header too or a list goes on: "FH: asthma\n\n¦She is well"."""
    if section.extent < _TO_PARAGRAPH or page[sentence.first].gap != BLANK or page[section.body].gap >= BLANK:
        return False
    return not (_continues_numbers(page, sentence, section) or _continues_spaced_list(page, sentence, section))


@helper
def _continues_numbers(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""One more item of a numbered list: "PMH:\n1. asthma\n\n2. eczema"."""
    numbered = page[section.body].looks & page[sentence.first].looks & DIGIT
    return numbered and page[sentence.first + 1].role & (PERIOD | CLOSER)


@helper
def _continues_spaced_list(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""One more entry of a list that has a blank line after each, from its first: "PMH: asthma\n\neczema"."""
    first, body = page[sentence.first], page[section.body]
    if page[_line_stop(page, section.body)].gap != BLANK:
        return False
    if (body.role | first.role) & (BULLET | DASH):
        return body.role == first.role
    if not (_is_entry(page, section.body) and _is_entry(page, sentence.first)):
        return False
    if body.gap < LINE and _is_whole_section(page, sentence, section) and not _is_long_list(page, section):
        return False
    return _is_only_concept(page, sentence.first) or _entries_reach_header(page, sentence.first)


@helper
def _is_whole_section(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    r"""The header's line holds an answer, a list, or an entry unlike the next: "PMH: gout, asthma\n\n¦Eczema"."""
    body, roles = page[section.body], 0
    for at in range(section.body, _line_stop(page, section.body)):
        roles |= page[at].role
    is_unlike_next = body.looks & LOWER and is_title(page[sentence.first].looks)
    return roles & COMMA != 0 or body.role & ANSWER or is_unlike_next


@helper
def _is_long_list(page: np.ndarray, section: _Section) -> bool:
    """Two or more entries follow the section's first line, and lead up to the next header."""
    third = _line_stop(page, _line_stop(page, section.body))
    return page[third].opens != HEADER and _entries_reach_header(page, third)


@helper
def _is_past_list(page: np.ndarray, sentence: _Sentence, section: _Section) -> bool:
    """A section that is only a list ends with it: "Allergies: latex. ¦She is well"."""
    return section.extent == _OVER_LIST and page[section.body].gap < LINE and sentence.lead == NO_LEAD_IN


# What the rules look at: the line that starts at a place


@helper
def _line_stop(page: np.ndarray, first: int) -> int:
    stop = first + 1
    while page[stop].gap < LINE:
        stop += 1
    return stop


@helper
def _has_columns(page: np.ndarray, first: int) -> bool:
    for at in range(first + 1, _line_stop(page, first)):
        if page[at].gap == WIDE or (page[at].role & BOX and page[at].looks & page[at - 1].looks & SPACED):
            return True
    return False


@helper
def _is_entry(page: np.ndarray, first: int) -> bool:
    """A short paragraph of one line, with no colon or dash to set off a remark, as in "Cough - try honey"."""
    for at in range(first, first + _LONGEST_ENTRY):
        if page[at].role & COLON or (page[at].role & DASH and page[at].gap > GLUED):
            return False
        if page[at + 1].gap >= LINE:
            return page[at + 1].gap >= BLANK
    return False


@helper
def _is_only_concept(page: np.ndarray, first: int) -> bool:
    at = first
    while page[at].looks & IN_CONCEPT or page[at].role & PERIOD:
        at += 1
        if page[at].gap >= LINE:
            return True
    return False


@helper
def _entries_reach_header(page: np.ndarray, first: int) -> bool:
    """From here to the next header there are only entries, and none ends as a sentence does."""
    at = first
    for _ in range(_MOST_ENTRIES):
        if not _is_entry(page, at):
            return False
        at = _line_stop(page, at)
        if page[at - 1].role & PERIOD or page[at].gap == NOTE:
            return False
        if page[at].opens == HEADER:
            return True
    return False


# What the rules look at: the words of a sentence before its first colon


@helper
def _colon(page: np.ndarray, sentence: _Sentence) -> int:
    """Return the place of the first colon, or the stop of a sentence that has none."""
    at = sentence.first
    while at < sentence.stop and not page[at].role & COLON:
        at += 1
    return at


@helper
def _has_label(page: np.ndarray, sentence: _Sentence) -> bool:
    """A label that is no concept: "Asthma: mother" is an entry of the section."""
    return page[sentence.first].opens == LABEL and not _names_concept(page, sentence)


@helper
def _names_concept(page: np.ndarray, sentence: _Sentence) -> bool:
    looks = 0
    for at in range(sentence.first, _colon(page, sentence)):
        looks |= page[at].looks
    return looks & IN_CONCEPT != 0


@helper
def _in_capitals(page: np.ndarray, sentence: _Sentence) -> bool:
    at, colon = sentence.first, _colon(page, sentence)
    while at < colon and not page[at].looks & LOWER and not is_title(page[at].looks):
        at += 1
    return at == colon
