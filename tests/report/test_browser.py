"""The pages as a reader uses them, in Chromium."""

import re

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from pages import HOSTILE, flawed_chain
from playwright.sync_api import expect

import volweave as vw
from volweave.api.queries import fit_of
from volweave.batch.index import index_page
from volweave.batch.outputs import summary_table
from volweave.lab.simulated import listed_chain
from volweave.report import html
from volweave.report.page import surface_page
from volweave.report.scales import TypicalBand

SMILE, RESIDUALS, MOVES, TERM, FORWARD, DENSITY, SHEET, LOCAL_VOL = 0, 1, 2, 4, 5, 6, 7, 8
# What Plotly has really drawn: the value of each marker that lies within its axes, by the name of its trace.
IN_VIEW = """plot => {
    const seen = {};
    for (const trace of plot.querySelectorAll(".scatterlayer .trace")) {
        const {name, yaxis} = trace.__data__[0].trace;
        const panel = plot.querySelector(`.nsewdrag[data-subplot="x${yaxis === "y2" ? yaxis : "y"}"]`);
        const box = panel.getBoundingClientRect();
        seen[name] = [...trace.querySelectorAll(".point")].filter(point => {
            const {x, y, width, height} = point.getBoundingClientRect();
            const [across, down] = [x + width / 2, y + height / 2];
            return across >= box.left && across <= box.right && down >= box.top && down <= box.bottom;
        }).map(point => point.__data__.x);
    }
    return seen;
}"""
PIXEL = """(plot, [x, y]) => {
    const {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
    return [box.x + xaxis._offset + xaxis.d2p(x), box.y + yaxis._offset + yaxis.d2p(y)];
}"""


@pytest.fixture(scope="module")
def surface():
    return vw.fit(flawed_chain().assign(underlying=HOSTILE))


@pytest.fixture(scope="module")
def report(visit, surface, example):
    return visit(surface_page(fit_of(surface), fit_of(example).surface))


@pytest.fixture
def page(report):
    choose(report, 1, "near")
    yield report
    assert report.faults == []


def plot(page, place):
    return page.locator(".js-plotly-plot").nth(place)


def settle(page):
    page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done)))")


def choose(page, expiry, strikes):
    page.select_option("#expiry", index=expiry)
    if page.input_value("#strikes") != strikes:
        page.select_option("#strikes", strikes)
    settle(page)


def centre(figure):
    figure.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    return figure


def hover(page, place, x, y):
    figure = centre(plot(page, place))
    page.mouse.move(*figure.evaluate(PIXEL, [x, y]))
    label = figure.locator(".hoverlayer .hovertext")
    expect(label).to_have_count(1)
    return " ".join(label.locator("tspan.line").all_text_contents())


def ranges(figure):
    return figure.evaluate("plot => [plot.layout.xaxis.range, plot.layout.yaxis.range]")


def cells(table, title):
    column = table.locator("th").all_inner_texts().index(title)
    return table.locator(f"td:nth-child({column + 1})").all_inner_texts()


def assert_smiles_mark(page, quotes):
    """With all strikes shown, each kind of marker is in view at just the strikes of its quotes."""
    is_outside, is_twin = ~quotes.inside.fillna(True), quotes.reason.str.startswith("the other option")
    has_vol = quotes[["bid_vol", "vol", "ask_vol"]].notna().any(axis=1)
    kinds = {
        "Outside bid-ask": quotes.used & is_outside,
        "Twin outside bid-ask": is_twin & is_outside,
        "Set aside": ~quotes.used & ~is_twin & has_vol,
        "Set aside, no vol": ~quotes.used & ~is_twin & ~has_vol,
        "Ask only": quotes.reason.str.startswith("no usable bid"),
        "Bid only": quotes.reason.str.startswith("no usable ask"),
        "Mid": quotes.reason == "fitted",
    }
    for place, years in enumerate(np.unique(quotes.expiry)):
        choose(page, place, "all")
        seen = plot(page, SMILE).evaluate(IN_VIEW)
        for name, rows in kinds.items():
            assert sorted(seen.get(name, [])) == sorted(quotes.strike[rows & (quotes.expiry == years)]), name
    seen = plot(page, RESIDUALS).evaluate(IN_VIEW)
    assert sum(len(seen.get(name, [])) for name in list(kinds)[:3]) == is_outside.sum()
    return {name for name, rows in kinds.items() if rows.any()}


