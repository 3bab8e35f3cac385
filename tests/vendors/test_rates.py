"""Normal vols, and strikes at or below zero, as they are read. Each refusal's advice is followed."""

import io

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from support import DATA, needs_real_files

import volweave as vw

RATES = pd.DataFrame({"expiry": 1.0, "strike": [0.02, 0.03, 0.04], "vol": [0.0095, 0.009, 0.0097], "forward": 0.03})
IN_BP = pd.DataFrame([[52.5, 48, 55], [61, 58.5, 64]], ["6M", "2Y"], [-50, 0, 50])
ROWS = pd.DataFrame(
    {"expiry": np.repeat([0.5, 2], 3), "strike": [-0.008, -0.003, 0.002] * 2, "vol": IN_BP.to_numpy().ravel() / 1e4}
)
NEGATIVE = {"forward": -0.003, "shift": 0.02}


def as_source(table):
    return io.StringIO(table) if isinstance(table, str) else table


def test_a_normal_vol_becomes_the_shifted_vol_of_its_price():
    sided = ROWS.assign(bid_vol=ROWS.vol - 1e-4, ask_vol=ROWS.vol + 1e-4)
    quotes = vw.read_chain(sided, vol_type="normal", **NEGATIVE).quotes
    assert (quotes.strike.tolist(), set(quotes.forward)) == (ROWS.strike.tolist(), {-0.003})
    for name in ("bid_vol", "vol", "ask_vol"):
        for strike, years, normal, black in zip(ROWS.strike, ROWS.expiry, sided[name], quotes[name], strict=True):
            expected = ql.bachelierBlackFormula(ql.Option.Call, strike, -0.003, normal * np.sqrt(years))
            price = ql.blackFormula(ql.Option.Call, strike, -0.003, black * np.sqrt(years), 1.0, 0.02)
            assert price == pytest.approx(expected, rel=1e-10)


