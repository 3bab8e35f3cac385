"""A study of every chain in some files, made on the workers of a batch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from volweave.api.chains import fit_chain
from volweave.api.reading import with_borrowed_rate
from volweave.batch.declared import read_declared
from volweave.batch.fitting import Job, chain_of, dated
from volweave.batch.folder import Folder
from volweave.batch.run import Day, Progress, StrPath, data_files, most_useful_workers, split_all
from volweave.batch.splitting import explain
from volweave.errors import InputError, needs_extra
from volweave.learning.moves import observed_move
from volweave.learning.study import FEWEST_QUOTES, Study, study
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.numerics.threads import one_thread
from volweave.vendors.options import ReadOptions
lazy from volweave.batch.cluster import connect
lazy from volweave.batch.ownership import claimed
lazy from volweave.batch.tasks import run_each

DAYS_A_RUN = 10  # consecutive days of a name, which one task takes
MOST_DAYS = 5000  # of all names together
SNAPSHOTS_A_DAY = 4


class Gathered(NamedTuple):
    studies: list[Study]
    left_out: dict[str, str]  # why, by chain or file


def study_days(days: list[Day], job: Job) -> Gathered:
    found, before, name = Gathered([], {}), None, days[0][0].name
    for day in days:
        label = f"{name} {day[0].day}"
        try:
            for number, (records, when) in enumerate(dated(day, job)):
                label = f"{name} {when}"
                if number >= SNAPSHOTS_A_DAY:
                    found.left_out[label] = f"Only the first {SNAPSHOTS_A_DAY} snapshots of a day are read."
                    continue
                fit = fit_chain(chain_of(records, name, job), None, None, job.shape)
                with one_thread():
                    one = study(name, day[0].day, fit, observed_move(before, fit, job.shape) if before else None)
                if one:
                    found.studies.append(one)
                else:
                    found.left_out[label] = f"It is poorly fitted, or has under {FEWEST_QUOTES} vols out of the money."
                before = fit if one else None
        except Exception as error:  # one bad chain must not stop the rest
            found.left_out[label] = explain(error)
    return found


def _runs(days: list[Day]) -> list[list[Day]]:
    if len(days) > MOST_DAYS:
        raise InputError(
            f"The inputs hold {len(days):,} days of all their names together, over the limit of {MOST_DAYS:,}. "
            "Give fewer names or days."
        )
    by_name = defaultdict(list)
    for day in days:
        by_name[day[0].name].append(day)
    return [own[at : at + DAYS_A_RUN] for own in by_name.values() for at in range(0, len(own), DAYS_A_RUN)]


@needs_extra("batch")
def gather(
    inputs: Sequence[StrPath], shape: ShapePrior, options: ReadOptions, workers: int | None, progress: Progress
) -> Gathered:
    """In the order of name and time, however the work was shared out."""
    with TemporaryDirectory(prefix="volweave-") as root:
        folder, options = Folder(Path(root)), with_borrowed_rate(options)
        files = data_files(inputs, folder, [])
        with claimed(folder) as marker, connect(None, workers, most_useful_workers(files), marker) as client:
            split = split_all(client, files, options, folder)
            days, curve_files = list(split.by_day().values()), tuple(split.curve_files)
            job = Job(folder, options, read_declared(None, None, options), None, False, curve_files, root, shape)
            runs, outcomes = _runs(days), {}
            progress(done := 0, len(days))
            for at, outcome in run_each(client, study_days, ((run, job) for run in runs)):
                is_lost = isinstance(outcome, Exception)
                lost = {f"{day[0].name} {day[0].day}": explain(outcome) for day in runs[at] if is_lost}
                outcomes[at] = Gathered([], lost) if is_lost else outcome
                progress(done := done + len(runs[at]), len(days))
    found = Gathered([], {str(file): error for file, error in split.failures})
    for at in sorted(outcomes):
        found.studies.extend(outcomes[at].studies)
        found.left_out.update(outcomes[at].left_out)
    return found