def test_the_marks_equal_the_data(page, surface, visit):
    poor = vw.fit(listed_chain(3, 15), method="ssvi")
    other = visit(surface_page(fit_of(poor)))
    assert len(assert_smiles_mark(page, surface.quotes) | assert_smiles_mark(other, poor.quotes)) == 7
    other.close()


def test_each_named_outlier_leads_to_its_place_on_the_smile(page, surface):
    stale = surface.quotes[surface.quotes.reason.str.contains("stale")]
    names = surface.summary().to_dict()["outliers"]
    assert len(names) == len(stale) >= 2
    for name, quote in zip(names, stale.itertuples(), strict=True):
        page.get_by_role("button", name=name).click()
        expect(plot(page, SMILE).locator(".annotation")).to_have_text(f"{quote.strike:g}")
        expect(plot(page, SMILE)).to_be_in_viewport(ratio=0.9)
        assert name.startswith(page.input_value("#expiry").split()[0])
        assert quote.strike in plot(page, SMILE).evaluate(IN_VIEW)["Set aside"]


def test_a_marked_quote_outside_the_opening_view_is_announced(page):
    choose(page, 4, "near")
    assert "outside this view: 1." in page.inner_text("figcaption")
    page.get_by_role("button", name="Show all strikes").click()
    expect(page.locator("figcaption")).to_be_empty()
    assert len(plot(page, SMILE).evaluate(IN_VIEW)["Set aside"]) == 1


def test_the_smile_stays_in_view_after_a_zoom_and_a_step(page, surface):
    smile = centre(plot(page, SMILE))

    def zoom():
        before, box = ranges(smile), smile.bounding_box()
        page.mouse.move(box["x"] + 150, box["y"] + 60)
        page.mouse.down()
        page.mouse.move(box["x"] + 260, box["y"] + 140, steps=3)
        page.mouse.up()
        settle(page)
        assert np.diff(ranges(smile)[0]) < np.diff(before[0]) / 4

    zoom()
    page.get_by_role("button", name="Later").click()
    settle(page)
    years, (strikes, vols) = surface.expiries[2], ranges(smile)
    assert strikes[0] < surface.strike(delta=-0.1, expiry=years) < surface.strike(delta=0.1, expiry=years) < strikes[1]
    fit = 100 * surface.vol(strike=np.linspace(*strikes), expiry=years)
    assert vols[0] < fit.min() < fit.max() < vols[1] < vols[0] + 2 * np.ptp(fit)
    assert len(smile.evaluate(IN_VIEW)["Mid"]) >= 7
    zoom()
    smile.locator("[data-title='Reset axes']").click()
    settle(page)
    assert ranges(smile) == [strikes, vols]


def test_one_choice_of_expiry_serves_the_whole_page(page, surface):
    page.locator(".listing").nth(1).locator("tbody tr").nth(3).click()
    for place in (SMILE, MOVES, DENSITY):
        expect(plot(page, place)).to_contain_text(f"Forward {surface.forward(surface.expiries[3]):,.2f}")
    drawn = plot(page, SMILE).evaluate("plot => plot.data[2]")
    np.testing.assert_allclose(drawn["y"], 100 * surface.vol(strike=drawn["x"], expiry=surface.expiries[3]), rtol=1e-4)
    assert page.locator("tr.chosen td").first.inner_text() == page.input_value("#expiry")


def test_one_hover_gives_a_quote_with_the_fit_at_its_strike(page, surface):
    quotes = surface.quotes[(surface.quotes.expiry == surface.expiries[1]) & (surface.quotes.reason == "fitted")]
    quote = quotes.iloc[quotes.log_moneyness.abs().argmin()]
    low, high = surface.vol_band(strike=quote.strike, expiry=quote.expiry)
    text = hover(page, SMILE, quote.strike + 0.7, 100 * quote.vol + 2)
    assert f"Strike {quote.strike:,g} Fit {quote.fitted_vol:.2%}, 95% band {100 * low:.2f} to {high:.2%}" in text
    assert f"{quote.kind.capitalize()}, row {quote.row} " in text
    assert f"bid {quote.bid_vol:.2%}, mid {quote.vol:.2%}, ask {quote.ask_vol:.2%}" in text
    across, down = plot(page, SMILE).evaluate(PIXEL, [quote.strike, ranges(plot(page, SMILE))[1][0]])
    page.mouse.move(0, 0)
    page.mouse.move(across, down + 80)  # in the lower panel
    expect(plot(page, SMILE).locator(".hovertext")).to_contain_text(f"row {quote.row}")


