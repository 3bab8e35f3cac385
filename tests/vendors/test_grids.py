"""Vols by delta or moneyness, matrices and FX tables. Each refusal's advice is followed."""

import io

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from scipy.optimize import brentq
from scipy.special import ndtri
from support import BASE_VOLS, DATA, STRIKES, base, needs_real_files, textbook_black
from typer.testing import CliRunner

import volweave as vw
from volweave.cli import app

MATRIX = pd.DataFrame(list(BASE_VOLS.values()), index=["3M", "1Y"], columns=STRIKES * 50)
FX = pd.DataFrame(
    {
        "expiry": ["1W", "3M", "1Y", "3Y"],
        "atm": [0.09, 0.095, 0.10, 0.11],
        "rr25": [-0.008, -0.014, -0.02, -0.024],
        "bf25": [0.002, 0.0025, 0.003, 0.003],
        "rr10": [-0.015, -0.027, -0.039, -0.047],
        "bf10": [0.007, 0.009, 0.012, 0.013],
    }
)
YEARS = np.array([7 / 365, 0.25, 1, 3])
MARKET = {"spot": 140.0, "rate": 0.005, "dividend_yield": 0.04}
CONVENTIONS = {"delta_type": "spot", "premium_adjusted": True, "atm": "dns", "strangle": "market"}


def read(text, **options):
    return vw.read_chain(io.StringIO(text), **options)


def points(chain):
    return chain.quotes[["expiry", "strike", "vol"]].sort_values(["expiry", "strike"]).to_numpy()


def assert_is_base(chain, scale=50):
    np.testing.assert_allclose(points(chain), base()[["expiry", "strike", "vol"]] * [1, scale, 1])


def across(labels, corner="Tenor"):
    return (100 * MATRIX).set_axis(labels, axis="columns").to_csv(index_label=corner)


MATRICES = {
    "frame": MATRIX,
    "transposed frame": MATRIX.T,
    "pivot": base().assign(strike=base().strike * 50).pivot(index="expiry", columns="strike", values="vol"),
    "percent": across(STRIKES * 50),
    "blank corner": across(STRIKES * 50, ""),
    "title": "Closing vols, as marked\n\n" + across(STRIKES * 50) + "Source: desk\n",
    "decimal commas": across([f"{k:.2f}" for k in STRIKES * 50]).replace(",", ";").replace(".", ","),
    "percent labels": across([f"{k:g}%" for k in STRIKES]),
    "ATM among them": across(["80%", "90%", "ATM", "110%", "120%"]),
    "ATM under a blank corner": across(["80%", "90%", "ATM", "110%", "120%"], ""),
    "bare percentages": across(STRIKES),
    "ratios": across(STRIKES / 100),
    "tenors across": MATRIX.T.to_csv(index_label="Strike"),
    "years across": MATRIX.set_axis([0.25, 1.0]).T.to_csv(index_label="Strike \\ Years"),
    "rows": base().assign(moneyness=base().strike / 100).drop(columns=["strike", "forward"]),
}


@pytest.mark.parametrize("form", MATRICES)
def test_forms_of_one_grid(form):
    source = MATRICES[form]
    assert_is_base(vw.read_chain(io.StringIO(source) if isinstance(source, str) else source, spot=5000, rate=0.03))


def test_a_matrix_may_have_gaps_dates_and_forwards():
    chain = read(
        "Expiry,Forward,90,100,110\n2026-06-05,101,0.22,0.2,\n2026-09-04,102,-,0.21,0.2\n",
        as_of="2026-03-06",
        axis="strike",
    )
    assert chain.quotes[["strike", "forward"]].to_numpy().tolist() == [[90, 101], [100, 101], [100, 102], [110, 102]]


def test_labels_that_could_be_strikes_or_moneyness_are_asked_about():
    with pytest.raises(vw.InputError, match="axis='strike'"):
        read(across(STRIKES), spot=95)
    assert_is_base(read(across(STRIKES), spot=95, axis="strike"), 1)
    assert_is_base(read(across(STRIKES), spot=95, axis="moneyness"), 0.95)
    assert_is_base(read(across(STRIKES, "Tenor/Strike"), spot=95), 1)


