"""Choosing, for each match of a term, the concept that it stands for."""

import numpy as np
import pandas as pd
import pyarrow as pa

from phenokit.dictionary import Dictionary
from phenokit.notes.match import casing
from phenokit.notes.match.kinds import Kind
from phenokit.notes.match.lexicon import Lexicon, Words
from phenokit.notes.match.loose import Loose, LooseTerms
from phenokit.notes.match.overlaps import Matches
from phenokit.notes.match.phrases import Phrases
from phenokit.notes.spelling.speller import NAME_SLIPS
from phenokit.notes.text.spans import Spans, ranges
from phenokit.notes.text.tokens import JOINER, SPACE, Tokens, tokenize
from phenokit.notes.text.words import LOWER, fold

# With or without a hyphen, these make another word: "pre-eclampsia" is no eclampsia.
_PREFIXES = ["pre", "pseudo", "para", "hypo", "hyper"]
# Before these, "a" is the article: "influenza a week ago" is no influenza A.
_AFTER_ARTICLE = ["day", "week", "month", "year", "decade", "few", "couple", "while", "long", "number", "lot", "second"]


def strings(column: pd.Series | pd.Index) -> pa.Array:
    """Return a column of text as one Arrow array."""
    array = pa.array(column, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


class Terms:
    """The terms of a dictionary. A match is labelled with its row in the dictionary's table of terms.

    Of the rows that share a term's words, those of the wrong case and those whose evidence is not in the note are
    out. The one with the most evidence wins, and then the one listed first. An abbreviation listed for several
    concepts is matched only on evidence. A term that is its own evidence wins over all others.
    """

    def __init__(self, dictionary: Dictionary, lexicon: Lexicon, loose: bool) -> None:
        terms, concepts = dictionary.terms, dictionary.concepts.index
        self.text = strings(terms["term"])
        self.concept = concepts.get_indexer(terms["concept"])
        self.concept_ids = strings(concepts)
        self._phrases = Phrases(self.text, lexicon)
        self._loose = LooseTerms(self._phrases.spellings, lexicon) if loose else None
        self._prefixes, self._after_article = lexicon.add(_PREFIXES), lexicon.add(_AFTER_ARTICLE)
        self._a, self._comma = lexicon.add(["a", ","])
        self._misspelt_names = [lexicon.id(name) for name in set(NAME_SLIPS.values())]
        sensitive = terms["case_sensitive"].to_numpy(bool)
        self._checksum = self._checksums(np.flatnonzero(sensitive), lexicon)

        evidence = terms["evidence"].reset_index(drop=True)
        self._is_claimed = (terms["evidence"] == terms["term"]).to_numpy(bool)
        clues = evidence[(evidence != "") & ~self._is_claimed].str.split("|").explode()
        self._clues = Phrases(strings(clues), lexicon)
        self._first_clue = np.searchsorted(clues.index.to_numpy(np.int64), np.arange(len(terms) + 1))
        self._needs_evidence = np.diff(self._first_clue) > 0

        senses = pd.DataFrame({"node": self._phrases.node, "case": self._checksum, "concept": self.concept})
        abbreviations = senses[sensitive & ~self._is_claimed].groupby(["node", "case"])["concept"].transform("nunique")
        self._needs_evidence[abbreviations.index[abbreviations > 1]] = True
        # Where no row has a condition, the first one wins and the others need not be looked at.
        self._contested = self._phrases.reaching(np.flatnonzero(sensitive | self._needs_evidence | self._is_claimed))
        counted = {concept for phenotype in dictionary.phenotypes for concept in phenotype.nlp}
        self._is_counted = concepts.isin(counted)
        self._alternative, self._alternatives = self._list_alternatives(senses)

    @property
    def spellable(self) -> list[str]:
        """The words that a misspelling may be corrected to."""
        return list(dict.fromkeys(map(fold, self._phrases.words)))

    def concepts_holding(self, word: int) -> set[str]:
        """Return the concepts with a term that holds the word with this id."""
        return set(self.concept_ids.take(np.unique(self.concept[self._phrases.holding(word)])).to_pylist())

    def is_term(self, word: int) -> bool:
        """Tell whether the word with this id is a term by itself."""
        return self._phrases.is_whole(word)

    def alternatives(self, rows: pa.Array) -> pa.Array:
        """Return the other concepts that share each row's term, or null."""
        return self._alternatives.take(self._alternative.take(rows))

    def find(self, tokens: Tokens, words: Words, taken: Spans) -> tuple[Matches, Spans]:
        """Return the longest word-for-word matches outside `taken`, and all such matches, both in text order."""
        matches = self._phrases.find(tokens, words)
        matches = matches[~self._misread(matches, tokens, words)]
        if len(taken):
            matches = matches[totals(taken.covered(len(tokens)), matches) == 0]
        _, senses, is_lower_case = self._choose_senses(matches, tokens, words)
        # Spans of one length are ranked by place first, so that the order of rows only decides a shared term.
        longest = senses.longest(len(tokens), senses.first, np.arange(len(senses)))
        kinds = np.where(totals(words.edits, senses[longest]) > 0, Kind.MISSPELLED, Kind.EXACT)
        kinds[is_lower_case[longest]] = Kind.LOWER_CASE
        return Matches.of(senses[longest], kinds), senses

    def find_loose(self, tokens: Tokens, words: Words, matched: Spans, taken: Spans) -> list[Loose]:
        """Return the loose matches outside `taken`, but for those within one of `matched`. They may overlap."""
        if self._loose is None or not (found := self._loose.find(tokens, words, matched)):
            return []
        spans = Matches.of_loose(found).spans
        free = np.flatnonzero(totals(taken.covered(len(tokens)), spans) == 0)
        position, senses, _ = self._choose_senses(spans[free], tokens, words)
        return [found[at]._replace(label=row) for at, row in zip(free[position], senses.label.tolist(), strict=True)]

    def sharing(self, matches: Matches, tokens: Tokens, words: Words) -> Matches:
        """Return a second mention where a concept has claimed a term that a phenotype counts under another."""
        claimed = matches[matches.spans.label >= 0]
        claimed = claimed[self._is_claimed[claimed.spans.label]]
        if not len(claimed):
            return claimed
        match, row = self._phrases.rows(self._phrases.node[claimed.spans.label])
        others = claimed[match]
        senses = Spans(others.spans.first, others.spans.stop, row)
        is_due = self._is_counted[self.concept[row]] & (self.concept[row] != self.concept[others.spans.label])
        is_due &= self._check_case(senses, tokens, words)[0]
        is_due &= ~self._needs_evidence[row] | (self._evidence(senses, tokens, words) > 0)
        _, once = np.unique(np.stack([match, self.concept[row]])[:, is_due], axis=1, return_index=True)
        return Matches(senses, others.kind, others.anchor)[np.flatnonzero(is_due)[once]]

    def _choose_senses(self, matches: Spans, tokens: Tokens, words: Words) -> tuple[np.ndarray, Spans, np.ndarray]:
        """Return the positions of the matches that have a sense, those labelled with it, and which lack capitals.

        They come in text order, and where several matches have the same place, the one with the best sense first.
        """
        match, row = self._phrases.rows(matches.label, self._contested[matches.label])
        senses = Spans(matches.first[match], matches.stop[match], row)
        fits, is_lower_case = self._check_case(senses, tokens, words)
        evidence = np.zeros(len(senses), np.int64)
        if (needed := fits & self._needs_evidence[row]).any():
            evidence = self._evidence(senses, tokens, words)
        ranked = np.lexsort((row, -evidence, ~self._is_claimed[row], is_lower_case, senses.first))
        ranked = ranked[(fits & (~needed | (evidence > 0)))[ranked]]
        best = ranked[np.sort(np.unique(match[ranked], return_index=True)[1])]
        return match[best], senses[best], is_lower_case[best]

    def _check_case(self, senses: Spans, tokens: Tokens, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """Mark the senses whose case will do, and among them those that are typed without their capitals."""
        fits, is_lower_case = np.ones(len(senses), bool), np.zeros(len(senses), bool)
        if len(cased := np.flatnonzero(self._checksum[senses.label])):
            is_same = self._checksum[senses.label[cased]] == totals(words.cased, senses[cased])
            same, other = cased[is_same], cased[~is_same]
            fits[other] = False
            if self._loose is not None:
                fits[same] = ~casing.is_plain_english(senses[same], tokens, words)
                is_lower_case[other] = casing.is_typed_in_lower_case(senses[other], tokens, words)
                fits[other] = is_lower_case[other] | casing.is_typed_in_capitals(senses[other], tokens, words)
        return fits, is_lower_case

    def _misread(self, matches: Spans, tokens: Tokens, words: Words) -> np.ndarray:
        """Mark the matches whose first or last word belongs with its neighbour outside."""
        first, stop = matches.first, matches.stop
        before, after = np.maximum(first - 2, 0), np.minimum(stop, len(tokens) - 1)
        wrong = (tokens.kind[first - 1] == JOINER) & np.isin(words.term[before], self._prefixes)
        article = (words.term[stop - 1] == self._a) & (words.shape[stop - 1] & LOWER > 0) & (tokens.gap[after] == SPACE)
        wrong |= article & np.isin(words.term[after], self._after_article)
        is_slip_of_name = (words.edits[first] > 1) & np.isin(words.term[first], self._misspelt_names)
        wrong |= is_slip_of_name & (stop - first == 1)  # "Chron's" is Crohn's, but "chron" is chronic
        # A term with a comma must not cut into the items of a list: "back pain, chest pain" holds no "pain, chest".
        if (listed := totals(words.term == self._comma, matches) > 0).any():
            cuts = matches[~listed].cuts(len(tokens))
            wrong |= listed & (cuts[first] | cuts[stop])
        return wrong

    def _evidence(self, senses: Spans, tokens: Tokens, words: Words) -> np.ndarray:
        """Count the phrases listed as evidence for each sense that its note holds."""
        seen = self._clues.find(tokens, words)
        sense, clue = ranges(self._first_clue[senses.label], self._first_clue[senses.label + 1])
        wanted = tokens.note[senses.first[sense]].astype(np.int64) << 32 | self._clues.node[clue]
        present = np.isin(wanted, tokens.note[seen.first].astype(np.int64) << 32 | seen.label)
        return np.bincount(sense[present], minlength=len(senses))

    def _checksums(self, rows: np.ndarray, lexicon: Lexicon) -> np.ndarray:
        """Sum the checksums of the words that must keep their case: in "AD flare" that is only "AD"."""
        tokens = tokenize(self.text.take(rows))
        capitals = np.array([word != word.lower() for word in tokens.words], bool)[tokens.word]
        lettered = np.array([word.isalpha() for word in tokens.words], bool)[tokens.word]
        has_capitals = np.bincount(tokens.note[capitals], minlength=len(rows)) > 0
        fixed = np.flatnonzero((tokens.kind < JOINER) & lettered & (capitals | ~has_capitals[tokens.note]))
        checksums = np.zeros(len(self.text), np.int64)
        np.add.at(checksums, rows[tokens.note[fixed]], lexicon.add_cased(tokens.words[i] for i in tokens.word[fixed]))
        return checksums

    def _list_alternatives(self, senses: pd.DataFrame) -> tuple[pa.Array, pa.Array]:
        node = senses["node"].to_numpy()
        shared = np.flatnonzero(np.bincount(node)[node] > 1)
        nodes, ids = node[shared].tolist(), self.concept_ids.take(self.concept[shared]).to_pylist()
        sharing: dict[int, dict[str, None]] = {}
        for at, concept in zip(nodes, ids, strict=True):
            sharing.setdefault(at, {})[concept] = None
        others = ["|".join(c for c in sharing[at] if c != own) or None for at, own in zip(nodes, ids, strict=True)]
        position = np.zeros(len(node), np.int32)
        position[shared] = np.arange(1, len(shared) + 1)
        return pa.array(position), pa.array([None, *others], pa.string())


def totals(values: np.ndarray, spans: Spans) -> np.ndarray:
    """Sum `values` over the tokens of each span."""
    owner, token = ranges(spans.first, spans.stop)
    return np.bincount(owner, values[token], len(spans)).astype(np.int64)
