"""The reader's options that an earlier surface of the same name supplies, where new quotes are silent."""

from typing import Any, cast, get_args

import numpy as np
import pandas as pd

from volweave.fitting.result import Fit
from volweave.quotes.chain import RateCurve
from volweave.quotes.venues import VenueName
from volweave.surface.data import SurfaceData
from volweave.vendors.options import ReadOptions
from volweave.vendors.records import Records
from volweave.vendors.roots import ticker
from volweave.vendors.snapshots import stamp_of, underlying_of

CONVENTIONS = ("delta_type", "premium_adjusted", "atm", "strangle")


def needed_to_read(earlier: Fit) -> ReadOptions:
    """Those that bear on the cells themselves, such as the zone of a time."""
    surface, options = earlier.surface, ReadOptions()
    if (venue := surface.timeline.venue_name) != "us" and venue in get_args(VenueName):
        options["venue"] = cast(VenueName, venue)
    if surface.quoting.displacement:
        options["shift"] = surface.quoting.displacement
    if surface.quoting.in_normal_vols:
        options["vol_type"] = "normal"
    return options


def _for_placing(surface: SurfaceData) -> dict[str, Any]:
    """Vols by delta or moneyness get their strikes from the forwards, as they are read."""
    curves, conventions, years = surface.curves, surface.quoting.delta_conventions, surface.coverage.expiries[-1:]
    rates = -curves.log_discount[1:] / curves.times[1:]
    growth = curves.log_forward_at(years) + curves.log_discount_at(years) - np.log(curves.implied_spot)
    known: dict[str, Any] = {"spot": surface.spot, "rate": RateCurve(curves.times[1:], rates, 0 * rates)}
    known |= {} if curves.on_futures else {"dividend_yield": float(-growth[0] / years[0])}
    for name in CONVENTIONS:
        if by_expiry := {one.expiry: value for one in conventions if (value := getattr(one, name)) is not None}:
            known[name] = by_expiry
    return known


def known_options(earlier: Fit, records: Records, given: ReadOptions) -> ReadOptions:
    """Nothing if the records name another underlying."""
    surface, name = earlier.surface, earlier.diagnostics.underlying
    if name and ticker(given.get("underlying") or underlying_of(records)) not in ("", name):
        return {}
    known: dict[str, Any] = {"underlying": name, "futures": surface.curves.on_futures or None}
    if surface.timeline.as_of is not None and np.isnat(stamp_of(records)):
        known["as_of"] = pd.Timestamp(surface.timeline.as_of)
    # A surface fitted to vols counts as European, which says nothing of a listed stock's prices.
    is_telling = earlier.diagnostics.exercise == "american" or not records.is_us_listed
    if records.in_prices and np.isnan(records["american"]).all() and not records.layout.exercise and is_telling:
        known["exercise"] = earlier.diagnostics.exercise
    if not records.has_strikes:
        stated = {"spot": records["spot"], "rate": records["discount"], "dividend_yield": records["forward"]}
        silent = {name for name, values in stated.items() if np.isnan(values).all()} | set(CONVENTIONS)
        known |= {name: value for name, value in _for_placing(surface).items() if name in silent}
    return cast(ReadOptions, {name: value for name, value in known.items() if value is not None and name not in given})
