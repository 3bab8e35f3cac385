"""What an earlier surface of the same name supplies to the reader, where new quotes are silent."""

from functools import cache
from typing import Any, cast, get_args

import numpy as np
import pandas as pd

from volweave.fitting.result import Fit
from volweave.market.curves import rolled
from volweave.moving.carry import spot_to_roll_from
from volweave.moving.earlier import elapsed_since
from volweave.numerics.arrays import Floats
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import VenueName
from volweave.surface.data import SurfaceData
from volweave.vendors.lent import Lent
from volweave.vendors.options import ReadOptions
from volweave.vendors.records import Records
from volweave.vendors.roots import ticker
from volweave.vendors.snapshots import stamp_of, underlying_of

CONVENTIONS = ("delta_type", "premium_adjusted", "atm", "strangle")
NEAR_STRIKE = 0.9  # relative; a table with no strike so near the spot is of something else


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


def _delta_conventions(surface: SurfaceData) -> dict[str, Any]:
    conventions = surface.quoting.delta_conventions
    schedules = {
        name: {one.expiry: value for one in conventions if (value := getattr(one, name)) is not None}
        for name in CONVENTIONS
    }
    return {name: by_expiry for name, by_expiry in schedules.items() if by_expiry}


def lent_by(surface: SurfaceData, timeline: Timeline, years: Floats, spot: float | None) -> Lent | None:
    """Its curves, as an update carries them to the quotes' time and spot. None for a spot that the reader refuses."""
    elapsed, amount = elapsed_since(surface.timeline, timeline.as_of), surface.quoting.displacement
    if spot is not None and spot + amount <= 0:
        return None
    level = spot_to_roll_from(surface.curves, elapsed, None if spot is None else spot + amount)

    @cache
    def carry() -> tuple[Floats, Floats]:
        curves, live = rolled(surface.curves, elapsed, level), np.where(years > 0, years, np.nan)
        return curves.forward(live) - amount, curves.discount(live)

    return Lent(level - amount if spot is None else spot, carry)


def known_options(earlier: Fit, records: Records, given: ReadOptions) -> ReadOptions | None:
    """None if the records name another underlying."""
    surface, name = earlier.surface, earlier.diagnostics.underlying
    if name and ticker(given.get("underlying") or underlying_of(records)) not in ("", name):
        return None
    known: dict[str, Any] = {"underlying": name, "futures": surface.curves.on_futures or None}
    if surface.timeline.as_of is not None and np.isnat(stamp_of(records)):
        known["as_of"] = pd.Timestamp(surface.timeline.as_of)
    # A surface fitted to vols counts as European, which says nothing of a listed stock's prices.
    is_telling = earlier.diagnostics.exercise == "american" or not records.is_us_listed
    if records.in_prices and np.isnan(records["american"]).all() and not records.layout.exercise and is_telling:
        known["exercise"] = earlier.diagnostics.exercise
    is_near = (np.abs(records["strike"] / surface.curves.spot - 1) < NEAR_STRIKE).any()
    if surface.quoting.in_coin and is_near and not records.layout.premium_in_coin:
        known["premium"] = "coin"
    if not records.has_strikes:
        known |= _delta_conventions(surface)
    return cast(ReadOptions, {name: value for name, value in known.items() if value is not None and name not in given})
