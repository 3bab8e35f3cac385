"""American calls alone or puts alone, scored on the side that was not shown."""

import numpy as np
import pandas as pd
import pytest
from support import smiles

import volweave as vw

AS_OF, RATE = "2026-03-03", 0.04
YEARS = np.array([10, 24, 45, 80, 136, 200, 290, 500]) / 365


def quoted(vol, spot=100.0, half=0.004, **carry):
    """Both sides, at strikes within three total vols of 100. Spreads are wider in the money."""
    carry = carry or {"dividend_yield": 0}
    truth = vw.fit(smiles(YEARS, vol, 0.05, spot), as_of=AS_OF, spot=spot, rate=RATE, events=[], **carry)
    rows = [
        (years, round(100 * np.exp(z * vol * years**0.5), 1), kind)
        for years in YEARS
        for z in np.linspace(-3, 3, 19)
        for kind in ("call", "put")
    ]
    table = pd.DataFrame(rows, columns=["expiry", "strike", "kind"])
    price = truth.price(**table, exercise="american")
    spread = 0.01 + 10 * half * np.minimum(price, 25)
    mid = price + 0.1 * spread * np.random.default_rng(0).normal(size=len(price))
    return table.assign(bid=(mid - spread).clip(0), ask=mid + spread, price=price)


def fitted(table, kind, spot=100):
    shown = table[table.kind == kind].drop(columns="price")
    return vw.fit(shown, as_of=AS_OF, spot=spot, rate=RATE, exercise="american")


def covered(table, kind, spot=100):
    """The share of the other side, out of the money, that is inside the 95% band."""
    surface = fitted(table, kind, spot)
    unseen = table[(table.kind != kind) & ((table.strike < 100) == (kind == "call")) & (table.price > 0.2)]
    at = unseen[["expiry", "strike", "kind"]]
    return np.mean(np.abs(surface.price(**at, exercise="american") - unseen.price) < 1.96 * surface.price_std(**at))


def with_stale_rows(table, old, share, seed=0):
    """Some rows that are in the money are as they were on another day."""
    is_deep = (table.strike < 100) == (table.kind == "call")
    is_stale = is_deep & (np.random.default_rng(seed).random(len(table)) < share)
    return table.assign(bid=table.bid.mask(is_stale, old.bid), ask=table.ask.mask(is_stale, old.ask))


def test_tight_stale_calls_are_not_believed_for_being_many():
    table = with_stale_rows(quoted(0.6, half=0.01), quoted(0.6, 115, half=0.001), 0.35)
    assert covered(table, "call") > 0.95


@pytest.mark.parametrize("kind", ["call", "put"])
def test_a_wild_stocks_spot_may_be_a_quarter_of_an_hour_late(kind):
    assert covered(quoted(0.9, half=0.015), kind, spot=101.2) > 0.95


def test_a_calm_stock_may_pay_dividends_that_its_calls_hide():
    assert covered(quoted(0.3, dividends={(30 + 91 * n) / 365: 1.2 for n in range(6)}), "call") > 0.9


@pytest.mark.parametrize("kind", ["call", "put"])
def test_large_dividends_are_not_ruled_out_whenever_they_fall(kind):
    schedules = [{(first + 91 * n) / 365: 1.0 for n in range(6)} for first in (15, 30, 45, 75, 88)]
    assert np.mean([covered(quoted(0.2, half=0.001, dividends=one), kind) for one in schedules]) > 0.85


def test_a_wild_stocks_spot_may_be_late_though_there_is_a_wide_pair():
    table = quoted(0.9, half=0.015).drop(columns="price")
    is_pair = (table.expiry == YEARS[-1]) & (table.strike == 100)
    few = pd.concat([table[is_pair], table[~is_pair & (table.strike > 130) & (table.kind == "call")]])
    first = vw.fit(few, as_of=AS_OF, spot=101.2, rate=RATE, exercise="american").carry.iloc[0]
    assert abs(first.forward - 100 * np.exp(RATE * first.years)) < 3 * first.forward_std


def test_the_band_widens_when_the_smiles_point_to_a_wider_regime():
    assert covered(quoted(0.25, half=0.001, dividend_yield=0.05), "call") > 0.9


def test_stale_rows_leave_the_forwards_of_calls_alone_less_sure():
    clean = quoted(0.35)
    stale = with_stale_rows(clean, quoted(0.35, 104), 0.3)
    assert fitted(stale, "call").carry.forward_std.iloc[-1] > 2 * fitted(clean, "call").carry.forward_std.iloc[-1]


def test_puts_alone_do_not_rule_out_a_yield():
    assert covered(quoted(0.8, dividend_yield=0.025), "put") > 0.95


def test_smiles_of_puts_do_not_rule_out_a_regime_however_tight_they_are():
    assert covered(quoted(0.2, half=0.001, dividend_yield=0.02), "put") > 0.9


def test_calls_alone_do_not_turn_a_steady_yield_into_dates():
    assert fitted(quoted(0.25, half=0.001, dividend_yield=0.05), "call").dividends.empty
