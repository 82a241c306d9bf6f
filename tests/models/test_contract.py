"""What every model of a feature table promises, whatever its method. test_protocol.py covers all models."""

import json
import re
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

import phenokit as pk
from phenokit.models import registry
from phenokit.models._numerics import threads, topics
from phenokit.models.protocol import has_probabilities
from phenokit.simulate.surelda import simulate_paper

LABEL_FREE = {
    "PheNorm": pk.PheNorm,
    "MAP": pk.MAP,
    "SureLDA": pk.SureLDA,
    "SureLDA-gibbs": partial(pk.SureLDA, inference="gibbs", sweeps=20),
    "SureLDA-map-uniform": partial(pk.SureLDA, prior="map", weights="uniform"),
    "Phenotyper": pk.Phenotyper,
}
QUICK = {
    "ClassicalLDA": {"agnostic_topics": 3, "sweeps": 30},
    "UPhenome": {"agnostic_topics": 3, "sweeps": 30},
    "GPhenome": {"sweeps": 10},
    "XPRESS": {"sample": 100},
    "LassoOnLabels": {"cv": 3},
    "ForestOnLabels": {"cv": 2, "trees": 10},
}
MODELS = {
    kind.traits.name: partial(kind, **QUICK.get(kind.traits.name, {}))
    for kind in (entry.load() for entry in registry.MODELS)
    if kind.traits.reads == "features"
} | LABEL_FREE
every_model = pytest.mark.parametrize("name", MODELS)
label_free = pytest.mark.parametrize("name", LABEL_FREE)

_cohort = simulate_paper(patients=800, features_each=5, seed=1)
NUMBERS = (14, 23, 27)
PHENOTYPES = [_cohort.phenotypes[k - 1] for k in NUMBERS]
COLUMNS = ["HU"] + [c for k in NUMBERS for c in (f"ICD{k}", f"NLP{k}", f"X{k}_1", f"X{k}_2", f"X{k}_3")]
COUNTS = _cohort.features.to_frame()[COLUMNS].rename(index="patient-{}".format)
TRUTH = _cohort.labels[[p.name for p in PHENOTYPES]].set_axis(COUNTS.index)


def fit(name, counts=COUNTS, phenotypes=PHENOTYPES, **options):
    model, labels = (
        MODELS[name](phenotypes, **options),
        TRUTH.head(150)[[p.name for p in phenotypes if p.name in TRUTH]],
    )
    return model.fit(counts, labels if model.traits.labels == "required" else None)


def scores(model, counts=COUNTS):
    return model.scores(counts)


@cache
def fitted(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = fit(name)
        return model, scores(model)


def mean_auc(table):
    return np.mean([roc_auc_score(TRUTH[name], table[name]) for name in table])


def assert_same(actual, expected):
    assert_frame_equal(actual, expected, rtol=0, atol=1e-9)


def assert_sound(table, least=0.8):
    assert ((table >= 0) & (table <= 1)).all(axis=None)
    assert mean_auc(table) > least


@every_model
def test_scores_have_the_inputs_index_and_rank_cases_first(name):
    model, table = fitted(name)
    assert table.index.equals(COUNTS.index)
    assert list(table.columns) == ["Y14", "Y23", "Y27"]
    assert (model.status_ == "ok").all()
    assert mean_auc(table) > (0.85 if name in LABEL_FREE else 0.7)


@label_free
def test_scoring_the_training_patients_agrees_with_the_fit(name):
    model, table = fitted(name)
    np.testing.assert_allclose(table.mean(), model.prevalence_, atol=1e-6)


@every_model
def test_a_patients_score_does_not_depend_on_who_else_is_scored(name):
    model, table = fitted(name)
    for rows in ([int(table["Y27"].argmax())], [0], [7, 3, 500], list(range(100, 300))):
        assert_same(scores(model, COUNTS.iloc[rows]), table.iloc[rows])
    assert scores(model, COUNTS.head(0)).shape == (0, 3)


@every_model
def test_row_and_column_order_change_neither_fit_nor_scores(name):
    shuffled = COUNTS.sample(frac=1, random_state=0).sample(frac=1, axis="columns", random_state=0)
    model, table = fitted(name)
    assert_same(scores(model, shuffled).loc[COUNTS.index], table)
    assert_same(scores(fit(name, shuffled)), table)


@every_model
def test_the_number_of_threads_changes_nothing(name, monkeypatch):
    monkeypatch.setattr(threads, "_FEWEST_CELLS", 0)
    monkeypatch.setattr(topics, "_BLOCK_CELLS", 1000)
    results = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "cores", lambda count=count: count)
        results.append(scores(fit(name)))
    assert_frame_equal(*results, check_exact=True)


