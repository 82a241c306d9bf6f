"""Guided LDA by expected counts: the Gibbs sampler's updates with each draw replaced by its mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from phenokit.core.jit import helper, kernel
from phenokit.core.progress import progress
from phenokit.models._numerics.simd import LANES, add, gather, last, load, multiply, running_sum, spread, store
from phenokit.models._numerics.threads import in_threads
from phenokit.models.base import Scored
from phenokit.models.counts import Counts

_BLOCK_CELLS = 1_000_000
SCORING_PASSES = 10  # updates of one patient's topic counts, with the topics held fixed


@dataclass(frozen=True)
class Corpus:
    """What LDA is run on.

    Attributes
    ----------
    counts : csr_array of float32
        Patients by features. Counts are rounded to whole tokens when they are read.
    priors : csr_array of float32
        Patients by topics. A patient can use only the topics that are stored in their row, so their cost follows the
        number of those.
    used : array of float32
        1 for each feature that takes part, 0 for the others.
    agnostic : int
        How many of the first topics every patient has. Their weights are all 1.
    """

    counts: sparse.csr_array
    priors: sparse.csr_array
    used: np.ndarray
    agnostic: int

    def blocks(self, cells: int = _BLOCK_CELLS) -> list[tuple[int, int]]:
        """Return ranges of patients with about `cells` counts each."""
        starts = self.counts.indptr
        cuts = np.unique(np.r_[0, np.searchsorted(starts, np.arange(cells, starts[-1], cells)), len(starts) - 1])
        return list(pairwise(cuts.tolist()))


def build_corpus(counts: Counts, guides: Sequence[Scored], agnostic: int) -> Corpus:
    """Give every patient `agnostic` topics with a prior of 1, then a topic for each of `guides` that is above 0."""
    everyone = np.arange(len(counts))
    rows = [everyone] * agnostic + [everyone[rows][prior > 0] for _, rows, prior in guides]
    values = [np.ones(len(counts) * agnostic), *(prior[prior > 0] for _, _, prior in guides)]
    parts = (
        np.concatenate(values, dtype=np.float32),
        np.concatenate([everyone[:0], *rows]),
        np.cumsum([0, *map(len, rows)]),
    )
    priors = sparse.csc_array(parts, shape=(len(counts), len(rows))).tocsr()
    # One index type, so one compiled kernel.
    priors.indices, priors.indptr = np.asarray(priors.indices, np.int64), np.asarray(priors.indptr, np.int64)
    return Corpus(counts.matrix, priors, token_columns(counts), agnostic)


def token_columns(counts: Counts) -> np.ndarray:
    """Return 1 for each column that LDA reads, and 0 for utilization, which is a covariate and no event."""
    used = np.ones(counts.matrix.shape[1], np.float32)
    used[counts.utilization_column] = 0
    return used


def feature_distributions(
    weighted: np.ndarray, used: np.ndarray, beta: float, types: np.ndarray | None = None
) -> np.ndarray:
    """Return each topic's distribution over features from its `weighted` counts; one for each of `types`, if given."""
    smoothed = weighted + np.float32(beta)
    for kind in [slice(None)] if types is None else [types == kind for kind in np.unique(types)]:
        total = weighted[:, kind].sum(axis=1, keepdims=True, dtype=np.float64) + beta * max(used[kind].sum(), 1)
        smoothed[:, kind] /= total.astype(np.float32)
    return smoothed


def fit_expected(
    corpus: Corpus,
    weights: np.ndarray,
    beta: float,
    sweeps: int,
    rng: np.random.Generator,
    types: np.ndarray | None = None,
) -> np.ndarray:
    """Return the weighted count of each feature in each topic (the paper's M) after `sweeps` updates."""
    # The start is the expectation under the priors. Without noise, the agnostic topics would stay identical.
    phi = np.ones_like(weights)
    phi[: corpus.agnostic] = rng.standard_exponential((corpus.agnostic, weights.shape[1]), dtype=np.float32)
    patients = _Patients(corpus, weights)
    with progress("Fitting topics", (sweeps + 1) * corpus.counts.shape[0]) as advance:
        for _ in range(sweeps + 1):
            weighted = patients.update(phi, 1, advance, learn=True)
            phi = feature_distributions(weighted, corpus.used, beta, types)
    return weighted


def topic_scores(
    corpus: Corpus, phi: np.ndarray, weights: np.ndarray, passes: int = SCORING_PASSES
) -> sparse.csc_array:
    """Return each patient's weighted count in each topic (the paper's N). No patient's depends on another's."""
    patients, priors = _Patients(corpus, weights), corpus.priors
    with progress("Scoring topics", priors.shape[0]) as advance:
        patients.update(phi, passes, advance, learn=False)
    return sparse.csr_array((patients.totals, priors.indices, priors.indptr), shape=priors.shape).tocsc()


