"""ssROC: every patient's label is imputed from a kernel smooth of the known labels on the ranked score."""

import numpy as np

from phenokit.evaluation.sample import Floats, ReviewedCharts

_POWER = 0.45
_RIDGE = 0.05


def impute(
    sample: ReviewedCharts, labelled: Floats, cases: Floats, controls: Floats, cohort: Floats, patients: Floats
) -> tuple[Floats, Floats]:
    """Turn the masses at the `labelled` scores into masses at the `cohort` scores, which hold `patients` each."""
    # Ranks are taken among the charts. A stratified sample crowds into the cohort's top few percent, which a
    # bandwidth on the cohort's own ranks would blur into one point.
    values, counts = np.unique(sample.score, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
    bandwidth = max(float(np.repeat(ranks, counts).std()), 1e-6) / counts.sum() ** _POWER
    distance = (np.interp(labelled, values, ranks)[:, None] - np.interp(cohort, values, ranks)) / bandwidth
    kernel = np.exp(((distance**2).min(axis=0) - distance**2) / 2)

    # A local line in place of a local mean: where weights jump between strata, a mean leans to the heavier side.
    charts = cases + controls
    total = charts @ kernel
    mean, centre = cases @ kernel / total, charts @ (kernel * distance) / total
    variance = charts @ (kernel * distance**2) / total - centre**2
    slope = (cases @ (kernel * distance) / total - mean * centre) / (variance + _RIDGE)
    risk = np.clip(mean - slope * centre, 0, 1)
    return risk * patients, (1 - risk) * patients


def widening(sample: ReviewedCharts) -> float:
    """Return how much perturbation understates ssROC's spread, since the curve has fitted part of the noise."""
    charts = len(sample.score)
    # A Gaussian kernel on uniform ranks uses 2 tr(S) - tr(S'S) = 1.79 n^0.45 degrees of freedom.
    used = min(1.79 * charts**_POWER, len(np.unique(sample.score)), charts / 2)
    return float(np.sqrt(charts / (charts - used)))
