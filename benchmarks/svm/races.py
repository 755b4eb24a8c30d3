"""Race the support vector machines against their peers at equal accuracy.

tightfit runs at its defaults. A peer runs at the loosest tolerance, in steps of about three, that
brings its objective within ``ACCURACY`` of the optimum. It need not prove that.
"""

import copy
import functools
import os
import pickle
import select
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import ParameterGrid, StratifiedKFold

import tightfit
from benchmarks.harness import ENVIRONMENTS, Figure, Ratio, duration, least_time, peak_megabytes
from benchmarks.svm import inputs
from tightfit.svm.audit import objective

ACCURACY = 1e-4
CUT_OFF = 1.5  # A peer that takes this many times as long as an accurate one is out of the race.
STEP = 10**0.5


@contextmanager
def peer(name, X, y, options, new=None):
    """Yield a function that sends the peer a request, and gives None after ``limit`` seconds."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "problem").write_bytes(pickle.dumps((X, y, options, new)))
        command = [ENVIRONMENTS / "svm/bin/python", Path(__file__).with_name("peers.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, name.split(",")[0], folder], **pipes) as process:
            busy = False

            def ask(request, limit=1e4):
                nonlocal busy
                print(request, file=process.stdin, flush=True)
                if busy := not select.select([process.stdout], [], [], limit + 1)[0]:
                    return None
                assert process.stdout.readline() == "done\n", f"{name} failed"
                return pickle.loads(Path(folder, "answer").read_bytes())

            assert process.stdout.readline() == "ready\n", f"{name} did not start"
            yield ask
            if busy:
                process.kill()


def tune(ask, excess, tol, limit):
    """Return the least time at an accurate tolerance, or None, and a remark."""
    best, tightened = None, False
    while 1e-10 < tol < 100:
        answer = ask(tol, limit)
        if answer is None or (answer["seconds"] > limit and best is None):
            return best or (None, f"over {duration(limit)} at tol {tol:.0e}")
        if excess(answer) <= ACCURACY:
            found = answer["seconds"], f"{duration(answer['seconds'])} at tol {tol:.0e}"
            best = min(best or found, found)
            if tightened:
                break
            tol *= STEP
        elif best:
            break
        else:
            tol, tightened = tol / STEP, True
    return best or (None, "never accurate")


def compare(title, seconds, entries, goal):
    """Return the ratio to the fastest of the entries, each a time or None with a remark."""
    rival = min((name for name in entries if entries[name][0]), key=lambda name: entries[name][0])
    remarks = "; ".join(f"{name} {remark}" for name, (_, remark) in entries.items())
    return Ratio(title, seconds, rival, entries[rival][0], goal, remarks)


def limit_of(entries):
    return CUT_OFF * min((seconds for seconds, _ in entries.values() if seconds), default=100)


def timed(model, X, y):
    model.fit(X, y)
    seconds, model = least_time(lambda: model.fit(X, y), 1.0)
    assert model.certificate_.status == "optimal"
    return seconds


def gaussian(title, load, names):
    """Peers get dense rows, on which they are faster, and the same gamma."""
    X, y = load()
    model, new = tightfit.SVC(), X[:5000]
    seconds, predicting = timed(model, X, y), least_time(lambda: model.predict(new), 0.5)[0]
    optimum = tightfit.SVC(tol=1e-6).fit(X, y).certificate_.objective

    def excess(answer):
        theirs = copy.copy(model)
        vars(theirs).update(answer)
        return objective(theirs, X, y) / optimum - 1

    fits, predictions, rows = {}, {}, X.toarray() if sparse.issparse(X) else X
    for name in names:
        with peer(name, rows, y, {"gamma": model.kernel_.gamma}, rows[:5000]) as ask:
            if name == "intelex" or not fits:  # It may predict fastest even if it fits slower.
                ask(1e-2)
                taken = ask("predict")["seconds"]
                predictions[name] = taken, duration(taken)
            fits[name] = tune(ask, excess, 1e-2, limit_of(fits))
    return [
        compare(f"SVC, {title}", seconds, fits, 4),
        compare(f"SVC.predict, {title}", predicting, predictions, 2),
    ]


def linear(title, load, names):
    """The peers penalise the intercept, so they are scored against that objective's optimum."""
    X, y = load()
    seconds, signs = timed(tightfit.LinearSVC(loss="hinge"), X, y), np.where(y == y.max(), 1, -1)
    ones = np.ones((len(y), 1))
    wider = sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.hstack([X, ones])
    exact = tightfit.LinearSVC(loss="hinge", fit_intercept=False, tol=1e-6).fit(wider, y)

    def excess(answer):
        w = np.append(answer["coef_"], answer["intercept_"])
        value = w @ w / 2 + np.maximum(1 - signs * (wider @ w), 0).sum()
        return value / exact.certificate_.objective - 1

    fits = {}
    for name in names:
        with peer(name, X, y, {}) as ask:
            fits[name] = tune(ask, excess, 0.1 if name == "LIBLINEAR" else 1e-2, limit_of(fits))
    return [compare(f"LinearSVC, {title}", seconds, fits, 3)]


