"""An earlier fit as the prior for new quotes: all of it for the same name, and its rate and shape for another."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from volweave.errors import InputError
from volweave.fitting.result import Fit
from volweave.market.carry.carried import Carried
from volweave.market.carry.prior import CarryPrior
from volweave.market.curves import from_now
from volweave.models.mtgp.earlier_source import RelatedName, SameName
from volweave.models.mtgp.forecast import Earlier
from volweave.models.mtgp.learning import NOISES
from volweave.moving.carry import expected_spot, has_rates, live_coverage
from volweave.moving.expiries import FEWEST_QUOTES, brought, spans
from volweave.moving.prior_carry import carried_carry, carried_dividends, lent_rates, shows_carry, with_known_carry
from volweave.quotes.chain import Chain
from volweave.quotes.quoting import Quoting
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import YEAR
from volweave.surface.inferred import Dividend
from volweave.surface.moved import atm_variance

CLOCK_ERROR = 5 / (365 * 24 * 60)  # five minutes
CLOCK_SLACK = 1 / 365  # by which a prior may be later than the quotes, as a bare date stands for its close
SAME_LEVEL, LEVEL_STDS = 0.3, 5.0  # in ln spot: further than both together is a split, or another underlying


class Start(NamedTuple):
    """What a fit begins from."""

    chain: Chain
    carried: Carried | None
    dividends: list[Dividend]  # of that carry
    prior: SameName | RelatedName
    notes: list[str]


def elapsed_since(timeline: Timeline, as_of: np.datetime64 | None) -> float:
    """Zero if either has no date."""
    elapsed = 0.0 if timeline.as_of is None or as_of is None else float((as_of - timeline.as_of) / YEAR)
    if elapsed < -CLOCK_SLACK:
        raise InputError(
            f"The earlier surface is dated {timeline.label(0)}, after these quotes "
            f"({replace(timeline, as_of=as_of).label(0)}). Give an earlier surface, or check as_of=."
        )
    return max(elapsed, 0.0)


def is_later(surface: Timeline, quotes: Timeline) -> bool:
    """By more than two feeds' clocks differ."""
    return bool(
        surface.as_of is not None and quotes.as_of is not None and (surface.as_of - quotes.as_of) / YEAR > CLOCK_ERROR
    )


def as_earlier(fit: Fit, elapsed: float, *, is_dated: bool = True) -> Earlier:
    return Earlier(fit.surface, fit.joint_error, elapsed, fit.diagnostics.model.get("closed_day_weight"), is_dated)


def _level(chain: Chain) -> tuple[float, float]:
    """The lowest and highest that the chain's spot can be, roughly."""
    table = chain.table.take(chain.ledger.in_use)
    if chain.spot or np.isfinite(table.forward).any():
        level = chain.spot or table.forward[np.where(np.isfinite(table.forward), table.expiry, np.inf).argmin()]
        return level, level
    return table.strike.min(initial=np.inf), table.strike.max(initial=0)


def continues(fit: Fit, chain: Chain) -> bool:
    """Whether the chain is of the same underlying, at much the same level, and some of the fit's expiries are left."""
    surface, names = fit.surface, {fit.diagnostics.underlying, chain.underlying} - {None}
    elapsed = elapsed_since(surface.timeline, chain.timeline.as_of)
    if len(names) > 1 or surface.curves.on_futures != chain.on_futures:
        return False
    if from_now(surface.coverage.expiries, elapsed)[-1] <= 0 or is_later(surface.timeline, chain.timeline):
        return False
    reach = np.exp(SAME_LEVEL + LEVEL_STDS * np.sqrt(atm_variance(surface.variance, np.array([elapsed]))[0]))
    lowest, highest = _level(chain)
    return bool(lowest / reach <= expected_spot(surface.curves, elapsed) <= highest * reach)


def _from_same_name(fit: Fit, chain: Chain, elapsed: float, prior: CarryPrior) -> Start:
    surface, live = fit.surface, live_coverage(fit.surface.coverage, elapsed)
    quoted, counts = np.unique(chain.table.expiry[chain.ledger.in_use], return_counts=True)
    is_superseded = spans(quoted[counts >= FEWEST_QUOTES], live.expiries, elapsed)
    coverage = brought(live, quoted, is_superseded=is_superseded)
    amplitudes = fit.diagnostics.model.get("amplitudes", {})
    is_dated = surface.timeline.as_of is not None and chain.timeline.as_of is not None
    same = SameName(
        as_earlier(fit, elapsed, is_dated=is_dated),
        expected_spot(surface.curves, elapsed),
        coverage,
        is_superseded,
        {name: amplitudes[name] ** 2 for name in NOISES if name in amplitudes},
    )
    chain = replace(
        chain,
        underlying=chain.underlying or fit.diagnostics.underlying,
        spot=chain.spot or (surface.curves.spot if surface.curves.spot_gap and is_dated and not elapsed else None),
        timeline=_with_settlements(chain.timeline, surface.timeline),
        quoting=_with_conventions(chain, surface.quoting),
    )
    when = f"the surface of {surface.timeline.label(0)}" if is_dated else "the earlier surface, taken to be a day old"
    if shows_carry(chain, quoted, live.expiries, elapsed):
        return Start(with_known_carry(chain, surface, elapsed, prior), None, [], same, [f"This continues {when}."])
    carried = carried_carry(surface, chain, elapsed, coverage.expiries, prior)
    notes = [f"This continues {when}, with its forwards, rates and dividends."]
    return Start(chain, carried, carried_dividends(surface, chain, elapsed), same, notes)


def _with_conventions(chain: Chain, earlier: Quoting) -> Quoting:
    """Each stays as it was, unless these quotes show it anew."""
    today = chain.quoting
    return replace(
        today,
        delta_conventions=today.delta_conventions or earlier.delta_conventions,
        in_normal_vols=today.in_normal_vols or earlier.in_normal_vols,
        in_coin=today.in_coin if chain.table.are_prices else earlier.in_coin,
    )


def _with_settlements(today: Timeline, earlier: Timeline) -> Timeline:
    """So that a bare date still means what it did."""
    if today.as_of is None:
        return today
    return replace(
        today, settlements=np.union1d(today.settlements, earlier.settlements[earlier.settlements > today.as_of])
    )


def start_from(fit: Fit, chain: Chain, prior: CarryPrior) -> Start:
    """`fit` must have been projected."""
    surface, elapsed = fit.surface, elapsed_since(fit.surface.timeline, chain.timeline.as_of)
    if (theirs := surface.quoting.displacement) != chain.quoting.displacement:
        raise InputError(f"prior has another shift, so its vols do not compare. Pass shift={theirs:g}, or drop it.")
    if continues(fit, chain):
        return _from_same_name(fit, chain, elapsed, prior)
    is_live = from_now(surface.coverage.expiries, elapsed)[-1] > 0
    related = RelatedName(surface.spline, fit.joint_error, elapsed if is_live else 0.0)
    is_same_market = surface.timeline.venue.zone == chain.timeline.venue.zone
    if lends_rate := is_live and is_same_market and has_rates(surface) and chain.carry.rates is None:
        chain = replace(chain, carry=replace(chain.carry, rates=lent_rates(surface, elapsed, prior, is_firm=False)))
    lent = "its rate and the shape of its smiles" if lends_rate else "the shape of its smiles"
    return Start(chain, None, [], related, [f"The prior is of another name, level or time, so it lends only {lent}."])
