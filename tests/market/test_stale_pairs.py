"""Pairs that agree with each other on a forward of another day."""

import numpy as np
import pandas as pd
import pytest
from support import DATA, SHARED, as_prices, needs_real_files, vols

import volweave as vw

YEARS, STRIKES = np.arange(1, 9) / 12, np.arange(80.0, 121)


def prices(forward=100.0):
    return as_prices(pd.concat([vols(years, STRIKES, 0.3, forward) for years in YEARS]))


def forwards(table):
    return vw.fit(table, spot=100, rate=0, exercise="european", underlying="XYZ").forward(YEARS)


@pytest.mark.parametrize("years", YEARS[[0, 3, -1]])
def test_stale_pairs_at_the_money_are_outvoted_by_the_rest(years):
    table = prices()
    is_stale = (table.expiry == years) & table.strike.between(94, 106)
    np.testing.assert_allclose(forwards(table.mask(is_stale, prices(103), axis=0)), 100, atol=0.01)


def test_an_expirys_only_pair_is_outvoted_by_the_other_expiries():
    table = prices()
    is_thin, is_pair = table.expiry == YEARS[3], table.strike == 100
    is_outside = (table.strike > 100) == (table.kind == "call")
    table = table.mask(is_thin & is_pair, prices(103), axis=0)[~is_thin | is_pair | is_outside]
    np.testing.assert_allclose(forwards(table), 100, atol=0.02)


def test_an_expiry_whose_pairs_all_agree_keeps_its_own_forward():
    table = prices()
    found = forwards(table.mask(table.expiry == YEARS[3], prices(100.4), axis=0))
    np.testing.assert_allclose(found, np.where(YEARS[3] == YEARS, 100.4, 100), atol=0.01)


def with_one_pair(table, old, years):
    """Calls and puts take turns along the strikes, but for one pair, which is as it was in `old`."""
    is_pair = (table.expiry == years) & (table.strike == 90)
    return table.mask(is_pair, old, axis=0)[is_pair | ((table.strike % 2 == 0) == (table.kind == "call"))]


@pytest.mark.parametrize("old_forward", [70, 130, 1000])
@pytest.mark.parametrize("years", YEARS[[0, -1]])
def test_a_chains_only_pair_is_outvoted_by_the_options_in_the_money(old_forward, years):
    np.testing.assert_allclose(forwards(with_one_pair(prices(), prices(old_forward), years)), 100, atol=0.1)


@pytest.mark.parametrize("old_forward", [94, 107])
def test_one_pair_that_is_a_little_stale_is_outvoted_by_the_options_in_the_money(old_forward):
    np.testing.assert_allclose(forwards(with_one_pair(prices(), prices(old_forward), YEARS[2])), 100, atol=0.2)


def test_pairs_from_before_a_split_do_not_overrule_the_spot():
    old = as_prices(pd.concat([vols(years, [900.0, 1000.0], 0.3, 1000.0) for years in YEARS[3:6]]))
    table = prices()
    is_kept = ((table.strike % 2 == 0) == (table.kind == "call")) | ((table.strike == 100) & (table.expiry < 0.3))
    np.testing.assert_allclose(forwards(pd.concat([table[is_kept], old])), 100, atol=0.1)


@needs_real_files
@pytest.mark.parametrize(("name", "seed"), [("BKNG", 4), ("NFLX", 1), ("PWR", 0), ("V", 0), ("BX", 0)])
def test_a_tenth_of_a_stale_chain_has_the_whole_chains_forwards_in_its_band(name, seed):
    table = pd.read_parquet(SHARED / "scoreboard" / "stocks" / "yahoo.parquet").query("underlying == @name")
    carry = vw.fit(table.sample(frac=0.1, random_state=seed)).carry
    assert ((carry.forward - vw.fit(table).forward(carry.years)).abs() < 3 * carry.forward_std).all()


def test_a_costly_borrow_is_still_found_from_one_pair():
    truth = 100 * np.exp(-0.4 * YEARS)
    table = as_prices(pd.concat([vols(years, STRIKES, 0.3, 100 * np.exp(-0.4 * years)) for years in YEARS]))
    np.testing.assert_allclose(forwards(with_one_pair(table, table, YEARS[-1])), truth, rtol=0.005)


@needs_real_files
def test_stale_rows_that_leave_the_forward_unknown_are_named_though_a_spot_is_given():
    table = pd.read_parquet(SHARED / "scoreboard" / "stocks" / "yahoo.parquet").query("underlying == 'DOCN'")
    few = table[table.as_of == table.as_of.min()].sample(25, random_state=0)
    with pytest.raises(vw.InputError, match="the options in the money contradict the spot"):
        vw.fit(few.dropna(axis=1, how="all"))


@needs_real_files
def test_each_forward_of_a_stale_index_chain_is_the_median_of_its_pairs():
    surface = vw.fit(DATA / "yahoo_api" / "spx_2026-07-31.json.gz")
    live = surface.quotes.query("bid > 0 and 0 < expiry < 1").eval("mid = (bid + ask) / 2")
    pairs = live.pivot_table(index=["expiry", "strike"], columns="kind", values="mid").dropna().reset_index()
    implied = pairs.strike + (pairs.call - pairs.put) / surface.discount(pairs.expiry)
    medians = implied.groupby(pairs.expiry).median()
    np.testing.assert_allclose(surface.forward(medians.index), medians, rtol=3e-4)
