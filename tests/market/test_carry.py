"""The forwards, the rate and the borrow, from chains that declare none of them."""

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLE, SHARED, needs_real_files, probe, textbook_black

import volweave as vw
from volweave.lab import simulated


def true_forward(years):
    return simulated.SPOT * np.exp((simulated.RATE - simulated.DIVIDEND_YIELD) * years)


def assert_honest(surface, full, deviations=4):
    """The forwards and vols are within their own bands of the truth."""
    carry = surface.carry
    assert (np.abs(carry.forward - true_forward(carry.years)) < deviations * carry.forward_std + 0.05).all()
    at = {"strike": np.array([[4800], [5000], [5100]]), "expiry": surface.expiries}
    std = np.hypot(surface.vol_std(**at), full.vol_std(**at))
    assert (np.abs(surface.vol(**at) - full.vol(**at)) < deviations * std).all()


@pytest.fixture
def chain():
    return pd.read_csv(EXAMPLE)


@pytest.mark.parametrize(
    "kept",
    [
        "kind == 'call'",
        "kind == 'put'",
        "(kind == 'call') == (strike < 5000)",
        "(kind == 'call') == (strike > 5000)",
    ],
)
def test_a_chain_with_no_pairs_is_right_within_its_band(chain, example, kept):
    assert_honest(vw.fit(chain.query(kept)), example)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_tenth_is_right_within_its_band(chain, example, seed):
    assert_honest(vw.fit(chain.sample(frac=0.1, random_state=seed)), example)


def test_one_wide_pair_does_not_set_its_forward(chain, example):
    expiry = chain.expiry.unique()[-2]
    pair = chain[chain.expiry == expiry].head(2).copy()
    pair.loc[pair.kind == "call", "ask"] += 900
    surface = vw.fit(pd.concat([chain[chain.expiry != expiry], pair]))
    assert surface.forward(expiry) == pytest.approx(example.forward(expiry), rel=1e-3)


@pytest.mark.parametrize("spot", [4700, 5500, 10000])
def test_a_wrong_spot_is_named_and_unused_though_no_expiry_is_near(chain, spot):
    surface = vw.fit(chain[chain.expiry > "2026-05"], spot=spot)
    assert f"spot {spot} is stale or wrong" in surface.summary()
    assert surface.spot == pytest.approx(simulated.SPOT, rel=1e-3)


def test_parity_shows_that_an_unknown_root_is_european(chain):
    days, strikes = pd.to_datetime(chain.expiry).dt.strftime("%y%m%d"), (1000 * chain.strike).round().astype(int)
    symbols = "QZXW" + days + chain.kind.str[0].str.upper() + strikes.map("{:08d}".format)
    surface = vw.fit(chain[["bid", "ask", "as_of"]].assign(symbol=symbols))
    assert surface.summary().to_dict()["exercise"] == "european"
    assert surface.forward(1.5) == pytest.approx(true_forward(1.5), rel=2e-4)


def test_a_stated_style_that_parity_contradicts_is_refused(chain):
    with pytest.raises(vw.InputError, match=r"read as American.*exercise='european'"):
        vw.fit(chain.assign(exercise="american"))


def test_a_costly_borrow_is_told_from_the_rate():
    years, strike, sign = (x.ravel() for x in np.meshgrid([0.1, 0.3, 0.6], np.arange(60.0, 95, 5), [1, -1]))
    value = np.exp(-0.02 * years) * textbook_black(80 * np.exp(-0.38 * years), strike, years, 0.6, sign)
    quotes = {"expiry": years, "strike": strike, "kind": np.where(sign > 0, "C", "P")}
    surface = vw.fit(pd.DataFrame(quotes).assign(bid=value - 0.02, ask=value + 0.02), spot=80, exercise="european")
    np.testing.assert_allclose(surface.carry.rate, 0.02, atol=2e-3)
    np.testing.assert_allclose(surface.carry.borrow, 0.4, atol=3e-3)
    assert surface.dividends.empty


def test_another_surface_lends_its_rates(chain, example, tmp_path):
    calls, path = chain.query("kind == 'call' and strike > 4900"), tmp_path / "index.json"
    example.save(path)
    surface = vw.fit(calls, rate=example)
    np.testing.assert_allclose(surface.carry.rate, example.carry.rate, atol=1e-3)
    assert (surface.carry.rate_std < vw.fit(calls).carry.rate_std / 3).all()
    np.testing.assert_allclose(probe(vw.fit(calls, rate=path)), probe(surface), rtol=1e-6)


def test_the_price_band_is_the_vols_where_the_carry_is_stated(chain):
    few = chain.query("kind == 'call' and 4900 < strike < 5300")
    known = vw.fit(few.assign(forward=true_forward(vw.read_chain(few).quotes.expiry.to_numpy())), rate=simulated.RATE)
    at = {"strike": [4000, 5000, 5400], "expiry": known.expiries[3]}
    np.testing.assert_allclose(known.price_std(**at), known.greeks(**at).vega * known.vol_std(**at), rtol=0.05)


def test_calls_alone_price_calls_more_surely_than_puts(chain, example):
    surface = vw.fit(chain.query("kind == 'call' and strike > 4900"))
    at = {"strike": 5200, "expiry": surface.expiries[-2]}
    assert surface.price_std(**at, kind="call") < surface.price_std(**at, kind="put") / 3
    for kind in ("call", "put"):
        assert abs(surface.price(**at, kind=kind) - example.price(**at, kind=kind)) < 3 * surface.price_std(
            **at, kind=kind
        )


@needs_real_files
@pytest.mark.parametrize(
    ("name", "options", "expiry", "forward", "tolerance"),
    [
        ("one_wide_pair", {}, "2025-06-20", 4941, 5e-4),
        ("token_bids", {"exercise": "european"}, 20 / 365, 1000, 1e-4),
        ("american_pairs", {}, "2017-01-20", 95.8, 3e-3),
        ("negative_forward", {}, 0.5, 309, 4e-3),
        ("half_of_yahoo", {}, "2026-02-20", 260.6, 5e-4),
    ],
)
def test_chains_that_mislead_parity_get_their_forwards(name, options, expiry, forward, tolerance):
    assert vw.fit(SHARED / "cases" / f"{name}.csv", **options).forward(expiry) == pytest.approx(forward, rel=tolerance)


@needs_real_files
def test_an_american_name_that_is_hard_to_borrow_keeps_its_rate():
    surface = vw.fit(SHARED / "cases" / "hard_to_borrow.csv", exercise="american")
    assert (np.abs(surface.carry.rate - 0.02) < 2 * surface.carry.rate_std).all()
    np.testing.assert_allclose(surface.vol(log_moneyness=0, expiry=surface.expiries), 0.6, atol=3e-3)
    assert surface.dividends.empty
