"""What a fit inferred besides the vols: how well the carry is known, the dividends and the events. Times are years."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from volweave.market.curves import from_now
from volweave.numerics.arrays import Floats


@dataclass(frozen=True)
class Dividend:
    earliest: float  # the window of its ex-date
    latest: float
    amount: float
    amount_std: float
    declared: bool


@dataclass(frozen=True)
class Event:
    earliest: float
    latest: float
    move: float  # the standard deviation of its log return
    move_std: float | None
    declared: bool


def still_to_come[Dated: (Dividend, Event)](items: list[Dated], elapsed: float) -> list[Dated]:
    """Those whose window has not closed, with their times counted from `elapsed` years later."""
    windows = from_now(np.reshape([(item.earliest, item.latest) for item in items], (-1, 2)), elapsed).tolist()
    pairs = zip(items, windows, strict=True)
    return [replace(item, earliest=first, latest=last) for item, (first, last) in pairs if last > 0]


@dataclass(frozen=True, eq=False)
class CarryErrors:
    """The errors of ln F and ln D, as loadings on independent standard normal factors.

    The first factors are those that the model of vols shares.
    """

    times: Floats  # zero, and the expiries
    of_forward: Floats  # [time, factor]
    of_discount: Floats
    borrow_drift: float  # the standard deviation of the borrow rate's change over a year beyond the last expiry
    wander: tuple[float, ...] = (0.0, 0.0, 0.0)  # of the spot, the borrow rate and the rate, since quotes showed them

    def at(self, years: Floats) -> tuple[Floats, Floats]:
        """Linear between the expiries. After the last, errors in rates keep accruing."""
        after = np.searchsorted(self.times, years).clip(1, len(self.times) - 1)
        before = np.where(years > self.times[-1], 0, after - 1)
        share = ((years - self.times[before]) / (self.times[after] - self.times[before]))[:, None]
        forward, discount = (x[before] + share * (x[after] - x[before]) for x in (self.of_forward, self.of_discount))
        spot, borrow, rate = np.array(self.wander)[:, None] * [np.ones(len(years)), years, years]
        return np.column_stack([forward, spot, borrow, rate]), np.column_stack([discount, 0 * spot, 0 * borrow, -rate])

    def later(self, elapsed: float, *, from_new_spot: bool) -> CarryErrors:
        """Counted from `elapsed` years later. The error of the old spot is gone once a new one is given."""
        times = np.unique(from_now(self.times, elapsed).clip(0))
        forward, discount = (loadings[:, : -len(self.wander)] for loadings in self.at(times + elapsed))
        wander = (0.0, *self.wander[1:]) if from_new_spot else self.wander
        return CarryErrors(
            times, forward - forward[0] * from_new_spot, discount - discount[0], self.borrow_drift, wander
        )

    def wandered(self, spot: float, borrow: float, rate: float) -> CarryErrors:
        return replace(self, wander=tuple(np.hypot(self.wander, (spot, borrow, rate)).tolist()))

    def unshared_variance(self, years: Floats, dividends: list[Dividend], forwards: Floats) -> Floats:
        """Of ln F, where no expiry tells: within the window of an ex-date, and after the last expiry."""
        variance = self.borrow_drift**2 * np.maximum(years - self.times[-1], 0) ** 2
        for passed, amount in _unsure_dates(years, dividends):
            variance = variance + passed * (1 - passed) * (amount / forwards) ** 2
        return variance

    def unshared_variance_of_sum(
        self, years: Floats, dividends: list[Dividend], forwards: Floats, weights: Floats
    ) -> float:
        """The same for a weighted sum of ln F at rising times. An ex-date that one has passed, the later ones have."""
        variance = (self.borrow_drift * weights @ np.maximum(years - self.times[-1], 0)) ** 2
        for passed, amount in _unsure_dates(years, dividends):
            drops = weights * amount / forwards
            variance += np.diff(passed, prepend=0) @ np.cumsum(drops[::-1])[::-1] ** 2 - (passed @ drops) ** 2
        return max(float(variance), 0.0)


def _unsure_dates(years: Floats, dividends: list[Dividend]) -> Iterator[tuple[Floats, float]]:
    """Of each dividend with a window, the chance that it goes ex by each time, and its amount."""
    for dividend in dividends:
        if dividend.latest > dividend.earliest:
            window = dividend.earliest, dividend.latest  # which may have opened already
            yield np.interp(years, window, (0, 1)) - np.interp(0, window, (0, 1)), dividend.amount
