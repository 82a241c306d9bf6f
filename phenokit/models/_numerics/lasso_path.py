"""The regularisation path of L1 logistic regression, with glmnet's conventions.

The solver is proximal Newton on a working set. The Hessian is kept from one penalty to the next for as long as it
still gives quick convergence, since forming it is the costly step.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenokit.core.jit import kernel

Floats = NDArray[np.floating]

_PENALTIES = 100
_MOST_NEWTON_STEPS = 200
_MOST_SWEEPS = 10_000


@dataclass(frozen=True)
class Path:
    """One fit per penalty, largest penalty first, on the input's scale."""

    lambdas: Floats
    intercepts: Floats
    coefficients: Floats  # penalties x features
    deviances: Floats


def standardise(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the design (a row of ones, then one row per feature), and each feature's mean and multiplier.

    A constant feature gets the multiplier 0, and so never enters a model.
    """
    design = np.empty((X.shape[1] + 1, X.shape[0]), X.dtype)
    design[0] = 1
    features = design[1:]
    mean = X.mean(axis=0)
    np.subtract(X.T, mean[:, None], out=features)
    spread = np.sqrt(np.einsum("ij,ij->i", features, features) / len(X))
    multiplier = np.divide(1, spread, out=np.zeros_like(spread), where=(X[0] != X).any(axis=0))
    features *= multiplier[:, None]
    return design, mean, multiplier


def lasso_path(
    X: Floats,
    y: np.ndarray,
    *,
    lambdas: Floats | None = None,
    relevance: Floats | None = None,
    tol: float = 1e-7,
    feature_cost: float = 0.0,
) -> Path:
    """Minimise ``deviance / 2n + lambda * sum(|standardised coefficient| / relevance)`` for each lambda.

    Without `lambdas` the path is glmnet's: 100 values from the smallest that selects nothing, cut short when the
    deviance stops falling. With `feature_cost` it also ends once ``deviance + feature_cost * features`` is well past
    its minimum.
    """
    design, mean, multiplier = standardise(X)
    if relevance is not None:
        design[1:] *= relevance[:, None]
        multiplier = multiplier * relevance
    y = y.astype(design.dtype)
    stop_early = lambdas is None
    if lambdas is None:
        largest = float(np.abs(design[1:] @ (y - y.mean())).max(initial=0)) / len(y)
        lambdas = max(largest, 1e-12) * np.geomspace(1, 1e-2 if len(y) < X.shape[1] else 1e-4, _PENALTIES)
    solutions, deviances = np.zeros((len(lambdas), len(design))), np.zeros(len(lambdas))
    solutions[0, 0] = np.log(y.mean() / (1 - y.mean()))
    done = _solve_path(design, y, lambdas, tol, stop_early, feature_cost, solutions, deviances)
    coefficients = solutions[:done, 1:] * multiplier
    return Path(lambdas[:done], solutions[:done, 0] - coefficients @ mean, coefficients, deviances[:done])


@kernel(fastmath=True)
def _project(design: Floats, rows: NDArray[np.int64], residual: Floats, gradient: Floats) -> None:
    for j in rows:
        row, total = design[j], residual[0] - residual[0]  # a zero of the design's precision
        for i in range(len(residual)):
            total += row[i] * residual[i]
        gradient[j] = total / len(residual)


@kernel(fastmath=True)
def _loss(design: Floats, y: Floats, rows: NDArray[np.int64], beta: Floats, residual: Floats) -> float:
    """Return the mean negative log-likelihood at `beta`, and leave ``y - p`` in `residual`."""
    for i in range(len(y)):
        residual[i] = 0
    for j in rows:
        if beta[j] != 0:
            row, value = design[j], beta[j]
            for i in range(len(y)):
                residual[i] += value * row[i]
    total, product = 0.0, 1.0
    for i in range(len(y)):
        eta = residual[i]
        small = np.exp(-abs(eta))
        total += max(eta, 0.0) - y[i] * eta
        # Logarithms are slow, so one is taken of the product of many factors, each at most 2.
        product *= 1 + small
        if i % 512 == 511:
            total, product = total + np.log(product), 1.0
        residual[i] = y[i] - (1.0 if eta >= 0 else small) / (1 + small)
    return (total + np.log(product)) / len(y)


@kernel(fastmath=True)
def _hessian(design: Floats, rows: NDArray[np.int64], residual: Floats) -> NDArray[np.float32]:
    # Single precision is enough: the Hessian steers the steps, and the gradient alone decides where they end.
    n = len(residual)
    root = np.empty(n, np.float32)
    for i in range(n):
        root[i] = np.sqrt(max(abs(residual[i]) * (1 - abs(residual[i])), 1e-9) / n)
    weighted = np.empty((len(rows), n), np.float32)
    for k in range(len(rows)):
        row = design[rows[k]]
        for i in range(n):
            weighted[k, i] = row[i] * root[i]
    return np.dot(weighted, weighted.T)


@kernel(fastmath=True)
def _newton_step(
    hessian: NDArray[np.float32], rows: NDArray[np.int64], gradient: Floats, beta: Floats, penalty: float, tol: float
) -> Floats:
    """Minimise the penalised quadratic model by coordinate descent, and return the change in `beta`."""
    size = len(rows)
    step, slope = np.empty(size), np.empty(size)
    for k in range(size):
        step[k], slope[k] = 0.0, gradient[rows[k]]
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for k in range(size):
            curvature, now = hessian[k, k] + 1e-12, beta[rows[k]] + step[k]
            pull = slope[k] + curvature * now
            shrink = penalty * (1 + 1e-9) if k else 0.0  # so that rounding selects nothing at the first penalty
            move = (max(pull - shrink, 0.0) + min(pull + shrink, 0.0)) / curvature - now
            if move != 0:
                step[k] = -beta[rows[k]] if move == -now else step[k] + move
                column = hessian[k]
                for other in range(size):
                    slope[other] -= move * column[other]
                largest = max(largest, curvature * move * move)
        if largest < tol:
            break
    return step


@kernel()
def _extrapolate(before: Floats, last: Floats, rows: NDArray[np.int64], beta: Floats) -> None:
    """Start `beta` on the straight line through the last two solutions, without changing a sign."""
    for j in rows:
        guess = 2 * last[j] - before[j]
        beta[j] = guess if guess * last[j] > 0 else 0.0


@kernel()
def _choose_working_set(
    beta: Floats, gradient: Floats, penalty: float, members: Floats, slots: NDArray[np.int64]
) -> int:
    """Mark and list the intercept, the features in the model and those close to entering. Return their number."""
    size = 0
    for j in range(len(beta)):
        members[j] = j == 0 or beta[j] != 0 or abs(gradient[j]) > 0.8 * penalty
        if members[j]:
            slots[size] = j
            size += 1
    return size


@kernel()
def _line_search(
    design: Floats, y: Floats, rows: NDArray[np.int64], beta: Floats, step: Floats,
    penalty: float, loss: float, tol: float, residual: Floats,
) -> tuple[float, float]:  # fmt: skip
    """Take `step`, then take half of it back until the objective falls. Return the loss, and 1 if the step stood."""
    before, share = loss, 1.0
    for k in range(len(rows)):
        before += penalty * abs(beta[rows[k]]) * (k > 0)
    while True:
        after = 0.0
        for k in range(len(rows)):
            beta[rows[k]] += share * step[k]
            after += penalty * abs(beta[rows[k]]) * (k > 0)
        loss = _loss(design, y, rows, beta, residual)
        if loss + after <= before + tol or abs(share) < 1e-6:
            return loss, share
        share = -abs(share) / 2


@kernel()
def _misses_a_feature(members: Floats, gradient: Floats, penalty: float) -> bool:
    """Tell whether a feature outside the working set breaks the optimality (KKT) conditions."""
    missed = False
    for j in range(len(members)):
        missed |= not members[j] and abs(gradient[j]) > penalty
    return missed


@kernel()
def _solve_path(
    design: Floats,
    y: Floats,
    lambdas: Floats,
    tol: float,
    stop_early: bool,
    feature_cost: float,
    solutions: Floats,
    deviances: Floats,
) -> int:
    """Fill `solutions`, whose first row holds the null model, and `deviances`. Return the number of fits."""
    count, n = design.shape
    everything, members, slots = np.arange(count), np.zeros(count), np.arange(count)
    gradient, residual = np.zeros(count), np.empty(n, design.dtype)
    rows, hessian, stale = slots[:1], np.empty((1, 1), np.float32), True
    null = _loss(design, y, rows, solutions[0], residual)
    _project(design, everything, residual, gradient)
    tol, best = tol * 2 * null, np.inf
    for at in range(len(lambdas)):
        penalty, beta = lambdas[at], solutions[at]
        if at:
            _extrapolate(solutions[max(at - 2, 0)], solutions[at - 1], rows, beta)
        loss = _loss(design, y, rows, beta, residual)
        for attempt in range(_MOST_NEWTON_STEPS):
            if stale:
                rows = slots[: _choose_working_set(beta, gradient, penalty, members, slots)]
                hessian = _hessian(design, rows, residual)
            _project(design, rows, residual, gradient)
            step = _newton_step(hessian, rows, gradient, beta, penalty, tol)
            change = 0.0
            for k in range(len(rows)):
                change = max(change, hessian[k, k] * step[k] ** 2)
            loss, share = _line_search(design, y, rows, beta, step, penalty, loss, tol, residual)
            stale = share != 1 or (change >= tol and attempt % 3 == 2)
            if change < tol:
                _project(design, everything, residual, gradient)
                if not _misses_a_feature(members, gradient, penalty):
                    break
                stale = True
        deviances[at] = 2 * n * loss
        if stop_early and at >= 4 and (loss < 1e-3 * null or deviances[at - 1] - deviances[at] < 2e-5 * n * null):
            return at + 1
        if feature_cost:
            criterion = deviances[at]
            for j in rows:
                criterion += feature_cost * (beta[j] != 0)
            best = min(best, criterion)
            if criterion > best + 10 * feature_cost:
                return at + 1
    return len(lambdas)
