"""Inputs and slow, obvious oracles that several test files share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "simulated_chain.csv"
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
needs_real_files = pytest.mark.skipif(not DATA.is_dir(), reason="vendors' files are not part of the project")

STRIKES = np.array([80.0, 90, 100, 110, 120])
BASE_VOLS = {0.25: [0.28, 0.235, 0.20, 0.18, 0.175], 1.0: [0.255, 0.23, 0.21, 0.195, 0.187]}


def vols(expiry, strike, vol, forward=100.0):
    return pd.DataFrame(
        {"expiry": np.broadcast_to(expiry, np.size(strike)), "strike": strike, "vol": vol, "forward": forward}
    )


def base():
    return pd.concat([vols(years, STRIKES, smile) for years, smile in BASE_VOLS.items()], ignore_index=True)


def with_spread(table, half):
    return table.assign(bid_vol=table.vol - half, ask_vol=table.vol + half)


def textbook_black(forward, strike, years, vol, sign):
    total_vol = vol * np.sqrt(years)
    d1 = np.log(forward / strike) / total_vol + total_vol / 2
    return sign * (forward * ndtr(sign * d1) - strike * ndtr(sign * (d1 - total_vol)))


def as_prices(table, half=0.01):
    """Calls and puts, undiscounted, around the table's vols."""
    sides = []
    for kind, sign in (("call", 1), ("put", -1)):
        value = textbook_black(table.forward, table.strike, table.expiry, table.vol, sign)
        sides.append(table[["expiry", "strike"]].assign(kind=kind, bid=np.maximum(value - half, 0), ask=value + half))
    return pd.concat(sides, ignore_index=True)


def probe(surface):
    """A fingerprint of a surface."""
    return surface.vol(log_moneyness=np.linspace(-0.3, 0.2, 11), expiry=np.array([[0.05], [0.25], [0.6], [2.0]]))


def price_arbitrage(surface, calendar_order=True):
    """Count violations in prices alone, from a tenth of the first expiry to five times the last."""
    times = np.unique(np.r_[np.geomspace(surface.expiries[0] / 10, surface.expiries[-1] * 5, 25), surface.expiries])[
        :, None
    ]
    k = 0.01 * np.sinh(np.linspace(-1, 1, 601) * np.arcsinh(800))
    vol, ratio, faults = surface.vol(log_moneyness=k, expiry=times), np.exp(k), 0
    for side, sign in ((k <= 0, -1), (k >= 0, 1)):
        slope = np.diff(textbook_black(1.0, ratio[side], times, vol[:, side], sign)) / np.diff(ratio[side])
        faults += (np.diff(slope) < -1e-9).sum() + (sign * slope > 1e-9).sum() + (np.abs(slope) > 1 + 1e-9).sum()
    variance = vol**2 * times
    return faults + (~(variance > 0)).sum() + calendar_order * (np.diff(variance, axis=0) < -1e-12 * variance[1:]).sum()


def central_difference(function, x, step):
    return (function(x + step) - function(x - step)) / (2 * step)


def random_book(surface, size, seed=0, expiries=None):
    """Long and short calls and puts of 5 to 95 delta, by default at the fitted expiries."""
    random = np.random.default_rng(seed)
    expiry = random.choice(surface.expiries if expiries is None else expiries, size)
    strike = surface.strike(delta=random.uniform(0.05, 0.95, size), expiry=expiry)
    kind, quantity = random.choice(["call", "put"], size), random.choice([-5, -2, -1, 1, 2, 5], size)
    return pd.DataFrame({"expiry": expiry, "strike": strike, "kind": kind, "quantity": quantity})


def book_value(surface, book, exercise="european"):
    return surface.price(strike=book.strike, expiry=book.expiry, kind=book.kind, exercise=exercise) @ book.quantity


def smiles(expiries, vol=0.25, skew=0.0, level=100.0):
    """Bare vols with no forward, in the same places on each smile."""
    z = np.linspace(-2, 2, 9)
    rows = [(t, level * np.exp(vol * x * t**0.5), vol * (1 - skew * x + skew**2 * x * x)) for t in expiries for x in z]
    return pd.DataFrame(rows, columns=["expiry", "strike", "vol"])
