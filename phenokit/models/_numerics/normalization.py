"""PheNorm's first step: how much of a log count to put down to utilization."""

import math
from typing import Any

import numpy as np

from phenokit.core.jit import kernel
from phenokit.models._numerics.mixture import EQUAL, ROUNDING_SD, fit_mixture, run_em
from phenokit.models.base import Unfittable

METHODS = ("search", "regression")
_STEP, _STEPS, _BINS = 0.05, 25, 64
_MOST_EXCESS = 0.3


def utilization_slope(log_count: np.ndarray, log_utilization: np.ndarray, method: str) -> float:
    """Return the slope a at which ``log_count - a * log_utilization`` best fits two Gaussians.

    ``"regression"`` takes the slope of a mixture regression. ``"search"`` tries 0 to 1.2 for the least area between the
    empirical and the fitted distribution function. With a large enough slope any count looks Gaussian, since it is then
    mostly utilization. So the search stops at the first minimum, and at 0.3 above the slope of a plain regression.
    """
    if np.ptp(log_utilization) < 1e-9:
        return 0.0
    if method == "regression":
        try:
            return max(float(fit_mixture(log_count, log_utilization).parameters[3]), 0.0)
        except Unfittable:
            return 0.0
    misfits = np.full(_STEPS, np.inf)
    best = _search(log_count, log_utilization, np.zeros((4, _BINS)), np.zeros(6), misfits)
    shift = 0.0
    if 0 < best < _STEPS - 1 and np.isfinite(misfits[best + 1]):
        # The vertex of a parabola through the three lowest points stands in for R's average over bootstrap samples.
        before, at, after = misfits[best - 1 : best + 2].tolist()
        shift = (before - after) / (2 * (before - 2 * at + after))
    centred = log_utilization - log_utilization.mean()
    return min((best + shift) * _STEP, max(float(centred @ log_count / (centred @ centred)), 0) + _MOST_EXCESS)


@kernel()
def _search(count: Any, utilization: Any, work: Any, parameters: Any, misfits: Any) -> int:
    # EM runs on a histogram, so that its cost does not grow with the number of patients.
    centres, zeros, weight, upper = work[0], work[1], work[2], work[3]
    best = 0
    for step in range(_STEPS):
        slope, lowest, highest, total = step * _STEP, np.inf, -np.inf, 0.0
        for i in range(len(count)):
            value = count[i] - slope * utilization[i]
            lowest, highest = value if value < lowest else lowest, value if value > highest else highest
            total += value
        # Empty bins at both ends take in the fitted tails.
        width = (highest - lowest + 1) / _BINS
        for b in range(_BINS):
            centres[b], weight[b] = lowest - 0.5 + (b + 0.5) * width, 0
            if step == 0:
                upper[b] = 1.0 if centres[b] > total / len(count) else 0.0
        for i in range(len(count)):
            position = (count[i] - slope * utilization[i] - centres[0]) / width
            b = int(position)
            b = b if b < _BINS - 2 else _BINS - 2
            weight[b] += b + 1 - position
            weight[b + 1] += position - b
        run_em(centres, zeros, weight, upper, np.int64(EQUAL), ROUNDING_SD, np.int64(100), 3e-4, parameters)
        share, low, high, scale = parameters[0], parameters[1], parameters[2], parameters[4] * math.sqrt(2.0)
        misfit, seen = 0.0, 0.0
        for b in range(_BINS):
            seen += weight[b] / len(count)
            edge = centres[b] + width / 2
            fitted = (1 - share) * math.erfc((low - edge) / scale) + share * math.erfc((high - edge) / scale)
            misfit += abs(seen - fitted / 2) * width
        misfits[step] = misfit
        if misfit < misfits[best]:
            best = step
        elif step >= best + 2:
            break
    return best
