"""A sample of notes whose size has a limit, however many are read."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Of 2,000 patients with a disease, 11 use a phrase that one in 180 does. The others only give a baseline.
MOST_MARKED, MOST_OTHERS = 2000, 3000
# About ten notes. An equal ration also keeps the sickest patients from having every phrase.
CHARACTERS_PER_PATIENT = 30_000
_CHARACTERS_AT_ONCE = 2_000_000
_BYTES_BEFORE_THINNING = 32_000_000


def choose_patients(marked: pd.Series) -> pd.Index:
    """Draw patients with and without the mark, by a hash of their ids, so that every run draws the same."""
    shuffled = marked.iloc[np.argsort(pd.util.hash_array(marked.index.to_numpy(object)), kind="stable")]
    return shuffled.index[shuffled][:MOST_MARKED].append(shuffled.index[~shuffled][:MOST_OTHERS])


def sample_notes(batches: Iterable[pa.RecordBatch], patients: pd.Index) -> pa.Table:
    """Return ``patient``, a position in `patients`, and ``text`` for a ration of each one's notes, by patient."""
    wanted = pa.array(patients, pa.string())
    held = pa.schema({"patient": pa.int32(), "text": pa.large_string(), "lot": pa.uint64()}).empty_table()
    thinned = 0
    for batch in batches:
        batch = batch.filter(pc.and_(pc.is_in(batch["patient_id"], wanted), batch["text"].is_valid()))
        lots = pd.util.hash_array(batch["text"].to_numpy(zero_copy_only=False), categorize=False)
        text = pc.utf8_slice_codeunits(batch["text"], 0, CHARACTERS_PER_PATIENT)
        held = pa.concat_tables([held, pa.table([pc.index_in(batch["patient_id"], wanted), text, lots], held.schema)])
        if held.nbytes > thinned + _BYTES_BEFORE_THINNING:
            held = _ration(held)
            thinned = held.nbytes
    return _ration(held).drop_columns("lot")


def _ration(notes: pa.Table) -> pa.Table:
    """Keep each patient's notes in the order of their lots, up to the one that fills the ration."""
    sizes = notes.select(["patient", "lot"]).to_pandas().assign(size=pc.utf8_length(notes["text"]).to_numpy())
    sizes = sizes.sort_values(["patient", "lot"])
    before = sizes.groupby("patient")["size"].cumsum() - sizes["size"]
    return notes.take(sizes.index[before < CHARACTERS_PER_PATIENT].to_numpy())


def chunks(notes: pa.Table) -> Iterator[pa.Table]:
    """Yield the sample in pieces of whole patients."""
    sizes = pd.Series(pc.utf8_length(notes["text"]).to_numpy())
    piece = sizes.cumsum().groupby(notes["patient"].to_numpy()).transform("first") // _CHARACTERS_AT_ONCE
    for rows in piece.groupby(piece).indices.values():
        yield notes.slice(rows[0], len(rows))