def test_a_matrix_of_prices_is_not_taken_for_vols():
    prices = pd.DataFrame(
        textbook_black(100, STRIKES, np.array([[0.25], [1]]), MATRIX.to_numpy(), 1), MATRIX.index, STRIKES
    )
    with pytest.raises(vw.InputError, match="kind='call'"):
        vw.fit(prices, forward=100)
    surface = vw.fit(prices, forward=100, rate=0, kind="call", exercise="european")
    np.testing.assert_allclose(surface.vol(strike=STRIKES, expiry=1), BASE_VOLS[1.0], atol=1e-3)


@pytest.mark.parametrize("second", [across(STRIKES * 50, ""), across(STRIKES * 40, "")])
def test_two_matrices_in_one_file_are_not_merged(second):
    with pytest.raises(vw.InputError, match="second matrix"):
        read(across(STRIKES * 50, "") + "\n" + second, spot=5000)


def test_moneyness_says_what_it_was_taken_on():
    rows, forwards = MATRICES["rows"], 100 * np.exp(0.04 * base().expiry)
    assert "over the spot" in " ".join(vw.read_chain(rows, spot=100, rate=0.04).notes)
    with pytest.raises(vw.InputError, match="moneyness='forward'"):
        vw.read_chain(rows.assign(forward=forwards), spot=100)
    for chain in (
        vw.read_chain(rows, spot=100, rate=0.04, moneyness="forward"),
        vw.read_chain(rows.assign(forward=forwards)),
        vw.read_chain(rows.assign(forward=forwards), spot=100, moneyness="forward"),
        vw.read_chain(rows.rename(columns={"moneyness": "K/F"}), spot=100, rate=0.04),
        vw.read_chain(rows.assign(log_moneyness=np.log(rows.moneyness)), spot=100, rate=0.04),
    ):
        np.testing.assert_allclose(chain.quotes[["strike", "forward"]].T, [rows.moneyness * forwards, forwards])
        assert "over the forward" in " ".join(chain.notes)


def test_strikes_in_percent_are_sent_to_moneyness():
    text = "expiry,strike,vol\n1,90%,0.22\n1,100%,0.2\n"
    with pytest.raises(vw.InputError, match=r"columns=\{'strike': 'moneyness'\}"):
        read(text, spot=50)
    assert read(text, spot=50, columns={"strike": "moneyness"}).quotes.strike.tolist() == [45, 50]


DELTAS = np.array([-0.1, -0.25, 0.5, 0.25, 0.1])


@pytest.mark.parametrize(
    "source",
    [
        base().assign(delta=np.tile(DELTAS, 2)).drop(columns=["strike", "forward"]),
        base().assign(delta=np.tile(abs(DELTAS) * 100, 2), kind=list("PPCCC") * 2).drop(columns=["strike", "forward"]),
        across(["10DP", "25DP", "50D", "25DC", "10DC"]),
        across(["10 Delta Put", "25 Delta Put", "ATM", "25 Delta Call", "10 Delta Call"]),
        across([90, 75, 50, 25, 10], "Expiry / Delta"),
        MATRIX.set_axis(["P10", "P25", "ATM", "C25", "C10"], axis="columns").T,
    ],
)
def test_vols_by_delta(source):
    chain = vw.read_chain(io.StringIO(source) if isinstance(source, str) else source, spot=100, rate=0.04, atm="dns")
    years, vol = base().expiry, base().vol
    total_vol, d1 = vol * np.sqrt(years), np.tile(ndtri(DELTAS % 1), 2)
    strike = 100 * np.exp(0.04 * years + total_vol * (total_vol / 2 - d1))
    np.testing.assert_allclose(points(chain).T, [years, strike, vol])
    np.testing.assert_allclose(chain.quotes.forward, 100 * np.exp(0.04 * chain.quotes.expiry))


