"""Finding section headers, and the sentences that each one governs."""

import numpy as np
import pyarrow as pa

from phenokit.core.jit import kernel
from phenokit.notes.match.lexicon import Words
from phenokit.notes.match.patterns import Patterns, Vocabulary
from phenokit.notes.rules import EXTENTS, Rules
from phenokit.notes.text.layout import BOX, BULLET, CLOSER, COLON, COMMA, DASH, PERIOD, UNFINISHED, Layout, is_title
from phenokit.notes.text.sentences import LABEL, Sentences
from phenokit.notes.text.spans import Spans
from phenokit.notes.text.tokens import BLANK, GLUED, LINE, NOTE, WIDE, Tokens
from phenokit.notes.text.words import ALPHA, DIGIT, IN_CONCEPT, LOWER, PUNCT, TITLE, UPPER

# How far a section reaches: to the next header; also to a heading that no rule knows; also to a blank line;
# only over the header's sentence and the list that it leads into. A subheading leaves the section as it is.
_TO_HEADER, _TO_HEADING, _TO_PARAGRAPH, _OVER_LIST, _SUBHEADING = range(len(EXTENTS))
_LONGEST_ABBREVIATION = 7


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

    def headers(self, tokens: Tokens, words: Words, page: Layout) -> Spans:
        """Return the titles that are laid out as headers, and not merely words of a sentence."""
        notes = np.flatnonzero(tokens.gap == NOTE)
        titles = self._patterns.find(words.cue, words.shape, tokens.kind, notes, np.append(notes[1:], len(tokens)))
        laid_out = np.empty(len(titles), bool)
        plain, whole = np.zeros(len(titles), bool), titles.longest(len(tokens))
        plain[whole] = self._extent[self._category[titles.label[whole]]] == _TO_HEADER
        long = tokens.end[titles.stop - 1] - tokens.start[titles.first] > _LONGEST_ABBREVIATION
        firsts, lasts = page.place[titles.first], page.place[titles.stop - 1]
        _check(firsts, lasts, plain, long, page.gap, page.role, page.shape, laid_out)
        titles = titles[laid_out]
        titles = titles[titles.longest(len(tokens), -titles.label)]
        return Spans(titles.first, titles.stop, self._category[titles.label])

    def titles(self, headers: Spans) -> Spans:
        """Return the headers that start a section. A subheading such as "Mother:" is read like any other text."""
        return headers[self._extent[headers.label] != _SUBHEADING]

    def govern(self, headers: Spans, sentences: Sentences, page: Layout) -> np.ndarray:
        """Return, for each sentence, the position of its section's header among the `titles`, or -1."""
        governing = np.empty(len(sentences.first), np.int64)
        extent = self._extent[headers.label]
        titles = page.place[headers.first], page.place[headers.stop - 1] + 1, extent
        bodies = page.place[sentences.first], page.place[sentences.stop - 1] + 1, sentences.opening, sentences.lead
        _govern(*titles, *bodies, page.gap, page.role, page.shape, governing)
        return np.append((extent != _SUBHEADING).cumsum() - 1, -1)[governing]


