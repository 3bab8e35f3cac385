"""Delta conventions against QuantLib, and FX smiles against Reiswich and Wystup (2012)."""

import itertools

import numpy as np
import pytest
import QuantLib as ql
from support import textbook_black

from volweave.formulas.delta import black_delta, delta_neutral_log_moneyness, log_moneyness_at_delta
from volweave.formulas.strangles import SIGNS, BrokerQuotes, broker_smile

SPOT, DOMESTIC, FOREIGN = 1.3, 0.97, 0.93
FORWARD = SPOT * FOREIGN / DOMESTIC
TYPES = [
    (ql.DeltaVolQuote.Spot, FOREIGN, False),
    (ql.DeltaVolQuote.Fwd, 1.0, False),
    (ql.DeltaVolQuote.PaSpot, FOREIGN, True),
    (ql.DeltaVolQuote.PaFwd, 1.0, True),
]


@pytest.mark.parametrize(("delta_type", "discount", "is_adjusted"), TYPES)
def test_deltas_and_strikes_agree_with_quantlib(delta_type, discount, is_adjusted):
    convention = {"discount": discount, "is_adjusted": is_adjusted}
    for total_vol, delta in itertools.product([0.002, 0.06, 0.25, 0.6], [-0.6, -0.25, -0.05, 0.02, 0.1, 0.25]):
        kind = ql.Option.Call if delta > 0 else ql.Option.Put
        oracle = ql.BlackDeltaCalculator(kind, delta_type, SPOT, DOMESTIC, FOREIGN, total_vol)
        k = log_moneyness_at_delta(delta, total_vol, **convention)
        assert FORWARD * np.exp(k) == pytest.approx(oracle.strikeFromDelta(delta), rel=1e-8)
        assert black_delta(k, total_vol, np.sign(delta), **convention) == pytest.approx(delta, abs=1e-11)
        assert oracle.deltaFromStrike(FORWARD * np.exp(k)) == pytest.approx(delta, abs=1e-10)
        neutral = FORWARD * np.exp(delta_neutral_log_moneyness(total_vol, is_adjusted=is_adjusted))
        assert neutral == pytest.approx(oracle.atmStrike(ql.DeltaVolQuote.AtmDeltaNeutral), rel=1e-12)


def test_a_delta_that_no_option_has_gives_nan():
    peak = black_delta(np.linspace(-3, 3, 60001), 1.0, 1, is_adjusted=True).max()
    found = log_moneyness_at_delta([peak - 1e-4, peak + 1e-4, -1.2], 1.0, is_adjusted=True)
    assert np.isnan(found).tolist() == [False, True, False]
    assert np.isnan(log_moneyness_at_delta([0.95, -0.95, 0], 0.2, discount=0.9)).all()


@pytest.mark.parametrize(
    ("spot", "rates", "quotes", "is_adjusted", "strikes", "price", "digit"),
    [
        (1.3088, (0.003525, 0.020113), (0.216215, -0.005, 0.007375), False, (1.2535, 1.3685), 0.0254782, 1e-4),
        (90.68, (0.0042875, 0.003525), (0.21, -0.053, 0.00184), True, (87.00, 94.55), 1.67072, 1e-2),
    ],
)
def test_published_market_strangles(spot, rates, quotes, is_adjusted, strikes, price, digit):
    years = 31 / 365
    domestic, foreign = np.exp(-np.array(rates) * years)
    forward, (atm, reversal, strangle) = spot * foreign / domestic, np.array(quotes)[:, None] * np.sqrt(years)
    atm_k = delta_neutral_log_moneyness(atm[0], is_adjusted=is_adjusted)
    smile, traded = broker_smile(
        BrokerQuotes(atm_k, atm[0], np.array([0.25]), reversal, strangle, np.array([True]), foreign, is_adjusted)
    )
    np.testing.assert_allclose(forward * np.exp(traded.k.ravel()), strikes, atol=digit / 2)
    value = domestic * textbook_black(forward, forward * np.exp(traded.k), 1, traded.total_vol, SIGNS).sum()
    assert value == pytest.approx(price, rel=2e-5)
    assert np.diff(smile.total_vol.ravel()) == pytest.approx(reversal)
