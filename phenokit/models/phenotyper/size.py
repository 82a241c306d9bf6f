"""Whether the size of a record can stand in for utilization."""

import numpy as np

from phenokit.models.counts import Counts

# Utilization leaves at least this share of the correlation between codes and mentions. A size that explains more of it
# is made of the disease's own features.
_LEAST_AGREEMENT_LEFT = 2 / 3


def acts_as_utilization(sized: Counts, k: int) -> bool:
    """Tell whether codes and mentions still agree among records of one size."""
    logs = np.log1p([sized.icd(k), sized.nlp(k), sized.utilization])
    if not np.ptp(logs, axis=1).all():
        return False
    (_, agreement, by_codes), (_, _, by_mentions), _ = np.corrcoef(logs)
    spread = np.sqrt((1 - by_codes**2) * (1 - by_mentions**2))
    return bool(agreement - by_codes * by_mentions > _LEAST_AGREEMENT_LEFT * agreement * spread)
