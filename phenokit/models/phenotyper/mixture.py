"""The latent class model: covariates and features predict a patient's class, and the class produces the surrogates.

A surrogate's count is a run of trials: one for having any, then one for each further count until the first failure.
That is a hurdle geometric distribution. The features' own distribution is never modelled, so a cluster that only they
show cannot take the disease's place.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from phenokit.models.phenotyper import priors
from phenokit.models.phenotyper.priors import Term
from phenokit.models.phenotyper.sample import DEMOGRAPHICS, INTERCEPT, VISITS, Sample
from phenokit.models.phenotyper.screen import Features

# A floor on 1 - share keeps the log-odds of having a surrogate finite in a data mart.
_MOST_SHARE = 0.999
# Roughly what a patient with the anchor tells of a log-odds. It sets the scale of the search, and not its result.
_INFORMATION = 0.15
# The search ends within about a fiftieth of a posterior standard deviation.
_SEARCH = {"gtol": 0.02, "ftol": 1e-10, "maxcor": 20}


@dataclass(frozen=True)
class Equation:
    """Log-odds by class and patient, as a sum of `terms`.

    Attributes
    ----------
    classes : array of shape (3, terms)
    covariates : array of shape (terms, patients)
    """

    terms: list[Term]
    classes: np.ndarray
    covariates: np.ndarray

    @classmethod
    def of(cls, terms: list[Term], covariates: dict[str, np.ndarray], rows: np.ndarray | slice) -> "Equation":
        """Return the equation for the patients in `rows`, without the terms whose covariate the table lacks."""
        terms = [term for term in terms if term.covariate in covariates]
        classes = np.array([term.classes for term in terms]).T
        return cls(terms, classes, np.array([covariates[term.covariate][rows] for term in terms]))

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        """Return the log-odds, of shape (3, patients), at one value for each term."""
        return (self.classes * values) @ self.covariates

    def gradient(self, by_log_odds: np.ndarray) -> np.ndarray:
        """Turn a gradient with respect to the log-odds into one with respect to the terms."""
        return ((by_log_odds @ self.covariates.T) * self.classes).sum(axis=0)


class Trials(NamedTuple):
    """The patients in `rows` had `successes` in `trials` attempts, each with the log-odds of `equation`."""

    equation: Equation
    rows: np.ndarray | slice
    successes: np.ndarray
    trials: np.ndarray | float


class MixtureFit(NamedTuple):
    """A fitted model.

    Attributes
    ----------
    log_odds : array of shape (patients,)
        The posterior log-odds of being a case.
    mean_class : array of shape (patients,)
        The posterior mean of the class, counting 0 for no disease, 1 for a work-up and 2 for a case.
    weights : array of shape (2, features)
        The weights on log(1 + count) in the log-odds of a work-up, and of a case.
    """

    log_odds: np.ndarray
    mean_class: np.ndarray
    weights: np.ndarray


class LatentClassModel:
    """The posterior density of one phenotype's parameters.

    Parameters
    ----------
    sample : Sample
    surrogates : list of arrays of shape (patients,)
        The counts, the anchor first.
    features : Features
    """

    def __init__(self, sample: Sample, surrogates: list[np.ndarray], features: Features) -> None:
        self.weight, self.features = sample.weight, features
        # Each feature enters as its excess over what the covariates predict, so the priors on those mean what they say.
        self.design = sample.adjusted(sample.logs(features.columns) * features.unit)
        severity = self.design @ features.relevance**2
        covariates = {
            "one": sample.covariates[:, INTERCEPT],
            "visits": sample.covariates[:, VISITS],
            "severity": severity / (np.sqrt(sample.mean(severity**2)) or 1),
            "codes": np.log1p(surrogates[0]),
            **dict(
                zip(sample.counts.columns.names[sample.demographics], sample.covariates[:, DEMOGRAPHICS].T, strict=True)
            ),
        }
        shares = [min(float(sample.mean(count > 0)), _MOST_SHARE) for count in surrogates]
        self.class_equation = Equation.of(priors.class_terms(shares[0]), covariates, slice(None))
        self.observations: list[Trials] = []
        for count, share in zip(surrogates, shares, strict=True):
            anchor, rows = count is surrogates[0], np.flatnonzero(count > 0)
            further = np.maximum(count[rows] - 1, 0)
            first_terms = priors.first_count_terms(share, anchor=anchor, alone=len(surrogates) == 1)
            further_terms = priors.further_count_terms(
                np.average(further, weights=self.weight[rows]), shares[0], anchor=anchor
            )
            self.observations += [
                Trials(Equation.of(first_terms, covariates, slice(None)), slice(None), (count > 0) * 1.0, 1.0),
                Trials(Equation.of(further_terms, covariates, rows), rows, further, further + 1),
            ]
        self.anchored = float(self.weight @ (surrogates[0] > 0))

        equations = [self.class_equation, *(trials.equation for trials in self.observations)]
        self.terms = [term for equation in equations for term in equation.terms]
        self.ends = np.cumsum([len(equation.terms) for equation in equations])

    def fit(self) -> MixtureFit:
        """Maximise the posterior density, starting from the priors."""
        mean, sd, lowest = self.prior()
        # On the scale of each parameter's rough posterior spread, the search takes a fraction of the steps.
        spread = np.r_[np.ones(len(self.terms)), np.tile(self.design.std(axis=0), 2)]
        scale = 1 / np.sqrt(sd**-2 + _INFORMATION * self.anchored * spread**2)

        def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
            values = steps * scale
            log_likelihood, gradient, _ = self.evaluate(values)
            distance = (values - mean) / sd
            return distance @ distance / 2 - log_likelihood, (distance / sd - gradient) * scale

        start = np.r_[mean[: len(self.terms)], self._first_weights().ravel()]
        best = minimize(
            loss, start / scale, jac=True, method="L-BFGS-B", bounds=Bounds(lowest / scale), options=_SEARCH
        )
        values = best.x * scale
        none, work_up, case = log_joint = self.evaluate(values)[2]
        mean_class = np.arange(3) @ _softmax(log_joint)[0]
        return MixtureFit(case - np.logaddexp(none, work_up), mean_class, self._split(values)[1] * self.features.unit)

    def prior(self) -> np.ndarray:
        """Return the prior mean, standard deviation and lower bound of the terms, and then of the weights."""
        kept_say = np.sqrt(priors.PATIENTS_AGAINST_PRIORS / (priors.PATIENTS_AGAINST_PRIORS + self.anchored))
        weight_sds = np.tile(priors.WEIGHT_SD * self.features.relevance, 2)
        of_terms = [(term.mean, term.sd * kept_say, term.lowest) for term in self.terms]
        return np.array([*of_terms, *((0, sd, 0) for sd in weight_sds)]).T

    def evaluate(self, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the log likelihood, its gradient, and the log of P(class, surrogates), of shape (3, patients)."""
        (of_class, *of_trials), weights = self._split(values)
        log_class = self._log_class(of_class, weights)
        log_joint, surprises = log_class.copy(), []
        for (equation, rows, successes, trials), own in zip(self.observations, of_trials, strict=True):
            log_odds = equation.log_odds(own)
            one_plus_odds = 1 + np.exp(log_odds)
            log_joint[:, rows] += successes * log_odds - trials * np.log(one_plus_odds)
            surprises.append(successes - trials + trials / one_plus_odds)
        posterior, log_likelihood = _softmax(log_joint)

        membership = posterior * self.weight
        by_class = membership - np.exp(log_class) * self.weight
        gradient = [self.class_equation.gradient(by_class)]
        for (equation, rows, *_), surprise in zip(self.observations, surprises, strict=True):
            gradient.append(equation.gradient(membership[:, rows] * surprise))
        gradient.append((by_class[1:] @ self.design).ravel())
        return float(self.weight @ log_likelihood), np.concatenate(gradient), log_joint

    def _log_class(self, of_class: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the log probability of each class before the surrogates are seen, of shape (3, patients)."""
        log_odds = self.class_equation.log_odds(of_class)
        log_odds[1:] += weights @ self.design.T
        return log_odds - _softmax(log_odds)[1]

    def _split(self, values: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the values of each equation's terms, and the weights, of shape (2, features)."""
        *of_equations, weights = np.split(values, self.ends)
        return of_equations, weights.reshape(2, -1)

    def _first_weights(self) -> np.ndarray:
        """Return a start at which features point more to a case than to a work-up, so that the two cannot swap."""
        weights = priors.WEIGHT_SD * self.features.relevance
        spread = np.sqrt(self.weight @ (self.design @ weights) ** 2 / self.weight.sum())
        return np.outer([0.5, 1], weights) / max(spread, 1)


def _softmax(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the softmax of each column, and the log of its sum of exponentials."""
    largest = logs.max(axis=0)
    powers = np.exp(logs - largest)
    total = powers.sum(axis=0)
    return powers / total, largest + np.log(total)
