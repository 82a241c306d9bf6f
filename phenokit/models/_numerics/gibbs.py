"""The sureLDA paper's collapsed Gibbs sampler: all tokens of one feature in one patient are drawn together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from phenokit.core.errors import InputError
from phenokit.core.jit import kernel
from phenokit.core.progress import progress
from phenokit.models._numerics.simd import (
    LANES,
    add,
    count_below,
    gather,
    last,
    load,
    multiply,
    running_sum,
    spread,
    store,
)
from phenokit.models._numerics.topics import Corpus

_MOST_TOKENS = 4_000_000_000


class Chain:
    """One Markov chain over the topic of every token, started with a draw from the priors.

    Attributes
    ----------
    blocks : list
        For each range of patients: the range, where each patient's cells start, the cells' features and numbers of
        tokens, and each token's topic as a position among its patient's topics.
    drawn : array
        Features by topics: the number of tokens.
    """

    def __init__(self, corpus: Corpus, weights: np.ndarray, beta: float, rng: np.random.Generator) -> None:
        self.priors, self.agnostic, self.beta = corpus.priors, np.uint64(corpus.agnostic), float(beta)
        tokens, topics = corpus.counts.data.sum(dtype=float), self.priors.shape[1]
        if tokens > _MOST_TOKENS or topics > 2**16:
            raise InputError(
                f"The sampler takes up to {_MOST_TOKENS:,} tokens and {2**16:,} topics; the counts add up to "
                f"{tokens:,.0f}, with {topics:,} topics. Use inference='expected'."
            )
        self.blocks = [_cells(corpus, first, stop) for first, stop in corpus.blocks()]
        self.weights = np.ascontiguousarray(weights.T)
        self.drawn = np.zeros(self.weights.shape, np.int32)
        self.smoothed = np.full(self.weights.shape, beta, np.float32)
        self.topic_totals = np.full(topics, self.beta * corpus.used.sum(dtype=float))
        self.patient_totals = self.priors.data.astype(np.float64)
        self.random = rng.integers(2**63, size=1).astype(np.uint64)
        self.started = False
        self.sweep()
        self.smoothed += self.drawn * self.weights
        self.started = True

    def sweep(self, advance: Callable[[float], None] = lambda _: None) -> None:
        """Draw every token's topic once."""
        priors, room = self.priors, self.weights.shape[1] + LANES
        work = np.zeros(room, np.uint64), np.zeros(room, np.float32), np.zeros(room, np.float32)
        state = self.weights.ravel(), self.drawn.ravel(), self.smoothed.ravel(), self.topic_totals, self.patient_totals
        for (first, stop), *cells in self.blocks:
            topics = priors.indptr[first : stop + 1], priors.indices, priors.data, self.agnostic
            _sweep(*cells, *topics, self.started, self.beta, self.random, *state, *work)
            advance(stop - first)


def _cells(corpus: Corpus, first: int, stop: int) -> tuple[Any, ...]:
    counts = corpus.counts
    starts, span = counts.indptr[first : stop + 1], slice(counts.indptr[first], counts.indptr[stop])
    tokens = (np.rint(counts.data[span]) * corpus.used[counts.indices[span]]).astype(np.uint32)
    # Any order of a patient's cells is a valid scan. In order of size, the processor can predict the loops over tokens.
    order = np.lexsort([tokens, np.repeat(np.arange(stop - first), np.diff(starts))])
    cells = (starts - starts[0]).astype(np.uint64), counts.indices[span][order].astype(np.uint32), tokens[order]
    return (first, stop), *cells, np.zeros(tokens.sum(dtype=np.int64), np.uint16)


