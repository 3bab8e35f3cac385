"""Simulated listed chains, for examples, tests and benchmarks. None of it is market data."""

import numpy as np
import pandas as pd

from volweave.formulas.black import black
from volweave.formulas.hagan import hagan_vol
from volweave.formulas.heston import Heston
from volweave.market.american import Lattices
from volweave.market.curves import curves_through
from volweave.numerics.arrays import Floats
from volweave.quotes.chain import RateCurve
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


def _market(value: Floats, half: Floats, tick: float, random: np.random.Generator) -> dict[str, Floats]:
    mid = value + half * np.clip(0.2 * random.standard_normal(len(value)), -0.9, 0.9)
    bid, ask = np.maximum(np.floor((mid - half) / tick), 0) * tick, np.ceil((mid + half) / tick) * tick
    return {"bid": bid.round(2), "ask": ask.round(2)}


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
            terms = {"expiry": str(AS_OF + day * DAY), "strike": strike, "kind": kind}
            parts.append(pd.DataFrame(terms | _market(value, half, TICK, random)))
    chain = pd.concat(parts).sort_values(["expiry", "strike", "kind"], ignore_index=True)
    return chain.assign(underlying="SIMULATED", as_of=str(AS_OF), spot=SPOT, exercise="european")


def listed_stock(expiries: int = 12, strikes: int = 25, *, seed: int = 0) -> pd.DataFrame:
    """American calls and puts on a stock with a random SABR smile and quarterly earnings. Two in five pay dividends."""
    random, days = np.random.default_rng(seed), _expiry_days(expiries, 700)
    spot, level = np.exp(random.normal([4.2, -1.0], [0.8, 0.35])).round(2)
    rho, years = random.uniform(-0.6, 0.1), days / 365
    ex_dates, releases = (np.arange(random.uniform(0.01, 0.25), years[-1], 0.25) for _ in range(2))
    cash = np.full(len(ex_dates), round(spot * random.uniform(0.002, 0.01), 2) * (random.random() < 0.4))
    forwards = (spot - (ex_dates <= years[:, None]) @ (cash * np.exp(-RATE * ex_dates))) * np.exp(RATE * years)
    rates, is_paid = RateCurve(np.ones(1), np.full(1, RATE), np.zeros(1)), cash > 0
    curves = curves_through(
        years, forwards, spot, rates, ex_dates[is_paid], cash[is_paid], 0.0, on_futures=False, keeps_trend=True
    )
    at_the_money = level * np.sqrt(_model_time(days) + 0.025 * (releases <= years[:, None]).sum(axis=1))
    z, sign = (np.tile(x, expiries) for x in (np.linspace(-3, 2.5, strikes).repeat(2), np.tile([1.0, -1.0], strikes)))
    days, years, forward, width = (x.repeat(2 * strikes) for x in (days, years, forwards, at_the_money))
    strike = np.round(forward * np.exp(z * width), 2)
    total_vol = hagan_vol(np.log(strike / forward), 1.0, width, 1.0, rho, 0.45)
    value = curves.discounted_forward(years) * Lattices(curves, years).price(strike / forward, total_vol, sign)
    terms = {"expiry": (AS_OF + days * DAY).astype(str), "strike": strike, "kind": np.where(sign > 0, "call", "put")}
    chain = pd.DataFrame(terms | _market(value, 0.01 + 0.04 * np.sqrt(value), 0.01, random))
    return chain.assign(underlying=f"SIMULATED{seed}", as_of=str(AS_OF), spot=spot, exercise="american")
