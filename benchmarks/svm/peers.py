"""One peer in its own environment: ``python peers.py NAME FOLDER``.

It reads ``problem`` from the folder. For each tolerance on standard input it fits, writes
``answer`` and prints a line.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path

from sklearn import svm
from sklearn.model_selection import GridSearchCV


def intelex(tol, options):
    from sklearnex.svm import SVC

    return SVC(tol=tol, **options)


def rehline(tol, options):
    from rehline import plq_Ridge_Classifier

    return plq_Ridge_Classifier({"name": "svm"}, tol=tol, max_iter=10**6, **options)


PEERS = {
    "intelex": intelex,
    "LIBSVM": lambda tol, options: svm.SVC(tol=tol, cache_size=2000, **options),
    "ReHLine": rehline,
    "LIBLINEAR": lambda tol, options: svm.LinearSVC(
        loss="hinge", tol=tol, max_iter=10**6, random_state=0, **options
    ),
    "GridSearchCV": lambda tol, grid: GridSearchCV(svm.SVC(tol=tol), grid, cv=5, n_jobs=-1),
}
FITTED = ("support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_", "coef_")


def least_time(call):
    times = []
    while sum(times) < 0.2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main(name, folder):
    warnings.simplefilter("ignore")
    X, y, options, new = pickle.loads((folder / "problem").read_bytes())
    step = max(X.shape[0] // 300, 1)
    PEERS[name](0.1, options).fit(X[::step], y[::step])  # This loads the code and starts workers.
    print("ready", flush=True)
    for line in sys.stdin:
        if line == "predict\n":
            answer = {"seconds": least_time(lambda: model.predict(new))}  # noqa: B023
        else:
            model = PEERS[name](float(line), options)
            answer = {"seconds": least_time(lambda: model.fit(X, y))}  # noqa: B023
            answer |= {key: getattr(model, key) for key in FITTED if hasattr(model, key)}
            answer["scores"] = getattr(model, "cv_results_", {}).get("mean_test_score")
        (folder / "answer").write_bytes(pickle.dumps(answer))
        print("done", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
