"""A surface's numbers as a reader sees them: strikes, forwards, expiries and bands."""

import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from volweave.numerics.arrays import Floats
from volweave.report.tables import term_structure
from volweave.surface.data import SurfaceData
from volweave.surface.delta import moneyness_at_delta
from volweave.surface.total_variance import on_grid

Z95 = NormalDist().inv_cdf(0.975)
PRICE_DIGITS, VOL_DIGITS = 8, 5
FARTHEST_TOTAL_VOLS, FARTHEST_MONEYNESS = 20.0, 50.0
WIDE_BAND = 0.05  # of the vol, on either side; a wider band is worth a warning


def strike_at(surface: SurfaceData, k: Floats, years: Floats) -> Floats:
    """In the user's units, and without the rounding error of a shift, so that a round strike is drawn as one."""
    return surface.quoting.undisplaced(surface.curves.forward(years) * np.exp(k))


def _reach(surface: SurfaceData, times: Floats) -> Floats:
    """The farthest k at which a delta is drawn. On a smile with arbitrage, it may lie absurdly far out."""
    total_vol = np.sqrt(surface.variance(np.zeros(len(times)), times))[:, None]
    return np.minimum(total_vol * (total_vol / 2 + FARTHEST_TOTAL_VOLS), FARTHEST_MONEYNESS)


def at_deltas(surface: SurfaceData, deltas: ArrayLike, times: Floats) -> Floats:
    """The k of each call delta, with a row for each time."""
    k = on_grid(partial(moneyness_at_delta, surface.variance), np.array(deltas), times)
    reach = _reach(surface, times)
    return np.where(np.abs(k) < reach, k, np.where(np.array(deltas) > 0.5, -reach, reach))


def smile_terms(surface: SurfaceData, times: Floats) -> pd.DataFrame:
    """The ATM vol, and the 25-delta risk reversal and butterfly where those deltas exist, in percent."""
    table = 100 * term_structure(surface, times, 0.25)[["atm", "risk_reversal", "butterfly"]]
    is_lost = (np.abs(at_deltas(surface, [0.75, 0.25], times)) >= _reach(surface, times)).any(axis=1)
    table.loc[is_lost, ["risk_reversal", "butterfly"]] = np.nan
    return table


def spans(surface: SurfaceData, tail: float, times: Floats) -> Floats:
    """For each time, the k of the put and of the call with this delta, kept on their own sides of the forward."""
    put, call = at_deltas(surface, [1 - tail, tail], times).T
    least = np.sqrt(surface.variance(np.zeros(len(times)), times)) / 4
    return np.c_[np.minimum(put, -least), np.maximum(call, least)]


def vol_and_band(surface: SurfaceData, k: Floats, years: Floats) -> tuple[Floats, Floats, Floats]:
    """The vol and the ends of its 95% band, in percent."""
    vol, width = 100 * surface.vol(k, years), np.exp(Z95 * surface.band(k, years))
    return vol, vol / width, vol * width


class TypicalBand(NamedTuple):
    """Over the quoted expiries, between the 25-delta strikes. Widths are of either side of the 95% band, in percent."""

    vol: float  # these two are medians
    width: float
    widest: float

    @property
    def is_wide(self) -> bool:
        return self.width > WIDE_BAND * self.vol


def typical_band(surface: SurfaceData) -> TypicalBand:
    times = surface.coverage.expiries
    k = at_deltas(surface, [0.75, 0.5, 0.25], times)
    vols = 100 * on_grid(surface.vol, k, times)
    widths = Z95 * vols * on_grid(surface.band, k, times)
    return TypicalBand(float(np.median(vols)), float(np.median(widths)), float(widths.max()))


def rounded(values: ArrayLike, digits: int = VOL_DIGITS) -> list[float | None]:
    """To so many significant digits, which keeps the page small. JSON has no NaN."""
    return [float(f"{x:.{digits}g}") if math.isfinite(x) else None for x in np.asarray(values, dtype=float).tolist()]


def floored(share: ArrayLike, decimals: int) -> Floats:
    """In percent, and never rounded up to a hundred."""
    return np.floor(np.asarray(share, dtype=float) * 10 ** (decimals + 2) + 1e-9) / 10**decimals


def price_decimals(prices: ArrayLike) -> int:
    """Enough for cents, and for six digits of the largest, less the zeros that all of them end in."""
    prices = np.asarray(prices, dtype=float)
    most = int(np.clip(5 - np.floor(np.log10(np.abs(prices).max() or 1)), 2, 12))
    shown = prices.round(most)
    return next((fewer for fewer in range(2, most) if (prices.round(fewer) == shown).all()), most)


def tenor(years: float) -> str:
    for unit, per_year, limit in (("min", 525600, 60), ("h", 8760, 24), ("d", 365, 365)):
        if years * per_year < limit - 0.5:
            return f"{years * per_year:.0f}{unit}"
    return f"{round(years, 1):g}y"


def expiry_labels(surface: SurfaceData, times: Floats) -> list[str]:
    is_dated = surface.timeline.as_of is not None
    tenors = [f" ({tenor(years)})" if is_dated or years < 0.99 else "" for years in times]
    return [surface.timeline.label(years) + suffix for years, suffix in zip(times, tenors, strict=True)]


def day_labels(surface: SurfaceData, times: Floats) -> list[str]:
    """For times between the expiries, whose hour means nothing after the first days."""
    labels = expiry_labels(surface, times)
    if surface.timeline.as_of is None:
        return labels
    pairs = zip(labels, times, strict=True)
    return [label if years < 3 / 365 else f"{label.split()[0]} ({tenor(years)})" for label, years in pairs]


def time_span(surface: SurfaceData, count: int) -> Floats:
    first, last = surface.coverage.expiries[[0, -1]]
    return np.geomspace(first, last, count) if last > first else np.geomspace(first / 2, last * 1.5, count)


def padded(*values: ArrayLike, share: float = 0.06, least: float = 0.0) -> list[float]:
    """An axis range that holds all these values, with a margin of `share` of their span and at least `least`."""
    joined = np.concatenate([np.ravel(part) for part in values])
    finite = joined[np.isfinite(joined)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = max(share * (high - low), least) or 1.0
    return [float(low - margin), float(high + margin)]
