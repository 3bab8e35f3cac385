"""Files and frames into a `Chain`."""

import os
from pathlib import Path
from typing import Unpack

import numpy as np

from volweave.api.surface import Surface, fit_of, load
from volweave.errors import InputError
from volweave.quotes.chain import Chain, RateCurve
from volweave.storage.surface_file import is_surface_file
from volweave.vendors.options import ReadOptions, shows_options
from volweave.vendors.reader import read


def with_borrowed_rate(options: ReadOptions) -> ReadOptions:
    """A surface given as `rate`, or its file, becomes its curve of zero rates."""
    rate = options.get("rate")
    if isinstance(rate, str | os.PathLike) and is_surface_file(Path(rate).expanduser()):
        rate = load(rate)
    if not isinstance(rate, Surface):
        return options
    surface = fit_of(rate).surface
    times, errors = surface.curves.times[1:], surface.carry_errors
    stds = 0 * times if errors is None else np.linalg.norm(errors.at(times)[1], axis=1) / times
    return {**options, "rate": RateCurve(times, -surface.curves.log_discount[1:] / times, stds)}


@shows_options
def read_chain(source: object, **options: Unpack[ReadOptions]) -> Chain:
    """Read one underlying's quotes at one time.

    `source` is a path, a list of paths, a pandas or Polars frame, an open file, or "-" for standard input.
    Pass options only where the file is silent; an error names any that is needed.
    """
    return read(source, with_borrowed_rate(options))


def as_chain(source: object, options: ReadOptions) -> Chain:
    if not isinstance(source, Chain):
        return read_chain(source, **options)
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{given[0]}= cannot change a Chain that is already read. Pass it to read_chain.")
    return source
