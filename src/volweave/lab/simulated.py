"""Simulated listed chains, for examples, tests and benchmarks. None of it is market data."""

import numpy as np
import pandas as pd

from volweave.formulas.black import black
from volweave.formulas.heston import Heston
from volweave.numerics.arrays import Floats
from volweave.quotes.venues import DAY, VENUES

INDEX = Heston(kappa=2.5, theta=0.045, vol_of_vol=0.9, rho=-0.7, v0=0.03)
SPOT, RATE, DIVIDEND_YIELD, TICK = 5000.0, 0.04, 0.015, 0.05
AS_OF = np.datetime64("2026-03-06")
CLOSED_DAY_WEIGHT = 0.12


def _expiry_days(count: int, longest: int) -> np.ndarray:
    """Distinct trading days, crowded at the short end."""
    is_open = VENUES["us"].is_open(AS_OF + np.arange(1, 3 * longest) * DAY)
    (open_days,) = np.nonzero(is_open)
    places = np.geomspace(5, max(longest * 0.69 - count, 6), count).astype(int) + np.arange(count) - 1
    return open_days[places] + 1


def _model_time(days: np.ndarray) -> Floats:
    weights = np.where(VENUES["us"].is_open(AS_OF + np.arange(1, days.max() + 1) * DAY), 1, CLOSED_DAY_WEIGHT)
    return np.cumsum(weights)[days - 1] / (252 + 113 * CLOSED_DAY_WEIGHT)


def listed_chain(
    expiries: int = 8, strikes: int = 25, *, seed: int = 0, model: Heston = INDEX, longest: int = 730
) -> pd.DataFrame:
    """Calls and puts on a Heston index, with noisy mids and spreads rounded outward to the tick."""
    random, days, parts = np.random.default_rng(seed), _expiry_days(expiries, longest), []
    for day, clock in zip(days, _model_time(days), strict=True):
        years = day / 365
        forward, discount = SPOT * np.exp((RATE - DIVIDEND_YIELD) * years), np.exp(-RATE * years)
        wanted = forward * np.exp(np.sqrt(model.v0 * clock) * 1.5 * np.sinh(np.linspace(-1.9, 1.1, strikes)))
        step = max((step for step in (0.1, 1, 5, 25, 50) if step <= np.diff(wanted).min(initial=50)), default=0.01)
        strike = np.round(np.round(wanted / step) * step, 2)
        k = np.log(strike / forward)
        total_vol = model.vol(k, clock) * np.sqrt(clock)
        for kind, sign in (("call", 1.0), ("put", -1.0)):
            value = forward * discount * black(k, total_vol, sign)
            half = 0.03 + 0.05 * np.sqrt(value)
            mid = value + half * np.clip(0.2 * random.standard_normal(strikes), -0.9, 0.9)
            bid, ask = np.maximum(np.floor((mid - half) / TICK), 0) * TICK, np.ceil((mid + half) / TICK) * TICK
            terms = {"expiry": str(AS_OF + day * DAY), "strike": strike, "kind": kind}
            parts.append(pd.DataFrame({**terms, "bid": bid.round(2), "ask": ask.round(2)}))
    chain = pd.concat(parts).sort_values(["expiry", "strike", "kind"], ignore_index=True)
    return chain.assign(underlying="SIMULATED", as_of=str(AS_OF), spot=SPOT, exercise="european")
