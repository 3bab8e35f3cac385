import numpy as np
import pytest
from support import ROOT, base, book_value, price_arbitrage, probe, random_book, with_spread

import volweave as vw


@pytest.fixture(scope="module", params=["fitted", "carried on"])
def drawn(request, thin):
    surface = thin if request.param == "fitted" else thin.update(as_of=thin.as_of + np.timedelta64(3, "D"), spot=4950)
    return surface, surface.sample(200, seed=1)


def test_draws_are_proved(drawn):
    _, draws = drawn
    assert all(draw.check_arbitrage().proved and draw.check_arbitrage() for draw in draws)
    assert not any(map(price_arbitrage, draws[:5]))


def test_draws_have_about_the_posteriors_mean_and_covariance(drawn):
    surface, draws = drawn
    years = np.append(surface.expiries[[2, 4, -1]], surface.expiries[-2:].mean())[:, None]
    at = {"strike": surface.strike(delta=[-0.1, -0.3, 0.5, 0.15], expiry=years), "expiry": years}
    errors = np.array([(draw.vol(**at) - surface.vol(**at)).ravel() for draw in draws])
    covariance, std = surface.vol_cov(**at), surface.vol_std(**at).ravel()
    np.testing.assert_allclose(errors.mean(axis=0) / std, 0, atol=0.35)
    np.testing.assert_allclose(errors.std(axis=0) / std, 1, atol=0.25)
    np.testing.assert_allclose(np.corrcoef(errors.T), covariance / np.outer(std, std), atol=0.3)


def test_draws_have_the_carrys_errors(drawn):
    surface, draws = drawn
    forwards, rates = (np.std([draw.carry[name] for draw in draws], axis=0) for name in ("forward", "rate"))
    np.testing.assert_allclose(forwards, surface.carry.forward_std, rtol=0.2)
    np.testing.assert_allclose(rates, surface.carry.rate_std, rtol=0.2)


@pytest.mark.parametrize("exercise", ["european", "american"])
def test_a_books_value_varies_over_the_draws_by_its_value_std(drawn, exercise):
    surface, draws = drawn
    for seed in range(3):
        book = random_book(surface, 30, seed)
        spread = np.std([book_value(draw, book, exercise) for draw in draws])
        assert spread == pytest.approx(surface.risk(book, exercise=exercise).value_std, rel=0.2)


def test_a_seed_fixes_the_draws_and_they_can_be_saved(thin, tmp_path):
    thin.save(tmp_path / "surface.json")
    first, second = thin.sample(2, seed=5)
    np.testing.assert_allclose(probe(vw.load(tmp_path / "surface.json").sample(1, seed=5)[0]), probe(first), rtol=1e-5)
    assert np.abs(probe(first) - probe(second)).min() > 0
    first.save(tmp_path / "draw.json")
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "draw.json")), probe(first))


@pytest.mark.parametrize("options", [{"futures": True}, {"shift": 20}])
def test_futures_and_shifted_surfaces_are_drawn_too(options):
    surface, at = vw.fit(with_spread(base(), 0.01), **options), {"strike": 95, "expiry": 1}
    vols = [draw.vol(**at) for draw in surface.sample(60) if draw.check_arbitrage()]
    assert len(vols) == 60
    assert np.std(vols) == pytest.approx(surface.vol_std(**at), rel=0.3)


def test_what_cannot_be_drawn_is_named(thin):
    with pytest.raises(vw.InputError, match="keeps no posterior"):
        vw.load(ROOT / "tests/storage/version_1/simulated_stock.json").sample(2)
    with pytest.raises(vw.InputError, match=r"count is 2\.5"):
        thin.sample(2.5)
