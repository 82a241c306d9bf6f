"""After the fit too, a polars frame gives what the pandas one does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import phenokit as pk
from phenokit import cohort, evaluation
from phenokit.evaluation.paper import paper_measures
from phenokit.review import write_review

IDS = [f"{n:03}" for n in range(60)]
SCORES = pd.DataFrame({"patient_id": IDS, "gout": np.linspace(0, 1, 60)})
LABELS = SCORES.assign(gout=(np.arange(60) * 7 % 20 + np.arange(60) > 40).astype(int))
COUNTS = pd.DataFrame({"patient_id": IDS, "HU": np.arange(60) % 5, "M10": LABELS["gout"] * 2})
GOUT = pk.Phenotype("gout", icd="M10")


def a_cohort(frame):
    return pk.build_cohort(frame(SCORES), pk.Evidence(frame(COUNTS), GOUT))


def written(write, path):
    write(path)
    return pd.read_csv(path, dtype=str)


CALLS = {
    "from_frame": lambda frame, _: pk.FeatureTable.from_frame(frame(COUNTS)).to_frame(),
    "FeatureTable": lambda frame, _: pk.FeatureTable(np.ones((60, 1)), frame(COUNTS), ["HU"]).patients,
    "sample_charts": lambda frame, _: evaluation.sample_charts(frame(SCORES), 20),
    "load_labels": lambda frame, _: evaluation.load_labels([frame(LABELS)]),
    "accuracy": lambda frame, _: evaluation.accuracy(frame(LABELS)["gout"], frame(SCORES)["gout"], draws=20),
    "evaluate": lambda frame, _: evaluation.evaluate(frame(SCORES), frame(LABELS)),
    "differences": lambda frame, _: evaluation.differences({"a": frame(SCORES), "b": frame(LABELS)}, frame(LABELS)),
    "choose_threshold": lambda frame, _: evaluation.choose_threshold(frame(SCORES), frame(LABELS), specificity=0.9),
    "paper_measures": lambda frame, _: paper_measures(frame(LABELS), {"a": frame(SCORES)}, frame(SCORES)).summary(),
    "build_cohort": lambda frame, _: a_cohort(frame),
    "write_cohort": lambda frame, to: written(lambda path: cohort.write_cohort(frame(a_cohort(frame)), path), to),
    "export_gwas": lambda frame, to: written(
        lambda path: cohort.export_gwas(
            frame(a_cohort(frame)), path, tool="saige", covariates=frame(COUNTS), min_cases=1
        ),
        to,
    ),
    "write_review": lambda frame, to: written(
        lambda path: write_review(path, frame(evaluation.sample_charts(SCORES, 20))), to
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_polars_gives_what_pandas_does(name, tmp_path):
    expected = CALLS[name](pd.DataFrame, tmp_path / "pandas.csv")
    assert len(expected)
    pd.testing.assert_frame_equal(CALLS[name](pl.from_pandas, tmp_path / "polars.csv"), expected)
