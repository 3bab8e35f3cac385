"""What an earlier surface says of the market now, before any new quote is fitted.

Each expiry keeps its date and loses the variance spent since. The vol at the money follows the spot along the skew, and
each smile keeps its shape in total vols. An event whose window has opened is weighed by the calendar, by the jump in
the spot and by any new quotes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from volweave.market.curves import from_now
from volweave.market.observations import Observations
from volweave.models.mtgp.movement import Alternative, Movement
from volweave.models.mtgp.passage import OpenEvent, Passage, event_variance, passage, trading_clock
from volweave.models.mtgp.shape_prior import MovePrior, ShapePrior
from volweave.models.mtgp.surprise import NO_DOUBT, Doubt, Testimony, student
from volweave.numerics.arrays import Floats, chance_from, log_sum
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import Event, still_to_come
from volweave.surface.joint_error import JointError
from volweave.surface.moved import Moved, atm_variance

SURE = 0.98  # the most that the calendar alone can say of an event, until its window has closed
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
    reversion: Floats  # the weights on SABR, at the points of that error's band
    events: list[Event]  # those still to come
    notes: list[str]
    mistaken: tuple[int, ...]  # as in `Doubt`

    @property
    def moved(self) -> Moved:
        return self.movement.moved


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

    def movement(self, chances: Floats, doubt: Doubt = NO_DOUBT) -> Movement:
        """Given the chances that each open event has come."""
        earlier, prior, times, theta = self.earlier, self.prior, self.passage.times, self._theta(chances)
        squared_move = self.passage.spent if self.spot_move is None else self.spot_move**2
        surprise = squared_move / (self._daily_variance + chances @ [one.variance for one in self.passage.events])
        days = self.passage.days + prior.night_days * self.passage.has_night + (not earlier.is_dated)
        days += prior.spot_days * float(surprise) + prior.wrong_days * doubt.everywhere
        alternatives = self._alternatives(chances, theta)
        if doubt.everywhere:
            alternatives.append(Alternative(np.exp(2 * doubt.size) * theta, theta, np.sqrt(doubt.everywhere)))
        moved = Moved(
            earlier.surface.spline, earlier.elapsed, times, self._following(theta, self.spot_move or 0), 0 * times
        )
        local = doubt.size * np.sqrt(doubt.locally)
        return Movement(moved, earlier.error, prior, float(days), float(chances.sum()), alternatives, local_std=local)

    def _testimony(self, chances: Floats, quotes: Observations, doubt: Doubt = NO_DOUBT) -> Testimony:
        movement = self.movement(chances, doubt)
        noise = QUOTE_ERROR**2 + (SPREAD_ERROR * quotes.half_spread / quotes.vol) ** 2
        misses = np.log(quotes.vol**2 * quotes.expiry / movement.moved(quotes.k, quotes.expiry)) / 2
        return Testimony(misses, movement.covariance(quotes.k, quotes.expiry) + np.diag(noise))

    def _jump_likelihood(self, added: float) -> float:
        variance = self.prior.ordinary_jump * self.passage.spent + added + 1e-12
        return 0.0 if self.spot_move is None else student(self.spot_move**2 / variance, 1) - np.log(variance) / 2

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
                odds += self._testimony(has, quotes).likelihood - self._testimony(has_not, quotes).likelihood
            chances[i] = chance_from(odds)
        return chances

    def doubt(self, chances: Floats, quotes: Observations) -> Doubt:
        """A few surprising quotes may not settle what is wrong, and must then widen the band where there are none."""
        if not len(quotes):
            return NO_DOUBT
        prior, right = self.prior, self._testimony(chances, quotes)
        chance = max(prior.wrong_chance * min(self.movement(chances).days, 1), prior.least_wrong_chance)
        size = max(prior.wrong_level, float(np.median(np.abs(right.misses))))
        everywhere, locally = (self._testimony(chances, quotes, Doubt(*way, size)) for way in ((1, 0), (0, 1)))
        logs = np.log([1 - chance, chance, prior.local_chance]) + [x.likelihood for x in (right, everywhere, locally)]
        but_one = np.log(prior.local_chance / size) + right.likelihoods_but_one
        mistaken = tuple(quotes.rows[but_one - log_sum(np.append(logs, but_one)) > np.log(0.5)].tolist())
        logs[0] = np.logaddexp(logs[0], but_one.max())
        _, of_everywhere, of_locally = np.exp(logs - log_sum(logs)).tolist()
        return Doubt(of_everywhere, of_locally, float(np.sqrt(np.mean(right.misses**2))), mistaken)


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
    is_few = len(quotes) <= WITNESSES  # more can judge each other better than the forecast can
    quotes = quotes.take(np.unique(np.linspace(0, len(quotes) - 1, min(len(quotes), WITNESSES)).astype(int)))
    chances, opened = outlook.chances(quotes), outlook.passage.events
    doubt = outlook.doubt(chances, quotes)
    movement = replace(outlook.movement(chances, doubt), reverts=len(quotes) > 0)
    expiries = from_now(earlier.error.band.expiries, elapsed)
    spent = [one.event for one, chance in zip(opened, chances, strict=True) if chance > 0.5]
    events = still_to_come([event for event in surface.events if event not in spent], elapsed)
    return Forecast(
        movement,
        *movement.tabulated(expiries[expiries > 0]),
        [replace(event, earliest=max(event.earliest, 0.0)) for event in events],
        _notes(surface, opened, chances) + doubt.notes,
        doubt.mistaken if is_few else (),
    )
