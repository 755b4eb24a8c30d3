"""Run independent tasks on a cluster, if the user has chosen joblib's Dask back end."""

import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib
import numpy as np

from tightfit.core import threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def cluster_cores() -> int:
    """Return the cores of joblib's Dask back end, or 0 if that is not in charge here."""
    if "distributed" not in sys.modules:
        return 0
    backend = joblib.parallel.get_active_backend()[0]
    # A task that is already on a worker keeps its work there, beside its data.
    if type(backend).__name__ != "DaskDistributedBackend" or backend.nesting_level:
        return 0
    return int(joblib.effective_n_jobs(-1))


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], serial: bool = False
) -> list[Result]:
    """Do ``threads.run``, but on the cluster if there is one. Only the results come back."""
    if not cluster_cores():
        return threads.run(function, items, serial)
    from tightfit.core.cluster.packing import pack

    # joblib sends an array to the workers once, and outside the graph of tasks.
    shared, *own = (np.frombuffer(pack(each, lean=False), np.uint8) for each in (function, *items))
    calls = (joblib.delayed(_call)(shared, item) for item in own)
    return list(joblib.Parallel(n_jobs=-1, batch_size=1)(calls))


def _call(function: Any, item: Any) -> Any:
    with threads.using(1):
        return pickle.loads(function)(pickle.loads(item))
