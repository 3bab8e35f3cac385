"""A what-if: the surface under a stated move of the spot, the vols and the date."""

from dataclasses import replace

import numpy as np

from volweave.arbitrage.resampling import resample
from volweave.fitting.result import Fit
from volweave.market.curves import from_now
from volweave.models.mtgp.movement import Movement
from volweave.models.mtgp.shape_prior import MovePrior
from volweave.moving.carry import carried_on, resting_spot
from volweave.moving.derived import WHAT_IF, derived, frame_for
from volweave.surface.moved import Moved, atm_variance, kinks
from volweave.surface.overnight import share_spent

TOLERANCE = 3e-5  # of vol, within which the spline follows the formula


def shifted(fit: Fit, spot: float, added_vol: float, elapsed: float, stickiness: float) -> Fit:
    """To this spot. Time passes first, as it does for theta: at the old spot, and spending the surface's variance."""
    surface = fit.surface
    levels = resting_spot(surface.curves, elapsed), spot
    waited, later = (carried_on(surface, elapsed, level, with_gap=True) for level in levels)
    expiries, times = later.coverage.expiries, kinks(surface.spline, elapsed)
    theta = atm_variance(surface.variance, times + elapsed)
    if elapsed:
        theta *= 1 - share_spent(surface, times + elapsed, elapsed)
    moves = later.curves.log_forward_at(expiries) - waited.curves.log_forward_at(expiries)
    # Cash dividends make the forwards move by a little more than the spot, which is spread evenly between expiries.
    along = theta if surface.calendar_order else times
    offsets = stickiness * np.interp(along, np.interp(expiries, times, along), moves)
    moved = Moved(surface.spline, elapsed, times, theta, offsets, added_vol)
    spline, is_repaired = resample(moved, frame_for(moved, expiries, calendar_order=surface.calendar_order), TOLERANCE)
    errors = surface.carry_errors and surface.carry_errors.later(elapsed, from_new_spot=elapsed > 0)
    events = [replace(event, earliest=max(event.earliest, 0.0)) for event in later.events]
    later = replace(later, variance=spline, coverage=moved.placed(later.coverage), carry_errors=errors, events=events)
    known = from_now(fit.joint_error.band.expiries, elapsed)
    # With no days and no events, the prior adds nothing, and the error is only carried along.
    error = Movement(moved, fit.joint_error, MovePrior(), 0.0, 0.0, []).joint_error(known[known > 0])
    notes = [WHAT_IF]
    if is_repaired:
        notes.append("The shifted vols had an arbitrage, so these are the nearest that have none.")
    return derived(fit, later, error, moved, notes)
