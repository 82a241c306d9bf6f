"""The paper's tables."""

import numpy as np
import pandas as pd

from phenokit.atopic_dermatitis.charts import Charts
from phenokit.atopic_dermatitis.classifier import AtopicClassifier
from phenokit.atopic_dermatitis.coded import code_counts, demographic_features
from phenokit.atopic_dermatitis.recipe import Recipe
from phenokit.evaluation import accuracy
from phenokit.models._numerics.lasso_path import lasso_path
from phenokit.models.lasso import Lasso

_METRICS = ["ppv", "sensitivity", "f_measure", "specificity", "auc"]
_REFITS = 200


def class_counts(classes: pd.DataFrame) -> pd.DataFrame:
    """Table I: the patients in each class under each set of criteria."""
    counts = pd.DataFrame({name: (classes == name).sum() for name in ("definite", "probable", "negative", "unknown")})
    counts.insert(2, "positive", counts["definite"] + counts["probable"])
    return counts.rename_axis("criteria").reset_index()


def characteristics(labels: dict[str, pd.Series], charts: Charts, recipe: Recipe) -> pd.DataFrame:
    """Table III: demographics and the size of the record, among the positive and the negative."""
    people = demographic_features(charts.table.patients, recipe.age_date(charts))
    people["codes"] = code_counts(charts.table, ("ICD9CM:*", "ICD10CM:*"))
    columns = {}
    for name, known in labels.items():
        for side, label in (("positive", 1), ("negative", 0)):
            age, sex, race, codes = (cells for _, cells in people.reindex(known.index[known == label]).items())
            columns[f"{name} {side}"] = {
                "Total": len(age),
                "Sex (female)": sex.sum(),
                "Sex unknown": sex.isna().sum(),
                "Race (white)": race.sum(),
                "Race unknown": race.isna().sum(),
                "Age (mean)": age.mean(),
                "Age (sd)": age.std(),
                "Age unknown": age.isna().sum(),
                "Diagnosis codes (mean)": codes.fillna(0).mean(),
                "Diagnosis codes (sd)": codes.fillna(0).std(),
            }
    return pd.DataFrame(columns).rename_axis("feature").reset_index()


def performance(scores: pd.DataFrame, labels: pd.Series, parts: dict[str, pd.Index], random_state: int) -> pd.DataFrame:
    """Tables IV and VI: each model's accuracy at 0.5 on each of `parts`, with 95% intervals."""
    rows = []
    for part, patients in parts.items():
        for model, score in scores.items():
            found = accuracy(labels[patients], score[patients], random_state=random_state).loc[_METRICS]
            cells = {
                metric + ending: found.at[metric, column]
                for metric in _METRICS
                for column, ending in (("estimate", ""), ("low", "_low"), ("high", "_high"))
            }
            rows.append({"split": part, "model": model, "patients": len(patients)} | cells)
    return pd.DataFrame(rows)


def coefficients(model: AtopicClassifier, features: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Tables V and VII: the lasso's ten largest coefficients, and their spread over bootstrap refits at its penalty."""
    lasso = model.model_
    assert isinstance(lasso, Lasso)
    X, y = model.design(features.loc[labels.index]).to_numpy(), labels.to_numpy(int)
    random, lambdas = np.random.default_rng(model.random_state), lasso.lambdas_[lasso.lambdas_ >= lasso.lambda_]
    # A few warm starts reach the same solution as the whole path.
    lambdas, sides, refits = lambdas[::-5][::-1].copy(), [np.flatnonzero(y == label) for label in (0, 1)], []
    for _ in range(_REFITS):
        rows = np.concatenate([random.choice(side, len(side)) for side in sides])
        refits.append(lasso_path(X[rows], y[rows], lambdas=lambdas).coefficients[-1])
    top = model.top_features().sort_values(ascending=False)
    spread = pd.DataFrame(refits, columns=model.columns_)[top.index]
    columns = {"low": spread.quantile(0.025), "high": spread.quantile(0.975), "selected": (spread != 0).mean()}
    return pd.DataFrame({"coefficient": top, **columns}).rename_axis("feature").reset_index()
