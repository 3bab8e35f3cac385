"""What a fit inferred besides the vols: how well the carry is known, the dividends and the events. Times are years."""

from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True, eq=False)
class CarryErrors:
    """The errors of ln F and ln D, as loadings on independent standard normal factors.

    The first factors are those that the model of vols shares.
    """

    times: Floats  # zero, and the expiries
    of_forward: Floats  # [time, factor]
    of_discount: Floats
    borrow_drift: float  # the standard deviation of the borrow rate's change over a year beyond the last expiry

    def at(self, years: Floats) -> tuple[Floats, Floats]:
        """Linear between the expiries. After the last, errors in rates keep accruing."""
        after = np.searchsorted(self.times, years).clip(1, len(self.times) - 1)
        before = np.where(years > self.times[-1], 0, after - 1)
        share = ((years - self.times[before]) / (self.times[after] - self.times[before]))[:, None]
        forward, discount = (x[before] + share * (x[after] - x[before]) for x in (self.of_forward, self.of_discount))
        return forward, discount

    def unshared_variance(self, years: Floats, dividends: list[Dividend], forwards: Floats) -> Floats:
        """Of ln F, where no expiry tells: within the window of an ex-date, and after the last expiry."""
        variance = self.borrow_drift**2 * np.maximum(years - self.times[-1], 0) ** 2
        for dividend in dividends:
            if dividend.latest > dividend.earliest:
                passed = np.interp(years, (dividend.earliest, dividend.latest), (0, 1))
                variance = variance + passed * (1 - passed) * (dividend.amount / forwards) ** 2
        return variance
