"""The feature score: what the columns other than the surrogates say about each patient."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from phenokit.models._numerics.ridge import log_block
from phenokit.models.phenotyper.logistic import effect_variances, fit_logistic
from phenokit.models.phenotyper.sample import FOLDS, FitSample

MOST_FEATURES = 150
_LEAST_VARIANCE = 0.05
# The prior variances of all standardised coefficients add up to at most this many squared log-odds.
_VARIANCE_BUDGET = 16.0
_CLEAR_Z = 2.5


class Score(NamedTuple):
    """Weights on the log counts of `columns`, and each sampled patient's score by weights fitted without them.

    `held_out` is adjusted for utilization: it leaves out the weighted sum of ``FitSample.trend``.
    """

    columns: np.ndarray
    weights: np.ndarray
    held_out: np.ndarray


class Screen:
    """Which features may enter the score, judged by their association with each surrogate."""

    def __init__(self, sample: FitSample, surrogates: list[np.ndarray], own: np.ndarray) -> None:
        self.sample = sample
        self.by_surrogate = sample.associations([np.log1p(count) for count in surrogates])
        self.allowed = np.isfinite(sample.spread)
        self.allowed[own] = False
        for count, z in zip(surrogates, self.by_surrogate[-1], strict=True):
            suspects = largest(z * self.allowed, MOST_FEATURES, _CLEAR_Z)
            self.allowed[suspects[_repeats(log_block(sample.counts.matrix, sample.rows, suspects), count)]] = False

    def scores(self, target: np.ndarray) -> np.ndarray:
        """Return z-scores against `target` by fold left out, for the features on which the surrogates agree.

        Through disease alone, every feature goes with codes and with mentions in one ratio. A feature far from that
        ratio goes with one of them for another reason, and keeps only the z-score that the other supports.
        """
        z = self.sample.associations([target])[:, 0]
        if self.by_surrogate.shape[1] == 2:
            codes, mentions = (self.by_surrogate * self.allowed).transpose(1, 0, 2)
            clear = np.maximum(codes - _CLEAR_Z, 0)
            ratio = ((clear * mentions).sum(axis=1) + 3) / ((clear * codes).sum(axis=1) + 3)
            ratio = np.clip(ratio, 0.01, 100)[:, None]
            expected, found, noise = ratio * np.abs(codes), np.abs(mentions), 2 * np.hypot(1, ratio)
            z = np.where(found > 1.5 * expected + noise, codes, np.where(expected > 2 * found + noise, mentions, z))
        return z * self.allowed

    def suspicion(self, membership: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return a score from the features that mark a look-alike disease, or zeros if none does.

        Among apparent cases (by `membership`) with equal feature `score`, such a feature goes with fewer codes and
        mentions. A feature of the disease itself does not.
        """
        sample, weight = self.sample, self.sample.weight * membership
        columns = largest(sample.associations([membership])[-1, 0] * self.allowed, MOST_FEATURES, 2.0)
        block = sample.features(columns)
        features = sample.adjusted(block, membership, score)
        dose = weight * sample.adjusted(np.log1p(sample.icd + sample.nlp), membership, score)
        observed, expected = np.array([dose**2, weight * (dose @ dose) / weight.sum()]) @ features**2
        z = dose @ features / np.sqrt((observed + expected) / 2 + 1e-9)
        total = block @ np.where(z < -_CLEAR_Z, -z, 0)
        return total / np.sqrt(sample.mean(total**2) + 1e-12)


def fit_score(sample: FitSample, z: np.ndarray, target: np.ndarray) -> Score:
    """Regress the probabilities `target` on the features, choosing and fitting them anew without each fold."""
    share = float(np.clip(sample.mean(target), 1e-6, 1 - 1e-6))
    information = sample.weight.sum() * share * (1 - share) / 2
    variances = np.array([effect_variances(fold) for fold in z[:FOLDS]])
    # Variances level off for strong features, so the z-score breaks ties.
    ranks = np.where(variances > _LEAST_VARIANCE, variances + 1e-3 * np.abs(z[:FOLDS]), 0)
    chosen = [largest(rank, MOST_FEATURES, 0) for rank in ranks]
    columns = np.unique(np.concatenate(chosen))
    design = np.c_[np.c_[np.ones(len(target)), sample.visits].astype(np.float32), sample.features(columns)]
    held_out, total = np.zeros(len(target)), np.zeros(design.shape[1])
    start = np.r_[logit(share), np.zeros(len(columns) + 1)]
    for fold, features, variance in zip(sample.folds, chosen, variances, strict=True):
        prior = variance[features] / information
        prior *= min(1, _VARIANCE_BUDGET / (prior.sum() + 1e-9))
        used = np.r_[0, 1, 2 + np.searchsorted(columns, features)]
        block, weight = design.take(used, axis=1), sample.weight.copy()
        weight[fold] = 0
        start[used], _ = fit_logistic(block, target, weight, np.r_[1e-3, 1, 1 / prior], start[used], tolerance=0.5)
        held_out[fold] = block[fold, 2:] @ start[used[2:]]
        total[used] += start[used]
    return Score(columns, total[2:] / FOLDS / sample.spread[columns], held_out)


def largest(values: np.ndarray, most: int, above: float) -> np.ndarray:
    """Return the positions of at most `most` of the largest values above a bound."""
    places = np.flatnonzero(values > above)
    return places[np.argsort(-values[places], kind="stable")[:most]]


def _repeats(logs: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Mark the columns that count the surrogate's own events again, as a phecode's parent or its ICD codes do."""
    excess = logs - np.log1p(count)[:, None]
    same, recorded, present = np.abs(excess) < 1e-4, count > 0, logs > 0
    parent = ((excess[recorded] > -1e-4).mean(axis=0) > 0.99) & (same[recorded].mean(axis=0) > 0.1)
    within = (excess > 1e-4).sum(axis=0) < 0.01 * present.sum(axis=0)
    # Where most patients have the surrogate, any yes-or-no column lies within it, so more is needed to tell.
    often_same = ((same & present).sum(axis=0) > 0.3 * present.sum(axis=0)) & (logs.max(axis=0) > 1)
    return parent | (within & (often_same | (recorded.mean() < 0.75)))
