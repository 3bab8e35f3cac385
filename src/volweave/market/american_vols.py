"""The vols that remain once the early-exercise premium is taken out of a price.

Prices come as three rows: bids, mids and asks, undiscounted and over the forward.
"""

from dataclasses import replace

import numpy as np

from volweave.formulas.black import PriceStatus, black, implied_total_vol
from volweave.market.american import ROUGH_STEPS, Lattices
from volweave.numerics.arrays import Floats, Labels

VOL_TOLERANCE = 2e-5
SMALL_SHARE = 0.15  # of a price; a smaller premium is nearly a power of the European price
LOWER_VOL = 0.85  # of the European vol, at which that power is measured
LARGEST_POWER = 3.0
LARGEST_CORRECTION = 3e-3  # of a price, by which the fine lattice may differ from the rough one
LARGEST_CHANGE = 0.02  # of a price, by which its premium may differ from the one that the lattice gave


def upper_bounds(lattices: Lattices, price: Floats, ratio: Floats, sign: Floats) -> tuple[Floats, Labels]:
    """The European total vols, which are no less than the American, and each price's status."""
    total_vol, status = implied_total_vol(price, ratio, sign)
    time_value = price - lattices.floor(ratio, sign)
    status[time_value <= 1e-12] = PriceStatus.NO_TIME_VALUE
    status[time_value < -1e-12] = PriceStatus.TOO_LOW
    return np.where(status == PriceStatus.OK, total_vol, np.nan), status


def _searched(lattices: Lattices, price: Floats, ratio: Floats, sign: Floats, bound: Floats) -> Floats:
    """Solve black(s) + premium(s) = price for one row of prices, by secant steps kept inside a bracket."""
    total_vol, tolerance = bound.copy(), VOL_TOLERANCE * np.sqrt(lattices.expiry)
    low, high, trial = np.zeros(len(price)), bound.copy(), bound.copy()
    last_trial, last_excess = np.full((2, len(price)), np.nan)
    for attempt in range(20):
        (rows,) = np.nonzero(trial > 0)
        if not len(rows):
            break
        here = trial[rows]
        european = price[rows] - lattices.take(rows).premium(ratio[rows], here, sign[rows])
        excess = here - np.nan_to_num(implied_total_vol(european, ratio[rows], sign[rows])[0])
        low[rows], high[rows] = np.where(excess < 0, here, low[rows]), np.where(excess < 0, high[rows], here)
        with np.errstate(invalid="ignore", divide="ignore"):
            slope = np.nan_to_num((excess - last_excess[rows]) / (here - last_trial[rows]), nan=1.0)
            step = here - excess / slope
        is_secant = (step > low[rows]) & (step <= high[rows])
        step = np.where(is_secant, step, (low[rows] + high[rows]) / 2)
        last_trial[rows], last_excess[rows], total_vol[rows] = here, excess, step
        # A secant step leaves an error far smaller than itself.
        is_close = np.abs(step - here) < tolerance[rows] * (1 + 20 * (is_secant & (attempt > 0)))
        trial[rows] = np.where(is_close, np.nan, step)
    # A price just over the floor is met by a whole range of vols.
    return np.where(total_vol < 10 * tolerance, np.nan, total_vol)


def _european(price: Floats, premium: Floats, at: Floats, power: Floats) -> Floats:
    """Solve european + premium (european / at) ** power = price, by Newton's steps in its logarithm."""
    european = price / (1 + premium / at)
    for _ in range(2):
        added = premium * (european / at) ** power
        european = european * np.exp((price - european - added) / (european + power * added))
    return european


def _by_power_law(lattices: Lattices, prices: Floats, ratio: Floats, sign: Floats, bounds: Floats) -> Floats:
    """One fine lattice serves all three prices of an option out of the money. NaN where the premium is not small."""
    level = np.where(np.isnan(bounds[1]), np.fmax(bounds[0], bounds[2]), bounds[1])
    k, rough = np.log(ratio), replace(lattices, steps=ROUGH_STEPS)
    vols = np.outer((1, LOWER_VOL), np.where(sign * k > 0, level, np.nan))
    (price, lower), (premium, less) = black(k, vols, sign), (rough.premium(ratio, row, sign) for row in vols)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        power = np.nan_to_num(np.log(less / premium) / np.log(lower / price), nan=1.0).clip(0, LARGEST_POWER)
        at = np.where(premium < SMALL_SHARE * price, _european(price, premium, price, power), np.nan)
        premium = lattices.premium(ratio, implied_total_vol(at, ratio, sign)[0], sign)
        european = _european(prices, premium, at, power)
    is_near = np.abs(prices - european - premium) < LARGEST_CHANGE * prices
    is_near &= np.abs(price - at - premium) < LARGEST_CORRECTION * price
    return implied_total_vol(np.where(is_near, european, np.nan), ratio, sign)[0]


def american_total_vols(lattices: Lattices, prices: Floats, ratio: Floats, sign: Floats) -> tuple[Floats, Labels]:
    """With each price's status."""
    bounds, status = upper_bounds(lattices, prices, ratio, sign)
    total_vols = np.minimum(_by_power_law(lattices, prices, ratio, sign, bounds), bounds)
    _, left = where = np.nonzero(np.isnan(total_vols) & (bounds > 0))
    total_vols[where] = _searched(lattices.take(left), prices[where], ratio[left], sign[left], bounds[where])
    status[np.isnan(total_vols) & (bounds > 0)] = PriceStatus.NO_TIME_VALUE
    return total_vols, status
