"""Threads, processes, memory, imports and the compile cache."""

import functools
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

import tightfit
from reference import simulate
from tightfit.core import threads


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_parallel_fits_agree_with_a_serial_one(backend):
    fit = functools.partial(tightfit.fit_path, *simulate(300, 3000), alphas=30, tol=1e-9)
    before, serial = threadpool_info(), fit(n_jobs=1)
    for path in joblib.Parallel(2, backend=backend)(joblib.delayed(fit)() for _ in range(3)):
        np.testing.assert_allclose(path.coefs, serial.coefs, atol=1e-6)
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_pool_works_after_a_fork():
    code = """
import multiprocessing, numpy as np, tightfit
X = np.random.default_rng(0).standard_normal((300, 3000))
def fit(_): return tightfit.Lasso(0.1).fit(X, X[:, 0]).coef_[0]
first = fit(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(abs(pool.apply(fit, [0]) - first) < 1e-12)
"""
    assert python(code, timeout=300).stdout == "True\n"


def test_an_interrupt_ends_the_other_threads():
    started = threading.Event()

    def task(interrupt):
        if interrupt:
            assert started.wait(60)
            raise KeyboardInterrupt
        started.set()
        while True:
            threads.checkpoint()

    with threads.using(2):
        if threads.available() < 2:
            pytest.skip("needs two cores")
        with pytest.raises(KeyboardInterrupt):
            threads.run(task, [True, False])


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize("shape", [(400, 25_000), (200_000, 60)], ids=str)
def test_a_path_allocates_less_than_half_its_input(shape, form):
    X, y = simulate(*shape)
    X = form(X)
    tightfit.fit_path(X, y, eps=0.05, n_jobs=2)
    tracemalloc.start()
    tightfit.fit_path(X, y, eps=0.05, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_sparse_input_is_never_made_dense():
    rng = np.random.default_rng(0)  # Dense, this would be 320 GB.
    X = sparse.random_array((200_000, 200_000), density=1e-5, rng=rng, format="csr")
    y = X[:, :50].sum(axis=1)
    model = tightfit.Lasso(1e-7).fit(X, y)
    assert model.score(X, y) > 0.99


def test_import_and_help_load_nothing_heavy():
    code = "import sys, tightfit.cli.main; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert python(code).stdout == "set()\n"


@pytest.mark.parametrize("name", tightfit.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(tightfit, name).__doc__


@pytest.fixture
def copied_package(tmp_path):
    """A copy of the package, with a kernel whose callee is in another file."""
    package = tmp_path / "tightfit"
    shutil.copytree(Path(tightfit.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "core/callee.py").write_text(
        "from tightfit.core.jit import subroutine\n@subroutine\ndef inner(): return 1\n"
    )
    (package / "caller.py").write_text(
        "from tightfit.core.jit import kernel\nfrom tightfit.core.callee import inner\n"
        "@kernel\ndef outer(): return inner()\n"
    )
    return package


def call_outer(package, **variables):
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"PYTHONDONTWRITEBYTECODE": "1", **variables}
    done = python("from tightfit.caller import outer; print(outer())", cwd=package.parent, env=env)
    return done.stdout.strip(), "compiling" in done.stderr


def test_the_cache_is_reused_until_a_callee_changes(copied_package):
    assert call_outer(copied_package) == ("1", True)
    assert call_outer(copied_package) == ("1", False)
    callee = copied_package / "core/callee.py"
    callee.write_text(callee.read_text().replace("1", "2"))
    assert call_outer(copied_package) == ("2", True)


def test_kernels_run_where_no_cache_can_be_written(copied_package):
    blocked = copied_package / "__pycache__"
    blocked.touch()  # A file in a folder's place stops even root.
    assert call_outer(copied_package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))[0] == "1"
