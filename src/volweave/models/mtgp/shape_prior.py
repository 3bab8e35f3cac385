"""What the default model expects of a market before it sees a quote.

The defaults are set by hand. They are where learning starts from scratch, and `default_shape.json` is where it ended.

Sizes are standard deviations of ln vol. u is the distance from the money, asinh(k / (wing_scale x total vol)), and
log time is the logarithm of the variance clock. A `scale_std` says how far a chain's own quotes may revise a size: it
is the standard deviation of the logarithm of the factor.
"""

from dataclasses import dataclass, field, replace

from volweave.gp.recurring import DAY, Rhythm
from volweave.market.carry.prior import CarryPrior
from volweave.market.clock import ClockPrior


@dataclass(frozen=True)
class Trend:
    """A SABR parameter across expiries: a level, a slope and a bend in log time."""

    mean: float
    level_std: float
    slope_std: float
    bend_std: float
    slope: float = 0.0  # the mean of that slope
    by_vol: float = 0.0  # the change in `mean` with `vol_trait`


@dataclass(frozen=True)
class TypicalWings:
    """How far markets' ln vol lies above SABR's, as a polynomial in q = tanh(u / width) and rho."""

    width: float = 0.87
    cubic: float = 0.11  # times rho
    quartic: float = 0.71
    quartic_by_skew: float = -0.25  # times rho squared
    sextic: float = 0.56
    fading: float = 2.5  # the rate at which it falls with total vol


@dataclass(frozen=True)
class SabrPrior:
    log_alpha: Trend = Trend(0.0, 2.0, 0.05, 0.12)  # about the quotes' median
    skew: Trend = Trend(-0.3, 0.55, 0.08, 0.06)  # atanh rho
    log_xi: Trend = Trend(-0.49, 0.16, 0.09, 0.03)  # ln(nu √T)
    wings: TypicalWings = TypicalWings()
    wing_scale: float = 3.9  # total vols at which u turns from linear to logarithmic
    time_floor: float = 0.015  # years, added to the clock before its logarithm is taken
    closed_day_std: float = 0.65  # of the logarithm of that weight in the clock
    misfit_std: float = 0.08  # of a quote from SABR at the money
    misfit_growth: float = 5.3  # with u²
    spread_noise: float = 0.4  # of the half-spread
    effective_quotes: int = 60  # misfits are correlated, so more quotes than this add no weight against the prior


@dataclass(frozen=True)
class SmileTerm:
    """A Gaussian process over the smile and log time."""

    std: float
    length: float  # in u
    wing_growth: float  # with u²
    time_length: float
    scale_std: float


@dataclass(frozen=True)
class Relatedness:
    """The prior on the distance between a source's embedding and the market's."""

    distance: float
    tail_shape: float  # of its inverse-gamma hyperprior
    most_cost: float  # in log probability, of finding that the source is unrelated


@dataclass(frozen=True)
class MoveTerm:
    """One way in which a surface moves: a Gaussian process over the smile and log time."""

    std: float  # in a short while, by the root of the trading days
    memory: float  # the days after which it grows little more
    fading: float  # the power of the expiry with which it falls
    length: float  # in asinh(k / (2 x total vol))
    wing_growth: float  # with the square of that
    time_length: float
    event_std: float  # what an event adds to it

    def std_after(self, days: float, events: float) -> float:
        return (self.std**2 * days / (1 + days / self.memory) + self.event_std**2 * events) ** 0.5


