"""Vendors' own files, where they are at hand."""

import numpy as np
import pandas as pd
import pytest
from support import DATA, SHARED, needs_real_files, price_arbitrage

import volweave as vw

pytestmark = needs_real_files
ETFS = "yfinance/etfs_2026-04_incl_illiquid.csv"
FILES = [  # pattern, options, least share inside bid-ask
    ("cboe_csv/spx_2024-01-05.csv", {}, 0.99),
    ("cboe_csv/spx_2022-02-04.csv", {}, 0.99),
    ("cboe_csv/ndx_2022-02-04.csv", {}, 0.99),
    ("cboe_csv/spx_2022-07-12_intraday.csv", {}, 0.99),
    ("cboe_dat/spx_2020-03-20_covid.dat", {}, 0.99),
    ("cboe_csv/spx_2022-01-07*", {}, 0.97),
    ("cboe_csv/spx_2022-09-13*", {"as_of": "2022-09-12"}, 0.97),
    ("cboe_csv/spx_2023-08-18.csv", {}, 0.97),
    ("cboe_csv/spx_2024-11-08*", {}, 0.97),
    ("cboe_csv/amd*", {}, 0.95),
    ("cboe_csv/tsla*", {}, 0.95),
    ("cboe_dat/aapl*", {}, 0.95),
    ("cboe_dat/spy*", {}, 0.95),
    ("cboe_dat/spx_2011*", {}, 0.97),
    ("yahoo_api/*", {}, 0.95),
    ("cboe_json/*", {}, 0.97),
    ("deribit/*.json", {}, 0.97),
    ("deribit/*.csv", {"underlying": "ETH"}, 0.97),
    ("futures/*", {"as_of": "2025-09-08", "expiry": "2025-12-16"}, 0.95),
    ("historicaloptiondata/*", {}, 0.97),
    ("iv_quotes/*", {}, 0.97),
    ("ivolatility/*", {"as_of": "2011-01-04"}, 0.97),
    ("nse/*", {"as_of": "2024-05-03"}, 0.89),
    ("optionmetrics/*", {}, 0.97),
    ("optionsdx/*", {"as_of": "2016-01-07"}, 0.95),
    ("xlsx/*", {"as_of": "2022-04-01"}, 0.97),
    ("yfinance/aapl*", {}, 0.95),
    ("yfinance/spx*", {"as_of": "2026-01-30"}, 0.97),
    (ETFS, {"as_of": "2026-04-10", "underlying": "QQQ"}, 0.95),
    (ETFS, {"as_of": "2026-04-10", "underlying": "BOTZ"}, 0.95),
]


@pytest.mark.parametrize(("pattern", "options", "share"), FILES, ids=[row[0] for row in FILES])
def test_every_vendor_fits_inside_its_spreads(pattern, options, share):
    surface = vw.fit(sorted(DATA.glob(pattern)), **options)
    quotes = surface.quotes[surface.quotes.reason.str.match("fitted")].dropna(subset=["bid_vol", "ask_vol"])
    assert quotes.fitted_vol.between(quotes.bid_vol, quotes.ask_vol).mean() >= share
    assert surface.check_arbitrage().proved
    assert price_arbitrage(surface, calendar_order="futures" not in pattern) == 0


@pytest.mark.parametrize(
    ("name", "options", "expiry", "strike", "vol"),
    [
        ("brokers/tdameritrade*", {"rate": 0.001, "forward": 245.4}, "2021-05-21", 245, 0.288),
        ("brokers/bybit*", {}, "2023-10-27", 1650, 0.271),
        ("brokers/barchart*", {"as_of": "2020-07-02", "spot": 312.23}, "2021-01-15", 310, 0.253),
        ("brokers/thinkorswim*", {}, "2019-05-17", 45, 0.24),  # the file has 24.9% for the call and 23.0% for the put
        ("nse_api/*", {}, "2023-05-25", 43300, 0.13),  # 9.9% and 16.0%, both at the exchange's fixed rate of 10%
        ("grids/spx*", {"spot": 5768.7}, "1M", 5768.7, 0.1541),
        ("grids/eurusd*", {"underlying": "SPX", "as_of": "2023-08-15"}, "2023-09-15", 4455, 0.137),
    ],
)
def test_brokers_files_give_the_vol_that_their_quotes_imply(name, options, expiry, strike, vol):
    surface = vw.fit(sorted(DATA.glob(name)), **options)
    assert surface.vol(strike=strike, expiry=expiry) == pytest.approx(vol, abs=0.003)


