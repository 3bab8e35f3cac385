"""The model before any quote: its sources, and the Gaussian field by which the market departs from them.

    ln vol = level + weights @ (sources - level) + design(k, τ) @ c(τ)

The design has B-splines in u, and then a column for each way in which a source may be wrong as a whole.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from volweave.gp.kernels import Brownian, Constant, Matern, White
from volweave.gp.separable import Coordinates, Term
from volweave.models.mtgp.earlier_source import EarlierSource
from volweave.models.mtgp.sabr_source import SMILE_PARAMETERS, SabrSource
from volweave.models.mtgp.shape_prior import Relatedness, ShapePrior, SmileTerm
from volweave.models.mtgp.typical import Departures
from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.bsplines import Basis
from volweave.numerics.memo import remembered
from volweave.surface.joint_error import CENTRES, LOCAL_IN_TIME, log_years

SPACING, FINE_SPACING = 0.11, 0.075  # of the knots in u; the finer is for quotes with no spread
LEAN_KNOTS = np.array([0.0, 0.15, 0.3, 0.5])  # in |u|
LEAST_REACH, MOST_REACH = 1.2, 3.0  # in u; the least is about six total vols


class Points(NamedTuple):
    level: Floats  # ln of SABR's at-the-money vol
    sources: Floats  # a row of ln vol for each, less the level
    design: Floats


class Scaling(NamedTuple):
    """How the variance of a term follows the hyperparameters. But for `own_std`, each field is a power."""

    own_std: float = 0.0  # of the logarithm of its own scale, if it has one
    common: int = 1  # of the scale that the terms share
    misfit: int = 0  # of the variance that SABR alone would leave unexplained
    unexplained: float = 0  # of the share of that which all the sources together leave
    source: int = 0  # if not zero, the variance goes with the square of this source's weight


def smile_basis(u: Floats, *, is_exact: bool) -> Basis:
    step = FINE_SPACING if is_exact else SPACING
    below, above = np.ceil(np.clip([0.1 - u.min(), 0.1 + u.max()], LEAST_REACH, MOST_REACH) / step)
    return Basis(step * np.arange(-below, above + 1))


def _independent(*stds: float) -> Floats:
    return np.diag(np.square(stds))


@dataclass(frozen=True, eq=False)
class Field:
    """SABR is always the first source, as it also gives the coordinates."""

    shape: ShapePrior
    sabr: SabrSource
    earlier: EarlierSource | None
    basis: Basis
    carry_factors: int  # directions of the carry's error that move the quotes' vols, though not the true ones
    has_lean: bool  # whether some quotes are in the money, where mids lean together

    @property
    def relatedness(self) -> dict[str, Relatedness]:
        """Of each source, by name."""
        return {"sabr": self.shape.sabr_relatedness} | ({"prior": self.earlier.relatedness} if self.earlier else {})

    @property
    def continues(self) -> bool:
        """Whether it has an earlier surface of the same name."""
        return self.earlier is not None and self.earlier.reversion is not None

    @cached_property
    def departures(self) -> Departures | None:
        return Departures(self.shape.typical, self.shape.embedding, self.sabr) if self.shape.typical else None

    @cached_property
    def columns(self) -> dict[str, slice]:
        widths = {"smile": self.basis.size, "added_variance": 1, "wings": 3, "clock": len(self.sabr.clock_weights)}
        if self.shape.typical:
            widths["embedding"] = len(self.shape.typical.modes)
        if self.earlier:
            widths |= {"modes": self.earlier.error.modes.shape[2], "local": len(CENTRES)}
        widths |= {"carry": self.carry_factors, "lean": len(LEAN_KNOTS) * self.has_lean}
        ends = accumulate(widths.values())
        return {name: slice(end - width, end) for (name, width), end in zip(widths.items(), ends, strict=True)}

    @remembered
    def coordinates(self, years: Floats) -> Coordinates:
        log_time = self.sabr.log_time(years)
        fading = np.exp(self.shape.detail_fading * (np.log(self.shape.reference_time) - log_time))
        timing = self.sabr.parts.timing_std(self.sabr.clock_weights, years) / 2  # as vol goes with its root
        return {
            "years": years,
            "log_time": log_time,
            "log_years": log_years(years),
            "clock": self.sabr.clock(years),
            "fading": fading,
            "timing": timing,
        }

    def points(self, k: Floats, times: Floats, slot: Ints, exposures: Floats | float = 0.0) -> Points:
        """At each `k` and `times[slot]`. Only quotes have `exposures`: to the carry, and then to the lean."""
        at, columns = self.sabr.at(k, times, slot), self.columns
        width = max(span.stop for span in columns.values())
        design = self.basis.design(at.u.clip(self.basis.knots[0], self.basis.knots[-1]), width - self.basis.size)
        wing = np.square(np.square(np.tanh(at.u)))
        design[:, columns["added_variance"]] = at.by_variance[:, None]
        design[:, columns["wings"]] = np.column_stack([wing * (at.u < 0), wing * (at.u > 0), at.typical_wings])
        design[:, columns["clock"]] = at.by_parameters[:, SMILE_PARAMETERS:]
        design[:, columns["carry"].start :] = exposures
        sources = [at.log_vol]
        if self.departures:
            mean, design[:, columns["embedding"]] = self.departures.at(at.u, times, slot)
            sources = [at.log_vol + mean]
        if self.earlier:
            sources.append(self.earlier.log_vol(k, times[slot]))
            # Its error was inflated once already, and the posterior's will be.
            for name, loadings in self.earlier.error.loadings(k, times[slot])._asdict().items():
                design[:, columns[name]] = loadings / self.shape.band.inflation
        return Points(at.log_level, np.array(sources) - at.log_level, design)

    def _across(self, term: SmileTerm) -> Floats:
        """Coefficients whose spline follows a Matérn 5/2 process in u that grows in the wings."""
        u = self.basis.abscissae
        amplitude = term.std * (1 + term.wing_growth * u * u)
        return np.outer(amplitude, amplitude) * Matern(2.5, term.length)(u, u)

    @cached_property
    def terms(self) -> dict[str, tuple[Term, Scaling]]:
        """At their typical sizes, which each chain's quotes then revise."""
        shape, columns, parts = self.shape, self.columns, self.sabr.parts
        smile, wing_stds = columns["smile"], (shape.wing_std, shape.wing_std, shape.typical_wings_std)
        known = int(self.continues)  # the same name has shown what SABR cannot, down to each expiry's quirks
        terms = {
            "misfit": (
                Term(smile, self._across(shape.misfit), Matern(2.5, shape.misfit.time_length), "log_time"),
                Scaling(shape.misfit.scale_std, misfit=1, unexplained=1),
            ),
            "detail": (
                Term(smile, self._across(shape.detail), Matern(1.5, shape.detail.time_length), "log_time", "fading"),
                Scaling(shape.detail.scale_std, unexplained=1),
            ),
            "expiry": (
                Term(smile, self._across(shape.expiry), White(), "years"),
                Scaling(shape.expiry.scale_std, unexplained=known),
            ),
            "events": (
                Term(columns["added_variance"], _independent(shape.roughness), Brownian(), "clock"),
                Scaling(shape.roughness_scale_std, unexplained=1),
            ),
            "wings": (
                Term(columns["wings"], _independent(*wing_stds), Constant(), "years"),
                Scaling(common=0, unexplained=max(known, 0.5)),
            ),
        }
        if clock_stds := [shape.closed_day_std] * parts.has_closed_days + parts.event_stds.tolist():
            terms["clock"] = (
                Term(columns["clock"], _independent(*clock_stds), Constant(), "years"),
                Scaling(common=0, unexplained=known),
            )
        if not all(event.is_declared for event in parts.events):
            kernel = Matern(1.5, shape.events.timing_length)
            terms["timing"] = (
                Term(columns["added_variance"], np.eye(1), kernel, "years", "timing"),
                Scaling(common=0, unexplained=1),
            )
        if self.departures:
            terms = {name: (term.scaled(self.departures.variance(name)), how) for name, (term, how) in terms.items()}
            embedding = Term(columns["embedding"], np.eye(len(self.departures.typical.modes)), Constant(), "years")
            terms["embedding"] = embedding, Scaling(misfit=1, unexplained=1)
        if self.carry_factors:
            carry = Term(columns["carry"], np.eye(self.carry_factors), Constant(), "years")
            terms["carry"] = carry, Scaling(shape.carry_scale_std, common=0)
        if self.has_lean:
            across = Matern(1.5, shape.noise.lean_length)(LEAN_KNOTS, LEAN_KNOTS)
            in_time = Matern(1.5, shape.noise.lean_time_length)
            terms["lean"] = Term(columns["lean"], shape.noise.lean**2 * across, in_time, "log_time"), Scaling(common=0)
            terms["own_lean"] = (
                Term(columns["lean"], shape.noise.own_lean**2 * across, White(), "years"),
                Scaling(0.4, common=0),
            )
        if self.earlier:
            modes = Term(columns["modes"], np.eye(self.earlier.error.modes.shape[2]), Constant(), "years")
            local = Term(columns["local"], np.eye(len(CENTRES)), LOCAL_IN_TIME, "log_years")
            terms["move"] = modes, Scaling(shape.move.scale_std, source=1)
            terms["drift"] = local, Scaling(shape.move.scale_std, source=1)
        return terms
