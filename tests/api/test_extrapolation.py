"""Beyond the last expiry."""

import numpy as np
import pandas as pd
import pytest
from support import DATA, needs_real_files, smiles

import volweave as vw

BTC = pytest.param(DATA / "deribit/btc_2026-03-13_book_summary.json", marks=needs_real_files)


@pytest.mark.parametrize(
    "source", [smiles([1 / 365, 1 / 12, 0.75], 0.5, 0.05), smiles([1 / 52, 1, 10], 0.2, 0.07), BTC]
)
def test_smiles_stay_as_smooth_as_the_last_quoted_one(source):
    """A short first expiry crowds the knots at the forward."""
    surface = vw.fit(source.assign(forward=100) if isinstance(source, pd.DataFrame) else source)
    z = np.array([-0.25, 0, 0.25])
    for years in surface.expiries[-1] * np.array([1, 1.3, 2, 4]):
        at = {"log_moneyness": z * surface.vol(log_moneyness=0, expiry=years) * np.sqrt(years), "expiry": years}
        left, centre, right = surface.local_vol(**at)
        assert centre / np.sqrt(left * right) == pytest.approx(1, abs=0.02)
        left, centre, right = surface.density(**at) * surface.strike(**at)
        assert centre / np.sqrt(left * right) == pytest.approx(np.exp(0.25**2 / 2), abs=0.035)


@pytest.mark.parametrize("options", [{"shift": 0.01}, {"shift": 0.01, "futures": True}])
def test_a_rates_forward_stays_flat(options):
    rows = [(t, f + offset, f, 0.3) for t, f in ((1, 0.0), (2, 0.004)) for offset in (-0.003, 0, 0.003)]
    table = pd.DataFrame(rows, columns=["expiry", "strike", "forward", "vol"])
    surface = vw.fit(table, **options)
    for one in (surface, surface.update(table)):
        np.testing.assert_allclose(one.forward([2, 5, 30]), 0.004, atol=1e-5)
