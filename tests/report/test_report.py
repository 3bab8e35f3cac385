import io

import numpy as np
import pandas as pd
import pytest
from pages import cards, figures, flawed_chain, listing, stock_chain
from support import ROOT, STRIKES, base, vols, with_spread

import volweave as vw
from volweave.api.queries import fit_of
from volweave.report.csv_text import to_csv
from volweave.report.page import surface_page

PLOTS = ["smile", "residuals", "surface", "term_structure", "density", "local_vol", "uncertainty"]


def test_the_smile_figure_shows_the_surface_and_its_quotes(example):
    years = example.expiries[3]
    traces = {trace.name: trace for trace in example.plot_smile(years).data}
    np.testing.assert_allclose(traces["Fit"].y, 100 * example.vol(strike=traces["Fit"].x, expiry=years), rtol=1e-4)
    assert len(traces["Mid"].x) == ((example.quotes.expiry == years) & (example.quotes.reason == "fitted")).sum()


@pytest.mark.parametrize("name", PLOTS)
def test_every_figure_draws_from_one_quote_and_from_a_loaded_file(name, example, tmp_path):
    example.save(tmp_path / "surface.json")
    for surface in (vw.fit(vols(1.0, [100], 0.2)), vw.load(tmp_path / "surface.json")):
        assert len(getattr(surface, f"plot_{name}")().data) >= 1


def test_text_in_a_csv_stays_text():
    table = pd.DataFrame({"name": ["=1+1", "@x", "-A", " +B", "SPX", None], "value": -1.5})
    written = pd.read_csv(io.StringIO(to_csv(table)))
    assert list(written.name[:5]) == ["'=1+1", "'@x", "'-A", "' +B", "SPX"]
    assert (written.value == -1.5).all()


def test_the_report_lists_the_quotes_that_were_set_aside(tmp_path):
    table = base()
    table.loc[1, "vol"] = np.nan
    vw.fit(table).report(tmp_path / "report.html")
    assert "vol missing" in (tmp_path / "report.html").read_text(encoding="utf-8").partition("Quotes set aside")[2]


def page_of(surface):
    return surface_page(fit_of(surface))


def named(figure):
    return {trace.name: trace for trace in figure.data}


def test_the_menu_of_a_lone_figure_rescales_it(example):
    for button, years in zip(example.plot_smile().layout.updatemenus[0].buttons, example.expiries, strict=True):
        data, ranges = button.args
        alone = example.plot_smile(years)
        assert list(data["y"][2]) == list(alone.data[2].y)
        assert list(ranges["yaxis.range"]) == list(alone.layout.yaxis.range)
        assert ranges["xaxis.range"][0] < example.forward(years) < ranges["xaxis.range"][1]


def test_a_miss_is_judged_by_the_spread_and_not_by_the_distance_from_the_mid():
    """The mids sit near the bids, and SSVI cannot follow the zigzag, so the two rules disagree both ways."""
    table = vols(0.5, np.linspace(80, 120, 21), 0.2 + 0.004 * np.resize([1, -1, 0.4, -0.4], 21))
    surface = vw.fit(table.assign(bid_vol=table.vol - 0.0005, ask_vol=table.vol + 0.0055), method="ssvi")
    quotes = surface.quotes
    is_far_from_mid = (quotes.fitted_vol - quotes.vol).abs() > 0.003
    assert (is_far_from_mid & quotes.inside).any()
    assert (~is_far_from_mid & ~quotes.inside).any()
    dots = named(surface.plot_residuals())["Outside bid-ask"]
    assert [strike for _, strike, _ in dots.customdata] == list(quotes.strike[~quotes.inside])
    assert (np.abs(dots.y) > 1).all()
    assert list(named(surface.plot_smile())["Outside bid-ask"].x) == list(quotes.strike[~quotes.inside])


def test_a_bare_vol_is_marked_when_it_is_over_a_point_off():
    surface = vw.fit(vols(0.5, STRIKES, [0.2, 0.2, 0.23, 0.2, 0.2]), method="ssvi")
    is_far = (surface.quotes.fitted_vol - surface.quotes.vol).abs() > 0.01
    assert 0 < is_far.sum() < len(is_far)
    assert list(named(surface.plot_smile())["Over a point off"].x) == list(STRIKES[is_far])


