"""Generated chains far from the usual end in a proved surface near their quotes, or in a refusal with its cause."""

import numpy as np
import pandas as pd
import pytest
from support import textbook_black

import volweave as vw


def chain(years, levels, rate, half_spread):
    """Calls and puts on flat smiles, each with its true vol."""
    slot, x, sign = (a.ravel() for a in np.meshgrid(np.arange(len(years)), np.linspace(-2, 2, 9), [1, -1]))
    years, vol = np.asarray(years)[slot], np.asarray(levels)[slot]
    forward, discount = 100 * np.exp((rate - 0.01) * years), np.exp(-rate * years)
    strike = forward * np.exp(x * np.minimum(vol * np.sqrt(years), 2.5))
    value = discount * textbook_black(forward, strike, years, vol, sign)
    half = half_spread * discount * textbook_black(forward, strike, years, vol, np.where(x > 0, 1, -1))
    table = pd.DataFrame({"years": years, "strike": strike, "kind": np.where(sign > 0, "C", "P"), "truth": vol})
    return table.assign(bid=value - half, ask=value + half) if half_spread else table.assign(price=value)


def assert_recovered(table):
    surface = vw.fit(table, exercise="european")
    assert surface.check_arbitrage().proved
    np.testing.assert_allclose(surface.vol(strike=table.strike, expiry=table.years), table.truth, rtol=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_rates_to_fifty_percent(seed):
    random = np.random.default_rng(seed)
    years = np.sort(np.exp(random.uniform(np.log(0.02), np.log(8), 4)))
    assert_recovered(chain(years, np.full(4, random.uniform(0.1, 0.8)), random.uniform(0.3, 0.5), 0.01 * (seed % 2)))


@pytest.mark.parametrize("seed", range(4))
def test_bare_prices_to_fifty_years(seed):
    random = np.random.default_rng(seed)
    years = np.append(np.sort(random.uniform(0.5, 40, 3)), 50)
    assert_recovered(chain(years, np.full(4, random.uniform(0.08, 0.5)), random.uniform(0, 0.06), 0))


@pytest.mark.parametrize("half_spread", [0, 0.01])
def test_a_vol_fifty_times_the_one_before(half_spread):
    assert_recovered(chain([0.05, 0.1, 0.2, 0.4], [0.04, 0.04, 2, 2], 0.03, half_spread))


def test_a_vol_a_fiftieth_of_the_one_before_is_named():
    with pytest.raises(vw.InputError, match="falls steeply"):
        vw.fit(chain([0.1, 0.2], [2, 0.04], 0.03, 0.01), exercise="european")


@pytest.mark.parametrize("strikes", [[100, 100.000001], [100, 100]])
def test_pairs_too_close_to_give_a_rate_still_give_the_forward(strikes):
    table = pd.DataFrame({"years": 1.0, "strike": np.repeat(strikes, 2), "kind": ["C", "P"] * 2, "price": 8.0})
    assert vw.fit(table, exercise="european").forward(1) == pytest.approx(100, rel=1e-5)
