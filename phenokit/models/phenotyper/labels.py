"""Correcting a label-free scorecard with known labels."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from phenokit.models._numerics.ridge import log_block
from phenokit.models.phenotyper.form import FORM, ICD, NLP, TERMS
from phenokit.models.phenotyper.logistic import effect_variances, fit_logistic, shift_to
from phenokit.models.phenotyper.sample import FitSample, draw
from phenokit.models.phenotyper.score import MOST_FEATURES, Screen, largest
from phenokit.models.scorecard.card import BASELINE, TOTAL, UTILIZATION, Scorecard

# How far the label-free fit may be off, as multiples of the priors below. Labels weigh these by their evidence.
_DISTRUSTS = (0.2, 1.0, 2.5, 5.0)


def correct(card: Scorecard, screen: Screen, k: int, labels: np.ndarray, seed: int | None) -> Scorecard:
    """Return the logistic regression of `labels` on the counts, under a prior that is centred on `card`.

    It conditions on the counts, so charts may have been chosen for review by their counts or probabilities.
    """
    counts = screen.sample.counts
    known = draw(counts, k, np.flatnonzero(~np.isnan(labels) & counts.eligible(k)), seed)
    truth = labels[known.rows]
    _, fitted = _regress(card, screen.sample, known, truth, np.zeros(len(card.columns)))
    # What that leaves unexplained may point to features that the label-free fit missed or misjudged.
    z = known.associations([truth - fitted])[-1, 0] * screen.allowed
    # Residuals of few labels are skewed, so chance gives larger z-scores than a normal would; they are discounted.
    missed = effect_variances(z / 1.3) / 2 / max(fitted @ (1 - fitted), 1)
    columns = np.union1d(card.columns, largest(missed, MOST_FEATURES, 1e-3))
    weights = np.zeros(len(columns))
    weights[np.searchsorted(columns, card.columns)] = card.weights
    return _regress(replace(card, columns=columns, weights=weights), screen.sample, known, truth, missed[columns])[0]


def _regress(
    card: Scorecard, sample: FitSample, known: FitSample, truth: np.ndarray, missed: np.ndarray
) -> tuple[Scorecard, np.ndarray]:
    """Return the corrected card and its probabilities for `known`. `missed` widens standardised weights' priors."""
    terms = FORM.basis(known.icd, known.nlp, known.counts.utilization[known.rows], card.scaling)
    design = np.c_[terms, log_block(known.counts.matrix, known.rows, card.columns)]
    current = np.r_[card.terms, card.weights]
    directions, sds = _directions(card, sample)
    moves, offset = design @ directions.T, design @ current
    fits = []
    for distrust in _DISTRUSTS:
        variances = (distrust * sds) ** 2 + 1e-12
        variances[len(sds) - len(missed) :] += missed / sample.spread[card.columns] ** 2
        fits.append(fit_logistic(moves, truth, known.weight, 1 / variances, np.zeros(len(sds)), offset))
    evidence = np.array([fit[1] for fit in fits])
    best = (
        current + np.average([fit[0] for fit in fits], axis=0, weights=np.exp(evidence - evidence.max())) @ directions
    )
    fitted = expit(design @ best)
    # The terms stay monotone, which moves the log-odds, so their level is set once more.
    best[BASELINE + 1 : TERMS] = np.maximum(best[BASELINE + 1 : TERMS], 0)
    best[BASELINE] += shift_to(float(known.mean(fitted)), design @ best, known.weight)
    return replace(card, terms=best[:TERMS], weights=best[TERMS:]), fitted


def _directions(card: Scorecard, sample: FitSample) -> tuple[np.ndarray, np.ndarray]:
    """Return the ways in which a label-free fit errs, as changes to its coefficients, and their usual sizes."""
    current = np.r_[card.terms, card.weights]
    unit = np.eye(len(current))
    # A change of weight comes with the changes that keep the mean patient's log-odds at every utilization.
    mean, slope = sample.trend[card.columns].T
    unit[TERMS:, BASELINE], unit[TERMS:, UTILIZATION] = (slope * sample.centre - mean), slope
    codes, mentions = unit[ICD].sum(axis=0), unit[NLP].sum(axis=0)
    broad = [
        (unit[BASELINE], 0.8),
        (current, 0.2),
        *((current[part] @ unit[part], 0.2) for part in (ICD, NLP, slice(TERMS, None))),
        *((view, 0.2) for view in (codes, mentions, unit[TOTAL])),
        (unit[UTILIZATION] + sample.centre * unit[BASELINE], 0.2),
    ]
    spread = sample.spread[card.columns]
    typical = np.linalg.norm(card.weights * spread) / np.sqrt(max(len(spread), 1))
    singles = 0.45 * (np.abs(card.weights) + typical / spread)
    return np.r_[[way for way, _ in broad], unit[TERMS:]], np.r_[[size for _, size in broad], singles]
