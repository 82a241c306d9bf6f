"""Any table with a column of codes and one of their names, such as a formulary."""

from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from phenokit.core.errors import InputError, listing
from phenokit.core.output import mark_input
from phenokit.features.vocabulary.facts import Facts
from phenokit.io import canonical_code, canonical_system
from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import labels
from phenokit.io.tables.containers import open_table

_CODES = {"code": "", "ndc": "NDC", "rxcui": "RXNORM", "rxnorm": "RXNORM", "loinc_num": "LOINC"}
_NAMES = ("description", "drug", "drug_name", "long_common_name", "name")


class NameList:
    """A table with ``system`` and ``code``, or with a column such as ``ndc``, and with the codes' names."""

    def __init__(self, path: Path) -> None:
        self._table = table = open_table(path, [*_CODES, *_NAMES])
        mark_input(path)
        self._codes = [name for name in _CODES if table.has(name) and (_CODES[name] or table.has("system"))]
        self._name = next(filter(table.has, _NAMES), "")
        if not self._codes or not self._name:
            raise InputError(
                f"{path} is no vocabulary. Give a folder with OMOP's CONCEPT.csv or RxNorm's RXNCONSO.RRF, or a table "
                f"with system and code (or ndc, or rxcui) and with one of {listing(_NAMES)}."
            )

    @property
    def fingerprint(self) -> str:
        """The hash of the file."""
        return self._table.fingerprint

    def look_up(self, columns: Collection[str]) -> Facts:
        """Give each code the name that it has most often."""
        names: dict[str, Counter[str]] = defaultdict(Counter)
        for source in self._codes:
            read = [source, self._name, *([] if _CODES[source] else ["system"])]
            for batch in self._table.batches(read, Accounting()):
                rows = pa.table({name: labels(batch[name]) for name in read}).drop_null()
                for row in rows.group_by(read, use_threads=False).aggregate([([], "count_all")]).to_pylist():
                    system = canonical_system(_CODES[source] or row["system"])
                    if (column := f"{system}:{canonical_code(system, row[source])}") in columns:
                        names[column][row[self._name]] += row["count_all"]
        usual = {column: counts.most_common(1)[0][0] for column, counts in names.items()}
        return Facts(usual, as_written=usual)
