"""Writing the model's posterior as a scorecard, which is additive, rises with each count, and is quick to apply."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from phenokit.models.phenotyper.form import FORM, TERMS
from phenokit.models.phenotyper.logistic import fit_logistic
from phenokit.models.phenotyper.mixture import MixtureFit
from phenokit.models.phenotyper.sample import DEMOGRAPHICS, Sample
from phenokit.models.scorecard.card import BASELINE, TOTAL, UTILIZATION, Scorecard

# A patient's codes, mentions and features go together in ways that no model holds. Averaging over an error in the
# log-odds with a standard deviation of 1.2 shrinks them by this factor.
ATTENUATION = 0.8
# A scorecard scales counts by this power of utilization. A first count is hardly discounted and later ones by the
# square root; this lies between.
DISCOUNT = 0.25
# Every count adds at least this slope, so that more counts rank higher even beyond those that the fit saw.
_LEAST_SLOPE = 0.05
# Priors on the scorecard's coefficients that only settle those on which the sample is silent.
_VAGUE_SD = 10.0


def project(sample: Sample, columns: np.ndarray, fit: MixtureFit, ceiling: float) -> Scorecard:
    """Return the scorecard that is closest to the posterior in Kullback-Leibler divergence.

    The features' score for a case counts in favour, and their score for a work-up against.
    """
    scaling = np.array([DISCOUNT, sample.centre])
    basis = FORM.basis(sample.icd, sample.nlp, sample.utilization, scaling)
    signed = fit.weights * [[-1], [1]]
    design = np.c_[basis, sample.logs(columns) @ signed.T, sample.covariates[:, DEMOGRAPHICS]]
    lowest = np.r_[np.zeros(TERMS + len(signed)), np.full(len(sample.demographics), -np.inf)]
    lowest[[BASELINE, UTILIZATION]] = -np.inf
    coefficients = fit_logistic(
        design,
        _attenuated(sample, fit.log_odds),
        sample.weight,
        np.full(len(lowest), _VAGUE_SD),
        offset=_LEAST_SLOPE * basis[:, TOTAL],
        lowest=lowest,
    ).coefficients
    terms, of_scores, of_demographics = np.split(coefficients, [TERMS, TERMS + len(signed)])
    terms[TOTAL] += _LEAST_SLOPE
    weights = np.r_[of_scores @ signed, of_demographics]
    return Scorecard(FORM, terms, scaling, np.r_[columns, sample.demographics], weights, ceiling)


def _attenuated(sample: Sample, log_odds: np.ndarray) -> np.ndarray:
    """Return less extreme probabilities with the same mean."""
    prevalence, shrunk = sample.mean(expit(log_odds)), ATTENUATION * log_odds
    reach = np.abs(log_odds).max() + 1
    return expit(shrunk + brentq(lambda shift: sample.mean(expit(shrunk + shift)) - prevalence, -reach, reach))
