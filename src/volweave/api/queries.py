"""Every question that a surface answers with numbers."""

import math
from collections.abc import Callable
from datetime import date
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from volweave.api.arguments import (
    SIGNS,
    Exercise,
    Sticky,
    between,
    check_shapes,
    in_blocks,
    is_american,
    positive,
    signs,
    stickiness,
)
from volweave.errors import InputError
from volweave.fitting.result import Fit
from volweave.numerics.arrays import Bools, Floats, flatten
from volweave.quotes.dates import Moment
from volweave.report.tables import term_structure
from volweave.surface.delta import moneyness_as_quoted
from volweave.surface.distribution import distribution, log_density, swap_vol
from volweave.surface.greeks import Greeks, greeks
from volweave.surface.local_vol import local_vol, step_local_vol
from volweave.surface.overnight import TermTable, term_table
from volweave.surface.point import Points
from volweave.surface.prices import prices
from volweave.surface.spline import VarianceSpline

type Expiry = ArrayLike | Moment | list[Moment]
type Place = ArrayLike | None  # on the smile; exactly one of strike, log_moneyness and delta is given
LONGEST_QUERY = 500.0  # years
FARTHEST_QUERY = 700.0  # of |ln(K/F)|, which keeps K/F a finite number
MOST_JOINT_POINTS = 10_000
NUMBERS: Any = (float, int, np.int64)
MOMENTS, MOST_KEPT_DATES = (str, date, np.datetime64), 4096
_number: Callable[[float], Any] = np.float64  # which is what the general route gives for one point


class Interval(NamedTuple):
    low: Floats
    high: Floats


def _plain_sign(kind: object, exercise: str) -> float | None:
    return SIGNS.get(kind) if isinstance(kind, str) and exercise == "european" else None


def check_posterior(fit: Fit) -> None:
    if fit.posterior is None and fit.error is None:
        raise InputError(
            "This surface keeps no posterior, as it was saved by volweave 0.1 or fitted by a comparison method. "
            "Fit the quotes again with the default method."
        )


