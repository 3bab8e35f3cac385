import numpy as np
import pandas as pd
import pytest
from support import EXAMPLE, as_prices, vols

import volweave as vw

STRIKES = np.arange(60.0, 81)


def grain(years=0.12, half=0.002):
    """Options on a future at 70, with a vol of 24%."""
    return as_prices(vols(years, STRIKES, 0.24, forward=70), half)


def scaled(table, factor):
    return table.assign(bid=table.bid * factor, ask=table.ask * factor)


@pytest.mark.parametrize(("factor", "advice"), [(0.01, "premium_scale=100"), (100, "premium_scale=0.01"), (10, "0.1")])
def test_premiums_in_another_unit_are_named_with_a_scale_that_mends_them(factor, advice):
    with pytest.raises(vw.InputError, match=f"different units.*{advice}"):
        vw.fit(scaled(grain(), factor), futures=True)
    mended = vw.fit(scaled(grain(), factor), futures=True, premium_scale=1 / factor)
    assert mended.vol(strike=70, expiry=0.12) == pytest.approx(0.24, abs=2e-4)


@pytest.mark.parametrize("factor", [0.01, 100])
@pytest.mark.parametrize("kind", ["call", "put"])
def test_one_side_alone_shows_a_wrong_unit_against_its_forward(kind, factor):
    with pytest.raises(vw.InputError, match="premium_scale="):
        vw.fit(scaled(grain().query("kind == @kind"), factor), forward=70)


@pytest.mark.parametrize("kinds", [["call", "put"], ["call"], ["put"]])
def test_swapped_calls_and_puts_are_named(kinds):
    table = grain().query("kind in @kinds")
    with pytest.raises(vw.InputError, match="swapped"):
        vw.fit(table.assign(kind=table.kind.map({"call": "put", "put": "call"})), spot=70, rate=0.0)


@pytest.mark.parametrize("spot", [1.4, 45, 140, 7000])
@pytest.mark.parametrize("kind", ["call", "put", "vol"])
def test_a_spot_that_the_forwards_rest_on_is_held_against_the_quotes(kind, spot):
    table = vols(0.12, STRIKES[5:], 0.12).drop(columns="forward") if kind == "vol" else grain().query("kind == @kind")
    with pytest.raises(vw.InputError, match=f"spot {spot} is contradicted.*spot="):
        vw.fit(table, spot=spot, rate=0.0)
    (carry,) = vw.fit(table, spot=70, rate=0.0).carry.itertuples()
    assert abs(carry.forward - 70) < 2 * carry.forward_std < 0.35


@pytest.mark.parametrize("forward", [63, 77, 0.7])
def test_a_forward_that_parity_contradicts_is_named(forward):
    with pytest.raises(vw.InputError, match=f"forward {forward} is contradicted.*between 69.* and 70"):
        vw.fit(grain(), forward=forward)


def test_a_few_stale_quotes_contradict_nothing():
    table = grain()
    table.loc[[0, 3, 25], ["bid", "ask"]] *= 5
    assert vw.fit(table, forward=70).vol(strike=70, expiry=0.12) == pytest.approx(0.24, abs=2e-4)


@pytest.mark.parametrize(("as_of", "message"), [("2026-03-20", "quoted earlier"), ("2025-03-06", "about 2026-0[23]")])
def test_a_valuation_date_that_the_quotes_contradict_is_named(as_of, message):
    with pytest.raises(vw.InputError, match=f"{message}.*as_of="):
        vw.fit(pd.read_csv(EXAMPLE).drop(columns="as_of"), as_of=as_of)
