"""The report's plots as matplotlib figures. Each function draws on `ax` if it is given one, and returns the figure."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from phenokit.core.errors import InputError, listing
from phenokit.evaluation import as_probabilities, load_labels
from phenokit.evaluation.curves import calibration_points, operating_points
from phenokit.evaluation.labels import Labels
from phenokit.evaluation.metrics import measure
from phenokit.evaluation.sample import ReviewedCharts
from phenokit.evaluation.tables import Models, by_model, labelled_samples, require_samples
from phenokit.features.table import FeatureTable
from phenokit.models.foreign import model_of
from phenokit.models.protocol import Reported
from phenokit.report import shapes
from phenokit.report.cloud import COLOURS, WORDS, cloud, words
from phenokit.report.names import Names

_MAIN, _PALE, _AGAINST = "#1d4ed8", "#b4c1d3", "#c2410c"
_MODELS = (_MAIN, _AGAINST, "#0f766e", "#7e22ce", "#475569", "#be185d")


def histogram(probabilities: pd.DataFrame, phenotype: str, *, threshold: float = 0.5, ax: Axes | None = None) -> Figure:
    """Plot one phenotype's probabilities, on a log scale of patients.

    Examples
    --------
    >>> histogram(pd.DataFrame({"asthma": [0.1, 0.2, 0.9]}), "asthma").axes[0].get_xlabel()
    'Probability'
    """
    counts = shapes.histogram(as_probabilities(probabilities, [phenotype])[phenotype].to_numpy())
    if not counts.any():
        raise InputError(f"Phenotype {phenotype!r} has no probabilities to plot. See its status.")
    ax, middle = _axes(ax, phenotype, "Probability", "Patients"), (np.arange(shapes.BINS) + 0.5) / shapes.BINS
    ax.bar(middle, counts, 0.88 / shapes.BINS, color=np.where(middle >= threshold, _MAIN, _PALE).tolist(), log=True)
    ax.axvline(threshold, color="black", linestyle="--", linewidth=0.8)
    ax.set(xlim=(0, 1), ylim=(0.5, None))
    return _figure(ax)


def roc(probabilities: Models, labels: Labels, phenotype: str, *, ax: Axes | None = None) -> Figure:
    """Plot the design-weighted ROC curve of one model or several. Arguments are as for ``evaluate``.

    Examples
    --------
    >>> scores = pd.DataFrame({"asthma": [0.1, 0.2, 0.9]})
    >>> roc(scores, scores > 0.5, "asthma").axes[0].get_legend().get_texts()[0].get_text()
    'AUC 1.00'
    """
    ax = _square(ax, phenotype, "1 − specificity", "Sensitivity", diagonal=True)
    for name, sample, colour in _samples(probabilities, labels, phenotype):
        area = measure(sample, 0.5, None, 0, 0)[0][0]
        ax.plot(*shapes.roc(operating_points(sample)), color=colour, label=f"{name} AUC {area:.2f}".strip())
    return _with_legend(ax)


def precision_recall(probabilities: Models, labels: Labels, phenotype: str, *, ax: Axes | None = None) -> Figure:
    """Plot PPV against sensitivity, as `roc` does its curve."""
    ax = _square(ax, phenotype, "Sensitivity", "PPV", diagonal=False)
    for name, sample, colour in _samples(probabilities, labels, phenotype):
        area = measure(sample, 0.5, None, 0, 0)[0][1]
        ax.plot(*shapes.precision_recall(operating_points(sample)), color=colour, label=f"{name} AP {area:.2f}".strip())
    return _with_legend(ax)


def calibration(probabilities: Models, labels: Labels, phenotype: str, *, ax: Axes | None = None) -> Figure:
    """Plot the share of cases, with its 95% interval, against the mean probability in each band of probability."""
    ax = _square(ax, phenotype, "Mean probability", "Share of cases", diagonal=True)
    for name, sample, colour in _samples(probabilities, labels, phenotype):
        bands = calibration_points(sample)
        ax.vlines(bands["predicted"], bands["low"], bands["high"], color=colour, alpha=0.35, linewidth=2)
        ax.plot(bands["predicted"], bands["observed"], "o", color=colour, label=name)
    return _with_legend(ax)


def coefficients(
    model: Reported, phenotype: str, features: FeatureTable | None = None, *, n: int = WORDS, ax: Axes | None = None
) -> Figure:
    """Plot a model's `n` largest weights as bars. `features` gives them readable names."""
    listed = words(_weights(model, phenotype, n, features), Names(features))[::-1]
    ax, weights = _axes(ax, phenotype, "Weight", "", (6.4, 1.2 + 0.24 * len(listed))), [w.weight for w in listed]
    ax.barh(range(len(listed)), weights, color=[_MAIN if weight > 0 else _AGAINST for weight in weights])
    ax.set_yticks(range(len(listed)), [f"{word.prefix} {word.text}".strip() for word in listed], parse_math=False)
    return _figure(ax)


