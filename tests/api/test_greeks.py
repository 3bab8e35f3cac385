"""Greeks with cash dividends and early exercise, against QuantLib and against repricing on shifted surfaces."""

import numpy as np
import pytest
import QuantLib as ql
from support import smiles

import volweave as vw

DAYS = ql.Actual365Fixed()
QUARTERLY = {20 + 91 * n: 1.0 for n in range(8)}
AT = {"strike": np.array([80.0, 92, 100, 106, 112]), "expiry": np.array([[0.3], [1.0]])}


def quantlib(strike, days, vol, sign, rate, dividend_yield, dividends, exercise):
    today = ql.Settings.instance().evaluationDate
    curves = [ql.YieldTermStructureHandle(ql.FlatForward(today, level, DAYS)) for level in (dividend_yield, rate)]
    flat = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), vol, DAYS))
    process = ql.BlackScholesMertonProcess(ql.makeQuoteHandle(100.0), *curves, flat)
    dates = ql.AmericanExercise(today, today + days) if exercise == "american" else ql.EuropeanExercise(today + days)
    option = ql.VanillaOption(ql.PlainVanillaPayoff(sign, strike), dates)
    due = {day: cash for day, cash in dividends.items() if day <= days}
    schedule = ql.DividendVector([today + day for day in due], list(due.values()))
    scheme, escrowed = ql.FdmSchemeDesc.Douglas(), ql.FdBlackScholesVanillaEngine.Escrowed
    option.setPricingEngine(
        ql.FdBlackScholesVanillaEngine(process, schedule, 500, 300, 2, scheme, False, -1e300, escrowed)
    )
    return option.NPV(), option.delta(), option.gamma()


@pytest.mark.parametrize(
    ("rate", "dividend_yield", "dividends", "exercise"),
    [
        (0.05, 0.0, QUARTERLY, "american"),
        (0.05, 0.0, QUARTERLY, "european"),
        (0.05, 0.0, {}, "american"),
        (0.02, 0.06, {}, "american"),
    ],
)
@pytest.mark.parametrize(("kind", "sign"), [("call", 1), ("put", -1)])
def test_greeks_match_quantlibs_finite_differences(rate, dividend_yield, dividends, exercise, kind, sign):
    cash = {day / 365: amount for day, amount in dividends.items()}
    surface = vw.fit(smiles([0.1, 1]), spot=100, rate=rate, dividend_yield=dividend_yield, dividends=cash, events=[])
    for days in (30, 365):
        strikes = 100 * np.exp(sign * 0.25 * np.sqrt(days / 365) * np.array([-3, -0.8, -0.4, 0, 1]))
        at = {"strike": strikes, "expiry": days / 365}
        ours, terms = surface.greeks(**at, kind=kind, exercise=exercise), (sign, rate, dividend_yield, dividends)
        here, up, down = (
            np.transpose([quantlib(k, days, v, *terms, exercise) for k, v in zip(strikes, vols, strict=True)])
            for vols in surface.vol(**at) + np.array([[0], [0.005], [-0.005]])
        )
        np.testing.assert_allclose(ours.price, surface.price(**at, kind=kind, exercise=exercise), rtol=1e-12)
        np.testing.assert_allclose(ours.price, here[0], atol=0.01)
        np.testing.assert_allclose(ours.delta, here[1], atol=1.5e-3)
        np.testing.assert_allclose(ours.gamma, here[2], atol=0.01 * here[2].max())
        np.testing.assert_allclose(ours.vega, (up[0] - down[0]) / 0.01, atol=0.01 * ours.vega.max())


@pytest.mark.parametrize("exercise", ["european", "american"])
@pytest.mark.parametrize("sticky", ["strike", "moneyness", 1.5])
def test_greeks_agree_with_a_ladder_of_shifts(payer, exercise, sticky):
    terms = AT | {"kind": np.array(["call", "put"])[:, None, None], "exercise": exercise}

    def price(**move):
        return payer.shift(**move, sticky=sticky).price(**terms)

    greeks, now, up, down = payer.greeks(**terms, sticky=sticky), price(), price(spot=0.01), price(spot=-0.01)
    across = [price(spot=spot, vol=vol) for spot in (0.01, -0.01) for vol in (0.01, -0.01)]
    expected = {
        "delta": ((up - down) / 2, 0.002),
        "gamma": ((price(spot=0.03) - 2 * now + price(spot=-0.03)) / 9, 0.04),
        "vega": ((price(vol=0.005) - price(vol=-0.005)) / 0.01, 0.01),
        "vanna": ((across[0] - across[1] - across[2] + across[3]) / 0.04, 0.05),
        "volga": ((price(vol=0.04) - 2 * now + price(vol=-0.04)) / 0.04**2, 0.15),
    }
    for name, (difference, share) in expected.items():
        tolerance = share * np.abs(difference).max()
        np.testing.assert_allclose(getattr(greeks, name), difference, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("exercise", ["european", "american"])
@pytest.mark.parametrize("days", [0, 19.5])
def test_theta_is_the_change_by_tomorrow_even_over_an_ex_date(payer, exercise, days):
    today, terms = payer.shift(days=days), {"strike": AT["strike"], "kind": [["call"], ["put"]], "exercise": exercise}
    change = today.shift(days=1).price(expiry=1 - 1 / 365, **terms) - today.price(expiry=1, **terms)
    np.testing.assert_allclose(today.greeks(expiry=1, **terms).theta / 365, change, atol=1.5e-3)


def test_an_option_that_is_exercised_is_its_payoff(payer):
    put = vw.fit(smiles([0.5]), spot=100, rate=0.05, dividend_yield=0).greeks(
        strike=170, expiry=0.5, kind="put", exercise="american"
    )
    assert (put.price, put.delta, put.gamma, put.vega) == pytest.approx((70, -1, 0, 0), abs=1e-3)
    expiring = payer.greeks(strike=[99, 101], expiry=0.5 / 365, exercise="american")
    np.testing.assert_allclose(expiring.price + expiring.theta / 365, [1, 0], atol=1e-6)


def test_bad_choices_are_named(payer):
    with pytest.raises(vw.InputError, match="exercise is 'bermudan'"):
        payer.greeks(**AT, exercise="bermudan")
    with pytest.raises(vw.InputError, match="sticky is 'delta'"):
        payer.greeks(**AT, sticky="delta")
