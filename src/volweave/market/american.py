"""The early-exercise premium, and the vols that remain once it is taken out.

The stock less its cash dividends before expiry is lognormal (the escrowed model), so that the European value is
Black's on the forward. A trinomial lattice prices both styles at once, and only their difference is kept.
"""

import math
from dataclasses import dataclass

import numpy as np

from volweave.formulas.black import PriceStatus, black, implied_total_vol
from volweave.market.curves import Curves
from volweave.numerics.arrays import Floats, Ints, Labels
from volweave.numerics.compiled import compiled

STEPS = (32, 64)  # two lattices, extrapolated to continuous exercise
DIVIDEND_REFINEMENT = 5  # exercise at an ex-date is a kink between nodes, which extrapolation does not remove
MOVE_CHANCE = 0.85  # of leaving the middle branch in a full step
WIDTH = 4.5  # standard deviations on each side
VOL_TOLERANCE = 2e-5


@compiled
def _premiums(ratio: Floats, total_vol: Floats, sign: Floats, path: Floats, steps: int, values: Floats) -> None:
    """Add each option's premium, in units of the forward and at expiry's value, to `values`.

    Row n of `path` is for the start of step n: its length in full steps, the growth of cash to expiry, and the
    stock as `scale * x + escrow`, where x is the lattice's martingale. A call may keep a dividend that goes ex then.
    """
    reach = int(WIDTH * math.sqrt(steps / MOVE_CHANCE)) + 1
    size = 2 * reach + 1
    x, grid = np.empty(size), np.empty((4, size))  # American and European values, at alternate steps
    for i in range(len(ratio)):
        strike, side = ratio[i], sign[i]
        spacing = total_vol[i] / math.sqrt(steps * MOVE_CHANCE)
        growth, level = math.exp(spacing), math.exp(-reach * spacing)
        for m in range(size):
            x[m] = level
            level *= growth
            # Round the payoff's kink over one cell, so that the result is smooth in the strike.
            moneyness, cell = side * (x[m] - strike), strike * spacing / 2
            payoff = max(moneyness, 0.0) if abs(moneyness) >= cell else (moneyness + cell) ** 2 / (4 * cell)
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
            for m in range(size - 2 - 2 * skipped):
                held = down * american[m] + stay * american[m + 1] + up * american[m + 2]
                new_american[m] = max(held, gain * stock[m] - cost)
                new_european[m] = down * european[m] + stay * european[m + 1] + up * european[m + 2]
            grid[now, 0] = max(grid[now, 0], gain * x[0] - cost)
            grid[now, size - 1] = max(grid[now, size - 1], gain * x[size - 1] - cost)
        values[i] += grid[0, reach] - grid[2, reach]


@dataclass(frozen=True, eq=False)
class EarlyExercise:
    """What decides when to exercise: the curves, the cash dividends, and whether the underlying is a future."""

    curves: Curves
    dividend_times: Floats
    dividends: Floats
    on_futures: bool

    def log_growth(self, years: Floats) -> Floats:
        """Of the forward over the spot. A future does not grow."""
        return (self.curves.log_forward_at(years) - self.curves.log_forward[0]) * (not self.on_futures)

    def _path(self, expiry: float, steps: int) -> Floats:
        is_due = self.dividend_times <= expiry
        ex_dates = self.dividend_times[is_due]
        starts = np.union1d(np.arange(steps) * (expiry / steps), ex_dates)
        times = np.append(starts, expiry)
        forward, discount = self.curves.forward(times), self.curves.discount(times)
        present = self.dividends[is_due] * self.curves.discount(ex_dates)
        cum, ex = ((ahead @ present) / discount for ahead in (ex_dates >= times[:, None], ex_dates > times[:, None]))
        scale = np.ones(len(times)) if self.on_futures else (forward - ex) / forward[-1]
        columns = (np.diff(times, append=0) * (steps / expiry), discount / discount[-1], scale)
        return np.column_stack((*columns, cum / forward[-1], ex / forward[-1]))[:-1]

    def pricer(self, expiry: Floats) -> "Lattices":
        listed, group = np.unique(expiry, return_inverse=True)
        finer = np.where(listed >= self.dividend_times.min(initial=np.inf), DIVIDEND_REFINEMENT, 1).tolist()
        paths = [
            [(n * steps, self._path(years, n * steps)) for steps in STEPS]
            for years, n in zip(listed, finer, strict=True)
        ]
        return Lattices(group, paths)


@dataclass(frozen=True, eq=False)
class Lattices:
    """The lattices for a list of options. Prices are undiscounted and over the forward, as in `black`."""

    group: Ints
    paths: list[list[tuple[int, Floats]]]

    def floor(self, ratio: Floats, sign: Floats) -> Floats:
        """The value of exercising now."""
        _, growth, scale, escrow, _ = np.reshape([paths[0][1][0] for paths in self.paths], (-1, 5))[self.group].T
        return np.maximum(sign * growth * (scale + escrow - ratio), 0)

    def premium(self, ratio: Floats, total_vol: Floats, sign: Floats) -> Floats:
        """Zero where the total vol is NaN."""
        coarse, fine = premiums = np.zeros((2, len(ratio)))
        (rows,) = np.nonzero(total_vol > 0)
        rows = rows[np.argsort(self.group[rows], kind="stable")]
        for part in np.split(rows, np.flatnonzero(np.diff(self.group[rows])) + 1) if len(rows) else ():
            for (steps, path), into in zip(self.paths[self.group[part[0]]], premiums, strict=True):
                values = np.zeros(len(part))
                _premiums(ratio[part], total_vol[part], sign[part], path, steps, values)
                into[part] = values
        return np.maximum(2 * fine - coarse, 0)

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
