"""A threshold for a target PPV or specificity, with accuracy measured on labels that did not choose it."""

from decimal import ROUND_FLOOR, Context

import numpy as np
import pandas as pd

from phenokit.core.errors import InputError
from phenokit.evaluation.curves import operating_points, rates
from phenokit.evaluation.labels import Labels, load_labels
from phenokit.evaluation.metrics import AT_THRESHOLD, DRAWS, measure, summarise
from phenokit.evaluation.probabilities import as_probabilities
from phenokit.evaluation.sample import Floats, ReviewedCharts, score_groups
from phenokit.evaluation.ssroc import impute
from phenokit.evaluation.tables import labelled_samples, require_samples
from phenokit.io import TableLike

_FOLDS = 3
_REPEATS = 12
_CHARTS_IN_ALL = 24_000  # a large sample needs fewer repeats
_GROUPS = 128
_SLACK = 0.01  # a smooth curve never quite reaches its top


def choose_threshold(
    probabilities: TableLike,
    labels: Labels,
    *,
    ppv: float | None = None,
    specificity: float | None = None,
    level: float = 0.95,
    random_state: int = 0,
) -> pd.DataFrame:
    """Find each labelled phenotype's lowest threshold that reaches a target, and its cross-validated accuracy.

    The threshold comes from all labels. For its accuracy, each third of the charts is called with a threshold that
    the other two chose, over several splits, so the reported PPV can fall short of the target.

    Parameters
    ----------
    probabilities, labels
        As for `evaluate`.
    ppv, specificity : float
        The target; give one.
    level : float
        The coverage of the intervals.
    random_state : int
        Seeds the splits and the intervals.

    Returns
    -------
    DataFrame
        ``phenotype, threshold, metric, estimate, low, high``. The threshold is missing where none reaches the target.

    Examples
    --------
    >>> probabilities = pd.DataFrame({"asthma": np.arange(100) / 100})
    >>> float(choose_threshold(probabilities, probabilities >= 0.7, ppv=0.9)["threshold"].iloc[0])
    0.7
    """
    targets = {name: value for name, value in {"ppv": ppv, "specificity": specificity}.items() if value is not None}
    if len(targets) != 1:
        raise InputError("Give one target: a PPV or a specificity.")
    ((metric, target),) = targets.items()
    if not 0 < target <= 1:
        raise InputError(f"The target {metric} is {target:g}. Give a share between 0 and 1, such as 0.9.")
    tables, scores = [], as_probabilities(probabilities, scores=True)
    samples = labelled_samples({"": scores}, load_labels(labels))
    require_samples(samples)
    for phenotype, sample in samples[""].items():
        threshold = _lowest(sample, metric, target)
        table = summarise(*measure(sample, threshold, None, DRAWS, random_state), level).loc[AT_THRESHOLD]
        held_out = _held_out(sample, metric, target, random_state) if np.isfinite(threshold) else np.nan
        # The interval spans the threshold's own, and that one moved by the flattery of the labels that chose it.
        shift = held_out - table["estimate"]
        ends = {"low": table["low"] + shift.clip(upper=0), "high": table["high"] + shift.clip(lower=0)}
        table = table.assign(estimate=held_out, **ends).clip(0, 1).reset_index()
        table.insert(0, "threshold", _rounded(threshold, scores[phenotype].to_numpy()))
        table.insert(0, "phenotype", phenotype)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def _lowest(sample: ReviewedCharts, metric: str, target: float) -> float:
    if sample.case.all() or not sample.case.any():
        return np.inf
    points = operating_points(sample)
    # Lowering a threshold past controls alone spends PPV and specificity and finds no case.
    useful = np.diff(points["sensitivity"], prepend=0) > 0
    reaching = points["threshold"][useful & (points[metric] >= target - 1e-12)]
    if metric == "specificity" or not len(reaching):
        return float(reaching.min(initial=np.inf))
    # A lucky run of cases among the few charts that stand for many patients would pull the threshold far down, so
    # it stops where the smoothed labels stop reaching the target.
    group, score = score_groups(sample.score, 0.0, _GROUPS)
    cases, controls = sample.masses(group)
    smooth = rates(*impute(sample, score, cases, controls, score, (cases + controls)[0]), score)
    floor = smooth["threshold"][smooth["ppv"] >= min(target, smooth["ppv"].max() - _SLACK)].min()
    return float(reaching[reaching >= floor].min(initial=reaching.max()))


def _rounded(threshold: float, scores: Floats) -> float:
    """Return the threshold in few digits that call the same patients, so that it can be typed and published."""
    if not np.isfinite(threshold):
        return np.nan
    below = scores[scores < threshold].max(initial=-np.inf)
    shorter = (float(Context(digits, ROUND_FLOOR).create_decimal(repr(threshold))) for digits in range(3, 18))
    return next(value for value in shorter if value > below)


def _held_out(sample: ReviewedCharts, metric: str, target: float, seed: int) -> pd.Series:
    generator, charts, masses = np.random.default_rng(seed), len(sample.case), []
    for _ in range(np.clip(_CHARTS_IN_ALL // charts, 1, _REPEATS)):
        fold = np.empty(charts, int)
        fold[np.lexsort((generator.random(charts), sample.stratum))] = np.arange(charts) % _FOLDS
        for rest in (fold != held for held in np.unique(fold)):
            training = ReviewedCharts(sample.case[rest], sample.score[rest], sample.weight[rest], sample.stratum[rest])
            if np.isfinite(threshold := _lowest(training, metric, target)):
                outcome = 2 * (sample.score >= threshold) + sample.case
                masses.append(np.bincount(outcome[~rest], sample.weight[~rest], 4))
    cleared, missed, false, found = np.reshape(masses, (-1, 4)).T
    calling = found + false > 0
    with np.errstate(invalid="ignore"):
        # Pooled, the folds whose threshold came out low would call the most patients, and drag the PPV down.
        ppv = (found / (found + false))[calling].sum() / calling.sum()
        sensitivity = found.sum() / (found + missed).sum()
        values = {
            "ppv": ppv,
            "npv": cleared.sum() / (cleared + missed).sum(),
            "sensitivity": sensitivity,
            "specificity": cleared.sum() / (cleared + false).sum(),
            "f_measure": sensitivity and 2 * ppv * sensitivity / (ppv + sensitivity),
        }
    return pd.Series(values)
