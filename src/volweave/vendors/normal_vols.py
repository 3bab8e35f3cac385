"""Normal (Bachelier) vols: into the lognormal vols of the same prices, and never taken for lognormal ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.formulas.bachelier import black_from_normal
from volweave.numerics.arrays import Floats
from volweave.quotes.chain import Quotes
from volweave.quotes.screening import LOWEST_VOL
from volweave.vendors.displacement import RATE_AS_DECIMAL, RATE_IN_PERCENT, typical_strike

HIGHEST_NORMAL_VOL = 0.03
HIGHEST_IN_PERCENT = 2.0  # a normal vol, in percent
WIDEST_SMILE = 12.0  # total vols from the lowest strike to the highest
HIGHEST_RELATIVE_VOL = 3.0  # a typical normal vol over the displaced forward, beyond which its unit is wrong
FARTHEST_TYPICAL_STRIKE = 20.0  # total vols from the forward, likewise
NORMAL_ADVICE = "If they are normal vols, pass vol_type='normal'"


def _level(quotes: Quotes) -> Floats:
    """The highest of each live quote's vols."""
    sides = np.array([quotes.bid_vol, quotes.vol, quotes.ask_vol])
    vol = np.fmax.reduce(np.where(np.isinf(sides), np.nan, sides))
    is_live = (vol > 0) & (quotes.strike > 0) & (quotes.expiry > 0) & np.isfinite(vol + quotes.strike + quotes.expiry)
    return np.where(is_live, vol, np.nan)


def check_lognormal(quotes: Quotes, displacement: float, notes: list[str]) -> None:
    """Vols of a few percent at most are normal ones if the strikes are rates, or lie too far apart for them."""
    vol = _level(quotes)
    if not (is_live := np.isfinite(vol)).any():
        return
    typical, strike = np.median(vol[is_live]), typical_strike(quotes)
    are_rates = strike < RATE_AS_DECIMAL or (displacement > 0 and strike < RATE_IN_PERCENT)
    if typical < HIGHEST_NORMAL_VOL:
        smiles = pd.Series(np.log(quotes.strike[is_live])).groupby(quotes.expiry[is_live])
        spans = smiles.max() - smiles.min()
        is_wide = np.median(spans / np.sqrt(spans.index)) > WIDEST_SMILE * typical
        if are_rates or displacement or (is_wide and strike < RATE_IN_PERCENT):
            raise InputError(
                f"{quotes.file[0]} has vols near {typical:.2%} at strikes near {strike - displacement:.4g}, as a "
                f"rate's normal vols are. {NORMAL_ADVICE}. If they are lognormal, pass vol_type='lognormal'."
            )
    if are_rates:
        notes.append("The strikes may be rates. Their vols are taken as lognormal, not as normal vols in percent.")


def check_type_is_plain(place: str, vols: Floats, strikes: Floats) -> None:
    """Of a table laid out for rates, with bare numbers for vols. There, 0.65 is as likely to be 65 bp as 65%."""
    vols = vols[(vols > 0) & np.isfinite(vols)]
    if not len(vols) or (strikes >= RATE_IN_PERCENT).any():
        return
    if HIGHEST_NORMAL_VOL <= (typical := np.median(vols)) <= HIGHEST_IN_PERCENT:
        raise InputError(
            f"{place} is laid out as rates are, and its vols near {typical:.3g} could be lognormal ones, or normal "
            f"ones in percent. {NORMAL_ADVICE}, with vol_unit='percent' if the rates are decimals. If they are "
            "lognormal, pass vol_type='lognormal'."
        )


def _check_unit(quotes: Quotes, vol: Floats, displacement: float) -> None:
    typical, place = np.nanmedian(vol), quotes.file[0]
    if typical < LOWEST_VOL * displacement:
        raise InputError(
            f"{place} has normal vols near {typical:.4g}, which are Black vols under {LOWEST_VOL:.1%} at the shift "
            f"{displacement:g}. Pass a smaller shift=, in the unit of the strikes."
        )
    if np.nanmedian(vol / np.fmax(quotes.forward, quotes.strike)) > HIGHEST_RELATIVE_VOL:
        raise InputError(
            f"{place} has normal vols near {typical:.4g}, which is too large for strikes near "
            f"{typical_strike(quotes) - displacement:.4g}. Pass vol_unit='bp' or vol_unit='percent' or, if they are in "
            "the unit of the strikes, a larger shift=."
        )
    distance = np.nanmedian(np.abs(quotes.strike - quotes.forward) / (vol * np.sqrt(np.abs(quotes.expiry))))
    if distance > FARTHEST_TYPICAL_STRIKE:
        raise InputError(
            f"{place} has normal vols near {typical:.4g}, which puts its strikes {distance:.0f} standard deviations "
            "from the forward. Give vols, strikes and forwards in one unit. For strikes in percent, pass "
            "strike_scale=0.01, and give forward= and shift= as decimals."
        )


def as_lognormal(quotes: Quotes, displacement: float) -> Quotes:
    """Of displaced quotes with forwards. Each vol becomes the one at which Black's formula gives the same price."""
    level = _level(quotes)
    if np.isfinite(level).any():
        _check_unit(quotes, level, displacement)
    converted = {}
    for name in ("bid_vol", "vol", "ask_vol"):
        normal = getattr(quotes, name)
        (rows,) = np.nonzero(np.isfinite(level) & np.isfinite(normal) & (normal > 1e-12 * quotes.forward))
        forward, root = quotes.forward[rows], np.sqrt(quotes.expiry[rows])
        converted[name] = np.full(len(quotes), np.nan)
        total_vol = black_from_normal(np.log(quotes.strike[rows] / forward), normal[rows] * root / forward)
        converted[name][rows] = total_vol / root
        if np.isnan(total_vol).any():
            at = rows[np.isnan(total_vol).argmax()]
            quotes.refuse(
                at,
                f"at the normal vol {normal[at]:g}, this option is worth more than it can be if the underlying stays "
                f"above {0 - displacement:g}. Pass a larger shift=, or correct the vol.",
            )
    return replace(quotes, **converted)
