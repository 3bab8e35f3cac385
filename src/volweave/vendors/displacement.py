"""Strikes and forwards at or below zero, moved up by the option `shift` to where a lognormal vol describes them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Floats
from volweave.quotes.chain import Quotes

RATE_AS_DECIMAL, RATE_IN_PERCENT = 0.2, 15.0  # strikes typically under these may be interest rates
LOWEST_LEVEL, HIGHEST_LEVEL = 1e-12, 1e15  # of a spot or a forward, once displaced


def shift_advice(lowest: float, displacement: float) -> str:
    """What to do about a strike, a forward or a spot that is too low."""
    if displacement:
        return f"The shift {displacement:g} does not lift it above zero. Pass a shift= well over {abs(lowest):g}"
    return (
        f"A lognormal vol needs it above zero. Pass a shift= well over {abs(lowest):g}, which is added to every "
        "strike and forward, with prices, normal vols, or Black vols at that shift"
    )


def typical_strike(quotes: Quotes) -> float:
    strikes = np.abs(quotes.strike[np.isfinite(quotes.strike)])
    return float(np.median(strikes)) if len(strikes) else np.nan


def check_forwards(quotes: Quotes, displacement: float) -> None:
    if (is_huge := np.abs(quotes.forward) > HIGHEST_LEVEL).any():
        at = int(is_huge.argmax())
        quotes.refuse(at, f"forward is {quotes.forward[at]:g}. Give a price under {HIGHEST_LEVEL:g}.")
    if (quotes.forward + displacement < LOWEST_LEVEL).any():
        at = int(np.nanargmin(quotes.forward))
        lowest = quotes.forward[at]
        quotes.refuse(at, f"forward is {lowest:g}. {shift_advice(lowest, displacement)}.")


def _check_strikes(quotes: Quotes, displacement: float) -> None:
    """Among the strikes of a stock or an index, a zero stands for a missing value."""
    if not (is_low := quotes.strike + displacement <= 0).any():
        return
    in_prices = quotes.are_prices
    values = (quotes.bid, quotes.ask, quotes.price) if in_prices else (quotes.bid_vol, quotes.vol, quotes.ask_vol)
    is_option = (np.fmax.reduce(values) > 0) & (np.isfinite(quotes.sign) | (not in_prices))
    is_meant = (quotes.strike < 0) | (typical_strike(quotes) < RATE_IN_PERCENT)
    if (is_faulty := is_low & is_option & is_meant & np.isfinite(quotes.strike)).any():
        at = np.where(is_faulty, quotes.strike, np.inf).argmin()
        lowest = quotes.strike[at]
        advice = shift_advice(lowest, displacement)
        quotes.refuse(at, f"the strike is {lowest:g}. {advice}; or remove the row if it is a mistake.")


def stated_forwards(quotes: Quotes, default: Floats | float | None, need: str) -> Floats:
    """Each quote's forward, which any row of its expiry may state. `need` says what cannot do without it."""
    forward = pd.Series(quotes.forward).groupby(quotes.expiry, dropna=False).transform("median").to_numpy()
    if default is not None and np.isnan(forward).all():
        return np.full(len(quotes), default)
    if (is_missing := np.isnan(forward) & (quotes.expiry > 0)).any():
        fault = f"its expiry has no forward, which {need}. Pass forward=, or fill a forward column."
        quotes.refuse(is_missing.argmax(), fault)
    return forward


def _has_call_and_put(quotes: Quotes) -> bool:
    kinds = pd.Series(quotes.sign).where(np.isfinite(quotes.mid)).groupby([quotes.expiry, quotes.strike]).nunique()
    return bool((kinds > 1).any())


def displaced(quotes: Quotes, displacement: float, default: Floats | float | None) -> Quotes:
    """Parity gives the same forward at any displacement, but a displaced spot does not grow at the rate of interest."""
    _check_strikes(quotes, displacement)
    if not displacement:
        return quotes
    forward = quotes.forward
    if not _has_call_and_put(quotes):
        forward = stated_forwards(quotes, default, "a shift needs unless calls and puts share strikes")
    return replace(quotes, strike=quotes.strike + displacement, forward=forward + displacement)


def check_decimal_rates(quotes: Quotes, levels: Floats, what: str) -> None:
    """A basis point is 0.0001, which holds only beside rates that are decimals."""
    known = np.abs(levels[np.isfinite(levels)])
    if len(known) and np.median(known) >= RATE_AS_DECIMAL:
        raise InputError(
            f"{quotes.file[0]} has {what}, so its strikes and forwards must be decimal rates, but they are near "
            f"{np.median(known):g} in size. If they are in percent, pass strike_scale=0.01, and give forward= and "
            "shift= as decimals. Otherwise give strikes, and vols in their unit."
        )
