"""The early-exercise premium.

The stock less its cash dividends before expiry is lognormal (the escrowed model), so that the European value is
Black's on the forward. A trinomial lattice prices both styles at once, and only their difference is kept.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from volweave.formulas.black import black
from volweave.market.curves import Curves
from volweave.numerics.arrays import Floats, Labels
from volweave.numerics.compiled import compiled, inlined

STEPS = 32  # a lattice of so many steps and one of twice as many are extrapolated to continuous exercise
ROUGH_STEPS = STEPS // 4  # of the lattices that give only derivatives and first guesses
DIVIDEND_REFINEMENT = 2  # an early ex-date falls among the first few nodes
GREEKS_REFINEMENT = 4  # near exercise
LARGE_PREMIUM = 0.025  # of the total vol
MOVE_CHANCE = 0.85  # of leaving the middle branch in a full step
WIDTH = 4.5  # standard deviations on each side
AROUND = 3  # nodes on each side of today's, from which a premium's slopes are read


class Premiums(NamedTuple):
    """In units of the forward and at expiry's value, with derivatives by ln forward at a fixed strike and vol."""

    value: Floats
    slope: Floats
    curvature: Floats
    depth: Floats  # in nodes, up to AROUND, from the first at which it is exercised; negative if it is held


@compiled
def _path(
    times: Floats, log_growth: Floats, log_discount: Floats, ex_dates: Floats, dividends: Floats,
    on_futures: bool, expiry: float, steps: int,
) -> Floats:  # fmt: skip
    """A row for the start of each step: its length in full steps, the growth of cash to expiry, and the stock over the
    forward as `scale * x + escrow`, where x is the lattice's martingale. The escrow comes with a dividend that goes ex
    then, which a call may keep, and without it. `dividends` are over the spot."""
    due = 0
    while due < len(ex_dates) and ex_dates[due] <= expiry:
        due += 1
    rows, count, step, paid, knot = np.empty((steps + due + 1, 5)), 0, 0, 0, 0
    while step <= steps:
        now, cash = expiry if step == steps else step * (expiry / steps), 0.0
        if paid < due and ex_dates[paid] <= now:
            step += ex_dates[paid] == now and step < steps
            now, cash, paid = ex_dates[paid], dividends[paid], paid + 1
        else:
            step += 1
        while times[knot + 1] < now:
            knot += 1
        share = (now - times[knot]) / (times[knot + 1] - times[knot])
        rows[count, 0], rows[count, 3] = now, cash
        rows[count, 1] = math.exp(log_discount[knot] + share * (log_discount[knot + 1] - log_discount[knot]))
        rows[count, 2] = math.exp(log_growth[knot] + share * (log_growth[knot + 1] - log_growth[knot]))
        count += 1
    later, last_discount, last_forward, present = expiry, rows[count - 1, 1], rows[count - 1, 2], 0.0
    for n in range(count - 2, -1, -1):
        now, discount, forward, cash = rows[n, 0], rows[n, 1], rows[n, 2], rows[n, 3]
        escrow = present / discount
        rows[n, 0], rows[n, 1] = (later - now) * (steps / expiry), discount / last_discount
        rows[n, 2] = 1.0 if on_futures else (forward - escrow) / last_forward
        rows[n, 3], rows[n, 4] = (escrow + cash) / last_forward, escrow / last_forward
        later, present = now, present + cash * discount
    return rows[: count - 1]


@inlined
def _rounding(distance: float, half_cell: float) -> float:
    """What averaging max(x, 0) over a cell adds to it, at this distance from the kink."""
    return max(half_cell - distance, 0.0) ** 2 / (4 * half_cell)


@inlined
def _may_pay(strike: float, side: float, lowest: float, highest: float, path: Floats) -> bool:
    """Whether exercise ever beats both nothing and the payoff on the forward, which holding is always worth."""
    for n in range(len(path)):
        gain, cost = side * path[n, 1] * path[n, 2], side * path[n, 1] * (strike - path[n, 3 if side > 0 else 4])
        for x in (lowest, min(max(strike, lowest), highest), highest):
            if gain * x - cost > max(side * (x - strike), 0.0):
                return True
    return False


