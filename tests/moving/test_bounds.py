"""Updates whose quotes are all bids or all asks."""

import numpy as np
import pandas as pd
import pytest
from days import EXPIRIES, FIRST, chain, few, misses
from support import price_arbitrage, probe

import volweave as vw

NEXT = "2026-03-03 16:00"
AT = {"strike": np.array([92.0, 100, 106]), "expiry": EXPIRIES.to_numpy()[1:, None]}


@pytest.fixture(scope="module")
def first():
    return vw.fit(chain())


def prices(surface, quotes):
    return surface.price(strike=quotes.strike, expiry=quotes.expiry, kind=quotes.kind)


@pytest.mark.parametrize(("missing", "level"), [({"bid": np.nan}, 1.1), ({"bid": 0.0}, 1.1), ({"ask": np.nan}, 0.9)])
def test_bounds_that_hold_leave_the_update_with_no_quotes(first, missing, level):
    after = first.update(few(chain(NEXT, 101, level=level)).assign(**missing))
    waited = first.update(as_of=NEXT, spot=101)
    np.testing.assert_allclose(probe(after), probe(waited))
    np.testing.assert_allclose(after.price_std(**AT), waited.price_std(**AT))
    assert "No quote is two-sided" in after.summary()


@pytest.mark.parametrize("when", [FIRST, NEXT])
@pytest.mark.parametrize(("side", "level"), [("ask", 0.92), ("ask", 0.6), ("bid", 1.08), ("bid", 1.6)])
def test_broken_bounds_move_the_surface_and_the_band_covers_the_market(first, when, side, level, tmp_path):
    today = chain(when, level=level)
    shown = few(today).drop(columns="bid" if side == "ask" else "ask")
    after = first.update(shown)
    assert ((prices(after, shown) - shown[side]) * (1 if side == "ask" else -1) < 0.04).all()
    assert np.mean(misses(after, today)[1] < 2) > 0.95
    assert price_arbitrage(after) == 0
    np.testing.assert_array_equal(probe(vw.fit(shown, prior=first)), probe(after))
    after.save(tmp_path / "after.json")
    assert misses(vw.load(tmp_path / "after.json").update(few(today, seed=1)), today)[0].mean() < 0.01


def test_vols_bound_it_too(first):
    shown = few(chain(NEXT, level=0.9))
    after = first.update(shown[["expiry", "strike"]].assign(ask_vol=shown.true_vol), as_of=NEXT, spot=100)
    assert (after.vol(strike=shown.strike, expiry=shown.expiry) < shown.true_vol + 1e-4).all()


def test_with_no_spot_cheap_calls_are_not_taken_for_a_fall_in_vol(first):
    shown = few(chain(NEXT, 98).query("kind == 'call'")).drop(columns=["bid", "spot"])
    np.testing.assert_allclose(probe(first.update(shown)), probe(first.update(as_of=NEXT)))


def test_one_absurd_bound_among_several_is_set_aside(first):
    shown = few(chain(NEXT, level=0.95)).drop(columns="ask")
    after = first.update(shown.assign(bid=shown.bid * [10, *[1] * 11]))
    np.testing.assert_allclose(probe(after), probe(first.update(as_of=NEXT, spot=100)))
    assert "set aside" in " ".join(after.summary().split())


POINT = {"strike": 100.0, "expiry": "2026-04-17"}


def notes(surface):
    return " ".join(surface.summary().split())


@pytest.mark.parametrize("kind", ["call", "put"])
def test_a_bound_counts_although_the_other_kind_is_quoted_at_its_strike(first, kind):
    kinds = np.array(["call", "put"])
    bids = first.price(**POINT, kind=kinds) + np.where(kinds == kind, 0.3, -0.3)
    after = first.update(pd.DataFrame(POINT | {"kind": kinds, "bid": bids}), spot=100)
    assert (after.price(**POINT, kind=kinds) > bids - 0.03).all()


@pytest.mark.parametrize("order", [1, -1])
def test_of_repeated_bounds_the_highest_bid_and_the_lowest_ask_count(first, order):
    vol, none = first.vol(**POINT), [np.nan, np.nan]
    for bids, asks, expected in (([0.8, 1.05], [1.3, 1.2], 1.05), ([0.7, 0.8], [1.2, 0.95], 0.95)):
        sides = {"bid_vol": vol * np.array([*bids, *none]), "ask_vol": vol * np.array([*none, *asks])}
        after = first.update(pd.DataFrame(POINT | sides)[::order])
        assert after.vol(**POINT) == pytest.approx(expected * vol, rel=0.005)


def test_a_tick_bid_in_a_far_wing_leaves_the_band_elsewhere(first):
    after = first.update(pd.DataFrame({"strike": [70], "expiry": "2026-03-06", "kind": "put", "bid": 0.01}), spot=100)
    assert after.vol_std(**POINT) < 1.2 * first.vol_std(**POINT)


def test_bounds_that_cannot_be_met_are_named(first):
    vol = first.vol(**POINT)
    after = first.update(pd.DataFrame(POINT | {"bid_vol": [1.1 * vol, np.nan], "ask_vol": [np.nan, 0.9 * vol]}))
    assert "could not meet" in notes(after)
    assert "2026-04-17 100 (row" in notes(after)
    assert "state no time" in notes(after)


def test_bounds_that_are_all_impossible_are_refused(first):
    with pytest.raises(vw.InputError, match="no usable quote: 1 price too low"):
        first.update(pd.DataFrame({"strike": [80], "expiry": "2026-04-17", "kind": "call", "ask": 5.0}), spot=100)


def test_an_option_that_bounds_cannot_honour_is_named(first):
    with pytest.raises(vw.InputError, match="cannot change calendar_order"):
        vw.fit(few(chain(NEXT)).drop(columns="bid"), prior=first, calendar_order=False)