def fit_gibbs(corpus: Corpus, weights: np.ndarray, beta: float, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """Return the mean weighted count of each feature in each topic (the paper's M) over the last 3/4 of `sweeps`."""
    chain, burn_in = Chain(corpus, weights, beta, rng), sweeps // 4
    total = np.zeros(chain.drawn.shape)
    with progress("Sampling topics", sweeps * corpus.counts.shape[0]) as advance:
        for sweep in range(sweeps):
            chain.sweep(advance)
            if sweep >= burn_in:
                total += chain.drawn
    return np.ascontiguousarray(total.T * weights / (sweeps - burn_in), dtype=np.float32)


@kernel()
def _sweep(
    starts: Any, columns: Any, tokens: Any, assigned: Any, topic_starts: Any, topics: Any, prior: Any,
    agnostic: int, started: bool, beta: float, random: Any,
    weights: Any, drawn: Any, smoothed: Any, topic_totals: Any, patient_totals: Any,
    mine: Any, factor: Any, cumulative: Any,
) -> None:  # fmt: skip
    # The chance of topic t is factor[t] * smoothed[feature, t], where factor is (N + prior) / (sum of M + beta).
    # Unsigned indices spare numba its test for negative ones.
    one, lanes, all_topics = np.uint64(1), np.uint64(LANES), np.uint64(len(topic_totals))
    state, token = random[0], np.uint64(0)

    def move(t: Any, t0: Any, row: Any, change: Any) -> None:
        topic = mine[t]
        weight, count = weights[row + topic], np.int32(drawn[row + topic] + change)
        step = np.float32(change) * weight
        in_patient, in_topic = patient_totals[t0 + t] + step, topic_totals[topic] + step
        drawn[row + topic], patient_totals[t0 + t], topic_totals[topic] = count, in_patient, in_topic
        if started:
            smoothed[row + topic] = np.float32(beta) + np.float32(count) * weight
            factor[t] = np.float32(in_patient) / np.float32(in_topic)

    for patient in range(len(starts) - 1):
        t0 = np.uint64(topic_starts[patient])
        active = np.uint64(topic_starts[patient + 1]) - t0
        for t in range(active):
            mine[t] = topics[t0 + t]
            # Rounding leaves a trace of the tokens that were taken out, which must not outweigh a tiny prior.
            if patient_totals[t0 + t] < prior[t0 + t] + 1e-9:
                patient_totals[t0 + t] = prior[t0 + t]
            factor[t] = patient_totals[t0 + t] / topic_totals[mine[t]] if started else prior[t0 + t]
        for t in range(active, active + lanes):
            mine[t], factor[t] = 0, 0
        # Each step takes one cell's tokens out, draws those of the cell before it, and sums the first one's chances.
        # The order lets the processor take tokens out while it is still summing.
        row, begin, total = np.uint64(0), token, np.float32(0)
        stop = starts[patient + 1]
        for cell in range(starts[patient], stop + one):
            next_row, end = np.uint64(0), token
            if cell < stop:
                next_row, end = columns[cell] * all_topics, token + tokens[cell]
            if started:
                for i in range(token, end):
                    move(np.uint64(assigned[i]), t0, next_row, np.int32(-1))
            for i in range(begin, token):
                # Knuth's 64-bit linear congruential generator, of which only the top bits are used.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                limit = np.float32(np.int64(state >> np.uint64(40)) + 1) * np.float32(2.0**-24) * total
                below, at = np.uint64(0), np.uint64(0)
                while at < active:
                    below += count_below(load(cumulative, at), spread(limit))
                    at += lanes
                assigned[i] = below = below if below < active else active - one
                move(below, t0, row, np.int32(1))
            row, begin, token = next_row, token, end
            total, at = np.float32(0), np.uint64(0)
            while at < active:
                # The agnostic topics come first and lie side by side, which is quicker to read.
                chances = load(smoothed, row + at) if at + lanes <= agnostic else gather(smoothed, row, mine, at)
                sums = running_sum(multiply(load(factor, at), chances))
                store(cumulative, at, add(sums, spread(total)))
                total += last(sums)
                at += lanes
    random[0] = state
