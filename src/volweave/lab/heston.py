"""The paper's laboratory (section 4): ten Heston regimes, and 166 simulated quotes in each."""

import numpy as np
import pandas as pd

from volweave.formulas.heston import Heston
from volweave.numerics.arrays import Floats

SPOT, RATE, DIVIDEND_YIELD = 100.0, 0.03, 0.01
REGIMES = {  # Table 1
    "Base": Heston(1.0, 0.09, 0.8, -0.8, 0.09),
    "Moderate Mean-Rev": Heston(2.0, 0.09, 0.8, -0.8, 0.09),
    "Low Mean-Rev": Heston(0.5, 0.09, 0.8, -0.8, 0.09),
    "High Vol-Regime": Heston(1.0, 0.16, 0.9, -0.8, 0.16),
    "Low Vol-Regime": Heston(1.0, 0.04, 0.4, -0.8, 0.04),
    "Moderate Correlation": Heston(1.0, 0.09, 0.8, -0.5, 0.09),
    "Strong Correlation": Heston(1.0, 0.09, 0.8, -0.9, 0.09),
    "Term Structure Up": Heston(1.0, 0.16, 0.8, -0.8, 0.09),
    "Term Structure Down": Heston(1.0, 0.04, 0.8, -0.8, 0.16),
    "Mixed Regime": Heston(1.5, 0.12, 0.6, -0.6, 0.12),
}
# The paper gives its layout only in outline. This one has its ranges, its spacings and its count.
DESIGN = {
    (0.08, 0.17, 0.25, 0.33, 0.42, 0.5): (70, 85, 90, 95, 97.5, 100, 102.5, 105, 110, 115, 120, 135, 150, 160),
    (0.58, 0.67, 0.75, 1.0, 1.25, 1.5): (80, 85, 90, 95, 100, 105, 115, 125, 140),
    (1.75, 2.0, 2.5, 3.0): (80, 90, 95, 100, 105, 120, 140),
}
TEST_EXPIRIES = (0.3, 0.9, 2.2)
TEST_STRIKES = np.linspace(80, 140, 61)


def forward(years: float) -> float:
    return SPOT * np.exp((RATE - DIVIDEND_YIELD) * years)


def smile(model: Heston, years: float, strikes: Floats) -> pd.DataFrame:
    market = {"forward": forward(years), "discount": np.exp(-RATE * years), "spot": SPOT}
    return pd.DataFrame(
        {"expiry": years, "strike": strikes, **market, "vol": model.vol(np.log(strikes / forward(years)), years)}
    )


def quotes(model: Heston) -> pd.DataFrame:
    smiles = [
        smile(model, years, np.array(strikes, float)) for expiries, strikes in DESIGN.items() for years in expiries
    ]
    return pd.concat(smiles, ignore_index=True)


def truth(model: Heston) -> pd.DataFrame:
    return pd.concat([smile(model, years, TEST_STRIKES) for years in TEST_EXPIRIES], ignore_index=True)