@every_model
def test_a_feature_table_gives_what_its_data_frame_gives(name):
    table = pk.FeatureTable.from_frame(COUNTS.assign(nobody=0))
    assert_same(scores(fit(name, table), table), fitted(name)[1])


@every_model
def test_one_new_patients_table_needs_only_the_columns_they_have(name):
    model, table = fitted(name)
    patient = COUNTS[(COUNTS["ICD27"] > 3) & (COUNTS["NLP14"] == 0)].head(1)
    small = patient.loc[:, patient.any() | (patient.columns == "HU")].assign(unseen=4)
    assert_same(scores(model, pk.FeatureTable.from_frame(small)), table.loc[patient.index])


@every_model
def test_a_data_frames_extra_columns_are_ignored_and_missing_ones_named(name):
    model, table = fitted(name)
    assert_same(scores(model, COUNTS.assign(extra=-1, site="north")), table)
    with pytest.raises(pk.InputError, match="X23_2"):
        scores(model, COUNTS.drop(columns="X23_2"))


@every_model
@pytest.mark.parametrize(("value", "fault"), [(-1, "negative"), (np.nan, "missing"), (np.inf, "infinite")])
def test_bad_counts_are_refused_by_name(name, value, fault):
    counts = COUNTS.astype(float)
    counts.loc["patient-5", "X23_1"] = value
    for call in (partial(fit, name), partial(scores, fitted(name)[0])):
        with pytest.raises(pk.InputError, match=f"'X23_1' has .*{fault}"):
            call(counts)


@every_model
def test_a_saved_model_predicts_the_same_and_holds_no_patients(name, tmp_path):
    model, table = fitted(name)
    model.save(tmp_path / "model")
    loaded = pk.load_model(tmp_path / "model")
    assert_frame_equal(scores(loaded), table, check_exact=True)
    assert loaded.get_params() == model.get_params()
    manifest = json.dumps(json.loads((tmp_path / "model" / "model.json").read_text()))
    assert "patient-" not in manifest
    assert not re.search(rf'"shape": \[(\d+, )*{len(COUNTS)}\b', manifest)


@every_model
def test_predict_calls_the_patients_with_the_highest_scores(name):
    model, table = fitted(name)
    calls = model.predict(COUNTS)
    assert calls.isin([0, 1]).all(axis=None)
    assert not (table.where(calls == 1).min() <= table.where(calls == 0).max()).any()
    assert calls["Y27"].nunique() == 2


@every_model
def test_a_polars_frame_gives_what_a_pandas_one_gives(name):
    model = MODELS[name](PHENOTYPES)
    counts, labels = (
        pl.from_pandas(table.rename_axis("patient_id").reset_index()) for table in (COUNTS, TRUTH.head(150))
    )
    model.fit(counts, labels.reverse() if model.traits.labels == "required" else None)
    assert_same(scores(model, counts.lazy()), fitted(name)[1].rename_axis("patient_id"))


@every_model
@pytest.mark.parametrize("counts", [COUNTS, pk.FeatureTable.from_frame(COUNTS)], ids=["frame", "table"])
def test_one_phenotype_can_be_cross_validated(name, counts):
    model = MODELS[name](PHENOTYPES[-1])
    labels = None if model.traits.labels == "refused" else TRUTH["Y27"]
    method = "decision_function" if hasattr(model, "decision_function") else "predict_proba"
    found = cross_val_predict(model, counts, labels, cv=KFold(2), method=method)
    by_hand = model.fit(COUNTS.iloc[400:], None if labels is None else labels.iloc[400:]).scores(COUNTS.iloc[:400])
    np.testing.assert_allclose(found[:400], by_hand, atol=1e-9)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("RawCount", "Phenotyper")])
