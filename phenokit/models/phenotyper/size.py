"""The size of a record, which stands in for utilization in a table that has none.

Without it, every feature goes with the code through the number of visits, and heavy users pass for cases.
"""

from dataclasses import replace

import numpy as np

from phenokit.models._numerics.ridge import log_dot
from phenokit.models.counts import Counts

# Utilization leaves at least this share of the correlation between codes and mentions. A size that explains more of it
# is made of the disease's own features.
_LEAST_AGREEMENT_LEFT = 2 / 3


def with_record_size(counts: Counts, k: int, values: np.ndarray) -> Counts:
    """Take as utilization the sum of log(1 + count) over all columns but phenotype `k`'s surrogates and `values`."""
    others = np.setdiff1d(np.arange(counts.matrix.shape[1]), np.concatenate([*counts.own_columns(k), values]))
    size = log_dot(counts.matrix, np.arange(len(counts)), others, np.ones((len(others), 1)))
    return replace(counts, utilization=size[:, 0])


def acts_as_utilization(sized: Counts, k: int) -> bool:
    """Tell whether codes and mentions still agree among records of one size."""
    logs = np.log1p([sized.icd(k), sized.nlp(k), sized.utilization])
    if not np.ptp(logs, axis=1).all():
        return False
    (_, agreement, by_codes), (_, _, by_mentions), _ = np.corrcoef(logs)
    spread = np.sqrt((1 - by_codes**2) * (1 - by_mentions**2))
    return bool(agreement - by_codes * by_mentions > _LEAST_AGREEMENT_LEFT * agreement * spread)
