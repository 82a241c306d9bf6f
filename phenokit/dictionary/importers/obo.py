"""Ontologies in the OBO format, such as HPO, MONDO and the Disease Ontology."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from phenokit.core.errors import InputError, listing
from phenokit.core.output import StrPath
from phenokit.dictionary.dictionary import Dictionary
from phenokit.dictionary.importers.assembly import as_list, assemble, require_found
from phenokit.dictionary.importers.text import TextFile

SCOPES = ("exact", "narrow", "broad", "related")

_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s*(EXACT|NARROW|BROAD|RELATED)?\s*([^\s\[{]*)')
_TRAILER = re.compile(r"\s+(?:!\s.*|\{\w[^{}]*=.*\}(?:\s+!.*)?)$")
_CUI = re.compile(r"UMLS(?:_CUI)?:(C\d{7})\b")
_ICD = re.compile(r"ICD-?(9|10)(?:-?CM|WHO)?(?:_\d+)?:([A-Z\d.]+)(?:\s|$)")
_DISCARDED = re.compile("obsolete|deprecated|exclude|dubious|misspelling", re.IGNORECASE)


@dataclass
class OboTerm:
    """One entry of an ontology. Its `codes` are the ICD codes that it cites, each a system and a code."""

    id: str = ""
    name: str = ""
    obsolete: bool = False
    synonyms: list[str] = field(default_factory=list)
    inexact_synonyms: list[str] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)
    cuis: set[str] = field(default_factory=set)
    codes: list[tuple[str, str]] = field(default_factory=list)


def from_obo(
    path: StrPath,
    *,
    roots: str | Iterable[str] = (),
    synonyms: str | Iterable[str] = SCOPES,
    use_cuis: bool = False,
    group: str | None = None,
) -> Dictionary:
    """Build a dictionary from an OBO file, leaving out obsolete terms and discarded synonyms.

    Parameters
    ----------
    path
        The file, which may be compressed.
    roots
        Take only these terms and what lies under them by ``is_a``. Each root becomes a group.
    synonyms
        The scopes of synonym to take: "exact", "narrow", "broad", "related". One that is not exact is left out where
        another concept has the same term as its name or as an exact synonym.
    use_cuis
        Call a concept by its UMLS CUI where the ontology gives it exactly one.
    group
        One group for all concepts.

    Returns
    -------
    Dictionary
        Its terms are without marks such as "(disorder)" and "NOS", and without strings that would match ordinary text.

    References
    ----------
    The OBO flat file format, versions 1.0 to 1.4, of the OBO Foundry.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "small.obo")
    ...     _ = path.write_text('[Term]\\nid: HP:0000989\\nname: Pruritus\\nsynonym: "Itching" EXACT []')
    ...     from_obo(path).terms.term.tolist()
    ['Pruritus', 'Itching']
    """
    scopes = {scope.lower() for scope in as_list(synonyms)}
    if not scopes <= set(SCOPES):
        raise InputError(f"{listing(scopes - set(SCOPES))} is no scope of synonym. Use {listing(SCOPES)}.")
    file, tops = TextFile(path), as_list(roots)
    terms = current_terms(file, scopes)
    require_found("current term", tops, terms, file.name, f"Give an id such as {next(iter(terms))}.")
    under = descendants(terms, tops)
    chosen = [term for term in terms.values() if term.id in under or not tops]
    texts = [(term, text) for term in chosen for text in (term.name, *term.synonyms)]
    exact = {text.lower() for _, text in texts}
    # These come last, since a term that differs from another only in its hyphens or number goes to the first listed.
    texts += [(term, text) for term in chosen for text in term.inexact_synonyms if text.lower() not in exact]
    rows = [
        (min(term.cuis) if use_cuis and len(term.cuis) == 1 else term.id, text, "|".join(under.get(term.id, ())))
        for term, text in texts
    ]
    table = pd.DataFrame(rows, columns=["concept", "term", "group"])
    return assemble(file.name, table, {top: terms[top].name for top in tops}, group)


def current_terms(file: TextFile, scopes: set[str]) -> dict[str, OboTerm]:
    """Return the terms that are not obsolete, by id, with their synonyms of these `scopes`."""
    terms = {term.id: term for term in _terms(file, scopes) if term.id and not term.obsolete}
    if not terms:
        raise InputError(f"{file.name} has no [Term] entries. Give the ontology's .obo file, not its OWL or JSON one.")
    return terms


def _terms(file: TextFile, scopes: set[str]) -> Iterator[OboTerm]:
    term = None
    for number, line in file.lines():
        if line[0] == "[":
            if term:
                yield term
            term = OboTerm() if line.startswith("[Term]") else None
        elif term:
            tag, _, value = line.partition(":")
            value = value.strip()
            if tag == "id":
                term.id = value.partition(" ")[0]
            elif tag == "name":
                term.name = _unescaped(_TRAILER.sub("", value))
            elif tag == "is_a":
                term.parents.append(value.partition(" ")[0])
            elif tag == "is_obsolete":
                term.obsolete = value.startswith("true")
            elif tag == "xref":
                _add_reference(term, value)
            elif tag.endswith("synonym"):
                if not (parts := _SYNONYM.match(value)):
                    raise file.error(number, "a synonym needs double quotes around its text. Add them.")
                # Version 1.0 of the format puts the scope in the tag: "exact_synonym".
                scope = (parts[2] or tag.rpartition("_")[0] or "related").lower()
                if scope in scopes and not _DISCARDED.search(parts[3]):
                    (term.synonyms if scope == "exact" else term.inexact_synonyms).append(_unescaped(parts[1]))
    if term:
        yield term


def _add_reference(term: OboTerm, reference: str) -> None:
    if cui := _CUI.match(reference):
        term.cuis.add(cui[1])
    elif icd := _ICD.match(reference):
        term.codes.append((f"ICD{icd[1]}CM", icd[2]))


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], text)


def descendants(terms: dict[str, OboTerm], roots: list[str]) -> dict[str, list[str]]:
    """Return the roots that each term is, or lies under."""
    children: dict[str, list[str]] = {}
    for term in terms.values():
        for parent in term.parents:
            children.setdefault(parent, []).append(term.id)
    under: dict[str, list[str]] = {}
    for root in roots:
        waiting = [root]
        while waiting:
            current = waiting.pop()
            if root not in under.setdefault(current, []):
                under[current].append(root)
                waiting += children.get(current, [])
    return under
