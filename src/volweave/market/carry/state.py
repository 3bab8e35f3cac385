"""The carry's parameters, the curves that they give, and how option prices depend on them.

    ln F(τ) = ln S + (r(τ) - q) τ - B(τ) + ln(1 - dividends paid by τ / S)

S is the spot at the instant of the quotes, q the stated yield, and B the borrow accrued. A future has no r or q.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from volweave.formulas.black import black
from volweave.gp.recurring import DAY
from volweave.market.american import ROUGH_STEPS, STEPS, Lattices
from volweave.market.curves import MOST_PAID, Curves, curves_through
from volweave.numerics.arrays import Bools, Floats, Ints
from volweave.numerics.normal import cdf, pdf
from volweave.quotes.chain import RateCurve, StatedCarry

RATE_KNOTS = np.array([0.0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30, 100])
# A price's derivatives are held by channel: its European part by ln F and by ln D, then its early-exercise premium by
# the spot, the borrow, the rate, the amount of the dividends and their date.
CHANNELS, FORWARD, DISCOUNT = 7, 0, 1
SPOT_BUMP, AMOUNT_BUMP, DATE_BUMP, VOL_BUMP = 1e-3, 0.03, DAY, 0.02
RATE_BUMPS = 2e-4, 4e-3  # the least and the most


@dataclass(frozen=True, eq=False)
class Schedule:
    """Inferred dividends, a priori. Each goes ex between `earliest` and `latest`."""

    period: float
    jitter: float
    amount: float
    times: Floats
    time_stds: Floats
    earliest: Floats
    latest: Floats


NO_SCHEDULE = Schedule(0.0, 0.0, 0.0, *np.empty((4, 0)))


class Options(NamedTuple):
    slot: Ints  # among the expiries
    strike: Floats
    sign: Floats
    american: Bools


class Derivatives(NamedTuple):
    by_channel: Floats  # [option, channel]
    by_total_vol: Floats


class Channels(NamedTuple):
    """How each expiry's channels move with the parameters. Of the borrows, only its own matters."""

    own: Floats  # [expiry, channel]
    shared: Floats  # [expiry, channel, parameter that is no borrow]

    @property
    def is_shared(self) -> Bools:
        """Of each parameter."""
        return np.repeat([True, False, True], [1, len(self.own), self.shared.shape[2] - 1])

    def times(self, columns: Floats, channel: int | slice = slice(None)) -> Floats:
        """[expiry, channel, column], for columns of changes in the parameters."""
        own, is_shared = self.own[:, channel], self.is_shared
        borrows = columns[~is_shared] if own.ndim == 1 else columns[~is_shared, None]
        return self.shared[:, channel] @ columns[is_shared] + own[..., None] * borrows