def test_the_type_of_delta_is_asked_for_only_where_it_matters():
    text, market = "expiry,delta,vol\n1,0.25,0.2\n", {"spot": 100, "rate": 0.04, "dividend_yield": 0.03}
    with pytest.raises(vw.InputError, match="delta_type="):
        read(text, **market)
    oracle = ql.BlackDeltaCalculator(ql.Option.Call, ql.DeltaVolQuote.Spot, 100, np.exp(-0.04), np.exp(-0.03), 0.2)
    assert read(text, **market, delta_type="spot").quotes.strike[0] == pytest.approx(oracle.strikeFromDelta(0.25))
    with pytest.raises(vw.InputError, match="deltas negative"):
        read(text + "1,0.25,0.3\n", forward=100)


def fx_misses(
    surface, years, atm_vol, wings, *, spot, rate, dividend_yield, delta_type, premium_adjusted, atm, strangle
):
    """By how much the surface misses each of one expiry's quotes, with every strike found by QuantLib."""
    discounts = np.exp(-rate * years), np.exp(-dividend_yield * years)
    forward = spot * discounts[1] / discounts[0]
    convention = getattr(ql.DeltaVolQuote, "Pa" * premium_adjusted + {"spot": "Spot", "forward": "Fwd"}[delta_type])

    def calculator(sign, vol):
        return ql.BlackDeltaCalculator(int(sign), convention, spot, *discounts, vol * np.sqrt(years))

    def fitted(strike):
        return surface.vol(strike=strike, expiry=years)

    def at_delta(delta):
        vol = atm_vol
        for _ in range(20):
            vol = float(fitted(calculator(np.sign(delta), vol).strikeFromDelta(delta)))
        return vol

    def strangle_vol(delta, vol):
        strikes = np.array([calculator(sign, vol).strikeFromDelta(sign * delta) for sign in (-1, 1)])
        price = textbook_black(forward, strikes, years, fitted(strikes), np.array([-1, 1])).sum()
        return brentq(
            lambda flat: textbook_black(forward, strikes, years, flat, np.array([-1, 1])).sum() - price, 1e-3, 1
        )

    centre = calculator(1, atm_vol).atmStrike(ql.DeltaVolQuote.AtmDeltaNeutral) if atm == "dns" else forward
    misses = [fitted(centre) - atm_vol]
    for delta, (reversal, butterfly) in wings.items():
        call, put = at_delta(delta), at_delta(-delta)
        level = strangle_vol(delta, atm_vol + butterfly) if strangle == "market" else (call + put) / 2
        misses += [call - put - reversal, level - atm_vol - butterfly]
    return np.array(misses)


@needs_real_files
@pytest.mark.parametrize("name", ["clark_quotes", "eurgbp_2026-01-30", "reiswich_wystup_2009-01-20"])
def test_the_surface_reprices_published_fx_tables(name):
    path, worst = DATA / "fx" / f"{name}.csv", 0.0
    table = pd.read_csv(path).rename(
        columns=lambda c: c.replace("_cc", "").replace("_dns", "").replace("market_strangle", "ms")
    )
    for pair, rows in table.groupby(table.get("pair", np.full(len(table), ""))):
        surface = vw.fit(path, underlying=pair) if pair else vw.fit(path, rate=0.037)
        for (_, row), years in zip(rows.iterrows(), surface.expiries, strict=True):
            rate = row.get("r_dom_pct", 3.7) / 100
            foreign = row.r_for_pct / 100 if pair else rate - np.log(row.forward / row.spot) / years
            wings = {
                d / 100: (row[f"rr{d}_pct"] / 100, row[f"ms{d}_pct"] / 100) for d in (25, 10) if f"rr{d}_pct" in row
            }
            said = {"delta_type": row.delta.lower().split("_")[0], "premium_adjusted": "premium" in row.delta}
            market = {"spot": row.spot, "rate": rate, "dividend_yield": foreign}
            misses = fx_misses(surface, years, row.atm_pct / 100, wings, **market, **CONVENTIONS | said)
            worst = max(worst, np.abs(misses).max())
    assert worst < 2e-4


