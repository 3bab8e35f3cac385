"""What an earlier surface says of the market now, before any new quote is fitted.

Each expiry keeps its date and loses the variance spent since. The vol at the money follows the spot along the skew, and
each smile keeps its shape in total vols. An event whose window has opened is weighed by the calendar, by the jump in
the spot and by any new quotes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from volweave.gp.evidence import whitener
from volweave.market.curves import from_now
from volweave.market.observations import Observations
from volweave.models.mtgp.movement import Alternative, Movement
from volweave.models.mtgp.passage import OpenEvent, Passage, event_variance, passage, trading_clock
from volweave.models.mtgp.shape_prior import MovePrior, ShapePrior
from volweave.numerics.arrays import Floats
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Event, still_to_come
from volweave.surface.joint_error import JointError
from volweave.surface.moved import Moved, atm_variance

SURE = 0.98  # the most that the calendar alone can say of an event, until its window has closed
FREEDOM = 3  # of the Student-t laws under which the spot's jump and the quotes are judged
WITNESSES = 40  # quotes that are asked whether an event has come
QUOTE_ERROR, SPREAD_ERROR = 0.01, 0.3  # of ln vol, and of the half-spread
LEAST_RISE = 0.3  # the share of its forward variance that a period keeps, whatever the spot does
EVENT_REACH = 45 / 365  # a declared event replaces any that was inferred this near it
DECLARED_SIZE_STD = 0.3  # relative, of a size that is read from the surface


@dataclass(frozen=True, eq=False)
class Earlier:
    """A surface of the same name, with all else that an update needs of its fit."""

    surface: SurfaceData
    error: JointError
    elapsed: float  # years
    closed_day_weight: float | None
    is_dated: bool = True  # if not, it is taken to be a day old, though its expiries are as far off as they were


@dataclass(frozen=True, eq=False)
class Forecast:
    movement: Movement
    error: JointError
    events: list[Event]  # those still to come
    notes: list[str]

    @property
    def moved(self) -> Moved:
        return self.movement.moved


def _chance(log_odds: float) -> float:
    return float(np.exp(-np.logaddexp(0, -log_odds)))


def _student(squares: float, count: int) -> float:
    """The log density, but for constants and the determinant."""
    return -(FREEDOM + count) / 2 * float(np.log1p(squares / FREEDOM))


@dataclass(frozen=True, eq=False)
class _Outlook:
    earlier: Earlier
    passage: Passage
    spot_move: float | None  # ln of the spot over the one expected; None if it is not known
    prior: MovePrior

    @cached_property
    def _skews(self) -> Floats:
        """The slope of ln vol in k, over a total vol on each side of the money."""
        surface = self.earlier.surface
        then = (self.passage.times + self.earlier.elapsed).clip(*surface.coverage.expiries[[0, -1]])
        width = np.sqrt(atm_variance(surface.variance, then))
        return np.log(surface.variance(width, then) / surface.variance(-width, then)) / (4 * width)

    @cached_property
    def _daily_variance(self) -> float:
        surface, years = self.earlier.surface, np.array([self.prior.reference_expiry])
        return float(atm_variance(surface.variance, years)[0] / (252 * years[0]))

    def _following(self, theta: Floats, spot_move: float) -> Floats:
        limit = self.prior.largest_response
        response = np.exp(2 * limit * np.tanh(self.prior.stickiness * self._skews * spot_move / limit))
        if not self.earlier.surface.calendar_order:
            return theta * response
        return np.cumsum(np.maximum(np.diff(theta * response, prepend=0), LEAST_RISE * np.diff(theta, prepend=0)))

    def _theta(self, chances: Floats) -> Floats:
        """An event is averaged over in ln vol, in which the band is symmetric."""
        theta = self.passage.theta
        for one, chance in zip(self.passage.events, chances, strict=True):
            theta = theta**chance * (theta + one.to_come) ** (1 - chance)
        return theta

    def _alternatives(self, chances: Floats, theta: Floats) -> list[Alternative]:
        prior, passed, alternatives = self.prior, self.passage.theta, []
        for one, chance in zip(self.passage.events, chances, strict=True):
            share = min(prior.event_doubt * np.sqrt(chance * (1 - chance)), prior.suspect_doubt)
            alternatives.append(Alternative(passed + one.to_come, passed, share))
        if chances.any():
            alternatives.append(Alternative(np.exp(2 * prior.relief_std) * theta, theta, np.sqrt(chances.sum())))
        if self.passage.has_night:
            alternatives.append(Alternative(theta, theta - self.passage.suspect, prior.suspect_doubt))
        if self.spot_move is None:
            alternatives.append(Alternative(self._following(theta, np.sqrt(self.passage.spent)), theta, 1.0))
        return alternatives

    def movement(self, chances: Floats, wrong: float = 0.0) -> Movement:
        """Given the chances that each open event has come, and that the earlier surface is wrong."""
        earlier, prior, times, theta = self.earlier, self.prior, self.passage.times, self._theta(chances)
        squared_move = self.passage.spent if self.spot_move is None else self.spot_move**2
        surprise = squared_move / (self._daily_variance + chances @ [one.variance for one in self.passage.events])
        days = self.passage.days + prior.night_days * self.passage.has_night + (not earlier.is_dated)
        days += prior.spot_days * float(surprise) + prior.wrong_days * wrong
        alternatives = self._alternatives(chances, theta)
        alternatives += [Alternative(np.exp(2 * prior.wrong_level) * theta, theta, np.sqrt(wrong))] * bool(wrong)
        moved = Moved(
            earlier.surface.spline, earlier.elapsed, times, self._following(theta, self.spot_move or 0), 0 * times
        )
        return Movement(moved, earlier.error, prior, float(days), float(chances.sum()), alternatives)

    def _quotes_likelihood(self, chances: Floats, quotes: Observations, wrong: float = 0.0) -> float:
        movement = self.movement(chances, wrong)
        noise = QUOTE_ERROR**2 + (SPREAD_ERROR * quotes.half_spread / quotes.vol) ** 2
        whiten = whitener(movement.covariance(quotes.k, quotes.expiry) + np.diag(noise))
        misses = whiten @ np.log(quotes.vol**2 * quotes.expiry / movement.moved(quotes.k, quotes.expiry)) / 2
        return float(np.log(whiten.diagonal()).sum()) + _student(float(misses @ misses), len(misses))

    def _jump_likelihood(self, added: float) -> float:
        variance = self.prior.ordinary_jump * self.passage.spent + added + 1e-12
        return 0.0 if self.spot_move is None else _student(self.spot_move**2 / variance, 1) - np.log(variance) / 2

    def chances(self, quotes: Observations) -> Floats:
        """That each open event has come."""
        chances = np.array([one.chance for one in self.passage.events])
        for i, one in enumerate(self.passage.events):
            if not (one.to_come.any() and one.chance > 1 - SURE):
                continue
            chance = min(one.chance, SURE)
            odds = np.log(chance / (1 - chance)) + self._jump_likelihood(one.variance) - self._jump_likelihood(0.0)
            if len(quotes):
                has, has_not = (np.where(np.arange(len(chances)) == i, sure, chances) for sure in (1.0, 0.0))
                odds += self._quotes_likelihood(has, quotes) - self._quotes_likelihood(has_not, quotes)
            chances[i] = _chance(odds)
        return chances

    def chance_of_wrong(self, chances: Floats, quotes: Observations) -> float:
        """A few surprising quotes may not settle it, and must then widen the band where there are none."""
        if not len(quotes):
            return 0.0
        chance = max(self.prior.wrong_chance * min(self.movement(chances).days, 1), self.prior.least_wrong_chance)
        wrong, right = (self._quotes_likelihood(chances, quotes, sure) for sure in (1.0, 0.0))
        return _chance(np.log(chance / (1 - chance)) + wrong - right)


def _with_declared(earlier: Earlier, declared: Floats, shape: ShapePrior) -> SurfaceData:
    """Events that are declared now, in years from now, take the place of inferred ones. An empty list ends them all."""
    surface, times = earlier.surface, declared + earlier.elapsed
    times = times[(times > 0) & (times <= surface.coverage.expiries[-1] + 1e-9)]
    kept = [
        event
        for event in surface.events
        if len(declared) and not ((times > event.earliest - EVENT_REACH) & (times < event.latest + EVENT_REACH)).any()
    ]
    clock, events = trading_clock(surface, [], earlier.closed_day_weight, shape.clock), []
    for when in times.tolist():
        size = event_variance(
            replace(surface, events=kept), clock, Event(when, when, 0.0, None, True), np.array([when])
        )
        same = [event for event in surface.events if event.earliest - 1e-9 <= when <= event.latest + 1e-9]
        move = float(np.sqrt(max(size[0], 0)))
        one = same[0] if same else Event(when, when, move, DECLARED_SIZE_STD * move, True)
        events.append(replace(one, earliest=when, latest=when, declared=True))
    return replace(surface, events=sorted(kept + events, key=lambda event: event.latest))


def _notes(surface: SurfaceData, opened: list[OpenEvent], chances: Floats) -> list[str]:
    notes = []
    for one, chance in zip(opened, chances, strict=True):
        named = f"The event due by {surface.timeline.label(one.event.latest)}"
        if chance > SURE:
            notes.append(f"{named} has passed, and its variance is spent.")
        elif chance > 1 - SURE:
            notes.append(f"{named} has passed with a chance of {chance:.0%}, and the band allows for either case.")
    return notes


def forecast(
    earlier: Earlier, spot_move: float | None, shape: ShapePrior, quotes: Observations, declared: Floats | None
) -> Forecast:
    """`spot_move` is ln of the spot over the one that was expected, or None if it is not known."""
    if declared is not None:
        earlier = replace(earlier, surface=_with_declared(earlier, declared, shape))
    surface, elapsed = earlier.surface, earlier.elapsed
    outlook = _Outlook(
        earlier, passage(surface, elapsed, earlier.closed_day_weight, shape.clock), spot_move, shape.move
    )
    quotes = quotes.take(np.unique(np.linspace(0, len(quotes) - 1, min(len(quotes), WITNESSES)).astype(int)))
    chances, opened = outlook.chances(quotes), outlook.passage.events
    movement = replace(outlook.movement(chances, outlook.chance_of_wrong(chances, quotes)), reverts=len(quotes) > 0)
    expiries = from_now(earlier.error.band.expiries, elapsed)
    spent = [one.event for one, chance in zip(opened, chances, strict=True) if chance > 0.5]
    events = still_to_come([event for event in surface.events if event not in spent], elapsed)
    return Forecast(
        movement,
        movement.joint_error(expiries[expiries > 0]),
        [replace(event, earliest=max(event.earliest, 0.0)) for event in events],
        _notes(surface, opened, chances),
    )
