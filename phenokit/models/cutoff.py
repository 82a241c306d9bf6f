"""Calling cases without labels: as many patients as the probabilities add up to."""

from typing import ClassVar

import numpy as np
import pandas as pd

from phenokit.models.base import LabelFreeModel


class CutoffModel(LabelFreeModel):
    """A label-free model whose fit sets ``cutoff_``, a Series by phenotype."""

    learned: ClassVar[tuple[str, ...]] = (*LabelFreeModel.learned, "cutoff_")
    cutoff_: pd.Series

    def _cutoff(self) -> pd.Series:
        return self.cutoff_


def prevalence_cutoff(probabilities: np.ndarray) -> float:
    """Return the cut-off at or above which lie as many patients as `probabilities` add up to, ties included."""
    ranked = np.sort(probabilities)[::-1]
    last = ranked[max(round(ranked.sum()), 1) - 1]
    # Halfway between two patients, so that rounding cannot move one across it.
    return float(last + ranked[ranked < last - 1e-9].max(initial=0)) / 2
