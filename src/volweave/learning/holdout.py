"""The gain of a prior on chains that it was not learned from."""

import zlib
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from volweave.learning.lessons import drawn, posterior_of, thirty
from volweave.learning.study import Study
from volweave.models.mtgp.shape_prior import ShapePrior

ONE_IN = 5  # of the names or the days is held out
TRIALS = 400  # about so many fits under each prior, over all the chains that are held out


class Holdout(NamedTuple):
    kept: list[Study]
    held: list[Study]
    labels: list[str]


def hold_out(studies: list[Study]) -> Holdout:
    """Some names, chosen by a hash. If the names are too few, the last days; if those are too, nothing."""
    names = sorted({study.name for study in studies}, key=lambda name: (zlib.crc32(name.encode()), name))
    days = sorted({study.day for study in studies}, reverse=True)
    by, order = ("name", names) if len(names) >= ONE_IN else ("day", days)
    labels = order[: len(order) // ONE_IN]
    kept, held = ([one for one in studies if (getattr(one, by) in labels) == is_held] for is_held in (False, True))
    return Holdout(kept, held, sorted(labels))


def typical_miss(studies: list[Study], shape: ShapePrior) -> float | None:
    """In vol, of fits to thirty quotes: the geometric mean over the names. Every prior is asked the same questions."""
    random, logs = np.random.default_rng(0), defaultdict(list)
    for study in studies * -(-TRIALS // len(studies)):
        if split := drawn(study.quotes, thirty, random):
            shown, hidden = split
            vols = posterior_of(study, shown, shape.for_name(study.name)).vol(hidden.k, hidden.expiry)
            logs[study.name].append(np.log(np.abs(vols - hidden.vol).mean() + 1e-12))
    return float(np.exp(np.mean([np.mean(own) for own in logs.values()]))) if logs else None
