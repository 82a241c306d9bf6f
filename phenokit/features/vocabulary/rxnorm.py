"""RxNorm's own files, from its full release or from the subset of prescribable drugs that needs no licence."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from phenokit.core.errors import InputError
from phenokit.core.output import mark_input
from phenokit.features.vocabulary.facts import Facts
from phenokit.io import canonical_code

# Each leads from a drug towards its ingredients: a pack contains a product, which consists of components, and so on.
_TOWARDS_INGREDIENTS = frozenset(
    ["contains", "tradename_of", "consists_of", "has_ingredient", "has_ingredients", "has_part", "form_of"]
)
_SYNONYMS = ("SY", "TMSY", "PSN", "ET")


class RxNormFiles:
    """``RXNCONSO.RRF`` at `path`, with ``RXNREL.RRF`` for ingredients and ``RXNSAT.RRF`` for NDCs if beside it."""

    def __init__(self, path: Path) -> None:
        found = {file.name.upper().removesuffix(".GZ"): file for file in path.parent.iterdir()}
        self._files = {
            name: found[f"{name}.RRF"] for name in ("RXNCONSO", "RXNREL", "RXNSAT") if f"{name}.RRF" in found
        }
        for file in self._files.values():
            mark_input(file)

    @property
    def fingerprint(self) -> str:
        """The hashes of the files."""
        digests = []
        for path in self._files.values():
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return "".join(digests)

    def _rows(self, name: str, fields: list[int], where: tuple[int, Collection[str]]) -> Iterator[tuple[str, ...]]:
        """Yield some fields, counted from 0, of the rows that have one of some values in another."""
        if name not in self._files:
            return
        columns, tested = [f"f{field}" for field in fields], f"f{where[0]}"
        read = list(dict.fromkeys([*columns, tested]))
        try:
            for batch in csv.open_csv(
                self._files[name],
                csv.ReadOptions(autogenerate_column_names=True),
                csv.ParseOptions(delimiter="|", quote_char=False),
                csv.ConvertOptions(include_columns=read, column_types=dict.fromkeys(read, pa.string())),
            ):
                kept = batch.filter(pc.is_in(batch[tested], pa.array(list(where[1]), pa.string())))
                yield from zip(*(kept[column].to_pylist() for column in columns), strict=True)
        except (pa.ArrowInvalid, pa.ArrowKeyError):
            raise InputError(f"{self._files[name]} is not in RxNorm's format. Give it as NLM released it.") from None

    def _concept_ids(self, columns: Collection[str]) -> dict[str, str]:
        ids = {column: column.removeprefix("RXNORM:") for column in columns if column.startswith("RXNORM:")}
        if any(column.startswith("NDC:") for column in columns):
            for rxcui, source, code in self._rows("RXNSAT", [0, 9, 10], (8, ["NDC"])):
                column = f"NDC:{canonical_code('NDC', code)}"
                if column in columns and (source == "RXNORM" or column not in ids):
                    ids[column] = rxcui
        return ids

    def look_up(self, columns: Collection[str]) -> Facts:
        """Name RxNorm codes and NDCs, and follow them to their ingredients."""
        if not (ids := self._concept_ids(columns)):
            return Facts()
        names, kinds = {}, {}
        for rxcui, kind, name in self._rows("RXNCONSO", [0, 12, 14], (11, ["RXNORM"])):
            if kind not in _SYNONYMS:
                names[rxcui], kinds[rxcui] = name, kind
        parts = defaultdict(set)
        # A row says how its second concept relates to its first. A brand may cover products with other ingredients.
        for first, second in self._rows("RXNREL", [0, 4], (7, _TOWARDS_INGREDIENTS)):
            if first and second and kinds.get(first) != "BN":
                parts[second].add(first)
        held = {column: [names[one] for one in _reached(rxcui, parts, kinds)] for column, rxcui in ids.items()}
        named = {column: names[rxcui] for column, rxcui in ids.items() if rxcui in names}
        return Facts(named, set(ids), {column: found for column, found in held.items() if found})


def _reached(rxcui: str, parts: Mapping[str, set[str]], kinds: Mapping[str, str]) -> list[str]:
    """Return the ingredients that a concept is or leads to."""
    seen = [rxcui]
    for one in seen:
        seen += [] if kinds.get(one) == "IN" else [part for part in parts.get(one, ()) if part not in seen]
    return [one for one in seen if kinds.get(one) == "IN"]
