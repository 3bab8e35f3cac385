"""A simulated stock whose true vols are known on any day."""

import numpy as np
import pandas as pd
from support import textbook_black

RATE, DAILY_VARIANCE, EARNINGS_MOVE = 0.04, 0.3**2 / 252, 0.08
FIRST, RELEASE, EX_DATE = (pd.Timestamp(day) for day in ("2026-03-02 16:00", "2026-03-04 09:00", "2026-04-08 09:30"))
EXPIRIES = pd.to_datetime(["2026-03-06", "2026-03-13", "2026-03-20", "2026-03-27", "2026-04-17", "2026-05-15"])
EXPIRIES += pd.Timedelta("16h")


def true_total_vol(k, expiry, as_of, *, level=1.0, earnings=False):
    days = np.busday_count(np.datetime64(as_of, "D"), np.asarray(expiry, "M8[D]"))
    at_the_money = np.sqrt(level**2 * DAILY_VARIANCE * days + EARNINGS_MOVE**2 * (earnings and as_of < RELEASE))
    z = k / at_the_money
    return at_the_money * np.sqrt(1 - 0.12 * z + 0.02 * z * z)


def chain(as_of=FIRST, spot=100.0, *, dividend=0.0, name="STOCK", **market):
    """European calls and puts at the close."""
    as_of, parts = pd.Timestamp(as_of), []
    for expiry in EXPIRIES[as_of < EXPIRIES]:
        years, to_ex_date = ((when - as_of) / pd.Timedelta("365D") for when in (expiry, EX_DATE))
        forward = (spot - dividend * np.exp(-RATE * to_ex_date) * (0 < to_ex_date < years)) * np.exp(RATE * years)
        strike = np.round(forward * np.exp(np.linspace(-2.2, 1.8, 15) * true_total_vol(0, expiry, as_of, **market)), 1)
        vol = true_total_vol(np.log(strike / forward), expiry, as_of, **market) / np.sqrt(years)
        for kind, sign in (("call", 1), ("put", -1)):
            value = np.exp(-RATE * years) * textbook_black(forward, strike, years, vol, sign)
            terms = {
                "expiry": expiry,
                "strike": strike,
                "kind": kind,
                "true_vol": vol,
                "is_out": sign * (strike - forward) > 0,
            }
            parts.append(pd.DataFrame(terms | {"bid": np.maximum(value - 0.005, 0), "ask": value + 0.005}))
    return pd.concat(parts, ignore_index=True).assign(as_of=as_of, spot=spot, underlying=name)


def few(quotes, count=12, seed=0):
    return quotes[quotes.is_out & (quotes.bid > 0.05)].sample(count, random_state=seed)


def misses(surface, quotes):
    """Of the true vols: in vol, and in the surface's standard deviations."""
    at = {"strike": quotes.strike.to_numpy(), "expiry": quotes.expiry.to_numpy()}
    miss = np.abs(np.log(surface.vol(**at) / quotes.true_vol.to_numpy())) * surface.vol(**at)
    return miss, miss / surface.vol_std(**at)
