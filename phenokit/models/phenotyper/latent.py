"""The latent class model: features predict a patient's class, and the class produces the surrogate counts.

Each surrogate is a hurdle negative binomial in every class: one equation for having any count, one for the count above
the first, and both rise with utilization. The features' own distribution is never modelled, so a cluster that only they
show cannot take the disease's place.

With `severity`, a case's counts also rise with the views before them. Otherwise the views are independent within a
class, and where most patients are cases the two classes can come out as mild and severe.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, logit

from phenokit.models.phenotyper.sample import FitSample

# The cases' odds of having the first surrogate are at least this far above the controls', in logs. Without that anchor
# a rare disease can lose its class to something common, such as having long notes.
_LEAST_CODE_GAP = 2.5


class Parameter(NamedTuple):
    """Where the search starts, a Gaussian prior, and bounds."""

    start: float
    mean: float
    sd: float
    lowest: float
    highest: float


class Classes(NamedTuple):
    """A fit. Rows are the controls, the suspected if the model has them, and the cases; columns are patients."""

    log_likelihood: np.ndarray
    log_prior: np.ndarray

    def posterior(self) -> np.ndarray:
        """Return each patient's probability of each class."""
        return _normalise(self.log_likelihood + self.log_prior)[0]

    def log_odds(self) -> np.ndarray:
        """Return each patient's log-odds of being a case rather than a control."""
        controls, *_, cases = self.log_likelihood + self.log_prior
        return cases - controls

    def surrogate_posterior(self, sample: FitSample) -> np.ndarray:
        """Return the probability of being a case from the surrogates alone."""
        shares = sample.mean(np.exp(self.log_prior).T)
        return _normalise(self.log_likelihood + np.log(shares)[:, None])[0][-1]


class _Surrogate:
    """The likelihood of one surrogate's counts."""

    def __init__(self, count: np.ndarray, sample: FitSample, least_gap: float, signs: np.ndarray) -> None:
        """`signs` has a row for each sign of severity."""
        self.visits, self.recorded, self.rows = sample.visits, (count > 0) * 1.0, np.flatnonzero(count > 0)
        self.extra = np.maximum(count[self.rows] - 1, 0)
        self.values, self.value_of = np.unique(self.extra, return_inverse=True)
        share = np.clip(sample.mean(self.recorded), 1e-5, 0.999)
        level = np.log(np.average(self.extra, weights=sample.weight[self.rows]) + 0.1)
        likely = (sample.weight * np.log1p(count))[self.rows]
        self.signs = signs[:, self.rows] - signs[:, self.rows] @ likely[:, None] / likely.sum()
        among_cases = max(1.5, logit(share) + 2)
        self.parameters = [
            Parameter(among_cases, max(1.5, logit(share)), 1.5, -10, 15),  # log-odds of any count, in cases
            Parameter(among_cases - logit(share) + 0.7, 3.5, 2.5, least_gap, 25),  # how much lower they are in controls
            Parameter(0.7, 0.7, 0.3, 0, 3),  # their slope on utilization
            Parameter(0.6, 0.6, 0.3, 0, 1),  # where the suspected lie between controls and cases
            Parameter(level + 0.5, 1, 3, -6, 15),  # log of the mean count above the first, in cases
            Parameter(2, 2, 1.5, 0, 10),  # how much lower it is in controls
            Parameter(0.5, 0.5, 0.3, 0, 2),  # its slope on utilization
            Parameter(0.3, 0.3, 0.3, 0, 0.55),  # where the suspected lie
            Parameter(0, 0, 1, -3, 3),  # log of the negative binomial's shape
            Parameter(0, 0, 0.7, -3, 3),  # how much higher it is in cases
            *[Parameter(0, 0, 0.3, 0, 2)] * len(signs),  # the slope of a case's log mean count on each sign
        ]

    def add_log_likelihood(self, values: np.ndarray, total: np.ndarray) -> None:
        """Add the log likelihood by class and patient to `total`, and keep its derivatives for `gradient`."""
        any_level, any_gap, any_slope, any_place, level, gap, slope, place, log_shape, shape_gap, *rises = values
        classes = [0, 2] if len(total) == 2 else [0, 1, 2]
        any_below, below, is_case = np.array([[1, 1 - any_place, 0], [1, 1 - place, 0], [-0.5, -0.5, 0.5]])[:, classes]
        log_odds = (any_level - any_gap * any_below)[:, None] + any_slope * self.visits
        odds = np.exp(log_odds)
        total += self.recorded * log_odds - np.log1p(odds)
        log_shapes = (log_shape + shape_gap * is_case)[:, None]
        shape = np.exp(log_shapes)
        log_ratio = (level - gap * below)[:, None] - log_shapes + slope * self.visits[self.rows]
        log_ratio[-1] += rises @ self.signs
        ratio = np.exp(log_ratio)
        spread, size = np.log1p(ratio), self.extra + shape
        constant = (gammaln(self.values + shape) - gammaln(shape)).take(self.value_of, axis=1)
        for row, counted in zip(total, constant + self.extra * log_ratio - size * spread, strict=True):
            row[self.rows] += counted
        by_mean = self.extra - size * ratio / (1 + ratio)
        by_shape = shape * ((digamma(self.values + shape) - digamma(shape)).take(self.value_of, axis=1) - spread)
        self.slopes = self.recorded - odds / (1 + odds), by_mean, by_shape - by_mean
        self.places = any_below, below, is_case, np.array([0, 1, 0])[classes], any_gap, gap

    def gradient(self, membership: np.ndarray) -> list[float]:
        """Return the gradient of the log likelihood, given each patient's weight in each class."""
        any_below, below, is_case, suspected, any_gap, gap = self.places
        counted = membership.take(self.rows, axis=1)
        by_any, by_mean = self.slopes[0] * membership, self.slopes[1] * counted
        anys, means, shapes = by_any.sum(axis=1), by_mean.sum(axis=1), (self.slopes[2] * counted).sum(axis=1)
        return [
            *(anys.sum(), -anys @ any_below, (by_any @ self.visits).sum(), any_gap * anys @ suspected),
            *(means.sum(), -means @ below, (by_mean @ self.visits[self.rows]).sum(), gap * means @ suspected),
            *(shapes.sum(), shapes @ is_case, *self.signs @ by_mean[-1]),
        ]


