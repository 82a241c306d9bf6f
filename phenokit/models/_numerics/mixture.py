"""Two-class Gaussian and Poisson mixtures, with one covariate of shared slope, fitted by one EM loop."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from phenokit.core.formats import Format
from phenokit.core.jit import kernel
from phenokit.models.base import Unfittable
from phenokit.models.store import Stored, adding

EQUAL, UNEQUAL, POISSON = 0, 1, 2
FAMILIES = {"gaussian": EQUAL, "unequal": UNEQUAL, "poisson": POISSON}
# Counts are whole numbers, so log(1 + count) is only known to about this much. As a floor on a class's spread it keeps
# the class from collapsing onto tied values.
ROUNDING_SD = 0.15
_MOST_LOG_ODDS = 30.0  # beyond about 36, a probability rounds to 1
_ITERATIONS, _TOLERANCE = 500, 1e-4


@dataclass(frozen=True)
class Mixture(Stored):
    """A fitted mixture. `parameters` holds the upper class's share, both intercepts, the slope and both spreads."""

    format = Format("phenokit.mixture", migrations=(adding(most_log_odds=30.0),))

    family: str
    parameters: np.ndarray
    most_log_odds: float = _MOST_LOG_ODDS

    def log_odds(self, y: np.ndarray, covariate: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the log odds of the upper class. They never fall as `y` rises."""
        share, low, high, slope, low_sd, high_sd = self.parameters.tolist()
        prior = math.log(share / (1 - share))
        if self.family == "poisson":
            return prior + y * (high - low) - np.exp(slope * covariate) * (math.exp(high) - math.exp(low))
        y = y - slope * covariate
        if low_sd != high_sd:
            # Past the turn of the parabola, the wider class would win on the wrong side.
            turn = (low * high_sd**2 - high * low_sd**2) / (high_sd**2 - low_sd**2)
            y = np.maximum(y, turn) if high_sd > low_sd else np.minimum(y, turn)
        return prior + math.log(low_sd / high_sd) + (((y - low) / low_sd) ** 2 - ((y - high) / high_sd) ** 2) / 2

    def probability(self, y: np.ndarray, covariate: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the probability of the upper class. It is never exactly 0 or 1, so patients keep their rank."""
        odds = self.log_odds(y, covariate)
        return expit(odds / (1 + (odds / self.most_log_odds) ** 4) ** 0.25)


def fit_mixture(
    y: np.ndarray,
    covariate: np.ndarray | None = None,
    *,
    family: str = "gaussian",
    weight: np.ndarray | None = None,
    start: np.ndarray | None = None,
    least_sd: float = ROUNDING_SD,
) -> Mixture:
    """Fit two classes to `y`, or raise `Unfittable` if it does not hold two.

    Parameters
    ----------
    y, covariate : array
        The mean of `y` (its logarithm, for Poisson) is the class's intercept plus a slope times the covariate.
    family : {"gaussian", "unequal", "poisson"}
        Gaussian with one spread, Gaussian with a spread per class, or Poisson.
    weight : array, optional
        How many patients each value stands for.
    start : array, optional
        First guess of each value's probability of the upper class. By default, whether it is above the mean.
    least_sd : float
        The floor on a Gaussian class's spread.
    """
    y = np.ascontiguousarray(y, dtype=np.float64)
    covariate = np.zeros(len(y)) if covariate is None else np.ascontiguousarray(covariate, dtype=np.float64)
    weight = np.ones(len(y)) if weight is None else np.ascontiguousarray(weight, dtype=np.float64)
    if not len(y) or y.max() - y.min() < 1e-9:
        raise Unfittable("no variation in its counts")
    upper = np.array(y > weight @ y / weight.sum() if start is None else start, dtype=np.float64)
    parameters = np.zeros(6)
    run_em(y, covariate, weight, upper, FAMILIES[family], float(least_sd), _ITERATIONS, _TOLERANCE, parameters)
    share, low, high, slope, low_sd, high_sd = parameters.tolist()
    if low > high:
        parameters = np.array([1 - share, high, low, slope, high_sd, low_sd])
    smallest = min(share, 1 - share) * weight.sum()
    if not (np.isfinite(parameters).all() and smallest >= 0.5 and abs(high - low) > 0.1 * min(low_sd, high_sd)):
        raise Unfittable("its mixture collapsed into one class")
    return Mixture(family, parameters)


@kernel(fastmath={"contract", "reassoc", "arcp"})
def run_em(
    y: Any, x: Any, weight: Any, upper: Any, family: int, least_sd: float, iterations: int, tolerance: float, out: Any
) -> None:
    """Run EM from the class probabilities in `upper`, which it updates, and write the parameters to `out`."""
    slope, low_sd, high_sd = 0.0, 1.0, 1.0
    for _ in range(iterations):
        # Per class, the sums of 1, x, x squared, y, x y and y squared. For Poisson the first three are weighted by
        # the covariate's effect on the mean.
        n0 = n1 = e0 = e1 = x0 = x1 = xx0 = xx1 = y0 = y1 = xy0 = xy1 = yy0 = yy1 = 0.0
        for i in range(len(y)):
            w1 = weight[i] * upper[i]
            w0 = weight[i] - w1
            effect = math.exp(slope * x[i]) if family == POISSON else 1.0
            n0, e0, x0, xx0 = n0 + w0, e0 + w0 * effect, x0 + w0 * effect * x[i], xx0 + w0 * effect * x[i] * x[i]
            n1, e1, x1, xx1 = n1 + w1, e1 + w1 * effect, x1 + w1 * effect * x[i], xx1 + w1 * effect * x[i] * x[i]
            y0, xy0, yy0 = y0 + w0 * y[i], xy0 + w0 * x[i] * y[i], yy0 + w0 * y[i] * y[i]
            y1, xy1, yy1 = y1 + w1 * y[i], xy1 + w1 * x[i] * y[i], yy1 + w1 * y[i] * y[i]
        x0, x1 = x0 / e0, x1 / e1
        xx0, xx1, xy0, xy1 = xx0 - e0 * x0 * x0, xx1 - e1 * x1 * x1, xy0 - x0 * y0, xy1 - x1 * y1
        # The small constant leaves the slope at zero for a covariate that does not vary.
        steady = 1e-9 * (n0 + n1)
        if family == POISSON:
            step = (xy0 + xy1) / (xx0 * y0 / e0 + xx1 * y1 / e1 + steady * (y0 + y1))
            step = step / (1 + abs(step))
            slope += step
            low, high = math.log(y0 / e0 + 1e-12) - step * x0, math.log(y1 / e1 + 1e-12) - step * x1
        else:
            step, ratio = 0.0, (low_sd / high_sd) ** 2
            slope = (xy0 + ratio * xy1) / (xx0 + ratio * xx1 + 1e3 * steady)
            low, high = y0 / n0 - slope * x0, y1 / n1 - slope * x1
            low_sd = (yy0 - y0 * y0 / n0 - slope * (2 * xy0 - slope * xx0)) / n0
            high_sd = (yy1 - y1 * y1 / n1 - slope * (2 * xy1 - slope * xx1)) / n1
            if family == EQUAL:
                low_sd = high_sd = (n0 * low_sd + n1 * high_sd) / (n0 + n1)
            low_sd = math.sqrt(low_sd) if low_sd > least_sd * least_sd else least_sd
            high_sd = math.sqrt(high_sd) if high_sd > least_sd * least_sd else least_sd
        out[0], out[1], out[2], out[3], out[4], out[5] = n1 / (n0 + n1), low, high, slope, low_sd, high_sd
        prior, gap, moved = math.log(n1 / n0 * low_sd / high_sd), math.exp(high) - math.exp(low), 0.0
        for i in range(len(y)):
            if family == POISSON:
                odds = prior + y[i] * (high - low) - math.exp(slope * x[i]) * gap
            else:
                below, above = (y[i] - slope * x[i] - low) / low_sd, (y[i] - slope * x[i] - high) / high_sd
                odds = prior + (below * below - above * above) / 2
            posterior = 1 / (1 + math.exp(-odds))
            moved += weight[i] * abs(posterior - upper[i])
            upper[i] = posterior
        if not moved / (n0 + n1) + abs(step) > tolerance:
            break
