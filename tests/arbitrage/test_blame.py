"""Which quotes are set aside, and what the verdict then says."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from support import EXAMPLE, SHARED, needs_real_files, textbook_black, vols, with_spread

import volweave as vw
from volweave.arbitrage.blame import irreconcilable
from volweave.market.carry.prior import CarryPrior
from volweave.market.market import imply_market


def has_convex_prices(table):
    """Whether falling, convex call prices pass through every spread, by a linear program."""
    bid, ask = (textbook_black(100, table.strike, 0.5, side, 1) for side in (table.bid_vol, table.ask_vol))
    slopes = np.diff(np.eye(len(table) + 1), axis=0) / np.diff(table.strike, prepend=0)[:, None]
    rows = np.vstack([-np.diff(slopes, axis=0), slopes[-1]])
    bounds = [(100, 100), *zip(bid, ask, strict=True)]
    return linprog(np.zeros(len(bounds)), rows, np.zeros(len(rows)), bounds=bounds).success


@pytest.mark.parametrize("seed", range(12))
def test_no_fewer_quotes_could_be_blamed(seed):
    random, vol = np.random.default_rng(seed), np.full(11, 0.3)
    vol[random.choice(11, 2, replace=False)] += random.choice([-1, 1], 2) * random.uniform(0.03, 0.08, 2)
    table = with_spread(vols(0.5, np.arange(85.0, 116, 3), vol), 0.003)
    blamed = irreconcilable(imply_market(vw.read_chain(table), CarryPrior()).observations)
    assert has_convex_prices(table.drop(blamed))
    assert not any(has_convex_prices(table.drop(list(fewer))) for fewer in combinations(range(11), len(blamed) - 1))


def test_two_stale_quotes_are_set_aside_and_count_against_the_fit():
    table = with_spread(vols(0.5, np.arange(80.0, 120, 2), 0.3), 0.003)
    table.loc[[17, 18], ["vol", "bid_vol", "ask_vol"]] -= 0.12
    surface = vw.fit(table)
    assert list(np.flatnonzero(~surface.quotes.used)) == [17, 18]
    assert surface.vol(strike=100, expiry=0.5) == pytest.approx(0.3, abs=1e-3)
    assert surface.summary().to_dict()["inside_bid_ask"] == pytest.approx(0.9)


@needs_real_files
def test_two_old_puts_do_not_evict_their_expiry():
    surface = vw.fit(SHARED / "cases" / "two_stale_puts.csv")
    assert surface.vol(strike=257.5, expiry="2025-10-17") == pytest.approx(0.233, abs=2e-3)
    old = surface.quotes.query("kind == 'put' and strike in (355, 360) and settlement < '2025-10-18'")
    assert len(old) >= 2
    assert not old.used.any()


def test_locked_quotes_missed_by_under_a_tick_are_no_poor_fit():
    chain = pd.read_csv(EXAMPLE)
    at = {"strike": chain.strike, "expiry": chain.expiry, "kind": chain.kind}
    nearest_tick = (vw.fit(chain).price(**at) / 0.05).round() * 0.05
    chain.loc[chain.index[::3], "bid"] = chain.loc[chain.index[::3], "ask"] = nearest_tick[::3].round(2)
    facts = vw.fit(chain).summary().to_dict()
    assert not facts["is_poor"]
    assert facts["inside_bid_ask"] > 0.98


def test_a_left_out_vol_is_that_of_a_fit_without_the_quote():
    random, strikes = np.random.default_rng(0), np.arange(80.0, 121, 2)
    table = with_spread(vols(0.5, strikes, 0.3 - 0.002 * (strikes - 100) + random.normal(0, 0.001, 21)), 0.01)
    table.loc[10, ["vol", "bid_vol", "ask_vol"]] += 0.006
    rich, without = vw.fit(table).quotes.iloc[10], vw.fit(table.drop(10))
    assert rich.loo_vol == pytest.approx(without.vol(strike=100, expiry=0.5), abs=2e-4)
    assert rich.loo_vol < rich.fitted_vol < rich.vol
    assert rich.loo_std > without.vol_std(strike=100, expiry=0.5) / 2


def test_a_stale_quote_deep_in_the_money_is_set_aside(example):
    chain = pd.read_csv(EXAMPLE)
    chain = chain[chain.strike.between(4000, 5600)]
    stale = chain[chain.kind == "put"].tail(1).assign(strike=16000, bid=11500, ask=11700)
    surface = vw.fit(pd.concat([chain, stale.assign(expiry=chain.expiry.unique()[3])]))
    assert not surface.quotes.used.iloc[-1]
    at = {"strike": 5100, "expiry": surface.expiries}
    np.testing.assert_allclose(surface.vol(**at), example.vol(**at), atol=2e-3)
