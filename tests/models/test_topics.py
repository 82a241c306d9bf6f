"""Both kinds of inference against answers worked out by enumeration or in plain NumPy."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import gammaln

from phenokit.core.errors import InputError
from phenokit.models._numerics.gibbs import Chain, fit_gibbs
from phenokit.models._numerics.topics import Corpus, feature_distributions, fit_expected, topic_scores

BETA = 0.4


def corpus_of(counts, priors, agnostic=1):
    priors = sparse.csr_array(np.array(priors, np.float32))
    priors.indices, priors.indptr = priors.indices.astype(np.int64), priors.indptr.astype(np.int64)
    counts = sparse.csr_array(np.array(counts, np.float32))
    return Corpus(counts, priors, np.ones(counts.shape[1], np.float32), agnostic)


def states_of(counts, priors):
    """Return every token's patient and feature, in the sampler's order, and every way to give the tokens topics."""
    tokens = [(d, j) for d, row in enumerate(counts) for j in np.argsort(row, kind="stable") for _ in range(row[j])]
    return tokens, list(product(*(range(np.count_nonzero(priors[d])) for d, _ in tokens)))


def totals(tokens, state, priors, weights, without=None):
    N, M = np.zeros(priors.shape), np.zeros(weights.shape)
    for (d, j), position in zip(tokens, state, strict=True):
        if (d, j) != without:
            k = np.flatnonzero(priors[d])[position]
            N[d, k] += weights[k, j]
            M[k, j] += weights[k, j]
    return N, M


def distance_from(exact, states, chain, draws=30_000):
    seen = Counter()
    for _ in range(draws):
        chain.sweep()
        seen[tuple(chain.blocks[0][-1].tolist())] += 1
    return sum(abs(seen[state] / draws - chance) for state, chance in zip(states, exact, strict=True)) / 2


def test_the_sampler_draws_from_the_exact_posterior():
    counts, weights = np.array([[1, 1, 0], [1, 0, 1]]), np.ones((3, 3), np.float32)
    priors = np.array([[1, 0.8, 0.3], [1, 0, 0.6]])
    tokens, states = states_of(counts, priors)
    logs = []
    for state in states:
        N, M = totals(tokens, state, priors, weights)
        logs.append(
            gammaln((N + priors)[priors > 0]).sum() + gammaln(M + BETA).sum() - gammaln((M + BETA).sum(1)).sum()
        )
    exact = np.exp(logs) / np.exp(logs).sum()
    chain = Chain(corpus_of(counts, priors), weights, BETA, np.random.default_rng(0))
    assert distance_from(exact, states, chain) < 0.02
    assert abs(exact - 1 / len(states)).sum() / 2 > 0.2


def test_with_weights_and_repeats_the_sampler_has_the_stationary_law_of_the_papers_updates():
    counts, priors = np.array([[2, 1], [0, 1]]), np.array([[1, 0.7], [1, 0.2]])
    weights = np.array([[1, 1], [2.5, 0.3]], np.float32)
    tokens, states = states_of(counts, priors)
    sweep = np.eye(len(states))
    for d, j in dict.fromkeys(tokens):
        step, inside = np.zeros_like(sweep), np.array([token == (d, j) for token in tokens])
        for (a, before), (b, after) in product(enumerate(np.array(states)), repeat=2):
            if (before == after)[~inside].all():
                N, M = totals(tokens, before, priors, weights, without=(d, j))
                chances = (N + priors)[d] * (M[:, j] + BETA) / (M + BETA).sum(axis=1)
                step[a, b] = (chances / chances.sum())[after[inside]].prod()
        sweep = sweep @ step
    chain = Chain(corpus_of(counts, priors), weights, BETA, np.random.default_rng(0))
    assert distance_from(np.linalg.matrix_power(sweep, 200)[0], states, chain) < 0.02


@pytest.mark.parametrize("agnostic", [3, 8, 20])
def test_a_lone_token_follows_the_prior_over_many_topics(agnostic):
    prior = np.r_[np.ones(agnostic), np.resize([0.2, 0, 3], 14)]
    corpus, weights = corpus_of([[1]], [prior], agnostic), np.ones((len(prior), 1), np.float32)
    share = fit_gibbs(corpus, weights, BETA, 12_000, np.random.default_rng(0))[:, 0]
    np.testing.assert_allclose(share, prior / prior.sum(), atol=0.013)
    assert not share[prior == 0].any()


def test_the_sampler_refuses_more_tokens_than_fit_in_memory():
    with pytest.raises(InputError, match="inference='expected'"):
        Chain(corpus_of([[1e9] * 5], [[1]]), np.ones((1, 5), np.float32), BETA, np.random.default_rng(0))


@pytest.mark.parametrize(("agnostic", "features"), [(1, 5), (8, 16), (11, 37)])
def test_expected_counts_agree_with_plain_numpy(agnostic, features):
    rng = np.random.default_rng(agnostic)
    counts = rng.poisson(1, (30, features)) * (rng.random((30, 1)) > 0.1) * 1.3
    priors = np.c_[np.ones((30, agnostic)), rng.random((30, 4)) * (rng.random((30, 4)) > 0.5)]
    weights = np.r_[np.ones((agnostic, features)), rng.exponential(1, (4, features))].astype(np.float32)

    def update(N, phi):
        chances = (N + priors)[:, :, None] * phi
        weighted = np.rint(counts)[:, None] * chances / chances.sum(axis=1, keepdims=True) * weights
        return weighted.sum(axis=2), weighted.sum(axis=0)

    N, phi = 0, np.ones(weights.shape)
    phi[:agnostic] = np.random.default_rng(5).standard_exponential((agnostic, features), dtype=np.float32)
    for _ in range(4):
        N, M = update(N, phi)
        phi = (M + BETA) / (M + BETA).sum(axis=1, keepdims=True)
    corpus = corpus_of(counts, priors, agnostic)
    np.testing.assert_allclose(fit_expected(corpus, weights, BETA, 3, np.random.default_rng(5)), M, rtol=1e-4)
    scores = topic_scores(corpus, phi.astype(np.float32), weights, passes=2).toarray()
    np.testing.assert_allclose(scores, update(update(0, phi)[0], phi)[0], rtol=1e-4)


def test_each_type_of_feature_has_its_own_distribution():
    phi = feature_distributions(np.array([[3, 0, 1]], np.float32), np.ones(3), 1, np.array(["a", "b", "a"]))
    np.testing.assert_allclose(phi, [[4 / 6, 1, 2 / 6]])
