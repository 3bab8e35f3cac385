"""Quotes that a lognormal vol cannot describe: normal vols, and strikes at or below zero."""

import re

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.quotes.chain import Quotes

RATE_AS_DECIMAL, RATE_IN_PERCENT = 0.2, 15.0  # strikes typically under these may be interest rates
HIGHEST_NORMAL_VOL = 0.03
WIDEST_SMILE = 12.0  # total vols from the lowest strike to the highest
NORMAL_WORDS = re.compile(r"(?<![a-z])(?<!log[ _-])(?:normal|bachelier|bps?|bpvol|nvol|basis points?)(?![a-z])", re.I)
SHIFT_ADVICE = (
    "A lognormal vol needs a positive strike and forward. Add one amount to every strike and forward, "
    "and give prices or the vols of that shifted underlying"
)
NORMAL_ADVICE = "Normal vols cannot be fitted. Give the options' prices, or their lognormal (Black) vols"


def typical_strike(quotes: Quotes) -> float:
    strikes = np.abs(quotes.strike[np.isfinite(quotes.strike)])
    return float(np.median(strikes)) if len(strikes) else np.nan


def check_strikes(quotes: Quotes, *, in_prices: bool) -> None:
    """Among the strikes of a stock or an index, a zero stands for a missing value."""
    if not (is_low := quotes.strike <= 0).any():
        return
    values = (quotes.bid, quotes.ask, quotes.price) if in_prices else (quotes.bid_vol, quotes.vol, quotes.ask_vol)
    is_option = (np.fmax.reduce(values) > 0) & (np.isfinite(quotes.sign) | (not in_prices))
    is_meant = (quotes.strike < 0) | (typical_strike(quotes) < RATE_IN_PERCENT)
    for at in np.flatnonzero(is_low & is_option & is_meant & np.isfinite(quotes.strike))[:1]:
        raise InputError(
            f"{quotes.file[at]}, row {quotes.row[at]}: the strike is {quotes.strike[at]:g}. {SHIFT_ADVICE}; "
            "or remove the row if it is a mistake."
        )


def check_vols(quotes: Quotes, notes: list[str]) -> None:
    """Vols of a few percent at most are normal ones if the strikes are rates, or lie too far apart for them."""
    vol = np.fmax(quotes.vol, np.fmax(quotes.bid_vol, quotes.ask_vol))
    is_live = (vol > 0) & (quotes.strike > 0) & (quotes.expiry > 0) & np.isfinite(vol + quotes.strike + quotes.expiry)
    if not is_live.any():
        return
    typical, are_rates = np.median(vol[is_live]), typical_strike(quotes) < RATE_AS_DECIMAL
    if typical < HIGHEST_NORMAL_VOL:
        smiles = pd.Series(np.log(quotes.strike[is_live])).groupby(quotes.expiry[is_live])
        spans = smiles.max() - smiles.min()
        is_wide = np.median(spans / np.sqrt(spans.index)) > WIDEST_SMILE * typical
        if are_rates or (is_wide and typical_strike(quotes) < RATE_IN_PERCENT):
            raise InputError(
                f"{quotes.file[0]} has vols near {typical:.2%} at strikes near {typical_strike(quotes):g}, as normal "
                f"vols of a rate are. {NORMAL_ADVICE}. If these are lognormal, pass vol_type='lognormal'."
            )
    if are_rates:
        notes.append("The strikes may be rates. Their vols are taken as lognormal, not as normal vols in percent.")
