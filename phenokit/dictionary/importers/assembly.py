"""Turning a vocabulary's strings into terms that are safe to look for in notes."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError, listing
from phenokit.dictionary.cleaning import among, split
from phenokit.dictionary.dictionary import Dictionary
from phenokit.dictionary.words import word_list

LONGEST_TERM = 150

# What a vocabulary adds to a name, and no clinician writes: "[D]Cough", "Asthma, NOS", "Asthma (disorder)".
_MARKS = (
    r"^\[[A-Z]\]\s*|,?\s+\(?NOS\)?$|\s*\[[^\]]*(?:Disease/Finding|Chemical/Ingredient|[Aa]mbiguous)\]$"
    r"|\s+\((?:disorder|disease|finding|diagnosis|symptom|physical finding|procedure|treatment|substance|product"
    r"|medication|medicinal product|clinical drug|organism|situation|event|body structure|morphologic abnormality"
    r"|observable entity|qualifier value|regime/therapy|physical object|lab test)\)$"
)
# Vocabularies list these as symbols of genes and diseases. In lower case they are only ever grammar.
_GRAMMAR = re.compile(
    "a[mnst]|all|an[dy]|are|b[ey]|but|can|did|do|for|go|ha[ds]|he|her|hi[ms]|how|i[fnst]|its|m[ey]|may|no[rtw]?|o[fnr]"
    "|off|one|our|out|per|she|so|the|to|two|u[ps]|was|we|who|yes|you|been|from|have|that|this|were|will|with"
)
_KINDS = {"T121": "medication", "T195": "medication", "T200": "medication"} | {
    "T059": "test",
    "T060": "test",
    "T061": "treatment",
}


def as_list(choice: str | Iterable[str] | None) -> list[str]:
    """Return one name, or several, as a list."""
    return [choice] if isinstance(choice, str) else list(choice or ())


def require_found(what: str, wanted: Iterable[str], found: Iterable[str], source: str, remedy: str) -> None:
    """Refuse a choice that matched nothing, which would silently leave its terms out."""
    if absent := sorted(set(wanted).difference(found)):
        raise InputError(f"{source} has no {what} {listing(absent)}. {remedy}")


def assemble(source: str, rows: pd.DataFrame, group_names: Mapping[str, str], group: str | None) -> Dictionary:
    """Make a dictionary of `rows` of concept, term and, if known, name, group and semantic_type.

    A concept with no name takes its first term's. One with no group is grouped by its semantic types. `group` puts all
    in one group instead.
    """
    rows = rows.reindex(columns=["concept", "term", "name", "group", "semantic_type"], fill_value="")
    text = pc.replace_substring_regex(pa.array(rows.term, pa.large_string()), r"[\s|]+", " ")
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, _MARKS, ""))
    usable = pc.and_(pc.match_substring_regex(text, r"\pL.|.\pL"), pc.less_equal(pc.utf8_length(text), LONGEST_TERM))
    rows = rows.assign(term=text.to_pandas().array)[usable.to_numpy(zero_copy_only=False)].reset_index(drop=True)
    rows = _one_case_each(rows)
    if rows.empty:
        raise InputError(f"{source} has no terms that fit the choices made. Check the file, or choose more widely.")
    rows["group"] = group or rows.group.mask(rows.group == "", rows.semantic_type)
    groups = list(dict.fromkeys(name for cell in rows.group.unique() for name in split(cell)))
    types = {name for cell in rows.semantic_type.unique() for name in split(cell)}
    shared = {_KINDS.get(name) for name in types}
    kinds = [shared.pop() if group and len(shared) == 1 else _KINDS.get(name) for name in groups]
    declared = pd.DataFrame({"group": groups, "name": [group_names.get(name) for name in groups], "kind": kinds})
    return Dictionary.from_tables(terms=rows, groups=declared)


def _one_case_each(rows: pd.DataFrame) -> pd.DataFrame:
    """Of a concept's terms that differ only in case, keep one: "Cough" for "COUGH", but "AIDS" for "aids"."""
    keys = rows[["concept"]].assign(lower=rows.term.str.lower())
    capitals = (rows.term != keys.lower) & (rows.term == rows.term.str.upper())
    short = keys[capitals & (rows.term.str.len() <= 5)]
    words = short[word_list("real").holds(short.lower.tolist()) | (short.lower.str.len() <= 2)]
    related = keys[among(keys.concept, words.concept)]
    terms: dict[str, list[str]] = {}
    for concept, term in zip(related.concept.tolist(), related.lower.tolist(), strict=True):
        terms.setdefault(concept, []).append(term)
    pairs = zip(words.index, words.concept.tolist(), words.lower.tolist(), strict=True)
    acronyms = [row for row, concept, word in pairs if _abbreviates(word, terms[concept])]

    rank = capitals.astype(int)
    rank[acronyms] = -1
    kept = keys.loc[rank.sort_values(kind="stable").index].drop_duplicates().sort_index()
    tiny = kept.lower[(kept.lower.str.len() <= 4) & ~capitals[kept.index]]
    grammar = [row for row, word in tiny.items() if _GRAMMAR.fullmatch(word)]
    return rows.loc[kept.index.difference(grammar)]


def _abbreviates(word: str, terms: list[str]) -> bool:
    """Whether `word` is made of the initials of one of `terms`, with at most one letter more."""
    if len(word) <= 2 or _GRAMMAR.fullmatch(word):
        return True
    for term in terms:
        parts = [part for part in re.findall(r"\w+", term) if not _GRAMMAR.fullmatch(part)]
        if (
            word not in parts
            and len(parts) >= max(3, len(word) - 1)
            and re.fullmatch(".?".join(part[0] for part in parts) + ".?", word)
        ):
            return True
    return False
