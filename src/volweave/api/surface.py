"""The public surface."""

import copy
import os
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from plotly.graph_objects import Figure
lazy from QuantLib import GeneralizedBlackScholesProcess

from volweave.api import books, draws, moving
from volweave.api.arguments import Sticky, numbers
from volweave.api.chains import Events
from volweave.api.queries import Expiry, Place, Queries
from volweave.api.shapes import GivenShape, shape_for
from volweave.arbitrage.verdict import ArbitrageCheck
from volweave.errors import needs_extra
from volweave.fitting.result import Fit
from volweave.numerics.arrays import Floats
from volweave.report.inferred import carry_table, dividend_table, event_table
from volweave.report.summary import Summary, headline
from volweave.report.tables import quote_table
from volweave.risk.report import Risk
from volweave.storage import surface_file
from volweave.storage.atomic import write_text
from volweave.vendors.book import BookOptions
from volweave.vendors.options import ReadOptions, shows_options


class Surface(Queries):
    """An implied-volatility surface, as `fit` and `load` return it. It never changes."""

    @property
    def underlying(self) -> str | None:
        return self._fit.diagnostics.underlying

    @property
    def as_of(self) -> pd.Timestamp | None:
        """The valuation time, on the venue's wall clock."""
        return None if self._data.timeline.as_of is None else pd.Timestamp(self._data.timeline.as_of)

    @property
    def spot(self) -> float:
        """The forward at time zero: the given spot, unless there was none or it was stale."""
        return self._data.spot

    @property
    def expiries(self) -> Floats:
        """The years to each expiry that was fitted."""
        return self._data.coverage.expiries.copy()

    @property
    def details(self) -> dict[str, Any]:
        """What the method learned, such as SABR's parameters, the transfer weights and the events' sizes."""
        return copy.deepcopy(self._fit.diagnostics.model)

    @property
    def carry(self) -> pd.DataFrame:
        """A row for each expiry: its forward, zero rate and borrow, with the standard deviations of the first two."""
        return carry_table(self._data)

    @property
    def dividends(self) -> pd.DataFrame:
        """A row for each cash dividend, declared or inferred, with the window of its ex-date."""
        return dividend_table(self._data)

    @property
    def events(self) -> pd.DataFrame:
        """A row for each event, declared or inferred. `move` is the standard deviation of its log return."""
        return event_table(self._data)

    @cached_property
    def _quotes(self) -> pd.DataFrame:
        return quote_table(self._fit)

    @property
    def quotes(self) -> pd.DataFrame:
        """One row per input quote, with `used`, `reason` and `fitted_vol`. Empty for a loaded surface."""
        return self._quotes.copy()

    @shows_options
    def update(
        self, quotes: object = None, *, events: Events = None, shape: GivenShape = None, **options: Unpack[ReadOptions]
    ) -> Surface:
        """The estimate of the market after new `quotes`, at a later `as_of` or from a new `spot`: any of the three.

        The forwards, rates, dividends and events are carried forward. The band grows with the time that has passed,
        and shrinks where quotes arrive. `quotes`, `events` and the options are as for `fit`. So is `shape`,
        which by default stays the one that this surface was fitted with.
        """
        return Surface(moving.updated(self._fit, quotes, events, shape_for(shape, self._fit), options))

    def mark(
        self, *, expiry: Expiry, vol: ArrayLike, strike: Place = None, log_moneyness: Place = None, delta: Place = None
    ) -> Surface:
        """A proved surface through these vols, and through any earlier marks. Other points move as `vol_cov` says.

        A `delta` is taken at the marked vol.
        """
        points = self._at(lambda *point: np.array(point), expiry, strike, log_moneyness, delta, numbers("vol", vol))
        k, years, vols = points.reshape(3, -1)
        deltas = None if delta is None else np.broadcast_to(numbers("delta", delta), points.shape[1:]).ravel()
        return Surface(moving.with_marks(self._fit, k, years, vols, deltas))

    def shift(self, *, spot: float = 0.0, vol: float = 0.0, days: float = 0.0, sticky: Sticky = "strike") -> Surface:
        """A proved what-if: `days` pass, then the spot moves by this share of itself, and `vol` is added everywhere.

        As the spot moves, the vol stays put at each strike or at each moneyness, or moves by a skew-stickiness ratio,
        for which those two are 1 and 0.
        """
        return Surface(moving.what_if(self._fit, spot, vol, days, sticky))

    def risk(self, book: object, *, sticky: Sticky = "strike", **options: Unpack[BookOptions]) -> Risk:
        """The value and Greeks of a book, by position and in total, and the standard deviation of that value.

        `book` is a frame or a file with `quantity`, and either option symbols or `strike`, `expiry` and `kind`.
        The options are `underlying`, `exercise`, `columns`, `date_order` and `decimal`, as for `fit`.
        """
        return books.risk(self._fit, book, sticky, options)

    def sample(self, count: int, *, seed: int = 0) -> list[Surface]:
        """Proved surfaces drawn from the posterior: their vols, forwards and rates all differ from this one's."""
        return [Surface(fit) for fit in draws.surfaces(self._fit, count, seed)]

    def simulate(self, times: Expiry, *, paths: int = 100_000, seed: int = 0) -> Floats:
        """The underlying under the local vol, with a row for each path and a column for each time.

        `times` are years, tenors or dates. The steps between them are its own, so any spacing reprices the surface.
        """
        return draws.paths(self._fit, self._years(times, "times", may_be_now=True), paths, seed)

    def summary(self) -> Summary:
        return Summary.of(self._fit)

    def check_arbitrage(self) -> ArbitrageCheck:
        """What was proved, over what range, and how far the projection moved the surface."""
        return self._fit.check

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, atomically. The quotes are not saved."""
        surface_file.save(self._fit, path)

    def to_quantlib(self, *, cap_wings: bool | None = None) -> GeneralizedBlackScholesProcess:
        """A process with our curves, Black vol and local vol. QuantLib's evaluation date is left alone.

        Local vol is ours, but for a ceiling beyond a tenth of a delta, which `cap_wings=False` lifts. `cap_wings=True`
        caps it much nearer, which suits QuantLib's own meshes and makes puts under 10 delta too cheap.
        """
        with needs_extra("quantlib"):
            from volweave.export.quantlib import to_process
        return to_process(self._data, cap_wings=cap_wings)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        with needs_extra("plot"):
            from volweave.report.page import surface_page
        write_text(path, surface_page(self._fit, self._fit.earlier))

    def _plot(self, name: str, *years: float) -> Figure:
        with needs_extra("plot"):
            from volweave.report import figures
        return getattr(figures, name)(self._fit, *years)

    def plot_smile(self, expiry: Expiry | None = None) -> Figure:
        """Quotes, fit, band and SABR source at one expiry, or with a menu of them all."""
        return self._plot("smiles", *([] if expiry is None else self._years(expiry).flat))

    def plot_residuals(self) -> Figure:
        return self._plot("residuals")

    def plot_surface(self) -> Figure:
        return self._plot("surface")

    def plot_term_structure(self) -> Figure:
        return self._plot("term_structure")

    def plot_density(self, expiry: Expiry | None = None) -> Figure:
        return self._plot("density", *([] if expiry is None else self._years(expiry).flat))

    def plot_local_vol(self) -> Figure:
        return self._plot("local_vol")

    def plot_uncertainty(self) -> Figure:
        return self._plot("uncertainty")

    def __reduce__(self) -> tuple[type[Surface], tuple[Fit]]:
        """Pickle the data, and not the compiled functions that queries have cached."""
        return Surface, (self._fit,)

    def __repr__(self) -> str:
        return f"<{headline(self._fit)}: {self._fit.diagnostics.method}, {len(self.expiries)} expiries>"


def load(path: str | os.PathLike[str]) -> Surface:
    """Read a saved surface, and prove it free of arbitrage again."""
    return Surface(surface_file.load(path))
