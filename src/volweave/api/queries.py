"""Every question that a surface answers with numbers."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from statistics import NormalDist
from typing import Literal, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from volweave.api.arguments import between, choice, in_blocks, positive, signs
from volweave.errors import InputError
from volweave.formulas.black import black
from volweave.methods.fitted import Fitted
from volweave.numerics.arrays import Bools, Floats
from volweave.quotes.dates import Moment
from volweave.report.tables import term_structure
from volweave.spline import closed_forms
from volweave.spline.greeks import ONE_DAY, Greeks, NextDay, greeks, variance_share
from volweave.spline.variance import VarianceSpline

Expiry = ArrayLike | Moment | list[Moment]
LONGEST_QUERY = 500.0  # years
FARTHEST_QUERY = 700.0  # of |ln(K/F)|, which keeps K/F a finite number


class Where(TypedDict, total=False):
    """A place on the smile. Give exactly one."""

    strike: ArrayLike | None
    log_moneyness: ArrayLike | None  # ln(K/F)
    delta: ArrayLike | None  # forward delta, not premium-adjusted; negative for puts


class Interval(NamedTuple):
    low: Floats
    high: Floats


class Queries:
    """Market arguments are keywords, and broadcast as NumPy arrays do. Vols are decimals.

    `expiry` is years (ACT/365), a date or a timestamp. A bare date means the chain's last settlement on that day.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    def years(self, expiry: Expiry) -> Floats:
        """The years to each expiry, as every query counts them."""
        return self._years(expiry)[()]

    def _years(self, expiry: Expiry, name: str = "expiry", *, may_be_now: bool = False) -> Floats:
        remedy = f"Give a time after the valuation time, in years (under {LONGEST_QUERY:g}) or as a date."
        return between(name, self._fitted.timeline.years(expiry, name), -1e-300 * may_be_now, LONGEST_QUERY, remedy)

    def _at(self, answer: Callable[..., np.ndarray], expiry: Expiry, where: Where, *others: Floats) -> np.ndarray:
        """Call answer(k, years, *others) on the broadcast arguments."""
        given = [(name, value) for name, value in where.items() if value is not None]
        if unknown := where.keys() - Where.__annotations__.keys():
            raise TypeError(f"Unexpected keyword {unknown.pop()!r}. Give strike=, log_moneyness= or delta=.")
        if len(given) != 1:
            raise InputError(f"{len(given)} of strike=, log_moneyness= and delta= are given. Give exactly one.")
        ((name, value),), fitted = given, self._fitted
        if name == "strike":
            values = positive(name, value)
        elif name == "delta":
            remedy = "Give a decimal between -1 and 1, other than zero; negative for puts."
            values = between(name, value, -1, 1, remedy)
            between(name, np.abs(values), 0, 1, remedy)
        else:
            values = between(name, value, -FARTHEST_QUERY, FARTHEST_QUERY, "Give ln(strike / forward).")

        def block(x: Floats, years: Floats, *rest: Floats) -> np.ndarray:
            if name == "strike":
                x = np.log(x) - fitted.curves.log_forward_at(years)
            elif name == "delta":
                x = closed_forms.moneyness_at_delta(fitted.model, x, years)
            return answer(x, years, *rest)

        return in_blocks(block, values, self._years(expiry), *others)

    @cached_property
    def _scalar_vol(self) -> Callable[[float, float], float] | None:
        model = self._fitted.model
        return model.scalar_vol(self._fitted.curves.log_forward_at) if isinstance(model, VarianceSpline) else None

    def vol(self, *, expiry: Expiry, **where: Unpack[Where]) -> Floats:
        """Black's implied vol at a `strike`, `log_moneyness` or `delta`."""
        strike = where.get("strike")
        is_plain = isinstance(strike, (float, int)) and isinstance(expiry, (float, int)) and len(where) == 1
        if is_plain and 0 < strike < math.inf and 0 < expiry < LONGEST_QUERY and self._scalar_vol:  # type: ignore[operator]
            return self._scalar_vol(math.log(strike), float(expiry))  # type: ignore[return-value, arg-type]
        return self._at(self._fitted.vol, expiry, where)

    def vol_std(self, *, expiry: Expiry, **where: Unpack[Where]) -> Floats:
        """One standard deviation of `vol`."""
        return self._at(lambda k, years: self._fitted.vol(k, years) * self._fitted.band(k, years), expiry, where)

    def vol_band(self, *, expiry: Expiry, level: float = 0.95, **where: Unpack[Where]) -> Interval:
        """The interval that holds the true vol with this probability. It is symmetric in ln vol."""
        z = NormalDist().inv_cdf((1 + float(between("level", level, 0, 1, "Give a probability, such as 0.95."))) / 2)

        def ends(k: Floats, years: Floats) -> Floats:
            return self._fitted.vol(k, years) * np.exp(np.outer((-z, z), self._fitted.band(k, years)))

        return Interval(*self._at(ends, expiry, where))

    def is_extrapolated(self, *, expiry: Expiry, **where: Unpack[Where]) -> Bools:
        """Whether a point lies before the first expiry, after the last, or beyond the strikes quoted around it."""
        return self._at(self._fitted.coverage.excludes, expiry, where)

    def strike(self, *, expiry: Expiry, **where: Unpack[Where]) -> Floats:
        """The strike at a `delta` or `log_moneyness`."""
        return self._at(lambda k, years: np.exp(k + self._fitted.curves.log_forward_at(years)), expiry, where)

    def forward(self, expiry: Expiry) -> Floats:
        return in_blocks(self._fitted.curves.forward, self._years(expiry, may_be_now=True))

    def discount(self, expiry: Expiry) -> Floats:
        return in_blocks(self._fitted.curves.discount, self._years(expiry, may_be_now=True))

    def _discounted_forward(self, years: Floats) -> Floats:
        curves = self._fitted.curves
        return np.exp(curves.log_forward_at(years) + curves.log_discount_at(years))

    def price(
        self, *, expiry: Expiry, kind: ArrayLike = "call", exercise: Literal["european", "american"] = "european",
        **where: Unpack[Where],
    ) -> Floats:  # fmt: skip
        """The discounted price. An American one adds the early-exercise premium at the option's own vol."""
        is_american = choice("exercise", exercise, "european", "american") == "american"

        def price(k: Floats, years: Floats, sign: Floats) -> Floats:
            deviation = np.sqrt(self._fitted.model.variance(k, years))
            if is_american:
                lattices = self._fitted.early_exercise.pricer(years)
                return self._discounted_forward(years) * lattices.price(np.exp(k), deviation, sign)
            return self._discounted_forward(years) * black(k, deviation, sign)

        return self._at(price, expiry, where, signs(kind))

    def greeks(
        self, *, expiry: Expiry, kind: ArrayLike = "call", sticky: Literal["strike", "moneyness"] = "strike",
        **where: Unpack[Where],
    ) -> Greeks:  # fmt: skip
        """European Greeks. As the spot moves, the vol stays put at each strike, or at each moneyness.

        `theta` and `decay` are 365 times the change in price by this time tomorrow, at today's spot.
        """
        moves, fitted = choice("sticky", sticky, "strike", "moneyness") == "moneyness", self._fitted
        front = None if fitted.calendar_order else fitted.coverage.expiries[0]

        def block(k: Floats, years: Floats, sign: Floats) -> Floats:
            elapsed = np.minimum(years, ONE_DAY)
            day = NextDay(
                fitted.early_exercise.log_growth(elapsed),
                fitted.curves.log_discount_at(elapsed),
                variance_share(fitted.model, ONE_DAY, years, front),
            )
            value = self._discounted_forward(years)
            return greeks(fitted.model, k, years, sign, fitted.curves.spot, value, day, smile_moves=moves)

        return Greeks(*self._at(block, expiry, where, signs(kind)))

    def density(self, *, expiry: Expiry, **where: Unpack[Where]) -> Floats:
        """The risk-neutral density of the underlying at expiry, per unit of strike."""

        def density(k: Floats, years: Floats) -> Floats:
            per_strike = np.exp(-k - self._fitted.curves.log_forward_at(years))
            return closed_forms.log_density(self._fitted.model, k, years) * per_strike

        return self._at(density, expiry, where)

    def cdf(self, *, expiry: Expiry, **where: Unpack[Where]) -> Floats:
        """The risk-neutral probability that the underlying ends at or below the strike."""
        return self._at(partial(closed_forms.distribution, self._fitted.model), expiry, where)

    def local_vol(self, *, expiry: Expiry, **where: Unpack[Where]) -> Floats:
        """Dupire's local vol, in calendar time. NaN only where no calendar order is owed, or nothing was repaired."""
        return self._at(partial(closed_forms.local_vol, self._fitted.model), expiry, where)

    def forward_vol(self, *, start: Expiry, expiry: Expiry, **where: Unpack[Where]) -> Floats:
        """The vol between `start` and `expiry` at one log-moneyness, by default zero."""

        def forward_vol(k: Floats, years: Floats, first: Floats) -> Floats:
            if (first >= years).any():
                at = np.argmax(first >= years)
                raise InputError(f"start is {first[at]:g} years and expiry {years[at]:g}. Give a start before expiry.")
            variance = self._fitted.model.variance
            with np.errstate(invalid="ignore"):
                return np.sqrt((variance(k, years) - variance(k, np.maximum(first, 1e-300))) / (years - first))

        return self._at(
            forward_vol, expiry, where or {"log_moneyness": 0.0}, self._years(start, "start", may_be_now=True)
        )

    def variance_swap(self, expiry: Expiry) -> Floats:
        """The fair strike of a continuously sampled variance swap, as a vol."""
        each = partial(closed_forms.swap_vol, self._fitted.model)
        return in_blocks(lambda years: np.fromiter(map(each, years), float), self._years(expiry))

    def term_structure(self, expiry: Expiry | None = None, *, delta: float = 0.25) -> pd.DataFrame:
        """The at-the-forward vol, risk reversal (call less put) and butterfly, by default at the quoted expiries."""
        years = self._fitted.coverage.expiries if expiry is None else self._years(expiry).flatten()
        return term_structure(self._fitted, years, float(between("delta", delta, 0, 0.5, "Give a delta such as 0.25.")))
