"""When and where a contract settles."""

import io

import numpy as np
import pandas as pd
import pytest
from support import as_prices, vols

import volweave as vw


def one(expiry, **columns):
    return pd.DataFrame({"expiry": np.atleast_1d(expiry), "strike": 100, "kind": "call", "price": 1.0, **columns})


def settles(table, **options):
    return [f"{moment:%m-%d %H:%M}" for moment in vw.read_chain(table, **options).quotes.settlement]


def listed(root, day, hours, forward=6000.0, vol=0.15):
    """Calls and puts that are worth `vol` with `hours` to go, known only by their OCC symbols."""
    strikes = np.round(forward * (1 + vol * np.sqrt(hours / 8760) * np.linspace(-2, 2, 9)), 2)
    table = as_prices(vols(hours / 8760, strikes, vol, forward), half=1e-6 * forward)
    symbols = [f"{root}{pd.Timestamp(day):%y%m%d}{q.kind[0]}{q.strike * 1000:08.0f}" for q in table.itertuples()]
    return table.assign(symbol=symbols)[["symbol", "bid", "ask"]]


@pytest.mark.parametrize(
    ("as_of", "day", "hours"),
    [
        ("2025-11-28 10:00", "2025-11-28", 3),
        ("2025-11-28", "2025-12-01", 75),
        ("2025-12-23", "2025-12-24", 21),
    ],
)
def test_half_days(as_of, day, hours):
    surface = vw.fit(listed("SPXW", day, hours), as_of=as_of)
    assert surface.vol(strike=6000, expiry=day) == pytest.approx(0.15, abs=2e-4)


def test_a_vendors_stamp_of_the_usual_close_follows_the_calendar_and_the_root():
    table = one(["2025-12-24 16:00", "2025-12-19 16:00"], symbol=["SPXW251224C00100000", "SPX251219C00100000"])
    assert settles(table, as_of="2025-12-01") == ["12-24 13:00", "12-19 09:30"]
    assert vw.read_chain(table.assign(as_of="2025-11-28 16:00")).as_of == pd.Timestamp("2025-11-28 13:00")


def test_a_monthly_before_a_holiday_settles_at_the_open():
    table = one(["2025-04-17", "2025-04-18", "2025-05-15", "2025-05-16"], underlying="SPX", as_of="2025-04-15")
    assert settles(table) == ["04-17 09:30", "04-17 09:30", "05-15 16:00", "05-16 09:30"]


@pytest.mark.parametrize(
    "columns",
    [
        {"underlying_symbol": "^SPX", "root": ["SPX", "SPXW"]},
        {"root": ["SPX", "SPXW"]},
        {"symbol": ["SPX", "SPXW"]},
        {"ticker": "SPX", "am_set_flag": [1, 0]},
        {"ticker": "SPX", "am_set_flag": 1, "expiry_indicator": ["", "w"]},
        {"root": ["CBTX", "CBTXW"]},
        {"underlying": "ABC", "root": ["ABC", "ABCW"]},
        {"underlying": "ABC", "option_symbol": ["ABC260320C00100000", "ABCP260320C00100000"]},
        {"root": ["ABC", "ABCP"], "spot": 99},
    ],
)
def test_two_roots_of_one_index_are_two_expiries(columns):
    table = one(["2026-03-20"] * 2, as_of="2026-03-18", **columns)
    assert settles(table) == ["03-20 09:30", "03-20 16:00"]
    assert vw.read_chain(table).quotes.used.all()


def test_prices_tell_a_second_root_from_another_stock():
    monthly = listed("ABC", "2026-03-20", 41.5, 100)
    chain = vw.read_chain([monthly, listed("ABCW", "2026-03-31", 312, 100.2)], as_of="2026-03-18")
    assert chain.underlying == "ABC"
    np.testing.assert_allclose(chain.quotes.expiry.unique() * 8760, [41.5, 312])
    for first, level in ((monthly, 120), (listed("ABC", "2026-03-27", 216, 100), 100)):
        with pytest.raises(vw.InputError, match="2 underlyings: ABC, ABCW"):
            vw.read_chain([first, listed("ABCW", "2026-03-31", 312, level)], as_of="2026-03-18")


@pytest.mark.parametrize("columns", [{"expiry_indicator": "w"}, {"am_set_flag": 1}, {"root": "VIXW"}])
def test_vix_weeklies_settle_at_the_open(columns):
    assert settles(one("2026-03-11", ticker="VIX", **columns), as_of="2026-03-10") == ["03-11 09:30"]


def download(stamp, root="SPXW"):
    header = "Expiration Date,Calls,Bid,Ask,Strike,Puts,Bid,Ask"
    row = f"2026-12-18,{root}261218C03000000,1,2,3000,{root}261218P03000000,1,2"
    return io.StringIO(f'Index,Last: 2900,Change: 1\n"Date: {stamp}",Bid: 1\n{header}\n{row}\n')


@pytest.mark.parametrize(
    ("stamp", "root", "live"),
    [
        ("Aug 05 2019 @ 04:47 ET", "SPXW", "2019-08-05 04:32"),
        ("Aug 05 2019 @ 02:47 ET", "SPXW", "2019-08-02 16:00"),
        ("Aug 06 2019 @ 22:00 ET", "SPXW", "2019-08-06 16:00"),
        ("Aug 05 2019 @ 04:47 ET", "RUTW", "2019-08-02 16:00"),
        ("Aug 04 2014 @ 04:47 ET", "SPXW", "2014-08-01 16:00"),
        ("Aug 02 2022 @ 22:00 ET", "SPXW", "2022-08-02 21:45"),
        ("Nov 28 2025 @ 15:00 ET", "SPXW", "2025-11-28 13:00"),
        ("5 August 2025 at 17:15 BST", "SPXW", "2025-08-05 12:00"),
        ("5. August 2025 um 18:15 MESZ", "SPXW", "2025-08-05 12:00"),
    ],
)
def test_when_a_download_was_live(stamp, root, live):
    assert vw.read_chain(download(stamp, root)).as_of == pd.Timestamp(live)


