"""Writing the latent class model's log-odds as a scorecard, which is monotone, additive and quick to apply."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from phenokit.models.base import Unfittable
from phenokit.models.phenotyper.form import FORM, ICD, NLP, TERMS
from phenokit.models.phenotyper.logistic import fit_logistic
from phenokit.models.phenotyper.sample import FitSample
from phenokit.models.phenotyper.score import Score
from phenokit.models.scorecard.card import BASELINE, TOTAL, UTILIZATION, Scorecard

_POWERS = (0.0, 0.2, 0.4, 0.6, 0.8)
_CAUTIOUS_POWER = 0.25
_SMOOTHING = 10.0
_LEAST_CONTRAST = 0.02


def distil(sample: FitSample, score: Score, log_odds: np.ndarray, target: np.ndarray, shrinkage: float) -> Scorecard:
    """Return a scorecard that ranks patients as `log_odds` does, and is calibrated to the probabilities `target`.

    By the share `shrinkage`, the surrogates' curves give way to one slope on their sum.
    """
    utilization = sample.counts.utilization[sample.rows]
    # Between least squares on the log-odds, which ranks the tails well, and on the probabilities.
    closeness = (expit(log_odds) * expit(-log_odds) + 1e-6) ** 0.3
    weight = sample.weight * closeness / sample.mean(closeness)
    mean, slope = score.weights @ sample.trend[score.columns]
    # Features keep their adjustment for utilization, unless that would let visits alone raise a probability.
    features = score.held_out + min(slope, 0) * sample.visits

    def design_at(power: float) -> np.ndarray:
        return np.c_[FORM.basis(sample.icd, sample.nlp, utilization, np.array([power, sample.centre])), features]

    flexible, simple = np.arange(TOTAL, TERMS + 1), np.array([TOTAL, TERMS])
    best = min(_POWERS, key=lambda power: _nonnegative(design_at(power), flexible, log_odds, weight)[1])
    power = (1 - shrinkage) * best + shrinkage * _CAUTIOUS_POWER
    design = design_at(power)
    coefficients = shrinkage * _nonnegative(design, simple, log_odds, weight)[0]
    coefficients += (1 - shrinkage) * _nonnegative(design, flexible, log_odds, weight)[0]
    # The sum keeps some weight, so that more counts rank higher even where the fit saw none.
    coefficients[TOTAL] = max(coefficients[TOTAL], 0.05)

    raw = design @ coefficients
    ranking = np.c_[np.ones(len(raw)), raw - sample.mean(raw)]
    (level, stretch), _ = fit_logistic(ranking, target, sample.weight, np.full(2, 1e-3), np.zeros(2))
    if not (stretch > 0 and np.ptp(expit(ranking @ [level, stretch])) > _LEAST_CONTRAST):
        raise Unfittable("a collapsed mixture: its counts show no two groups of patients")
    terms, trust = stretch * coefficients[:TERMS], stretch * coefficients[TERMS]
    terms[BASELINE] = level - stretch * sample.mean(raw) + trust * (max(slope, 0) * sample.centre - mean)
    terms[UTILIZATION] = trust * max(slope, 0)
    return Scorecard(FORM, terms, np.array([power, sample.centre]), score.columns, trust * score.weights)


def _nonnegative(
    design: np.ndarray, used: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, float]:
    """Fit the columns `used` by least squares with no negative coefficient and smooth curves; also return the loss."""
    centred = design[:, used] - weight @ design[:, used] / weight.sum()
    steps = np.eye(TERMS + 1)[:, used]
    bends = np.r_[np.diff(steps[ICD], axis=0), np.diff(steps[NLP], axis=0)]
    gram, cross = (centred.T * weight) @ centred + _SMOOTHING * bends.T @ bends, (weight * target) @ centred
    root = np.linalg.cholesky(gram + (1e-9 * gram.trace() + 1e-6) * np.eye(len(gram)))
    coefficients = nnls(root.T, np.linalg.solve(root, cross), maxiter=1000)[0]
    return steps @ coefficients, -coefficients @ cross
