"""Probabilities from decision values, by a sigmoid fitted to held-out ones (Platt, 1999)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.seeds import check_seed

FOLDS = 5


def deal(codes: IndexArray, random_state: Any) -> IndexArray:
    """Return a fold for each row, with each class spread evenly. Without a seed, the seed is 0."""
    order = check_seed(0 if random_state is None else random_state).permutation(len(codes))
    folds = np.empty(len(codes), np.intp)
    folds[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(codes)) % FOLDS
    return folds


def calibrate(
    decide: Callable[[BoolArray], FloatArray],
    folds: IndexArray,
    signs: FloatArray,
    weights: FloatArray,
) -> tuple[float, float]:
    """Return the slope and offset of the log odds of a positive sign.

    ``decide(held)`` gives each row's decision value from a machine fitted without the held rows.
    """
    values = np.empty(len(signs))
    for fold in np.unique(folds):
        held = folds == fold
        learnable = len(np.unique(signs[~held])) == 2
        values[held] = decide(held & learnable)[held]
    return _fit_sigmoid(values, signs > 0, weights)


def _fit_sigmoid(
    values: FloatArray, positive: BoolArray, weights: FloatArray
) -> tuple[float, float]:
    # Counting one more row of each class keeps the slope finite where the values separate them.
    weights = weights / min(weights.mean(), 1.0)
    ayes, noes = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (ayes + 1) / (ayes + 2), 1 / (noes + 2))
    middle, spread = values.mean(), max(values.std(), 1e-9 * np.abs(values).max(), 1e-300)
    A = np.column_stack([(values - middle) / spread, np.ones(len(values))])

    def loss(line: FloatArray) -> float:
        return weights @ (np.logaddexp(0, A @ line) - targets * (A @ line))

    line = np.array([0.0, np.log((ayes + 1) / (noes + 1))])
    for _ in range(100):
        p = expit(A @ line)
        gradient = A.T @ (weights * (p - targets))
        step = np.linalg.solve((A.T * (weights * p * (1 - p))) @ A + 1e-9 * np.eye(2), gradient)
        if gradient @ step < 1e-12 * weights.sum():
            break
        before = loss(line)
        while loss(line - step) > before:
            step /= 2
        line -= step
    return line[0] / spread, line[1] - line[0] * middle / spread


def chances(values: FloatArray, sigmoids: FloatArray) -> FloatArray:
    """Return each machine's probability of its positive class, kept clear of 0 and 1."""
    return expit(values * sigmoids[:, 0] + sigmoids[:, 1]).clip(1e-12, 1 - 1e-12)


def couple(pairwise: FloatArray, n_classes: int) -> FloatArray:
    """Return the probabilities nearest to those of all pairs (Wu, Lin and Weng, 2004, method 2)."""
    first, second = np.triu_indices(n_classes, 1)
    every, out = np.arange(n_classes), np.empty((len(pairwise), n_classes))
    step = max(1_000_000 // n_classes**2, 1)
    for top in range(0, len(pairwise), step):
        part = pairwise[top : top + step]
        R = np.zeros((len(part), n_classes, n_classes))
        R[:, first, second], R[:, second, first] = part, 1 - part
        Q = -R * R.transpose(0, 2, 1)
        Q[:, every, every] = (R**2).sum(axis=1)
        # Adding 1 changes nothing where p totals 1, and makes the matrix invertible.
        out[top : top + step] = np.linalg.solve(Q + 1, np.ones((n_classes, 1)))[..., 0]
    out = out.clip(1e-300)
    return out / out.sum(axis=1, keepdims=True)
