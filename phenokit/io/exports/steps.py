"""What the steps of all layouts share. A step turns batches under a layout's column map into ordinary ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import labels
from phenokit.io.clean.dates import Dates
from phenokit.io.clean.options import Options
from phenokit.io.exports.lookup import Lookup


@dataclass(frozen=True)
class Context:
    """What a step knows besides its rows."""

    name: str
    options: Options
    account: Accounting
    concepts: Lookup | None
    dates: Dates


Batches = Iterator[pa.RecordBatch]
Transform = Callable[[Iterable[pa.RecordBatch], Context], Batches]


@dataclass(frozen=True)
class Step:
    """A function that an entry of layouts.toml can name, and what it needs.

    Attributes
    ----------
    columns
        Further columns that it uses if the table has them, in the form of an entry's ``columns``.
    code_from
        Columns from which it makes the code, so that a table with one of them needs no ``code``.
    needs_concepts
        It looks codes up in OMOP's ``concept`` table, if that is beside the file.
    adds
        Columns of phenokit's that it fills.
    """

    transform: Transform
    columns: Mapping[str, str | list[str]] = field(default_factory=dict)
    code_from: tuple[str, ...] = ()
    needs_concepts: bool = False
    adds: tuple[str, ...] = ()


def put(batch: pa.RecordBatch, **columns: pa.Array) -> pa.RecordBatch:
    """Return a batch with columns added or replaced."""
    return pa.RecordBatch.from_pydict(dict(zip(batch.schema.names, batch.columns, strict=True)) | columns)


def cells(batch: pa.RecordBatch, name: str) -> pa.Array:
    """Return a column as trimmed text, or nulls if the table does not have it."""
    return labels(batch[name]) if name in batch.schema.names else pa.nulls(len(batch), pa.string())


def translate(column: pa.Array, words: dict[str, str]) -> pa.Array:
    """Return what `words` has for each cell, and null for the others."""
    return pa.array(words.values()).take(pc.index_in(column, pa.array(words.keys())))


def keep(batch: pa.RecordBatch, wanted: pa.Array, reason: str, account: Accounting) -> pa.RecordBatch:
    """Return the `wanted` rows, and count the others as dropped."""
    account.drop(reason, len(batch) - wanted.true_count)
    return batch.filter(wanted)