@dataclass(frozen=True)
class MovePrior:
    """How a surface moves with time and the spot."""

    stickiness: float = 1.3  # the skew-stickiness ratio
    largest_response: float = 0.6  # of ln vol to the spot
    level: MoveTerm = MoveTerm(0.0165, 80.0, 0.45, 100.0, 0.0, 5.3, 0.01)
    smile: MoveTerm = MoveTerm(0.015, 3.0, 0.19, 0.68, 0.41, 2.2, 0.03)
    local: MoveTerm = MoveTerm(0.009, 1.0, 0.46, 0.82, 0.0, 0.22, 0.015)
    reference_expiry: float = 0.25  # years, at which those sizes are stated
    night_days: float = 0.14  # the days' worth of moves that a night adds to its share of the clock
    spot_days: float = 0.46  # likewise a move of the spot by one day's standard deviation
    relief_std: float = 0.03  # of ln vol, by which every expiry moves alike once an event has passed
    ordinary_jump: float = 2.0  # the variance of the spot's move with no event, over the implied
    event_doubt: float = 1.3  # widens the doubt whether an event has come, whose two cases are no Gaussian
    suspect_doubt: float = 0.55  # of an unexplained excess of variance at the front, overnight
    common_scale_std: float = 0.3  # of all the sizes together, for the same name
    scale_std: float = 0.2
    distance: float = 0.003  # of a surface of the same name from the market, once a day has passed
    wrong_chance: float = 0.03  # that a surface a day old is simply wrong, or the market has turned
    least_wrong_chance: float = 1e-3
    local_chance: float = 0.01  # that new quotes, or one of them, have gone their own way
    wrong_level: float = 0.3  # of ln vol, by which it then misses at every expiry
    wrong_days: float = 20.0  # and so many days' worth of moves
    stalest: float = 0.09  # an old error beyond this is no better than SABR's, so the smile reverts to SABR's
    stalest_growth: float = 0.6  # with the square of the position, as for `MoveTerm`
    stalest_fading: float = 0.15
    least_days: float = 0.001
    short_days: float = 0.25  # over less, most of the error is the earlier surface's own, and not a move
    tail_shape: float = 0.3  # these two as in `Relatedness`
    most_cost: float = 11.0
    related_days: float = 20.0  # a related name differs as much as so many days would make it
    related_distance: float = 0.03
    related_cost: float = 4.0


@dataclass(frozen=True)
class Pace:
    """One regime of the forward variance between events, relative to its typical level."""

    weight: float
    trend_std: float  # of its smooth change with log time
    roughness: float  # a multiple of the typical scatter from one period to the next
    follows_sabr: bool = False  # rather than a level pace, as when a crisis inverts the term structure


@dataclass(frozen=True)
class EventPrior:
    """Sizes are in the variance clock, on which a trading day is one day."""

    earnings: Rhythm = Rhythm(0.25, 0.6, 7 * DAY, 0.8, 5 * DAY)  # the weight is for American options
    european_chance: float = 0.05  # of earnings, for a chain that may as well be an index's
    typical_vol: float = 0.4  # on the clock, at which that size is stated
    size_by_vol: float = -0.5  # the power of the vol with which it goes
    single: Rhythm = Rhythm(0.0, 0.02, 8 * DAY, 1.3)
    size_std: float = 0.5  # of the logarithm of a size that was found
    timing_length: float = 0.08  # years over which the doubt about an event's date is correlated
    paces: tuple[Pace, ...] = (
        Pace(0.4, 0.15, 0.6),
        Pace(0.4, 0.3, 1.0),
        Pace(0.12, 0.5, 2.0),
        Pace(0.02, 1.0, 4.0),
        Pace(0.04, 0.3, 1.0, follows_sabr=True),
        Pace(0.02, 0.4, 2.5, follows_sabr=True),
    )
    pace_level_std: float = 0.5
    trend_length: float = 1.5
    time_floor: float = 0.02
    period_std: float = 0.07  # the typical scatter of a period of any length
    day_std: float = 0.22  # and of each day in it
    known_std: float = 0.8  # of the events that the clock has already, over their sizes
    closed_day_std: float = 1.5  # likewise of closed days, in a regime of typical roughness
    level_error: float = 0.008  # of ln vol at the money, as one quote gives it
    level_error_growth: float = 0.12  # with |u|


