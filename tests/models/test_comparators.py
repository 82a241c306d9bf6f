import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier

import phenokit as pk
from phenokit.models._numerics.forest import Forest
from phenokit.models.comparators import XPRESS, ClassicalLDA, GPhenome, LassoOnLabels, RawCount, UPhenome
from phenokit.simulate.surelda import simulate_paper

_cohort = simulate_paper(patients=1000, features_each=6, seed=4)
PHENOTYPES = [_cohort.phenotypes[k - 1] for k in (18, 27)]
COUNTS = _cohort.features.to_frame().filter(regex="HU|18|27")
TRUTH = _cohort.labels[["Y18", "Y27"]]


@pytest.mark.parametrize("method", [ClassicalLDA, UPhenome, GPhenome])
def test_each_phenotype_gets_the_topic_of_its_own_features(method):
    model = method(PHENOTYPES, agnostic_topics=2).fit(COUNTS)
    for k in (18, 27):
        assert f"ICD{k}" in model.top_features(f"Y{k}", 3)
        assert spearmanr(model.decision_function(COUNTS)[f"Y{k}"], COUNTS[f"ICD{k}"])[0] > 0.4


def test_gphenome_gives_no_count_without_a_surrogate():
    scores = GPhenome(PHENOTYPES, sweeps=5).fit(COUNTS).decision_function(COUNTS)["Y27"]
    assert ((scores > 0) == (COUNTS["ICD27"] + COUNTS["NLP27"] > 0)).all()


def test_uphenome_tells_types_from_names():
    names = ["C0004096", "HU", "ICD10CM:J45", "ICD9CM:493", "LOCAL:itch", "RXNORM:1"]
    counts = pd.DataFrame(np.random.default_rng(0).poisson(1, (50, 6)), columns=names)
    model = UPhenome(pk.Phenotype("y", "ICD*"), sweeps=1).fit(counts)
    assert model._types().tolist() == ["", "", "ICD", "ICD", "", "RXNORM"]


def test_counts_are_not_passed_off_as_probabilities():
    with pytest.raises(pk.InputError, match="decision_function"):
        RawCount(PHENOTYPES).fit(COUNTS).predict_proba(COUNTS)


def test_xpress_predicts_the_code_without_reading_it():
    model = XPRESS(PHENOTYPES, sample=150).fit(COUNTS)
    result = model.predict_proba(COUNTS)["Y27"]
    assert result.equals(model.predict_proba(COUNTS.assign(ICD27=0))["Y27"])
    assert result.mean() == pytest.approx((COUNTS["ICD27"] > 0).mean(), abs=0.04)


def test_the_lasso_on_labels_is_the_lasso_on_log_counts():
    logs = np.log1p(COUNTS.clip(upper=20))
    expected = pk.Lasso(cv=100).fit(logs.head(100), TRUTH["Y27"].head(100)).predict_proba(logs)[:, 1]
    model = LassoOnLabels(PHENOTYPES[1], cv=100).fit(COUNTS.clip(upper=20), TRUTH["Y27"].head(100))
    np.testing.assert_allclose(model.predict_proba(COUNTS.clip(upper=20))["Y27"], expected, atol=0.01)


def test_supervised_models_need_labels():
    with pytest.raises(pk.InputError, match="learns from labels"):
        LassoOnLabels(PHENOTYPES).fit(COUNTS)
    with pytest.warns(pk.PhenokitWarning, match="'Y18': too few labels"):
        LassoOnLabels(PHENOTYPES).fit(COUNTS, TRUTH[["Y27"]].head(100))


def test_a_copied_forest_votes_as_scikit_learns():
    X = np.log1p(COUNTS).to_numpy()
    peer = RandomForestClassifier(15, random_state=0).fit(X[:200], TRUTH["Y27"][:200])
    np.testing.assert_allclose(Forest.of(peer).predict_proba(X), peer.predict_proba(X), atol=1e-12)
