"""The driver of a batch: split the inputs, fit each name and day, and write the tables."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Unpack, cast

import pandas as pd
lazy from distributed import Client, fire_and_forget

from volweave.api.reading import with_borrowed_rate
from volweave.api.shapes import GivenShape, shape_for
from volweave.batch.declared import is_table, read_declared
from volweave.batch.fitting import Job, LastSurface, failed_row, fit_days, gather_evidence, warm_up
from volweave.batch.folder import Folder
from volweave.batch.outputs import Row, is_batch_table, summary_table, write_tables
from volweave.batch.rates import Evidence, NameAndDay, shared_rates, survey
from volweave.batch.splitting import SUFFIXES, Piece, Split, explain, split
from volweave.errors import InputError, needs_extra
from volweave.quotes.dates import Moment
from volweave.storage.shape_file import is_shape_file
from volweave.storage.surface_file import is_surface_file
from volweave.storage.targets import files_read
from volweave.vendors.options import ReadOptions, check_options, shows_options
lazy from volweave.batch.cluster import connect
lazy from volweave.batch.ownership import check_surfaces, check_tables, claimed, is_own_surface
lazy from volweave.batch.tasks import TASKS_A_SLOT, Tasks, count_slots, run_each

type Day = list[Piece]
type StrPath = str | os.PathLike[str]
type Progress = Callable[[int, int], None]  # of the days done, and of their total

FILES_A_TASK, DAYS_A_TASK, QUOTES_A_TASK = 64, 24, 40_000
BYTES_A_TASK, BYTES_A_WORKER = 20_000_000, 50_000  # of input files


def _is_output(file: Path, folder: Folder) -> bool:
    if file.suffix != ".json":
        return is_batch_table(file)
    return (
        is_shape_file(file)
        or is_surface_file(file)
        or (file.parent.parent == folder.root and is_own_surface(file, folder))
    )


def data_files(inputs: Sequence[StrPath], folder: Folder, declared: list[Path]) -> list[Path]:
    """A folder gives its data files at any depth, but for hidden ones, declared tables and a batch's own output."""
    found: list[Path] = []
    for given in inputs:
        path = Path(given).expanduser().resolve()
        if not path.exists():
            raise InputError(f"Cannot open {given}: there is no such file or folder. Check the path.")
        if path.is_file():
            found.append(path)
            continue
        found += [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in SUFFIXES
            and file.is_file()
            and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
            and not _is_output(file, folder)
            and not any(map(file.samefile, declared))
        ]
    if not found:
        raise InputError(
            f"No data file is in {', '.join(map(str, inputs))}. Give files, or folders of {sorted(SUFFIXES)}."
        )
    return list(dict.fromkeys(found))


def most_useful_workers(files: list[Path]) -> int:
    return len(files) + sum(file.stat().st_size for file in files) // BYTES_A_WORKER


def _bundles[Item](items: Iterable[Item], weight: Callable[[Item], float]) -> Iterator[list[Item]]:
    """Runs of items whose weights add up to about one, so that a task is long against Dask's cost for it."""
    bundle: list[Item] = []
    total = 0.0
    for item in items:
        bundle.append(item)
        if (total := total + weight(item)) >= 1:
            yield bundle
            bundle, total = [], 0.0
    if bundle:
        yield bundle


def split_all(client: Client, files: list[Path], options: ReadOptions, folder: Folder) -> Split:
    most = min(FILES_A_TASK, math.ceil(len(files) / (2 * count_slots(client))))
    bundles = list(_bundles(files, lambda file: 1 / most + file.stat().st_size / BYTES_A_TASK))
    found = Split([], [], [])
    outcomes = dict(run_each(client, split, ((bundle, options, folder.spool) for bundle in bundles)))
    for at, bundle in enumerate(bundles):
        if isinstance(part := outcomes[at], Exception):  # such as a file that kills every worker that reads it
            part = Split([], [], [(file, explain(part)) for file in bundle])
        found.pieces.extend(part.pieces)
        found.curve_files.extend(part.curve_files)
        found.failures.extend(part.failures)
    return found


def _lanes(days: list[Day], chain_days: bool, slots: int) -> Iterator[Iterator[list[Day]]]:
    """Each lane is tasks that must run in order."""
    most = min(DAYS_A_TASK, math.ceil(len(days) / (4 * slots)))

    def weight(day: Day) -> float:
        return 1 / most + sum(piece.rows for piece in day) / QUOTES_A_TASK

    if not chain_days:
        return (iter([bundle]) for bundle in _bundles(days, weight))
    by_name = defaultdict(list)
    for day in days:
        by_name[day[0].name].append(day)
    return (_bundles(history, weight) for history in by_name.values())