def test_an_expiry_with_no_usable_quote_still_has_its_smile():
    crossed = with_spread(vols(0.5, STRIKES, 0.2), -0.01)
    page = page_of(vw.fit(pd.concat([with_spread(base(), 0.01), crossed])))
    table = listing(page, "By expiry")
    assert (list(table["Used"]), list(table["Set aside"])) == ([5, 0, 5], [0, 5, 0])
    smile = figures(page, "Smile")[0]
    marked = [
        data["x"] for style, data in zip(smile["data"], smile["views"][1]["traces"], strict=True) if style.get("meta")
    ]
    assert sorted(np.concatenate(marked)) == list(STRIKES)


def test_the_table_by_expiry_agrees_with_the_queries_and_the_summary():
    surface = vw.fit(flawed_chain())
    table, terms = listing(page_of(surface), "By expiry"), surface.term_structure()
    np.testing.assert_allclose(table["Forward"], terms.forward, rtol=1e-7)
    np.testing.assert_allclose(table["Rate, %"], 100 * surface.carry.rate, rtol=1e-7)
    np.testing.assert_allclose(
        table[["ATM vol, %", "Risk reversal", "Butterfly"]],
        100 * terms[["atm", "risk_reversal", "butterfly"]],
        rtol=1e-6,
    )
    judged = surface.quotes.dropna(subset=["bid_vol", "ask_vol"]).query("reason.str.contains('^fitted|stale')")
    assert judged.inside.mean() == surface.summary().to_dict()["inside_bid_ask"] < 1
    np.testing.assert_allclose(table["Inside, %"], 100 * judged.groupby("expiry").inside.mean().astype(float), atol=0.1)


def test_the_cards_tell_a_sound_surface_from_a_thin_one_and_from_an_arbitrage(example):
    assert set(cards(page_of(example)).values()) == {"good"}
    thin = cards(page_of(vw.fit(with_spread(base(), 0.08))))
    assert [level for headline, level in thin.items() if headline.startswith("Wide: ±")] == ["doubtful"]
    humped = vw.fit(vols(0.25, [95, 100, 105], [0.2, 0.24, 0.2]), method="spline")
    assert cards(page_of(humped))["Arbitrage found"] == "bad"
    assert cards(page_of(vw.fit(base(), method="ssvi")))["No arbitrage found"] == "doubtful"