class LatentModel:
    """Controls and cases, or with `suspicion` also a class between them, which that score helps to predict."""

    def __init__(
        self,
        sample: FitSample,
        surrogates: list[np.ndarray],
        score: np.ndarray,
        suspicion: np.ndarray | None = None,
        *,
        severity: bool = False,
    ) -> None:
        self.sample, self.score, self.suspicion = sample, score, suspicion
        signs = np.array([score, sample.adjusted(np.log1p(surrogates[0]))])
        self.surrogates = [
            _Surrogate(count, sample, 0 if place else _LEAST_CODE_GAP, signs[: place + 1 if severity else 0])
            for place, count in enumerate(surrogates)
        ]
        # Before the data speak, half of the patients with the first surrogate are taken for cases.
        half = logit(sample.mean(surrogates[0] > 0) / 2)
        self.parameters = [parameter for surrogate in self.surrogates for parameter in surrogate.parameters]
        self.parameters += [
            Parameter(half - 0.5, half, 2, -20, 5),  # log-odds of being a case
            Parameter(0, 0, 0.3, -2, 2),  # their slope on utilization
            Parameter(1, 1, 0.5, 0, 4),  # trust in the feature score
            Parameter(half - 1, half - 1, 2, -20, 5),  # log-odds of being suspected
            Parameter(0, 0, 0.3, -2, 2),  # their slope on utilization
            Parameter(0.2, 0.2, 0.3, 0, 0.5),  # their slope on the feature score, as a share of the cases'
            Parameter(1, 1, 1, 0, 10),  # their slope on `suspicion`, which counts as much against being a case
        ]

    def fit(self) -> Classes:
        """Maximise the posterior density of the parameters."""
        start, mean, sd, lowest, highest = np.array(self.parameters).T

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient, _ = self.evaluate(values)
            return ((values - mean) ** 2 / sd**2).sum() / 2 - value, (values - mean) / sd**2 - gradient

        # On the scale of each parameter's curvature the search takes a fraction of the steps.
        start = np.clip(start, lowest, highest)
        scale = sd / np.sqrt(1 + sd**2 * self._curvature(start))

        def scaled(steps: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = loss(steps * scale)
            return value, gradient * scale

        bounds = np.c_[lowest, highest] / scale[:, None]
        options = {"maxiter": 200, "maxcor": 30, "ftol": 1e-8, "gtol": 0.1}
        best = minimize(scaled, start / scale, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return self.evaluate(best.x * scale)[2]

    def evaluate(self, values: np.ndarray) -> tuple[float, np.ndarray, Classes]:
        """Return the log likelihood of the surrogates (up to a constant), its gradient, and the classes."""
        weight, visits, score, suspicion = self.sample.weight, self.sample.visits, self.score, self.suspicion
        level, slope, trust, mid_level, mid_slope, mid_share, mid_trust = values[-7:]
        gates = np.zeros((2 if suspicion is None else 3, len(score)))
        look_alike = np.zeros(len(score)) if suspicion is None else mid_trust * suspicion
        gates[-1] = level + slope * visits + trust * score - look_alike
        if suspicion is not None:
            gates[1] = mid_level + mid_slope * visits + mid_share * trust * score + look_alike
        log_likelihood = np.zeros_like(gates)
        ends = np.cumsum([len(surrogate.parameters) for surrogate in self.surrogates])
        for surrogate, own in zip(self.surrogates, np.split(values, ends)[:-1], strict=True):
            surrogate.add_log_likelihood(own, log_likelihood)
        prior, log_gates = _normalise(gates)
        posterior, log_joint = _normalise(gates + log_likelihood)
        gradient = [part for surrogate in self.surrogates for part in surrogate.gradient(posterior * weight)]
        surprise = (posterior - prior) * weight
        case, mid = surprise[-1], surprise[1] * (suspicion is not None)
        gradient += [case.sum(), case @ visits, (case + mid_share * mid) @ score]
        gradient += [mid.sum(), mid @ visits, trust * mid @ score, 0 if suspicion is None else (mid - case) @ suspicion]
        return weight @ (log_joint - log_gates), np.array(gradient), Classes(log_likelihood, gates - log_gates)

    def _curvature(self, values: np.ndarray) -> np.ndarray:
        """Return a rough second derivative for each parameter, from the number of patients that inform it."""
        cases = self.sample.weight @ self.evaluate(values)[2].posterior()[-1]
        curvature = []
        for surrogate in self.surrogates:
            recorded = self.sample.weight @ surrogate.recorded
            mixed = recorded * (1 - recorded / self.sample.weight.sum())
            curvature += [mixed / 2, mixed / 2, mixed / 2, mixed / 2, recorded / 3, recorded / 6, recorded / 3]
            curvature += [recorded / 6, recorded / 8, recorded / 30, *recorded / 3 * surrogate.signs.var(axis=1)]
        return np.array([*curvature, cases / 3, cases / 3, cases, cases / 6, cases / 6, cases, cases / 2])


def _normalise(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the softmax of each column, and the log of its sum of exponentials."""
    largest = logs.max(axis=0)
    powers = np.exp(logs - largest)
    total = powers.sum(axis=0)
    return powers / total, largest + np.log(total)
