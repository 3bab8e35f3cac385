"""Quotes in, surface out."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import numpy as np

from volweave.api.surface import Surface, fitted_of, load
from volweave.errors import InputError
from volweave.market.vols import Market, imply_market
from volweave.methods.estimate import EarlierSurface, PaperSettings, Problem
from volweave.methods.pipeline import Method, fit_surface
from volweave.numerics.arrays import Floats
from volweave.numerics.threads import one_thread
from volweave.quotes.chain import Chain
from volweave.quotes.dates import Moment
from volweave.quotes.venues import YEAR
from volweave.vendors.options import ReadOptions
from volweave.vendors.reader import read_chain

MOST_EVENTS = 64
OLDEST_PRIOR = 100.0  # years


def as_chain(source: object, options: ReadOptions) -> Chain:
    if not isinstance(source, Chain):
        return read_chain(source, **options)
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{given[0]}= cannot change a Chain that is already read. Pass it to read_chain.")
    return source


def _earlier(prior: Surface | str | os.PathLike[str] | None, chain: Chain) -> EarlierSurface | None:
    if prior is None:
        return None
    if not isinstance(prior, Surface | str | os.PathLike):
        raise InputError(f"prior is a {type(prior).__name__}. Give a Surface, or the path of a saved one.")
    fitted = fitted_of(prior if isinstance(prior, Surface) else load(prior))
    then, now = fitted.timeline.as_of, chain.timeline.as_of
    age = 0.0 if then is None or now is None else float((now - then) / YEAR)
    return EarlierSurface(fitted.model, fitted.coverage.expiries, min(max(age, 0.0), OLDEST_PRIOR))


def _events(events: Iterable[Moment | float] | Moment | float | None, market: Market) -> tuple[Floats, Market]:
    """The events that some quote can price. The market gains a note on any others."""
    given = [] if events is None else list(events) if np.iterable(events) and not isinstance(events, str) else [events]
    years = np.unique([float(market.chain.timeline.years(event, "events")) for event in given])
    if not np.isfinite(years).all() or len(years) > MOST_EVENTS:
        raise InputError(f"events is {given!r:.80}. Give at most {MOST_EVENTS} dates or years.")
    is_priced = (years > 0) & (years <= market.observations.coverage.expiries[-1] + 1e-9)
    if not is_priced.all():
        labels = ", ".join(map(market.chain.timeline.label, years[~is_priced]))
        market = replace(
            market, notes=(*market.notes, f"Events are ignored if past or after the last expiry: {labels}.")
        )
    return years[is_priced], market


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
    events: dates or years of events such as earnings. Their sizes are implied.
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
        event_years, market = _events(events, imply_market(chain))
        fitted = fit_surface(
            Problem(market, event_years, _earlier(prior, chain), settings),
            method,
            arbitrage_free=method == "mtgp" or bool(arbitrage_free),
            calendar_order=not chain.on_futures if calendar_order is None else bool(calendar_order),
        )
    return Surface(fitted)
