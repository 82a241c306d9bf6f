"""OMOP's vocabulary tables, as Athena gives them or as they lie in an export."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from phenokit.features.vocabulary.facts import Facts, rows_where
from phenokit.features.vocabulary.snomed import best_diagnosis
from phenokit.io import canonical_code, canonical_system
from phenokit.io.exports.paths import beside
from phenokit.io.tables.containers import open_table

_CONCEPT = ["concept_id", "concept_name", "vocabulary_id", "concept_code", "domain_id", "concept_class_id"]
_RELATIONSHIP = ["concept_id_1", "concept_id_2", "relationship_id"]
_ANCESTOR = ["ancestor_concept_id", "descendant_concept_id", "min_levels_of_separation"]
_TABLES = {"concept": _CONCEPT[:4], "concept_relationship": _RELATIONSHIP, "concept_ancestor": _ANCESTOR[:2]}
_DIAGNOSES = ("ICD10CM", "ICD10", "ICD9CM")


class _Concept(NamedTuple):
    id: str
    name: str
    vocabulary: str
    code: str
    domain: str = ""
    kind: str = ""

    @property
    def column(self) -> str:
        return f"{canonical_system(self.vocabulary)}:{canonical_code(self.vocabulary, self.code)}"

    @property
    def is_drug(self) -> bool:
        return self.domain == "Drug" or self.vocabulary in ("RxNorm", "RxNorm Extension", "NDC")


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in dict.fromkeys(pairs):
        groups[key].append(value)
    return dict(groups)


class OmopVocabulary:
    """The table ``concept`` at `path`, with ``concept_relationship`` and ``concept_ancestor`` if they lie beside it."""

    def __init__(self, path: Path) -> None:
        self._tables = {
            name: [open_table(file, columns) for file in beside(path, name)] for name, columns in _TABLES.items()
        }

    @property
    def fingerprint(self) -> str:
        """The hashes of the files."""
        return "".join(table.fingerprint for tables in self._tables.values() for table in tables)

    def _concepts(self, **wanted: Collection[str]) -> dict[str, _Concept]:
        tables = self._tables["concept"]
        columns = _CONCEPT if all(table.has(*_CONCEPT) for table in tables) else _CONCEPT[:4]
        return {row[0]: _Concept(*row) for row in rows_where(tables, columns, **wanted)}

    def _maps_to(self, **wanted: Collection[str]) -> list[tuple[str, str]]:
        rows = rows_where(self._tables["concept_relationship"], _RELATIONSHIP, **wanted)
        return [(source, target) for source, target, relation in rows if relation == "Maps to"]

    def _lineages(self, ids: Collection[str]) -> dict[str, dict[str, int]]:
        """Return each concept's ancestors, itself among them, with their distance."""
        lineages, tables = {one: {one: 0} for one in ids}, self._tables["concept_ancestor"]
        columns = _ANCESTOR if all(table.has(*_ANCESTOR) for table in tables) else _ANCESTOR[:2]
        for ancestor, descendant, *levels in rows_where(tables, columns, descendant_concept_id=ids):
            lineages[descendant].setdefault(ancestor, int(levels[0]) if levels and levels[0].isdecimal() else 1)
        return lineages

    def look_up(self, columns: Collection[str]) -> Facts:
        """Name the codes, and follow drugs to their ingredients and SNOMED codes to ICD."""
        ids = {column: column.removeprefix("OMOP:") for column in columns if column.startswith("OMOP:")}
        concepts = self._concepts(concept_id=ids.values(), concept_code={c.partition(":")[2] for c in columns})
        ids |= {concept.column: concept.id for concept in concepts.values() if concept.column in columns}
        known = {column: concepts[one] for column, one in ids.items() if one in concepts}
        facts = Facts(names={column: concept.name for column, concept in known.items()})
        facts.drugs = {column for column, concept in known.items() if concept.is_drug}
        followed = {column: one.id for column, one in known.items() if one.is_drug or one.vocabulary == "SNOMED"}
        self._follow(facts, followed, {column: ids[column] for column in ids.keys() - known.keys()})
        return facts

    def _follow(self, facts: Facts, followed: Mapping[str, str], unknown: Mapping[str, str]) -> None:
        """Add what the relations tell of some columns, given with their ids. Each step reads a large file once."""
        maps = self._maps_to(concept_id_1=followed.values(), concept_id_2=unknown.values())
        standard = _grouped(maps)
        targets = {column: standard.get(one, [one]) for column, one in followed.items()}
        lineages = self._lineages(set().union(*targets.values()))
        above = {column: [lineages[one] for one in some] for column, some in targets.items()}
        snomed = followed.keys() - facts.drugs
        conditions = set().union(*(lineage for column in snomed for lineage in above[column]))
        sources = _grouped((target, source) for source, target in (*maps, *self._maps_to(concept_id_2=conditions)))
        concepts = self._concepts(concept_id=set().union(*lineages.values(), *sources.values()))

        diagnoses = self._diagnoses(conditions & concepts.keys(), sources, concepts)
        for column in snomed:
            if found := [code for lineage in above[column] for code in _nearest(lineage, diagnoses)]:
                facts.diagnoses[column] = found
        for column in facts.drugs:
            if held := _ingredients_among(set().union(*above[column]), concepts):
                facts.ingredients[column] = held
        _name_by_sources(facts, unknown, sources, concepts)

    def _diagnoses(
        self, conditions: set[str], sources: Mapping[str, list[str]], concepts: Mapping[str, _Concept]
    ) -> dict[str, str]:
        """Return the ICD column that says the same as each condition, where there is one."""
        icd = {one for one, concept in concepts.items() if concept.vocabulary in _DIAGNOSES}
        # A code with two targets, such as hypertension in pregnancy, says more than either of them.
        simple = {one for one, targets in _grouped(self._maps_to(concept_id_1=icd)).items() if len(targets) == 1}
        found = {}
        for condition in conditions:
            codes = [concepts[source] for source in sources.get(condition, ()) if source in simple]
            if column := best_diagnosis(concepts[condition].name, {code.column: code.name for code in codes}):
                found[condition] = column
        return found


def _name_by_sources(
    facts: Facts, unknown: Mapping[str, str], sources: Mapping[str, list[str]], concepts: Mapping[str, _Concept]
) -> None:
    """Name the standard drugs that an export leaves out of its concept table, by the site's own that map to them."""
    for column, one in unknown.items():
        if own := [concepts[source] for source in sources.get(one, ()) if source in concepts]:
            facts.names[column] = own[0].name
            facts.drugs.update([column] if own[0].is_drug else [])


def _nearest(lineage: Mapping[str, int], diagnoses: Mapping[str, str]) -> list[str]:
    """Return the diagnoses of a concept or else of its nearest ancestors that have one."""
    distances = {one: distance for one, distance in lineage.items() if one in diagnoses}
    return sorted({diagnoses[one] for one in distances if distances[one] == min(distances.values())})


def _ingredients_among(ids: set[str], concepts: Mapping[str, _Concept]) -> list[str]:
    return [concepts[one].name for one in ids if one in concepts and concepts[one].kind == "Ingredient"]
