import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, label_ranking_loss, roc_auc_score

from phenokit.core.errors import InputError
from phenokit.evaluation.paper import paper_measures


def draw(seed, patients=200):
    rng = np.random.default_rng(seed)
    labels = pd.DataFrame(rng.random((patients, 3)) < 0.3, columns=list("abc")).astype(int)
    return labels, labels * 0 + rng.poisson(1.5 + 2 * labels), labels + rng.normal(size=labels.shape)


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_estimates_agree_with_scikit_learn(seed):
    labels, counts, _ = draw(seed)
    measures = paper_measures(labels, {"counts": counts.iloc[::-1, ::-1]}, counts > 0, draws=0)
    for k, name in enumerate(labels):
        controls = counts[name][(labels[name] == 0) & (counts[name] > 0)]
        cutoff = min(value for value in range(50) if (controls >= value).mean() <= 0.05)
        assert measures.auc[0, k, 0] == pytest.approx(roc_auc_score(labels[name], counts[name]))
        assert measures.f_score[0, k, 0] == pytest.approx(f1_score(labels[name], counts[name] >= cutoff))
    assert measures.ranking_loss[0, 0] == pytest.approx(label_ranking_loss(labels, counts))


def test_the_gap_spread_is_measured_from_the_best_rival():
    labels, counts, noisy = draw(0)
    measures = paper_measures(labels, {"counts": counts, "noisy": noisy, "truth": labels}, counts > 0, draws=0)
    aucs = np.array([[roc_auc_score(labels[name], table[name]) for name in labels] for table in (counts, noisy)])
    spread = measures.summary(["counts", "noisy"]).loc[("noisy", "gap_spread"), "estimate"]
    assert spread == pytest.approx(np.std(aucs.max(axis=0) - aucs[1], ddof=1))
    assert measures.lead("truth").loc["counts", "estimate"] == pytest.approx(1 - aucs[0].mean())


def test_intervals_are_as_wide_as_the_spread_between_cohorts_and_pair_the_methods():
    means = [roc_auc_score(labels, noisy) for labels, _, noisy in map(draw, range(50))]
    labels, counts, noisy = draw(0)
    measures = paper_measures(labels, {"noisy": noisy, "twin": 2 * noisy}, counts > 0, draws=400)
    interval = measures.summary().loc["noisy", "auc"]
    assert interval["high"] - interval["low"] == pytest.approx(3.92 * np.std(means), rel=0.25)
    assert measures.lead("noisy").loc["twin"].tolist() == [0, 0, 0]


def test_incomplete_input_is_refused():
    labels, counts, _ = draw(0)
    with pytest.raises(InputError, match="'short' has no value of 'a'"):
        paper_measures(labels, {"short": counts.head(5)}, counts > 0)
    with pytest.raises(InputError, match="'b' lack cases"):
        paper_measures(labels.assign(b=0), {"counts": counts}, counts > 0)
    with pytest.raises(InputError, match="0 or 1"):
        paper_measures(labels.replace(1, np.nan), {"counts": counts}, counts > 0)
