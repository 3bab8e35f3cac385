"""Tasks on a Dask cluster, watched, since Dask itself waits for ever on workers that are paused or gone."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from distributed import Client, Future, KilledWorker

from volweave.errors import InputError
from volweave.storage.atomic import WriteError

POLL, PATIENCE = 2.0, 30.0  # seconds between looks at a quiet cluster, and of waiting for it to recover
MOST_FATAL_TASKS = 3  # in a row; Dask has tried each on several workers
TASKS_A_SLOT = 3  # enough to keep every worker busy, however long the batch
_MORE_MEMORY = "Allow each worker 600 MB or more, or use fewer workers."
_RESUME = "A rerun skips what is finished."


def _lost_scheduler() -> InputError:
    return InputError(f"The Dask scheduler stopped answering, or cancelled the work. Check it. {_RESUME}")


def _ask(client: Client, question: str) -> dict[str, Any]:
    """The scheduler's answer for each worker. The client's own methods have no time limit."""
    if client.scheduler is None:
        raise _lost_scheduler()
    try:
        return client.sync(getattr(client.scheduler, question), callback_timeout=2 * PATIENCE)
    except (OSError, RuntimeError, CancelledError) as error:
        raise _lost_scheduler() from error


def wait_for_workers(client: Client, seconds: float) -> set[str]:
    """The workers that can start a task, once there is one."""
    deadline = time.monotonic() + seconds
    while not (running := _ask(client, "ncores_running")):
        if time.monotonic() < deadline:
            time.sleep(POLL / 10)
        elif _ask(client, "ncores"):
            raise InputError(f"Dask has paused every worker, as they are short of memory. {_MORE_MEMORY} {_RESUME}")
        else:
            raise InputError(
                f"There has been no worker for {seconds:.0f} seconds. Workers that vanish have usually run out of "
                f"memory. {_MORE_MEMORY} {_RESUME}"
            )
    return set(running)


@dataclass
class _Task:
    label: Any
    call: tuple[Any, ...]
    copies: list[Future] = field(default_factory=list)


class Tasks:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._by_key: dict[str, _Task] = {}
        self._done: SimpleQueue[tuple[str, Any]] = SimpleQueue()

    def submit(self, label: object, function: Callable[..., object], *arguments: object) -> None:
        self._start(_Task(label, (function, *arguments)))

    def _start(self, task: _Task) -> None:
        if self._client.status != "running":
            raise _lost_scheduler()
        future = self._client.submit(*task.call, pure=False)
        task.copies.append(future)
        self._by_key[future.key] = task
        future.add_done_callback(lambda done: Thread(target=self._fetch, args=[done], daemon=True).start())

    def _fetch(self, future: Future) -> None:
        """In a thread of its own, since a result that is lost with its worker has to be waited for again."""
        try:
            outcome = future.result()
        except Exception as error:
            outcome = error
        self._done.put((future.key, outcome))

    def _rescue(self) -> None:
        """Copy each task that a paused worker holds. The original stays, as it may be running and about to finish."""
        running = wait_for_workers(self._client, PATIENCE)
        held = _ask(self._client, "processing")
        stuck = {key for worker, keys in held.items() if worker not in running for key in keys}
        for key in stuck & self._by_key.keys():
            if all(copy.key in stuck for copy in self._by_key[key].copies):
                self._start(self._by_key[key])

    def outcomes(self) -> Iterator[tuple[Any, Any]]:
        """Each task's label, with its result or its exception, as it ends. More may be submitted meanwhile."""
        fatal = 0
        while self._by_key:
            try:
                key, outcome = self._done.get(timeout=POLL)
            except Empty:
                self._rescue()
                continue
            if (task := self._by_key.get(key)) is None:  # another copy came first
                continue
            if isinstance(outcome, WriteError):
                raise outcome
            if isinstance(outcome, CancelledError) or self._client.status != "running":
                raise _lost_scheduler()
            for copy in task.copies:
                del self._by_key[copy.key]
                copy.release()
            fatal = fatal + 1 if isinstance(outcome, KilledWorker) else 0
            if fatal:
                outcome = InputError(f"Workers keep dying, most likely for lack of memory. {_MORE_MEMORY} {_RESUME}")
            if fatal == MOST_FATAL_TASKS:
                raise outcome
            yield task.label, outcome


def count_slots(client: Client) -> int:
    """How many tasks can run at once."""
    return max(sum(client.nthreads().values()), 1)


def run_each(
    client: Client, function: Callable[..., object], calls: Iterable[tuple[object, ...]]
) -> Iterator[tuple[int, Any]]:
    """The number of each tuple of arguments, with its result or its exception, as it ends."""
    tasks, waiting = Tasks(client), enumerate(calls)

    def submit(count: int) -> None:
        for at, arguments in islice(waiting, count):
            tasks.submit(at, function, *arguments)

    submit(TASKS_A_SLOT * count_slots(client))
    for ended in tasks.outcomes():
        submit(1)
        yield ended
