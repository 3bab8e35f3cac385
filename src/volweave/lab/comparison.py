"""Every method on one chain (section 6 of the paper), judged on quotes that none of them saw."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from volweave.api.queries import fit_of
from volweave.api.reading import as_chain
from volweave.api.surface import Surface
from volweave.errors import InputError, needs_extra
from volweave.fitting.pipeline import fit_surface
from volweave.lab.measures import butterflies, total_variances
from volweave.market.market import Market, imply_market
from volweave.market.observations import Observations
from volweave.models.dense import MOST_QUOTES, evenly
from volweave.models.estimate import Problem
from volweave.models.methods import METHODS, Method, estimator
from volweave.models.paper.settings import PaperSettings
from volweave.numerics.arrays import Floats
from volweave.numerics.threads import one_thread
from volweave.quotes.ledger import Reason
from volweave.report.summary import headline
from volweave.storage.atomic import write_text
from volweave.storage.shape_file import default_shape
from volweave.vendors.options import ReadOptions, shows_options

PAPER_EXPIRIES, PAPER_MONEYNESS = (0.04, 1.0), (0.72, 1.45)  # the ranges of its Table 6, in years and K/S
FEWEST_QUOTES = 10


@dataclass(frozen=True, eq=False)
class Comparison:
    """`table` has a row for each method, with errors in vol points. `data` describes the quotes, as Table 6 does."""

    table: pd.DataFrame
    data: pd.DataFrame
    surfaces: dict[str, Surface]
    shown: pd.DataFrame  # the expiry, strike and vols of each quote that the methods saw
    held_out: pd.DataFrame  # and of each that they were judged on

    @property
    def errors(self) -> pd.DataFrame:
        """Each method's vol less each held-out quote's, in vol points."""
        return self._errors(self.held_out)

    def _errors(self, quotes: pd.DataFrame) -> pd.DataFrame:
        place = {"log_moneyness": quotes.log_moneyness, "expiry": quotes.expiry}
        return pd.DataFrame({name: 100 * (one.vol(**place) - quotes.vol) for name, one in self.surfaces.items()})

    def _butterflies(self, method: str, strikes: Floats, years: float) -> Floats:
        return butterflies(self.surfaces[method], strikes, np.array([years])).butterfly.to_numpy()

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the verdict, the tables, and the paper's Figures 9 to 11, as one page."""
        with needs_extra("plot"):
            from volweave.report.comparison import comparison_page
        quotes = pd.concat(
            [self.shown.assign(is_held_out=False), self.held_out.assign(is_held_out=True)], ignore_index=True
        )
        fits = {name: fit_of(surface) for name, surface in self.surfaces.items()}
        title = f"Methods compared: {headline(next(iter(fits.values())))}"
        surfaces, quotes = {name: fit.surface for name, fit in fits.items()}, quotes.join(self._errors(quotes))
        write_text(path, comparison_page(title, self.table, self.data, surfaces, quotes, self._butterflies))


def _frame(market: Market, quotes: Observations) -> pd.DataFrame:
    place = {
        "expiry": quotes.expiry,
        "strike": market.chain.quoting.undisplaced(market.chain.table.strike[quotes.rows]),
    }
    return pd.DataFrame(
        place | {"vol": quotes.vol, "bid_vol": quotes.low, "ask_vol": quotes.high, "log_moneyness": quotes.k}
    )


def _split(market: Market, most_quotes: int, most_expiries: int) -> tuple[Observations, Observations]:
    """The quotes to show, within the paper's ranges if the chain is too large, and those to hold out."""
    quotes = market.observations.with_vol
    moneyness = market.chain.table.strike[quotes.rows] / market.curves.spot
    is_kept = np.ones(len(quotes), bool)
    for values, (low, high) in ((quotes.expiry, PAPER_EXPIRIES), (moneyness, PAPER_MONEYNESS)):
        is_within = is_kept & (values >= low) & (values <= high)
        if is_within.sum() > most_quotes:
            is_kept = is_within
    listed = np.unique(quotes.expiry[is_kept])
    chosen = listed[np.linspace(0, len(listed) - 1, most_expiries).round().astype(int)]
    quotes = quotes.take(is_kept & np.isin(quotes.expiry, chosen))
    if len(quotes) < FEWEST_QUOTES:
        raise InputError(f"Only {len(quotes)} quotes are usable. A comparison needs {FEWEST_QUOTES}, to hold some out.")
    is_shown = evenly(quotes, most_quotes) if len(quotes) > 1.25 * most_quotes else np.arange(len(quotes)) % 5 != 2
    return quotes.take(is_shown), quotes.take(~is_shown)


