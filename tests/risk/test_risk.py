import numpy as np
import pandas as pd
import pytest
from support import DATA, ROOT, SHARED, base, book_value, needs_real_files, random_book, with_spread

import volweave as vw
from volweave.lab.simulated import listed_chain
from volweave.risk import value_error

FX = pd.DataFrame({"expiry": ["6M", "1Y"], "atm": [0.12, 0.125], "rr25": [-0.02, -0.025], "bf25": [0.003, 0.0035]})
FX_MARKET = {"spot": 150, "rate": 0.01, "dividend_yield": 0.045}
FX_CONVENTIONS = {"delta_type": "spot", "premium_adjusted": True, "atm": "dns", "strangle": "smile"}
OTHERS = {
    "futures": lambda: vw.fit(with_spread(base(), 0.01), futures=True, rate=0.03),
    "shifted": lambda: vw.fit(base().assign(strike=base().strike - 105, forward=-5), shift=105, rate=0.03),
    "fx": lambda: vw.fit(FX, **FX_MARKET, **FX_CONVENTIONS),
    "unrepaired": lambda: vw.fit(base(), method="sabr"),
    "inferred dividends": lambda: vw.fit(listed_chain(6, 11).assign(exercise="american").query("kind == 'call'")),
}


@pytest.fixture(scope="module", params=["thin", "what-if", *OTHERS])
def surface(request, thin):
    if request.param in OTHERS:
        return OTHERS[request.param]()
    return thin if request.param == "thin" else thin.shift(spot=-0.05, days=2)


def spread_out(surface, size):
    """Between the expiries and beyond them."""
    random = np.random.default_rng(0)
    years = surface.expiries[-1] * random.uniform(0.01, 1.5, size)
    strike = surface.strike(log_moneyness=random.uniform(-0.3, 0.2, size) * np.sqrt(years), expiry=years)
    kind, quantity = random.choice(["call", "put"], size), random.uniform(-3, 5, size)
    return pd.DataFrame({"expiry": years, "strike": strike, "kind": kind, "quantity": quantity})


def test_positions_are_the_greeks_times_the_quantity(surface):
    book = spread_out(surface, 12).assign(exercise=["european", "american"] * 6).set_axis(list("abcdefghijkl"))
    risk = surface.risk(book, sticky=1.5)
    for label, row in book.iterrows():
        greeks = surface.greeks(**row.drop("quantity"), sticky=1.5)
        expected = row.quantity * np.array([greeks.price, greeks.delta, greeks.gamma, greeks.vega, greeks.theta])
        np.testing.assert_allclose(list(risk.positions.loc[label, "value":"theta"]), expected, rtol=1e-9, atol=1e-12)
    pd.testing.assert_series_equal(risk.total, risk.positions.loc[:, "value":"volga"].sum())


def test_one_option_has_its_price_std(surface):
    for _, row in spread_out(surface, 6).iterrows():
        expected = abs(row.quantity) * surface.price_std(**row.drop("quantity"))
        assert surface.risk([row.to_dict()]).value_std == pytest.approx(expected, rel=1e-6)


def test_vega_is_gathered_by_expiry(example):
    book = pd.DataFrame({"expiry": ["2026-06-18", "2026-04-17"] * 2, "strike": 5000, "kind": "put", "quantity": 1})
    vegas = example.risk(book).vega_by_expiry
    assert list(vegas.index) == [pd.Timestamp("2026-04-17 16:00"), pd.Timestamp("2026-06-18 16:00")]
    np.testing.assert_allclose(vegas, 2 * example.greeks(strike=5000, expiry=["2026-04-17", "2026-06-18"]).vega)


def test_with_a_known_carry_the_error_is_vegas_through_vol_cov():
    surface = vw.fit(with_spread(base(), 0.01), rate=0)
    book = random_book(surface, 20)
    risk = surface.risk(book)
    covariance = surface.vol_cov(strike=book.strike, expiry=book.expiry)
    assert risk.value_std == pytest.approx(np.sqrt(risk.positions.vega @ covariance @ risk.positions.vega), rel=1e-3)