class _Patients:
    """Each patient's weighted count in each of their topics, in `totals`, and the work of updating it."""

    def __init__(self, corpus: Corpus, weights: np.ndarray) -> None:
        self.corpus, self.weights = corpus, weights
        self.totals = np.zeros_like(corpus.priors.data)
        # Blocks are fixed by the data, so that the number of threads cannot change a sum.
        self.blocks = corpus.blocks(max(_BLOCK_CELLS, weights.size // 4))
        cells, guided = np.diff(corpus.counts.indptr) + LANES, np.diff(corpus.priors.indptr) - corpus.agnostic
        self.longest, self.largest = int(cells.max(initial=0)), int((cells * guided).max(initial=0))

    def update(self, phi: np.ndarray, passes: int, advance: Callable[[float], None], *, learn: bool) -> np.ndarray:
        """Update `totals` `passes` times and, to `learn`, return the weighted count of each feature in each topic."""
        counts, priors, agnostic = self.corpus.counts, self.corpus.priors, self.corpus.agnostic
        shared = np.zeros((phi.shape[1], -(-agnostic // LANES) * LANES), np.float32)
        shared[:, :agnostic] = phi[:agnostic].T

        def update_block(block: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            sums = np.zeros(shared.size * learn, np.float32), np.zeros(phi.size * learn, np.float32)
            sizes = self.largest, self.largest, self.longest, self.longest, shared.shape[1], shared.shape[1], len(phi)
            _update(
                counts.indptr, counts.indices, counts.data, self.corpus.used, priors.indptr, priors.indices,
                priors.data, self.totals, agnostic, shared.ravel(), phi.ravel(), self.weights.ravel(), *block, passes,
                *sums, np.zeros(self.longest, np.uint64), *(np.zeros(size, np.float32) for size in sizes),
            )  # fmt: skip
            advance(block[1] - block[0])
            return sums

        parts = in_threads(update_block, self.blocks, counts.nnz)
        shared_sums, sums = next(parts, (shared.ravel(), shared.ravel()))
        for more_shared, more in parts:
            shared_sums += more_shared
            sums += more
        if learn:
            sums = sums.reshape(phi.shape)
            sums[:agnostic] = shared_sums.reshape(shared.shape)[:, :agnostic].T
            sums *= phi
            sums *= self.weights
        return sums


@helper
def _read_tokens(columns: Any, data: Any, used: Any, start: Any, n: Any, width: Any, picks: Any, tokens: Any) -> None:
    """Copy a patient's `n` features and whole numbers of tokens, and pad both with zeros to `width`."""
    for j in range(width):
        picks[j] = columns[start + j] if j < n else 0
        tokens[j] = np.rint(data[start + j]) * used[picks[j]] if j < n else np.float32(0)


@kernel()
def _update(
    starts: Any, columns: Any, data: Any, used: Any, topic_starts: Any, topics: Any, prior: Any,
    totals: Any, agnostic: int, shared: Any, phi: Any, weights: Any, first: int, stop: int, passes: int,
    shared_sums: Any, sums: Any, picks: Any, local: Any, weighted: Any, tokens: Any, ratio: Any, shared_theta: Any,
    scratch: Any, theta: Any,
) -> None:  # fmt: skip
    # A token of feature j goes to topic t in proportion to theta[t] * phi[t, j], so ratio[j] * theta[t] * phi[t, j] of
    # them do. The agnostic topics are read in place from `shared`, a row per feature. The patient's own topics are
    # copied to `local`, a line per topic. Unsigned indices spare numba its test for negative ones.
    zero, lanes, nothing = np.uint64(0), np.uint64(LANES), spread(np.float32(0))
    k0, row, features = np.uint64(agnostic), np.uint64(len(shared_theta)), np.uint64(len(used))
    for patient in range(first, stop):
        start, t0 = np.uint64(starts[patient]), np.uint64(topic_starts[patient])
        n, own = np.uint64(starts[patient + 1]) - start, np.uint64(topic_starts[patient + 1]) - t0 - k0
        width = (n + np.uint64(LANES - 1)) // lanes * lanes
        _read_tokens(columns, data, used, start, n, width, picks, tokens)
        for t in range(own):
            line = np.uint64(topics[t0 + k0 + t]) * features
            for j in range(zero, width, lanes):
                chance = store(local, t * width + j, gather(phi, line, picks, j))
                store(weighted, t * width + j, multiply(chance, gather(weights, line, picks, j)))
        for _ in range(passes):
            for t in range(k0):
                shared_theta[t] = totals[t0 + t] + prior[t0 + t]
            for t in range(own):
                theta[t] = totals[t0 + k0 + t] + prior[t0 + k0 + t]
            for j in range(zero, width, lanes):
                total = nothing
                for t in range(own):
                    total = add(total, multiply(spread(theta[t]), load(local, t * width + j)))
                store(ratio, j, total)
            for j in range(width):
                total, part = nothing, zero
                while part < row:
                    total = add(total, multiply(load(shared_theta, part), load(shared, picks[j] * row + part)))
                    part += lanes
                ratio[j] = tokens[j] / (ratio[j] + last(running_sum(total)) + np.float32(1e-28))
            for at in range(zero, row, lanes):
                total = other = nothing
                for j in range(zero, width, np.uint64(2)):
                    after = j + np.uint64(1)
                    total = add(total, multiply(spread(ratio[j]), load(shared, picks[j] * row + at)))
                    other = add(other, multiply(spread(ratio[after]), load(shared, picks[after] * row + at)))
                store(scratch, at, multiply(load(shared_theta, at), add(total, other)))
            for t in range(k0):
                totals[t0 + t] = scratch[t]
            for t in range(own):
                total = nothing
                for j in range(zero, width, lanes):
                    total = add(total, multiply(load(ratio, j), load(weighted, t * width + j)))
                totals[t0 + k0 + t] = theta[t] * last(running_sum(total))
        if not len(sums):
            continue
        for at in range(zero, row, lanes):
            share = load(shared_theta, at)
            for j in range(n):
                to = picks[j] * row + at
                store(shared_sums, to, add(load(shared_sums, to), multiply(share, spread(ratio[j]))))
        for t in range(own):
            line, amount = np.uint64(topics[t0 + k0 + t]) * features, theta[t]
            for j in range(n):
                sums[line + picks[j]] += amount * ratio[j]
