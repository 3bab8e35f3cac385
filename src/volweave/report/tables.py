"""A fit's quotes and its term structure, as data frames."""

import numpy as np
import pandas as pd

from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.surface.data import SurfaceData
from volweave.surface.delta import at_the_money, market_strangle_vol, moneyness_as_quoted

TYPICAL_NOISE = 0.25  # of a mid, in half-spreads


def quote_table(fit: Fit) -> pd.DataFrame:
    if fit.market is None:
        numbers = ["expiry", "strike", "log_moneyness", "bid_vol", "vol", "ask_vol", "fitted_vol", "fitted_std"]
        numbers += ["loo_vol", "loo_std"]
        types = dict.fromkeys(numbers, "float") | {"used": "bool", "reason": "str", "inside": "boolean"}
        return pd.DataFrame(columns=list(types)).astype(types)
    market, surface = fit.market, fit.surface
    vols, years = market.all_vols, np.where(market.chain.table.expiry > 0, market.chain.table.expiry, np.nan)
    is_placed = np.isfinite(vols.k)
    vol, log_vol_std = np.full((2, len(years)), np.nan)
    points = vols.k[is_placed], years[is_placed]
    vol[is_placed], log_vol_std[is_placed] = surface.vol(*points), surface.band(*points)
    has_no_side = np.isnan(np.fmax(vols.bid, vols.ask) + vol)
    # A quote that was not fitted is predicted by the fit itself.
    loo_vol, loo_std = vol.copy(), np.hypot(vol * log_vol_std, TYPICAL_NOISE * vols.half_spread)
    if fit.left_out is None:
        loo_vol[market.ledger.in_use] = loo_std[market.ledger.in_use] = np.nan
    else:
        loo_vol[fit.left_out.rows], loo_std[fit.left_out.rows] = fit.left_out.vol, fit.left_out.std
    table = market.chain.to_frame(market.ledger).assign(
        bid_vol=vols.bid,
        vol=vols.mid,
        ask_vol=vols.ask,
        forward=surface.forward(years),
        discount=surface.curves.discount(years),
        log_moneyness=vols.k,
        fitted_vol=vol,
        fitted_std=vol * log_vol_std,
        loo_vol=loo_vol,
        loo_std=loo_std,
        inside=pd.arrays.BooleanArray(vols.admit(vol), has_no_side),
    )
    if surface.quoting.in_normal_vols:
        table["normal_vol"] = surface.normal_vol(vols.k, years, vols.mid)
        table["fitted_normal_vol"] = surface.normal_vol(vols.k, years, vol)
    return table


def term_structure(surface: SurfaceData, years: Floats, delta: float) -> pd.DataFrame:
    """In the surface's own conventions. NaN where no strike has the delta."""

    def vol_at(signed_delta: float) -> Floats:
        k = moneyness_as_quoted(surface, np.full(len(years), signed_delta), years)
        return np.where(np.isnan(k), np.nan, surface.vol(np.nan_to_num(k), years))

    atm, call, put = surface.vol(at_the_money(surface, years), years), vol_at(delta), vol_at(-delta)
    columns = {"expiry": years, "forward": surface.forward(years), "atm": atm}
    columns |= {"risk_reversal": call - put, "butterfly": (call + put) / 2 - atm}
    if any(one.strangle == "market" for one in surface.quoting.delta_conventions):
        columns["market_strangle"] = market_strangle_vol(surface, delta, years, (call + put) / 2) - atm
    return pd.DataFrame(columns)
