"""scispaCy's knowledge bases. Reading one needs neither scispaCy nor the network."""

import json
from collections.abc import Iterable, Iterator
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from phenokit.core.errors import InputError
from phenokit.core.output import StrPath
from phenokit.dictionary.dictionary import Dictionary
from phenokit.dictionary.importers.assembly import as_list, assemble, require_found
from phenokit.dictionary.importers.text import TextFile

if TYPE_CHECKING:
    from scispacy.linking_utils import KnowledgeBase

_Entity = tuple[str, list[str], list[str]]  # its id, its terms and its types
_SHAPE = "Each entity needs a concept_id, a canonical_name and a list of aliases."


def from_scispacy(
    knowledge_base: "StrPath | KnowledgeBase",
    *,
    cuis: str | Iterable[str] = (),
    semantic_types: str | Iterable[str] = (),
    group: str | None = None,
) -> Dictionary:
    """Build a dictionary from a scispaCy knowledge base.

    Parameters
    ----------
    knowledge_base
        Its JSON Lines or JSON file, which may be compressed, or a ``KnowledgeBase`` such as ``linker.kb``.
    cuis, semantic_types
        Take only the concepts with these ids, and only those with one of these types ("T047").
    group
        One group for all concepts. By default they are grouped by semantic type.

    Returns
    -------
    Dictionary
        Its terms are without marks such as "(disorder)" and "NOS", and without strings that would match ordinary text.

    References
    ----------
    Neumann M, King D, Beltagy I, Ammar W. ScispaCy: fast and robust models for biomedical natural language processing.
    Proceedings of the 18th BioNLP Workshop 2019:319-327.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "kb.jsonl")
    ...     _ = path.write_text('{"concept_id": "C0033774", "canonical_name": "Pruritus", "aliases": ["Itching"]}')
    ...     from_scispacy(path).terms.term.tolist()
    ['Pruritus', 'Itching']
    """
    if isinstance(knowledge_base, str | PathLike):
        file = TextFile(knowledge_base)
        source, entities = file.name, _entities(file)
    else:
        source, entities = "The knowledge base", (_entity(e._asdict()) for e in knowledge_base.cui_to_entity.values())
    wanted, types = set(as_list(cuis)), {name.upper() for name in as_list(semantic_types)}
    rows: list[tuple[str, str, str]] = []
    found: set[str] = set()
    for concept, terms, own_types in entities:
        found.update(own_types, wanted.intersection([concept]))
        if (not wanted or concept in wanted) and (not types or not types.isdisjoint(own_types)):
            joined = "|".join(own_types)
            rows += [(concept, term, joined) for term in terms]
    require_found("concept", wanted, found, source, "Check the id.")
    require_found("semantic type", types, found, source, "Give an id such as T047.")
    return assemble(source, pd.DataFrame(rows, columns=["concept", "term", "semantic_type"]), {}, group)


def _entities(file: TextFile) -> Iterator[_Entity]:
    lines = file.lines()
    for number, line in lines:
        is_list = line[0] == "["
        try:
            if is_list:
                yield from map(_entity, json.loads("\n".join([line, *(rest for _, rest in lines)])))
            else:
                yield _entity(json.loads(line))
        except (ValueError, KeyError, TypeError) as error:
            if isinstance(error, InputError):
                raise
            what = "the list that starts here is not one of entities" if is_list else "this is no entity in JSON"
            raise file.error(number, f"{what}. {_SHAPE}") from None


def _entity(record: dict[str, Any]) -> _Entity:
    terms = [record["canonical_name"], *as_list(record["aliases"])]
    return (
        str(record["concept_id"]),
        [str(term) for term in terms if term],
        list(map(str, as_list(record.get("types")))),
    )