def test_phenotypes_that_cannot_be_fitted_get_missing_values_and_one_warning(name):
    counts = COUNTS.assign(none=0, rare=0, flat=1)
    counts.iloc[:3, counts.columns.get_loc("rare")] = [1, 4, 9]
    hopeless = [pk.Phenotype(column, icd=column, nlp="none") for column in ("none", "rare", "flat")]
    with pytest.warns(pk.PhenokitWarning, match="3 of 6") as caught:
        model = fit(name, counts, [hopeless[0], *PHENOTYPES, *hopeless[1:]])
    table = scores(model, counts)
    assert len(caught) == 1
    assert table[["none", "rare", "flat"]].isna().all(axis=None)
    assert list(model.status_.index[model.status_ != "ok"]) == ["none", "rare", "flat"]
    assert_same(table[TRUTH.columns], scores(fit(name, counts), counts))


@label_free
def test_a_model_with_nothing_to_fit_still_saves_and_predicts(name, tmp_path):
    with pytest.warns(pk.PhenokitWarning):
        fit(name, COUNTS * 0).save(tmp_path / "model")
    assert pk.load_model(tmp_path / "model").predict_proba(COUNTS).isna().all(axis=None)


@label_free
@pytest.mark.parametrize(
    "change",
    [{"HU": 0}, {"HU": 7}, {"NLP14": 0, "NLP23": 0, "NLP27": 0}],
    ids=["zero utilization", "constant utilization", "no mentions"],
)
def test_constant_columns_give_sound_results(name, change):
    counts = COUNTS.assign(**change)
    assert_sound(scores(fit(name, counts), counts))


@label_free
def test_heavy_ties_still_rank_patients(name):
    counts = (COUNTS > 0).astype(int) + (COUNTS > 3)
    table = scores(fit(name, counts), counts)
    assert_sound(table)
    assert not table.isin([0.5, 1]).any(axis=None)


@label_free
def test_one_phenotype_with_no_nlp_surrogate_and_no_other_feature(name):
    counts = COUNTS[["HU", "ICD27"]]
    assert_sound(scores(LABEL_FREE[name](pk.Phenotype("Y27", icd="ICD27")).fit(counts), counts))


@label_free
def test_a_phenotype_with_only_mentions(name):
    assert_sound(scores(fit(name, phenotypes=[pk.Phenotype("Y27", nlp="NLP27")])), least=0.7)


@label_free
@pytest.mark.parametrize("column", ["ICD23", "NLP23", "X23_1", "HU"])
def test_one_count_of_100000_barely_moves_the_auc(name, column):
    counts = COUNTS.copy()
    counts.loc[COUNTS.index[COUNTS["ICD23"] == 1][0], column] = 100_000
    table = scores(fit(name, counts), counts)
    assert abs(mean_auc(table[["Y23"]]) - mean_auc(fitted(name)[1][["Y23"]])) < 0.005


@label_free
def test_patients_of_the_other_sex_get_zero(name):
    sex = pd.DataFrame({"sex": np.resize(["female", "male", None], len(COUNTS))}, index=COUNTS.index)
    table = pk.FeatureTable(COUNTS.to_numpy(), sex, COUNTS.columns)
    result = scores(fit(name, table, [pk.Phenotype("Y27", "ICD27", "NLP27", sex="female")]), table)["Y27"]
    highest = result.groupby(sex["sex"].fillna("unknown")).max()
    assert highest["male"] == 0
    assert highest[["female", "unknown"]].min() > 0.9


@label_free
@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(1, 60), st.sampled_from([0.1, 1, 30]), st.sampled_from([1, 2, 10**7]))
def test_any_small_table_gives_probabilities_or_a_status(name, seed, patients, mean, most):
    rng = np.random.default_rng(seed)
    cells = rng.negative_binomial(0.5, 0.5 / (0.5 + mean), (patients, 5)).clip(max=most)
    counts = pd.DataFrame(cells, columns=["HU", "icd", "nlp", "a", "b"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", pk.PhenokitWarning)
        model = LABEL_FREE[name](pk.Phenotype("y", "icd", "nlp")).fit(counts)
        result = model.predict_proba(counts)["y"]
    assert result.between(0, 1).all() if has_probabilities(model.status_["y"]) else result.isna().all()
