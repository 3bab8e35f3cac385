"""Theta and decay, against a made-up stock whose prices are known on any day."""

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLE, base, textbook_black, vols

import volweave as vw

DAY = pd.Timedelta("1D")
RATE, DIVIDEND, MOVE, CLOSED_DAY = 0.04, 0.6, 0.06, 0.08
EX_DATES, EVENT = pd.to_datetime(["2026-03-11", "2026-06-10"]), pd.Timestamp("2026-03-19")
EXPIRIES = pd.bdate_range("2026-03-04", "2026-03-27").append(pd.to_datetime(["2026-06-10", "2026-06-18", "2026-09-18"]))


def forward(today, expiry):
    paid = sum(DIVIDEND * np.exp(-RATE * (day - today).days / 365) for day in EX_DATES if today < day <= expiry)
    return (100 - paid) * np.exp(RATE * (expiry - today).days / 365)


def total_vol(today, expiry, strike):
    days = pd.date_range(today + DAY, expiry)
    is_open = (days.day_of_week < 5) & ~days.isin(pd.to_datetime(["2026-04-03", "2026-05-25", "2026-06-19"]))
    is_open &= ~days.isin(pd.to_datetime(["2026-07-03", "2026-09-07"]))
    level = np.sqrt(0.3**2 * np.where(is_open, 1, CLOSED_DAY).sum() / 260 + MOVE**2 * (EVENT in days))
    z = np.log(strike / forward(today, expiry)) / level
    return level * (1 - 0.05 * z + 0.012 * z**2)


def value(today, expiry, strike, sign, vol=None):
    years = (expiry - today).days / 365
    if years == 0:
        return max(sign * (100 - strike), 0)
    vol = vol or total_vol(today, expiry, strike) / np.sqrt(years)
    return np.exp(-RATE * years) * textbook_black(forward(today, expiry), strike, years, vol, sign)


@pytest.mark.parametrize("today", ["2026-03-03", "2026-03-06", "2026-03-10", "2026-03-18"])
def test_a_book_agrees_with_repricing_a_day_later(today):
    """On a plain day, a Friday, the eve of an ex-date and the eve of an event."""
    today, random = pd.Timestamp(today), np.random.default_rng(0)
    listed, smiles = EXPIRIES[EXPIRIES.to_numpy() > today], []
    for expiry in listed:
        strikes = forward(today, expiry) * np.exp(total_vol(today, expiry, 100) * np.linspace(-3, 3, 19))
        smile = total_vol(today, expiry, strikes) / np.sqrt((expiry - today).days / 365)
        smiles.append(vols(str(expiry.date()), strikes, smile).drop(columns="forward"))
    dividends = dict.fromkeys(EX_DATES, DIVIDEND)
    surface = vw.fit(pd.concat(smiles), as_of=today, spot=100, rate=RATE, dividends=dividends, events=[EVENT])

    for expiry, z, sign in zip(random.choice(listed, 200), random.uniform(-2, 2, 200), [1, -1] * 100, strict=True):
        expiry = pd.Timestamp(expiry)
        strike = 100 * np.exp(z * total_vol(today, expiry, 100))
        at = {"strike": strike, "expiry": expiry}
        greeks, now = surface.greeks(**at, kind="call" if sign > 0 else "put"), value(today, expiry, strike, sign)
        later, at_fixed_vol = (value(today + DAY, expiry, strike, sign, vol) for vol in (None, surface.vol(**at)))
        assert greeks.theta / 365 == pytest.approx(later - now, rel=0.03, abs=2e-3)
        assert greeks.decay / 365 == pytest.approx(at_fixed_vol - now, rel=0.01, abs=2e-3)


def test_an_expiry_on_an_ex_date_decays_like_the_day_before():
    surface = vw.fit(EXAMPLE, dividends={"2026-06-22": 20})
    before, on = surface.greeks(strike=5000, expiry=["2026-06-21", "2026-06-22"]).decay
    assert on == pytest.approx(before, rel=0.05)


def test_a_spot_taken_minutes_apart_from_the_quotes_is_no_decay(example):
    at = {"strike": 5000, "expiry": 0.5, "kind": ["call", "put"]}
    np.testing.assert_allclose(vw.fit(EXAMPLE, spot=5010).greeks(**at).theta, example.greeks(**at).theta, rtol=0.03)


def test_each_future_spends_its_own_variance():
    table = vols([0.1, 0.5], [20, 25], [1.2, 0.4], forward=[20, 25])
    greeks = vw.fit(table, futures=True).greeks(strike=25, expiry=0.5)
    now, later = textbook_black(25, 25, np.array([0.5, 0.5 - 1 / 365]), 0.4, 1)
    assert (greeks.theta / 365, greeks.decay / 365) == pytest.approx((later - now,) * 2, rel=0.01)


def test_a_missing_kind_is_named():
    with pytest.raises(vw.InputError, match="kind is '<NA>'"):
        vw.fit(base()).greeks(strike=100, expiry=1, kind=["call", pd.NA])
