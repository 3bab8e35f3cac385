"""Paths of the underlying. Each takes one normal draw and one interpolation a step."""

import numpy as np

from volweave.numerics.arrays import Floats
from volweave.numerics.compiled import compiled
from volweave.simulation.steps import steps
from volweave.surface.data import SurfaceData


@compiled
def _look_up(outcomes: Floats, spacing: float, table: Floats, out: Floats) -> None:
    density, last = 1 / spacing, len(table) - 1.000001
    for i in range(len(outcomes)):
        place = min(max(outcomes[i] * density, 0.0), last)
        left = np.uint32(place)  # unsigned, which spares the test for a negative index
        out[i] = table[left] + (place - left) * (table[left + np.uint32(1)] - table[left])


def simulate(surface: SurfaceData, times: Floats, paths: int, seed: int) -> Floats:
    """[path, time], in the user's units. The times may come in any order."""
    levels, dates = np.empty((len(times), paths)), np.unique(times[times > 0])
    levels[times <= 0] = surface.spot
    random, spacing = np.random.Generator(np.random.SFC64(seed)), 1.0
    outcomes, shocks = np.zeros((2, paths))
    for step in steps(surface.spline, dates) if len(dates) else ():
        _look_up(outcomes, spacing, step.starts, outcomes)
        outcomes += random.standard_normal(out=shocks)
        spacing = step.spacing
        for column in np.flatnonzero(times == step.end):
            _look_up(outcomes, spacing, surface.strike(step.k, times[column]), levels[column])
    return levels.T