@pytest.mark.parametrize(
    ("options", "as_of", "hours"),
    [
        ({"underlying": "SX5E"}, "2024-06-20 17:30+02:00", 18.5),
        ({"underlying": "Euro Stoxx 50"}, "2024-06-20 11:30 ET", 18.5),
        ({"underlying": "OESX"}, "2024-06-20", 18.5),
        ({"venue": "eurex"}, "2024-06-20 17:30 CEST", 18.5),
        ({"venue": "eurex", "exercise": "american"}, "2024-06-20", 24),
        ({"underlying": "DAX Index"}, "2024-06-20", 19.5),
        ({"underlying": "DAX", "venue": "us"}, "2024-06-20", 24),
        ({"underlying": "^N225"}, "2024-06-20", 17.75),
        ({"underlying": "NIFTY"}, "2024-06-21 09:30 IST", 6),
        ({"venue": "india"}, "2024-06-21 04:00Z", 6),
        ({"venue": "cme", "underlying": "ES"}, "2024-06-20", 17.5),
        ({"venue": "cme", "underlying": "EW3"}, "2024-06-20 16:00 ET", 24),
        ({"underlying": "BTC"}, "2024-06-21 02:00", 6),
    ],
)
def test_the_venue_sets_the_hours(options, as_of, hours):
    for chain in (
        vw.read_chain(one("2024-06-21"), as_of=as_of, **options),
        vw.read_chain(one("2024-06-21", as_of=as_of), **options),
    ):
        assert chain.quotes.expiry[0] * 8760 == pytest.approx(hours)


def test_each_underlying_of_a_panel_has_its_own_venue():
    table = one(["2024-06-21"] * 2, underlying=["SPX", "SX5E"], as_of="2024-06-20 15:30Z")
    assert [settles(table, underlying=name) for name in ("SPX", "SX5E")] == [["06-21 09:30"], ["06-21 12:00"]]
    assert vw.read_chain(table, underlying="SX5E").as_of == pd.Timestamp("2024-06-20 17:30")


def test_a_us_listing_outranks_a_foreign_name():
    assert settles(one("2024-06-21", symbol="DAX240621C00100000"), as_of="2024-06-20") == ["06-21 16:00"]


def test_a_column_of_times_keeps_its_zone():
    chain = vw.read_chain(one("2024-07-19", date="2024-06-20", time="17:30+02:00"), venue="us")
    assert chain.as_of == pd.Timestamp("2024-06-20 11:30")


def test_a_place_or_zone_in_doubt_gets_a_question():
    with pytest.raises(vw.InputError, match=r"zone outside the US.*venue="):
        vw.read_chain(one("2024-06-21"), as_of="2024-06-20 17:30+02:00")
    for table in (
        one("2024-07-19", as_of="2024-06-20 15:00 IST"),
        one("2024-07-19", date="2024-06-20", time="15:00 IST"),
    ):
        with pytest.raises(vw.InputError, match=r"IST, which names several zones.*venue="):
            vw.read_chain(table)
    for stamp in ("June 20, 2024 at 9:00 PM IST", "20 juin 2024 à 21:00 IST"):
        with pytest.raises(vw.InputError, match=r"IST names several zones.*as_of="):
            vw.read_chain(download(stamp))
        assert vw.read_chain(download(stamp), as_of="2024-06-20 20:45+05:30").as_of == pd.Timestamp("2024-06-20 11:15")


def grid(days, **columns):
    return pd.DataFrame({"days": np.repeat(days, 3), "strike": [98, 100, 102] * len(days), "forward": 100, **columns})


def test_a_tenor_on_a_sunday_changes_nothing():
    at_three_days = [
        vw.fit(grid([7, 14, last], vol=0.15), as_of="2026-03-06").vol(strike=100, expiry="3D") for last in (30, 31)
    ]
    assert at_three_days[0] == pytest.approx(at_three_days[1], abs=0.002)


@pytest.mark.parametrize(
    ("days", "options", "all_week"),
    [
        ([3, 7, 30], {}, False),
        ([2, 7, 14], {}, False),
        ([1, 2, 3, 7, 30, 60], {}, False),
        ([1, 2, 3, 7, 28, 56], {}, True),
        ([2, 3, 14, 84, 363], {}, True),
        ([1, 2, 3, 7, 28, 56], {"underlying": "SPX"}, False),
        ([1, 2, 3, 7, 28, 56], {"venue": "us"}, False),
        ([7, 30], {"underlying": "BTC"}, True),
        ([7, 30], {"venue": "crypto"}, True),
    ],
)
def test_weekends_trade_by_the_venue_or_by_daily_listings(days, options, all_week):
    assert vw.read_chain(grid(days, vol=0.5), as_of="2026-03-06", **options).timeline.venue.never_closes == all_week


@pytest.mark.parametrize(
    ("root", "options", "style", "is_known"),
    [
        ("SPXW", {}, "european", True),
        ("MXUSA", {}, "american", False),
        ("AAPL", {}, "american", False),
        ("AAPL", {"exercise": "american"}, "american", True),
    ],
)
def test_an_unlisted_root_is_only_presumed_american(root, options, style, is_known):
    chain = vw.read_chain(listed(root, "2026-03-20", 48), as_of="2026-03-18", **options)
    assert (set(chain.quotes.exercise), chain.exercise_is_known) == ({style}, is_known)