class Queries:
    """Market arguments are keywords, and broadcast as NumPy arrays do. Vols are decimals.

    `expiry` is years (ACT/365), a date or a timestamp. A bare date means the chain's last settlement on that day.
    Name the place on the smile with exactly one of `strike`, `log_moneyness` (ln K/F) and `delta` (negative for puts).
    A delta follows the convention that the surface was given, or else is a forward delta, not premium-adjusted.

    Under `shift=`, strikes and forwards are in your own units, while vols, deltas and log-moneyness are those of the
    shifted underlying.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit, self._data = fit, fit.surface
        self._is_spline = isinstance(fit.surface.variance, VarianceSpline)
        self._dates: dict[str, float] = {}  # the years to each that has been asked for

    def years(self, expiry: Expiry) -> Floats:
        """The years to each expiry, as every query counts them."""
        return self._years(expiry)[()]

    def _years(self, expiry: Expiry, name: str = "expiry", *, may_be_now: bool = False) -> Floats:
        remedy = f"Give a time after the valuation time, in years (under {LONGEST_QUERY:g}) or as a date."
        lowest = -1e-300 if may_be_now else 0.0  # the bound itself is excluded
        return between(name, self._data.timeline.years(expiry, name), lowest, LONGEST_QUERY, remedy)

    def _displaced(self, strike: ArrayLike) -> Floats:
        if not (amount := self._data.quoting.displacement):
            return positive("strike", strike)
        remedy = f"Give a finite number above {-amount:g}, the lowest level that this surface's shift allows."
        return between("strike", strike, -amount, np.inf, remedy) + amount

    def _at_delta(self, delta: Floats, years: Floats) -> Floats:
        k = moneyness_as_quoted(self._data, delta, years)
        if np.isnan(k).any():
            at = np.isnan(k).argmax()
            raise InputError(
                f"No strike has delta {delta[at]:g} at {self._data.timeline.label(years[at])}, as spot and "
                "premium-adjusted deltas stop short of 1, and so may those of an unrepaired smile's steep wing. "
                "Give a smaller delta, or that of the other kind of option."
            )
        return k

    def _at(
        self, answer: Callable[..., np.ndarray], expiry: Expiry, strike: Place, log_moneyness: Place, delta: Place,
        *others: Floats,
    ) -> np.ndarray:  # fmt: skip
        """Call answer(k, years, *others) on the broadcast arguments."""
        if (given := sum(place is not None for place in (strike, log_moneyness, delta))) != 1:
            raise InputError(f"{given} of strike=, log_moneyness= and delta= are given. Give exactly one.")
        if strike is not None:
            values = self._displaced(strike)
        elif delta is not None:
            remedy = "Give a decimal between -1 and 1, other than zero; negative for puts."
            values = between("delta", delta, -1, 1, remedy)
            between("delta", np.abs(values), 0, 1, remedy)
        else:
            values = between(
                "log_moneyness", log_moneyness, -FARTHEST_QUERY, FARTHEST_QUERY, "Give ln(strike / forward)."
            )

        def block(x: Floats, years: Floats, *rest: Floats) -> np.ndarray:
            if strike is not None:
                x = np.log(x) - self._data.curves.log_forward_at(years)
            elif delta is not None:
                x = self._at_delta(x, years)
            return answer(x, years, *rest)

        return in_blocks(block, values, self._years(expiry), *others)

    @cached_property
    def _points(self) -> Points:
        return Points(self._data)

    @cached_property
    def _terms(self) -> TermTable:
        return term_table(self._data)

    def _point(self, expiry: Any, strike: Any, log_moneyness: Any, delta: Any) -> tuple[float, bool, float] | None:
        """The arguments of `Points`, if these name one valid point. Anything else takes the general route."""
        if not isinstance(expiry, NUMBERS):
            if not isinstance(expiry, MOMENTS):
                return None
            if (years := self._dates.get(key := repr(expiry))) is None:
                years = float(self._years(expiry))
                if len(self._dates) < MOST_KEPT_DATES:
                    self._dates[key] = years
            expiry = years
        if not (delta is None and 0 < expiry < LONGEST_QUERY and self._is_spline):
            return None
        if isinstance(strike, NUMBERS) and log_moneyness is None:
            level = strike + self._data.quoting.displacement
            return (math.log(level), True, float(expiry)) if 0 < level < math.inf else None
        is_plain = isinstance(log_moneyness, NUMBERS) and strike is None and abs(log_moneyness) < FARTHEST_QUERY
        return (float(log_moneyness), False, float(expiry)) if is_plain else None

    def vol(self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None) -> Floats:
        """Black's implied vol at a `strike`, `log_moneyness` or `delta`."""
        if point := self._point(expiry, strike, log_moneyness, delta):
            return _number(self._points.vol(*point))
        return self._at(self._data.vol, expiry, strike, log_moneyness, delta)

    def normal_vol(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Floats:
        """Bachelier's vol of the same price, in the unit of the strike: 0.0065 is 65 bp a year for a decimal rate."""
        return self._at(self._data.normal_vol, expiry, strike, log_moneyness, delta)

    def vol_std(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Floats:
        """One standard deviation of `vol`."""
        if point := self._point(expiry, strike, log_moneyness, delta):
            return _number(self._points.vol_std(*point))

        def std(k: Floats, years: Floats) -> Floats:
            return self._data.vol(k, years) * self._data.band(k, years)

        return self._at(std, expiry, strike, log_moneyness, delta)

    def vol_cov(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Floats:
        """The covariance of `vol` between n points, as an n x n matrix. Its diagonal is `vol_std` squared."""
        check_posterior(self._fit)
        k, years = self._at(lambda *point: np.array(point), expiry, strike, log_moneyness, delta).reshape(2, -1)
        if not 0 < len(k) <= MOST_JOINT_POINTS:
            raise InputError(f"{len(k):,} points are given. A covariance takes 1 to {MOST_JOINT_POINTS:,}.")
        vol = self._data.vol(k, years)
        return np.outer(vol, vol) * self._fit.covariance(k, years)

    def vol_band(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None,
        level: float = 0.95,
    ) -> Interval:  # fmt: skip
        """The interval that holds the true vol with this probability. It is symmetric in ln vol."""
        z = NormalDist().inv_cdf((1 + float(between("level", level, 0, 1, "Give a probability, such as 0.95."))) / 2)

        def ends(k: Floats, years: Floats) -> Floats:
            return self._data.vol(k, years) * np.exp(np.outer((-z, z), self._data.band(k, years)))

        return Interval(*self._at(ends, expiry, strike, log_moneyness, delta))

    def is_extrapolated(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Bools:
        """Whether a point lies before the first expiry, after the last, or beyond the strikes quoted around it."""
        return self._at(self._data.coverage.excludes, expiry, strike, log_moneyness, delta)

    def strike(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Floats:
        """The strike at a `delta` or `log_moneyness`."""
        return self._at(self._data.strike, expiry, strike, log_moneyness, delta)

    def forward(self, expiry: Expiry) -> Floats:
        return in_blocks(self._data.forward, self._years(expiry, may_be_now=True))

    def discount(self, expiry: Expiry) -> Floats:
        return in_blocks(self._data.curves.discount, self._years(expiry, may_be_now=True))

    def price(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None,
        kind: ArrayLike = "call", exercise: Exercise = "european",
    ) -> Floats:  # fmt: skip
        """The discounted price. An American one adds the early-exercise premium at the option's own vol."""
        if (sign := _plain_sign(kind, exercise)) and (point := self._point(expiry, strike, log_moneyness, delta)):
            return _number(self._points.price(*point, sign))
        price = partial(prices, self._data, is_american=is_american(exercise))
        return self._at(price, expiry, strike, log_moneyness, delta, signs(kind))

    def price_std(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None,
        kind: ArrayLike = "call",
    ) -> Floats:  # fmt: skip
        """One standard deviation of `price`, with the doubt about the forward and the rate."""
        if (band := self._fit.price_band) is None:
            raise InputError("This surface was saved by volweave 0.1, without its forwards' errors. Fit it again.")
        return self._at(partial(band.std, self._data), expiry, strike, log_moneyness, delta, signs(kind))

    def greeks(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None,
        kind: ArrayLike = "call", exercise: Exercise = "european", sticky: Sticky = "strike",
    ) -> Greeks:  # fmt: skip
        """The price and its Greeks. As the spot moves, cash dividends stay fixed and vols follow `sticky`.

        That is "strike", "moneyness" or a skew-stickiness ratio, for which those two are 1 and 0.
        `theta` and `decay` are 365 times the change in price by this time tomorrow, at today's spot.
        """
        if (sign := _plain_sign(kind, exercise)) and (point := self._point(expiry, strike, log_moneyness, delta)):
            return Greeks._make(map(_number, self._points.greeks(*point, sign, 1 - stickiness(sticky))))
        answer = partial(
            greeks, self._data, self._terms, stickiness=stickiness(sticky), is_american=is_american(exercise)
        )
        return Greeks(*self._at(answer, expiry, strike, log_moneyness, delta, signs(kind)))

    def density(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Floats:
        """The risk-neutral density of the underlying at expiry, per unit of strike."""

        def density(k: Floats, years: Floats) -> Floats:
            return log_density(self._data.variance, k, years) * np.exp(-k - self._data.curves.log_forward_at(years))

        return self._at(density, expiry, strike, log_moneyness, delta)

    def cdf(self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None) -> Floats:
        """The risk-neutral probability that the underlying ends at or below the strike."""
        return self._at(partial(distribution, self._data.variance), expiry, strike, log_moneyness, delta)

    def _starts(self, start: Expiry, expiry: Expiry) -> Floats:
        first, years = self._years(start, "start", may_be_now=True), self._years(expiry)
        check_shapes(first, years)
        _, (firsts, years) = flatten(first, years)
        if (is_late := firsts >= years).any():
            at = is_late.argmax()
            raise InputError(f"start is {firsts[at]:g} years and expiry {years[at]:g}. Give a start before expiry.")
        return first

    def local_vol(
        self, *, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None,
        start: Expiry | None = None,
    ) -> Floats:  # fmt: skip
        """Dupire's local vol, in calendar time. NaN only where no calendar order is owed, or nothing was repaired.

        With `start`, its root mean square from then to `expiry`, at a fixed `strike` or else a fixed log-moneyness.
        That is the one to use for a time step, as the vol of an instant may be a weekend's or an event's.
        """
        if start is None:
            return self._at(partial(local_vol, self._data.variance), expiry, strike, log_moneyness, delta)
        answer = partial(step_local_vol, self._data, keeps_strike=strike is not None)
        return self._at(answer, expiry, strike, log_moneyness, delta, self._starts(start, expiry))

    def forward_vol(
        self, *, start: Expiry, expiry: Expiry, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Floats:
        """The vol between `start` and `expiry` at one log-moneyness, by default zero."""

        def forward_vol(k: Floats, years: Floats, first: Floats) -> Floats:
            variance = self._data.variance
            with np.errstate(invalid="ignore"):
                return np.sqrt((variance(k, years) - variance(k, np.maximum(first, 1e-300))) / (years - first))

        if strike is None and log_moneyness is None and delta is None:
            log_moneyness = 0.0
        return self._at(forward_vol, expiry, strike, log_moneyness, delta, self._starts(start, expiry))

    def variance_swap(self, expiry: Expiry) -> Floats:
        """The fair strike of a continuously sampled variance swap, as a vol."""
        each = partial(swap_vol, self._data.variance)
        return in_blocks(lambda years: np.fromiter(map(each, years), float), self._years(expiry))

    def term_structure(self, expiry: Expiry | None = None, *, delta: float = 0.25) -> pd.DataFrame:
        """The ATM vol, risk reversal (call less put) and smile butterfly, by default at the quoted expiries.

        ATM and `delta` follow the surface's conventions. One fitted to market strangles gives those too.
        """
        years = self._data.coverage.expiries if expiry is None else self._years(expiry).flatten()
        return term_structure(self._data, years, float(between("delta", delta, 0, 0.5, "Give a delta such as 0.25.")))


def fit_of(surface: Queries) -> Fit:
    """For the layers above, which work on the data behind a surface."""
    return surface._fit
