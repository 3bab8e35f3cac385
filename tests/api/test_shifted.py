"""A shifted surface answers in the user's own units, and every surface gives normal vols."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from support import as_prices, base, central_difference
from typer.testing import CliRunner

import volweave as vw
from volweave.batch import read_table
from volweave.cli import app

SHIFT = 105.0  # so that the forward is -5, as crude oil's once was
LOW = base().assign(strike=base().strike - SHIFT, forward=100 - SHIFT)
AT = {"strike": np.array([-30.0, -5, 0, 12]), "expiry": np.array([[0.1], [1.0]])}


@pytest.fixture(scope="module")
def shifted():
    return vw.fit(LOW, shift=SHIFT, rate=0.03, futures=True)


def test_it_is_the_plain_surface_moved_down(shifted):
    plain, moved = vw.fit(base(), rate=0.03, futures=True), AT | {"strike": AT["strike"] + SHIFT}
    names = "vol normal_vol vol_std vol_band vol_cov price price_std greeks density cdf local_vol is_extrapolated"
    for name in names.split():
        np.testing.assert_allclose(getattr(shifted, name)(**AT), getattr(plain, name)(**moved), rtol=1e-9)
    assert shifted.vol(strike=-5, expiry=1.0) == plain.vol(strike=100, expiry=1.0)
    assert shifted.strike(delta=-0.25, expiry=1) == pytest.approx(plain.strike(delta=-0.25, expiry=1) - SHIFT)
    np.testing.assert_allclose(shifted.strike(**AT), [AT["strike"]] * 2, atol=1e-12)


def test_prices_are_quantlibs_displaced_ones_and_normal_vols_give_them_too(shifted):
    for strike in AT["strike"]:
        at, discount = {"strike": strike, "expiry": 1}, np.exp(-0.03)
        black = ql.blackFormula(ql.Option.Put, strike, -5, shifted.vol(**at), discount, SHIFT)
        normal = ql.bachelierBlackFormula(ql.Option.Put, strike, -5, shifted.normal_vol(**at), discount)
        assert [black, normal] == pytest.approx([shifted.price(**at, kind="put")] * 2, rel=1e-9)
    slope = central_difference(lambda strike: shifted.cdf(strike=strike, expiry=1), AT["strike"], 1e-4)
    np.testing.assert_allclose(shifted.density(strike=AT["strike"], expiry=1), slope, rtol=1e-5)


def test_every_table_is_in_the_users_units(shifted):
    facts, quotes = shifted.summary().to_dict(), shifted.quotes
    tables = (quotes, shifted.carry, shifted.term_structure(), pd.DataFrame(facts["carry"]))
    levels = [shifted.spot, facts["spot"], shifted.forward(0.5), *(f for table in tables for f in table.forward)]
    assert levels == pytest.approx([-5] * len(levels))
    assert quotes.strike.tolist() == LOW.strike.tolist()
    assert facts["shift"] == SHIFT
    assert "spot -5\n" in shifted.summary()
    assert "for the underlying shifted by 105" in str(shifted.check_arbitrage())


def test_figures_are_in_the_users_units(shifted):
    for figure in (shifted.plot_smile(1.0), shifted.plot_density(1.0)):
        strikes = np.concatenate([np.array(trace.x, float) for trace in figure.data if trace.x is not None])
        assert abs(np.nanmedian(strikes)) < 30


def test_an_arbitrage_is_named_by_the_users_strike():
    trades = vw.check_quotes(LOW.assign(vol=LOW.vol.where(LOW.index != 1, 0.5)), shift=SHIFT)
    assert "0.25y -15 (row 1)" in set(trades.sell)


def test_parity_gives_a_forward_below_zero():
    prices = as_prices(base())
    surface = vw.fit(prices.assign(strike=prices.strike - SHIFT), shift=SHIFT)
    np.testing.assert_allclose(surface.forward([0.25, 1]), -5, atol=0.02)
    misses = np.abs(surface.vol(strike=LOW.strike, expiry=LOW.expiry) - LOW.vol)
    assert misses.median() < 3e-4
    assert misses.max() < 4e-3
    assert surface.quotes.inside.all()
    assert surface.dividends.empty
    assert surface.carry.borrow.isna().all()


def test_forwards_may_cross_zero_along_the_expiries():
    forwards = np.repeat([-0.004, 0.0, 0.012], 3)
    table = pd.DataFrame({"expiry": np.repeat([1, 2, 5.0], 3), "offset_bp": [-100, 0, 100] * 3, "forward": forwards})
    surface = vw.fit(table.assign(normal_vol=np.repeat([0.004, 0.005, 0.0065], 3) * ([1.05, 1, 1.1] * 3)), shift=0.03)
    np.testing.assert_allclose(surface.forward(table.expiry), forwards, atol=1e-12)
    np.testing.assert_allclose(surface.quotes.fitted_normal_vol, surface.quotes.normal_vol, rtol=0, atol=1e-5)
    assert surface.quotes.normal_vol[1] == pytest.approx(0.004, rel=1e-10)


def test_what_a_shift_rules_out_is_refused(shifted):
    for strike in (-SHIFT, -200.0, [0, np.nan]):
        with pytest.raises(vw.InputError, match="above -105"):
            shifted.vol(strike=strike, expiry=1.0)
    with pytest.raises(vw.InputError, match="shift=105"):
        shifted.to_quantlib()
    with pytest.raises(vw.InputError, match="Pass shift=105"):
        vw.fit(LOW, shift=150, prior=shifted)
    assert vw.fit(LOW, shift=SHIFT, prior=shifted).quotes.used.all()


def test_normal_vols_are_finite_at_any_strike_and_expiry():
    vols = vw.fit(base()).normal_vol(log_moneyness=[-600, -5, 0, 1e-14, 5, 600], expiry=np.array([[1e-9], [1], [400]]))
    assert ((vols > 0) & np.isfinite(vols)).all()


def test_the_commands_keep_the_shift(tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, list(map(str, words)))
        assert result.exit_code == 0, result.output
        return result.stdout

    file, saved, quotes = (tmp_path / name for name in ("caps.csv", "caps.json", "quotes.csv"))
    file.write_text("expiry,strike,vol\n1,-0.01,52.5\n1,0,50\n1,0.01,56\n")
    flags = ["--forward", "-0.001", "--shift", "0.03", "--vol-type", "normal", "--vol-unit", "bp"]
    run("fit", file, *flags, "-o", saved, "--quotes", quotes)
    grid = pd.read_csv(io.StringIO(run("grid", saved, "--strike=-0.01:0.01:0.01", "--normal")))
    for table in (grid, pd.read_csv(quotes)):
        np.testing.assert_allclose(table[["strike", "forward"]].T, [[-0.01, 0, 0.01], [-0.001] * 3], atol=1e-15)
        np.testing.assert_allclose(table.normal_vol, [0.00525, 0.005, 0.0056], atol=1e-5)
    assert json.loads(run("table", "carry", saved, "--json"))[0]["forward"] == -0.001
    assert "shifted by 0.03" in run("check", saved)


def test_a_batch_keeps_the_shift_and_refits_when_it_changes(tmp_path):
    LOW.assign(as_of="2026-03-06").to_csv(tmp_path / "oil.csv", index=False)
    out = tmp_path / "out"
    vw.fit_batch([tmp_path / "oil.csv"], out, shift=SHIFT)
    grid, surface = pd.read_parquet(out / "grid.parquet"), vw.load(next(out.glob("[!.]*/*.json")))
    np.testing.assert_allclose(surface.vol(strike=grid.strike, expiry=grid.days / 365), grid.vol)
    np.testing.assert_allclose([*grid.forward, *read_table(out, "carry").forward], -5, atol=1e-3)
    LOW.assign(as_of="2026-03-06", strike=LOW.strike - 1, forward=-6).to_csv(tmp_path / "oil.csv", index=False)
    assert vw.fit_batch([tmp_path / "oil.csv"], out, shift=SHIFT + 1).status.tolist() == ["fitted"]


def test_a_comparison_shows_the_users_strikes():
    table = pd.concat(LOW.assign(strike=LOW.strike + step) for step in (0, 3, 6))
    result = vw.compare(table, shift=SHIFT, methods=["mtgp"])
    assert set(result.shown.strike) <= set(table.strike)
    assert result.table.butterfly_rate[0] == 0