@inlined
def _read_off(grid: Floats, x: Floats, gain: float, cost: float, spacing: float, out: Floats) -> None:
    """The fields of `Premiums`. Curvature jumps at the exercise boundary, so slopes come from nodes that are held."""
    centre, outward, depth = len(x) // 2, -1 if gain > 0 else 1, -AROUND
    for offset in range(1 - AROUND, AROUND + 1):
        m = centre + outward * offset
        if 0 < grid[0, m] <= gain * x[m] - cost + 1e-14:
            depth = offset
    away = outward * min(max(depth + 2, 0), AROUND - 1)
    m = centre + away
    below, middle, above = grid[0, m - 1] - grid[2, m - 1], grid[0, m] - grid[2, m], grid[0, m + 1] - grid[2, m + 1]
    bend = above - 2 * middle + below
    out[0], out[1] = grid[0, centre] - grid[2, centre], ((above - below) / 2 - away * bend) / spacing
    out[2], out[3] = bend / spacing**2, depth


@compiled
def _premiums(ratio: Floats, total_vol: Floats, sign: Floats, path: Floats, steps: int, values: Floats) -> None:
    """A row of `Premiums` for each option."""
    reach = int(WIDTH * math.sqrt(steps / MOVE_CHANCE)) + 1
    size = 2 * reach + 1
    x, grid = np.empty(size), np.empty((4, size))  # American and European values, at alternate steps
    for i in range(len(ratio)):
        strike, side = ratio[i], sign[i]
        spacing = total_vol[i] / math.sqrt(steps * MOVE_CHANCE)
        growth, level = math.exp(spacing), math.exp(-reach * spacing)
        if not _may_pay(strike, side, level, 1 / level, path):
            values[i, :3], values[i, 3] = 0.0, -AROUND
            continue
        for m in range(size):
            x[m] = level
            level *= growth
            # Round the payoff's kink over one cell, so that the result is smooth in the strike.
            moneyness, cell = side * (x[m] - strike), strike * spacing / 2
            payoff = max(moneyness, 0.0) + _rounding(abs(moneyness), cell)
            grid[0, m] = grid[1, m] = grid[2, m] = grid[3, m] = payoff
        for n in range(len(path) - 1, -1, -1):
            move = MOVE_CHANCE * path[n, 0]
            up = move / (1 + growth)
            down, stay = move - up, 1 - move
            gain = side * path[n, 1] * path[n, 2]
            cost = side * path[n, 1] * (strike - (path[n, 3] if side > 0 else path[n, 4]))
            now, skipped = n % 2, max(reach - 1 - n - AROUND, 0)  # early on, the outer nodes cannot be reached
            american, european, stock = grid[1 - now, skipped:], grid[3 - now, skipped:], x[skipped + 1 :]
            new_american, new_european = grid[now, skipped + 1 :], grid[2 + now, skipped + 1 :]
            count = size - 2 - 2 * skipped
            for m in range(count):
                held = down * american[m] + stay * american[m + 1] + up * american[m + 2]
                new_american[m] = max(held, gain * stock[m] - cost)
                new_european[m] = down * european[m] + stay * european[m + 1] + up * european[m + 2]
            if side > 0 and path[n, 3] > path[n, 4]:
                # Exercise just before an ex-date has a kink too, wherever it starts to pay.
                before = np.nan
                for m in range(count):
                    held = down * american[m] + stay * american[m + 1] + up * american[m + 2]
                    gained = gain * stock[m] - cost - held
                    if before < 0 < gained:
                        nearer = m if gained < -before else m - 1
                        new_american[nearer] += _rounding(min(gained, -before), (gained - before) / 2)
                    before = gained
            grid[now, 0] = max(grid[now, 0], gain * x[0] - cost)
            grid[now, size - 1] = max(grid[now, size - 1], gain * x[size - 1] - cost)
        _read_off(grid, x, gain, cost, spacing, values[i])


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
            for count, into in ((few, coarse), (2 * few, values)):
                path = _path(times, log_growth, log_discount, ex_dates, dividends, on_futures, expiry[start], count)
                some = slice(start, end)
                _premiums(ratio[some], total_vol[some], sign[some], path, count, into[some])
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

    def take(self, rows: Labels) -> "Lattices":
        return Lattices(self.curves, self.expiry[rows], self.steps)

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
            lattices = Lattices(self.curves, self.expiry[rows], refinement * self.steps)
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
