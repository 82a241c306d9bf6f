"""Streaming mentions that phenokit has already found."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from phenokit.core import schema
from phenokit.core.errors import InputError, listing
from phenokit.io import mentions as mention_folder

_NAMES = (
    *("patient_id", "note_id", "date", "start", "end", "text", "concept", *schema.FLAGS),
    *("section", "edits", "site", "course", "onset_age", "note_type", "specialty"),
)
USED = pa.schema([schema.MENTIONS.field(name) for name in _NAMES])
_BLOCK_ROWS = 250_000
_REMEDY = "Give what Annotator.annotate returned, or the folder that `phenokit annotate` wrote."


def _dataset(source: Any) -> ds.Dataset:
    if isinstance(source, pd.DataFrame):
        return ds.dataset(pa.Table.from_pandas(source.filter(_NAMES), preserve_index=False))
    if isinstance(source, pa.Table):
        return ds.dataset(source)
    if isinstance(source, str | PathLike) and (
        run := mention_folder.read_manifest(folder := Path(source).expanduser())
    ):
        parts = [folder / name for name in mention_folder.finished_parts(folder, run)]
        return ds.dataset(parts, schema=schema.MENTIONS, format="parquet")
    raise InputError(f"These are not phenokit's mentions. {_REMEDY}")


def mention_batches(source: Any) -> Iterator[pa.RecordBatch]:
    """Yield the columns `USED` of mentions in a DataFrame, an Arrow table or an annotation run's folder."""
    mentions = _dataset(source)
    if absent := [name for name in _NAMES if name not in mentions.schema.names]:
        raise InputError(f"The mentions lack the columns {listing(absent)}. {_REMEDY}")
    for batch in mentions.to_batches(list(_NAMES), batch_size=_BLOCK_ROWS):
        yield batch.cast(USED)
