"""The one thread pool. Kernels run in it without the GIL, and BLAS stays on one thread inside."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from tightfit.core.checks import check_integer
from tightfit.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORK_PER_THREAD = 200_000  # Below this many values, waking a thread costs more than it saves.


class _Local(threading.local):
    count = 1
    cancelled: threading.Event | None = None


class _Shared:
    """What the threads of one process share. A forked child starts afresh."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.blas_threads: list[int] = []

    @functools.cached_property
    def cores(self) -> int:
        # joblib gives each of its workers a share of the cores through this variable.
        share = os.environ.get("OMP_NUM_THREADS", "")
        cores = int(joblib.cpu_count())
        return min(cores, int(share)) if share.isdigit() and int(share) > 0 else cores

    @functools.cached_property
    def pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.cores, thread_name_prefix="tightfit")

    @functools.cached_property
    def blas(self) -> list[Any]:
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def hold_blas(self, change: int) -> None:
        """Keep BLAS, whose setting is global, on one thread while anybody holds it."""
        with self.lock:
            if self.holders == 0:
                self.blas_threads = [library.get_num_threads() for library in self.blas]
            self.holders += change
            for library, own in zip(self.blas, self.blas_threads, strict=True):
                library.set_num_threads(1 if self.holders else own)


_local = _Local()
_shared = _Shared()


def _start_afresh() -> None:
    global _shared
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def using(n_jobs: int | None) -> Iterator[None]:
    """Let the code inside use ``n_jobs`` threads: all if None, and all but one if -2."""
    wanted = -1 if n_jobs is None else check_integer("n_jobs", n_jobs)
    if wanted == 0:
        raise InputError("n_jobs must not be 0. Use None for all cores.")
    shared, before = _shared, _local.count
    _local.count = min(wanted, shared.cores) if wanted > 0 else max(shared.cores + 1 + wanted, 1)
    shared.hold_blas(+1)
    try:
        yield
    finally:
        shared.hold_blas(-1)
        _local.count = before


@contextmanager
def lend_to_blas(multiplications: float) -> Iterator[None]:
    """Let BLAS use its own threads for one large product, if this thread may use every core.

    They spin for a while afterwards, at the pool's expense, so a small product does without.
    """
    lend = multiplications > 2e8 and _local.count == _shared.cores > 1
    if lend:
        _shared.hold_blas(-1)
    try:
        yield
    finally:
        if lend:
            _shared.hold_blas(+1)


def available() -> int:
    """Return how many threads the caller may use. Inside a worker that is one."""
    return _local.count


def checkpoint() -> None:
    """End a worker's task if the call that started it was interrupted or has failed."""
    if _local.cancelled is not None and _local.cancelled.is_set():
        raise CancelledError


def run(
    function: Callable[[Item], Result], items: Sequence[Item], serial: bool = False
) -> list[Result]:
    """Return ``function`` of each item, in order. The caller's thread takes its share."""
    count = min(_local.count, len(items))
    if serial or count <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    tickets = itertools.count()
    cancelled = threading.Event()
    failures: list[BaseException] = []

    def work() -> None:
        before = _local.count, _local.cancelled
        _local.count, _local.cancelled = 1, cancelled
        try:
            while not cancelled.is_set() and (index := next(tickets)) < len(items):
                results[index] = function(items[index])
        except BaseException as failure:
            failures.append(failure)
            cancelled.set()
        finally:
            _local.count, _local.cancelled = before

    helpers = [_shared.pool.submit(work) for _ in range(count - 1)]
    try:
        work()
        wait([helper for helper in helpers if not helper.cancel()])
    finally:
        cancelled.set()
    if failures:
        raise failures[0]
    return results


def run_ranges(function: Callable[[int, int], None], length: int, work: float) -> None:
    """Call ``function(start, stop)`` on ranges that cover ``length``, in threads if it pays.

    ``work`` is the number of values that all the calls read together.
    """
    if work < 2 * _WORK_PER_THREAD:
        return function(0, length)
    # Short tasks balance the threads and let Ctrl-C through.
    parts = min(length, max(_local.count, int(work / (100 * _WORK_PER_THREAD))))
    run(lambda i: function(length * i // parts, length * (i + 1) // parts), range(parts))
    return None