@pytest.mark.parametrize("strangle", ["market", "smile"])
@pytest.mark.parametrize("atm", ["dns", "forward"])
@pytest.mark.parametrize("premium_adjusted", [False, True])
@pytest.mark.parametrize("delta_type", ["spot", "forward"])
def test_an_fx_table_is_repriced(delta_type, premium_adjusted, atm, strangle):
    said = {"delta_type": delta_type, "premium_adjusted": premium_adjusted, "atm": atm, "strangle": strangle}
    chain = vw.read_chain(FX, **MARKET, **said)
    surface = vw.fit(chain)
    for row, years in zip(FX.itertuples(), YEARS, strict=True):
        wings = {0.25: (row.rr25, row.bf25), 0.1: (row.rr10, row.bf10)}
        assert np.abs(fx_misses(surface, years, row.atm, wings, **MARKET, **said)).max() < 2e-4


@needs_real_files
@pytest.mark.parametrize("pair", ["EURUSD", "USDJPY"])
def test_published_strikes_and_strangle_prices_that_hold_for_any_smile(pair):
    path = DATA / "fx/reiswich_wystup_2009-01-20.csv"
    row, surface = pd.read_csv(path, index_col="pair").loc[pair], vw.fit(path, underlying=pair)
    atm = {"EURUSD": row.K_atm, "USDJPY": 90.52}[pair]  # the table's 90.86 leaves out the premium adjustment
    last_digit, strikes = {"EURUSD": 1e-4, "USDJPY": 1e-2}[pair], surface.quotes.strike.to_numpy()
    published = np.array([atm, row.K_25p_ms, row.K_25c_ms])
    nearest = strikes[np.abs(strikes - published[:, None]).argmin(axis=1)]
    np.testing.assert_allclose(nearest, published, rtol=0, atol=last_digit)
    price = surface.price(strike=nearest[1:], expiry=row.days / 365, kind=["put", "call"]).sum()
    assert price == pytest.approx(row.ms_price, rel=2e-4)


def test_labels_that_mean_one_place_are_refused():
    with pytest.raises(vw.InputError, match="both 4500"):
        read(across([4000, "4500", "4500.0", 5500, 6000]), spot=5000)


def test_a_decimal_point_among_decimal_commas_is_no_thousands_mark():
    with pytest.raises(vw.InputError, match=r"holds '0\.207'"):
        read("expiry;strike;vol\n0,5;90,5;0,25\n0,5;100,5;0.207\n")


def test_a_rate_without_its_percent_sign_is_read_like_its_neighbours():
    table, given = FX.assign(r_dom=["0.5%", "0.5%", "0.5", "0.5%"]), MARKET | CONVENTIONS
    np.testing.assert_allclose(
        points(vw.read_chain(table, **given | {"rate": None})), points(vw.read_chain(FX, **given))
    )


def test_messages_about_a_frame_or_a_stream_start_with_a_capital():
    with pytest.raises(vw.InputError, match=r"^The table is quoted by delta"):
        vw.read_chain(FX)
    with pytest.raises(vw.InputError, match=r"^The input, line 2"):
        read("expiry,strike,vol\n1,x,0.2\n")
    assert "The table is read as a matrix of vols." in vw.read_chain(MATRIX, spot=5000).notes


def test_an_fx_table_is_asked_for_everything_at_once():
    with pytest.raises(vw.InputError) as error:
        vw.read_chain(FX)
    assert all(f"{name}=" in str(error.value) for name in MARKET | CONVENTIONS)
    for name in MARKET | CONVENTIONS:
        with pytest.raises(vw.InputError, match=f"{name}="):
            vw.read_chain(FX, **MARKET | CONVENTIONS | {name: None})


