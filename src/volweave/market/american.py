"""The early-exercise premium, and the vols that remain once it is taken out.

The stock less its cash dividends before expiry is lognormal (the escrowed model), so that the European value is
Black's on the forward. A trinomial lattice prices both styles at once, and only their difference is kept.
"""

import math
from dataclasses import dataclass

import numpy as np

from volweave.formulas.black import PriceStatus, black, implied_total_vol
from volweave.market.curves import Curves
from volweave.numerics.arrays import Floats, Labels
from volweave.numerics.compiled import compiled, inlined

STEPS = 32  # a lattice of so many steps and one of twice as many are extrapolated to continuous exercise
DIVIDEND_REFINEMENT = 2  # an early ex-date falls among the first few nodes
MOVE_CHANCE = 0.85  # of leaving the middle branch in a full step
WIDTH = 4.5  # standard deviations on each side
VOL_TOLERANCE = 2e-5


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


@compiled
def _premiums(ratio: Floats, total_vol: Floats, sign: Floats, path: Floats, steps: int, values: Floats) -> None:
    """Each option's premium, in units of the forward and at expiry's value."""
    reach = int(WIDTH * math.sqrt(steps / MOVE_CHANCE)) + 1
    size = 2 * reach + 1
    x, grid = np.empty(size), np.empty((4, size))  # American and European values, at alternate steps
    for i in range(len(ratio)):
        strike, side = ratio[i], sign[i]
        spacing = total_vol[i] / math.sqrt(steps * MOVE_CHANCE)
        growth, level = math.exp(spacing), math.exp(-reach * spacing)
        if not _may_pay(strike, side, level, 1 / level, path):
            values[i] = 0.0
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
            now, skipped = n % 2, max(reach - 1 - n, 0)  # early on, the outer nodes cannot be reached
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
        values[i] = grid[0, reach] - grid[2, reach]


@compiled
def _extrapolated_premiums(
    ratio: Floats, total_vol: Floats, sign: Floats, expiry: Floats, times: Floats, log_growth: Floats,
    log_discount: Floats, ex_dates: Floats, dividends: Floats, on_futures: bool, steps: int, values: Floats,
) -> None:  # fmt: skip
    """For options in order of expiry."""
    start, coarse = 0, np.empty(len(ratio))
    for end in range(1, len(ratio) + 1):
        if end == len(ratio) or expiry[end] != expiry[start]:
            few = steps * (DIVIDEND_REFINEMENT if len(ex_dates) and ex_dates[0] <= expiry[start] else 1)
            for count, into in ((few, coarse), (2 * few, values)):
                path = _path(times, log_growth, log_discount, ex_dates, dividends, on_futures, expiry[start], count)
                _premiums(ratio[start:end], total_vol[start:end], sign[start:end], path, count, into[start:end])
            start = end
    for i in range(len(ratio)):
        values[i] = max(2 * values[i] - coarse[i], 0.0)


@dataclass(frozen=True, eq=False)
class Lattices:
    """The lattices for a list of options. Prices are undiscounted and over the forward, as in `black`."""

    curves: Curves
    expiry: Floats
    steps: int = STEPS

    def floor(self, ratio: Floats, sign: Floats) -> Floats:
        """The value of exercising now."""
        curves = self.curves
        spot = 1.0 if curves.on_futures else np.exp(-np.interp(self.expiry, curves.times, curves.log_growth))
        return np.maximum(sign * (spot - ratio), 0) * np.exp(-np.interp(self.expiry, curves.times, curves.log_discount))

    def premium(self, ratio: Floats, total_vol: Floats, sign: Floats) -> Floats:
        """Zero where the total vol is NaN."""
        curves, premiums, (rows,) = self.curves, np.zeros(len(ratio)), np.nonzero(total_vol > 0)
        rows, values = rows[np.argsort(self.expiry[rows], kind="stable")], np.empty(len(rows))
        dividends = curves.dividends * np.exp(curves.spot_gap - curves.log_forward[0])
        _extrapolated_premiums(
            ratio[rows], total_vol[rows], sign[rows], self.expiry[rows], curves.times, curves.log_growth,
            curves.log_discount, curves.dividend_times, dividends, curves.on_futures, self.steps, values,
        )  # fmt: skip
        premiums[rows] = values
        return premiums

    def price(self, ratio: Floats, total_vol: Floats, sign: Floats) -> Floats:
        european = black(np.log(ratio), total_vol, sign)
        return np.maximum(european + self.premium(ratio, total_vol, sign), self.floor(ratio, sign))

    def implied_total_vol(self, price: Floats, ratio: Floats, sign: Floats, tolerance: Floats) -> tuple[Floats, Labels]:
        """Solve black(s) + premium(s) = price, by secant steps kept inside a bracket."""
        total_vol, status = implied_total_vol(price, ratio, sign)  # an upper bound, as the premium is never negative
        time_value = price - self.floor(ratio, sign)
        status[time_value <= 1e-12] = PriceStatus.NO_TIME_VALUE
        status[time_value < -1e-12] = PriceStatus.TOO_LOW
        total_vol[status != PriceStatus.OK] = np.nan
        low, high, trial = np.zeros(len(price)), total_vol.copy(), total_vol.copy()
        last_trial, last_excess = np.full((2, len(price)), np.nan)
        for attempt in range(20):
            premium = self.premium(ratio, trial, sign)
            (rows,) = np.nonzero(trial > 0)
            if not len(rows):
                break
            here, european = trial[rows], price[rows] - premium[rows]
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
        status[total_vol < 10 * tolerance] = PriceStatus.NO_TIME_VALUE
        return np.where(status == PriceStatus.OK, total_vol, np.nan), status
