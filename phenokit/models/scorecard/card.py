"""A fitted phenotype: log-odds that add up one term per surrogate, utilization and feature."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from phenokit.core.formats import Format
from phenokit.models._numerics.ridge import log_dot
from phenokit.models.counts import Counts
from phenokit.models.store import Stored

# Positions in `Scorecard.terms` and in the columns of `ScorecardForm.basis`. The two curves follow them.
BASELINE, UTILIZATION, TOTAL = 0, 1, 2


@dataclass(frozen=True)
class ScorecardForm(Stored):
    """The constants that a model's scorecards share.

    Attributes
    ----------
    knots : array
        Where the piecewise linear curve of each surrogate bends, on the scale of log(1 + count).
    no_evidence : float
        The highest baseline probability of a record with no code, mention or feature in favour.
    most_log_odds : float
        The cap that keeps a probability below 1.
    least_ratio : float
        The floor on a measured value over the typical one. It keeps a 0 among huge values from a log of -inf.
    """

    format = Format("phenokit.scorecard_form")

    knots: np.ndarray
    no_evidence: float
    most_log_odds: float
    least_ratio: float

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
        log(1 + utilization). All columns but the baseline get coefficients of 0 or more, so a code or mention never
        lowers a probability and a visit never raises one.
        """
        (power, centre), visits = scaling, np.log1p(utilization)
        codes, mentions, both = np.log1p(np.array([icd, nlp, icd + nlp]) * np.exp(power * (centre - visits)))
        starts, ends = self.knots[:-1, None], self.knots[1:, None]
        ramps = [np.clip(rate, starts, ends) - starts for rate in (codes, mentions)]
        return np.vstack([np.ones(len(icd)), -visits, both, *ramps]).T


@dataclass(frozen=True)
class Scorecard:
    """Coefficients of the `form`'s basis with its `scaling`, and `weights` on the log counts of some `columns`."""

    form: ScorecardForm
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
        log_odds[seen] = self.form.basis(icd[seen], nlp[seen], utilization[seen], self.scaling) @ self.terms
        # Where the disease is common, or all in the fit had the code, the baseline is too high for an empty record.
        log_odds[~seen & (features <= 0)] -= max(self.terms[BASELINE] - logit(self.form.no_evidence), 0)
        return log_odds + features

    def probabilities(self, counts: Counts, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that can have phenotype `k`, and their probabilities."""
        rows = np.flatnonzero(counts.eligible(k))
        return rows, expit(np.minimum(self.log_odds(counts, k, rows), self.form.most_log_odds))
