"""Reading the bundled rule files and a site's changes to them."""

import gzip
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from phenokit.core.encoding import read_text
from phenokit.core.errors import InputError, listing
from phenokit.core.schema import FLAGS
from phenokit.dictionary import bundled_folder

RuleSource = str | os.PathLike[str] | Mapping[str, Any]
# A rule file that has been read: its name, for messages, and its content.
RuleFile = tuple[str, Mapping[str, Any]]

EXTENTS: tuple[str, ...] = ("header", "heading", "paragraph", "list", "subheading")

_BUNDLED = ("words.json", "context.json", "sections.json")
_DIRECTIONS = ("FORWARD", "BACKWARD", "BIDIRECTIONAL", "TERMINATE", "PSEUDO")
_SHARED = {"literal": str, "category": str, "pattern": (list, str), "metadata": dict, "max_scope": int}
_KEYS: dict[str, dict[str, Any]] = {
    "context_rules": _SHARED | {"direction": str, "max_targets": int, "allowed_types": list, "excluded_types": list},
    "section_rules": _SHARED | {"parents": list, "parent_required": bool},
}
_PARTS = {
    "context_rules": list,
    "section_rules": list,
    "target_rules": list,
    "word_lists": dict,
    "categories": dict,
    "sections": dict,
}


@dataclass
class Rules:
    """ConText and section rules in medspaCy's format, with the word lists and categories that they refer to.

    Each rule also holds its ``source``. Of two rules that match the same words the later wins, so a site's come last.
    A rule marked ``withdrawn`` is no cue, and keeps earlier rules of its category from the words that it matches.
    """

    context_rules: list[dict[str, Any]] = field(default_factory=list)
    section_rules: list[dict[str, Any]] = field(default_factory=list)
    word_lists: dict[str, list[str]] = field(default_factory=dict)
    categories: dict[str, dict[str, Any]] = field(default_factory=dict)
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, files: Iterable[RuleFile]) -> "Rules":
        """Apply rule files in order: the bundled ones, and then a site's changes."""
        rules = cls()
        for source, content in files:
            rules._apply(source, content)
        rules._check_categories()
        return rules

    @property
    def fingerprint(self) -> str:
        """A digest of everything that affects results."""
        rules = [rule | {"source": ""} for rule in self.context_rules + self.section_rules]
        content = json.dumps([rules, self.word_lists, self.categories, self.sections], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    def _apply(self, source: str, content: Mapping[str, Any]) -> None:
        for literal in content.get("remove", []):
            self._remove(source, str(literal))
        for part in _KEYS:
            added = [_checked(source, part, rule) | {"source": source} for rule in content.get(part, [])]
            replaced = {_name(rule["literal"]) for rule in added}
            if part == "context_rules":
                self._withdraw(source, sorted(replaced))
            setattr(
                self, part, [rule for rule in getattr(self, part) if _name(rule["literal"]) not in replaced] + added
            )
        for name, words in content.get("word_lists", {}).items():
            if not _is_names(words):
                raise InputError(f"{source}: word list {name!r} must be a list of words.")
            self.word_lists[name] = self.word_lists.get(name, []) + words
        for part in ("categories", "sections"):
            for name, settings in content.get(part, {}).items():
                if not isinstance(settings, dict):
                    raise InputError(f"{source}: {name!r} under {part!r} must be an object of settings.")
                for key in ("terminated_by", "cues"):
                    if not _is_names(settings.get(key, [])):
                        raise InputError(f"{source}: {key!r} of {name!r} must be a list of categories.")
                getattr(self, part).setdefault(name.upper() if part == "categories" else name, {}).update(settings)

    def _remove(self, source: str, literal: str) -> None:
        """Remove the rules of that name, and the phrase from every word list."""
        name = _name(literal)
        merged = self._withdraw(source, [name])
        named = merged + [rule for rule in self.context_rules if _name(rule["literal"]) == name]
        cue, removed = any(rule["direction"] != "PSEUDO" for rule in named), bool(merged)
        lists: list[list[Any]] = [self.context_rules, self.section_rules, *self.word_lists.values()]
        for entries in lists:
            kept = [entry for entry in entries if _name(entry["literal"] if isinstance(entry, dict) else entry) != name]
            removed |= len(kept) < len(entries)
            entries[:] = kept
        if not removed:
            raise InputError(
                f"{source}: no rule or word list has the literal {literal!r}, so it cannot be removed. To silence "
                'words that a pattern matches, add a rule for them with "direction": "PSEUDO".'
            )
        if cue:  # a pattern may match the same words
            self.context_rules.append({"literal": name, "category": "PSEUDO", "direction": "PSEUDO", "source": source})

    def _withdraw(self, source: str, names: list[str]) -> list[dict[str, Any]]:
        """Withdraw the rules of these names that have been merged into more general ones, and return them.

        A site's file may name any rule that a release has had. Its words are then taken out of the general rule.
        """
        if not names or not self.context_rules:
            return []
        present = {_name(rule["literal"]) for rule in self.context_rules}
        merged = [_former_rules()[name] for name in names if name not in present and name in _former_rules()]
        for rule in merged:
            # It goes by another name, or the site's rule of that name would replace it.
            changes = {"literal": f"{rule['literal']} (withdrawn)", "withdrawn": True, "source": source}
            self.context_rules.append({"pattern": [{"LOWER": rule["literal"]}]} | rule | changes)
        return merged

    def _check_categories(self) -> None:
        for name, settings in self.categories.items():
            if settings.get("flag") not in (*FLAGS, None):
                raise InputError(f"Rule category {name!r} sets the flag {settings['flag']!r}; use {listing(FLAGS)}.")
        for name, settings in self.sections.items():
            if settings.get("extent", EXTENTS[0]) not in EXTENTS:
                raise InputError(f"Section {name!r} has the extent {settings['extent']!r}; use {listing(EXTENTS)}.")
        used = [
            (f"{rule['source']}, rule {rule['literal']!r}", category)
            for rule in self.context_rules
            if rule["direction"] not in ("TERMINATE", "PSEUDO")
            for category in [rule["category"], *rule.get("metadata", {}).get("also", [])]
        ]
        used += [(f"Section {name!r}", c) for name, section in self.sections.items() for c in section.get("cues", [])]
        for place, category in used:
            if category not in self.categories:
                known = listing([name for name, settings in self.categories.items() if settings.get("flag")], 8)
                raise InputError(f"{place}: the category {category!r} sets no flag. Use one of {known}.")


def bundled_rule_files() -> tuple[RuleFile, ...]:
    """Return the rule files that come with this release."""
    return tuple((name, _read(bundled_folder() / "rules" / name)[1]) for name in _BUNDLED)


def first_release_rule_files() -> list[RuleFile]:
    """Return the rule files that came with 0.1.0."""
    return json.loads(
        gzip.decompress(resources.files("phenokit.notes").joinpath("rules_of_0.1.0.json.gz").read_bytes())
    )


@cache
def _former_rules() -> dict[str, dict[str, Any]]:
    rules = [rule for _, content in first_release_rule_files() for rule in content.get("context_rules", [])]
    return {_name(rule["literal"]): rule for rule in rules}


def read_rule_files(sources: RuleSource | Iterable[RuleSource]) -> tuple[RuleFile, ...]:
    """Return the name and the content of each rule file; a mapping stands for a file's content."""
    if isinstance(sources, str | os.PathLike | Mapping):
        sources = [sources]  # type: ignore[list-item]
    return tuple(_read(source) for source in sources)


def _read(source: RuleSource) -> RuleFile:
    name = str(source) if isinstance(source, str | os.PathLike) else "rules"
    try:
        content = json.loads(read_text(Path(source)) if isinstance(source, str | os.PathLike) else json.dumps(source))
    except OSError as error:
        raise InputError(f"{name}: cannot read this rule file ({error.strerror}). Check the path.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
    except TypeError:
        raise InputError("rules: give a JSON file, its content as a dict, or medspaCy's rule objects.") from None
    parts = _PARTS | {"remove": list}
    if not isinstance(content, dict) or not all(isinstance(content[key], parts.get(key, ())) for key in content):
        raise InputError(
            f"{name}: a rule file is one object, with the lists 'context_rules', 'section_rules', 'target_rules' or "
            "'remove', or the objects 'word_lists', 'categories' or 'sections', and nothing else."
        )
    return name, content


def _checked(source: str, part: str, rule: Any) -> dict[str, Any]:
    if not isinstance(rule, dict) or not str(rule.get("literal") or "").strip() or not rule.get("category"):
        raise InputError(f"{source}: each of the {part} needs a 'literal' and a 'category'.")
    place = f"{source}, rule {rule['literal']!r}"
    rule = {key: value for key, value in rule.items() if value is not None}
    for key, value in rule.items():
        if key not in _KEYS[part]:
            raise InputError(f"{place}: {key!r} is no setting of a rule. Use {listing(_KEYS[part], 10)}.")
        if not isinstance(value, _KEYS[part][key]) or (key.startswith("max_") and value < 1):
            raise InputError(f"{place}: {value!r} is not a valid {key}.")
    if part == "section_rules":
        if unsupported := [key for key in ("max_scope", "parent_required") if rule.get(key)]:
            raise InputError(f"{place}: sections do not support {listing(unsupported)}. Remove it.")
        return rule | {"literal": rule["literal"].rstrip(": ") or rule["literal"]}
    rule |= {"category": rule["category"].upper(), "direction": rule.get("direction", "BIDIRECTIONAL").upper()}
    if rule["direction"] not in _DIRECTIONS:
        raise InputError(f"{place}: the direction must be one of {listing(_DIRECTIONS)}.")
    if not _is_names(rule.get("metadata", {}).get("also", [])):
        raise InputError(f"{place}: 'also' must be a list of categories.")
    if "allowed_types" in rule and "excluded_types" in rule:
        raise InputError(f"{place}: give allowed_types or excluded_types, not both.")
    return rule


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, str) for entry in value)


def _name(literal: str) -> str:
    return " ".join(literal.lower().split()).rstrip(": ") or literal
