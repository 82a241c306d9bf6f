"""Calling cases without labels: as many patients as the probabilities add up to."""

import numpy as np
import pandas as pd

from phenokit.features.table import FeatureTable
from phenokit.models.base import LabelFreeModel


class CutoffModel(LabelFreeModel):
    """A label-free model whose fit sets ``cutoff_``, a Series by phenotype."""

    cutoff_: pd.Series

    def predict(self, X: FeatureTable | pd.DataFrame) -> pd.DataFrame:
        """Return 1 at or above each phenotype's cut-off and 0 below it; missing if it could not be fitted."""
        probabilities = self.predict_proba(X)
        return probabilities.ge(self.cutoff_).astype(float).where(probabilities.notna())


def prevalence_cutoff(probabilities: np.ndarray) -> float:
    """Return the cut-off at or above which lie as many patients as `probabilities` add up to, ties included."""
    ranked = np.sort(probabilities)[::-1]
    last = ranked[max(round(ranked.sum()), 1) - 1]
    # Halfway between two patients, so that rounding cannot move one across it.
    return float(last + ranked[ranked < last - 1e-9].max(initial=0)) / 2