FORMS = {
    "named": (ROWS.rename(columns={"vol": "Normal Vol"}), {}),
    "named in bp": (ROWS.assign(vol=1e4 * ROWS.vol).rename(columns={"vol": "Vol (bp)"}), {}),
    "named in percent": (ROWS.assign(vol=100 * ROWS.vol).rename(columns={"vol": "normal_vol_pct"}), {}),
    "said to be in bp": (ROWS.assign(vol=1e4 * ROWS.vol), {"vol_unit": "bp"}),
    "beside Black vols": (ROWS.assign(normal_vol=ROWS.vol, vol=0.3), {"vol_type": "normal"}),
    "in bp beside Black vols": (ROWS.assign(normal_vol=1e4 * ROWS.vol, vol=0.3), {"vol_unit": "bp"}),
    "strikes in percent": (
        ROWS.assign(strike=100 * ROWS.strike, forward=-0.3),
        {"vol_type": "normal", "strike_scale": 0.01, "forward": None},
    ),
    "percent signs": (ROWS.assign(strike=[f"{k:.2%}" for k in ROWS.strike]), {"vol_type": "normal"}),
    "one forward an expiry": (ROWS.assign(forward=[-0.003, None, None] * 2), {"vol_type": "normal", "forward": None}),
    "a future": (ROWS, {"vol_type": "normal", "forward": None, "spot": -0.003, "futures": True}),
    "offsets": (ROWS.drop(columns="strike").assign(offset_bp=[-50, 0, 50] * 2), {"vol_type": "normal"}),
    "a cube": (
        pd.concat(ROWS.assign(tenor=tenor, vol=ROWS.vol * n) for n, tenor in enumerate(["2Y", "10Y"], 1)).rename(
            columns={"vol": "normal_vol"}
        ),
        {"underlying": "2Y"},
    ),
    "matrix of offsets": (IN_BP, {"vol_unit": "bp", "axis": "offset_bp"}),
    "matrix labelled in bp": (IN_BP.set_axis(["-50bp", "ATM", "+50 bps"], axis=1).to_csv(), {"vol_unit": "bp"}),
    "matrix with a corner": (IN_BP.to_csv(index_label="Expiry / Offset (bp)"), {"vol_unit": "bp"}),
    "matrix of strikes": (IN_BP.set_axis(["-0.8%", "-0.3%", "0.2%"], axis=1), {"vol_unit": "bp", "axis": "strike"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table_of_normal_vols(form):
    table, options = FORMS[form]
    names = ["expiry", "strike", "vol", "forward"]
    expected = vw.read_chain(ROWS, vol_type="normal", **NEGATIVE).quotes[names]
    np.testing.assert_allclose(vw.read_chain(as_source(table), **NEGATIVE | options).quotes[names], expected)


NORMAL, BP = {"vol_type": "normal"}, {"vol_unit": "bp"}


@pytest.mark.parametrize(
    ("table", "advice", "options", "scale"),
    [
        (RATES, "vol_type='normal'", NORMAL, 1),
        (RATES.assign(strike=RATES.strike * 100, forward=3), "vol_type='normal'", NORMAL | {"strike_scale": 0.01}, 1),
        (RATES.assign(vol=RATES.vol * 1e4), "vol_unit='bp'", BP, 1),
        (RATES.assign(vol=RATES.vol * 1e4 * 1.001), "vol_unit='bp'", BP, 1.001),
        (
            "Normal vols\n" + RATES.assign(vol=RATES.vol * 100).to_csv(),
            "vol_type='normal'",
            NORMAL | {"vol_unit": "percent"},
            1,
        ),
        (pd.DataFrame([[95, 90, 97]], ["1Y"], RATES.strike), "vol_unit='bp'", BP | {"axis": "strike"}, 1),
    ],
)
@pytest.mark.parametrize("shift", [None, 0.01])
def test_normal_vols_are_not_fitted_as_lognormal(table, advice, options, scale, shift):
    is_in_percent = "strike_scale" in options
    with pytest.raises(vw.InputError, match=advice):
        vw.fit(as_source(table), forward=3 if is_in_percent else 0.03, shift=shift)
    surface = vw.fit(as_source(table), forward=0.03, shift=shift, **options)
    np.testing.assert_allclose(surface.normal_vol(strike=RATES.strike, expiry=1), scale * RATES.vol, atol=1e-5)


def test_a_three_point_smile_keeps_its_points_but_for_a_gross_error():
    surface = vw.fit(ROWS, **NEGATIVE, vol_type="normal")
    np.testing.assert_allclose(surface.normal_vol(strike=ROWS.strike, expiry=ROWS.expiry), ROWS.vol, atol=1e-5)
    mistyped = vw.fit(ROWS.assign(vol=ROWS.vol * [1, 1, 1, 1, 3, 1]), **NEGATIVE, vol_type="normal")
    assert mistyped.quotes.used.tolist() == [True] * 4 + [False, True]


IN_PERCENT = RATES.assign(vol=100 * RATES.vol)
BY_OFFSET = IN_PERCENT.drop(columns="strike").assign(offset_bp=[-100, 0, 100])
DECIMAL_RATES = {"vol_unit": "percent"}


@pytest.mark.parametrize(
    ("table", "options", "unit", "scale"),
    [
        (BY_OFFSET, {}, DECIMAL_RATES, 1),
        (BY_OFFSET.assign(tenor="5Y"), {}, DECIMAL_RATES, 1),
        (
            pd.DataFrame([IN_PERCENT.vol.tolist()], ["1Y"], ["-100bp", "ATM", "+100bp"]),
            {"forward": 0.03},
            DECIMAL_RATES,
            1,
        ),
        (
            pd.DataFrame([IN_PERCENT.vol.tolist()], ["1Y"], [-100, 0, 100]),
            {"forward": 0.03, "axis": "offset_bp"},
            DECIMAL_RATES,
            1,
        ),
        (IN_PERCENT.assign(swap_tenor="5Y", strike=100 * RATES.strike, forward=3), {}, {}, 100),
        (IN_PERCENT.assign(tenor="5Y"), {}, DECIMAL_RATES, 1),
        (IN_PERCENT.assign(expiry="1Y", tenor="2Y", strike=100 * RATES.strike, forward=3), {}, {}, 100),
    ],
)
def test_a_table_of_rates_must_say_whether_its_vols_are_normal_ones_in_percent(table, options, unit, scale):
    with pytest.raises(vw.InputError, match=r"near 0\.95 could be lognormal.*vol_type='normal'"):
        vw.read_chain(table, **options)
    np.testing.assert_allclose(vw.read_chain(table, vol_type="lognormal", **options).quotes.vol, IN_PERCENT.vol)
    normal = vw.fit(table, vol_type="normal", shift=0.03 * scale, **options, **unit)
    assert normal.normal_vol(strike=0.03 * scale, expiry=1) == pytest.approx(0.009 * scale, rel=2e-3)


@pytest.mark.parametrize("other", [{}, {"tenor": "1Y"}, {"underlying": "3M"}, {"offset_bp": 0}])
def test_a_cheap_stock_or_future_with_the_same_numbers_is_read(other):
    table = IN_PERCENT.assign(strike=100 * RATES.strike, forward=3, **other)
    np.testing.assert_array_equal(vw.read_chain(table).quotes.vol, table.vol)


@pytest.mark.parametrize(
    "expiry", [[7 / 365, 2.01, 30.03], [7 / 365, None, None], ["2026-03-13", "2028-03-08", "2056-03-08"]]
)
def test_tenors_that_name_the_expiries_are_no_swaps(expiry):
    table = pd.DataFrame({"expiry": expiry, "tenor": ["1W", "2Y", "30Y"], "strike": 1.1, "vol": 0.08, "forward": 1.1})
    assert vw.read_chain(table, as_of="2026-03-06").quotes.vol.tolist() == [0.08] * 3


@pytest.mark.parametrize("expiry", ["1Y", "2027-03-08"])
def test_the_swaps_of_a_cube_are_not_fitted_as_one_smile(expiry):
    cube = pd.concat([RATES.assign(tenor="5Y"), RATES.assign(tenor="10Y", vol=0.005)]).assign(expiry=expiry)
    options = {"vol_type": "normal", "underlying": "5Y", "as_of": "2026-03-06"}
    with pytest.raises(vw.InputError, match=r"several tenors at one expiry.*columns=\{'tenor': 'underlying'\}"):
        vw.read_chain(cube, **options)
    surface = vw.fit(cube, columns={"tenor": "underlying"}, **options)
    np.testing.assert_allclose(surface.quotes.normal_vol, RATES.vol)


def test_a_cube_that_also_names_its_currency_is_not_fitted_as_one_smile():
    cube = pd.concat([RATES.assign(swap_tenor="5Y"), RATES.assign(swap_tenor="10Y")]).assign(underlying="USD")
    with pytest.raises(vw.InputError, match="several tenors at one expiry"):
        vw.read_chain(cube, vol_type="normal")


def test_low_lognormal_vols_still_fit():
    pegged = RATES.assign(strike=[0.127, 0.128, 0.129], forward=0.128)
    assert vw.fit(pegged, vol_type="lognormal").vol(strike=0.128, expiry=1) == pytest.approx(0.009, abs=1e-4)
    assert len(vw.read_chain(RATES.assign(strike=[7.7, 7.8, 7.9], forward=7.8))) == 3


@pytest.mark.parametrize(("drop", "options"), [(0.02, {}), (0.025, {}), (0.035, {}), (0.032, {"forward": -0.002})])
def test_strikes_at_or_below_zero_are_refused_until_shifted(drop, options):
    table = RATES.assign(vol=0.3, strike=RATES.strike - drop, forward=0.03 - drop)
    with pytest.raises(vw.InputError, match="Pass a shift="):
        vw.fit(table, **options)
    assert vw.fit(table, shift=0.03, **options).quotes.used.all()


PERCENT = {"forward": -0.3, "shift": 2}


@pytest.mark.parametrize(
    ("table", "options", "message", "remedy"),
    [
        (ROWS, {"shift": 0.005}, "row 0: the strike is -0.008. The shift 0.005", {"shift": 0.02}),
        (ROWS, {"shift": 0.0081}, "Pass a larger shift=", {"shift": 0.02}),
        (ROWS, {"shift": -0.02}, "Give the positive amount", {"shift": 0.02}),
        (ROWS, {"shift": 100}, "Pass a smaller shift=", {"shift": 0.02}),
        (ROWS, {"shift": "wide"}, "Give a finite number", {"shift": 0.02}),
        (ROWS, {"forward": None, "spot": -0.003, "rate": 0.01}, "Pass forward=", {"forward": -0.003}),
        (ROWS.assign(vol=0.3), {"forward": None, "spot": 0.01, "vol_type": None}, "Pass forward=", {"forward": 0.01}),
        (ROWS.assign(vol=1e4 * ROWS.vol), {}, "vol_unit='bp'", BP),
        (ROWS.assign(vol=100 * ROWS.vol), {}, "vol_unit='percent'", {"vol_unit": "percent"}),
        (ROWS.assign(strike=100 * ROWS.strike), PERCENT, "strike_scale=0.01", NEGATIVE | {"strike_scale": 0.01}),
        (
            ROWS.assign(strike=-0.3, vol=50.5)[::3],
            PERCENT | BP,
            "strike_scale=0.01",
            NEGATIVE | {"strike_scale": 0.01},
        ),
        (IN_BP, BP, "axis='offset_bp'", {"axis": "offset_bp"}),
        (IN_BP, BP | PERCENT | {"axis": "offset_bp"}, "as decimals", NEGATIVE),
        (IN_BP.set_axis(["-0.8%", "-0.3%", "0.2%"], axis=1), BP, "axis='strike'", {"axis": "strike"}),
        (FORMS["a cube"][0], {}, "2 underlyings", {"underlying": "10Y"}),
    ],
)
def test_a_refusals_advice_works(table, options, message, remedy):
    options = NEGATIVE | NORMAL | options
    with pytest.raises(vw.InputError, match=message):
        vw.read_chain(table, **options)
    quotes = vw.fit(table, **options | remedy).quotes
    assert quotes.vol.between(0.1, 1).all()  # as shifted vols in the right unit are


def test_an_infinite_ask_leaves_the_rest_of_its_quote():
    assert vw.read_chain(ROWS.assign(ask_vol=np.inf), **NEGATIVE, **NORMAL).quotes.used.all()


def test_a_missing_normal_vol_is_set_aside_with_its_reason():
    quotes = vw.fit(ROWS.assign(vol=[np.nan, 0, -1, *ROWS.vol[3:]]), **NEGATIVE, **NORMAL).quotes
    assert quotes.reason.str.startswith("vol missing").tolist() == [True] * 3 + [False] * 3


@needs_real_files
@pytest.mark.parametrize("tenor", ["1Y", "2Y", "5Y"])
def test_swaption_smiles_fit_within_a_basis_point(tenor):
    path = DATA / "rates/eur_swaption_2016-02-29.csv.gz"
    surface, rows = (
        vw.fit(path, underlying=tenor, forward=-0.002, shift=0.03),
        pd.read_csv(path).query("tenor == @tenor"),
    )
    fitted = surface.normal_vol(strike=-0.002 + rows.offset_bp / 1e4, expiry=rows.expiry.tolist())
    np.testing.assert_allclose(fitted, rows.normal_vol, rtol=0, atol=1e-4)
    assert surface.check_arbitrage().proved


@needs_real_files
def test_the_arbitrage_that_a_small_shift_makes_is_named():
    surface = vw.fit(DATA / "rates/eur_swaption_2016-02-29.csv.gz", underlying="5Y", forward=-0.002, shift=0.025)
    assert "5y -0.022 (row" in " ".join(surface.summary().split("Arbitrages in the quotes")[1].split())
