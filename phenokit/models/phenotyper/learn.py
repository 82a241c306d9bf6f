"""Learning one phenotype's scorecard without labels."""

import numpy as np
from scipy.special import expit

from phenokit.models.base import FEWEST_PATIENTS, Unfittable
from phenokit.models.counts import Counts
from phenokit.models.phenotyper.distil import distil
from phenokit.models.phenotyper.latent import LatentModel
from phenokit.models.phenotyper.logistic import shift_to
from phenokit.models.phenotyper.sample import FitSample, draw
from phenokit.models.phenotyper.score import Screen, fit_score
from phenokit.models.scorecard.card import Scorecard

# At this z-score of agreement between the codes and the other views, the fit and ICD + NLP weigh the same.
_HALF_TRUST_Z = 7.0
# Three views with correlation r carry 1 / (1 + 2r) of the evidence of independent ones, and the fit hides half of r.
_DEPENDENCE = 4.0
# At this share of clear cases, there can be as many borderline ones again.
_AS_MANY_BORDERLINE = 0.07
# Below this share of apparent cases work-ups can outnumber mild cases, and severity would let them pass for cases.
_COMMON = 0.25
# The mean probability of a fit's own cases, at which it stands by itself, and at which it gives way to the count.
_FULL_CASE_PROBABILITY, _LEAST_CASE_PROBABILITY = 0.8, 0.4


def screen_phenotype(counts: Counts, k: int, seed: int | None) -> tuple[Screen, list[np.ndarray]]:
    """Draw the sample for phenotype `k`. Return its screen and the surrogates that vary, the codes first."""
    rows = np.flatnonzero(counts.eligible(k))
    recorded = np.count_nonzero((counts.icd(k) + counts.nlp(k))[rows])
    if recorded < FEWEST_PATIENTS:
        raise Unfittable(f"too few patients with a code or mention ({recorded}; at least {FEWEST_PATIENTS} are needed)")
    sample = draw(counts, k, rows, seed)
    varying = [count for count in (sample.icd, sample.nlp) if np.ptp(count)]
    if not varying:
        raise Unfittable("no variation in its counts")
    # A surrogate that almost nobody has teaches nothing alone, but still counts through the sum of the two.
    usable = [count for count in varying if np.count_nonzero(count != np.median(count)) >= FEWEST_PATIENTS]
    usable = usable or [sample.icd + sample.nlp]
    return Screen(sample, usable, np.concatenate(counts.own_columns(k))), usable


def learn(screen: Screen, surrogates: list[np.ndarray]) -> Scorecard:
    """Let the codes teach the features, then all views teach them again, and write the result as a scorecard."""
    sample = screen.sample
    target = _first_target(sample, surrogates[0])
    score = fit_score(sample, screen.scores(target), target)
    apparent = LatentModel(sample, surrogates, score.held_out).fit().posterior()[-1]
    common = bool(sample.mean(apparent) > _COMMON)
    suspicion = screen.suspicion(apparent, score.held_out)
    teacher = LatentModel(sample, surrogates, score.held_out, suspicion, severity=common).fit()
    clear = teacher.posterior()[-1]
    # Features are chosen on the surrogates' word alone, or chance associations would confirm themselves.
    score = fit_score(sample, screen.scores(teacher.surrogate_posterior(sample)), clear)
    log_odds = LatentModel(sample, surrogates, score.held_out).fit().log_odds()
    found = sample.mean(expit(log_odds))
    if common:
        # Independent views leave out mild cases, which severity counts. But with it a rule-out code can pass for a mild
        # case, so patients are ranked by both.
        with_severity = LatentModel(sample, surrogates, score.held_out, severity=True).fit().log_odds()
        found = np.maximum(sample.mean(expit(with_severity)), sample.mean(clear))
        log_odds = (log_odds + with_severity) / 2
    prevalence = _prevalence(float(found), float(sample.mean(clear)))
    views = np.column_stack([*np.log1p(surrogates), score.held_out])
    target, shrinkage = _calibrated(sample, log_odds, views, prevalence), _shrinkage(sample, views)
    return distil(sample, score, log_odds, _anchored(sample, target, surrogates[0], shrinkage), shrinkage)


