"""Gram matrices are right for any layout, with or without wide registers."""

import numpy as np
import pytest

from tightfit.core import threads
from tightfit.core.matrix import gram
from tightfit.core.matrix.dense import DenseBlock


@pytest.fixture(params=[True, False], ids=["registers", "blas"], autouse=True)
def _either_way(request, monkeypatch):
    monkeypatch.setattr(gram, "has_wide_registers", lambda: request.param)


@pytest.mark.parametrize(("kind", "rounding"), [(np.float64, 1e-13), (np.float32, 1e-5)])
@pytest.mark.parametrize("seed", range(24))
def test_products_equal_numpys(seed, kind, rounding):
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([1, 31, 193, 700]), rng.choice([1, 7, 8, 25, 50, 400])
    X = 1e6 + rng.standard_normal((2 * rows, width))
    X = [X[:rows], np.asfortranarray(X[:rows]), X[::2]][seed % 3]
    columns = np.arange(width) if seed % 2 else rng.permutation(width)[: rng.integers(width + 1)]
    weights = rng.random(rows) * (np.arange(rows) % 5 != 1)
    extra, skip = rng.standard_normal((rows, seed % 4)), int(rng.integers(len(columns) + 1))
    shift = np.full(width, 1e6)
    with threads.using(None):
        found = DenseBlock(X, extra, weights).products(columns, shift, extra, skip, kind)
    both = np.column_stack([X[:, columns] - 1e6, extra])
    expected = (both.T * weights @ both)[skip:]
    np.testing.assert_allclose(found, expected, rtol=0, atol=rounding * rows * 10)
