"""The slower path, for rules that the automaton cannot hold: regular expressions, and all of spaCy's token patterns."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from phenokit.core.errors import InputError
from phenokit.notes.context.scope import medspacy_context
from phenokit.notes.text.spans import Spans, locate
from phenokit.notes.text.tokens import Tokens

_NEED_A_MODEL = ("LEMMA", "POS", "TAG", "DEP", "MORPH", "_")
_ONLY_IN_SPACY = re.compile(r"SHAPE|LENGTH|PREFIX|SUFFIX|IS_(ASCII|SPACE|STOP|BRACKET|QUOTE|CURRENCY)|LIKE_(URL|EMAIL)")
# spaCy never forgets a word, and a corpus never runs out of them.
_MOST_WORDS = 200_000


def needs_spacy(rule: Mapping[str, Any]) -> bool:
    """Tell whether a rule's pattern is a regular expression, or asks of a token what only spaCy's matcher can tell."""
    pattern = rule.get("pattern") or []
    if isinstance(pattern, str):
        return True
    tests = [(name.upper(), wanted) for token in pattern if isinstance(token, dict) for name, wanted in token.items()]
    return any(
        name in _NEED_A_MODEL
        or _ONLY_IN_SPACY.fullmatch(name)
        or (name, wanted) == ("OP", "!")
        or (isinstance(wanted, dict) and any(key.upper().startswith(("REGEX", "FUZZY")) for key in wanted))
        for name, wanted in tests
    )


class SpacyPatterns:
    """Rules that are matched as medspaCy does: on its tokens, or as a regular expression that ignores case.

    `rules` holds each rule under the number with which its matches are labelled.
    """

    def __init__(self, rules: Mapping[int, Mapping[str, Any]]) -> None:
        self._expressions: dict[int, re.Pattern[str]] = {}
        self._token_rules: dict[int, Mapping[str, Any]] = {}
        for number, rule in rules.items():
            if isinstance(rule.get("pattern"), str):
                self._expressions[number] = _compile(rule)
            else:
                self._token_rules[number] = rule
        if self._token_rules:
            self._make_matcher()

    def __len__(self) -> int:
        return len(self._expressions) + len(self._token_rules)

    def find(self, tokens: Tokens, first: np.ndarray, stop: np.ndarray) -> Spans:
        """Return every match within the given ranges of tokens."""
        ranges = zip(tokens.text(first, stop).to_pylist(), tokens.note[first], tokens.start[first], strict=True)
        found = [
            (note, offset + start, offset + end, number)
            for text, note, offset in ranges
            for start, end, number in self.search(text)
        ]
        spans = locate(tokens, found)
        return Spans(spans.first, spans.stop, np.array([match[3] for match in found], np.int64)[spans.label])

    def search(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Yield the start and end character of every match, and its rule's number."""
        for number, expression in self._expressions.items():
            yield from ((*match.span(), number) for match in expression.finditer(text) if match[0].strip())
        if self._token_rules:
            if len(self._tokenizer.vocab) > _MOST_WORDS:
                self._make_matcher()
            for span in self._matcher(self._tokenizer(text), as_spans=True):
                yield span.start_char, span.end_char, int(span.label_)

    def _make_matcher(self) -> None:
        medspacy_context()
        from medspacy.custom_tokenizer import create_medspacy_tokenizer
        from spacy.matcher import Matcher

        from phenokit.notes.language import blank

        self._tokenizer = create_medspacy_tokenizer(blank())
        self._matcher = Matcher(self._tokenizer.vocab, validate=True)
        for number, rule in self._token_rules.items():
            pattern = rule.get("pattern") or [{"LOWER": token.lower_} for token in self._tokenizer(rule["literal"])]
            if name := next((key for token in pattern for key in token if str(key).upper() in _NEED_A_MODEL), None):
                raise _error(rule, f"{name} is not supported, as it needs your own pipeline. Use from_pipeline")
            try:
                self._matcher.add(str(number), [pattern])
            except (ValueError, re.error) as error:
                raise _error(rule, f"spaCy refuses the pattern ({' '.join(str(error).split())})") from None


def _compile(rule: Mapping[str, Any]) -> re.Pattern[str]:
    try:
        return re.compile(rule["pattern"], re.IGNORECASE)
    except re.error as error:
        raise _error(rule, f"the pattern is no regular expression ({error})") from None


def _error(rule: Mapping[str, Any], problem: str) -> InputError:
    return InputError(f"{rule['source']}, rule {rule['literal']!r}: {problem}.")
