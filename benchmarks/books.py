"""Timings of Greeks, paths and books."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import volweave as vw
from benchmarks import peers
from benchmarks.timing import Row, megabytes, side_by_side

PATHS, PEER_PATHS = 100_000, 2_000
POSITIONS = 100_000


def greeks(file: Path) -> Iterator[Row]:
    """Every quote of the chain, taken as American. QuantLib's engine has a yield in place of cash dividends."""
    surface = vw.fit(file)
    quotes = surface.quotes[surface.quotes.vol.notna() & (surface.quotes.expiry > 2 / 365)]
    ours = partial(surface.greeks, strike=quotes.strike, expiry=quotes.expiry, kind=quotes.kind, exercise="american")
    theirs = partial(peers.quantlib_american_greeks, quotes, surface.spot)
    yield side_by_side(f"{len(quotes):,} American prices with Greeks", ours, "QuantLib QdFp, fast, bumped", theirs)


def paths(file: Path) -> Iterator[Row]:
    """QuantLib's time is proportional to its paths, so it is given fewer. It needs daily steps for any dates."""
    surface = vw.fit(file)
    theirs = partial(peers.quantlib_paths, surface.to_quantlib(), 365, PEER_PATHS)
    for name, times in (("daily", np.arange(1, 366) / 365), ("quarterly", np.arange(1, 5) / 4)):
        ours = partial(surface.simulate, times, paths=PATHS)
        row = side_by_side(f"{PATHS:,} paths of a year, {name}", ours, "QuantLib's paths, daily steps", theirs)
        yield row._replace(theirs=row.theirs * PATHS / PEER_PATHS)


def _book(surface: vw.Surface, size: int) -> pd.DataFrame:
    """Half is American, and no two positions share a strike or an expiry."""
    random = np.random.default_rng(0)
    expiry = random.uniform(0.01, surface.expiries[-1], size)
    terms = {
        "strike": surface.strike(delta=random.uniform(0.02, 0.98, size), expiry=expiry),
        "kind": random.choice(["call", "put"], size),
        "exercise": random.choice(["european", "american"], size),
    }
    return pd.DataFrame({"expiry": expiry, **terms, "quantity": random.integers(-100, 101, size)})


def risk(file: Path) -> Iterator[Row]:
    surface = vw.fit(file)
    large, small = (partial(surface.risk, _book(surface, size)) for size in (POSITIONS, POSITIONS // 10))
    work, against = f"The risk of {POSITIONS:,} positions", "A tenth as many"
    yield side_by_side(work, large, against, small)
    yield Row(work, megabytes(large), against, megabytes(small), "MB")
