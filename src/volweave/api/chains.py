"""From a chain, and any earlier fit, to a fit."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from volweave.errors import InputError
from volweave.fitting.pipeline import fit_surface, projected
from volweave.fitting.result import Fit
from volweave.market.market import imply_market
from volweave.models.estimate import Problem
from volweave.models.methods import Method
from volweave.models.mtgp.earlier_source import SameName
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.models.paper.settings import PaperSettings
from volweave.moving.advance import advance
from volweave.moving.bounds import bounded, check_boundable, has_only_bounds
from volweave.moving.earlier import continues, elapsed_since, start_from
from volweave.numerics.arrays import Floats
from volweave.numerics.threads import one_thread
from volweave.quotes.chain import Chain
from volweave.quotes.dates import Moment
from volweave.quotes.timeline import Timeline

type Events = Iterable[Moment | float] | Moment | float | None
MOST_EVENTS = 64


def _event_years(events: Events, timeline: Timeline) -> Floats | None:
    if events is None:
        return None
    if isinstance(events, Mapping):
        raise InputError(f"events is {events!r:.80}. Give only a list of dates or years; their sizes are implied.")
    given = list(events) if np.iterable(events) and not isinstance(events, str) else [events]
    years = np.unique(timeline.years(given, "events")) if given else np.empty(0)
    if not np.isfinite(years).all() or len(years) > MOST_EVENTS:
        raise InputError(f"events is {given!r:.80}. Give at most {MOST_EVENTS} dates or years.")
    return years


def _event_notes(years: Floats | None, timeline: Timeline, expiries: Floats, earliest: float) -> list[str]:
    """On any that look misplaced."""
    if years is None:
        return []
    faults = {
        "Events are ignored if past or after the last expiry": (years <= earliest) | (years > expiries[-1] + 1e-9),
        "An event on an expiry date counts before that expiry": np.isin(years.round(9), expiries.round(9)),
    }
    return [
        f"{fault}: {', '.join(map(timeline.label, years[which]))}. For one after the close, give the next day."
        for fault, which in faults.items()
        if which.any()
    ]


def carried_forward(
    fit: Fit, timeline: Timeline, elapsed: float, spot: float | None, events: Events, shape: ShapePrior
) -> Fit:
    """With no quotes. `timeline` is that of the later time, from which the events are counted."""
    declared = _event_years(events, timeline)
    later = advance(projected(fit), elapsed, spot, declared, shape)
    notes = later.diagnostics.notes + _event_notes(declared, timeline, later.surface.coverage.expiries, -elapsed)
    return replace(later, diagnostics=replace(later.diagnostics, notes=notes), inherited_shape=shape)


def _only_bounds_it(earlier: Fit, chain: Chain) -> bool:
    is_comparable = earlier.surface.quoting.displacement == chain.quoting.displacement
    return is_comparable and has_only_bounds(chain) and continues(earlier, chain)


def _held_to_bounds(earlier: Fit, chain: Chain, events: Events, shape: ShapePrior, calendar_order: bool | None) -> Fit:
    check_boundable(earlier.surface, chain, calendar_order)
    elapsed = elapsed_since(earlier.surface.timeline, chain.timeline.as_of)
    return bounded(carried_forward(earlier, chain.timeline, elapsed, chain.spot, events, shape), chain)


def fit_chain(
    chain: Chain, earlier: Fit | None, events: Events, shape: ShapePrior, *, method: Method = "mtgp",
    arbitrage_free: bool = True, calendar_order: bool | None = None, settings: PaperSettings | None = None,
) -> Fit:  # fmt: skip
    shape = shape.for_name(chain.underlying)
    with one_thread():
        if earlier and _only_bounds_it(earlier, chain):
            return _held_to_bounds(earlier, chain, events, shape, calendar_order)
        earlier = projected(earlier) if earlier else None
        start = start_from(earlier, chain, shape.carry) if earlier else None
        chain, prior = (start.chain, start.prior) if start else (chain, None)
        market = imply_market(chain, shape.carry, start.carried if start else None)
        declared = _event_years(events, chain.timeline)
        expiries, earliest, is_ordered = market.observations.coverage.expiries, 0.0, not chain.on_futures
        if isinstance(prior, SameName):
            expiries, earliest = np.union1d(expiries, prior.coverage.expiries), -prior.earlier.elapsed
            is_ordered = prior.earlier.surface.calendar_order
        notes = _event_notes(declared, chain.timeline, expiries, earliest)
        market = replace(market, notes=(*market.notes, *(start.notes if start else ()), *notes))
        fitted = fit_surface(
            Problem(market, declared, prior, settings or PaperSettings(), shape),
            method,
            arbitrage_free=arbitrage_free,
            calendar_order=is_ordered if calendar_order is None else bool(calendar_order),
        )
    if start and start.carried:
        fitted = replace(fitted, surface=replace(fitted.surface, dividends=start.dividends))
    return replace(fitted, earlier=earlier.surface if earlier else None)
