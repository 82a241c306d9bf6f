"""Terms for every phecode, from its name and from the titles and inclusion terms of its codes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import pandas as pd

from phenokit.dictionary import Dictionary
from phenokit.dictionary.classification import IcdEntry, icd_entries
from phenokit.dictionary.dictionary import sheets_of
from phenokit.dictionary.files import as_sheet
from phenokit.dictionary.titles import affirmed, names_in, term_key, terms_of, terms_of_entry

Phecodes = frozenset[str]


def phecodes_by_term(codes: Mapping[str, Sequence[str]], labels: Mapping[str, str]) -> dict[str, Phecodes]:
    """Return each term with the phecodes that it counts for, given a map's `codes` and `labels`.

    A phecode's name counts for it and for those above it. Any other term counts for the phecodes that most of the codes
    with that term have, so a term that is spread over the classification counts for none.
    """
    spellings: dict[str, str] = {}
    named: dict[str, list[Phecodes]] = defaultdict(list)
    coded: dict[str, list[Phecodes]] = defaultdict(list)

    def add(votes: dict[str, list[Phecodes]], terms: Iterable[str], phecodes: Phecodes) -> None:
        for key, term in {term_key(term): term for term in terms}.items():
            # The singular also finds the plural.
            spellings[key] = min(spellings.get(key, term), term, key=len)
            votes[key].append(phecodes)

    for phecode, lineage in lineages(codes).items():
        name = labels.get(phecode, "")
        add(named, names_in(name), lineage)
        add(coded, terms_of(name), lineage)
    mapped = {entry: phecodes for entry in icd_entries().values() if (phecodes := _phecodes_of(entry, codes))}
    for entry, phecodes in mapped.items():
        if not entry.is_external_cause:
            add(coded, terms_of_entry(entry), phecodes)
    found = {key: _of_most(votes) for key, votes in coded.items()}
    for key, votes in _uses(found.keys(), mapped).items():
        found[key] &= _of_most(votes)
    found |= {key: frozenset().union(*votes) for key, votes in named.items()}
    return {spellings[key]: phecodes for key, phecodes in found.items() if phecodes}


def lineages(codes: Mapping[str, Sequence[str]]) -> dict[str, Phecodes]:
    """Return each phecode with those that all of its codes also have: itself, and those that it rolls up to."""
    found: dict[str, Phecodes] = {}
    for phecodes in map(frozenset, dict.fromkeys(codes.values())):
        for phecode in phecodes:
            found[phecode] = found.get(phecode, phecodes) & phecodes
    return dict(sorted(found.items()))


def _phecodes_of(entry: IcdEntry, codes: Mapping[str, Sequence[str]]) -> Phecodes:
    """Return a code's phecodes. A heading that the map lacks has those that all its codes share."""
    if entry.column in codes:
        return frozenset(codes[entry.column])
    below = [frozenset(codes[code.column]) for code in entry.subtree() if code.column in codes]
    return frozenset.intersection(*below) if below else frozenset()


def _uses(keys: Collection[str], mapped: Mapping[IcdEntry, Phecodes]) -> dict[str, list[Phecodes]]:
    """Return, for each term of one or two words, the phecodes of the titles and inclusion terms that hold it.

    One code may be titled "Fracture NOS", but the word belongs to all fractures. A category has one vote for each set
    of phecodes, however many sides and stages it lists.
    """
    uses: dict[str, set[tuple[str, Phecodes]]] = defaultdict(set)
    for entry, phecodes in mapped.items():
        for words in (term_key(affirmed(text)).split() for text in entry.texts):
            for run in (*words, *map(" ".join, pairwise(words))):
                if run in keys:
                    uses[run].add((entry.code[:3], phecodes))
    return {run: [phecodes for _, phecodes in found] for run, found in uses.items()}


def _of_most(votes: list[Phecodes]) -> Phecodes:
    counts = Counter(phecode for vote in votes for phecode in vote)
    return frozenset(phecode for phecode, count in counts.items() if 2 * count > len(votes))


def as_dictionary(
    terms: Mapping[str, Phecodes], labels: Mapping[str, str], prefix: str, beside: Dictionary | None
) -> Dictionary:
    """Make one concept of the terms that count for the same phecodes, and a group for each phecode."""
    adopted = pd.DataFrame(list(_adopted(terms, beside)), columns=["concept", "phecodes"])
    taken = set() if beside is None else set(map(term_key, beside.terms.term))
    rows = pd.DataFrame([row for row in terms.items() if taken.isdisjoint(_runs(row[0]))], columns=["term", "phecodes"])
    lowest = {phecodes: _lowest(phecodes) for phecodes in rows.phecodes.unique()}
    rows["concept"] = ["LOCAL:phecode_" + "+".join(lowest[phecodes]) for phecodes in rows.phecodes]
    rows["name"] = ["; ".join(labels.get(one, one) for one in lowest[phecodes]) for phecodes in rows.phecodes]
    concepts = pd.concat([rows.drop_duplicates(["concept", "phecodes"]), adopted]).fillna("")
    concepts["group"] = ["|".join(prefix + one for one in sorted(phecodes)) for phecodes in concepts.phecodes]
    used = sorted(frozenset().union(*concepts.phecodes))
    tables = {
        "terms": rows[["concept", "term"]].sort_values(["concept", "term"]),
        "concepts": concepts[["concept", "name", "group"]],
        "groups": pd.DataFrame({"group": [prefix + one for one in used], "name": [labels.get(one) for one in used]}),
    }
    own = {name: as_sheet(name, table) for name, table in tables.items() if len(table)}
    return Dictionary.from_sheets([own] if beside is None else [sheets_of(beside), own])


def _lowest(phecodes: Phecodes) -> list[str]:
    return sorted(one for one in phecodes if not any(other != one and other.startswith(one) for other in phecodes))


def _runs(term: str) -> Iterator[str]:
    """Yield each run of a term's words. A term that holds another dictionary's would take that one's mentions."""
    words = term_key(term).split()
    return (" ".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1))


def _adopted(terms: Mapping[str, Phecodes], beside: Dictionary | None) -> Iterator[tuple[str, Phecodes]]:
    """Yield the other dictionary's concepts whose name or first term is a phecode's term, with those phecodes."""
    if beside is None:
        return
    by_key = {term_key(term): phecodes for term, phecodes in terms.items()}
    for concept, first in beside.terms.drop_duplicates("concept")[["concept", "term"]].to_numpy():
        if phecodes := by_key.get(term_key(beside.concepts.name[concept])) or by_key.get(term_key(first)):
            yield concept, phecodes