def _first_target(sample: FitSample, count: np.ndarray) -> np.ndarray:
    """Grade patients from 0 to 1 by their count for their utilization, with little credit for a stray code."""
    rate = np.log1p(count * np.exp(-sample.visits / 2))
    low, high = np.quantile(rate, 0.1), np.quantile(rate[rate > rate.min()], 0.9) if np.ptp(rate) else 0
    return np.clip((rate - low) / max(high - low, 1e-9), 0, 1) ** 2


def _prevalence(found: float, clear: float) -> float:
    """Return the share of cases, from the share `found` by two classes and the `clear` ones among three.

    Two classes take in the borderline patients. Mild cases come in proportion to clear ones and work-ups do not, so
    the rarer the disease, the fewer of the borderline count.
    """
    return min(found, clear * (1 + clear / _AS_MANY_BORDERLINE))


def _calibrated(sample: FitSample, log_odds: np.ndarray, views: np.ndarray, prevalence: float) -> np.ndarray:
    """Return probabilities with the mean `prevalence` that allow for dependence between the views."""
    correlations = []
    for membership in (expit(log_odds), expit(-log_odds)):
        within = sample.adjusted(views, membership)
        covariance = (within.T * (sample.weight * membership)) @ within
        spreads = np.sqrt(covariance.diagonal() + 1e-9)
        correlations.append((covariance / np.outer(spreads, spreads))[np.triu_indices(len(spreads), 1)].mean())
    tempered = log_odds / (1 + _DEPENDENCE * max(np.mean(correlations), 0))
    return expit(tempered + shift_to(prevalence, tempered, sample.weight))


def _anchored(sample: FitSample, target: np.ndarray, count: np.ndarray, shrinkage: float) -> np.ndarray:
    """Move `target` toward the rule that two codes make a case, as far as the data leave the classes undecided.

    With no second view, one class with many stray codes fits about as well as two classes do. Such a fit is sure of
    nobody, and taken at its word it would call no case.
    """
    case_probability = sample.mean(target**2) / sample.mean(target)
    share = max(2 * shrinkage - 1, 0) * np.clip(
        (_FULL_CASE_PROBABILITY - case_probability) / (_FULL_CASE_PROBABILITY - _LEAST_CASE_PROBABILITY), 0, 1
    )
    return (1 - share) * target + share * _by_count(sample, np.ceil(count)) if share else target


def _by_count(sample: FitSample, count: np.ndarray) -> np.ndarray:
    """Return 0.14, 0.57 and 0.82 for one, two and three codes, or less where stray codes explain as many.

    Strays are taken to thin out from each count to the next as patients do from no code to one.
    """
    rule, none, one = count**3 / (count**3 + 6), sample.mean(count == 0), sample.mean(count == 1)
    if one >= none:
        return rule
    values, value_of = np.unique(count, return_inverse=True)
    at_least = np.bincount(value_of, sample.weight)[::-1].cumsum()[::-1] / sample.weight.sum()
    strays = none * (one / none) ** values / (1 - one / none)
    return np.clip(1 - strays / at_least, 0, None)[value_of].clip(None, rule)


def _shrinkage(sample: FitSample, views: np.ndarray) -> float:
    """Return how far to fall back on ICD + NLP: 1 if no other view bears the codes out, less the more they agree."""
    first, *others = sample.adjusted(views).T
    products = [sample.weight * first * other for other in others]
    agreement = sum(max(product.sum(), 0) ** 2 / (product @ product + 1e-12) for product in products)
    return 1 / (1 + agreement / _HALF_TRUST_Z**2)
