"""Files and frames into a `Chain`."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack, cast

import numpy as np

from volweave.api.defaults import known_options, lent_by, needed_to_read
from volweave.api.queries import Queries, fit_of
from volweave.errors import InputError
from volweave.fitting.result import Fit
from volweave.moving.earlier import continues
from volweave.quotes.chain import Chain
from volweave.storage import surface_file
from volweave.vendors.options import ReadOptions, shows_options
from volweave.vendors.reader import assemble, gather, read


def with_borrowed_rate(options: ReadOptions) -> ReadOptions:
    """A surface given as `rate`, or its file, becomes its curve of zero rates."""
    rate = options.get("rate")
    if isinstance(rate, str | os.PathLike) and surface_file.is_surface_file(Path(rate).expanduser()):
        surface = surface_file.load(rate).surface
    elif isinstance(rate, Queries):
        surface = fit_of(rate).surface
    else:
        return options
    times, errors = surface.curves.times[1:], surface.carry_errors
    stds = 0.0 if errors is None else np.linalg.norm(errors.at(times)[1], axis=1) / times
    return {**options, "rate": surface.curves.zero_rates(stds)}


@shows_options
def read_chain(source: object, **options: Unpack[ReadOptions]) -> Chain:
    """Read one underlying's quotes at one time.

    `source` is a path, a list of paths, a pandas or Polars frame, an open file, or "-" for standard input.
    Pass options only where the file is silent; an error names any that is needed.
    """
    return read(source, with_borrowed_rate(options))


def _read_after(source: object, options: ReadOptions, earlier: Fit, *, is_same_name: bool) -> Chain:
    """Where quotes of the same name are silent, the earlier surface speaks for them."""
    given = cast(ReadOptions, {name: value for name, value in with_borrowed_rate(options).items() if value is not None})
    if is_same_name:
        given = needed_to_read(earlier) | given
    records, curve_tables = gather(source, given, earlier.diagnostics.underlying if is_same_name else None)
    if (known := known_options(earlier, records, given)) is None:
        return assemble(records, given, curve_tables)
    chain = assemble(records, known | given, curve_tables, partial(lent_by, earlier.surface))
    if not (is_same_name or continues(earlier, chain)):
        return assemble(records, given, curve_tables)
    if "as_of" not in known:
        return chain
    return replace(chain, notes=(*chain.notes, "The quotes state no time, so they are taken at the earlier surface's."))


def as_chain(source: object, options: ReadOptions, earlier: Fit | None = None, *, is_same_name: bool = False) -> Chain:
    """With `is_same_name`, the user has said that the quotes continue the earlier fit."""
    if isinstance(source, Chain):
        if given := [name for name, value in options.items() if value is not None]:
            raise InputError(f"{given[0]}= cannot change a Chain that is already read. Pass it to read_chain.")
        return source
    if earlier is None:
        return read_chain(source, **options)
    return _read_after(source, options, earlier, is_same_name=is_same_name)
