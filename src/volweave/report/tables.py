"""Results as tables, and tables as CSV that a spreadsheet will not run."""

import numpy as np
import pandas as pd

from volweave.methods.account import is_inside
from volweave.methods.fitted import Fitted
from volweave.numerics.arrays import Floats
from volweave.spline.closed_forms import moneyness_at_delta

_FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"


def quote_table(fitted: Fitted) -> pd.DataFrame:
    if fitted.market is None:
        numbers = ["expiry", "strike", "log_moneyness", "bid_vol", "vol", "ask_vol", "fitted_vol", "fitted_std"]
        types = dict.fromkeys(numbers, "float") | {"used": "bool", "reason": "str", "inside": "boolean"}
        return pd.DataFrame(columns=list(types)).astype(types)
    quotes, chain = fitted.market.quotes, fitted.market.chain
    is_placed = (quotes.strike > 0) & np.isfinite(quotes.strike * quotes.forward)
    k, vol, relative_sd = np.full((3, len(quotes)), np.nan)
    k[is_placed] = np.log(quotes.strike[is_placed] / quotes.forward[is_placed])
    points = k[is_placed], quotes.expiry[is_placed]
    vol[is_placed], relative_sd[is_placed] = fitted.vol(*points), fitted.band(*points)
    has_no_side = np.isnan(np.fmax(quotes.bid_vol, quotes.ask_vol) + vol)
    inside = pd.arrays.BooleanArray(is_inside(vol, quotes.bid_vol, quotes.ask_vol), has_no_side)
    table = quotes.to_frame(chain.index, fitted.timeline)
    return table.assign(log_moneyness=k, fitted_vol=vol, fitted_std=vol * relative_sd, inside=inside)


def term_structure(fitted: Fitted, years: Floats, delta: float) -> pd.DataFrame:
    def vol_at(signed_delta: float) -> Floats:
        return fitted.vol(moneyness_at_delta(fitted.model, np.full(len(years), signed_delta), years), years)

    atm, call, put = fitted.vol(np.zeros(len(years)), years), vol_at(delta), vol_at(-delta)
    columns = {"forward": fitted.curves.forward(years), "atm": atm, "risk_reversal": call - put}
    return pd.DataFrame({"expiry": years, **columns, "butterfly": (call + put) / 2 - atm})


def to_csv(table: pd.DataFrame) -> str:
    """Text that starts like a formula gets a leading apostrophe."""
    texts = [name for name, kind in table.dtypes.items() if pd.api.types.is_string_dtype(kind)]
    safe = {name: table[name].astype(object).replace(_FORMULA_START, "'", regex=True) for name in texts}
    return table.assign(**safe).to_csv(index=False, float_format="%.10g", lineterminator="\n")
