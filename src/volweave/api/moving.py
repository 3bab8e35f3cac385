"""The arguments of `update`, `mark` and `shift`, checked and put in the terms of the layers below."""

from dataclasses import replace

import numpy as np
import pandas as pd

from volweave.api.arguments import Sticky, between, days_as_years, stickiness
from volweave.api.chains import Events, carried_forward, fit_chain
from volweave.api.reading import as_chain
from volweave.errors import InputError
from volweave.fitting.pipeline import projected
from volweave.fitting.result import Fit, Mark
from volweave.market.curves import from_now
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.moving.carry import later_timeline, resting_spot
from volweave.moving.earlier import elapsed_since, is_later
from volweave.moving.marks import marked
from volweave.moving.shift import shifted
from volweave.numerics.arrays import Floats
from volweave.numerics.threads import one_thread
from volweave.quotes.screening import HIGHEST_VOL, LOWEST_VOL
from volweave.surface.data import SurfaceData
from volweave.surface.delta import moneyness_at_vol
from volweave.surface.moved import atm_variance
from volweave.vendors.options import ReadOptions, check_options, finite_number
from volweave.vendors.times import given_stamp

WITHOUT_QUOTES = ("as_of", "spot", "date_order")
AS_DECIMAL = "Give a decimal, such as 0.142 for 14.2%."
LARGEST_MARK = 10.0  # times the vol that it replaces, or that fraction of it
WIDEST_MARK = 12.0  # of |ln(K/F)|
FARTHEST_SPOT = 3.0  # times the earlier one, or that fraction of it, for an update with no quotes
LARGEST_SPOT_SHIFT, LARGEST_VOL_SHIFT = 3.0, 2.0


def check_live(surface: SurfaceData, elapsed: float, argument: str) -> None:
    expiries = surface.coverage.expiries
    if from_now(expiries, elapsed)[-1] <= 0:
        raise InputError(
            f"{argument}, when every expiry has passed; the last is {surface.timeline.label(expiries[-1])}. "
            "Give an earlier time, or fit new quotes."
        )


def _elapsed(surface: SurfaceData, options: ReadOptions) -> float:
    if (as_of := options.get("as_of")) is None:
        return 0.0
    if surface.timeline.as_of is None:
        raise InputError(f"as_of is {as_of}, but this surface has no date. Fit it with as_of=, or use shift(days=).")
    moment = given_stamp("as_of", as_of, options.get("date_order")).at(surface.timeline.venue)
    if moment < surface.timeline.as_of:
        raise InputError(f"as_of is {as_of}, before this surface's {surface.timeline.label(0)}. Give a later time.")
    elapsed = elapsed_since(surface.timeline, moment)
    check_live(surface, elapsed, f"as_of is {as_of}")
    return elapsed


def _without_quotes(fit: Fit, events: Events, shape: ShapePrior, options: ReadOptions) -> Fit:
    surface = fit.surface
    check_options(dict.fromkeys(options))  # type: ignore[arg-type]
    if others := [name for name, value in options.items() if value is not None and name not in WITHOUT_QUOTES]:
        raise InputError(
            f"{others[0]}= describes quotes, and none are given. Give quotes too, or only as_of= and spot=."
        )
    elapsed, spot = _elapsed(surface, options), options.get("spot")
    shape = shape.for_name(fit.diagnostics.underlying)
    if spot is not None:
        spot = finite_number("spot", spot) + surface.quoting.displacement
        if not 1 / FARTHEST_SPOT < spot / surface.curves.spot < FARTHEST_SPOT:
            raise InputError(
                f"spot is {options['spot']}, too far from this surface's {surface.spot:g} to carry its vols along. "
                "Give the spot's price and not its move, or fit new quotes."
            )
    if not elapsed and events is None and (spot is None or abs(spot / surface.curves.spot - 1) < 1e-12):
        return fit if shape == fit.shape else replace(fit, inherited_shape=shape)
    with one_thread():
        return carried_forward(fit, later_timeline(surface.timeline, elapsed), elapsed, spot, events, shape)


def updated(fit: Fit, quotes: object, events: Events, shape: ShapePrior, options: ReadOptions) -> Fit:
    if quotes is None or (isinstance(quotes, pd.DataFrame) and quotes.empty):
        return _without_quotes(fit, events, shape, options)
    chain, name = as_chain(quotes, options, fit, is_same_name=True), fit.diagnostics.underlying
    if name and chain.underlying and name != chain.underlying:
        raise InputError(
            f"These quotes are of {chain.underlying}, and this surface is of {name}. To lend them its rate and shape, "
            "fit them with prior=."
        )
    if is_later(fit.surface.timeline, chain.timeline):
        raise InputError(
            f"These quotes are of {chain.timeline.label(0)}, before this surface's {fit.surface.timeline.label(0)}. "
            "Give later ones, or check as_of=."
        )
    return fit_chain(chain, fit, events, shape)


def with_marks(fit: Fit, k: Floats, years: Floats, vol: Floats, delta: Floats | None) -> Fit:
    between("vol", vol, LOWEST_VOL, HIGHEST_VOL, AS_DECIMAL)
    if delta is not None:
        k = moneyness_at_vol(fit.surface, delta, years, vol)
    between("log_moneyness", k, -WIDEST_MARK, WIDEST_MARK, "Mark a point nearer the money.")
    if not len(k):
        return fit
    now = fit.surface.vol(k, years)
    if (is_far := np.maximum(vol / now, now / vol) > LARGEST_MARK).any():
        at = is_far.argmax()
        unit = " It is a Black vol, not a normal one." if fit.surface.quoting.is_rate_like else ""
        raise InputError(f"vol is {vol[at]:g}, where the surface has {now[at]:.4g}. {AS_DECIMAL}{unit}")
    with one_thread():
        return marked(projected(fit), [Mark(*one) for one in np.column_stack([k, years, vol]).tolist()])


def what_if(fit: Fit, spot: float, vol: float, days: float, sticky: Sticky) -> Fit:
    spot, vol, days = finite_number("spot", spot), finite_number("vol", vol), finite_number("days", days)
    between("spot", spot, -1, LARGEST_SPOT_SHIFT, "Give the relative move, such as -0.05 for a fall of 5%.")
    between("vol", vol, -LARGEST_VOL_SHIFT, LARGEST_VOL_SHIFT, "Give a decimal, such as 0.02 for two vol points.")
    elapsed, ratio = days_as_years(days), stickiness(sticky)
    fit = projected(fit)
    surface = fit.surface
    check_live(surface, elapsed, f"days is {days:g}")
    live = surface.coverage.expiries[surface.coverage.expiries > elapsed]
    if vol <= -(lowest := np.sqrt(atm_variance(surface.variance, live) / live).min()):
        raise InputError(f"vol is {vol:g}, which would leave none of the lowest at the money, {lowest:.4g}. Take less.")
    level = resting_spot(surface.curves, elapsed) * (1 + spot)
    if level <= surface.curves.dividend_values.sum():
        raise InputError(f"spot is {spot:g}, which leaves the underlying no value after its dividends. Take less.")
    if not (spot or vol or days):
        return fit
    with one_thread():
        return shifted(fit, level, vol, elapsed, ratio)
