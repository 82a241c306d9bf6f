"""The size of a record, which stands in for utilization in a table that has none.

Without it, every feature goes with the code through the number of visits, and heavy users pass for cases.
"""

from dataclasses import replace

import numpy as np

from phenokit.models._numerics.ridge import log_dot
from phenokit.models.counts import Counts


def with_record_size(counts: Counts, k: int, values: np.ndarray) -> Counts:
    """Take as utilization the sum of log(1 + count) over all columns but phenotype `k`'s surrogates and `values`."""
    others = np.setdiff1d(np.arange(counts.matrix.shape[1]), np.concatenate([*counts.own_columns(k), values]))
    size = log_dot(counts.matrix, np.arange(len(counts)), others, np.ones((len(others), 1)))
    return replace(counts, utilization=size[:, 0])
