"""Phenotyper on real people with independent labels, beside the code count, sureLDA and a supervised ceiling.

python -m benchmarks.real_people DATA [--labels 300] [--draws 5]

DATA/people holds a folder for each source, with codes.csv.gz, patients.csv.gz, labels.csv.gz and phenotypes.json.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import phenokit as pk
from benchmarks.phenotyper import scores, show
from phenokit.dictionary import match_columns
from phenokit.features.values import age_and_sex

# scikit-learn's inverse penalty: a prior standard deviation of about 0.3 on each weight.
CEILING_C = 0.1


def read(folder: Path) -> tuple[pk.FeatureTable, list[pk.Phenotype], pd.DataFrame]:
    """Return a source's features as a user gets them by default, its phenotypes, and its labels."""
    codes, patients = pk.read_codes(folder / "codes.csv.gz"), pk.read_patients(folder / "patients.csv.gz")
    features = pk.build_features(codes=codes, patients=patients)
    definitions = json.loads((folder / "phenotypes.json").read_text())
    labels = pd.read_csv(folder / "labels.csv.gz", index_col="patient_id", dtype={"patient_id": str})
    return features, [pk.Phenotype(name, icd=codes) for name, codes in definitions.items()], labels


def supervised(features: pk.FeatureTable, count: pd.Series, truth: pd.Series) -> pd.Series:
    """Return five-fold predictions of a ridge logistic regression on all true labels, the log counts, age and sex."""
    demographics = pd.DataFrame({name: cells for name, _, cells in age_and_sex(features.patients)})
    standardised = ((demographics - demographics.mean()) / demographics.std()).fillna(0)
    design = sparse.hstack([features.matrix.log1p(), np.c_[np.log1p(count), standardised]], format="csr")
    known = design[features.patients.index.get_indexer(truth.index)]
    model, folds = LogisticRegression(C=CEILING_C, max_iter=1000), StratifiedKFold(5, shuffle=True, random_state=0)
    return pd.Series(cross_val_predict(model, known, truth, cv=folds, method="predict_proba")[:, 1], truth.index)


def without_labels(features: pk.FeatureTable, phenotypes: list[pk.Phenotype], labels: pd.DataFrame) -> pd.DataFrame:
    """Return each disease's accuracy by every method."""
    found = {
        name: getattr(pk, name)(phenotypes).fit(features).predict_proba(features) for name in ("Phenotyper", "SureLDA")
    }
    rows = {}
    for phenotype in phenotypes:
        truth = labels[phenotype.name].dropna()
        own = match_columns(phenotype.icd, features.features.index)
        count = pd.Series(features.matrix[:, own].sum(axis=1), features.patients.index)
        ours, surelda = (table.loc[truth.index, phenotype.name] for table in found.values())
        auc, brier = scores(truth, ours)
        rows[phenotype.name] = {
            "Phenotyper": auc,
            "code count": roc_auc_score(truth, count[truth.index]),
            "SureLDA": scores(truth, surelda)[0],
            "supervised": roc_auc_score(truth, supervised(features, count, truth)),
            "Brier, Phenotyper": brier,
            "Brier, one code": scores(truth, (count[truth.index] > 0) * 1.0)[1],
            "labelled prevalence": truth.mean(),
            "estimated": ours.mean(),
        }
    return pd.DataFrame(rows).T


def with_labels(
    features: pk.FeatureTable, phenotypes: list[pk.Phenotype], labels: pd.DataFrame, size: int, draws: int
) -> pd.DataFrame:
    """Return each disease's accuracy on the other patients, given the labels of `size` drawn at random."""
    rows = []
    for draw in range(draws):
        known = labels.sample(size, random_state=draw)
        model = pk.Phenotyper(phenotypes).fit(features, known)
        found = model.predict_proba(features)
        for name, column in labels.drop(known.index).items():
            truth = column.dropna()
            rows.append([name, *scores(truth, found.loc[truth.index, name]), model.prevalence_[name]])
    columns = [f"{measure}, {size} labels" for measure in ("AUC", "Brier", "estimated")]
    return pd.DataFrame(rows, columns=["disease", *columns]).groupby("disease").mean()


def main() -> None:
    """Print a table for each source."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", type=int, default=300)
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore", pk.PhenokitWarning)
    for folder in sorted(file.parent for file in options.data.glob("people/*/phenotypes.json")):
        source = read(folder)
        table = without_labels(*source).join(with_labels(*source, options.labels, options.draws))
        table.loc["mean"] = table.mean()
        show(table, folder.name)


if __name__ == "__main__":
    main()
