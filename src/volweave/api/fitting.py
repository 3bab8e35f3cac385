"""Quotes in, surface out."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np

from volweave.api.reading import as_chain
from volweave.api.surface import Surface, fit_of, load
from volweave.errors import InputError
from volweave.fitting.pipeline import as_spline, fit_surface
from volweave.market.market import Market, imply_market
from volweave.models.estimate import Problem
from volweave.models.methods import Method
from volweave.models.mtgp.earlier_source import EarlierSurface
from volweave.models.mtgp.shape_prior import ShapePrior
from volweave.models.paper.settings import PaperSettings
from volweave.numerics.arrays import Floats
from volweave.numerics.threads import one_thread
from volweave.quotes.chain import Chain
from volweave.quotes.dates import Moment
from volweave.quotes.venues import YEAR
from volweave.vendors.options import ReadOptions, shows_options

MOST_EVENTS = 64
OLDEST_PRIOR = 100.0  # years


def _earlier(prior: Surface | str | os.PathLike[str] | None, chain: Chain) -> EarlierSurface | None:
    if prior is None:
        return None
    if not isinstance(prior, Surface | str | os.PathLike):
        raise InputError(f"prior is a {type(prior).__name__}. Give a Surface, or the path of a saved one.")
    fitted = fit_of(prior if isinstance(prior, Surface) else load(prior))
    if (theirs := fitted.surface.quoting.displacement) != chain.quoting.displacement:
        raise InputError(f"prior has another shift, so its vols do not compare. Pass shift={theirs:g}, or drop it.")
    then, now = fitted.surface.timeline.as_of, chain.timeline.as_of
    age = 0.0 if then is None or now is None else float((now - then) / YEAR)
    if age < -1 / 365:
        raise InputError(
            f"prior is dated {then}, after these quotes ({now}). Give an earlier surface, or check as_of=."
        )
    return EarlierSurface(as_spline(fitted), fitted.surface.coverage.expiries, min(max(age, 0.0), OLDEST_PRIOR))


def _events(
    events: Iterable[Moment | float] | Moment | float | None, market: Market
) -> tuple[Floats | None, list[str]]:
    """The declared events in years, and notes on any that look misplaced."""
    if events is None:
        return None, []
    if isinstance(events, Mapping):
        raise InputError(f"events is {events!r:.80}. Give only a list of dates or years; their sizes are implied.")
    timeline, expiries = market.chain.timeline, market.observations.coverage.expiries
    given = list(events) if np.iterable(events) and not isinstance(events, str) else [events]
    years = np.unique(timeline.years(given, "events")) if given else np.empty(0)
    if not np.isfinite(years).all() or len(years) > MOST_EVENTS:
        raise InputError(f"events is {given!r:.80}. Give at most {MOST_EVENTS} dates or years.")
    is_priced = (years > 0) & (years <= expiries[-1] + 1e-9)
    faults = {
        "Events are ignored if past or after the last expiry": ~is_priced,
        "An event on an expiry date counts before that expiry": np.isin(years.round(9), expiries.round(9)),
    }
    return years, [
        f"{fault}: {', '.join(map(timeline.label, years[which]))}. For one after the close, give the next day."
        for fault, which in faults.items()
        if which.any()
    ]


@shows_options
def fit(
    source: object,
    *,
    method: Method = "mtgp",
    prior: Surface | str | os.PathLike[str] | None = None,
    events: Iterable[Moment | float] | Moment | float | None = None,
    arbitrage_free: bool | None = None,
    calendar_order: bool | None = None,
    settings: PaperSettings | None = None,
    **options: Unpack[ReadOptions],
) -> Surface:
    """Fit a surface to a path, a list of paths, a frame or a `Chain`.

    method: "mtgp", or for comparison "paper", "sabr", "gp", "ssvi", "spline" or "nn".
    prior: an earlier surface or a related name's. The quotes decide how far it is trusted.
    events: dates or years of events such as earnings. Their sizes are implied. By default they are inferred;
        an empty list says that there are none.
    arbitrage_free: project on a proved spline. On for "mtgp", and by default off for the others.
    calendar_order: whether total variance must rise with expiry. By default it must, except on futures.
    settings: for "paper", "sabr" and "nn".
    options: those of `read_chain`.
    """
    for name, value, methods in (
        ("prior", prior, ["mtgp"]),
        ("events", events, ["mtgp"]),
        ("settings", settings, ["paper", "sabr", "nn"]),
    ):
        if value is not None and method not in methods:
            raise InputError(f"{name}= does not apply to method={method!r}. Drop it, or use one of {methods}.")
    if method == "mtgp" and arbitrage_free is False:
        raise InputError("The default method is always free of arbitrage. Drop arbitrage_free=False.")
    chain = as_chain(source, options)
    with one_thread():
        shape = ShapePrior()
        market, earlier = imply_market(chain, shape.carry), _earlier(prior, chain)
        event_years, notes = _events(events, market)
        fitted = fit_surface(
            Problem(
                replace(market, notes=(*market.notes, *notes)), event_years, earlier, settings or PaperSettings(), shape
            ),
            method,
            arbitrage_free=method == "mtgp" or bool(arbitrage_free),
            calendar_order=not chain.on_futures if calendar_order is None else bool(calendar_order),
        )
    return Surface(fitted)
