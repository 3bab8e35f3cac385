"""The two tables of a surface's page: one by expiry, and one of the quotes that deserve a look."""

import numpy as np
import pandas as pd

from volweave.fitting.diagnostics import POOR_SHARE
from volweave.numerics.arrays import Floats
from volweave.report.listing import Listing, numbers, texts
from volweave.report.marks import LONGEST_EXPIRY, SET_ASIDE, TWIN_MISSED, targets
from volweave.report.scales import Z95, expiry_labels, floored, price_decimals, smile_terms
from volweave.surface.data import SurfaceData
from volweave.surface.delta import at_the_money


def by_expiry(surface: SurfaceData, quotes: pd.DataFrame | None, times: Floats) -> Listing:
    table, forward = smile_terms(surface, times), surface.forward(times)
    atm_k = at_the_money(surface, times)
    columns = [
        texts("Expiry", expiry_labels(surface, times), order=times),
        numbers("Forward", forward, price_decimals(forward)),
        numbers("Rate, %", -100 * surface.curves.log_discount_at(times) / times, 2),
        numbers("ATM vol, %", table.atm, 2),
        numbers("95% band, ±", Z95 * table.atm * surface.band(atm_k, times), 2),
        numbers("Risk reversal", table.risk_reversal, 2),
        numbers("Butterfly", table.butterfly, 2),
    ]
    if surface.quoting.in_normal_vols:
        columns.insert(4, numbers("ATM normal vol, bp", 1e4 * surface.normal_vol(atm_k, times), 1))
    levels = None
    if quotes is not None:
        counts = {
            "Used": quotes.used,
            "Missed": quotes.used & (quotes.mark != ""),
            "Set aside": quotes.mark == SET_ASIDE,
        }
        share = quotes[quotes.is_judged].groupby("expiry").is_met.mean().reindex(times)
        totals = pd.DataFrame(counts).groupby(quotes.expiry).sum().reindex(times, fill_value=0)
        columns += [numbers("Inside, %", floored(share, 1), 1), *(numbers(name, totals[name], 0) for name in counts)]
        levels = np.select([share < POOR_SHARE, totals["Used"] == 0], ["bad", "doubtful"], "good").tolist()
    return Listing(columns, targets=[[place] for place in range(len(times))], levels=levels)


def doubtful_quotes(surface: SurfaceData, quotes: pd.DataFrame, times: Floats) -> Listing:
    """Stale quotes and misses first, the largest at the top. Then the other reasons, from the rarest."""
    quotes = quotes[quotes.mark != ""]
    quotes = quotes.assign(why=quotes.reason.where(quotes.mark == SET_ASIDE, quotes.mark.str.lower()))
    rank = np.select([quotes.is_stale, quotes.used, quotes.mark == TWIN_MISSED], [0, 1, 2], 3)
    rarity = quotes.groupby("why").why.transform("size") * (rank == 3)
    quotes = quotes.iloc[np.lexsort((-quotes.miss.abs().fillna(0), rarity, rank, ~quotes.is_placed))]
    dates = {years: surface.timeline.label(years) for years in quotes.expiry.unique() if abs(years) < LONGEST_EXPIRY}
    columns = [
        texts("Expiry", map(dates.get, quotes.expiry), order=quotes.expiry),
        numbers("Strike", quotes.strike),
        texts("Kind", quotes.kind),
        texts("Why", quotes.why),
        *(numbers(name.capitalize(), quotes[name], digits=6) for name in ("bid", "ask", "price")),
        *(numbers(f"{name.capitalize()} vol, %", quotes[f"{name}_vol"], 2) for name in ("bid", "ask")),
        numbers("Vol, %", quotes.vol.where(quotes.bid_vol.isna() & quotes.ask_vol.isna()), 2),
        numbers("Fit, %", quotes.fitted_vol, 2),
        numbers("Miss, vol points", quotes.miss, 3),
        texts("File", quotes.source if quotes.source.nunique() > 1 else []),
        numbers("Row", quotes.row),
    ]
    return Listing(columns, filter="Why", targets=targets(quotes, times))
