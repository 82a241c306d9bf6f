"""Measured values, such as BMI. Unlike a count, one that is absent is unknown and not zero."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from phenokit.models.counts import Counts
from phenokit.models.inputs import Source


def read_values(counts: Counts, source: Source, names: pd.Index) -> pd.DataFrame:
    """Return the capped columns `names` in the order of `counts`, missing where they were not measured."""
    present = names.intersection(source.names)
    block = source.matrix[:, source.names.get_indexer(present)].toarray()[counts.order]
    values = pd.DataFrame(block, columns=present, dtype=float).reindex(columns=names)
    return values.clip(upper=counts.columns.caps[counts.columns.names.get_indexer(names)], axis=1)


def typical_values(counts: Counts, source: Source) -> pd.Series:
    """Return each value's mean on the log scale, among the patients in whom it was measured."""
    names = counts.columns.names.intersection(source.names[source.measured])
    return np.expm1(np.log1p(read_values(counts, source, names)).mean())


def relative_to(typical: pd.Series, counts: Counts, source: Source, least_ratio: float) -> Counts:
    """Recode the values so that log(1 + cell) is the distance from the typical one, and an unmeasured one is at 0."""
    if typical.empty:
        return counts
    matrix, columns = counts.matrix.copy(), counts.columns.names.get_indexer(typical.index)
    matrix.data[np.isin(matrix.indices, columns)] = 0
    ratios = ((1 + read_values(counts, source, typical.index)) / (1 + typical)).fillna(1).clip(lower=least_ratio)
    block = sparse.csr_array(ratios.to_numpy(np.float32) - 1)
    places = columns.astype(block.indices.dtype)[block.indices]
    return replace(counts, matrix=matrix + sparse.csr_array((block.data, places, block.indptr), matrix.shape))
