"""A Dask client: of the user's cluster, or of one started here that listens on loopback only."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask
from distributed import Client, LocalCluster

from volweave import __version__
from volweave.errors import InputError

CONNECT_TIMEOUT = 15  # seconds
# By default a worker hands freed memory straight back and profiles itself, which slows small fits by half.
LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}


def _report(path: Path) -> tuple[str, bool]:
    from volweave import __version__ as version

    return version, path.exists()


def _check_workers(client: Client, marker: Path) -> None:
    """Workers write the surfaces themselves, so one that cannot see the folder would lose them."""
    for worker, (version, sees) in client.run(_report, marker).items():
        if version != __version__:
            raise InputError(
                f"The worker {worker} has volweave {version}, not {__version__}. Install the same version."
            )
        if not sees:
            raise InputError(f"The worker {worker} cannot see {marker.parent}. Use folders that every worker shares.")


@contextmanager
def connect(scheduler: str | None, workers: int | None, most_useful: int, marker: Path) -> Iterator[Client]:
    with ExitStack() as stack:
        if scheduler is None:
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            stack.enter_context(dask.config.set(LOCAL_SETTINGS))
            cluster = LocalCluster(
                n_workers=workers or min(cores, most_useful),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            yield stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
            return
        try:
            client = stack.enter_context(Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False))
            client.wait_for_workers(1, timeout=4 * CONNECT_TIMEOUT)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler with a worker answers at {scheduler!r} ({error}). Check the address."
            ) from error
        _check_workers(client, marker)
        yield client
