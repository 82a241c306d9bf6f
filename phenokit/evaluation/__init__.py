"""From probabilities to a defensible cohort: chart review, accuracy, thresholds, cases and controls."""

from phenokit.evaluation.design import sample_charts
from phenokit.evaluation.labels import load_labels
from phenokit.evaluation.metrics import accuracy
from phenokit.evaluation.probabilities import as_probabilities
from phenokit.evaluation.tables import differences, evaluate
from phenokit.evaluation.threshold import choose_threshold

__all__ = [
    "accuracy",
    "as_probabilities",
    "choose_threshold",
    "differences",
    "evaluate",
    "load_labels",
    "sample_charts",
]
