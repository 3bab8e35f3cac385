"""The early-exercise premium: the difference between a lattice's American and European values."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from volweave.formulas.black import black
from volweave.market.curves import Curves
from volweave.market.lattice import AROUND, carry_path, lattice_premiums
from volweave.numerics.arrays import Floats, Labels
from volweave.numerics.compiled import compiled

STEPS = 32  # a lattice of so many steps and one of twice as many are extrapolated to continuous exercise
ROUGH_STEPS = STEPS // 4  # of the lattices that give only derivatives and first guesses
DIVIDEND_REFINEMENT = 2  # an early ex-date falls among the first few nodes
GREEKS_REFINEMENT = 4  # near exercise
LARGE_PREMIUM = 0.025  # of the total vol


class Premiums(NamedTuple):
    """In units of the forward and at expiry's value, with derivatives by ln forward at a fixed strike and vol."""

    value: Floats
    slope: Floats
    curvature: Floats
    depth: Floats  # in nodes, up to AROUND, from the first at which it is exercised; negative if it is held


@compiled
def _extrapolated_premiums(
    ratio: Floats, total_vol: Floats, sign: Floats, expiry: Floats, times: Floats, log_growth: Floats,
    log_discount: Floats, ex_dates: Floats, dividends: Floats, on_futures: bool, steps: int, values: Floats,
) -> None:  # fmt: skip
    """For options in order of expiry."""
    start, coarse = 0, np.empty(values.shape)
    for end in range(1, len(ratio) + 1):
        if end == len(ratio) or expiry[end] != expiry[start]:
            is_refined = steps <= STEPS and len(ex_dates) > 0 and ex_dates[0] <= expiry[start]
            few = steps * (DIVIDEND_REFINEMENT if is_refined else 1)
            some, years = slice(start, end), expiry[start]
            for count, into in ((few, coarse), (2 * few, values)):
                path = carry_path(times, log_growth, log_discount, ex_dates, dividends, on_futures, years, count)
                lattice_premiums(ratio[some], total_vol[some], sign[some], path, count, into[some])
            start = end
    for i in range(len(ratio)):
        values[i, 0] = max(2 * values[i, 0] - coarse[i, 0], 0.0)
        if coarse[i, 3] < -1:  # beside the boundary, extrapolation would only add noise
            values[i, 1], values[i, 2] = 2 * values[i, 1] - coarse[i, 1], 2 * values[i, 2] - coarse[i, 2]


@dataclass(frozen=True, eq=False)
class Lattices:
    """The lattices for a list of options. Prices are undiscounted and over the forward, as in `black`."""

    curves: Curves
    expiry: Floats
    steps: int = STEPS

    def take(self, rows: Labels) -> Lattices:
        return replace(self, expiry=self.expiry[rows])

    def floor(self, ratio: Floats, sign: Floats) -> Floats:
        """The value of exercising now."""
        curves = self.curves
        spot = 1.0 if curves.on_futures else np.exp(-np.interp(self.expiry, curves.times, curves.log_growth))
        return np.maximum(sign * (spot - ratio), 0) * np.exp(-np.interp(self.expiry, curves.times, curves.log_discount))

    def premiums(self, ratio: Floats, total_vol: Floats, sign: Floats) -> Premiums:
        """Zero where the total vol is NaN."""
        curves, premiums, (rows,) = self.curves, np.zeros((len(ratio), 4)), np.nonzero(total_vol > 0)
        rows, values = rows[np.argsort(self.expiry[rows], kind="stable")], np.empty((len(rows), 4))
        dividends = curves.dividends * np.exp(curves.spot_gap - curves.log_forward[0])
        _extrapolated_premiums(
            ratio[rows], total_vol[rows], sign[rows], self.expiry[rows], curves.times, curves.log_growth,
            curves.log_discount, curves.dividend_times, dividends, curves.on_futures, self.steps, values,
        )  # fmt: skip
        premiums[rows] = values
        return Premiums(*premiums.T)

    def with_vol_bumps(self, ratio: Floats, total_vol: Floats, sign: Floats, bump: float) -> list[Premiums]:
        """At vols lower by this share, unchanged and higher. The values move so that the middle one is `premium`'s.

        Differences magnify a lattice's noise, so those near exercise take more steps than their price does.
        """
        here = self.premiums(ratio, total_vol, sign)
        found, is_held = np.array([here] * 3), here.depth < AROUND - 1
        is_refined = self.expiry >= self.curves.dividend_times.min(initial=np.inf)
        is_near = is_held & ((here.depth > 1 - AROUND) | ((here.value > LARGE_PREMIUM * total_vol) & ~is_refined))
        for rows, refinement, moves in ((is_held & ~is_near, 1, (-1, 1)), (is_near, GREEKS_REFINEMENT, (-1, 0, 1))):
            lattices = replace(self.take(rows), steps=refinement * self.steps)
            for move in moves:
                found[move + 1][:, rows] = lattices.premiums(
                    ratio[rows], total_vol[rows] * (1 + move * bump), sign[rows]
                )
        found[:, 0] += here.value - found[1, 0]
        return [Premiums(*one) for one in found]

    def premium(self, ratio: Floats, total_vol: Floats, sign: Floats) -> Floats:
        return self.premiums(ratio, total_vol, sign).value

    def price(self, ratio: Floats, total_vol: Floats, sign: Floats) -> Floats:
        european = black(np.log(ratio), total_vol, sign)
        return np.maximum(european + self.premium(ratio, total_vol, sign), self.floor(ratio, sign))