def test_a_spread_near_the_money_is_tall_enough_to_see(page):
    heights = plot(page, SMILE).evaluate(
        """plot => [...plot.querySelectorAll(".xy2 .js-line")].map(line => line.getBoundingClientRect().height)"""
    )
    assert min(heights) > 10


def test_other_hovers_give_the_date_and_the_unit(page, surface):
    years, date = surface.expiries[2], str(surface.carry.expiry[2].date())
    atm = surface.vol(log_moneyness=0, expiry=years)
    assert re.match(rf"{date} .*{atm:.2%}", hover(page, TERM, years, 100 * atm))
    assert re.match(rf"{date} .*Forward", hover(page, FORWARD, years, surface.forward(years)))
    assert re.match(r"\d{4}-.*Strike [\d,.]+, 25-delta put Local vol [\d.]+%", hover(page, LOCAL_VOL, years, 3))


def test_the_table_of_quotes_sorts_filters_and_leads_to_the_smile(page, surface):
    table, quotes = page.locator(".listing").first, surface.quotes
    is_twin = quotes.reason.str.startswith("the other option")
    listed = quotes[~quotes.inside.fillna(True) | (~quotes.used & ~is_twin)]
    assert "stale" in cells(table, "Why")[0]
    for is_falling in (False, True):
        table.get_by_role("button", name="Strike").click()
        assert list(map(float, cells(table, "Strike"))) == sorted(listed.strike, reverse=is_falling)
    table.get_by_label("Search").fill("STALE put")
    assert cells(table, "Kind") == ["put"]
    table.get_by_label("Search").fill("")
    table.get_by_label("Why").select_option("no live quote")
    dead = listed[listed.reason == "no live quote"]
    assert cells(table, "Row") == list(map(str, dead.row))
    choose(page, 0, "near")
    table.locator("tbody tr").first.click()
    expect(plot(page, SMILE).locator(".annotation")).to_have_text(f"{dead.strike.iloc[0]:g}")
    assert plot(page, SMILE).evaluate(IN_VIEW)["Set aside, no vol"] == list(dead.strike)


def test_a_marker_among_the_residuals_leads_to_the_smile(page):
    figure = centre(plot(page, RESIDUALS))
    marks = figure.evaluate("plot => plot.data.find(trace => trace.name === 'Set aside')")
    hover(page, RESIDUALS, marks["x"][0], marks["y"][0])
    page.mouse.down()
    page.mouse.up()
    expect(plot(page, SMILE).locator(".annotation")).to_have_text(f"{marks['customdata'][0][1]:g}")


def test_the_3d_plot_names_its_points_and_lets_the_wheel_scroll_the_page(page, surface):
    box, top = centre(plot(page, SHEET)).bounding_box(), page.evaluate("scrollY")
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=5)
    expect(label := plot(page, SHEET).locator(".hovertext")).to_be_visible(timeout=30_000)
    date, strike, vol = re.match(r"(\S+) .*Strike ([\d,.]+), .*vol ([\d.]+)%", label.text_content()).groups()
    assert float(vol) == pytest.approx(100 * surface.vol(strike=float(strike.replace(",", "")), expiry=date), abs=0.5)
    page.mouse.wheel(0, -200)
    page.wait_for_function("top => scrollY < top - 100", arg=top)


def offers_an_upload(page):
    titles = page.locator(".modebar-btn").evaluate_all("buttons => buttons.map(button => button.dataset.title)")
    assert "Zoom" in titles
    return bool(re.search("share|cloud|studio", " ".join(titles), re.IGNORECASE))


def test_no_control_leads_off_the_page(page):
    address = page.url
    assert page.locator("a[href], form, iframe, img").count() == 0
    assert not offers_an_upload(page)
    # Each kind of tool once, and every other button.
    tools = [plot(page, place).locator(".modebar-btn") for place in (SMILE, SHEET)]
    for buttons in (*tools, page.locator("button:not(.modebar-btn)")):
        buttons.evaluate_all("buttons => buttons.forEach(button => button.click())")
    settle(page)
    assert (page.url, len(page.context.pages)) == (address, 1)
    assert page.inner_text("h1").startswith(HOSTILE.upper())


