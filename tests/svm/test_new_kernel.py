"""A kernel is one new file, which this test adds to a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import tightfit
from tightfit.svm.gram import formulas

CAUCHY = """
from typing import NamedTuple

from tightfit.core.jit import method
from tightfit.svm.gram.formulas import define, value


class Cauchy(NamedTuple):
    gamma: float


define(Cauchy, radial=lambda formula, distances: 1 / (1 + formula.gamma * distances))


@method(value, Cauchy)
def _value(formula, overlap, own_x, own_z):
    return 1.0 / (1.0 + formula.gamma * (own_x + own_z - 2.0 * overlap))
"""
USE = """
import numpy as np
from scipy.spatial.distance import cdist
from sklearn import svm

import tightfit
from tightfit.cli.models.machines import _KERNEL

X = np.random.default_rng(0).standard_normal((50, 3))
y, K = X[:, 0] * X[:, 1] > 0, 1 / (1 + 0.7 * cdist(X, X, "sqeuclidean"))
wanted = svm.SVC(kernel="precomputed", tol=1e-8).fit(K, y).decision_function(K)
tightfit.save(tightfit.SVC(kernel="cauchy", gamma=0.7).fit(X, y), "model")
model = tightfit.load("model")
np.testing.assert_allclose(model.decision_function(X), wanted, atol=1e-5)
print(model.certificate_.status, "cauchy" in _KERNEL.type.choices)
"""


def test_one_new_file_gives_a_kernel_to_the_estimators_files_and_command(tmp_path):
    package = tmp_path / "tightfit"
    shutil.copytree(Path(tightfit.__file__).parent, package, ignore=shutil.ignore_patterns("*.nb?"))
    (package / "svm/gram/kernels/cauchy.py").write_text(CAUCHY)
    copied = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", USE]
    done = subprocess.run(command, cwd=tmp_path, env=copied, capture_output=True, text=True)
    assert done.stdout.split() == ["optimal", "True"], done.stderr


def test_a_formula_may_not_take_the_name_of_another():
    class Gaussian(NamedTuple):
        gamma: float

    assert "rbf" in formulas.kinds()
    with pytest.raises(TypeError, match="Rename"):
        formulas.define(Gaussian)
