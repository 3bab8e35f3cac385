import io
import re
import shutil

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from support import EXAMPLE, base, vols

import volweave as vw
from volweave.report import html
from volweave.report.tables import to_csv

HOSTILE = "</script><img src=x onerror=alert(1)>$title"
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


@pytest.fixture
def page():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*quiet, "--enable-unsafe-swiftshader"]
        )
        yield browser.new_page(offline=True)


def offers_an_upload(page):
    titles = page.locator(".modebar-btn").evaluate_all("buttons => buttons.map(button => button.dataset.title)")
    assert "Zoom" in titles
    return bool(re.search("share|cloud|studio", " ".join(titles), re.IGNORECASE))


def test_a_figure_shown_by_the_user_offers_no_upload(example, page, tmp_path):
    figure = example.plot_smile().update_layout(template="plotly_dark")
    figure.write_html(path := tmp_path / "figure.html", config={"showSendToCloud": True})
    page.goto(path.as_uri())
    page.wait_for_selector(".modebar-btn", state="attached")
    assert not offers_an_upload(page)


def test_a_page_offers_no_upload_whatever_its_figures(page, tmp_path):
    (path := tmp_path / "page.html").write_text(
        html.page("", [html.section("", "", go.Figure(go.Scatter(y=[1, 2])))]), encoding="utf-8"
    )
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert not offers_an_upload(page)


def test_the_report_works_offline_in_a_browser(page, tmp_path):
    surface, path = vw.fit(pd.read_csv(EXAMPLE).assign(underlying=HOSTILE)), tmp_path / "report.html"
    surface.report(path)
    faults, requests = [], []
    page.on("console", lambda message: faults.extend([message.text] * (message.type == "error")))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=120_000)
    page.locator("select").first.select_option(index=7)
    drawn = page.evaluate("document.querySelector('.js-plotly-plot').data[2]")
    heading, images, plots = page.inner_text("h1"), page.locator("img").count(), page.locator(".js-plotly-plot").count()
    assert not offers_an_upload(page)
    np.testing.assert_allclose(drawn["y"], 100 * surface.vol(strike=drawn["x"], expiry=surface.expiries[7]), rtol=1e-4)
    assert heading.startswith(HOSTILE.upper())
    assert (faults, images, plots) == ([], 0, len(PLOTS))
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]


def test_the_report_lists_the_quotes_that_were_set_aside(tmp_path):
    table = base()
    table.loc[1, "vol"] = np.nan
    vw.fit(table).report(tmp_path / "report.html")
    assert "vol missing" in (tmp_path / "report.html").read_text(encoding="utf-8").partition("Quotes set aside")[2]
