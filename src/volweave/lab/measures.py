"""The paper's checks for arbitrage (section 5.2), as tidy tables."""

import numpy as np
import pandas as pd

from volweave.api.queries import fit_of
from volweave.api.surface import Surface
from volweave.numerics.arrays import Floats

BUTTERFLY_TOLERANCE = 2e-5  # for a spot of 100


def butterflies(surface: Surface, strikes: Floats, expiries: Floats) -> pd.DataFrame:
    """Equation 27, on evenly spaced strikes."""
    spreads = np.diff(surface.price(strike=strikes, expiry=expiries[:, None]), 2)
    is_violation = spreads < -BUTTERFLY_TOLERANCE * fit_of(surface).surface.curves.spot / 100
    grid = {"expiry": np.repeat(expiries, len(strikes) - 2), "strike": np.tile(strikes[1:-1], len(expiries))}
    return pd.DataFrame(grid | {"butterfly": spreads.ravel(), "violation": is_violation.ravel()})


def total_variances(surface: Surface, k: Floats, expiries: Floats) -> pd.DataFrame:
    """With a violation wherever total variance falls from the expiry before."""
    w = surface.vol(log_moneyness=k, expiry=expiries[:, None]) ** 2 * expiries[:, None]
    grid = {"expiry": np.repeat(expiries, len(k)), "log moneyness": np.tile(k, len(expiries))}
    return pd.DataFrame(
        grid | {"total variance": w.ravel(), "violation": (np.diff(w, axis=0, prepend=0) < -1e-10).ravel()}
    )
