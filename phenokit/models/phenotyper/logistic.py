"""Logistic regression with Gaussian priors, lower bounds, and targets that may be probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import expit

_MOST_STEPS = 50
_LEAST_GAIN = 1e-4


class LogisticFit(NamedTuple):
    """The most probable coefficients, and Laplace's approximation to the log marginal likelihood."""

    coefficients: np.ndarray
    log_evidence: float


def softplus(values: np.ndarray) -> np.ndarray:
    """Return log(1 + exp(values)), several times faster than ``numpy.logaddexp``."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def fit_logistic(
    design: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    prior_sd: np.ndarray,
    *,
    offset: np.ndarray | float = 0.0,
    lowest: np.ndarray | float = -np.inf,
) -> LogisticFit:
    """Regress `target` on `design` by Newton's method, with independent priors around 0 and bounds of 0 or less."""
    precision = prior_sd**-2.0

    def loss_at(coefficients: np.ndarray) -> float:
        log_odds = offset + design @ coefficients
        return float(weight @ (softplus(log_odds) - target * log_odds) + precision @ coefficients**2 / 2)

    coefficients = np.zeros(design.shape[1])
    loss = loss_at(coefficients)
    for _ in range(_MOST_STEPS):
        fitted = expit(offset + design @ coefficients)
        gradient = (weight * (target - fitted)) @ design - precision * coefficients
        root = np.linalg.cholesky((design.T * (weight * fitted * (1 - fitted))) @ design + np.diag(precision))
        step = lsq_linear(root.T, np.linalg.solve(root, gradient), (lowest - coefficients, np.inf), "bvls").x
        while (new_loss := loss_at(coefficients + step)) > loss + _LEAST_GAIN:
            step /= 2
        coefficients, loss, gain = np.maximum(coefficients + step, lowest), new_loss, loss - new_loss
        if gain < _LEAST_GAIN:
            break
    return LogisticFit(coefficients, -loss - np.log(root.diagonal() * prior_sd).sum())
