"""Quotes in, surface out."""

import os
from typing import Unpack

from volweave.api.chains import Events, fit_chain
from volweave.api.queries import fit_of
from volweave.api.reading import as_chain
from volweave.api.shapes import GivenShape, shape_for
from volweave.api.surface import Surface, load
from volweave.errors import InputError
from volweave.fitting.result import Fit
from volweave.models.methods import Method
from volweave.models.paper.settings import PaperSettings
from volweave.moving.earlier import continues
from volweave.vendors.options import ReadOptions, shows_options


def _earlier(prior: Surface | str | os.PathLike[str] | None) -> Fit | None:
    if prior is None:
        return None
    if not isinstance(prior, Surface | str | os.PathLike):
        raise InputError(f"prior is a {type(prior).__name__}. Give a Surface, or the path of a saved one.")
    return fit_of(prior if isinstance(prior, Surface) else load(prior))


@shows_options
def fit(
    source: object,
    *,
    method: Method = "mtgp",
    prior: Surface | str | os.PathLike[str] | None = None,
    shape: GivenShape = None,
    events: Events = None,
    arbitrage_free: bool | None = None,
    calendar_order: bool | None = None,
    settings: PaperSettings | None = None,
    **options: Unpack[ReadOptions],
) -> Surface:
    """Fit a surface to a path, a list of paths, a frame or a `Chain`.

    method: "mtgp", or for comparison "paper", "sabr", "gp", "ssvi", "spline" or "nn".
    prior: an earlier surface of this name, as for `Surface.update`, or a related name's, which lends its rate and
        the shape of its smiles. The quotes decide how far it is trusted.
    shape: a prior from `learn`, or the path of a saved one. By default it is that of `prior`, if that is of the same
        name, or else the one that comes with volweave.
    events: dates or years of events such as earnings. Their sizes are implied. By default they are inferred;
        an empty list says that there are none.
    arbitrage_free: project on a proved spline. On for "mtgp", and by default off for the others.
    calendar_order: whether total variance must rise with expiry. By default it must, except on futures.
    settings: for "paper", "sabr" and "nn".
    options: those of `read_chain`.
    """
    for name, value, methods in (
        ("prior", prior, ["mtgp"]),
        ("shape", shape, ["mtgp"]),
        ("events", events, ["mtgp"]),
        ("settings", settings, ["paper", "sabr", "nn"]),
    ):
        if value is not None and method not in methods:
            raise InputError(f"{name}= does not apply to method={method!r}. Drop it, or use one of {methods}.")
    if method == "mtgp" and arbitrage_free is False:
        raise InputError("The default method is always free of arbitrage. Drop arbitrage_free=False.")
    earlier = _earlier(prior)
    chain = as_chain(source, options, earlier)
    own = earlier if earlier and continues(earlier, chain) else None
    fitted = fit_chain(
        chain, earlier, events, shape_for(shape, own), method=method,
        arbitrage_free=method == "mtgp" or bool(arbitrage_free), calendar_order=calendar_order, settings=settings,
    )  # fmt: skip
    return Surface(fitted)