def test_an_exchanges_own_vol_follows_from_our_reading_and_its_rate():
    chain = vw.read_chain(DATA / "nse_api/banknifty_2023-05-03.json")
    (call,) = chain.quotes.query(
        "strike == 43300 and kind == 'call' and '2023-05-25' < settlement < '2023-05-26'"
    ).itertuples()
    discount = np.exp(-0.1 * call.expiry)
    terms = {"strike": 43300, "forward": chain.spot / discount, "expiry": call.expiry, "discount": discount}
    assert vw.implied_vol(price=(call.bid + call.ask) / 2, **terms) == pytest.approx(0.099, abs=5e-4)


def test_puts_alone_show_a_dividend_in_their_forward():
    surface = vw.fit(sorted(DATA.glob("brokers/tdameritrade*")), rate=0.001)
    assert surface.forward("2021-05-21") == pytest.approx(245.375 - 0.56, abs=0.25)  # Microsoft went ex on the 19th


def test_nordic_series_names_give_the_kind():
    chain = vw.read_chain(DATA / "brokers/nasdaq_nordic_ericsson.csv", as_of="2020-12-30")
    assert (chain.underlying, chain.spot, set(chain.quotes.kind), len(chain)) == ("ERICB", 100, {"call"}, 177)


def test_an_exchanges_daily_file_gives_the_price_of_its_future():
    surface = vw.fit(sorted(DATA.glob("nse_bhavcopy/*")), underlying="NIFTY")
    assert surface.forward("2025-04-24") == pytest.approx(23721.1, rel=2e-3)


def test_a_nearly_empty_file_says_so():
    assert "WARNING: only 2." in vw.fit(DATA / "cboe_csv/spx_2022-12-12_mostly_unquoted.csv").summary()


@pytest.mark.parametrize("name", ["cboe_csv/spx_2024-01-05.csv", "cboe_csv/ndx_2022-02-04.csv"])
def test_forwards_agree_with_an_independent_table(name):
    table = pd.read_csv(SHARED / "scoreboard/tables" / name.split("/")[1]).query("expiry <= 1")
    np.testing.assert_allclose(vw.fit(DATA / name).forward(table.expiry), table.forward, rtol=3e-4)


@pytest.mark.parametrize("pattern", ["cboe_dat/spy*", "cboe_dat/aapl*", "yfinance/aapl*"])
def test_american_calls_and_puts_agree_at_the_money(pattern):
    quotes = vw.fit(sorted(DATA.glob(pattern))).quotes.dropna(subset=["bid_vol", "ask_vol"])
    pairs = quotes.query("kind == 'call'").merge(
        quotes.query("kind == 'put'"), on=["expiry", "strike", "log_moneyness"]
    )
    nearest = pairs.sort_values("log_moneyness", key=abs).groupby("expiry").head(1)
    gap = np.maximum(nearest.bid_vol_x, nearest.bid_vol_y) - np.minimum(nearest.ask_vol_x, nearest.ask_vol_y)
    assert (gap > 0).sum() <= 1
    assert gap.max() < 3e-4


@pytest.mark.parametrize("name", ["andreasen_huge_sx5e_2010", "jaeckel_case1", "kahale_spx_1995"])
def test_published_grids_fit_to_a_tenth_of_a_point(name):
    quotes = vw.fit(DATA / "literature" / f"{name}.csv").quotes
    assert np.sqrt(((quotes.fitted_vol - quotes.vol) ** 2).mean()) < 1e-3


def test_a_published_grid_loses_only_the_point_that_offers_an_arbitrage():
    quotes = vw.fit(DATA / "literature" / "andreasen_huge_sx5e_2010.csv").quotes
    assert quotes[~quotes.used].strike.round().tolist() == [1626]
    assert (quotes.fitted_vol - quotes.vol)[quotes.used].abs().max() < 1e-4


def test_the_variance_swap_agrees_with_the_vix_formula():
    surface = vw.fit(DATA / "cboe_csv/spx_2024-01-05.csv")
    ends, variances = surface.years(["2024-02-02", "2024-02-09"]), []
    for years in ends:
        chain = surface.quotes[surface.quotes.expiry == years].assign(mid=lambda q: (q.bid + q.ask) / 2)
        forward, mids = surface.forward(years), chain.pivot(index="strike", columns="kind", values="mid")
        centre, wings = mids.index[mids.index <= forward].max(), []
        for wing in (mids.put[mids.index < centre][::-1], mids.call[mids.index > centre]):
            wings.append(wing[~(wing.isna() & wing.shift().isna() & (np.arange(len(wing)) > 0)).cummax()].dropna())
        strip = pd.concat([*wings, pd.Series({centre: mids.loc[centre].mean()})]).sort_index()
        total = 2 * (np.gradient(strip.index) / strip.index**2 * strip).to_numpy().sum() / surface.discount(years)
        variances.append(total - (forward / centre - 1) ** 2)
    assert surface.variance_swap(30 / 365) == pytest.approx(
        np.sqrt(np.interp(30 / 365, ends, variances) * 365 / 30), abs=0.003
    )