def feature_cloud(
    model: Reported, phenotype: str, features: FeatureTable | None = None, *, n: int = WORDS, ax: Axes | None = None
) -> Figure:
    """Plot the `n` features that go most with a phenotype, sized by weight and coloured by type."""
    listed = cloud(_weights(model, phenotype, n, features), Names(features))
    ax, font = _axes(ax, phenotype, "", "", (6.4, 3.6)), FontProperties(weight="bold")
    # Outlines in data coordinates scale with the axes, so the words never collide at any figure size.
    texts = [f"{word.prefix} {word.text}".strip().replace("$", r"\$") for word in listed]
    outlines = [TextPath((0, 0), text, word.size, font) for text, word in zip(texts, listed, strict=True)]
    widths = np.array([outline.vertices[:, 0].max(initial=0) + 16 for outline in outlines])
    room = max(widths.max(initial=1), np.sqrt(2.6 * widths @ [word.size * 1.35 for word in listed]))
    rows: list[list[int]] = []
    for at, width in enumerate(widths):
        if not rows or widths[rows[-1]].sum() + width > room:
            rows.append([])
        rows[-1].append(at)
    y = 0.0
    for row in rows:
        x, y = -widths[row].sum() / 2 + 8, y - 1.35 * max(listed[at].size for at in row)
        for at in row:
            colour = COLOURS.get(listed[at].prefix, COLOURS[""])
            ax.add_artist(PathPatch(outlines[at].transformed(Affine2D().translate(x, y)), fc=colour, lw=0))
            x += widths[at]
    ax.set(xlim=(-room / 2, room / 2), ylim=(y - 10, 0), aspect="equal")
    ax.set_axis_off()
    return _figure(ax)


def _weights(model: Reported, phenotype: str, n: int, features: FeatureTable | None) -> pd.Series:
    weights = Names(features).without_rare(model_of(model, phenotype).feature_weights(phenotype, n, features))
    if weights.empty:
        raise InputError(f"The model has no feature weights for {phenotype!r}, so there is nothing to plot.")
    return weights


def _samples(probabilities: Models, labels: Labels, phenotype: str) -> Iterator[tuple[str, ReviewedCharts, str]]:
    known = load_labels(labels)
    if phenotype not in set(known["phenotype"]):
        raise InputError(f"There are no labels of {phenotype!r}. Use one of {listing(known['phenotype'].unique())}.")
    samples = labelled_samples(by_model(probabilities), known[known["phenotype"] == phenotype])
    require_samples(samples)
    for (name, own), colour in zip(samples.items(), cycle(_MODELS)):
        if own:
            yield name.replace("$", r"\$") if len(samples) > 1 else "", own[phenotype], colour


def _axes(ax: Axes | None, title: str, across: str, up: str, size: tuple[float, float] = (4.2, 3.8)) -> Axes:
    # A bare Figure needs no display, and is not kept alive by pyplot.
    ax = ax or Figure(size, layout="constrained").subplots()
    ax.set(xlabel=across, ylabel=up)
    ax.set_title(title, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _square(ax: Axes | None, title: str, across: str, up: str, diagonal: bool) -> Axes:
    ax = _axes(ax, title, across, up)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    if diagonal:
        ax.axline((0, 0), (1, 1), color=_PALE, linestyle="--", linewidth=1)
    return ax


def _with_legend(ax: Axes) -> Figure:
    if ax.get_legend_handles_labels()[1]:
        ax.legend(frameon=False)
    return _figure(ax)


def _figure(ax: Axes) -> Figure:
    return ax.figure.figure  # type: ignore[return-value]
