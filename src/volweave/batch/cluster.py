"""A Dask client: of the user's cluster, or of one started here that listens on loopback only."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from volweave.batch.tasks import wait_for_workers
from volweave.errors import InputError
from volweave.version import VERSION

CONNECT_TIMEOUT = 15  # seconds
WORKER_MEMORY, DRIVER_MEMORY = 600_000_000, 250_000_000  # bytes; a worker's libraries take about half of its share
# By default a worker hands freed memory straight back and profiles itself, which slows small fits by half.
LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # A worker's memory is its libraries and one task, which neither spilling nor a pause would ever free.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
}


def _report(path: Path) -> tuple[str, bool]:
    return VERSION, path.exists()


def _check_workers(client: Client, marker: Path) -> None:
    """Workers write the surfaces themselves, so one that cannot see the folder would lose them."""
    try:
        reports = client.run(_report, marker, callback_timeout=4 * CONNECT_TIMEOUT)
    except (ImportError, OSError) as error:
        raise InputError(
            f"A worker does not answer, or lacks volweave ({error!r}). Restart it, with volweave installed."
        ) from error
    for worker, (version, sees) in reports.items():
        if version != VERSION:
            raise InputError(f"The worker {worker} has volweave {version}, not {VERSION}. Install the same version.")
        if not sees:
            raise InputError(f"The worker {worker} cannot see {marker.parent}. Use folders that every worker shares.")


def default_workers() -> int:
    """One a core, as memory allows. Dask's two figures allow for a container's limits."""
    return max(min(CPU_COUNT, (MEMORY_LIMIT - DRIVER_MEMORY) // WORKER_MEMORY), 1)


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    try:
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT // workers,
            death_timeout=8 * CONNECT_TIMEOUT,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
    except (RuntimeError, OSError) as error:
        raise InputError(
            f"The workers did not start ({error}), with {MEMORY_LIMIT // workers / 1e6:,.0f} MB of memory each. "
            'Allow more, or use fewer. A script must call fit_batch under `if __name__ == "__main__":`.'
        ) from error
    try:
        yield cluster
    finally:
        with suppress(AssertionError, OSError, RuntimeError):  # a worker in mid-restart may not close cleanly
            cluster.close(timeout=CONNECT_TIMEOUT)


@contextmanager
def connect(scheduler: str | None, workers: int | None, most_useful: int, marker: Path) -> Iterator[Client]:
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(dask.config.set(LOCAL_SETTINGS))
            cluster = stack.enter_context(_local_cluster(workers or min(default_workers(), most_useful)))
            yield stack.enter_context(Client(cluster, set_as_default=False))
            return
        try:
            client = stack.enter_context(Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler!r} ({error}). Check the address.") from error
        wait_for_workers(client, 4 * CONNECT_TIMEOUT)
        _check_workers(client, marker)
        yield client
