import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from phenokit.models._numerics.mixture import Mixture, fit_mixture
from phenokit.models._numerics.normalization import utilization_slope
from phenokit.models.base import Unfittable

_rng = np.random.default_rng(0)
UPPER, X, NOISE = _rng.random(20_000) < 0.3, _rng.uniform(0, 3, 20_000), _rng.normal(size=20_000)


@pytest.mark.parametrize(("family", "covariance"), [("gaussian", "tied"), ("unequal", "full")])
def test_gaussian_mixtures_agree_with_scikit_learn(family, covariance):
    y = np.where(UPPER, 3 + NOISE, 0.7 * NOISE)[:3000]
    peer = GaussianMixture(2, covariance_type=covariance, tol=1e-9, max_iter=1000, random_state=0).fit(y[:, None])
    expected = peer.predict_proba(y[:, None])[:, peer.means_.argmax()]
    np.testing.assert_allclose(fit_mixture(y, family=family).probability(y), expected, atol=0.01)


def test_gaussian_mixture_regression_finds_the_truth():
    fit = fit_mixture(1 + 2 * UPPER + 0.6 * X + 0.5 * NOISE, X)
    np.testing.assert_allclose(fit.parameters, [0.3, 1, 3, 0.6, 0.5, 0.5], atol=0.02)


def test_poisson_mixture_regression_finds_the_truth():
    y = np.random.default_rng(1).poisson(np.exp(0.2 + 1.5 * UPPER + 0.5 * X))
    np.testing.assert_allclose(fit_mixture(y, X, family="poisson").parameters[:4], [0.3, 0.2, 1.7, 0.5], atol=0.02)


def test_weights_stand_for_repeats():
    y = np.round(3 * UPPER + NOISE)
    values, weight = np.unique(y, return_counts=True)
    np.testing.assert_allclose(fit_mixture(values, weight=weight).parameters, fit_mixture(y).parameters, atol=1e-8)


@pytest.mark.parametrize("spreads", [(0.3, 2), (2, 0.3), (1, 1)])
def test_a_higher_value_is_never_less_likely_and_never_certain(spreads):
    probability = Mixture("unequal", np.array([0.3, 0, 2, 0, *spreads])).probability(np.linspace(-30, 30, 200))
    assert (np.diff(probability) >= 0).all()
    assert 0 < probability[0] < 0.5 < probability[-1] < 1


@pytest.mark.parametrize(("y", "reason"), [(np.ones(50), "no variation"), (0.01 * NOISE[:50], "collapsed")])
def test_one_class_cannot_be_fitted(y, reason):
    with pytest.raises(Unfittable, match=reason):
        fit_mixture(y)


@pytest.mark.parametrize("method", ["search", "regression"])
@pytest.mark.parametrize("slope", [0, 0.33, 0.8])
def test_normalization_finds_the_slope(method, slope):
    visits = np.random.default_rng(2).exponential(1, 20_000)
    assert utilization_slope(2.5 * UPPER + slope * visits + 0.5 * NOISE, visits, method) == pytest.approx(
        slope, abs=0.1
    )
