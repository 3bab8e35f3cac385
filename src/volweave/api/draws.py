"""The arguments of `sample` and `simulate`, checked and put in the terms of the layers below."""

from volweave.api.arguments import whole_number
from volweave.api.queries import check_posterior
from volweave.errors import InputError
from volweave.fitting.pipeline import projected
from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.numerics.threads import one_thread
from volweave.simulation.surfaces import sample
lazy from volweave.simulation.paths import simulate

MOST_SURFACES = 10_000
MOST_TIMES, MOST_LEVELS = 20_000, 250_000_000  # the second is 2 GB of paths


def surfaces(fit: Fit, count: int, seed: int) -> list[Fit]:
    count, seed = whole_number("count", count, 0, MOST_SURFACES), whole_number("seed", seed, 0)
    check_posterior(fit)
    with one_thread():
        return sample(projected(fit), count, seed)


def paths(fit: Fit, times: Floats, count: int, seed: int) -> Floats:
    count, seed = whole_number("paths", count, 1, MOST_LEVELS), whole_number("seed", seed, 0)
    if times.ndim > 1 or times.size > MOST_TIMES:
        raise InputError(f"times has the shape {times.shape}. Give one list of at most {MOST_TIMES:,}.")
    if count * times.size > MOST_LEVELS:
        raise InputError(
            f"{count:,} paths at {times.size:,} times are over {MOST_LEVELS:,} numbers, which is the limit. "
            "Take fewer paths at a time, with another seed for each call."
        )
    if not fit.surface.calendar_order:
        raise InputError(
            "This surface has no calendar order, as for options on different futures, so no one path runs through its "
            "expiries. If they are all on one future, fit it with calendar_order=True."
        )
    with one_thread():
        return simulate(projected(fit).surface, times.ravel(), count, seed)