def grid(rows):
    """GridSearchCV uses every core. Its tolerance is found on the first fold."""
    X, y = inputs.simulate(rows, 20, 3, curved=True)
    values = {"C": [0.1, 1, 10, 100, 1000], "gamma": [0.001, 0.003, 0.01, 0.03, 0.1]}
    model = tightfit.SVCCV(values["C"], values["gamma"], cv=5)
    seconds, tol, worst = timed(model, X, y), 1e-3, 0.0
    train = next(StratifiedKFold(5).split(X, y))[0]
    fold = X[train], y[train]
    for setting in list(ParameterGrid(values))[::-1]:
        optimum = tightfit.SVC(tol=1e-6, **setting).fit(*fold).certificate_.objective

        def excess(tol, setting=setting, optimum=optimum):
            return objective(svm.SVC(tol=tol, **setting).fit(*fold), *fold) / optimum - 1

        # LIBSVM keeps kernel values in float32, so at a high C tightening soon stops helping.
        error = excess(tol)
        while error > ACCURACY and (better := excess(tol / STEP)) < 0.7 * error:
            tol, error = tol / STEP, better
        worst = max(worst, error)
    with peer("GridSearchCV", X, y, values) as ask:
        loose, answer = ask(1e-3)["seconds"], ask(tol)
    apart = np.abs(answer["scores"] - model.cv_results_["mean_test_score"]).max()
    remark = (
        f"at tol {tol:.0e}, within {worst:.0e} of the optimum; "
        f"{duration(loose)} ({loose / seconds:.1f}x) at its default of 1e-03; "
        f"the scores differ by at most {apart:.4f}"
    )
    title = f"SVCCV, 5 x 5 x 5, {rows:,} x 20"
    return [Ratio(title, seconds, "GridSearchCV", answer["seconds"], 30, remark)]


def resources():
    results = []
    for model, (X, y) in (tightfit.SVC(), curved()), (tightfit.LinearSVC(loss="hinge"), tall()):
        model.fit(X, y)
        peak = peak_megabytes(functools.partial(model.fit, X, y))[0]
        title = f"peak memory of {type(model).__name__} on {X.nbytes / 1e6:.0f} MB"
        results.append(Figure(title, f"{peak:.0f} MB", f"{100 + X.nbytes / 2e6:.0f} MB"))
    for name in "SVC", "LinearSVC":
        code = (
            "import time, tightfit; from benchmarks.svm.inputs import simulate;"
            f"model, data = tightfit.{name}(), simulate(3000, 20, 0, True);"
            "start = time.perf_counter(); model.fit(*data); print(time.perf_counter() - start)"
        )
        with tempfile.TemporaryDirectory() as cache:
            empty = os.environ | {"NUMBA_CACHE_DIR": cache}
            done = subprocess.run([sys.executable, "-c", code], env=empty, capture_output=True)
        results.append(Figure(f"first fit of {name}", duration(float(done.stdout)), "20 s"))
    return results


def curved():
    return inputs.simulate(20_000, 20, 1, curved=True)


def tall():
    return inputs.simulate(200_000, 60, 2, curved=False)


def public(name, dense=False):
    return functools.partial(inputs.public, name, dense)


# The likely winner goes first, so that the other can be cut off early.
RACES = {
    "gaussian": lambda: gaussian("20,000 x 20", curved, ["intelex", "LIBSVM"]),
    "a9a": lambda: gaussian("a9a", public("a9a"), ["intelex", "LIBSVM"]),
    "letter": lambda: gaussian("letter", public("letter", True), ["LIBSVM", "intelex"]),
    "dna": lambda: gaussian("dna", public("dna", True), ["intelex", "LIBSVM"]),
    "linear": lambda: linear("200,000 x 60", tall, ["ReHLine", "LIBLINEAR"]),
    "w8a": lambda: linear("w8a", public("w8a"), ["ReHLine", "LIBLINEAR"]),
    "reuters": lambda: linear("Reuters", inputs.reuters, ["LIBLINEAR", "ReHLine"]),
    "grid": lambda: grid(3000),
    "small-grid": lambda: grid(1000),
    "resources": resources,
}
