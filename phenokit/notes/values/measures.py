"""Which mentions are of a measurement, and the columns of their values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.schema import MENTIONS
from phenokit.dictionary import Dictionary
from phenokit.io.clean.units import HBA1C, analyte_of
from phenokit.notes.match.terms import strings
from phenokit.notes.values.reading import Measure, Value, read_value

_ALLERGENS = (
    "specific|allergen|food|peanut|nut|walnut|cashew|almond|egg|white|milk|casein|wheat|soy|sesame|fish|shrimp|cat|dog"
    "|dander|mite|dust|grass|ragweed|birch|pollen|mold|aspergillus|alternaria|cockroach|latex|venom|anti"
)
# Measurements that any dictionary gets, by the name that ends a term. A range holds what a living patient can have.
BUILT_IN = {
    "bmi|body[ -]mass index": Measure("kg/m2", 10, 100),
    "b/?p|blood pressures?": Measure("mmHg", 40, 300, is_pair=True, not_after="diastolic|mean|pulmonary|venous|ankle"),
    "(lv)?ef|ejection fraction": Measure("%", 5, 90, not_after=r"gall ?bladder|gb|hida|cck|right|rv|atrial"),
    "(hg?b)?a1c|glyc(osyl)?ated ha?emoglobin|glycoha?emoglobin": Measure("%", 3, 20, analyte=HBA1C),
    "e?gfr|glomerular filtration rate": Measure("mL/min/1.73m2", 1, 200),
    "ige|immunoglobulin e": Measure("IU/mL", 0, 100_000, not_after=_ALLERGENS),
    "easi|eczema area and severity index": Measure("", 0, 72),
    "scorad|scoring atopic dermatitis": Measure("", 0, 103),
}
# What may follow the name in a term: "EASI score", "IgE level was elevated".
_AFTER_NAME = r"( (levels?|score|index|measurement|reading|is|was|were|markedly|elevated|elevation|raised|high))*$"
# The characters before and after a mention in which its value is looked for.
_BEFORE, _AFTER = 60, 120


class ValueReader:
    """The measurements of a dictionary: the concepts of its measures table, and the terms that name a built-in one."""

    def __init__(self, dictionary: Dictionary) -> None:
        names = dictionary.concepts["name"]
        self._concepts = strings(dictionary.measures["concept"])
        self._of_concept = [
            Measure(
                unit, float(low), float(high), unit.lower() == "mmhg", analyte=analyte_of([concept, names[concept]])
            )
            for concept, unit, low, high in dictionary.measures[["concept", "unit", "min", "max"]].to_numpy()
        ]
        terms = strings(dictionary.terms["term"])
        terms = terms.filter(_ends_in(terms, "|".join(BUILT_IN)))
        found = {
            term: measure
            for name, measure in BUILT_IN.items()
            for term in terms.filter(_ends_in(terms, name)).to_pylist()
        }
        self._terms, self._of_term = pa.array(list(found), pa.large_string()), list(found.values())

    def __len__(self) -> int:
        return len(self._concepts) + len(self._terms)

    def read(self, texts: pa.Array, note: np.ndarray, columns: dict[str, pa.Array | np.ndarray]) -> dict[str, pa.Array]:
        """Return the columns of `Value` for the mentions in `columns`, or nothing if no mention has a value."""
        measures = _look_up(columns["term"], self._terms, self._of_term)
        measures |= _look_up(columns["concept"], self._concepts, self._of_concept)
        values, position, text = {}, -1, ""
        for row, measure in sorted(measures.items()):
            if note[row] != position:
                position, text = note[row], texts[note[row]].as_py()
            start, end = columns["start"][row], columns["end"][row]
            before = text[max(start - _BEFORE, columns["sentence_start"][row]) : start]
            if value := read_value(before, text[start:end], text[end : end + _AFTER], measure):
                values[row] = value
        if not values:
            return {}
        rows = pc.index_in(np.arange(len(note)), pa.array(list(values)))
        by_field = zip(Value._fields, zip(*values.values(), strict=True), strict=True)
        return {name: pa.array(cells, MENTIONS.field(name).type).take(rows) for name, cells in by_field}


def _ends_in(terms: pa.Array, names: str) -> pa.Array:
    return pc.match_substring_regex(terms, rf"(^| )({names}){_AFTER_NAME}", ignore_case=True)


def _look_up(column: pa.Array, keys: pa.Array, measures: list[Measure]) -> dict[int, Measure]:
    """Return the measure of each row whose cell is one of `keys`."""
    if not measures:
        return {}
    found = pc.index_in(column, keys).fill_null(-1).to_numpy()
    return {row: measures[found[row]] for row in np.flatnonzero(found >= 0).tolist()}
