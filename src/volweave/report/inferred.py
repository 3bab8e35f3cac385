"""What a fit inferred besides the vols, as tables."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import pandas as pd

from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.timeline import Timeline
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Dividend, Event

GIVEN_STD = 1e-6  # of ln F or ln D; one that is known better than this was given
type Columns = dict[str, Labels]


def _moments(timeline: Timeline, years: Floats) -> Labels:
    """Timestamps, or years where the chain has no date."""
    return years if timeline.as_of is None else timeline.moments(years).astype("M8[s]")


def has_given_foreign_rate(surface: SurfaceData) -> bool:
    """Whether FX quotes came with their forwards and rates. Their spot is then a term of the quotes, and is exact."""
    if surface.carry_errors is None or not surface.quoting.delta_conventions:
        return False
    stds = np.linalg.norm(surface.carry_errors.at(surface.coverage.expiries), axis=2)
    return bool((stds < GIVEN_STD).all())


def _carry(surface: SurfaceData) -> Columns:
    curves, years = surface.curves, surface.coverage.expiries
    forward, rate = curves.forward(years), -curves.log_discount_at(years) / years
    forward_std = rate_std = np.full(len(years), np.nan)
    if surface.carry_errors is not None:
        of_forward, of_discount = (np.linalg.norm(loadings, axis=1) for loadings in surface.carry_errors.at(years))
        forward_std, rate_std = forward * of_forward, of_discount / years
    spot = curves.spot if has_given_foreign_rate(surface) else curves.spot * np.exp(-curves.spot_gap)
    paid = (curves.dividend_times <= years[:, None]) @ curves.dividend_values
    has_no_borrow = curves.on_futures or surface.quoting.is_rate_like
    return {
        "expiry": _moments(surface.timeline, years),
        "years": years,
        "forward": surface.quoting.undisplaced(forward),
        "forward_std": forward_std,
        "rate": rate,
        "rate_std": rate_std,
        "borrow": np.full(len(years), np.nan) if has_no_borrow else rate - np.log(forward / (spot - paid)) / years,
    }


def _windows(timeline: Timeline, kind: type[Dividend | Event], items: Sequence[Dividend | Event]) -> Columns:
    columns = {
        field.name: np.array([getattr(one, field.name) for one in items], bool if field.name == "declared" else float)
        for field in fields(kind)
    }
    return columns | {end: _moments(timeline, columns[end]) for end in ("earliest", "latest")}


def _dividends(surface: SurfaceData) -> Columns:
    return _windows(surface.timeline, Dividend, surface.dividends)


def _events(surface: SurfaceData) -> Columns:
    return _windows(surface.timeline, Event, surface.events)


# As plain columns, since a batch would spend a tenth of its time on making frames.
TABLES = {"carry": _carry, "dividends": _dividends, "events": _events}


def carry_table(surface: SurfaceData) -> pd.DataFrame:
    return pd.DataFrame(_carry(surface))


def dividend_table(surface: SurfaceData) -> pd.DataFrame:
    return pd.DataFrame(_dividends(surface))


def event_table(surface: SurfaceData) -> pd.DataFrame:
    return pd.DataFrame(_events(surface))
