import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.special import ndtr

from volweave.numerics.arrays import group_median
from volweave.numerics.bsplines import Basis
from volweave.numerics.normal import cdf
from volweave.numerics.piecewise import Piecewise


def test_the_normal_tail_keeps_its_relative_accuracy():
    x = np.linspace(-37, 8, 2001)
    np.testing.assert_allclose(cdf(x), ndtr(x), rtol=5e-13)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_b_splines_agree_with_scipy(derivative):
    random = np.random.default_rng(0)
    basis = Basis(np.sort(random.normal(size=12)))
    coefficients, x = random.normal(size=basis.size), random.uniform(*basis.knots[[0, -1]], 300)
    first, weights = basis.local(x, derivative)
    expected = BSpline(np.pad(basis.knots, 3, "edge"), coefficients, 3)(x, derivative)
    np.testing.assert_allclose((weights * coefficients[first[:, None] + np.arange(4)]).sum(axis=1), expected, rtol=1e-9)


def test_b_splines_continue_as_their_tangents():
    basis = Basis(np.array([-1.0, -0.2, 0.3, 2.0]))
    coefficients, ends = np.array([3.0, 1, 0.5, 0.7, 2, 4]), basis.knots[[0, -1]]
    inner = BSpline(np.pad(basis.knots, 3, "edge"), coefficients, 3)
    np.testing.assert_allclose(basis.design(3 * ends) @ coefficients, inner(ends) + 2 * ends * inner(ends, 1))


@given(st.lists(st.floats(-50, 1000).map(lambda x: round(x, 6)), min_size=1, max_size=40, unique=True))
def test_piecewise_agrees_with_numpy(breakpoints):
    x = np.sort(breakpoints)
    y, at = np.sin(x), np.r_[x, x + 1e-7, x - 1e-7, np.linspace(-60, 1100, 200)]
    np.testing.assert_allclose(Piecewise(x, y)(at), np.interp(at, x, y), atol=1e-12)


def test_group_medians():
    medians = group_median(np.array([5.0, 1, 2, 9, 4]), np.array([0, 2, 0, 0, 2]), 4)
    np.testing.assert_array_equal(medians, [5, np.nan, 2.5, np.nan])
