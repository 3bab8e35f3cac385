"""From studies to a prior, and its gain on studies that it never saw."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from volweave.learning.figures import history, weights_of, with_figures
from volweave.learning.lessons import lessons
from volweave.learning.study import Study
from volweave.learning.tables import Tables, embedding, trained
from volweave.models.mtgp.shape_prior import ShapePrior

ROUNDS = 3  # each draws new lessons under the tables so far
MOST_LESSONS, LESSONS_A_CHAIN = 3000, 30  # in a round
FEWEST_DAYS = 3  # for a name to have a history


def derive(start: ShapePrior, studies: list[Study], advance: Callable[[], None]) -> ShapePrior:
    """`advance` is called after each round."""
    weights = weights_of(studies)
    shape, total = with_figures(start, studies, weights), min(MOST_LESSONS, LESSONS_A_CHAIN * len(studies))
    counts = np.diff(np.round(total * np.cumsum(weights) / weights.sum()).astype(int), prepend=0)
    tables = origin = Tables.of(start.typical)
    for seed in range(ROUNDS):
        made, places = lessons(studies, counts, shape.for_name(None), seed)
        latest = trained(origin, made, tables, weights.sum(), seed)
        # The rounds after the first are averaged, which evens out the luck of their lessons.
        tables = Tables(*(was + (now - was) / max(seed, 1) for was, now in zip(tables, latest, strict=True)))
        shape = replace(shape, typical=tables.typical())
        advance()
    by_name, names = defaultdict(list), {}
    for place, study in enumerate(studies):
        by_name[study.name].append(place)
    for name, own in by_name.items():
        its_lessons = [made[at] for at in np.flatnonzero(np.isin(places, own))]
        if (days := len({studies[place].day for place in own})) >= FEWEST_DAYS and its_lessons:
            names[name] = history(shape, [studies[place] for place in own], embedding(tables, its_lessons, days**0.5))
    return replace(shape, names=names)
