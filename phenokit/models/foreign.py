"""Letting another library's estimator, such as scikit-learn's LogisticRegression, into a report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from phenokit.features.table import FeatureTable
from phenokit.models.estimator import largest_weights
from phenokit.models.protocol import Reportable, Reported, Traits


class ForeignModel(Reportable):
    """Tells the name, settings and any coefficients of an estimator that follows scikit-learn's conventions."""

    def __init__(self, estimator: object) -> None:
        name = type(estimator).__name__
        self.estimator, self.traits = estimator, Traits(name, name, reads="matrix", weights="coefficients")

    def settings(self) -> dict[str, Any]:
        """Return the estimator's parameters."""
        return self.estimator.get_params(deep=False) if hasattr(self.estimator, "get_params") else {}

    def feature_weights(self, phenotype: str, n: int, features: FeatureTable | None = None) -> pd.Series:
        """Return the `n` coefficients of largest size."""
        return largest_weights(named_coefficients(self.estimator, features), n)


def named_coefficients(estimator: object, features: FeatureTable | None) -> pd.Series:
    """Return an estimator's ``coef_`` under the names that it was fitted with, or else under those of `features`."""
    values = np.ravel(getattr(estimator, "coef_", []))
    if not len(values):
        return pd.Series([], dtype=float)
    if hasattr(estimator, "feature_names_in_"):
        return pd.Series(values, estimator.feature_names_in_)
    if features is not None and features.shape[1] == len(values):
        return pd.Series(values, features.features.index)
    return pd.Series(values, [f"column {number}" for number in range(len(values))])


def model_of(models: Reported, phenotype: str) -> Reportable:
    """Return the model of one phenotype: `models` itself, or its entry in a mapping. None has nothing to tell."""
    return _reportable(models.get(phenotype) if isinstance(models, Mapping) else models)


def all_models(models: Reported) -> list[Reportable]:
    """Return each model that was given, once."""
    given = models.values() if isinstance(models, Mapping) else [models]
    return list({id(model): _reportable(model) for model in given if model is not None}.values())


def _reportable(model: Any) -> Reportable:
    return model if isinstance(getattr(model, "traits", None), Traits) else ForeignModel(model)