def _describe(shown: pd.DataFrame, held_out: int, spot: float) -> pd.DataFrame:
    moneyness = shown.strike / spot
    classes = {
        "In the money (K/S < 0.95)": moneyness < 0.95,
        "At the money": moneyness.between(0.95, 1.05),
        "Out of the money (K/S > 1.05)": moneyness > 1.05,
    }
    rows = {
        "Quotes shown": f"{len(shown)}",
        "Quotes held out": f"{held_out}",
        "Expiries": f"{shown.expiry.nunique()}",
        "Spot": f"{spot:.6g}",
        "Range of expiry": f"{shown.expiry.min():.3g} to {shown.expiry.max():.3g} years",
        "Range of strike": f"{shown.strike.min():.6g} to {shown.strike.max():.6g}",
        "Range of vol": f"{shown.vol.min():.1%} to {shown.vol.max():.1%}",
        **{name: f"{chosen.sum()} ({chosen.mean():.1%})" for name, chosen in classes.items()},
    }
    return pd.DataFrame(rows.items(), columns=["statistic", "value"])


def _judge(surface: Surface, market: Market, shown: Observations, held_out: Observations) -> dict[str, object]:
    fitted, predicted = (surface.vol(log_moneyness=quotes.k, expiry=quotes.expiry) for quotes in (shown, held_out))
    miss, has_spread = 100 * (predicted - held_out.vol), np.isfinite(held_out.low + held_out.high)
    expiries, lowest, highest = shown.coverage.expiries, shown.coverage.lowest, shown.coverage.highest
    spans = [
        surface.strike(log_moneyness=np.log(np.linspace(np.exp(low), np.exp(high), 100)), expiry=t)
        for t, low, high in zip(expiries, lowest, highest, strict=True)
    ]
    spreads = pd.concat(
        butterflies(surface, strikes, np.array([t])) for strikes, t in zip(spans, expiries, strict=True)
    )
    variances = total_variances(surface, np.linspace(np.median(lowest), np.median(highest), 100), expiries)
    is_inside = market.vols.take(held_out.rows).admit(predicted)[has_spread]
    check = surface.check_arbitrage()
    return {
        "held_out_mae": np.abs(miss).mean(),
        "held_out_rmse": np.sqrt((miss**2).mean()),
        "held_out_inside": is_inside.mean() if len(is_inside) else np.nan,
        "shown_rmse": 100 * np.sqrt(((fitted - shown.vol) ** 2).mean()),
        "butterfly_rate": spreads.violation.mean(),
        "calendar_rate": variances.violation.mean(),
        "arbitrage": "none, proved" if check.proved else "none found" if check else "found",
    }


@shows_options
def compare(
    source: object,
    *,
    methods: Sequence[Method] = METHODS,
    quotes: int = 500,
    expiries: int = 12,
    on_done: Callable[[], None] = lambda: None,
    **options: Unpack[ReadOptions],
) -> Comparison:
    """Fit each method to about `quotes` quotes on at most `expiries` expiries, and score it on the others there.

    A chain too small to thin has every fifth quote held out.
    """
    if not (FEWEST_QUOTES <= quotes <= MOST_QUOTES and expiries >= 1 and methods):
        raise InputError(
            f"quotes is {quotes} and expiries {expiries}. "
            f"Give {FEWEST_QUOTES} to {MOST_QUOTES} quotes, an expiry and a method."
        )
    for method in methods:
        estimator(method)  # so that no import is timed
    chain = as_chain(source, options)
    shape = default_shape().for_name(chain.underlying)
    market = imply_market(chain, shape.carry)
    shown, held_out = _split(market, quotes, expiries)
    thinned = market.set_aside(np.setdiff1d(market.observations.rows, shown.rows), Reason.THINNED)
    problem = Problem(thinned, None, None, PaperSettings(), shape)
    surfaces: dict[str, Surface] = {}
    rows = []
    for method in methods:
        with one_thread():
            # The first call of a compiled loop loads it, which would be charged to whichever method came first.
            for _ in range(2 if method == "mtgp" else 1):
                start = time.perf_counter()
                surfaces[method] = Surface(
                    fit_surface(problem, method, arbitrage_free=method == "mtgp", calendar_order=not chain.on_futures)
                )
                seconds = time.perf_counter() - start
            rows.append({"method": method, **_judge(surfaces[method], market, shown, held_out), "seconds": seconds})
        on_done()
    seen, unseen = _frame(market, shown), _frame(market, held_out)
    return Comparison(
        pd.DataFrame(rows), _describe(seen, len(held_out), surfaces[methods[0]].spot), surfaces, seen, unseen
    )
