"""ROC, precision-recall and calibration curves, weighted by the sampling design."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from phenokit.evaluation.sample import Floats, ReviewedCharts, score_groups

_CALIBRATION_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)


def operating_points(sample: ReviewedCharts) -> dict[str, Floats]:
    """Return sensitivity, specificity and PPV with each distinct score as the threshold, highest first."""
    group, score = score_groups(sample.score, 0.0)
    return rates(*sample.masses(group), score)


def rates(cases: Floats, controls: Floats, score: Floats) -> dict[str, Floats]:
    """Return `operating_points` from one row of masses by rising score."""
    found, false = cases[0, ::-1].cumsum(), controls[0, ::-1].cumsum()
    with np.errstate(invalid="ignore"):
        return {
            "threshold": score[::-1],
            "sensitivity": found / found[-1],
            "specificity": 1 - false / false[-1],
            "ppv": found / (found + false),
        }


def calibration_points(sample: ReviewedCharts) -> pd.DataFrame:
    """Return the mean probability and the share of cases, with its 95% interval, in each band of probability."""
    band = np.unique(np.digitize(sample.score, _CALIBRATION_EDGES), return_inverse=True)[1]
    total = np.bincount(band, sample.weight)
    observed = np.bincount(band, sample.weight * sample.case) / total
    # The Jeffreys interval, at the number of equally weighted charts that would say as much.
    charts = total**2 / np.bincount(band, sample.weight**2)
    low, high = betaincinv(observed * charts + 0.5, (1 - observed) * charts + 0.5, [[0.025], [0.975]])
    return pd.DataFrame(
        {
            "predicted": np.bincount(band, sample.weight * sample.score) / total,
            "observed": observed,
            "low": np.minimum(low, observed),
            "high": np.maximum(high, observed),
            "labelled": np.bincount(band),
        }
    )
