from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from volweave.arbitrage.proof import MARGIN, prove
from volweave.formulas.ssvi import ssvi_variance
from volweave.numerics.bsplines import Basis
from volweave.surface.spline import VarianceSpline, durrleman
from volweave.surface.total_variance import on_grid

BASIS = Basis(0.2 * np.sinh(np.linspace(-3, 3, 31)))
CLOCK = np.array([0.0, 1000.0])


def spline_of(*smiles, basis=BASIS):
    times = np.arange(1.0, len(smiles) + 1)
    return VarianceSpline(basis, times, np.array([smile(basis.abscissae) for smile in smiles]), 0.04, CLOCK, CLOCK)


def ssvi(theta):
    return lambda k: ssvi_variance(k, theta, -0.5, 0.9)


def lowest_g(spline, k, times):
    return on_grid(
        lambda k, t: durrleman(k, *spline.jet(k, t)[:3]), np.asarray(k, float), np.asarray(times, float)
    ).min()


def test_a_clean_surface_is_proved():
    proof = prove(spline_of(ssvi(0.02), ssvi(0.05)))
    assert proof.butterfly_is_clean
    assert proof.calendar_is_ordered


@settings(max_examples=150)
@given(st.integers(0, 2**32 - 1), st.floats(0, 0.1))
def test_the_verdict_agrees_with_a_dense_scan(seed, size):
    clean = spline_of(ssvi(0.02), ssvi(0.05))
    spline = replace(
        clean,
        coefficients=clean.coefficients * np.exp(size * np.random.default_rng(seed).normal(size=(2, 33)) ** 3 / 5),
    )
    k = np.r_[BASIS.knots, BASIS.knots[-1] - 1e-9, 0.2 * np.sinh(np.linspace(-9, 9, 3001))]
    lowest, proof = lowest_g(spline, k, np.r_[np.linspace(1, 2, 21), 2 + np.geomspace(0.02, 990, 40)]), prove(spline)
    if proof.butterfly_is_clean:
        assert lowest >= MARGIN
    elif proof.is_positive and proof.wings_are_bounded:
        assert lowest < 0.01


def test_arbitrage_between_sample_points_in_strike_is_caught():
    """A steep, straight smile has g > 0 at every knot, and dips below zero inside one wide cell."""
    basis = Basis(np.array([-3.0, -1.0, 0.05, 3.0]))
    spline = VarianceSpline(basis, np.array([1.0]), np.array([[0.5, 0.4, 0.02, 0.02, 2.0, 3.0]]), 0.04, CLOCK, CLOCK)
    for scale in np.linspace(0.2, 3, 300):
        planted = replace(spline, coefficients=spline.coefficients * [1, 1, 1, 1, scale, scale])
        if lowest_g(planted, np.linspace(0.05, 3, 4000), [1]) < 0:
            break
    assert lowest_g(planted, np.linspace(0.05, 3, 7), [1]) > 0
    assert prove(planted).butterfly_failures[0, 3]


def test_arbitrage_between_two_clean_slices_is_caught():
    basis, random = Basis(np.array([-2.0, -0.5, 0, 0.5, 2])), np.random.default_rng(0)
    k = np.linspace(-1.99, 1.99, 400)
    for _ in range(20_000):
        coefficients = np.cumsum(np.exp(random.normal(-3.5, 2, (2, 7))), axis=0)
        spline = VarianceSpline(basis, np.array([1.0, 2.0]), coefficients, 0.04, CLOCK, CLOCK)
        if lowest_g(spline, k, [1, 2]) > 0.002 and lowest_g(spline, k, np.linspace(1, 2, 30)) < 0:
            break
    else:
        pytest.fail("no example was found")
    assert prove(spline).butterfly_failures[0, 1:-1].any()


def test_arbitrage_beyond_the_last_knot_is_caught():
    basis = Basis(np.linspace(-0.3, 0.3, 9))
    spline = spline_of(lambda k: 0.04 + 0.6 * k**2, basis=basis)
    assert lowest_g(spline, np.linspace(-0.299, 0.299, 500), [1]) > 0 > lowest_g(spline, np.linspace(0.3, 2, 500), [1])
    assert list(np.flatnonzero(prove(spline).butterfly_failures[0])) == [0, 9]


def test_arbitrage_after_the_last_node_is_caught():
    clean = spline_of(ssvi(0.02))
    for depth in np.linspace(0, 1, 400):
        spline = replace(clean, coefficients=clean.coefficients * (1 + depth * (np.arange(33) == 13)))
        if not prove(spline).butterfly_is_clean:
            break
    assert lowest_g(spline, np.linspace(-1, 1, 4001), 1 + np.r_[0, np.geomspace(0.01, 990, 60)]) < 0.005


def test_a_calendar_fault_and_a_steep_wing_are_caught():
    assert not prove(spline_of(ssvi(0.05), ssvi(0.049))).calendar_is_ordered
    assert not prove(spline_of(lambda k: 20 + 2.1 * np.hypot(k, 0.5))).wings_are_bounded
