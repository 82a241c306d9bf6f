"""The weighted sample of patients that one phenotype is fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from phenokit.models._numerics.ridge import log_block
from phenokit.models.counts import Counts

# Accuracy stops rising at about this many, since nearly all the informative patients are among them.
MOST_PATIENTS = 4000
# Positions in `Sample.covariates`. Age and sex follow, if the table has them.
INTERCEPT, VISITS, DEMOGRAPHICS = 0, 1, slice(2, None)


@dataclass(frozen=True)
class Sample:
    """Some patients of one phenotype, each standing for `weight` of them.

    Attributes
    ----------
    rows, weight, icd, nlp : array of shape (patients,)
    centre : float
        The mean of log(1 + utilization).
    demographics : array
        The columns of ``counts.matrix`` that hold age and sex.
    """

    counts: Counts
    rows: np.ndarray
    weight: np.ndarray
    icd: np.ndarray
    nlp: np.ndarray
    centre: float
    demographics: np.ndarray

    @cached_property
    def utilization(self) -> np.ndarray:
        """Each patient's utilization."""
        return self.counts.utilization[self.rows]

    @cached_property
    def covariates(self) -> np.ndarray:
        """By patient: 1, the centred log(1 + utilization), and age and sex as distances from the typical ones."""
        return np.c_[np.ones(len(self.rows)), np.log1p(self.utilization) - self.centre, self.logs(self.demographics)]

    @cached_property
    def all_logs(self) -> sparse.csr_array:
        """Patients by all columns: log(1 + count)."""
        cells = self.counts.matrix[self.rows]
        return sparse.csr_array((np.log1p(cells.data).astype(np.float64), cells.indices, cells.indptr), cells.shape)

    def logs(self, columns: np.ndarray) -> np.ndarray:
        """Return log(1 + count) of `columns`, dense."""
        return log_block(self.counts.matrix, self.rows, columns).astype(np.float64)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of `values` over the patients that the sample stands for."""
        return self.weight @ values / self.weight.sum()

    def adjusted(self, values: np.ndarray) -> np.ndarray:
        """Return what the covariates leave unexplained of `values`, by least squares."""
        weighted = self.covariates.T * self.weight
        return values - self.covariates @ (pseudo_inverse(weighted @ self.covariates) @ (weighted @ values))


def pseudo_inverse(gram: np.ndarray) -> np.ndarray:
    """Invert a matrix of cross-products in which a covariate, such as utilization, may be constant."""
    return np.linalg.pinv(gram, 1e-10, hermitian=True)


def thin(importance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of at most `MOST_PATIENTS` patients, taken in proportion to `importance`, and their weights.

    Nothing is random. Patients are taken at even steps through an order that depends only on their counts.
    """
    if len(importance) <= MOST_PATIENTS:
        return np.arange(len(importance)), np.ones(len(importance))
    chance = importance * (MOST_PATIENTS / importance.sum())
    while chance.max() > 1:
        certain = chance >= 1
        rest = (MOST_PATIENTS - certain.sum()) / importance[~certain].sum()
        chance = np.where(certain, 1, importance * rest)
    taken = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    return taken, 1 / chance[taken]
