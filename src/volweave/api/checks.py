"""Arbitrage in quotes, and in smiles from elsewhere."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from volweave.api.arguments import positive
from volweave.api.reading import as_chain
from volweave.arbitrage.quoted import find_violations
from volweave.arbitrage.verdict import ArbitrageCheck, by_scan
from volweave.fitting.diagnostics import describe_trades
from volweave.market.market import imply_market
from volweave.numerics.arrays import Floats
from volweave.storage.shape_file import default_shape
from volweave.surface.total_variance import Predictor
from volweave.vendors.options import ReadOptions, shows_options


@shows_options
def check_quotes(source: object, *, calendar_order: bool | None = None, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """The vertical, butterfly and calendar arbitrages among a chain's quotes, one trade a row.

    `prices` is "tradable" (selling at the bid, buying at the ask) or "mid". `profit` is per option sold.
    """
    chain = as_chain(source, options)
    market = imply_market(chain, default_shape().carry)
    ordered = not chain.on_futures if calendar_order is None else calendar_order
    trades = [
        {"prices": prices, **asdict(trade)}
        for prices in ("tradable", "mid")
        for trade in describe_trades(
            market, find_violations(market.observations, tradable=prices == "tradable", calendar_order=ordered)
        )
    ]
    return pd.DataFrame(trades, columns=["prices", "kind", "sell", "buy", "profit"])


def check_smiles(vol: Callable[[Floats, Floats], Floats], *, expiries: ArrayLike) -> ArbitrageCheck:
    """Scan any vol(log_moneyness, years) for arbitrage, over the span of these expiries. A scan is no proof."""
    return by_scan(Predictor(vol), np.unique(positive("expiries", expiries)), calendar_order=True)
