"""A fitted phenotype: log-odds that add up one term per surrogate, utilization and feature."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from phenokit.models._numerics.ridge import log_dot
from phenokit.models.counts import Counts

KNOTS = np.log1p([0, 0.5, 1, 2, 4, 8, 16, 32, np.inf])
# Positions in `Scorecard.terms` and in the columns of `basis`.
BASELINE, UTILIZATION, TOTAL = 0, 1, 2
ICD, NLP = slice(3, 2 + len(KNOTS)), slice(2 + len(KNOTS), 1 + 2 * len(KNOTS))
TERMS = NLP.stop
NO_EVIDENCE = 0.01
_MOST_LOG_ODDS = 30.0


def basis(icd: np.ndarray, nlp: np.ndarray, utilization: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """Return the columns that `Scorecard.terms` multiplies.

    Counts are first scaled to a typical patient's utilization: `scaling` holds the power and the mean of
    log(1 + utilization). All columns but the baseline get coefficients of 0 or more, so a code or mention never lowers
    a probability and a visit never raises one.
    """
    (power, centre), visits = scaling, np.log1p(utilization)
    codes, mentions, both = np.log1p(np.array([icd, nlp, icd + nlp]) * np.exp(power * (centre - visits)))
    ramps = [np.clip(rate, KNOTS[:-1, None], KNOTS[1:, None]) - KNOTS[:-1, None] for rate in (codes, mentions)]
    return np.vstack([np.ones(len(icd)), -visits, both, *ramps]).T


@dataclass(frozen=True)
class Scorecard:
    """Coefficients of `basis` with its `scaling`, and `weights` on the log counts of the features `columns`."""

    terms: np.ndarray
    scaling: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    def log_odds(self, counts: Counts, k: int, rows: np.ndarray) -> np.ndarray:
        """Return the log-odds of `rows` for phenotype `k`."""
        icd, nlp, utilization = counts.icd(k)[rows], counts.nlp(k)[rows], counts.utilization[rows]
        features = log_dot(counts.matrix, rows, self.columns, self.weights[:, None])[:, 0]
        log_odds = self.terms[BASELINE] - self.terms[UTILIZATION] * np.log1p(utilization)
        seen = icd + nlp > 0
        log_odds[seen] = basis(icd[seen], nlp[seen], utilization[seen], self.scaling) @ self.terms
        # Where the disease is common, or all in the fit had the code, the baseline is too high for an empty record.
        log_odds[~seen & (features <= 0)] -= max(self.terms[BASELINE] - logit(NO_EVIDENCE), 0)
        return log_odds + features

    def probabilities(self, counts: Counts, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that can have phenotype `k`, and their probabilities."""
        rows = np.flatnonzero(counts.eligible(k))
        return rows, expit(np.minimum(self.log_odds(counts, k, rows), _MOST_LOG_ODDS))