@kernel()
def _check(
    firsts: np.ndarray,
    lasts: np.ndarray,
    plain: np.ndarray,
    long: np.ndarray,
    gap: np.ndarray,
    role: np.ndarray,
    shape: np.ndarray,
    laid_out: np.ndarray,
) -> None:
    """Tell which titles are set like a header. One that is `plain`, and sets no flags, needs less to show it."""
    for title in range(len(firsts)):
        first, last = firsts[title], lasts[title]
        before, after, several = role[first - 1], last + 1, last > first
        capitalised, capitals = not shape[first] & LOWER, shape[first] & shape[last] & UPPER != 0
        carried_on = before & UNFINISHED != 0 and not before & COMMA and gap[first] < BLANK
        opens_line = gap[first] >= WIDE and not carried_on
        opens = opens_line or before & (PERIOD | COLON | BULLET) != 0
        marked = shape[first - 1] & PUNCT != 0 and not before & (COMMA | CLOSER)

        if role[last] & COLON or (role[after] & COLON and gap[after] < LINE):
            # With line breaks lost, capitals may be all that sets a title off from the text before it.
            stands_out = capitalised and (several or not shape[first - 1] & shape[first] & (TITLE | UPPER))
            loose = plain[title] and not carried_on and not shape[first - 1] & IN_CONCEPT
            laid_out[title] = opens or marked or stands_out or loose or (capitals and before & COMMA != 0)
        elif role[after] & DASH and GLUED < gap[after] < LINE:  # "FH - asthma"
            laid_out[title] = opens and (capitalised or gap[first] >= LINE)
        elif gap[after] >= LINE or (gap[after] == WIDE and not shape[after] & LOWER):
            # "## Plan" and "1. Plan" are headers, and the list items "- Allergies" and "• Allergies" are not.
            headed = marked and not before & DASH and (gap[first - 1] == GLUED or not before & BULLET)
            own_line = gap[first] >= LINE and gap[after] >= LINE and (several or max(gap[first], gap[after]) >= BLANK)
            # The first word of a sentence may fall at the end of a wrapped line: "... Family", then "history was".
            wrapped = gap[first] < LINE <= gap[after] and shape[after] & LOWER != 0 and not capitals
            wrapped = wrapped and before & (PERIOD | COLON) != 0 and not shape[first - 2] & DIGIT
            laid_out[title] = ((opens_line or headed) and capitalised and not wrapped) or (opens_line and own_line)
        elif role[after] & COMMA:  # "Family History,Asthma"
            laid_out[title] = (
                capitalised and opens and (gap[after + 1] == WIDE or (capitals and gap[after + 1] == GLUED))
            )
        else:  # "**Family History**", "FAMILY HISTORY Asthma in ..."
            framed = marked and role[after] & before & (DASH | BOX) != 0 and gap[after] == GLUED
            shouted = long[title] and shape[after] & LOWER != 0 and not carried_on and not shape[first] & IN_CONCEPT
            set_off = shouted or (is_title(shape[after]) and (opens or several))
            laid_out[title] = (framed and capitalised) or (capitals and set_off)


@kernel()
def _govern(
    header_first: np.ndarray,
    header_stop: np.ndarray,
    extent: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    opening: np.ndarray,
    lead: np.ndarray,
    gap: np.ndarray,
    role: np.ndarray,
    shape: np.ndarray,
    governing: np.ndarray,
) -> None:
    current, upcoming, body = -1, 0, 0
    for sentence in range(len(firsts)):
        first, stop = firsts[sentence], stops[sentence]
        if gap[first] == NOTE:
            current = -1
        known = False
        while upcoming < len(header_first) and header_first[upcoming] < stop:
            if header_first[upcoming] == first:
                known = True
                if extent[upcoming] != _SUBHEADING:
                    current, body = upcoming, header_stop[upcoming]
                    while role[body] & COLON:
                        body += 1
            upcoming += 1
        # A section that sets flags must not run on through text that has nothing to do with it.
        if current >= 0 and extent[current] != _TO_HEADER and not known and first > body:
            at, capitals, finding = first, True, False
            while at < stop and not role[at] & COLON:
                capitals = capitals and not shape[at] & LOWER and not is_title(shape[at])
                finding = finding or shape[at] & IN_CONCEPT != 0
                at += 1
            label = opening[sentence] == LABEL and not finding
            alone = stop - first < 7 and at >= stop - 1 and shape[first] & ALPHA != 0 and not finding
            alone = alone and not role[stop - 1] & PERIOD and gap[stop] >= LINE
            same_style = capitals and shape[header_first[current]] & UPPER != 0 and at - first + (at < stop) > 1
            numbered = shape[body] & shape[first] & DIGIT != 0 and role[first + 1] & (PERIOD | CLOSER) != 0
            if (
                (label and (same_style or gap[body] < LINE))
                or (gap[first] == BLANK and alone and (capitals or (label and gap[body] < BLANK)))
                or (gap[first] == BLANK and extent[current] >= _TO_PARAGRAPH and gap[body] < BLANK and not numbered)
                or (extent[current] == _OVER_LIST and gap[body] < LINE and lead[sentence] < 0)
            ):
                current = -1
        governing[sentence] = current
