import numpy as np
import pytest
import QuantLib as ql
from support import DATA, EXAMPLE, base, needs_real_files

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


def test_curves_and_vols_match(exported):
    surface, process, today = exported
    assert process.x0() == surface.spot
    for days in (1, 3, 10, 30, 45, 100, 200, 365, 500, 730, 1000):
        years = days / 365
        discount = process.riskFreeRate().discount(today + days)
        assert discount == pytest.approx(surface.discount(years), rel=1e-12)
        assert process.x0() * process.dividendYield().discount(today + days) / discount == pytest.approx(
            surface.forward(years), rel=1e-12
        )
        strikes = surface.strike(delta=np.linspace(0.01, 0.99, 50), expiry=years)
        theirs = [process.blackVolatility().blackVol(today + days, strike) for strike in strikes]
        np.testing.assert_allclose(theirs, surface.vol(strike=strikes, expiry=years), atol=1e-4, rtol=0)


@pytest.mark.parametrize("days", [30, 91, 365, 730])
def test_finite_differences_under_our_local_vol_reprice_vanillas(exported, days):
    (surface, process, today), years = exported, days / 365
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