@pytest.mark.parametrize("width", [360, 1100])
def test_toolbars_cover_no_legend_and_axes_stay_on_the_page(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.wait_for_function(
        """() => [...document.querySelectorAll(".js-plotly-plot")]
            .every(plot => Math.abs(plot._fullLayout.width - plot.clientWidth) < 2)"""
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for figure in page.locator(".js-plotly-plot:has(.legend)").all():
        legend, tools, title, ticks = (
            figure.locator(part).first.bounding_box()
            for part in (".legend .bg", ".modebar", ".ytitle", ".xaxislayer-above:has(.xtick)")
        )
        assert legend["y"] >= max(part["y"] + part["height"] for part in (tools, ticks))
        assert title["x"] >= figure.bounding_box()["x"] - 1


def test_the_smile_fits_a_window_as_soon_as_it_narrows(page):
    page.set_viewport_size({"width": 500, "height": 900})
    page.wait_for_function("document.querySelector('.js-plotly-plot')._fullLayout.width < 500")
    page.evaluate(
        """() => addEventListener("resize", () => {
            const plot = document.querySelector(".js-plotly-plot");
            window.widths = [plot._fullLayout.width, plot.clientWidth];
        }, {once: true})"""
    )
    page.set_viewport_size({"width": 420, "height": 900})
    drawn, available = page.wait_for_function("window.widths").json_value()
    page.set_viewport_size({"width": 1100, "height": 900})
    assert drawn == pytest.approx(available, abs=1)


def test_a_figure_shown_by_the_user_offers_no_upload(example, visit):
    figure = example.plot_smile().update_layout(template="plotly_dark")
    assert not offers_an_upload(visit(figure.to_html(config={"showSendToCloud": True}), ".modebar-btn"))


def test_a_page_offers_no_upload_whatever_its_figures(visit):
    assert not offers_an_upload(visit(html.page("", [html.section("", "", go.Figure(go.Scatter(y=[1, 2])))])))


def test_a_comparison_draws_the_held_out_quotes_of_each_expiry(visit, tmp_path):
    result = vw.compare(listed_chain(3, 30).assign(underlying=HOSTILE), methods=["sabr", "mtgp"])
    result.report(tmp_path / "page.html")
    page = visit((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert page.locator(".verdict b").first.inner_text() == "Most accurate: Default model (mtgp)"
    table = page.locator(".listing")
    assert cells(table, "Method") == ["Default model (mtgp)", "SABR by expiry (sabr)"]
    assert cells(table, "Mean error, held out") == [f"{error:.3f}" for error in sorted(result.table.held_out_mae)]
    for place, (years, quotes) in enumerate(result.held_out.groupby("expiry")):
        choose(page, place, "all")
        assert plot(page, 0).evaluate(IN_VIEW)["Held out"] == list(quotes.strike)
        drawn = plot(page, 0).evaluate("plot => plot.data.find(trace => trace.name === 'Error of sabr').y")
        error = result.surfaces["sabr"].vol(strike=quotes.strike, expiry=years) - quotes.vol
        np.testing.assert_allclose(drawn, 100 * error, atol=1e-3)
    assert (page.faults, page.locator("a[href], img").count()) == ([], 0)


def test_the_index_of_5000_names_is_small_and_finds_any_of_them(visit):
    names = [f"N{n:04}" for n in range(5000)]
    fitted = pd.DataFrame({"name": names, "inside_bid_ask": np.linspace(1, 0.95, 5000)})
    rows = fitted.assign(date="2026-03-06", status="fitted", is_poor=False, rmse=0.001, quotes=99).to_dict("records")
    rows.append({"name": HOSTILE, "date": "", "status": "failed", "error": HOSTILE})
    text = index_page(summary_table(rows), {(name, "2026-03-06"): TypicalBand(20, 0.1, 0.2) for name in names})
    assert len(text) < 1_000_000
    page = visit(text, "tbody tr")
    table, failures = page.locator(".listing").all()
    assert cells(table, "Name")[:3] == [HOSTILE, "N4999", "N4998"]
    assert cells(failures, "Error") == [HOSTILE]
    table.get_by_role("button", name="Show more").click()
    assert table.locator("output").inner_text() == "Showing 1,000 of 5,001"
    table.get_by_label("Search").fill("n0007")
    assert cells(table, "Name") == ["N0007"]
    assert (page.faults, page.locator("a[href], img").count()) == ([], 0)
