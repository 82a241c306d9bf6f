"""Matches that are not word for word: derived, inserted, reordered, coordinated, or completed by a heading."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from phenokit.notes.match import grammar
from phenokit.notes.match import word_classes as classes
from phenokit.notes.match.bags import Bags, WordSet
from phenokit.notes.match.kinds import Kind
from phenokit.notes.match.lexicon import Lexicon, Words
from phenokit.notes.match.phrases import Spellings
from phenokit.notes.match.roots import conditions_named
from phenokit.notes.text.spans import Spans
from phenokit.notes.text.tokens import LINE, Tokens
from phenokit.notes.text.words import fold, stem

# The tokens around a phrase that `grammar` sees. Under a heading it looks further back, for another subject.
_BEFORE, _BEFORE_HEADED, _AFTER = 4, 12, 5
_MOST_SPELLINGS = 32  # of one set of roots that are compared with a text; the first listed
_REMEMBERED_SPELLINGS = 1 << 14
_PREPOSITIONS = {classes.OF, classes.PLACE, classes.COMMA}
_JOINTS = {classes.OF, classes.PLACE, classes.ARTICLE, classes.HYPHEN, classes.EMPTY}
_RELATIONS = {classes.TO, classes.WITH, classes.FUNCTION, classes.AND, classes.VERB}


class Loose(NamedTuple):
    """A loose match."""

    first: int
    stop: int
    label: int  # the term's node in the trie of `Phrases`, and once its sense is chosen, its row
    kind: Kind
    words: frozenset[int]  # the tokens that are words of the term
    anchor: int  # the token from which on it is flagged; a verb before that may end the scope of a cue
    tokens: frozenset[int]  # its words, and the hyphens and small words that join them
    may_share: bool  # whether its words may be those of another match too, as in a list

    @property
    def size(self) -> int:
        """The number of words of the term."""
        return len(self.words) + (self.kind == Kind.HEADING)


class _Spelling(NamedTuple):
    node: int
    words: list[int]  # the ids of those that count
    roots: list[int]
    has_preposition: bool
    is_relation: bool
    is_one_word: bool


class LooseTerms:
    """The terms of a dictionary, as they may be rephrased."""

    def __init__(self, spellings: Spellings, lexicon: Lexicon) -> None:
        self._spellings, self._lexicon = spellings, lexicon
        self._root = lexicon.roots()
        self._bags = Bags(spellings, lexicon)
        self._term = lru_cache(_REMEMBERED_SPELLINGS)(self._describe)

    def find(self, tokens: Tokens, words: Words, matched: Spans) -> list[Loose]:
        """Return every loose match, overlapping ones included, but for those within one of `matched`."""
        found = self._bags.find(tokens, words, matched)
        if not found:
            return []
        forms = words.word_class.tobytes().decode()
        breaks = (tokens.gap >= LINE).tobytes()
        return [match for one in found if (match := self._judge(one, forms, breaks, tokens, words))]

    def _judge(self, found: WordSet, forms: str, breaks: bytes, tokens: Tokens, words: Words) -> Loose | None:
        """Return the match, if the words make up a phrase that says what one of their nearest terms says."""
        first, stop = found.first, found.stop
        form = _capitalised(forms[first:stop], found.used)
        if (built := grammar.read_form(form)) is None:
            return None
        if (phrase := grammar.parse(built, *_context(found, forms, breaks))) is None:
            return None
        last_word = fold(tokens.words[tokens.word[stop - 1]])
        used = [token for token, letter in enumerate(form, first) if letter.isupper()]
        for term, wording in self._nearest(found.bag, words.term[used].tolist(), words.root[used].tolist()):
            if (kind := _kind(found, phrase, wording, form)) is None:
                return None  # it was judged as an exact match
            if self._says_the_same(found, phrase, term, wording, last_word):
                anchor = used[len(phrase.before_link)] if phrase.link in (grammar.VERB, grammar.WITH) else first
                may_share = phrase.is_coordinated or (phrase.has_insertion and not phrase.link)
                joints = [token for token, letter in enumerate(form, first) if letter in _JOINTS]
                return Loose(first, stop, term.node, kind, frozenset(used), anchor, frozenset(used + joints), may_share)
        return None

    def _nearest(self, bag: int, ids: list[int], roots: list[int]) -> Iterator[tuple[_Spelling, grammar.Wording]]:
        """Yield the terms of a bag that have most words as the text has them, those in its order first."""
        terms = list(map(self._term, self._bags.spellings(bag)[:_MOST_SPELLINGS]))
        changed = [len(set(term.words).difference(ids)) for term in terms]
        fewest = min(changed)
        nearest = [term for term, count in zip(terms, changed, strict=True) if count == fewest]
        for term in sorted(nearest, key=lambda term: (term.roots != roots, term.has_preposition)):
            same = term.roots == roots, set(ids).issubset(term.words), ids[-1] in term.words
            yield term, grammar.Wording(*same, term.has_preposition, term.is_relation)

    def _says_the_same(
        self, found: WordSet, phrase: grammar.Phrase, term: _Spelling, wording: grammar.Wording, last_word: str
    ) -> bool:
        if found.is_headed:
            return grammar.completes_heading(phrase, wording) and stem(last_word) not in classes.ROUTINE
        if len(term.words) == 1:
            return term.is_one_word and self._lexicon.stem_of(term.words[0]) in conditions_named(last_word)
        is_routine = stem(last_word) in classes.ROUTINE and not (wording.same_order or phrase.has_insertion)
        return grammar.rephrases(phrase, wording) and not is_routine

    def _describe(self, spelling: int) -> _Spelling:
        low, high = self._spellings.bounds[spelling : spelling + 2]
        ids = self._spellings.word[low:high].tolist()
        counted = [word for word in ids if self._root[word]]
        form = [classes.word_class(self._lexicon.stem_of(word)) for word in ids]
        held = set(form)
        return _Spelling(
            int(self._spellings.node[spelling]),
            counted,
            self._root[counted].tolist(),
            has_preposition=bool(held & _PREPOSITIONS),
            is_relation=bool(held & _RELATIONS) or not _PREPOSITIONS.isdisjoint((form[0], form[-1])),
            is_one_word=len(ids) == 1,
        )


@lru_cache(1 << 14)
def _capitalised(form: str, used: int) -> str:
    return "".join(letter.upper() if used >> at & 1 else letter for at, letter in enumerate(form))


def _context(found: WordSet, forms: str, breaks: bytes) -> tuple[str, str]:
    """Return the forms of the words before and after. The end of a line or note counts as a mark."""
    first, stop = found.first, found.stop
    low, high = max(first - (_BEFORE_HEADED if found.is_headed else _BEFORE), 0), stop + _AFTER
    line_start, line_stop = breaks.rfind(1, low, first + 1), breaks.find(1, stop, high)
    before = forms[low:first] if line_start < 0 else classes.STOP + forms[line_start:first]
    after = forms[stop : high if line_stop < 0 else line_stop]
    return before, after if len(after) == _AFTER else after + classes.STOP


def _kind(found: WordSet, phrase: grammar.Phrase, term: grammar.Wording, form: str) -> Kind | None:
    """Return the loosest way in which a match differs from its term, or None if it is word for word."""
    ways = {
        Kind.HEADING: found.is_headed,
        Kind.COORDINATED: phrase.is_coordinated,
        Kind.REORDERED: not term.same_order,
        Kind.INSERTED: phrase.has_insertion or phrase.link or classes.EMPTY in form,
        Kind.DERIVED: not term.same_words or term.has_preposition,
    }
    return next((kind for kind, holds in ways.items() if holds), None)
