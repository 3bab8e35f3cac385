"""Each shortcut of an American fit, against the slow way."""

from dataclasses import replace

import numpy as np
import pytest

import volweave as vw
from volweave.api.queries import fit_of
from volweave.lab.simulated import listed_stock
from volweave.market.american import Lattices
from volweave.market.carry import estimate
from volweave.market.carry.state import DISCOUNT, FORWARD
from volweave.models.mtgp import findings, method


@pytest.fixture(scope="module")
def market():
    market = fit_of(vw.fit(listed_stock(10, 80, seed=2))).market
    assert len(market.curves.dividends)
    return market


def test_options_priced_together_have_the_premiums_that_each_has_alone(market):
    random = np.random.default_rng(0)
    years, sign = random.choice([0.05, 0.4, 1.5], 90), random.choice([-1.0, 1.0], 90)
    total_vol = random.uniform(0.1, 0.9, 90) * np.sqrt(years)
    terms, lattices = (np.exp(total_vol * random.normal(size=90)), total_vol, sign), Lattices(market.curves, years)
    alone = [lattices.take([i]).premiums(*(term[[i]] for term in terms)) for i in range(90)]
    together = lattices.premiums(*terms)
    assert (together.value > 0).sum() > 45
    np.testing.assert_allclose(together, np.hstack(alone), rtol=1e-9, atol=1e-11)


def test_the_channels_of_the_forward_and_the_discount_are_their_finite_differences(market):
    state = market.carry.state
    step = 1e-7 * np.random.default_rng(0).normal(size=len(state.vector))
    by_discount = state.channels.times(step[:, None], DISCOUNT)[:, 0]
    np.testing.assert_allclose(by_discount, np.log(state.moved(step).discounts / state.discounts), atol=1e-13)
    # The channel leaves out how the rates and the dates change what the dividends are worth today.
    step[state.spans["rates"]] = step[state.spans["dates"]] = 0
    by_forward = state.channels.times(step[:, None], FORWARD)[:, 0]
    np.testing.assert_allclose(by_forward, state.moved(step).log_forwards - state.log_forwards, atol=1e-13)


def test_exposures_between_the_strikes_that_have_lattices_are_near_their_own(market, monkeypatch):
    quotes, material = market.observations.with_vol, estimate.MATERIAL
    monkeypatch.setattr(estimate, "MATERIAL", 0.0)  # so that no factor is dropped on one side only

    def stds():
        return np.linalg.norm(estimate.exposure(market.carry, market.chain.table, quotes, quotes.vol).loadings, axis=1)

    quick = stds()
    monkeypatch.setattr(estimate, "LATTICE_SPACING", 1e-9)
    slow = stds()
    # A rough lattice's own derivatives are noisy from strike to strike, so single quotes differ by more.
    assert 0 < np.median(np.abs(quick / slow - 1)) < 0.05
    assert (np.abs(quick - slow) < material * quotes.half_spread / quotes.vol).all()


def test_a_slight_revision_of_the_carry_gives_the_surface_of_a_fresh_pass(monkeypatch):
    chain = listed_stock(8, 30).sample(frac=0.3, random_state=0)
    revision, learn, learned = findings.carry_revision, method.learn, []
    monkeypatch.setattr(method, "learn", lambda *given: learned.append(given) or learn(*given))
    quick, searches = vw.fit(chain), len(learned)
    monkeypatch.setattr(findings, "carry_revision", lambda *given: revision(*given)._replace(is_slight=False))
    slow = vw.fit(chain)
    assert len(learned) > 2 * searches
    at = {"strike": quick.quotes.strike, "expiry": quick.quotes.expiry}
    assert (np.abs(quick.vol(**at) - slow.vol(**at)) < 0.3 * slow.vol_std(**at)).all()
    np.testing.assert_allclose(quick.vol_std(**at), slow.vol_std(**at), rtol=0.1)


def test_a_revision_that_would_undo_the_last_goes_half_way(market):
    carry = market.carry
    there = carry.revised(replace(carry.regimes, means=carry.regimes.means + 3 * carry.factor[:, 0]))
    back = there.revised(carry.regimes)
    np.testing.assert_allclose(
        back.state.log_forwards, (there.state.log_forwards + carry.state.log_forwards) / 2, atol=1e-4
    )
    np.testing.assert_allclose(back.last_step, -(there.state.vector - carry.regimes.mean) / 2, atol=1e-12)