def test_offsetting_positions_have_no_error_and_a_synthetic_has_the_forwards(thin):
    years, row = thin.expiries[3], thin.carry.iloc[3]
    book = pd.DataFrame({"expiry": years, "strike": row.forward, "kind": ["call", "put"], "quantity": [1, -1]})
    assert thin.risk(book.assign(kind="call")).value_std < 1e-9
    assert thin.risk(book).value_std == pytest.approx(row.forward_std * thin.discount(years), rel=1e-3)


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_large_book_on_a_grid_has_the_error_of_its_own_points(thin, monkeypatch, is_listed):
    book = random_book(thin, 1800) if is_listed else spread_out(thin, 1800)
    on_a_grid = thin.risk(book).value_std
    monkeypatch.setattr(value_error, "MOST_NODES", 2000)
    assert on_a_grid == pytest.approx(thin.risk(book).value_std, rel=0.03)


def test_a_loaded_surface_has_the_same_risk(thin, tmp_path):
    thin.save(tmp_path / "surface.json")
    book = random_book(thin, 20)
    assert vw.load(tmp_path / "surface.json").risk(book).value_std == pytest.approx(thin.risk(book).value_std)


def test_a_version_1_file_says_what_its_error_leaves_out():
    surface = vw.load(ROOT / "tests/storage/version_1/simulated_stock.json")
    book = random_book(surface, 1)
    risk = surface.risk(book)
    assert risk.value_std == pytest.approx(
        abs(risk.total.vega) * surface.vol_std(strike=book.strike[0], expiry=book.expiry[0])
    )
    assert "leaves out forwards and rates" in " ".join(risk.notes)
    assert surface.simulate(0.5, paths=20_000).mean() == pytest.approx(surface.forward(0.5), rel=0.01)


def scores(full, thin, exercise, seed):
    """The errors of a random book, a spread and a calendar, over their standard deviations."""
    live = thin.expiries[thin.expiries > 3 / 365]
    book = random_book(full, 40, seed, live)
    leg, pair = book.iloc[[0, 0]].assign(quantity=[1, -1]), live[seed % (len(live) - 1) :][:2]
    spread = leg.assign(strike=full.strike(delta=np.array([0.2, 0.35]) + seed % 5 / 10, expiry=leg.expiry))
    calendar = leg.assign(expiry=pair, strike=full.strike(delta=0.2 + seed % 7 / 10, expiry=pair[0]))
    for one in (book, spread, calendar):
        risk = thin.risk(one, exercise=exercise)
        yield (risk.total.value - book_value(full, one, exercise)) / risk.value_std


@needs_real_files
def test_value_std_is_the_size_of_the_error_on_thin_samples_of_real_chains():
    found = []
    indices = "cboe_csv/spx_2024-01-05.csv cboe_csv/ndx_2022-02-04.csv deribit/btc_2026-03-13_book_summary.json"
    for full in (vw.fit(DATA / name) for name in indices.split()):
        quotes = full.quotes.query("bid > 0 and abs(log_moneyness) < 2.3 * fitted_vol * expiry ** 0.5")
        prices = quotes[["expiry", "strike", "kind", "bid", "ask"]]
        vols = quotes.query("reason == 'fitted'")[["expiry", "strike", "forward", "discount", "bid_vol", "ask_vol"]]
        for seed in range(16):
            table, each = (prices, 10) if seed % 2 else (vols, 5)
            table = table[table.expiry.isin(np.random.default_rng(seed).choice(full.expiries, 6, replace=False))]
            few = table.sample(frac=1, random_state=seed).groupby("expiry").head(each)
            found += scores(full, vw.fit(few, as_of=full.as_of, spot=full.spot), "european", seed)
    closes = pd.read_parquet(SHARED / "scoreboard/stocks/closes.parquet")
    for seed, (_, chain) in enumerate(list(closes[closes.as_of == closes.as_of.min()].groupby("underlying"))[::2]):
        full = vw.fit(chain)
        found += scores(full, vw.fit(chain.sample(frac=0.1, random_state=seed), spot=full.spot), "american", seed)
    assert 0.7 < np.sqrt(np.mean(np.square(found))) < 1.3
