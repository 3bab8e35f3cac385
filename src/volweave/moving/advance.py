"""An update with no quotes: the forecast for a later time or a new spot, as a proved surface."""

from dataclasses import replace

import numpy as np

from volweave.arbitrage.resampling import resample
from volweave.fitting.result import Fit, Origin
from volweave.market.observations import Observations
from volweave.models.mtgp.forecast import forecast
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.moving.carry import aged_errors, carried_on, expected_spot, keeps_gap
from volweave.moving.derived import derived, frame_for
from volweave.moving.earlier import as_earlier, elapsed_since
from volweave.numerics.arrays import Floats

TOLERANCE = 1e-3  # of vol, within which the spline follows the forecast
NO_QUOTES = "This is an earlier surface, carried forward with no new quotes."


def _step(fit: Fit, elapsed: float, spot: float | None, events: Floats | None, shape: ShapePrior) -> Fit:
    surface = fit.surface
    with_gap = keeps_gap(surface.curves, elapsed)
    expected = expected_spot(surface.curves, elapsed) * np.exp(surface.curves.spot_gap * with_gap)
    spot_move = None if spot is None else float(np.log(spot / expected))
    ahead = forecast(as_earlier(fit, elapsed), spot_move, shape, Observations.none(), events)
    later = carried_on(surface, elapsed, spot or expected, with_gap=with_gap)
    frame = frame_for(ahead.moved, later.coverage.expiries, calendar_order=surface.calendar_order)
    later = replace(
        later,
        variance=resample(ahead.moved, frame, TOLERANCE).spline,
        coverage=ahead.moved.placed(later.coverage),
        carry_errors=surface.carry_errors and aged_errors(surface, elapsed, spot_move, shape.carry),
        events=ahead.events,
    )
    notes = [NO_QUOTES, *ahead.notes]
    if spot is None and elapsed:
        notes.append("No spot is given, so it is the earlier forward to this time, and the forwards are unsure.")
    return derived(fit, later, ahead.error, ahead.moved, notes)


def advance(fit: Fit, elapsed: float, spot: float | None, events: Floats | None, shape: ShapePrior) -> Fit:
    """`events` are those declared now, in years from the later time.

    The doubts of short steps do not add up to that of a long one, so each update sets out afresh from the origin.
    """
    origin = fit.origin or Origin(fit.surface, fit.joint_error)
    start = Fit(origin.surface, fit.diagnostics, error=origin.error, inherited_shape=fit.shape) if fit.origin else fit
    elapsed += elapsed_since(origin.surface.timeline, fit.surface.timeline.as_of)
    if spot is not None:
        origin = replace(origin, last_spot=(elapsed, spot))
    elif origin.last_spot:
        when, seen = origin.last_spot
        start, elapsed = _step(start, when, seen, None, shape), max(round(elapsed - when, 12), 0.0)
    # Newly declared events are news of the surface itself, which then becomes the next origin.
    later = _step(start, elapsed, spot, events, shape)
    return replace(later, origin=origin if events is None else None, earlier=fit.surface)
