"""Reading mentions, whether phenokit or another tool found them, and deciding which of them count."""

import hashlib
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from phenokit.core.errors import InputError, PhenokitWarning, listing
from phenokit.core.schema import FLAGS
from phenokit.io import Accounting, Records
from phenokit.io import mentions as mention_folder
from phenokit.io.clean.cells import each_distinct, ids, labels
from phenokit.io.clean.dates import Dates
from phenokit.io.tables.containers import open_table
from phenokit.io.tables.raw import RawTable

# The column that tells apart the things being counted.
UNITS = {"mentions": None, "notes": "note_id", "sentences": "sentence_hash"}
# For each further kind of column: the flags that its mentions have, and those that they lack.
KINDS = {
    "negated": (("negated",), ("family", "hypothetical")),
    "family": (("family",), ("negated", "hypothetical")),
    "negated_family": (("negated", "family"), ("hypothetical",)),
    "hypothetical": (("hypothetical",), ()),
    "historical": (("historical",), ("negated", "family", "hypothetical")),
    "uncertain": (("uncertain",), ("negated", "family", "hypothetical")),
}
_TRUTH = {
    **dict.fromkeys(["true", "t", "1", "1.0", "yes", "y"], True),
    **dict.fromkeys(["false", "f", "0", "0.0", "no", "n", "na", "nan", "none"], False),
}


@dataclass(frozen=True)
class Policy:
    """Which mentions count, in which columns, and in what unit."""

    count: str
    ignore: Sequence[str]
    also: Sequence[str]

    def __post_init__(self) -> None:
        for option, given, allowed in (
            ("count", [self.count], UNITS),
            ("ignore", self.ignore, FLAGS),
            ("also", self.also, KINDS),
        ):
            if unknown := [name for name in given if name not in allowed]:
                raise InputError(f"{option} cannot be {listing(unknown)}. Choose from {listing(allowed, 10)}.")

    def selections(self, mentions: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each kind of column, and a mask of the mentions that count in it."""
        flags = {flag: mentions[flag].to_numpy() for flag in FLAGS}
        rules = {"concept": ((), self.ignore)} | {kind: KINDS[kind] for kind in self.also}
        for kind, (present, absent) in rules.items():
            tests = [*(flags[flag] for flag in present), *(~flags[flag] for flag in absent)]
            yield kind, np.logical_and.reduce([np.ones(len(mentions), bool), *tests])


class Mentions:
    """Mentions in a DataFrame, a file, a folder of Parquet files, or the folder that annotation wrote.

    Attributes
    ----------
    run
        The manifest of the annotation run, if the source is its folder.
    """

    def __init__(self, source: Any) -> None:
        self.accounting, self._sources = Accounting(), [source]
        self.run: dict[str, Any] | None = None
        if isinstance(source, str | PathLike) and (folder := Path(source).expanduser()).is_dir():
            self.run = mention_folder.read_manifest(folder)
            if self.run:
                self._sources = [folder / name for name in mention_folder.finished_parts(folder, self.run)]
                return
            self._sources = [
                path
                for path in sorted(folder.rglob("*.parquet"))
                if path.is_file() and not any(name[0] in "._" for name in path.relative_to(folder).parts)
            ]
            if not self._sources:
                raise InputError(f"{folder} holds no mentions. Give the folder that `phenokit annotate` wrote.")
        self._digest = hashlib.sha256()

    @property
    def fingerprint(self) -> str:
        """After a pass, a hash of what was read, or of what the annotation run was made from."""
        if self.run:
            return hashlib.sha256((self.run["annotator"] + self.run["notes"]).encode()).hexdigest()[:32]
        return self._digest.hexdigest()[:32]

    def annotated_notes(self) -> Iterator[pa.RecordBatch]:
        """Yield the patient, id and date of every note of the annotation run."""
        for part in self._sources:
            ledger = open_table(part.parent / mention_folder.LEDGER / part.name)
            yield from ledger.batches(["patient_id", "note_id", "date"], Accounting())

    def batches(self, needed: Sequence[str], dated: bool) -> Iterator[pa.RecordBatch]:
        """Yield clean ``patient_id``, ``concept``, flags and `needed` columns, and ``date`` if `dated`."""
        required = list(dict.fromkeys(["patient_id", "concept", *needed]))
        for source in self._sources:
            table = open_table(source, required)
            if absent := [name for name in required if not table.has(name)]:
                raise table.missing(absent, f"To be counted in this way, mentions need {listing(required)}.")
            # medspaCy's own tables call a flag is_negated.
            flags = {flag: name for flag in FLAGS for name in (f"is_{flag}", flag) if table.has(name)}
            if not flags:
                message = f"The mentions have none of the columns {listing(FLAGS)}, so every one of them counts."
                warnings.warn(message, PhenokitWarning, stacklevel=4)
            dates = Dates(f"{table.name}, column 'date',", None, partial(_date_cells, table))
            optional = ["date"] if dated and table.has("date") else []
            for batch in table.batches([*required, *flags.values(), *optional], self.accounting):
                clean = {name: ids(batch[name], f"{table.name}, column {name!r},") for name in required}
                clean["date"] = dates(batch["date"])[0] if optional else pa.nulls(len(batch), pa.date32())
                for flag in FLAGS:
                    clean[flag] = _flag(batch, flags[flag], table.name) if flag in flags else np.zeros(len(batch), bool)
                yield self._complete_rows(pa.record_batch(clean), required)

    def _complete_rows(self, batch: pa.RecordBatch, required: Sequence[str]) -> pa.RecordBatch:
        for name in required:
            if batch[name].null_count:
                self.accounting.drop(f"no {name}", batch[name].null_count)
                batch = batch.filter(batch[name].is_valid())
        self.accounting.kept += len(batch)
        if not self.run:
            self._digest.update(batch.serialize())
        return batch


@contextmanager
def opened(source: Any, notes: Records | None) -> Iterator[Mentions | None]:
    """Yield the mentions in `source`, if there is one. An annotator first writes them to a temporary folder."""
    if not hasattr(source, "annotate_to"):
        yield None if source is None else Mentions(source)
        return
    if notes is None:
        raise InputError("The annotator has nothing to read. Give notes too.")
    with tempfile.TemporaryDirectory(prefix="phenokit-") as folder:
        source.annotate_to(notes, folder)
        yield Mentions(folder)


def _date_cells(table: RawTable) -> Iterator[pa.Array]:
    return (batch["date"] for batch in table.batches(["date"], Accounting()))


def _flag(batch: pa.RecordBatch, name: str, source: str) -> pa.Array:
    column = batch[name]
    if column.type != pa.bool_():
        words = labels(column)
        column = each_distinct(words, lambda word: _TRUTH.get(word.lower()), pa.bool_())
        if column.null_count > words.null_count:
            raise InputError(f"{source}, column {name!r}, holds something other than true/false, yes/no or 1/0.")
    return column.fill_null(False)
