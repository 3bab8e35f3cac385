import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from support import DATA, EXAMPLE, base, needs_real_files, textbook_black

import volweave as vw

SOURCES = {"base": base(), "simulated": EXAMPLE, "spx": DATA / "cboe_csv/spx_2024-01-05.csv"}


@pytest.fixture(scope="module", params=["base", "simulated", pytest.param("spx", marks=needs_real_files)])
def exported(request):
    surface, before = vw.fit(SOURCES[request.param]), ql.Settings.instance().evaluationDate
    process = surface.to_quantlib()
    assert ql.Settings.instance().evaluationDate == before
    today = ql.Settings.instance().evaluationDate = process.riskFreeRate().referenceDate()
    yield surface, process, today
    ql.Settings.instance().evaluationDate = before


def years_to(surface, today, days):
    return days / 365 if surface.as_of is None else float(surface.years((today + days).ISO()))


def test_curves_and_vols_match(exported):
    surface, process, today = exported
    assert process.x0() == surface.spot
    for days in (1, 3, 10, 30, 45, 100, 200, 365, 500, 730, 1000):
        years = years_to(surface, today, days)
        discount = process.riskFreeRate().discount(today + days)
        assert discount == pytest.approx(surface.discount(years), rel=1e-12)
        assert process.x0() * process.dividendYield().discount(today + days) / discount == pytest.approx(
            surface.forward(years), rel=1e-12
        )
        strikes = surface.strike(delta=np.linspace(0.01, 0.99, 50), expiry=years)
        theirs = [process.blackVolatility().blackVol(today + days, strike) for strike in strikes]
        ours = surface.vol(strike=strikes, expiry=years) * np.sqrt(years * 365 / days)
        np.testing.assert_allclose(theirs, ours, atol=1e-4, rtol=0)


@pytest.mark.parametrize("days", [30, 91, 365, 730])
def test_quantlibs_own_mesh_reprices_vanillas_to_ten_delta_under_the_cap(exported, days):
    surface, _, today = exported
    years, process = years_to(surface, today, days), surface.to_quantlib(cap_wings=True)
    engine = ql.FdBlackScholesVanillaEngine(process, 300, 400, 0, ql.FdmSchemeDesc.Douglas(), True)
    for delta in (-0.1, -0.3, 0.5, 0.1):
        strike = surface.strike(delta=delta, expiry=years)
        option = ql.VanillaOption(ql.PlainVanillaPayoff(int(np.sign(delta)), strike), ql.EuropeanExercise(today + days))
        option.setPricingEngine(engine)
        terms = {
            "strike": strike,
            "forward": surface.forward(years),
            "discount": surface.discount(years),
            "expiry": years,
        }
        vol = vw.implied_vol(price=option.NPV(), kind="call" if delta > 0 else "put", **terms)
        assert vol == pytest.approx(
            surface.vol(strike=strike, expiry=years), abs=2e-3 if surface.underlying == "SPX" and delta < 0 else 1e-3
        )


def test_a_knock_out_put_settles_as_the_grid_is_refined(exported):
    surface, process, today = exported
    payoff, exercise = ql.PlainVanillaPayoff(ql.Option.Put, surface.spot), ql.EuropeanExercise(today + 365)
    option, prices = ql.BarrierOption(ql.Barrier.DownOut, 0.8 * surface.spot, 0, payoff, exercise), []
    for size in (400, 800, 1200):
        option.setPricingEngine(
            ql.FdBlackScholesBarrierEngine(process, size, size, 0, ql.FdmSchemeDesc.Douglas(), True)
        )
        prices.append(option.NPV())
    np.testing.assert_allclose(prices, prices[-1], rtol=0.01)
    assert 0 < prices[-1] < surface.price(strike=surface.spot, expiry=1, kind="put")


def prices_on(process, date, strike, sign):
    """By QuantLib's formula on our Black vol, and by its finite differences on our local vol."""
    exercise = ql.EuropeanExercise(ql.DateParser.parseISO(date))
    option = ql.VanillaOption(ql.PlainVanillaPayoff(sign, strike), exercise)
    mesh = ql.FdBlackScholesVanillaEngine(process, 400, 400, 0, ql.FdmSchemeDesc.Douglas(), True)
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = process.riskFreeRate().referenceDate()
        for engine in (ql.AnalyticEuropeanEngine(process), mesh):
            option.setPricingEngine(engine)
            yield option.NPV()


