"""A fit made from another without quotes: by the passing of time, a mark or a what-if."""

from dataclasses import replace

import numpy as np

from volweave.arbitrage.resampling import Frame
from volweave.fitting.diagnostics import ProjectionMoves, QuotedArbitrage
from volweave.fitting.result import Fit, Mark
from volweave.market.clock import Clock
from volweave.market.curves import HORIZON, from_now
from volweave.numerics.arrays import Floats, Pointwise
from volweave.surface.data import SurfaceData
from volweave.surface.joint_error import JointError
from volweave.surface.moved import Moved
from volweave.surface.total_variance import on_grid

KEPT_DETAILS = ("amplitudes", "closed_day_weight")  # which the next update needs
PROBES = np.linspace(-2.5, 2.5, 21)  # total vols from the money, at which a repair is measured
LEAST_PACE = 1e-6  # of the clock, against the calendar
WHAT_IF = "This is a what-if. Its band is the first surface's, with nothing added for the move."
FROM_WHAT_IF = "It was made from a what-if, and not from the market."
NO_POSTERIOR = "The first surface kept no posterior, so its errors are taken to have a typical correlation."


def frame_for(moved: Moved, expiries: Floats, *, calendar_order: bool) -> Frame:
    """The earlier spline's knots and nodes, carried along. The clock is the variance at the money, if that rises."""
    earlier, times = moved.variance, moved.times
    nodes = from_now(earlier.times, moved.elapsed)
    nodes = nodes[nodes >= expiries[0] if moved.elapsed else nodes > 0]
    if calendar_order:
        if moved.added_vol:  # the formula bends between the knots of the old clock, which far out are years apart
            times = np.union1d(times, np.geomspace(1 / 365, HORIZON / 2, 400))
        theta = np.append(0.0, moved(0 * times[1:], times[1:]))
        least = LEAST_PACE * np.interp(expiries[0], times, theta) / expiries[0] * np.diff(times, prepend=0)
        readings = np.cumsum(np.maximum(np.diff(np.maximum.accumulate(theta), prepend=0), least))
    else:
        readings = earlier.clock(times + moved.elapsed)
        readings = readings - readings[0]
    knots = earlier.basis.knots - moved.offsets[0]
    # A large move of the spot can carry the money past the last knot.
    knots = np.unique(
        np.r_[min(knots[0], earlier.basis.knots[0] / 2), knots, max(knots[-1], earlier.basis.knots[-1] / 2)]
    )
    return Frame(knots, nodes, Clock(times, readings), calendar_order)


def distance(formula: Pointwise, surface: SurfaceData) -> ProjectionMoves:
    """In vol, at the expiries."""
    years = surface.coverage.expiries
    k = np.outer(np.sqrt(formula(0 * years, years)), PROBES)
    moves = on_grid(surface.vol, k, years) - np.sqrt(on_grid(formula, k, years) / years[:, None])
    return ProjectionMoves(float(np.abs(moves).max()), float(np.sqrt(np.mean(moves**2))))


def has_typical_correlation(fit: Fit) -> bool:
    """Whether it has no posterior of its own, or was made from a fit that had none."""
    return not (fit.posterior or fit.error) or NO_POSTERIOR in fit.diagnostics.notes


def derived(
    fit: Fit,
    surface: SurfaceData,
    error: JointError,
    formula: Pointwise,
    notes: list[str],
    marks: tuple[Mark, ...] = (),
) -> Fit:
    """`formula` is what the surface would be if no arbitrage had needed repair."""
    was = fit.diagnostics
    if has_typical_correlation(fit):
        notes = [*notes, NO_POSTERIOR]
    if (WHAT_IF in was.notes or FROM_WHAT_IF in was.notes) and WHAT_IF not in notes:
        notes = [*notes, FROM_WHAT_IF]
    diagnostics = replace(
        was,
        quotes=0,
        used=0,
        reasons={},
        outliers=[],
        inside_bid_ask=None,
        rmse=0.0,
        largest_miss=0.0,
        quoted_arbitrage=QuotedArbitrage(0, []),
        projection=distance(formula, surface),
        model={name: was.model[name] for name in KEPT_DETAILS if name in was.model},
        notes=list(dict.fromkeys(notes)),
    )
    surface = replace(surface, band=error.band)
    return Fit(surface, diagnostics, error=error, marks=marks, inherited_shape=fit.shape, earlier=fit.surface)
