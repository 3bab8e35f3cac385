"""Which quotes the page draws attention to. Every figure and table takes its marks from here."""

import numpy as np
import pandas as pd

from volweave.fitting.diagnostics import POOR_RMSE, UNPRICED, judged
from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.quotes.ledger import STALE, Reason
from volweave.report.listing import Target
from volweave.report.scales import PRICE_DIGITS, rounded
from volweave.report.tables import quote_table

MISSED = "Outside bid-ask"
FAR = "Over a point off"  # a miss of a quote that has no spread
SET_ASIDE = "Set aside"
TWIN_MISSED = "Twin outside bid-ask"  # the option that was not fitted at a strike
LONGEST_EXPIRY = 100.0  # years; a later one is a typing error, and has no date
_VOLS = ["bid_vol", "vol", "ask_vol", "fitted_vol"]


def marked_quotes(fit: Fit) -> pd.DataFrame | None:
    """The table of quotes, with vols in percent, and without the twins that the surface prices inside their spreads.

    `mark` is empty for a quote that was fitted and met. `level` is the vol at which a quote is drawn, and `miss` is
    how far the fit lies beyond its spread, or from its one vol. A loaded surface has no quotes.
    """
    if fit.market is None:
        return None
    market, table = fit.market, quote_table(fit).reset_index(drop=True)
    ledger, vols, fitted = market.ledger, market.all_vols, table.fitted_vol.to_numpy()
    is_outside, is_twin = ~table.inside.to_numpy(bool, na_value=True), ledger.has(Reason.TWIN)
    is_bare = np.isnan(vols.bid) & np.isnan(vols.ask)
    miss = fitted - np.where(is_bare, vols.mid, np.fmin(np.fmax(fitted, vols.bid), vols.ask))
    is_far = is_bare & (np.abs(miss) - vols.tick > POOR_RMSE)
    marks = {TWIN_MISSED: is_twin & is_outside, SET_ASIDE: ~ledger.in_use, MISSED: is_outside, FAR: is_far}
    table[_VOLS] *= 100
    table = table.assign(
        strike=fit.surface.quoting.undisplaced(market.chain.table.strike),
        mark=np.select(list(marks.values()), list(marks), ""),
        level=100 * vols.level,
        miss=100 * miss,
        half_spread=100 * vols.half_spread,
        is_placed=np.isfinite(vols.k) & (table.expiry < LONGEST_EXPIRY),
        is_outside=is_outside,
        is_stale=ledger.has(*STALE),
        is_judged=judged(market),
        is_met=~is_outside & ~ledger.has(*UNPRICED),
    )
    return table[~is_twin | is_outside]


def page_expiries(fit: Fit, quotes: pd.DataFrame | None) -> Floats:
    """Those that were fitted, and those whose quotes were all set aside."""
    fitted = fit.surface.coverage.expiries
    return fitted if quotes is None else np.union1d(fitted, quotes.expiry[quotes.is_placed])


def targets(quotes: pd.DataFrame, expiries: Floats) -> list[Target | None]:
    """Where each quote is among the smiles of these expiries, if it is on one."""
    places = np.searchsorted(expiries, quotes.expiry).tolist()
    rows = zip(places, rounded(quotes.strike, PRICE_DIGITS), rounded(quotes.level), quotes.is_placed, strict=True)
    return [[place, strike, level] if is_placed else None for place, strike, level, is_placed in rows]
