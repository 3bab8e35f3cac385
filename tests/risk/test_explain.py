from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support import SHARED, base, book_value, needs_real_files, random_book, smiles

import volweave as vw

PARTS = ["spot", "time", "vol", "carry", "unexplained"]


@pytest.fixture(scope="module")
def book(payer):
    return random_book(payer, 24).assign(exercise=["european", "american"] * 12)


def assert_only(table, part):
    assert table[part].abs().sum() > 0
    assert (table[PARTS].drop(columns=part).abs().sum() < 0.01 * table.pnl.abs().sum()).all()


@pytest.mark.parametrize(
    ("part", "move"),
    [
        ("spot", {"spot": -0.05}),
        ("spot", {"spot": 0.03, "sticky": 1.5}),
        ("time", {"days": 3}),
        ("time", {"days": 25}),
        ("vol", {"vol": 0.02}),
    ],
)
def test_one_move_lands_in_its_own_part(payer, book, part, move):
    assert_only(vw.explain(book, payer, payer.shift(**move), sticky=move.get("sticky", "strike")), part)


def test_a_new_rate_is_carry():
    before, after = (vw.fit(smiles([0.5, 1]), spot=100, rate=rate, dividend_yield=0) for rate in (0.03, 0.04))
    assert_only(vw.explain(random_book(before, 20), before, after), "carry")


def test_the_parts_sum_to_the_change_in_value_and_agree_with_the_greeks(payer, book):
    after = payer.shift(spot=0.004, vol=0.002, days=1)
    table, risk = vw.explain(book, payer, after), payer.risk(book).positions
    later = after.risk(book.assign(expiry=book.expiry - 1 / 365)).positions
    np.testing.assert_allclose(table.pnl, later.value - risk.value, atol=1e-6)
    np.testing.assert_allclose(table[PARTS].sum(axis=1), table.pnl, atol=1e-12)
    np.testing.assert_allclose(table.time, risk.theta / 365, atol=1e-4)
    np.testing.assert_allclose(table.spot, 0.4 * risk.delta + 0.08 * risk.gamma, rtol=0.05)
    np.testing.assert_allclose(table.vol, 0.002 * risk.vega, rtol=0.05, atol=0.02)


def test_an_option_that_expires_is_worth_its_payoff(payer):
    book = [{"strike": 101, "expiry": "2026-03-04", "kind": "call", "quantity": 2}]
    row = vw.explain(book, payer, payer.shift(spot=0.03, days=1)).iloc[0]
    value = 2 * payer.price(strike=101, expiry="2026-03-04")
    assert (row.pnl, row.time, row.spot, row.vol, row.carry) == pytest.approx((4 - value, -value, 4, 0, 0))


def test_a_roll_of_the_front_future_is_no_move_of_the_spot():
    table = smiles([0.02, 0.25, 0.5]).assign(forward=np.repeat([90.0, 100, 104], 9))
    before = vw.fit(table, futures=True)
    after = vw.fit(table[9:].assign(expiry=table.expiry - 10 / 365), futures=True)
    parts = vw.explain(random_book(before, 10, expiries=[0.25, 0.5]), before, after, days=10)
    assert (parts[["spot", "carry"]].abs() < 1e-6).all(axis=None)


def test_a_shifted_surface_is_explained_in_the_users_units():
    before = vw.fit(base().assign(strike=base().strike - 105, forward=-5), shift=105)
    book, after = random_book(before, 10), before.shift(spot=0.5)
    assert_only(table := vw.explain(book, before, after), "spot")
    assert table.pnl.sum() == pytest.approx(book_value(after, book) - book_value(before, book))


def test_surfaces_that_cannot_be_compared_are_named(payer, book, example, base_surface):
    for before, after, message in (
        (payer.shift(days=1), payer, "Swap the surfaces"),
        (example, vw.fit(base(), underlying="XYZ"), "one underlying"),
        (base_surface, vw.fit(base(), shift=1), "same shift"),
        (base_surface, base_surface.shift(days=1), "Give the option days"),
        (payer, "after.json", "after is a str"),
    ):
        with pytest.raises(vw.InputError, match=message):
            vw.explain(book, before, after)


@needs_real_files
def test_little_is_unexplained_between_real_closes():
    closes = pd.read_parquet(SHARED / "scoreboard/stocks/closes.parquet").query("underlying in ('BB', 'EBAY', 'XLE')")
    for _, days in closes[closes.as_of < "2026-08-18"].groupby("underlying"):
        for before, after in pairwise(vw.fit(chain) for _, chain in days.groupby("as_of")):
            table = vw.explain(random_book(before, 100), before, after, exercise="american")
            assert table.unexplained.abs().sum() < 0.05 * table.pnl.abs().sum()
