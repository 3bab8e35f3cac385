"""The steps of learning, on simulated markets whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import central_difference, vols, with_spread

import volweave as vw
from volweave.api.queries import fit_of
from volweave.formulas.hagan import hagan_vol
from volweave.learning import tables
from volweave.learning.derive import derive
from volweave.learning.figures import weights_of
from volweave.learning.holdout import hold_out, typical_miss
from volweave.learning.lessons import PLANS, drawn, lesson, lessons, posterior_of, thirty
from volweave.learning.moves import Move, learn_moves
from volweave.learning.study import study
from volweave.models.mtgp.shape_prior import MovePrior, ShapePrior
from volweave.models.mtgp.typical import Departures
from volweave.storage.shape_file import default_shape

BY_HAND = ShapePrior()


def chain(seed, dent=0.06):
    """SABR smiles, with a dent on the puts' side that no SABR smile has."""
    random, z = np.random.default_rng(seed), np.linspace(-2.4, 2.2, 24)
    level, rho, smiles = random.uniform(0.2, 0.3), random.uniform(0.2, 0.4), []
    for years in (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5):
        k = z * level * years**0.5
        vol = hagan_vol(k, years, level, 1.0, rho, 0.5 / years**0.5) * (1 - dent * np.exp(-2 * (z + 1) ** 2))
        smiles.append(vols(years, 100 * np.exp(k), vol + 2e-4 * random.standard_normal(len(z))))
    return with_spread(pd.concat(smiles), 0.002)


def studied(name, seed, day="undated", **terms):
    return study(name, day, fit_of(vw.fit(chain(seed, **terms), shape=vw.Shape(BY_HAND))), None)


@pytest.fixture(scope="module")
def studies():
    return [studied(f"N{seed}", seed) for seed in range(9)]


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setattr(tables, "STEPS", 100)
    monkeypatch.setattr("volweave.learning.holdout.TRIALS", 30)
    monkeypatch.setattr("volweave.learning.derive.MOST_LESSONS", 90)


@pytest.mark.parametrize("plan", PLANS)
def test_no_hidden_quote_is_shown(studies, plan):
    shown, hidden = drawn(studies[0].quotes, plan, np.random.default_rng(1))
    assert not set(shown.rows) & set(hidden.rows)


def test_training_predicts_what_the_model_does(studies):
    shape = default_shape().for_name("")
    shown, hidden = drawn(studies[0].quotes, thirty, np.random.default_rng(0))
    posterior, batch = (
        posterior_of(studies[0], shown, shape),
        tables.stacked([lesson(studies[0], shown, hidden, shape)]),
    )
    misses = tables.predict(tables.Tables.of(shape.typical), batch).misses[0, : len(hidden)]
    np.testing.assert_allclose(
        misses, np.log(hidden.vol / posterior.vol(hidden.k, hidden.expiry)), rtol=0.03, atol=3e-4
    )


def test_the_gradient_is_that_of_the_score(studies):
    batch = tables.stacked(lessons(studies, np.ones(len(studies), int), BY_HAND, 0)[0])
    at, random = tables.Tables.of(default_shape().typical), np.random.default_rng(0)
    for name, gradient in tables.score(at, batch)[1]._asdict().items():
        way = random.standard_normal(gradient.shape)

        def score(step, name=name, way=way):
            return tables.score(at._replace(**{name: getattr(at, name) + step * way}), batch)[0]

        assert np.vdot(gradient, way) == pytest.approx(central_difference(score, 0.0, 1e-6), rel=1e-3)


def test_a_shape_that_markets_share_is_learned(studies):
    shape = derive(BY_HAND, studies[:6], lambda: None)
    assert typical_miss(studies[6:], shape) < typical_miss(studies[6:], BY_HAND) / 1.5
    assert shape.sabr.skew.mean > BY_HAND.sabr.skew.mean + 0.2
    assert not shape.names


def test_a_name_brings_its_own_history(monkeypatch):
    monkeypatch.setattr("volweave.learning.holdout.TRIALS", 160)  # as the gain is only a few percent

    def days(name, dent, seeds):
        return [studied(name, seed, f"2026-03-{seed + 1:02}", dent=dent) for seed in seeds]

    shape = derive(BY_HAND, days("DENTED", 0.06, range(4)) + days("RAISED", -0.06, range(4, 8)), lambda: None)
    later = days("DENTED", 0.06, range(8, 16))
    as_other, as_unknown = ([replace(one, name=name) for one in later] for name in ("RAISED", "NEW"))
    assert typical_miss(later, shape) < typical_miss(as_unknown, shape) < typical_miss(as_other, shape) / 1.02
    sabr, at = posterior_of(later[0], later[0].quotes, shape).field.sabr, np.array([-0.25])  # in u, at the dent

    def expected(name):
        prior = shape.for_name(name)
        return Departures(prior.typical, prior.embedding, sabr).at(at, np.array([0.35]), np.zeros(1, int))[0][0]

    assert expected("DENTED") < expected("RAISED") - 0.03
    assert not shape.for_name("NEW").embedding


def test_a_crowd_counts_as_the_root_of_its_size(studies):
    weights = weights_of([studies[0]] * 9 + [replace(studies[0], name="LONE")])
    assert weights[:9].sum() == pytest.approx(3 * weights[9])


def test_names_are_held_out_or_else_the_last_days(studies):
    kept, held, labels = hold_out(studies)
    assert [one.name for one in held] == labels
    assert (len(kept), len(held)) == (8, 1)
    assert hold_out([replace(studies[0], day=f"2026-03-0{day}") for day in range(1, 7)]).labels == ["2026-03-06"]
    assert not hold_out(studies[:2]).held


def test_the_sizes_of_moves_and_the_stickiness_are_recovered():
    random, start, moves = np.random.default_rng(0), MovePrior(), []
    grams = np.array([np.diag(np.arange(20) // 5 == term) for term in range(4)]) * 1e-4
    for _ in range(3000):
        slope = 0.02 * random.standard_normal(20)
        miss = np.repeat([0.02, 0.01, 0.005, 0.01], 5) * random.standard_normal(20) / np.sqrt(random.chisquare(5) / 5)
        moves.append(Move(miss - 0.5 * slope, slope, grams))
    found = learn_moves(moves, np.ones(len(moves)), start)
    factors = [getattr(found, name).std / getattr(start, name).std for name in ("level", "smile", "local")]
    np.testing.assert_allclose(factors, [2, 1, 0.5], rtol=0.06)
    assert found.stickiness == pytest.approx(start.stickiness - 0.5, abs=0.02)