@dataclass(frozen=True, eq=False)
class CarryState:
    expiries: Floats
    stated: StatedCarry
    base_rates: RateCurve
    on_futures: bool
    schedule: Schedule
    log_spot: float
    borrow: Floats  # accrued to each expiry
    rate_shifts: Floats  # from the base rates, at the first of RATE_KNOTS
    amounts: Floats  # of the inferred dividends
    ex_dates: Floats
    is_rate_like: bool = False  # so the forward has no carry to continue

    @property
    def vector(self) -> Floats:
        return np.concatenate([[self.log_spot], self.borrow, self.rate_shifts, self.amounts, self.ex_dates])

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each kind of parameter stands in `vector`."""
        sizes = {"spot": 1, "borrow": len(self.borrow), "rates": len(self.rate_shifts)}
        sizes |= dict.fromkeys(("amounts", "dates"), len(self.amounts))
        ends = accumulate(sizes.values())
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    def moved(self, step: Floats) -> CarryState:
        spot, borrow, rates, amounts, dates = ((self.vector + step)[span] for span in self.spans.values())
        dates = dates.clip(self.schedule.earliest, self.schedule.latest)
        return replace(
            self, log_spot=spot[0], borrow=borrow, rate_shifts=rates, amounts=np.maximum(amounts, 0), ex_dates=dates
        )

    @cached_property
    def rates(self) -> RateCurve:
        if not self.rate_shifts.any():
            return self.base_rates
        knots = RATE_KNOTS[: len(self.rate_shifts)]
        times = np.union1d(knots, self.base_rates.times)
        return RateCurve(times, self.base_rates.rate(times) + np.interp(times, knots, self.rate_shifts), 0 * times)

    @cached_property
    def _dividends(self) -> tuple[Floats, Floats]:
        """The stated ones come first."""
        return np.append(self.stated.dividend_times, self.ex_dates), np.append(self.stated.dividends, self.amounts)

    @cached_property
    def paid(self) -> Floats:
        """The present value of the dividends to each expiry, over the spot."""
        times, amounts = self._dividends
        return (times <= self.expiries[:, None]) @ (amounts * self.rates.discount(times)) / np.exp(self.log_spot)

    @property
    def inferred_paid(self) -> Floats:
        """The inferred dividends to each expiry, over the spot."""
        return (self.ex_dates <= self.expiries[:, None]) @ self.amounts / np.exp(self.log_spot)

    @cached_property
    def discounts(self) -> Floats:
        return self.rates.discount(self.expiries)

    @cached_property
    def log_forwards(self) -> Floats:
        growth = (self.rates.rate(self.expiries) - (self.stated.dividend_yield or 0.0)) * (not self.on_futures)
        return self.log_spot + growth * self.expiries - self.borrow + np.log1p(-np.minimum(self.paid, MOST_PAID))

    def through(self, log_forwards: Floats) -> CarryState:
        """With the borrow that gives these forwards, where they are not NaN."""
        return replace(self, borrow=self.borrow + np.nan_to_num(self.log_forwards - log_forwards))

    @cached_property
    def curves(self) -> Curves:
        forwards, (times, amounts) = np.exp(self.log_forwards), self._dividends
        spot = forwards[0] if self.on_futures else np.exp(self.log_spot)
        later_yield = self.amounts[-1] / self.schedule.period / forwards[-1] if self.schedule.period else 0.0
        return curves_through(
            self.expiries, forwards, spot, self.rates, times, amounts, later_yield, on_futures=self.on_futures,
            keeps_trend=not (self.on_futures or self.is_rate_like),
        )  # fmt: skip

    @cached_property
    def channels(self) -> Channels:
        """A premium is put down to its own expiry's borrow, rate and last dividend."""
        years, count = self.expiries, len(self.expiries)
        knots, left = RATE_KNOTS[: len(self.rate_shifts)], 1 - np.minimum(self.paid, MOST_PAID)
        hats = np.array([np.interp(years, knots, unit) for unit in np.eye(len(knots))]).T
        is_paid = self.ex_dates <= years[:, None]
        is_last = np.arange(len(self.ex_dates)) == is_paid.sum(axis=1, keepdims=True) - 1
        own, shared = np.zeros((count, CHANNELS)), np.zeros((count, CHANNELS, len(self.vector) - count))
        own[:, 0], own[:, 3] = -1, 1 / years
        shared[:, 0, 0], shared[:, 2, 0] = 1 / left, 1
        by_rates, (by_amounts, by_dates) = shared[..., 1 : 1 + len(knots)], np.dsplit(shared[..., 1 + len(knots) :], 2)
        by_rates[:, 0] = years[:, None] * hats * (not self.on_futures)
        by_rates[:, 1], by_rates[:, 4] = -years[:, None] * hats, hats
        by_amounts[:, 0] = is_paid * -self.rates.discount(self.ex_dates) / (np.exp(self.log_spot) * left[:, None])
        by_amounts[:, 5] = by_dates[:, 6] = is_last
        return Channels(own, shared)

    def _terms(self, options: Options) -> tuple[Floats, Floats]:
        """Each option's log-moneyness, and the discounted forward in which Black's formula is stated."""
        log_forward = self.log_forwards[options.slot]
        return np.log(options.strike) - log_forward, np.exp(log_forward) * self.discounts[options.slot]

    def european_prices(self, options: Options, total_vol: Floats) -> Floats:
        k, unit = self._terms(options)
        return unit * black(k, total_vol, options.sign)

    def premiums(self, options: Options, total_vol: Floats, steps: int = STEPS) -> Floats:
        """What early exercise adds to the price."""
        if not options.american.any():
            return np.zeros(len(total_vol))
        (k, unit), lattices = self._terms(options), Lattices(self.curves, self.expiries[options.slot], steps)
        added = lattices.price(np.exp(k), total_vol, options.sign) - black(k, total_vol, options.sign)
        return unit * added * options.american

    def _bumps(self, slot: Ints) -> list[tuple[CarryState, Floats | float]]:
        """For each channel of the premium, the bumped state and the size of the bump."""
        # A premium has a kink where the rate is zero, so a low rate takes a small bump.
        rate = float(np.clip(np.abs(np.log(self.discounts) / self.expiries).mean() / 8, *RATE_BUMPS))
        bumps: list[tuple[CarryState, Floats | float]] = [
            (replace(self, log_spot=self.log_spot + SPOT_BUMP), SPOT_BUMP),
            (replace(self, borrow=self.borrow + rate * self.expiries), rate),
            (replace(self, rate_shifts=self.rate_shifts + rate), rate),
        ]
        if len(self.amounts):
            more, (earliest, latest) = (
                AMOUNT_BUMP * self.schedule.amount,
                (self.schedule.earliest, self.schedule.latest),
            )
            shifts = np.where(self.ex_dates - earliest > latest - self.ex_dates, -1, 1) * np.minimum(
                DATE_BUMP, (latest - earliest) / 2
            )
            last = np.searchsorted(self.ex_dates, self.expiries[slot], side="right") - 1
            bumps += [
                (replace(self, amounts=self.amounts + more), more),
                (replace(self, ex_dates=self.ex_dates + shifts), shifts[last]),
            ]
        return bumps

    def vega(self, options: Options, total_vol: Floats, rough_premium: Floats | None = None) -> Floats:
        """By total vol."""
        k, unit = self._terms(options)
        premium = self.premiums(options, total_vol, ROUGH_STEPS) if rough_premium is None else rough_premium
        added = self.premiums(options, total_vol * (1 + VOL_BUMP), ROUGH_STEPS) - premium
        return np.maximum(unit * pdf(total_vol / 2 - k / total_vol) + added / (VOL_BUMP * total_vol), 0)

    def derivatives(self, options: Options, total_vol: Floats) -> Derivatives:
        (k, unit), by_channel = self._terms(options), np.zeros((len(total_vol), CHANNELS))
        by_channel[:, FORWARD] = unit * options.sign * cdf(options.sign * (total_vol / 2 - k / total_vol))
        by_channel[:, DISCOUNT] = self.european_prices(options, total_vol)
        premium = self.premiums(options, total_vol, ROUGH_STEPS)
        if options.american.any():
            for channel, (bumped, size) in enumerate(self._bumps(options.slot), start=DISCOUNT + 1):
                by_channel[:, channel] = (bumped.premiums(options, total_vol, ROUGH_STEPS) - premium) / size
        return Derivatives(by_channel, self.vega(options, total_vol, premium))