def test_conventions_change_along_the_tenors_by_option_or_by_column(tmp_path):
    changes = {"delta_type": {"1W": "spot", "2Y": "forward"}, "atm": {0: "dns", "3Y": "forward"}}
    by_option = vw.read_chain(FX, **MARKET, **CONVENTIONS | changes)
    table = FX.rename(columns={"bf25": "ms25", "bf10": "ms10"}).assign(
        delta=["spot pa"] * 3 + ["forward_premium_adjusted"], atm_type=["DNS"] * 3 + ["forward"]
    )
    by_column = vw.read_chain(table.assign(spot=140, r_dom_pct=0.5, r_for_pct=4))
    np.testing.assert_allclose(points(by_column), points(by_option))
    *quoted, between, last = by_option.quoting.delta_conventions
    assert by_column.quoting.delta_conventions == (*quoted, last)
    said = [(one.expiry, one.delta_type, one.atm) for one in (quoted[2], between, last)]
    assert said == [(1, "spot", "dns"), (2, "forward", "dns"), (3, "forward", "forward")]
    assert quoted[2].foreign_discount == pytest.approx(np.exp(-0.04))

    FX.to_csv(tmp_path / "fx.csv", index=False)
    flags = "--spot 140 --rate 0.005 --dividend-yield 0.04 --delta-type spot --delta-type 2Y=forward --strangle market"
    flags += " --premium-adjusted True --atm dns --atm 3Y=forward"
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "fx.csv"), "-o", str(tmp_path / "fx.json"), *flags.split()])
    assert result.exit_code == 0, result.output
    fitted = vw.load(tmp_path / "fx.json").vol(strike=by_option.table.strike, expiry=by_option.table.expiry)
    np.testing.assert_allclose(fitted, by_option.table.vol, atol=2e-4)


def test_fx_tables_as_terminals_show_them():
    expected, percent = points(vw.read_chain(FX, **MARKET, **CONVENTIONS)), FX.set_index("expiry") * 100
    named = percent.set_axis(["ATM", "25D RR", "25D BF", "10D RR", "10D BF"], axis="columns")
    lines = [f"{tenor}," + ",".join(f"{v - 0.1},{v + 0.1}" for v in row) for tenor, row in named.iterrows()]
    two_sided = "\n".join(["," + ",,".join(named) + ",", "," + "Bid,Ask," * 5, *lines])
    for source in (
        named,
        named.T,
        io.StringIO(two_sided),
        named.stack().rename_axis(["tenor", "pillar"]).to_frame("vol"),
    ):
        np.testing.assert_allclose(points(vw.read_chain(source, **MARKET, **CONVENTIONS)), expected)
    renamed = FX.rename(columns={"rr25": "Skew"})
    with pytest.raises(vw.InputError, match="0 risk reversals"):
        vw.read_chain(renamed, **MARKET, **CONVENTIONS)
    np.testing.assert_allclose(
        points(vw.read_chain(renamed, columns={"Skew": "rr25"}, **MARKET, **CONVENTIONS)), expected
    )


def test_a_count_of_days_outranks_a_tenor():
    assert read("tenor,days,strike,vol\n1M,33,100,0.2\n").quotes.expiry[0] == 33 / 365
    with pytest.raises(vw.InputError, match="disagree"):  # trading days
        read("tenor,days,strike,vol\n1W,5,100,0.2\n")


def test_low_fx_vols_in_percent_are_not_taken_for_decimals():
    low = FX.set_index("expiry") * 30
    assert vw.read_chain(low, **MARKET, **CONVENTIONS).quotes.vol.max() < 0.05
    with pytest.raises(vw.InputError, match="vol_unit="):
        vw.read_chain(low / 4, **MARKET, **CONVENTIONS)


def test_wings_in_another_unit_than_the_atm_vol_are_refused():
    with pytest.raises(vw.InputError, match="one unit"):
        vw.read_chain(FX.assign(rr25=FX.rr25 * 100), **MARKET, **CONVENTIONS)


def test_no_column_of_a_matrix_is_lost_or_misscaled():
    with pytest.raises(vw.InputError, match="headed '45OO'"):
        read(across([4000, "45OO", 5000, 5500, 6000]), spot=5000)
    mixed = across(STRIKES * 50).replace(",20.0,", ",20.0%,")
    with pytest.raises(vw.InputError, match="vol_unit='percent'"):
        read(mixed, spot=5000)
    assert_is_base(read(mixed, spot=5000, vol_unit="percent"))
