import numpy as np
import pytest

from volweave.arbitrage.proof import prove
from volweave.arbitrage.resampling import Frame, resample, sampled
from volweave.formulas.ssvi import ssvi_variance
from volweave.models.estimate import CALENDAR_CLOCK

TIMES = np.linspace(0.1, 2, 20)
FRAME = Frame(0.2 * np.sinh(np.linspace(-3, 3, 61)), TIMES, CALENDAR_CLOCK, calendar_order=True)


def with_a_hump(first, last):
    """SSVI, but for a butterfly arbitrage at these nodes."""

    def formula(k, years):
        is_broken = np.interp(years, TIMES, np.isin(np.arange(len(TIMES)), range(first, last + 1)))
        return ssvi_variance(k, 0.04 * years, -0.3, 0.5) + 2e-3 * is_broken * np.exp(-((k / 0.04) ** 2))

    return formula


@pytest.mark.parametrize(("first", "last"), [(0, 0), (7, 9), (19, 19), (0, 19)])
def test_a_repair_is_proved_and_leaves_distant_nodes_alone(first, last):
    formula = with_a_hump(first, last)
    spline, is_repaired = resample(formula, FRAME, tolerance=1.0)
    proof = prove(spline)
    assert is_repaired
    assert proof.butterfly_is_clean
    assert proof.calendar_is_ordered
    is_distant = (np.arange(len(TIMES)) < first - 3) | (np.arange(len(TIMES)) > last + 3)
    unrepaired = sampled(formula, FRAME).coefficients
    np.testing.assert_allclose(spline.coefficients[is_distant], unrepaired[is_distant], rtol=1e-9)
