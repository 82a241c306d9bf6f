"""medspaCy's rule objects: reading them as rule files, and matching TargetRules."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from phenokit.core.errors import InputError, listing
from phenokit.core.schema import FLAGS
from phenokit.dictionary import Dictionary
from phenokit.notes.context.spacy_patterns import SpacyPatterns
from phenokit.notes.reader import Placed, Reading
from phenokit.notes.rules import RuleFile

_PART_OF_CLASS = {"TargetRule": "target_rules", "ConTextRule": "context_rules", "SectionRule": "section_rules"}
_TARGET_KEYS = {"literal": str, "category": str, "pattern": (list, str), "attributes": dict, "metadata": dict}
_FLAG_ATTRIBUTES = [f"is_{flag}" for flag in FLAGS]


def split_off_rule_objects(sources: Any, name: str) -> tuple[list[Any], tuple[RuleFile, ...]]:
    """Return the sources that are not medspaCy's rule objects, and a rule file `name` of those that are."""
    is_several = isinstance(sources, list | tuple | set | Iterator)
    others: list[Any] = []
    content: dict[str, list[dict[str, Any]]] = {}
    for source in sources if is_several else [sources]:
        classes = [kind.__name__ for kind in type(source).__mro__ if kind.__module__.startswith("medspacy.")]
        if part := next(filter(None, map(_PART_OF_CLASS.get, classes)), None):
            content.setdefault(part, []).append(_as_dict(source))
        else:
            others.append(source)
    try:
        return others, ((name, json.loads(json.dumps(content))),) if content else ()
    except TypeError:
        raise InputError("A rule's pattern or metadata holds more than text, numbers, lists and dicts.") from None


def _as_dict(rule: Any) -> dict[str, Any]:
    if callback := next((name for name in ("on_match", "on_modifies") if getattr(rule, name, None)), None):
        raise InputError(
            f"The rule {rule.literal!r} has the function {callback}, which only medspaCy's own components call. Add "
            "the rule to a medspaCy pipeline, and run that with Annotator.from_pipeline(nlp)."
        )
    # medspaCy lists keys and types in the order of a set, which differs between processes.
    fields = dict(sorted(rule.to_dict().items()))
    fields |= {key: sorted(fields[key]) for key in ("allowed_types", "excluded_types") if key in fields}
    if terminated_by := getattr(rule, "terminated_by", None):
        fields["metadata"] = (rule.metadata or {}) | {"terminated_by": sorted(terminated_by)}
    return fields


class Hit(NamedTuple):
    """A match of a TargetRule: its note's position, its place in code points, and its rule."""

    note: int
    start: int
    end: int
    rule: Mapping[str, Any]


class TargetRules:
    """The TargetRules of some rule files. A rule's category is its concept.

    A rule that is only a literal becomes a term of the dictionary. Any other is matched on the slower path.
    """

    def __init__(self, files: Sequence[RuleFile]) -> None:
        self.rules = [_checked(source, rule) for source, content in files for rule in content.get("target_rules", [])]
        slow = {at: rule for at, rule in enumerate(self.rules) if rule.get("pattern") or rule.get("attributes")}
        self._literals = [rule for at, rule in enumerate(self.rules) if at not in slow]
        self._patterns = SpacyPatterns(slow)

    def added_to(self, dictionary: Dictionary) -> Dictionary:
        """Return the dictionary with the literals as terms. As in medspaCy, their case does not matter."""
        if not self._literals:
            return dictionary
        terms = pd.DataFrame([(rule["category"], rule["literal"]) for rule in self._literals])
        return Dictionary.load(dictionary, terms.set_axis(["concept", "term"], axis=1).assign(case_sensitive="no"))

    def find(self, texts: pa.Array, entities: Sequence[Placed], reading: Reading | None) -> list[Hit]:
        """Return the matches of the rules that are no terms, without those that overlap an entity or a longer match."""
        if not self._patterns:
            return []
        notes = texts.fill_null("").to_pylist()
        # By character, the length of the match that holds it.
        held = [np.zeros(len(text) + 1, np.int32) for text in notes]
        if reading is not None:
            for note, start, end in zip(reading.note, reading.columns["start"], reading.columns["end"], strict=True):
                held[note][start:end] = np.maximum(held[note][start:end], end - start)
        for note, start, end, _ in entities:
            held[note][start:end] = len(held[note])
        hits = []
        for note, text in enumerate(notes):
            for start, end, at in sorted(self._patterns.search(text), key=lambda match: match[0] - match[1]):
                start, end = _whole_words(text, start, end)
                if held[note][start:end].max() <= end - start:
                    held[note][start:end] = len(held[note])
                    hits.append(Hit(note, start, end, self.rules[at]))
        return hits


def as_matches(reading: Reading, hits: Sequence[Hit], entities: int) -> Reading:
    """Give the concept, term and flags of their rules to `hits`, which were read as entities after that many others."""
    columns = dict(reading.columns)
    named = {name: columns[name].tolist() for name in ("concept", "term", "match")}
    for row in np.flatnonzero(reading.given >= entities).tolist():
        rule = hits[reading.given[row] - entities].rule
        named["concept"][row], named["term"][row], named["match"][row] = rule["category"], rule["literal"], "rule"
        for position, flag in enumerate(FLAGS):
            if (rule.get("attributes") or {}).get(f"is_{flag}") and not columns[flag][row]:
                columns[flag][row] = True
                reading.cue_start[row, position] = columns["start"][row]  # the match is its own cue
                reading.cue_end[row, position] = columns["end"][row]
    columns |= {name: pa.array(cells, pa.large_string()) for name, cells in named.items()}
    return replace(reading, columns=columns, given=np.where(reading.given < entities, reading.given, -1))


def _whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a match to the ends of its words, as medspaCy does."""
    while start and text[start - 1 : start + 1].isalnum():
        start -= 1
    while end < len(text) and text[end - 1 : end + 1].isalnum():
        end += 1
    return start, end


def _checked(source: str, rule: Any) -> dict[str, Any]:
    if not isinstance(rule, dict) or not rule.get("literal") or not rule.get("category"):
        raise InputError(f"{source}: each of the target_rules needs a 'literal' and a 'category'.")
    place = f"{source}, rule {rule['literal']!r}"
    for key, value in rule.items():
        if value is not None and not isinstance(value, _TARGET_KEYS.get(key, ())):  # type: ignore[arg-type]
            raise InputError(f"{place}: {key!r} cannot be {value!r}. A target rule has {listing(_TARGET_KEYS)}.")
    if others := (rule.get("attributes") or {}).keys() - set(_FLAG_ATTRIBUTES):
        raise InputError(
            f"{place}: the mentions table has no place for the attribute {listing(others)}. Keep only "
            f"{listing(_FLAG_ATTRIBUTES)}."
        )
    return rule | {"source": source}
