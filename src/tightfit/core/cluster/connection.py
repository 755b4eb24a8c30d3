"""Reach a Dask cluster, or start one, and say plainly what went wrong."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import joblib

from tightfit.core.errors import InputError

_PATIENCE = 10.0  # Seconds to wait for a scheduler, and then for a first worker.


def local_cluster(workers: int | None = None, **options: Any) -> Any:
    """Start a process for each core. Nothing listens beyond loopback, and there is no dashboard."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers or joblib.cpu_count(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard the scheduler serves some HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
        **options,
    )


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Make the scheduler at ``address``, or a new one for ``"local"``, Dask's default."""
    try:
        import_module("dask.dataframe")
        from dask import config, utils
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError("A cluster needs Dask: pip install 'tightfit[dask]'") from None

    wait = min(utils.parse_timedelta(config.get("distributed.comm.timeouts.connect")), _PATIENCE)
    with ExitStack() as stack:
        place = stack.enter_context(local_cluster()) if address == "local" else address
        try:
            client = stack.enter_context(Client(place, timeout=wait))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Check the address, which looks "
                "like tcp://HOST:8786, or use 'local'."
            ) from None
        _check_workers(client, address, wait)
        try:
            yield client
        except KilledWorker:
            raise InputError(
                "Workers died again and again on one task, most likely for lack of memory. Give "
                "them more, or store the data in smaller files."
            ) from None
        except (CancelledError, CommClosedError) as error:
            raise InputError(f"The scheduler at {address} was lost: {error}") from None


def _check_workers(client: Any, address: str, wait: float) -> None:
    """Refuse a cluster that has no worker, or whose code is not the same as here."""

    def version() -> str:  # A nested function is sent whole, so it runs without tightfit.
        try:
            return str(import_module("tightfit").__version__)
        except ImportError:
            return "none"

    try:
        client.wait_for_workers(1, timeout=wait)
    except TimeoutError:
        raise InputError(f"The scheduler has no worker. Start one: dask worker {address}") from None
    found = {address: client.run_on_scheduler(version), **client.run(version)}
    for place, theirs in found.items():
        if theirs != version():
            raise InputError(
                f"The whole cluster needs tightfit {version()}, but {place} has {theirs}."
            )


def has_room(size: float) -> bool:
    """Say whether the workers can keep so many bytes, and still have ample room to work in."""
    from distributed import get_client

    limits = get_client().run(lambda dask_worker: dask_worker.memory_manager.memory_limit or 0)
    return bool(size < sum(limits.values()) / 5)
