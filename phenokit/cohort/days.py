"""The days on which each patient has evidence of each phenotype, from one pass over the records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from phenokit.cohort.evidence import Evidence
from phenokit.io.clean.people import first_possible_days

# A phenotype, a patient and a day are packed into one integer, so that sorting groups and orders them.
_DAY_BITS = 23
_DAY_ZERO = 1 << (_DAY_BITS - 1)
_ROWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Days:
    """One entry per phenotype and patient with any evidence."""

    cell: np.ndarray
    """The phenotype's position times the number of patients, plus the patient's position."""
    first: np.ndarray
    count: np.ndarray


def evidence_days(
    evidence: Evidence, patients: pd.Index, patterns: Sequence[Sequence[str]], kinds: Sequence[str]
) -> Days:
    """Find the first date and the number of distinct days of each phenotype's `patterns`, in records of `kinds`."""
    listed = [evidence.sources(evidence.columns(own)) for own in patterns]
    source, names = pd.factorize(np.array([name for own in listed for name in own], dtype=object))
    phenotype = np.repeat(np.arange(len(listed)), [len(own) for own in listed])
    phenotypes_of = sparse.csr_array((np.ones(len(source), bool), (source, phenotype)), (len(names), len(listed)))
    wanted, people = pa.array(names, pa.string()), pa.array(patients, pa.string())
    births = evidence.features.patients.reindex(index=patients, columns=["birth_date"])["birth_date"]
    first_days = first_possible_days(pa.array(pd.to_datetime(births)).cast(pa.date32())).cast(pa.int32())
    keys, rows = [np.empty(0, np.int64)], 0
    held: list[pa.RecordBatch] = []

    def pack() -> None:
        # Looking patients up builds a hash of all their ids, which only a large block repays.
        block = pa.Table.from_batches(held)
        block = block.append_column("row", pc.index_in(block["patient"], people)).drop_null()
        block = block.filter(pc.greater_equal(block["day"], first_days.take(block["row"])).fill_null(True))
        pairs = phenotypes_of[block["source"].to_numpy()].tocoo()
        cell = pairs.col.astype(np.int64) * len(patients) + block["row"].to_numpy()[pairs.row]
        keys.append(_distinct((cell << _DAY_BITS) + block["day"].to_numpy()[pairs.row] + _DAY_ZERO))
        held.clear()

    for kind in kinds:
        for patient, name, date in evidence.dated(kind):
            columns = {"patient": patient, "source": pc.index_in(name, wanted), "day": date.cast(pa.int32())}
            held.append(pa.record_batch(columns).drop_null())
            if (rows := rows + len(held[-1])) >= _ROWS_AT_ONCE:
                pack()
                rows = 0
    if held:
        pack()
    cell, day = np.divmod(_distinct(np.concatenate(keys)), 1 << _DAY_BITS)
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    return Days(cell[starts], (day[starts] - _DAY_ZERO).astype("datetime64[D]"), np.diff(starts, append=len(cell)))


def _distinct(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    return keys[np.diff(keys, prepend=-1) > 0]