@dataclass(frozen=True)
class NoisePrior:
    """How far a mid lies from the true vol."""

    spread: float = 0.15  # of the half-spread
    spread_scale_std: float = 0.55
    lean: float = 0.05  # of the half-spread: the error that mids in the money share
    own_lean: float = 0.2  # and those of one expiry
    lean_length: float = 0.6  # in u
    lean_time_length: float = 3.0
    floor: float = 1.5e-4
    floor_scale_std: float = 0.3
    bare_floor_scale_std: float = 1.5  # where quotes have no spread, the floor is all the noise there is
    least_miss: float = 0.007  # beyond the spread, for an outlier
    least_bare_miss: float = 0.015
    least_pillar_miss: float = 0.25
    outlier_cost: float = 6.0  # minus the log density of an outlier: about one quote in 400, off by up to 50%


@dataclass(frozen=True)
class BandPrior:
    """Held-out errors have heavier tails than the posterior, which also treats its hyperparameters as known."""

    inflation: float = 1.15
    wing_inflation: float = 0.45  # more again, beyond the quoted strikes
    wing_width: float = 0.5  # total vols over which that sets in
    kept_carry: float = 0.5  # of its prior doubt, which American smiles, or one side's, cannot remove
    shared_mid_error: float = 0.1  # of the half-spread, because neighbouring mids share part of their error


type Table = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Typical:
    """How markets depart from the SABR source, as learned from many chains. `typical.py` defines the axes."""

    mean: Table  # [trait of the expiry, bump across the smile]
    modes: tuple[Table, ...]  # likewise; a market's embedding is its weight on each, and is standard normal a priori
    sizes: dict[str, tuple[float, ...]]  # of each term: the logarithm of a factor on its std, by trait of the chain


@dataclass(frozen=True)
class History:
    """What one name showed on the days that were learned from."""

    embedding: tuple[float, ...]
    earnings_chance: float
    earnings_size: float


@dataclass(frozen=True)
class ShapePrior:
    """The prior of the default method. `learn` makes one, and `fit` takes it as `shape`."""

    sabr: SabrPrior = SabrPrior()
    sabr_relatedness: Relatedness = Relatedness(0.1, 2.0, 50.0)  # alone, SABR gets a weight of 0.99
    misfit: SmileTerm = SmileTerm(0.09, 0.58, 0.2, 2.9, 0.0)  # what SABR lacks at every expiry
    detail: SmileTerm = SmileTerm(0.013, 0.37, 0.48, 0.65, 0.5)  # local shape
    detail_fading: float = 0.4  # with log time
    expiry: SmileTerm = SmileTerm(0.0016, 0.18, 0.27, 0.0, 0.4)  # one expiry's quirks
    reference_time: float = 0.22  # the clock reading at which sizes are stated: about a quarter
    roughness: float = 0.0032  # of forward variance, which small events add to at random
    roughness_scale_std: float = 1.1
    wing_std: float = 0.085  # of each far wing
    typical_wings_std: float = 0.25  # of the share of `TypicalWings` that a market has
    closed_day_std: float = 0.3  # of the logarithm of that weight, after SABR's calibration
    common_scale_std: float = 0.55  # of all the sizes together
    carry_scale_std: float = 0.3  # of the doubt about the carry
    carry: CarryPrior = CarryPrior()
    clock: ClockPrior = ClockPrior()
    events: EventPrior = EventPrior()
    move: MovePrior = MovePrior()
    noise: NoisePrior = NoisePrior()
    band: BandPrior = BandPrior()
    typical: Typical | None = None
    embedding: tuple[float, ...] = ()  # its mean for the name in hand; empty for one with no history
    names: dict[str, History] = field(default_factory=dict)

    def for_name(self, name: str | None) -> ShapePrior:
        """With that name's history in force, and no other's kept."""
        if (history := self.names.get(name or "")) is None:
            return replace(self, names={})
        earnings = replace(self.events.earnings, weight=history.earnings_chance, size=history.earnings_size)
        return replace(self, events=replace(self.events, earnings=earnings), embedding=history.embedding, names={})