@pytest.mark.parametrize("time", ["09:45", "13:00", "16:00"])
def test_a_listed_date_gives_the_price_of_its_last_settlement(time):
    as_of = pd.Timestamp(f"2026-03-10 {time}")
    last = ["2026-03-11 16:00", "2026-03-13 09:30", "2026-03-20 16:00", "2026-04-17 09:30", "2026-09-18 09:30"]
    hidden = ["2026-03-20 09:30"] + ["2026-03-10 16:00"] * (time < "16:00")  # by a later settlement, and by today
    years = {when: (pd.Timestamp(when) - as_of) / pd.Timedelta(days=365) for when in last + hidden}
    z = np.linspace(-2, 2, 9)
    quotes = {
        when: pd.DataFrame({"strike": 100 * np.exp(0.2 * z * t**0.5), "vol": 0.2 - 0.008 * z}).assign(
            expiry=when, forward=100 * np.exp(0.03 * t)
        )
        for when, t in years.items()
    }
    surface = vw.fit(pd.concat(quotes.values()), as_of=as_of, rate=0.05)
    process = surface.to_quantlib()
    assert process.riskFreeRate().referenceDate() == ql.Date(10, 3, 2026)
    for when in last:
        for quote, sign in ((quotes[when].iloc[2], -1), (quotes[when].iloc[4], 1), (quotes[when].iloc[6], 1)):
            ours = surface.price(strike=quote.strike, expiry=when, kind="call" if sign > 0 else "put")
            quoted = textbook_black(quote.forward, quote.strike, years[when], quote.vol, sign)
            formula, mesh = prices_on(process, when[:10], quote.strike, sign)
            assert formula == pytest.approx(ours, rel=1e-3)
            assert mesh == pytest.approx(ours, rel=0.01)
            assert formula == pytest.approx(quoted * np.exp(-0.05 * years[when]), rel=0.02)


@needs_real_files
def test_the_next_days_call_of_an_intraday_chain_is_inside_its_market():
    process = vw.fit(DATA / "cboe_csv/spx_2022-07-12_intraday.csv").to_quantlib()
    assert list(prices_on(process, "2022-07-13", 3860, 1)) == pytest.approx([28.15, 28.15], abs=0.15)


def on_a_wide_mesh(surface, process, strike, sign, years):
    """As the manual builds it."""
    low, high = np.log(surface.strike(delta=[-1e-6, 1e-6], expiry=years))
    mesh = ql.FdmMesherComposite(ql.Concentrating1dMesher(low, high, 400, (np.log(surface.spot), 0.03)))
    payoff = ql.FdmLogInnerValue(ql.PlainVanillaPayoff(sign, strike), mesh, 0)
    conditions = ql.FdmBoundaryConditionSet(), ql.FdmStepConditionComposite([], [])
    problem = ql.FdmSolverDesc(mesh, *conditions, payoff, years, 800, 0)
    solver = ql.Fdm1DimSolver(problem, ql.FdmSchemeDesc.Douglas(), ql.FdmBlackScholesOp(mesh, process, strike, True))
    return solver.interpolateAt(np.log(surface.spot))


@pytest.mark.parametrize("days", [30, 365, 730])
def test_a_wide_mesh_reprices_vanillas_to_one_delta(exported, days):
    surface, process, today = exported
    years = years_to(surface, today, days)
    for delta in (-0.01, -0.1, 0.5, 0.01):
        at = {"strike": surface.strike(delta=delta, expiry=years), "expiry": years}
        price = on_a_wide_mesh(surface, process, at["strike"], int(np.sign(delta)), days / 365)
        curves = {"forward": surface.forward(years), "discount": surface.discount(years)}
        vol = vw.implied_vol(price=price, kind="call" if delta > 0 else "put", **at, **curves)
        assert vol == pytest.approx(surface.vol(**at), abs=1e-3)


@needs_real_files
def test_the_ceiling_keeps_quantlibs_own_mesh_stable_after_a_crash():
    surface = vw.fit(DATA / "cboe_dat/spx_2020-03-20_covid.dat")
    ours = surface.price(strike=1500, expiry="2021-03-19", kind="put")
    assert list(prices_on(surface.to_quantlib(), "2021-03-19", 1500, -1)) == pytest.approx([ours, ours], rel=0.07)
