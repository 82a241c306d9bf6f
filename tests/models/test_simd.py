"""Each eight-lane operation against plain NumPy. test_topics.py checks the kernels that are made of them."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from phenokit.models._numerics.simd import add, count_below, gather, last, load, multiply, running_sum, spread, store


@numba.njit
def every_operation(values, picks, at, limit, out):
    x, y = load(values, at), gather(values, at, picks, at)
    for number, vector in enumerate((x, y, add(x, y), multiply(x, y), running_sum(x), spread(limit))):
        store(out, np.uint64(1 + 8 * number), vector)
    return last(x), count_below(x, spread(limit))


@given(st.integers(0, 2**32 - 1), st.integers(0, 12))
def test_every_operation_at_any_offset(seed, at):
    rng = np.random.default_rng(seed)
    # Small whole numbers, so that sums are exact in any order and the limit often ties with a lane.
    values, picks = rng.integers(-9, 9, 40).astype(np.float32), rng.integers(0, 20, 20).astype(np.uint64)
    out, limit = np.full(50, np.nan, np.float32), values[at + 3]
    found = every_operation(values, picks, np.uint64(at), limit, out)
    x, y = values[at : at + 8], values[at + picks[at : at + 8].astype(int)]
    np.testing.assert_array_equal(out, np.r_[np.nan, x, y, x + y, x * y, x.cumsum(), [limit] * 8, np.nan])
    assert found == (x[-1], (x < limit).sum())
