"""A labelled sample with its design, and the perturbed copies of it from which every interval comes.

A copy gives each chart a random exponential weight and keeps each stratum's total (a Bayesian bootstrap). Alone,
that is certain of whatever the sample happens to lack: no missed case among 30 low-scoring charts would mean a
sensitivity of exactly 1. So each copy also gains one chart on either side of the threshold, at a random score:
wrongly called in half the copies and rightly in the others. In a simple random sample this makes the interval of a
proportion the mid-p interval.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from phenokit.core.errors import InputError, listing

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

_MOST_MULTIPLIERS = 1024


@dataclass(frozen=True)
class ReviewedCharts:
    """The labelled patients of one phenotype."""

    case: NDArray[np.bool_]
    score: Floats
    weight: Floats
    stratum: Integers
    finite: bool = False
    """Whether a weight is a number of patients in the cohort, so that a stratum read in full has no sampling error."""
    paired: bool = True
    """Whether the charts that its copies gain are those that another model's copies gain under the same seed."""
    extent: tuple[float, float] = (-np.inf, np.inf)
    """The lowest and the highest score in the cohort, where known."""

    @classmethod
    def of(
        cls, labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None, strata: ArrayLike | None = None
    ) -> "ReviewedCharts":
        """Check the columns, align Series by their index, and leave out patients without a label."""
        label = _numbers(labels, "labels")
        if label.ndim != 1:
            raise InputError(f"Expected one column of labels, got shape {label.shape}. Give one phenotype's labels.")
        known = ~np.isnan(label)
        if not np.isin(label[known], (0, 1)).all():
            found = listing(f"{value:g}" for value in np.setdiff1d(label[known], (0, 1)))
            raise InputError(f"Labels must be 1 (case), 0 (control) or missing, and include {found}. Recode them.")
        if not known.any():
            raise InputError("No patient has a label. Give at least one case or control.")

        def column(values: Any, name: str) -> NDArray[Any]:
            if isinstance(values, pd.Series) and isinstance(labels, pd.Series):
                values = values if values.index.equals(labels.index) else values.reindex(labels.index)
            if np.shape(values) != label.shape:
                raise InputError(f"Expected {len(label):,} {name}, one per label, got shape {np.shape(values)}.")
            kept = np.asarray(values)[known]
            if missing := int(pd.isna(kept).sum()):
                raise InputError(f"{missing:,} labelled patients have no {name}. Supply them, or drop those labels.")
            return kept

        score = _numbers(column(scores, "scores"), "scores")
        weight = np.ones(len(score)) if weights is None else _numbers(column(weights, "weights"), "weights")
        if not (np.isfinite(weight) & (weight > 0)).all():
            raise InputError("Weights must be above 0: each is the number of patients that a chart stands for.")
        stratum = np.zeros(len(score), np.intp) if strata is None else pd.factorize(column(strata, "strata"))[0]
        # A chart alone in its stratum shows no spread, so such strata are pooled.
        alone = np.bincount(stratum)[stratum] == 1
        stratum = np.unique(np.where(alone, -1, stratum), return_inverse=True)[1]
        return cls(label[known] == 1, score, weight, stratum)

    @property
    def designed(self) -> bool:
        """Whether the weights can be the numbers of patients that the charts stand for."""
        return bool(self.weight.max() > 1 and self.weight.min() >= 1)

    def within(self, cohort: Floats) -> "ReviewedCharts":
        """Return the sample as drawn from a cohort of these scores, a finite one if its weights add up to that."""
        scores = cohort[~np.isnan(cohort)]
        finite = bool(self.designed and np.isclose(self.weight.sum(), len(scores), rtol=0.01))
        return replace(self, finite=finite, extent=(scores.min(), scores.max()))

    def masses(self, group: Integers) -> tuple[Floats, Floats]:
        """Return the weight of the cases and of the controls in each group, as arrays of one row."""
        cases, controls = (np.bincount(group, self.weight * side).astype(float) for side in (self.case, ~self.case))
        return cases[None], controls[None]

    def perturbed_masses(
        self, group: Integers, side: NDArray[np.bool_], draws: int, seed: int
    ) -> tuple[Floats, Floats]:
        """Return `masses` for perturbed copies, one per row, of which the odd ones gain wrong calls.

        `side` tells which charts are called cases.

        A chart's random weights depend only on the seed, so the copies are paired across models.
        """
        generator = np.random.default_rng(seed)
        charts, groups = len(group), int(group.max()) + 1
        total = np.bincount(self.stratum, self.weight)
        # The finite population correction, by stratum.
        correction = (
            np.sqrt(np.clip(1 - np.bincount(self.stratum) / total, 0, 1)) if self.finite else np.ones(len(total))
        )

        cell = group + groups * ~self.case
        kinds, kind = np.unique(self.stratum * 2 * groups + cell, return_inverse=True)
        kind_stratum, kind_cell = np.divmod(kinds, 2 * groups)
        # In a large sample, charts share multipliers at random. That keeps every variance, and bounds the cost.
        multiplier = np.arange(charts)
        if charts > _MOST_MULTIPLIERS:
            # A stream of its own: that of the seed itself may be the one that simulated the labels.
            shuffle = generator.spawn(1)[0].random(charts)
            multiplier[np.lexsort((shuffle, self.stratum))] = np.arange(charts) % _MOST_MULTIPLIERS
        to_kind = sparse.csr_array((self.weight, (kind, multiplier)))
        drawn = to_kind @ generator.standard_exponential((to_kind.shape[1], draws))
        drawn_total = _sum_by(kind_stratum, drawn, len(total))

        copy = np.arange(draws)
        unlucky = copy % 2 == 1
        generator = generator if self.paired else generator.spawn(1)[0]
        priors = []
        for called in np.unique(side):
            members = np.flatnonzero(side == called)
            members = members[np.argsort(group[members], kind="stable")]
            share, place = np.cumsum(self.weight[members]), generator.random(draws)
            # Missed cases are more common the higher the score, which the root of a uniform number imitates.
            chart = members[np.searchsorted(share, np.where(unlucky & ~called, np.sqrt(place), place) * share[-1])]
            mass = self.weight[chart] * generator.standard_exponential(draws)
            drawn_total[self.stratum[chart], copy] += mass
            priors.append((chart, groups * (unlucky == called), mass))

        scale = (correction * total)[:, None] / drawn_total
        masses = _sum_by(kind_cell, drawn * scale[kind_stratum], 2 * groups)
        for chart, offset, mass in priors:
            masses[group[chart] + offset, copy] += mass * scale[self.stratum[chart], copy]
        masses += np.bincount(cell, self.weight * (1 - correction[self.stratum]), 2 * groups)[:, None]
        return masses[:groups].T, masses[groups:].T


