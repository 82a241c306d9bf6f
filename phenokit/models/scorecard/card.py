"""A fitted phenotype: log-odds that add up one term per surrogate, utilization and feature."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logit

from phenokit.core.formats import Format
from phenokit.models.counts import Counts
from phenokit.models.store import Stored, adding

# Positions in `Scorecard.terms` and in the columns of `ScorecardForm.basis`. The two curves follow them.
BASELINE, UTILIZATION, TOTAL = 0, 1, 2
# From this many codes and mentions on, `ScorecardForm.most_against` applies.
_REPEATED = 2


@dataclass(frozen=True)
class ScorecardForm(Stored):
    """The constants that a model's scorecards share.

    Attributes
    ----------
    knots : array
        Where the piecewise linear curve of each surrogate bends, on the scale of log(1 + count).
    no_evidence : float
        The highest baseline probability of a record with no code, mention or feature in favour. Only the models
        of phenokit 0.1 set it below 1.
    most_log_odds : float
        The cap that keeps a probability below 1.
    least_ratio : float
        The floor on a measured value over the typical one. It keeps a 0 among huge values from a log of -inf.
    most_against : float
        The most that all features together take from the log-odds of a patient with repeated codes or mentions.
    """

    format = Format("phenokit.scorecard_form", migrations=(adding(most_against=np.inf),))

    knots: np.ndarray
    no_evidence: float
    most_log_odds: float
    least_ratio: float
    most_against: float

    @property
    def icd(self) -> slice:
        """The positions of the code count's curve."""
        return slice(TOTAL + 1, TOTAL + len(self.knots))

    @property
    def nlp(self) -> slice:
        """The positions of the mention count's curve."""
        return slice(self.icd.stop, self.icd.stop + len(self.knots) - 1)

    def basis(self, icd: np.ndarray, nlp: np.ndarray, utilization: np.ndarray, scaling: np.ndarray) -> np.ndarray:
        """Return the columns that `Scorecard.terms` multiplies.

        Counts are first scaled to a typical patient's utilization: `scaling` holds the power and the mean of
        log(1 + utilization). The columns of counts get coefficients of 0 or more, so a code or mention never lowers a
        probability.
        """
        (power, centre), visits = scaling, np.log1p(utilization)
        codes, mentions, both = np.log1p(np.array([icd, nlp, icd + nlp]) * np.exp(power * (centre - visits)))
        starts, ends = self.knots[:-1, None], self.knots[1:, None]
        ramps = [np.clip(rate, starts, ends) - starts for rate in (codes, mentions)]
        return np.vstack([np.ones(len(icd)), -visits, both, *ramps]).T


@dataclass(frozen=True)
class Scorecard:
    """Coefficients of the `form`'s basis with its `scaling`, and `weights` on the log counts of some `columns`.

    A patient with no code or mention has log-odds of at most `ceiling`.
    """

    form: ScorecardForm
    terms: np.ndarray
    scaling: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    ceiling: float

    def log_odds(self, counts: Counts, logs: sparse.csc_array, k: int) -> np.ndarray:
        """Return every patient's log-odds of phenotype `k`. `logs` is `logs_by_column` of the counts."""
        icd, nlp, utilization = counts.icd(k), counts.nlp(k), counts.utilization
        features = logs[:, self.columns] @ self.weights
        log_odds = self.terms[BASELINE] - self.terms[UTILIZATION] * np.log1p(utilization) + features
        log_odds[features <= 0] -= max(self.terms[BASELINE] - logit(self.form.no_evidence), 0)
        log_odds = np.minimum(log_odds, self.ceiling)

        recorded = np.flatnonzero(icd + nlp > 0)
        icd, nlp = icd[recorded], nlp[recorded]
        least = np.where(icd + nlp >= _REPEATED, -self.form.most_against, -np.inf)
        basis = self.form.basis(icd, nlp, utilization[recorded], self.scaling)
        log_odds[recorded] = basis @ self.terms + np.maximum(features[recorded], least)
        return np.minimum(log_odds, self.form.most_log_odds)


def logs_by_column(counts: Counts) -> sparse.csc_array:
    """Return log(1 + count), laid out so that a scorecard reads only its own columns."""
    logs = counts.matrix.tocsc()
    np.log1p(logs.data, out=logs.data)
    return logs
