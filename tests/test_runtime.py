"""Threads, processes, memory, imports and the compile cache."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import traceback
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

import tightfit
from campaign.workloads import WORKLOADS, prepared, summary
from reference import simulate
from tightfit.core import threads


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def serial():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads._shared, "cores", 1)
        return {name: summary(name) for name in WORKLOADS}


def assert_agree(found, serial):
    for name, (status, objective, gap) in found.items():
        assert status == serial[name][0], name
        slack = max(gap, serial[name][2])
        assert objective == pytest.approx(serial[name][1], rel=1e-6, abs=slack), name


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_parallel_fits_agree_with_serial_ones(backend, serial):
    # In threads, each solver runs beside itself, which would show any state that fits share.
    names = [name for name in WORKLOADS for _ in range(1 + (backend == "threading"))]
    before, parallel = threadpool_info(), joblib.Parallel(2, backend=backend)
    for name, found in zip(names, parallel(map(joblib.delayed(summary), names)), strict=True):
        assert_agree({name: found}, serial)
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fits_agree_after_a_fork_and_write_only_caches(serial):
    code = """
import json, multiprocessing, os, sys
from campaign.workloads import WORKLOADS, summary
written = []
def note(event, facts):
    if event == "open" and isinstance(facts[0], str) and facts[2] & (os.O_WRONLY | os.O_RDWR):
        written.append(facts[0])
sys.addaudithook(note)
parent = {name: summary(name) for name in WORKLOADS}
files = list(written)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(json.dumps([parent, dict(zip(WORKLOADS, pool.map(summary, WORKLOADS))), files]))
"""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = python(code, timeout=900, env=os.environ | {"PYTHONPATH": path})
    parent, child, written = json.loads(done.stdout)
    assert_agree(parent, serial)
    assert_agree(child, serial)
    package = str(Path(tightfit.__file__).parent)
    assert [name for name in written if package in name and "__pycache__" not in name] == []


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("name", WORKLOADS)
def test_an_interrupt_ends_a_long_solve_and_spoils_no_later_one(name, serial):
    def interrupt(number, frame):
        files = [each.f_code.co_filename for each, _ in traceback.walk_stack(frame)]
        # Python drops what is raised inside a callback of the compiler's or of an import's.
        if not any("numba" in file or "importlib" in file for file in files):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    def solve_until_interrupted():
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.02)
        while signal.getitimer(signal.ITIMER_REAL)[1]:
            solve()

    solve, before = prepared(name, long=True), threadpool_info()
    handler = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            solve_until_interrupted()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    assert threadpool_info() == before
    assert_agree({name: summary(name)}, serial)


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


def run_beside(package, code, **variables):
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"PYTHONDONTWRITEBYTECODE": "1", **variables}
    return python(code, cwd=package.parent, env=env)


def call_outer(package):
    done = run_beside(package, "from tightfit.caller import outer; print(outer())")
    return done.stdout.strip(), "compiling" in done.stderr


def test_the_cache_is_reused_until_a_callee_changes(copied_package):
    assert call_outer(copied_package) == ("1", True)
    assert call_outer(copied_package) == ("1", False)
    callee = copied_package / "core/callee.py"
    callee.write_text(callee.read_text().replace("1", "2"))
    assert call_outer(copied_package) == ("2", True)


def test_every_family_loads_and_kernels_run_where_no_cache_can_be_written(copied_package):
    for folder in {path.parent for path in copied_package.rglob("*.py")}:
        (folder / "__pycache__").touch()  # A file in a folder's place stops even root.
    code = """
import tightfit
assert all(getattr(tightfit, name) for name in tightfit.__all__)
from tightfit.caller import outer
print(outer(), tightfit.emd([1, 0, 0], [0, 0, 1]))
"""
    blocked = str(copied_package / "__pycache__")
    done = run_beside(copied_package, code, HOME=blocked, XDG_CACHE_HOME=blocked)
    assert done.stdout == "1 2.0\n"