def _sum_by(row: Integers, values: Floats, rows: int) -> Floats:
    return sparse.csr_array((np.ones(len(row)), (row, np.arange(len(row)))), (rows, len(row))) @ values


def _numbers(values: Any, name: str) -> Floats:
    try:
        if isinstance(values, pd.Series):
            return values.to_numpy(dtype=float, na_value=np.nan)
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"The {name} hold something other than numbers. Convert them to numbers.") from None


def score_groups(score: Floats, threshold: float, most: int | None = None) -> tuple[Integers, Floats]:
    """Group equal scores, lowest first; return each score's group and each group's score.

    With `most`, neighbours are merged until about that many groups remain, never across the threshold.
    """
    values, group, counts = np.unique(score, return_inverse=True, return_counts=True)
    if most is None or len(values) <= most:
        return group, values
    rank = (np.cumsum(counts) - counts / 2) / len(score)
    # Half the groups go by rank and half by value, so that a rare disease's few high scores keep their detail.
    place = np.floor(rank * most / 2) + np.floor(np.clip(values, 0, 1) * most / 2) + (values >= threshold)
    _, first, merged = np.unique(place, return_index=True, return_inverse=True)
    means = np.bincount(merged, values * counts) / np.bincount(merged, counts)
    return merged[group], np.clip(means, values[first], values[np.append(first[1:], len(values)) - 1])