def test_the_local_vol_map_keeps_a_quiet_first_day_and_cuts_off_no_colour():
    days, atm = np.array([1, 2, 3, 7, 30]), np.array([0.3, 0.3, 0.45, 0.52, 0.5])
    table = pd.concat(vols(day / 365, [98, 100, 102], vol) for day, vol in zip(days, atm, strict=True))
    surface = vw.fit(table, as_of="2026-03-10 08:00", venue="crypto")
    heat = surface.plot_local_vol().data[0]
    edges, values = np.array(heat.x), np.array(heat.z, dtype=float)
    at_the_money = values[len(values) // 2]
    np.testing.assert_allclose(at_the_money[(edges[1:] < 2.001 / 365) & (edges[:-1] > 0.999 / 365)], 30, atol=1)
    middles = (edges[1:] + edges[:-1]) / 2
    exact = 100 * surface.local_vol(delta=0.5, expiry=middles)
    np.testing.assert_allclose(at_the_money[middles < 3 / 365], exact[middles < 3 / 365], rtol=0.02)
    for drawn in (heat, surface.plot_uncertainty().data[0]):
        assert drawn.zmin <= np.min(drawn.z) < np.max(drawn.z) <= drawn.zmax


def test_events_dividends_and_borrow_are_drawn_with_their_bands():
    surface = vw.fit(stock_chain())
    page, carry = page_of(surface), surface.carry
    drawn = {
        trace["name"]: trace
        for title in ("Term structure", "Forward curve")
        for trace in figures(page, title)[0]["data"]
    }
    for name, table, size, unit in (
        ("Implied move", surface.events, "move", 100),
        ("Cash dividend", surface.dividends, "amount", 1),
    ):
        trace = drawn[name]
        table = table[: len(trace["x"])]
        assert len(table) > 0
        assert not table.declared.any()
        np.testing.assert_allclose(trace["y"], unit * table[size], rtol=1e-4)
        np.testing.assert_allclose(trace["error_y"]["array"], 1.96 * unit * table[f"{size}_std"], rtol=1e-4)
        np.testing.assert_allclose(
            np.add(trace["x"], trace["error_x"]["array"]), surface.years(table.latest), atol=1e-4
        )
    np.testing.assert_allclose(drawn["Borrow and yield"]["y"], 100 * carry.borrow, atol=1e-3)
    assert (np.array(drawn["Band of borrow and yield"]["y"][: len(carry)]) > 100 * carry.borrow).all()
    np.testing.assert_allclose(
        drawn["Band of rate"]["y"][: len(carry)], 100 * (carry.rate + 1.96 * carry.rate_std), atol=1e-3
    )


@pytest.mark.parametrize("name", ["simulated_stock", "simulated_vols"])
def test_a_version_1_file_gives_a_page(name):
    surface = vw.load(ROOT / "tests/storage/version_1" / f"{name}.json")
    page = page_of(surface)
    np.testing.assert_allclose(listing(page, "By expiry")["ATM vol, %"], 100 * surface.term_structure().atm, rtol=1e-6)
    assert len(figures(page, "Smile")[0]["views"]) == len(surface.expiries)
    assert "keeps no quotes once it is saved" in page
    assert "<h2>Residuals" not in page


def test_a_smile_whose_wing_reaches_no_delta_is_still_drawn_near_the_money():
    surface = vw.fit(vols(0.25, [90, 95, 100, 105, 106], [0.22, 0.21, 0.2, 0.2, 0.9]), method="spline")
    assert surface.greeks(strike=1e6, expiry=0.25).delta > 0.5
    page = page_of(surface)
    for title in ("Smile", "Density"):
        low, high = figures(page, title)[0]["views"][0]["near"]["xaxis"]
        assert 10 < low < 100 < high < 1000


@pytest.mark.filterwarnings("error")
def test_a_delta_that_a_steep_wing_never_reaches_is_nan_or_refused():
    surface = vw.fit(vols(0.25, [90, 95, 100, 105, 106], [0.22, 0.21, 0.2, 0.2, 0.9]), method="spline")
    row = surface.term_structure(delta=0.1).iloc[0]
    assert row.atm == pytest.approx(0.2)
    assert row[["risk_reversal", "butterfly"]].isna().all()
    with pytest.raises(vw.InputError, match="No strike has delta"):
        surface.strike(delta=0.1, expiry=0.25)


@pytest.mark.filterwarnings("error")
def test_a_column_of_objects_with_no_text_is_written_as_it_is():
    table = pd.DataFrame({"count": [3, None], "nothing": [np.nan, np.nan]}, index=[0, 0], dtype=object)
    assert to_csv(table) == "count,nothing\n3,\n,\n"


def test_a_swaptions_page_has_plain_forwards_and_no_borrow():
    smiles = pd.DataFrame([[47, 43.5, 48.5], [55.5, 54, 58]], index=["6M", "2Y"], columns=["-50bp", "ATM", "+50bp"])
    page = page_of(vw.fit(smiles, forward=-0.002, shift=0.03, vol_type="normal", vol_unit="bp"))
    assert '"Forward -0.002"' in page
    assert {one["title"]: one["decimals"] for one in figures(page, "By expiry")[0]["columns"]}["Forward"] == 3
    assert "Borrow and yield" not in [trace["name"] for trace in figures(page, "Forward curve")[0]["data"]]


@pytest.mark.parametrize("is_in_columns", [False, True])
def test_a_foreign_rate_that_was_given_comes_back_with_no_band(is_in_columns):
    quotes = pd.DataFrame({"expiry": ["1M", "1Y"], "atm": 0.07, "rr25": -0.003, "bf25": 0.001})
    conventions = {"delta_type": "spot", "premium_adjusted": False, "atm": "dns", "strangle": "smile"}
    if is_in_columns:
        surface = vw.fit(quotes.assign(spot=1.09, domestic_rate=0.05, foreign_rate=0.035), **conventions)
    else:
        surface = vw.fit(quotes, spot=1.09, rate=0.05, dividend_yield=0.035, **conventions)
    np.testing.assert_allclose(surface.carry.borrow, 0.035, atol=1e-7)
    drawn = {trace["name"]: trace for trace in figures(page_of(surface), "Forward curve")[0]["data"]}
    np.testing.assert_allclose(drawn["Band of borrow and yield"]["y"], 3.5)


def test_the_band_by_expiry_is_that_of_the_delta_neutral_vol_beside_it():
    quotes = pd.DataFrame({"expiry": [1.0], "atm": 0.2, "rr25": -0.01, "bf25": 0.005})
    conventions = {"delta_type": "forward", "premium_adjusted": False, "atm": "dns", "strangle": "smile"}
    surface = vw.fit(quotes, spot=1.09, rate=0.05, dividend_yield=0.035, **conventions)
    row = listing(page_of(surface), "By expiry").iloc[0]
    assert row["95% band, ±"] == pytest.approx(196 * surface.vol_std(delta=0.5, expiry=1.0), rel=1e-4)
