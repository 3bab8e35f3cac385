import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, EXAMPLE, STRIKES, as_prices, base, needs_real_files, price_arbitrage, vols, with_spread

import volweave as vw
from volweave.arbitrage import projection
from volweave.numerics import interior_point


@st.composite
def chains(draw):
    """Noisy, crossed and ragged, with 1 to 60 expiries and vols of 2% to 400%."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    level, expiries = draw(st.sampled_from([0.02, 0.1, 0.25, 0.8, 4.0])), draw(st.sampled_from([1, 2, 3, 8, 20, 60]))
    noise, term_noise = draw(st.sampled_from([0, 0.002, 0.03, 0.3])), draw(st.sampled_from([0, 0.02, 0.4]))
    times = np.exp(random.uniform(np.log(2e-4), np.log(6), expiries))
    slot = np.repeat(np.arange(expiries), random.integers(1, draw(st.sampled_from([2, 6, 25])), expiries))
    x = random.uniform(-3.5, 3, len(slot))
    shape = random.uniform(-0.3, 0.3) * np.tanh(x) + random.uniform(0, 0.04) * x**2
    vol = level * np.exp(shape + noise * random.normal(size=len(x)) + term_noise * random.normal(size=expiries)[slot])
    table = vols(times[slot], 100 * np.exp(x * np.minimum(level * np.sqrt(times[slot]), 2.5)), vol)
    half = draw(st.sampled_from([0, 1e-4, 0.02, 0.2])) * random.uniform(-0.2, 1, len(x))
    form = draw(st.sampled_from(["bare", "spread", "prices"]))
    return table if form == "bare" else with_spread(table, half * vol) if form == "spread" else as_prices(table, half)


@settings(max_examples=80)
@given(chains(), st.booleans())
def test_any_chain_ends_in_a_proved_surface(chain, calendar_order):
    try:
        surface = vw.fit(chain, calendar_order=calendar_order)
    except vw.InputError as error:
        surface, refusal = None, str(error)
    if surface is None:
        assert any(cause in refusal for cause in ("no usable", "No strike", "may be in percent", "falls steeply"))
        return
    assert surface.check_arbitrage().proved
    assert price_arbitrage(surface, calendar_order) == 0
    assert len(surface.quotes) == len(chain)
    at = {"log_moneyness": np.linspace(-3, 3, 61), "expiry": np.geomspace(1e-5, 30, 20)[:, None]}
    assert (surface.vol_std(**at) > 0).all()
    assert not calendar_order or (surface.local_vol(**at) > 0).all()


def test_falling_variance_is_named_and_repaired_with_its_size():
    surface = vw.fit(vols([0.25, 0.5], [100, 100], [0.3, 0.2]))
    assert "calendar: sell 0.25y 100 (row 0), buy 0.5y 100 (row 1)" in surface.summary()
    assert 0.003 < surface.check_arbitrage().largest_move < 0.02
    assert price_arbitrage(surface) == 0


def test_barely_rising_variance_is_left_alone():
    surface = vw.fit(vols([0.25, 0.5], [100, 100], [0.3, 0.22]))
    np.testing.assert_allclose(surface.quotes.fitted_vol, [0.3, 0.22], atol=1e-4)
    assert "Arbitrages in the quotes" not in surface.summary()


def test_different_futures_owe_no_calendar_order():
    surface = vw.fit(vols([0.25, 0.5], [100, 100], [0.3, 0.2]), calendar_order=False)
    np.testing.assert_allclose(surface.quotes.fitted_vol, [0.3, 0.2], atol=1e-4)
    assert surface.check_arbitrage().calendar_free is None
    assert "no calendar order is owed" in str(surface.check_arbitrage())


def test_a_negative_butterfly_is_reported_and_the_density_is_clean():
    table = vols(0.25, [95, 100, 105], [0.2, 0.24, 0.2])
    (trade,) = vw.check_quotes(table).query("prices == 'tradable'").itertuples()
    assert (trade.kind, trade.sell) == ("butterfly", "0.25y 100 (row 1)")
    assert 2 * trade.profit == pytest.approx(0.617, abs=1e-3)
    surface, strikes = vw.fit(table), 100 * np.exp(np.linspace(-9, 6, 60_001))
    density = surface.density(strike=strikes, expiry=0.25)
    assert "butterfly: sell 0.25y 100" in surface.summary()
    assert density.min() >= 0
    np.testing.assert_allclose(
        np.trapezoid([density * strikes, density * strikes**2 / 100], np.log(strikes)), 1, atol=1e-6
    )


def test_spreads_can_hide_an_arbitrage_that_the_mids_show():
    trades = vw.check_quotes(with_spread(vols(0.25, [95, 100, 105], [0.2, 0.24, 0.2]), 0.02))
    assert list(trades.prices) == ["mid"]
    assert vw.check_quotes(base()).empty


def test_a_tradable_butterfly_need_not_be_adjacent():
    table = with_spread(
        vols(0.25, [95, 97.5, 100, 102.5, 105], [0.2, 0.22, 0.24, 0.22, 0.2]), np.array([1, 40, 1, 40, 1]) / 1000
    )
    (trade,) = vw.check_quotes(table).query("prices == 'tradable'").itertuples()
    assert trade.buy == ["0.25y 95 (row 0)", "0.25y 105 (row 4)"]


def test_a_call_spread_at_a_credit_is_a_vertical():
    table = pd.DataFrame(
        {"expiry": 1.0, "strike": [110, 120], "kind": "call", "bid": [2.0, 2.5], "ask": [2.2, 2.7], "forward": 100}
    )
    trade = vw.check_quotes(table).iloc[0]
    assert (trade.kind, trade.profit) == ("vertical", pytest.approx(0.3))


@pytest.mark.parametrize(("b", "rho", "fault"), [(0.15, 0.3, "density is negative"), (1.5, 0.6, "Lee's bound")])
def test_the_scan_looks_past_the_quotes_and_says_it_is_a_scan(b, rho, fault):
    check = vw.check_smiles(
        lambda k, t: np.sqrt((-0.05 + b * (rho * (k - 0.35) + np.hypot(k - 0.35, 0.4))) / t), expiries=[1.0]
    )
    assert not check
    assert fault in str(check)
    assert "scan over |ln(K/F)| <= 3" in str(check)


def test_a_steep_fall_that_nothing_else_can_judge_is_refused_by_name():
    table = pd.concat([vols(0.25, STRIKES, 2.0), vols(0.25 + 1 / 365, STRIKES, 0.2)])
    with pytest.raises(vw.InputError, match=r"falls steeply from 0\.25y to 0\.2527y.*futures=True"):
        vw.fit(table)
    np.testing.assert_allclose(vw.fit(table, futures=True).quotes.fitted_vol, table.vol, rtol=0.01)


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_the_projection_has_a_start_however_crossed_its_target(gap):
    table = pd.concat([vols(0.25, STRIKES, 2.0), vols(0.25 + gap, STRIKES, 0.02)])
    surface = vw.fit(table, method="spline", arbitrage_free=True)
    assert surface.check_arbitrage().proved
    assert price_arbitrage(surface) == 0


def test_an_optimiser_that_stops_short_says_so(monkeypatch):
    assert "stopped short" not in vw.fit(base()).summary()
    monkeypatch.setattr(interior_point, "DESCENT_STEPS", 2)
    monkeypatch.setattr(interior_point, "APPROACH_STEPS", 0)
    surface = vw.fit(base())
    assert "nearest surface with no arbitrage stopped short" in surface.summary()
    assert surface.check_arbitrage().proved


def test_the_ways_from_outside_and_from_inside_reach_the_same_surface(monkeypatch):
    monkeypatch.setattr(projection, "descend", None)
    from_outside = vw.fit(EXAMPLE)
    monkeypatch.undo()
    monkeypatch.setattr(interior_point, "APPROACH_STEPS", 0)
    from_inside, quotes = vw.fit(EXAMPLE).quotes, from_outside.quotes
    assert ((quotes.fitted_vol - from_inside.fitted_vol).abs() < 0.5 * quotes.fitted_std)[quotes.used].all()


def test_tight_quotes_hours_apart_do_not_inflate_the_vol_beyond_the_last_expiry():
    as_of, z = pd.Timestamp("2026-03-10 09:45"), np.linspace(-2, 2, 9)
    settlements = [
        "03-10 16:00",
        "03-11 16:00",
        "03-13 09:30",
        "03-20 09:30",
        "03-20 16:00",
        "04-17 09:30",
        "09-18 09:30",
    ]
    years = [(pd.Timestamp(f"2026-{when}") - as_of) / pd.Timedelta(days=365) for when in settlements]
    smiles = [vols(t, 100 * np.exp(0.2 * z * t**0.5), 0.2 - 0.008 * z, 100 * np.exp(0.03 * t)) for t in years]
    assert vw.fit(pd.concat(smiles), as_of=as_of).vol(log_moneyness=0, expiry=1) == pytest.approx(0.2, abs=0.015)


@needs_real_files
@pytest.mark.parametrize("futures", [True, False])
def test_vols_between_two_expiries_do_not_swing_far_beyond_both(futures):
    path = DATA / "rates/eur_swaption_2016-02-29.csv.gz"
    surface = vw.fit(path, underlying="1Y", forward=-0.002, shift=0.03, futures=futures)
    first, *between, last = surface.vol(strike=-0.002, expiry=np.linspace(1 / 12, 0.25, 12))
    assert first < min(between) < max(between) < 1.1 * last
