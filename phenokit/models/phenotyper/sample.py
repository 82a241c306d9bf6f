"""The weighted sample of patients that one phenotype is fitted on, and tests of association within it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from phenokit.models._numerics.ridge import log_block
from phenokit.models.counts import Counts

FOLDS = 5
MOST_PATIENTS = 6000


@dataclass(frozen=True)
class FitSample:
    """Some rows of `counts`, each standing for `weight` patients, sorted by fold.

    `visits` is log(1 + utilization) less its mean, `centre`. Every association is measured at equal `visits`: a
    feature is its log count less `trend`, which holds its mean and its slope on `visits`.
    """

    counts: Counts
    rows: np.ndarray
    weight: np.ndarray
    icd: np.ndarray
    nlp: np.ndarray
    visits: np.ndarray
    centre: float
    folds: list[slice]
    logs: list[tuple[sparse.csr_array, sparse.csr_array]]
    trend: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, counts: Counts, k: int, rows: np.ndarray, weight: np.ndarray) -> "FitSample":
        """Deal `rows` into folds that are alike in phenotype `k`'s surrogates."""
        icd, nlp = counts.icd(k), counts.nlp(k)
        ranked = np.lexsort((nlp[rows], icd[rows]))
        dealt = [ranked[fold::FOLDS] for fold in range(FOLDS)]
        ends = np.cumsum([len(part) for part in dealt])
        folds = [slice(end - len(part), end) for end, part in zip(ends, dealt, strict=True)]
        rows, weight = rows[np.concatenate(dealt)], weight[np.concatenate(dealt)]
        visits = np.log1p(counts.utilization[rows])
        centre = float(np.average(visits, weights=weight))
        visits -= centre
        logs = [_logs_and_squares(counts.matrix[rows[fold]]) for fold in folds]
        basis = np.c_[weight, weight * visits] / weight.sum()
        moments = np.sum([log @ basis[fold] for (log, _), fold in zip(logs, folds, strict=True)], axis=0)
        squares = sum(square @ basis[fold, 0] for (_, square), fold in zip(logs, folds, strict=True))
        trend = moments / [1, basis[:, 1] @ visits + 1e-9]
        variance = squares - (trend * moments).sum(axis=1)
        # What is left of a constant column, or of utilization itself, is rounding error.
        spread = np.where(variance > 1e-5 * squares, np.sqrt(np.abs(variance)), np.inf)
        return cls(counts, rows, weight, icd[rows], nlp[rows], visits, centre, folds, logs, trend, spread)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of `values` over the patients that the sample stands for."""
        return self.weight @ values / self.weight.sum()

    def adjusted(self, values: np.ndarray, among: np.ndarray | float = 1.0, *covariates: np.ndarray) -> np.ndarray:
        """Return `values` less their trend on utilization and `covariates`, weighting patients by `among`."""
        basis = np.column_stack([np.ones(len(values)), self.visits, *covariates])
        weighted = basis.T * (self.weight * among)
        return values - basis @ (np.linalg.pinv(weighted @ basis, 1e-12, hermitian=True) @ (weighted @ values))

    def features(self, columns: np.ndarray) -> np.ndarray:
        """Return the standardised features `columns`, dense."""
        block = log_block(self.counts.matrix, self.rows, columns)
        block = block - np.c_[np.ones(len(block)), self.visits].astype(np.float32) @ self.trend[columns].T.astype("f")
        block /= self.spread[columns].astype(np.float32)
        return block

    def associations(self, targets: list[np.ndarray]) -> np.ndarray:
        """Return z-scores by fold left out, target and feature; the last entry leaves out no fold."""
        residuals = np.column_stack([self.weight * self.adjusted(target) for target in targets])
        powers = self.visits[:, None] ** np.arange(3)
        (mean, slope), parts = self.trend.T[:, :, None], []
        for (log, square), fold in zip(self.logs, self.folds, strict=True):
            first, second = residuals[fold], residuals[fold] ** 2
            products = log @ np.c_[first, second, second * self.visits[fold, None]]
            cross, by_level, by_slope = np.split(products, 3, axis=1)
            level, rise, curve = powers[fold].T @ second
            observed = square @ second - 2 * (mean * by_level + slope * by_slope)
            observed += mean**2 * level + 2 * mean * slope * rise + slope**2 * curve
            # The observed variance stops a rare feature from resting on one patient, and the expected one steadies it.
            variance = (observed + np.minimum(self.spread[:, None], 1e9) ** 2 * level) / 2
            parts.append([cross - self.trend @ (powers[fold, :2].T @ first), variance])
        total = np.sum(parts, axis=0)
        sums = np.concatenate([total - parts, total[None]])
        return (sums[:, 0] / np.sqrt(np.maximum(sums[:, 1], 0) + 1e-9)).transpose(0, 2, 1)


def draw(counts: Counts, k: int, rows: np.ndarray, seed: int | None) -> FitSample:
    """Return all `rows`, or if they are many a sample that favours rare combinations of the surrogates."""
    if len(rows) <= MOST_PATIENTS:
        return FitSample.of(counts, k, rows, np.ones(len(rows)))
    levels = [np.minimum(np.frexp(np.ceil(count[rows]))[1], 4) for count in (counts.icd(k), counts.nlp(k))]
    stratum = 5 * levels[0] + levels[1]
    sizes = np.bincount(stratum)
    # Allocation by the square root of size keeps the few likely cases without making the others' weights extreme.
    taken = np.zeros(len(sizes))
    for _ in range(10):
        room = np.sqrt(sizes) * (taken < sizes)
        taken = np.minimum(sizes, taken + room * (MOST_PATIENTS - taken.sum()) / room.sum())
    rng = np.random.default_rng(seed)
    taken = np.rint(taken).astype(int)
    picked = [rng.choice(np.flatnonzero(stratum == s), taken[s], replace=False) for s in np.flatnonzero(sizes)]
    chosen = np.concatenate(picked)
    return FitSample.of(counts, k, rows[chosen], sizes[stratum[chosen]] / taken[stratum[chosen]])


def _logs_and_squares(matrix: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return log(1 + count) and its square, features by patients."""
    logs = np.log1p(matrix.data).astype(np.float64)
    layout = matrix.indices, matrix.indptr
    return sparse.csr_array((logs, *layout), matrix.shape).T, sparse.csr_array((logs**2, *layout), matrix.shape).T
