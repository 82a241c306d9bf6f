"""Fitting and applying any model by its name, for study files and the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib import import_module
from typing import Any

import pandas as pd

from phenokit.core.errors import InputError, listing
from phenokit.dictionary import Phenotype
from phenokit.features.table import FeatureTable
from phenokit.io.tables.raw import column_key
from phenokit.study.file import check_keywords

ATOPIC = "AtopicClassifier"
# Each name's module and class. They are imported on use, since most runs need only one.
_MODELS = {
    "Phenotyper": ("phenokit", "Phenotyper"),
    "SureLDA": ("phenokit", "SureLDA"),
    "PheNorm": ("phenokit", "PheNorm"),
    "MAP": ("phenokit", "MAP"),
    "Lasso": ("phenokit.models.comparators", "LassoOnLabels"),
    ATOPIC: ("phenokit.atopic_dermatitis", ATOPIC),
}
_SUPERVISED = ("Lasso", ATOPIC)


def model_name(given: str) -> str:
    """Return a model's name as phenokit writes it."""
    for name in _MODELS:
        if name.lower() == given.lower():
            return name
    raise InputError(f"There is no model {given!r}. Use one of {listing(_MODELS, 10)}.")


def check_model(name: str, settings: Mapping[str, Any], labelled: bool, place: str) -> None:
    """Refuse settings that the model does not have, and labels that it needs and lacks, or cannot use."""
    model = _model_class(name)
    if name in _SUPERVISED and not labelled:
        raise InputError(f"In {place}, {name} has no labels to learn from. Give it labels, or use Phenotyper.")
    if name == ATOPIC:
        _atopic_classifier(settings, place).check_settings()
        return
    if labelled and not model._takes_labels:
        raise InputError(f"In {place}, {name} has labels, which it cannot use. Leave them out, or use Phenotyper.")
    check_keywords(model, settings, place, ["phenotypes"])


def named_as(labels: pd.DataFrame, phenotypes: Sequence[Phenotype]) -> pd.DataFrame:
    """Give what `load_labels` returned the phenotypes' own names, so that "Atopic Dermatitis" is atopic_dermatitis."""
    given = set(labels["phenotype"])
    names = {column_key(phenotype.name): phenotype.name for phenotype in phenotypes if phenotype.name not in given}
    exact = {phenotype.name for phenotype in phenotypes}
    # Digits are left alone, since the phecodes 250.2 and 25.02 differ only in their dot.
    loose = (name for name in sorted(given - exact) if not name[:1].isdigit())
    renamed = {name: names.pop(column_key(name), name) for name in loose}
    return labels.assign(phenotype=[renamed.get(name, name) for name in labels["phenotype"]])


def training_labels(labels: pd.DataFrame) -> pd.DataFrame:
    """Turn what `load_labels` returned into one column per phenotype, by patient id."""
    return labels.pivot(index="patient_id", columns="phenotype", values="label").rename_axis(columns=None)


def fit_model(
    name: str,
    settings: Mapping[str, Any],
    phenotypes: Sequence[Phenotype],
    labels: pd.DataFrame | None,
    features: FeatureTable | None,
    tables: Mapping[str, Any],
) -> Any:
    """Fit a model: the atopic dermatitis classifier on the raw `tables`, any other on the `features`."""
    if name == ATOPIC:
        return _atopic_classifier(settings, name).fit(labels, **tables)
    return _model_class(name)(phenotypes, **settings).fit(_required(features, name), labels)


def apply_model(model: Any, features: FeatureTable | None, tables: Mapping[str, Any]) -> pd.DataFrame:
    """Return a fitted model's probabilities, by patient id."""
    name = type(model).__name__
    if name == ATOPIC:
        return model.predict_proba(**tables)
    if not hasattr(model, "phenotypes_"):
        raise InputError(f"This {name} was fitted on a matrix of your own making. Apply it to one in Python.")
    return model.predict_proba(_required(features, name))


def _model_class(name: str) -> Any:
    module, attribute = _MODELS[name]
    return getattr(import_module(module), attribute)


def _required(features: FeatureTable | None, name: str) -> FeatureTable:
    if features is None:
        raise InputError(f"{name} works on a feature table. Give the file that `phenokit features` wrote.")
    return features


def _atopic_classifier(settings: Mapping[str, Any], place: str) -> Any:
    from phenokit.atopic_dermatitis import AtopicClassifier, Recipe

    recipe = {field.name: settings[field.name] for field in fields(Recipe) if field.name in settings}
    own = {key: value for key, value in settings.items() if key not in recipe}
    check_keywords((AtopicClassifier, Recipe), settings, place, ["recipe"])
    return AtopicClassifier(Recipe(**recipe), **own)
