"""The sureLDA paper's measures of many methods on many phenotypes, with bootstrap intervals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from phenokit.core.errors import InputError, listing
from phenokit.evaluation.metrics import limits
from phenokit.evaluation.sample import Floats, score_groups
from phenokit.io import Frame, as_pandas

SPECIFICITY = 0.95


@dataclass(frozen=True)
class Measures:
    """What `paper_measures` found. The last axis of each array is the estimate, then the bootstrap samples.

    Attributes
    ----------
    auc, f_score : array of methods x phenotypes x samples
    ranking_loss : array of methods x samples
    """

    methods: list[str]
    phenotypes: list[str]
    auc: Floats
    f_score: Floats
    ranking_loss: Floats

    @classmethod
    def average(cls, several: Sequence["Measures"]) -> "Measures":
        """Average the measures of the same methods on several data sets."""
        arrays = [[one.auc for one in several], [one.f_score for one in several], [one.ranking_loss for one in several]]
        return cls(several[0].methods, several[0].phenotypes, *(np.mean(array, axis=0) for array in arrays))

    def summary(self, rivals: Iterable[str] | None = None) -> pd.DataFrame:
        """Return ``estimate``, ``low`` and ``high`` (95%) by method and measure.

        ``auc`` and ``f_score`` are means over phenotypes. ``gap_spread`` is the standard deviation, over phenotypes,
        of the gap between the method's AUC and the best AUC of `rivals`: by default all methods.
        """
        best = self.auc[[self.methods.index(name) for name in rivals or self.methods]].max(axis=0)
        values = {
            "auc": self.auc.mean(axis=1),
            "f_score": self.f_score.mean(axis=1),
            "ranking_loss": self.ranking_loss,
            "gap_spread": (best - self.auc).std(axis=1, ddof=len(self.phenotypes) > 1),
        }
        return _intervals(np.stack(list(values.values()), axis=1), method=self.methods, measure=list(values))

    def by_phenotype(self) -> pd.DataFrame:
        """Return ``estimate``, ``low`` and ``high`` of the AUC and the F-score by method, phenotype and measure."""
        values = np.stack([self.auc, self.f_score], axis=2)
        return _intervals(values, method=self.methods, phenotype=self.phenotypes, measure=["auc", "f_score"])

    def lead(self, method: str) -> pd.DataFrame:
        """Return how far `method`'s mean AUC is above each method's, with intervals from the same samples."""
        means = self.auc.mean(axis=1)
        return _intervals(means[self.methods.index(method)] - means, method=self.methods)


def paper_measures(
    labels: Frame,
    scores: Mapping[str, Frame],
    filter_positive: Frame,
    *,
    draws: int = 100,
    random_state: int = 0,
) -> Measures:
    """Measure AUC, F-score and label ranking loss, resampling the same patients for every method.

    The F-score is over all patients, at the lowest cut-off that has a specificity of 95% among the filter-positive.
    The ranking loss is the share of a patient's (present, absent) pairs of phenotypes that are in the wrong order or
    tied, averaged over patients; a patient with no such pair counts 0, as in scikit-learn.

    Parameters
    ----------
    labels : DataFrame
        0 or 1, by patient id and phenotype. These are the patients and phenotypes that are measured.
    scores : mapping of name to DataFrame
        Each method's scores, higher in cases.
    filter_positive : DataFrame
        True for the patients who pass each phenotype's filter.
    draws : int
        The number of bootstrap samples.
    random_state : int
        Seeds them.

    Examples
    --------
    >>> labels = pd.DataFrame({"asthma": [0, 0, 1, 1], "gout": [1, 0, 0, 1]})
    >>> counts = pd.DataFrame({"asthma": [0, 2, 1, 5], "gout": [3, 1, 0, 4]})
    >>> measures = paper_measures(labels, {"ICD": counts}, counts > 0, draws=0)
    >>> measures.summary().loc["ICD", "estimate"].round(3).to_dict()
    {'auc': 0.875, 'f_score': 0.833, 'ranking_loss': 0.0, 'gap_spread': 0.0}
    """
    labels = _by_patient(labels)
    if not labels.isin([0, 1]).to_numpy().all():
        raise InputError("Every label must be 0 or 1. Leave out the patients whose labels are not all known.")
    if len(constant := labels.columns[labels.nunique() < 2]):
        raise InputError(f"The labels of {listing(constant)} lack cases or controls. Leave them out.")
    case, passes = labels.to_numpy(bool), _aligned(_by_patient(filter_positive), labels, "The filter") > 0
    rng, n = np.random.default_rng(random_state), len(labels)
    weights = np.column_stack([np.ones(n), *(np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(draws))])
    curves, losses = [], []
    for name, table in scores.items():
        values = _aligned(_by_patient(table), labels, f"Method {name!r}")
        curves.append([_auc_and_f(*columns, weights) for columns in zip(case.T, values.T, passes.T, strict=True)])
        losses.append(_ranking_losses(case, values) @ weights / n)
    auc, f_score = np.moveaxis(np.array(curves), 2, 0)
    return Measures(list(scores), list(labels.columns), auc, f_score, np.array(losses))


def _by_patient(frame: Frame) -> pd.DataFrame:
    table = as_pandas(frame)
    return table.set_index("patient_id") if "patient_id" in table.columns else table


def _aligned(table: pd.DataFrame, labels: pd.DataFrame, subject: str) -> Floats:
    values = table.rename(index=str).reindex(index=labels.index.astype(str), columns=labels.columns).to_numpy(float)
    if (lacking := np.isnan(values).any(axis=0)).any():
        raise InputError(f"{subject} has no value of {listing(labels.columns[lacking])} for some labelled patients.")
    return values


def _auc_and_f(case: np.ndarray, score: Floats, passes: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    group, levels = score_groups(score, np.inf)

    def masses(among: np.ndarray) -> Floats:
        rows = np.flatnonzero(among)
        return sparse.csr_array((np.ones(len(rows)), (group[rows], rows)), shape=(len(levels), len(case))) @ weights

    cases, controls = masses(case), masses(~case)
    coded_controls = masses(~case & passes)[::-1].cumsum(axis=0)[::-1]
    called = coded_controls <= (1 - SPECIFICITY) * coded_controls[0] + 1e-9
    found, false, all_cases = (cases * called).sum(axis=0), (controls * called).sum(axis=0), cases.sum(axis=0)
    wins = (cases * (controls.cumsum(axis=0) - controls / 2)).sum(axis=0)
    with np.errstate(invalid="ignore"):
        auc, f_score = wins / (all_cases * controls.sum(axis=0)), 2 * found / (found + false + all_cases)
    # A sample that happens to hold no case says nothing, and takes the estimate.
    return np.where(np.isnan(auc), auc[0], auc), np.where(np.isnan(auc), f_score[0], f_score)


def _ranking_losses(case: np.ndarray, scores: Floats) -> Floats:
    at_or_above = rankdata(-scores, method="max", axis=1)
    cases_at_or_above = rankdata(np.where(case, -scores, np.inf), method="max", axis=1)
    pairs = case.sum(axis=1) * (~case).sum(axis=1)
    return ((at_or_above - cases_at_or_above) * case).sum(axis=1) / np.maximum(pairs, 1)


def _intervals(values: Floats, **axes: list[str]) -> pd.DataFrame:
    samples = values.reshape(-1, values.shape[-1]).T
    low, high = limits(samples[0], samples[1:], 0.95)
    table = pd.DataFrame({"estimate": samples[0], "low": low, "high": high})
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    return table.set_axis(index if len(axes) > 1 else index.get_level_values(0))
