"""Reading a chunk of notes: the one path from text to mentions, shared by bulk annotation and spaCy."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.schema import FLAGS
from phenokit.dictionary import Dictionary
from phenokit.notes.context.assertion import Assertion
from phenokit.notes.match.lexicon import Lexicon, Words
from phenokit.notes.match.patterns import Vocabulary
from phenokit.notes.match.phrases import Phrases
from phenokit.notes.match.terms import Terms, strings, totals
from phenokit.notes.outline import Outline
from phenokit.notes.rules import Rules
from phenokit.notes.spelling import Speller
from phenokit.notes.text.grids import Grids
from phenokit.notes.text.layout import Page, layout_roles
from phenokit.notes.text.sections import Sections
from phenokit.notes.text.sentences import split
from phenokit.notes.text.spans import NO_SPANS, Spans, locate
from phenokit.notes.text.tokens import Tokens, gather, tokenize
from phenokit.notes.text.words import IN_CONCEPT, OPENS

# A note's position, start and end in code points, and a label or a long form.
Placed = tuple[int, int, int, str]

_CUE_LABELS = [f" | {flag}: ".encode() for flag in FLAGS]
_CUE_BOUNDS = np.cumsum([0, *map(len, _CUE_LABELS)])


@dataclass(frozen=True)
class Reading:
    """The mentions of a chunk, in text order."""

    note: np.ndarray
    columns: dict[str, pa.Array | np.ndarray]  # those of schema.MENTIONS that come from the text
    given: np.ndarray  # the position among the given entities, or -1 for a match
    cue_start: np.ndarray  # by mention and flag, in code points; meaningless where the flag is not set
    cue_end: np.ndarray
    outline: Outline


class Reader:
    """A dictionary and rules, compiled. It remembers words and skeletons, which never changes a result."""

    def __init__(
        self,
        dictionary: Dictionary,
        rules: Rules,
        spelling: bool,
        abbreviations: Callable[[list[str]], Iterable[Placed]] | None,
    ) -> None:
        vocabulary = Vocabulary(rules.word_lists)
        self._sections = Sections(rules, vocabulary)
        self._type_numbers, self._type = _concept_types(dictionary, rules)
        self._assertion = Assertion(rules, vocabulary, self._sections.names, list(self._type_numbers))
        self._grids = Grids(vocabulary)
        self._roles = layout_roles(vocabulary)
        self.lexicon = Lexicon(vocabulary.ids)
        self._terms = Terms(dictionary.terms, dictionary.concepts.index, self.lexicon)
        self._abbreviations = abbreviations
        self._attributes = None
        if len(dictionary.attributes):
            from phenokit.notes.attributes import Linker

            self._attributes = Phrases(strings(dictionary.attributes["term"]), self.lexicon)
            self._link = Linker(dictionary)
        if spelling:
            self.lexicon.speller = Speller(
                self._terms.spellable,
                cues=filter(str.isalpha, vocabulary.ids),
                spelling=dictionary.spelling,
                senses=lambda word: self._terms.concepts_holding(self.lexicon.id(word)),
                is_term=lambda word: self._terms.is_term(self.lexicon.id(word)),
            )

    def read(
        self, texts: pa.Array, entities: Sequence[Placed] = (), starts: np.ndarray | None = None
    ) -> Reading | None:
        """Find the mentions in `texts`, if there are any.

        `entities` count as mentions, and no match overlaps them. `starts` are where another tool starts the sentences
        of a single text.
        """
        tokens = tokenize(texts)
        if not len(tokens):
            return None
        words = self.lexicon.read(tokens)
        targets = self._targets(texts, tokens, words, locate(tokens, entities))
        if not len(targets):
            return None
        words.shape[targets.covered(len(tokens))] |= IN_CONCEPT
        outline = self._lay_out(tokens, words, targets, starts)
        sentences, headers, header = outline.sentences, outline.titles, outline.title_of

        given = np.maximum(-1 - targets.label, -1)
        matched = given < 0
        concept, types = np.full((2, len(targets)), -1, np.int64)
        concept[matched] = self._terms.concept[targets.label[matched]]
        types[matched] = self._type[concept[matched]]
        labels = [frozenset([entities[position][3].upper()]) for position in given[~matched]]
        types[~matched] = [self._type_numbers.get(label, 0) for label in labels]
        typed = Spans(targets.first, targets.stop, types)
        if entities:
            typed = self._assertion.without_cues(tokens, words, sentences, typed, np.flatnonzero(~matched))
        cue_first, cue_stop = self._assertion.causes(tokens, words, sentences, headers, header, typed)

        sentence = tokens.sentence[targets.first]
        rows = pa.array(targets.label, mask=~matched)
        columns = {
            "start": tokens.start[targets.first],
            "end": tokens.end[targets.stop - 1],
            "text": tokens.text(targets.first, targets.stop),
            "concept": self._terms.concept_ids.take(pa.array(concept, mask=~matched)),
            **dict(zip(FLAGS, (cue_stop > 0).T, strict=True)),
            "section": self._sections.name(np.append(headers.label, -1)[header[sentence]]),
            "cue": _describe(tokens, cue_first, cue_stop),
            "edits": np.minimum(totals(words.edits, targets) * matched, 127),
            "term": self._terms.text.take(rows),
            "alternatives": self._terms.alternatives(rows),
            "sentence_start": tokens.start[sentences.first[sentence]],
            "sentence_end": tokens.end[sentences.stop[sentence] - 1],
        }
        if self._attributes is not None:
            found = self._attributes.find(tokens, words)
            found = found[found.longest(len(tokens))]
            match, row = self._attributes.rows(found.label)
            attributes = Spans(found.first[match], found.stop[match], row)
            columns |= self._link(Spans(targets.first, targets.stop, concept), attributes, tokens)
        cues = tokens.start[cue_first], tokens.end[cue_stop - 1]
        return Reading(tokens.note[targets.first], columns, given, *cues, outline)

    def outline(self, texts: pa.Array) -> Outline | None:
        """Return the sentences and sections of `texts` in which `read` found nothing, unless they are blank."""
        tokens = tokenize(texts)
        return self._lay_out(tokens, self.lexicon.read(tokens), NO_SPANS, None) if len(tokens) else None

    def _targets(self, texts: pa.Array, tokens: Tokens, words: Words, entities: Spans) -> Spans:
        """Return matches, labelled with their row of terms, and entities, labelled -1 less their position."""
        defined = NO_SPANS
        if self._abbreviations is not None:
            uses = list(self._abbreviations(texts.fill_null("").to_pylist()))
            defined = locate(tokens, uses)
            defined = defined[totals(entities.covered(len(tokens)), defined) == 0]
            defined = defined[defined.longest(len(tokens))]
            defined = Spans(defined.first, defined.stop, self._meanings([uses[use][3] for use in defined.label]))
        entities = Spans(entities.first, entities.stop, -1 - entities.label)
        matches = self._terms.find(tokens, words, Spans.join(entities, defined))
        targets = Spans.join(matches, entities, defined[defined.label >= 0])
        return targets[np.argsort(targets.first, kind="stable")]

    def _meanings(self, long_forms: list[str]) -> np.ndarray:
        """Return the row of the term that ends each long form, or -1."""
        rows = np.full(len(long_forms), -1, np.int64)
        if len(tokens := tokenize(pa.array(long_forms, pa.string()))):
            matches = self._terms.find(tokens, self.lexicon.read(tokens), NO_SPANS)
            ending = matches[np.append(tokens.note, -1)[matches.stop] != tokens.note[matches.first]]
            rows[tokens.note[ending.first]] = ending.label
        return rows

    def _lay_out(self, tokens: Tokens, words: Words, targets: Spans, starts: np.ndarray | None) -> Outline:
        """Find the sentences and sections, and mark the tokens and words with their sentences."""
        page = Page.of(tokens, words, self._roles)
        headers = self._sections.headers(tokens, words, page)
        titles = self._sections.titles(headers)
        sentences = split(page, titles, Spans.join(targets, self._grids.read_ticks(tokens, words, page)))
        title_of = self._sections.govern(headers, sentences, page)
        outline = Outline(tokens, sentences, titles, title_of, self._sections.names)
        if starts is not None:
            outline = outline.with_sentences(starts, Spans.join(targets, titles))
            sentences = outline.sentences
        tokens.sentence = np.arange(len(sentences.first), dtype=np.int32).repeat(sentences.stop - sentences.first)
        words.shape[sentences.first] |= OPENS
        return outline


def _describe(tokens: Tokens, first: np.ndarray, stop: np.ndarray) -> pa.Array:
    """Return each mention's cues as "negated: denies | family: Mother", or null."""
    flagged = stop > 0
    labels = len(tokens.data) + _CUE_BOUNDS
    opening = labels[:-1] + len(" | ") * (flagged.cumsum(axis=1) == 1)
    starts = np.stack([opening, tokens.byte_start[first]], axis=2) * flagged[:, :, None]
    ends = np.stack([np.broadcast_to(labels[1:], stop.shape), tokens.byte_end[stop - 1]], axis=2) * flagged[:, :, None]
    data = np.append(tokens.data, np.frombuffer(b"".join(_CUE_LABELS), np.uint8))
    return pc.if_else(flagged.any(axis=1), gather(data, starts.ravel(), ends.ravel(), 2 * len(FLAGS)), None)


def _concept_types(dictionary: Dictionary, rules: Rules) -> tuple[dict[frozenset[str], int], np.ndarray]:
    """Number the sets of names in ``allowed_types`` and ``excluded_types`` that fit a concept, and type each one.

    A name fits if it is the concept, one of its groups or the kind of such a group, or an entity's label.
    """
    keys = ("allowed_types", "excluded_types")
    named = sorted({str(name).upper() for rule in rules.context_rules for key in keys for name in rule.get(key, [])})
    numbers = {names: number for number, names in enumerate([frozenset(), *(frozenset([name]) for name in named)])}
    types = np.zeros(len(dictionary.concepts), np.int64)
    if named:
        kinds = dictionary.groups["kind"].to_dict()
        for position, (concept, listed) in enumerate(dictionary.concepts["group"].items()):
            groups = listed.split("|")
            names = [concept, *groups, *(kinds.get(group, "finding") for group in groups)]
            types[position] = numbers.setdefault(frozenset(map(str.upper, names)).intersection(named), len(numbers))
    return numbers, types
