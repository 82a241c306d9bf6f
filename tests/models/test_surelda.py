import _thread
import threading

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import phenokit as pk
from phenokit.simulate.surelda import simulate_paper

_cohort = simulate_paper(patients=1500, features_each=12, seed=3)
PHENOTYPES = [_cohort.phenotypes[k - 1] for k in (12, 15, 21, 24)]
NAMES = [phenotype.name for phenotype in PHENOTYPES]
COUNTS = _cohort.features.to_frame().filter(regex=r"^(HU|[A-Z]+(12|15|21|24)(_\d+)?)$")
TRUTH = _cohort.labels[NAMES]
CODED = (COUNTS.filter(like="ICD") > 0).set_axis(NAMES, axis="columns")


def auc(model):
    table = model.predict_proba(COUNTS)
    return np.mean([roc_auc_score(TRUTH[name][CODED[name]], table[name][CODED[name]]) for name in NAMES])


def fit(counts=COUNTS, y=None, **settings):
    return pk.SureLDA(PHENOTYPES, **settings).fit(counts, y)


@pytest.mark.parametrize("weights", ["regression", "uniform"])
def test_expected_counts_do_as_well_as_the_sampler(weights):
    assert auc(fit(weights=weights)) > auc(fit(weights=weights, inference="gibbs")) - 0.003


def test_uniform_topics_add_to_the_prior_and_regression_weights_stay_close_to_it():
    prior = auc(pk.PheNorm(PHENOTYPES).fit(COUNTS))
    assert auc(fit(weights="uniform")) > prior
    assert auc(fit()) > prior - 0.005


@pytest.mark.parametrize(("prior", "method"), [("phenorm", pk.PheNorm), ("map", pk.MAP)])
def test_the_prior_is_that_models_probability_and_three_quarters_of_the_result(prior, method):
    model = fit(prior=prior)
    pi, final = model.prior_proba(COUNTS), model.predict_proba(COUNTS)
    assert_frame_equal(pi, method(PHENOTYPES).fit(COUNTS).predict_proba(COUNTS))
    clustered = (4 * final - 3 * pi).to_numpy()
    assert -1e-9 < clustered.min() < 0.01 < 0.99 < clustered.max() < 1 + 1e-9
    assert_frame_equal(final > 0, CODED)


def test_with_uniform_weights_every_rounded_token_is_in_some_topic():
    counts = COUNTS.clip(upper=20).assign(**{"VALUE:bmi": np.resize([27.4, np.nan, 31.6], len(COUNTS))})
    model = fit(counts, weights="uniform", agnostic_topics=3)
    scores = model.topic_scores(counts)
    assert list(scores.columns) == ["agnostic 1", "agnostic 2", "agnostic 3", *NAMES]
    np.testing.assert_allclose(scores.sum(axis=1), counts.drop(columns="HU").fillna(29).round().sum(axis=1), rtol=1e-4)
    assert model.topic_counts_.sum(axis=0)[model.features_.get_loc("VALUE:bmi")] == pytest.approx(500 * (27 + 29 + 32))


@pytest.mark.parametrize("weights", ["regression", "uniform"])
def test_a_topics_top_features_are_its_phenotypes(weights):
    top = fit(weights=weights).top_features("Y24", 5)
    assert top.is_monotonic_decreasing
    assert all("24" in name for name in top.index)


@pytest.mark.parametrize("inference", ["expected", "gibbs"])
def test_an_agnostic_topic_finds_a_disease_that_nobody_named(inference):
    rng = np.random.default_rng(0)
    hidden = rng.random(len(COUNTS)) < 0.15
    counts = COUNTS.assign(**{f"hidden{j}": rng.poisson(0.05 + 6 * hidden) for j in range(5)})
    model = fit(counts, inference=inference)
    found = [t for t in model.topics_[:20] if all(name.startswith("hidden") for name in model.top_features(t, 4).index)]
    assert roc_auc_score(hidden, model.topic_scores(counts)[found].sum(axis=1)) > 0.99


def test_supplied_weights_decide_what_counts():
    weights = pd.DataFrame(0.0, index=["ICD24", "X24_1", "unknown"], columns=NAMES)
    weights["Y24"] = [2, 1, 5]
    model = fit(weights=weights)
    assert set(model.top_features("Y24").index) == {"ICD24", "X24_1"}
    assert model.top_features("Y12").empty
    assert_frame_equal(model.predict_proba(COUNTS)[["Y12"]], model.prior_proba(COUNTS)[["Y12"]])


def test_a_supplied_prior_is_aligned_by_id_and_never_saved(tmp_path):
    prior = pk.MAP(PHENOTYPES).fit(COUNTS).predict_proba(COUNTS).iloc[::-1, ::-1]
    model = fit(prior=prior)
    expected = fit(prior="map").predict_proba(COUNTS)
    assert_frame_equal(model.predict_proba(COUNTS), expected, atol=1e-6)
    model.save(tmp_path / "model")
    loaded = pk.load_model(tmp_path / "model")
    assert_frame_equal(loaded.predict_proba(COUNTS, prior=prior), expected, atol=1e-6)
    with pytest.raises(pk.InputError, match="supplied prior"):
        loaded.predict_proba(COUNTS)
    with pytest.raises(pk.InputError, match=r"'Y12' is missing for \d+ filter-positive"):
        loaded.predict_proba(COUNTS, prior=prior.head(100))


def test_known_labels_replace_the_prior_while_topics_are_learned():
    counts, known = COUNTS.assign(HU=COUNTS["HU"] + 1), TRUTH.iloc[::2]
    labelled = fit(counts, known, weights="uniform")
    prior = known.astype(float).combine_first(labelled.prior_proba(counts))
    unfiltered = [pk.Phenotype(name, icd="HU") for name in NAMES]
    supplied = pk.SureLDA(unfiltered, prior=prior, weights="uniform").fit(counts)
    np.testing.assert_allclose(labelled.topic_counts_.toarray(), supplied.topic_counts_.toarray(), rtol=1e-3, atol=1e-3)
    assert abs(labelled.topic_counts_ - fit(counts, weights="uniform").topic_counts_).max() > 10


def test_the_seed_decides_the_result():
    first, again, other = (fit(random_state=seed, inference="gibbs", sweeps=4).topic_counts_ for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz


@pytest.mark.parametrize("inference", ["expected", "gibbs"])
def test_ctrl_c_stops_a_long_fit_and_leaves_no_half_fitted_model(inference):
    model = fit(inference=inference, sweeps=1).set_params(sweeps=100_000)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(COUNTS)
    with pytest.raises(pk.InputError, match="not fitted"):
        model.predict_proba(COUNTS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": "lasso"}, "prior must be one of"),
        ({"weights": "tfidf"}, "weights must be one of"),
        ({"inference": "em"}, "inference must be one of"),
        ({"agnostic_topics": 2.5}, "agnostic_topics must be a whole number"),
        ({"sweeps": 0}, "sweeps must be"),
        ({"beta": 0}, "beta must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"prior": TRUTH * 2.0}, "between 0 and 1"),
        ({"weights": pd.DataFrame({"Y12": [1]}, index=["ICD12"])}, "no column 'Y15'"),
        ({"weights": pd.DataFrame(-1, index=["ICD12"], columns=NAMES)}, "must be numbers"),
        ({"weights": pd.DataFrame(1, index=[0], columns=NAMES)}, "names of the features"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(pk.InputError, match=message):
        fit(**settings)