def _with_shared_rates(client: Client, days: list[Day], job: Job, slots: int) -> Job:
    def ask(some: list[Day]) -> dict[NameAndDay, Evidence]:
        bundles = (*lane for lane in _lanes(some, False, slots))
        evidence: dict[NameAndDay, Evidence] = {}
        for _, outcome in run_each(client, gather_evidence, ((bundle, job.of_days(bundle)) for bundle in bundles)):
            if not isinstance(outcome, Exception):  # such as a chain that kills its worker, which its fit will report
                evidence |= outcome
        return evidence

    return replace(job, shared_rates=shared_rates(survey(days, ask)))


def _fit_all(client: Client, days: list[Day], job: Job, slots: int, progress: Progress) -> list[Row]:
    lanes, tasks = _lanes(days, job.chain_days, slots), Tasks(client)
    rows: list[Row] = []

    def advance(lane: Iterator[list[Day]], earlier: LastSurface | None) -> None:
        """Submit the lane's next task or, if it has none left, the first of a new lane."""
        if (bundle := next(lane, None)) is not None:
            tasks.submit((lane, bundle, earlier), fit_days, bundle, job.of_days(bundle), earlier)
        elif (new_lane := next(lanes, None)) is not None:
            advance(new_lane, None)

    for lane in islice(lanes, TASKS_A_SLOT * slots):
        advance(lane, None)
    done = 0
    progress(done, len(days))
    for (lane, bundle, earlier), outcome in tasks.outcomes():
        if isinstance(outcome, Exception):
            more = [failed_row(day, outcome) for day in bundle]
        else:
            more, earlier = outcome
        rows += more
        advance(lane, earlier)
        done += len(bundle)
        progress(done, len(days))
    return rows


@shows_options
@needs_extra("batch")
def fit_batch(  # type: ignore[misc]  # `dividends` takes more forms than the reader's option
    inputs: StrPath | Sequence[StrPath],
    output: StrPath,
    *,
    events: pd.DataFrame | StrPath | Iterable[Moment | float] | None = None,
    dividends: pd.DataFrame | StrPath | Mapping[Moment | float, float] | None = None,
    shape: GivenShape = None,
    share_rates: bool = True,
    chain_days: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    calendar_order: bool | None = None,
    progress: Progress = lambda done, total: None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Fit every underlying and date in these files and folders, into the folder `output`. Returns this run's summary.

    events, dividends: a frame or a file with the columns underlying, date and, for dividends, amount. Those of a name
        with no row after its valuation time are inferred. A list of events or a mapping of dividends holds for all.
    shape: a prior from `learn`, or the path of a saved one.
    share_rates: where no rate is given, each name starts from the rate that the other names of its day imply.
    chain_days: each snapshot of a name, whether of a day or within one, updates the surface of the one before.
    scheduler: the address of a Dask scheduler whose workers share these folders. By default, this machine's cores.
    options: those of `read_chain`, for every chain.

    A script that calls this needs the usual `if __name__ == "__main__":` guard, as workers are processes.
    """
    reading = cast(ReadOptions, options | {"dividends": None if is_table(dividends) else dividends})
    check_options(reading)
    declared = read_declared(events, dividends, reading)
    prior = shape_for(shape)
    tables = [Path(table).expanduser() for table in (events, dividends, shape) if isinstance(table, str | os.PathLike)]
    if workers is not None and (workers < 1 or scheduler):
        raise InputError(f"workers is {workers}. Give one or more, and only without a scheduler.")
    if isinstance(rate := reading.get("rate"), str | os.PathLike):
        reading["rate"] = Path(rate).expanduser().resolve()  # workers have their own working folders
    folder = Folder(Path(output).expanduser().resolve())
    files = data_files([inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder, tables)
    given = files_read([*files, *tables], reading)
    reading = with_borrowed_rate(reading)
    check_tables(folder, given)
    with claimed(folder) as marker:
        with connect(scheduler, workers, most_useful_workers(files), marker) as client:
            slots = count_slots(client)
            for worker in client.nthreads():  # so that idle workers load their libraries while the others split
                fire_and_forget(client.submit(warm_up, workers=[worker], allow_other_workers=True, pure=False))
            found = split_all(client, files, reading, folder)
            check_surfaces(folder, by_day := found.by_day(), given)
            days, curve_files = list(by_day.values()), tuple(found.curve_files)
            job = Job(folder, reading, declared, calendar_order, chain_days, curve_files, marker.name, prior)
            if share_rates and reading.get("rate") is None and not curve_files:
                job = _with_shared_rates(client, days, job, slots)
            rows = _fit_all(client, days, job, slots, progress) if days else []
        rows += [{"name": str(file), "date": "", "status": "failed", "error": error} for file, error in found.failures]
        write_tables(folder, rows)
    return summary_table(rows)
