"""What the projection aims at: a model's mean on the spline's knots and nodes, and the cost of leaving it."""

from dataclasses import dataclass

import numpy as np

from volweave.arbitrage.wings import continue_wings
from volweave.market.clock import Clock
from volweave.market.observations import Coverage, Observations
from volweave.numerics.arrays import Floats, Pointwise, runs
from volweave.numerics.banded import rows_at, stack
from volweave.numerics.bsplines import Basis
from volweave.numerics.interior_point import Cost
from volweave.surface.band import Band
from volweave.surface.total_variance import on_grid

KNOT_STEP, FINE_KNOT_STEP = 0.18, 0.1  # in asinh(k / core); the finer is for quotes with no spread
FEW_EXPIRIES = 3  # for so few, finer knots again cost little
LARGEST_SPAN = 200  # of total vols that the knots resolve; more would drown w'' in rounding
NODE_TOLERANCE = 0.3  # of the band, by which the model may bend away from the chord between two nodes
CORRELATION_LENGTH = 0.4  # of posterior errors, in total vols
TICK_DEPTH, TICK_STD = 2.7, 0.05  # past this many total vols, prices are mostly tick size and the mean is less sure
# The search's barrier pushes the density up wherever conditions crowd, as they do near the money of a long expiry. So
# a smile's curvature is held at least this tightly, times the knots' spacing in correlation lengths.
CURVATURE_STD = 0.15
MOST_SPLITS = 12
LARGEST_SWING = 1.05  # of a vol between two expiries, beyond both of theirs
TAIL = 2.0  # the last node's clock reading, over the last expiry's
SPREAD_MARGIN, SPREAD_GIVE, SPREAD_REACH = 0.1, 0.02, 15.0  # the first two in half-spreads, the last in gives


@dataclass(frozen=True, eq=False)
class Target:
    basis: Basis
    times: Floats
    theta: Floats
    variances: Floats  # at the basis's abscissae
    coefficients: Floats


def _knots(total_vols: Floats, coverage: Coverage, is_exact: bool) -> Floats:
    widest, fine = total_vols.max(), FINE_KNOT_STEP / (1 + (len(total_vols) <= FEW_EXPIRIES))
    core, step = max(2 * total_vols.min(), widest / LARGEST_SPAN), fine if is_exact else KNOT_STEP
    sides = []
    for side, farthest in ((-1, coverage.lowest), (1, coverage.highest)):
        quoted = max((side * farthest).max(), 2.5 * widest)
        busy, end = np.arcsinh(np.array([quoted, max(1.5 * quoted, 10 * widest)]) / core)
        inner = np.arange(step, busy + step, step)
        sides.append(side * core * np.sinh(np.r_[inner, np.arange(inner[-1] + 0.3, end + 0.3, 0.3)]))
    return np.r_[sides[0][::-1], 0, sides[1]]


def _node_times(variance: Pointwise, band: Band, clock: Clock) -> Floats:
    """The expiries, and further nodes wherever the mean bends in time by more than the band can hide."""
    expiries = band.expiries
    if len(expiries) == 1:
        return expiries
    k = np.outer(band.total_vols[:-1] + band.total_vols[1:], np.linspace(-1.25, 0.75, 9))
    middle = np.interp((clock(expiries[:-1]) + clock(expiries[1:])) / 2, clock.readings, clock.times)
    times = np.r_[expiries[:-1], middle, expiries[1:]]
    before, centre, after = np.split(on_grid(variance, np.tile(k, (3, 1)), times), 3)
    std = on_grid(band, k, middle)
    bend = (np.abs(np.log((before + after) / (2 * centre))) / (2 * NODE_TOLERANCE * std)).mean(axis=1)
    splits = np.clip(np.ceil(np.sqrt(bend)), 1, MOST_SPLITS).astype(int)
    gap, part = runs(splits)
    readings = np.interp(gap + part / splits[gap], np.arange(len(expiries)), clock(expiries))
    return np.append(np.where(part == 0, expiries[gap], np.interp(readings, clock.readings, clock.times)), expiries[-1])


def _between_expiries(variances: Floats, times: Floats, expiries: Floats, clock: Clock, calendar_order: bool) -> Floats:
    """However the mean swings, a node between two expiries keeps near their vols on the clock, and in their order."""
    after, readings = np.searchsorted(expiries, times), clock(times)[:, None]
    around = np.searchsorted(times, expiries)[np.array([after - 1, after])]
    lowest, highest = np.sort((variances / readings)[around], axis=0) * readings
    held = variances.clip(lowest / LARGEST_SWING**2, highest * LARGEST_SWING**2)
    held = held.clip(*np.sort(variances[around], axis=0)) if calendar_order else held
    return np.where((expiries[after] != times)[:, None], held, variances)


def build_target(
    variance: Pointwise, band: Band, clock: Clock, coverage: Coverage, *, is_exact: bool, calendar_order: bool
) -> Target:
    basis, times = Basis(_knots(band.total_vols, coverage, is_exact)), _node_times(variance, band, clock)
    k = np.tile(basis.abscissae, (len(times) + 1, 1))
    # The last node repeats the last smile in units of its total vol, and is free to be smoother.
    k[-1] /= np.sqrt(TAIL)
    variances = on_grid(variance, k, np.append(times, times[-1]))
    # At a high total variance that would break Lee's bound, so it gives way to flat forward variance.
    last = band.total_vols[-1] ** 2
    variances[-1] = (TAIL * variances[-1] + last * (variances[-2] + (TAIL - 1) * last)) / (1 + last)
    variances[:-1] = _between_expiries(variances[:-1], times, band.expiries, clock, calendar_order)
    times = np.append(times, np.interp(TAIL * clock(times[-1:]), clock.readings, clock.times))

    continue_wings(basis.abscissae, variances, *coverage.at(times), calendar_order=calendar_order)
    theta = variances[:, np.abs(basis.abscissae).argmin()]
    return Target(basis, times, theta, variances, basis.interpolate(variances))


def build_cost(target: Target, band: Pointwise, quotes: Observations) -> Cost:
    """Departures from the mean, and their curvature, in standard deviations; and departures from the spreads."""
    basis, w, k = target.basis, target.variances, target.basis.abscissae
    nodes = np.arange(len(w))[:, None]
    std = on_grid(band, k, target.times).clip(2e-5, 0.3)
    std += TICK_STD * np.clip(np.abs(k) / np.sqrt(w) - TICK_DEPTH, 0, 1) ** 2 * quotes.half_spread.any()
    length = CORRELATION_LENGTH * np.sqrt(w)
    scale = np.sqrt(np.gradient(k) / (length + 0.15 * np.abs(k))) / (2 * std)
    place = np.arange(len(k))
    first = np.minimum(place, len(k) - 4)
    levels = rows_at(nodes, first, (scale / w)[:, :, None] * np.eye(4)[place - first])

    inner, left, right = place[1:-1], np.diff(k)[:-1], np.diff(k)[1:]
    first, second = np.minimum(inner - 1, len(k) - 4), np.zeros((len(inner), 4))
    stencil = np.column_stack([1 / left, -1 / left - 1 / right, 1 / right]) * (2 / (left + right))[:, None]
    np.put_along_axis(second, (inner - 1 - first)[:, None] + np.arange(3), stencil, axis=1)
    stiffening = np.maximum(std / (CURVATURE_STD * np.gradient(k) / length), 1)
    weights = (scale * stiffening * length**2)[:, inner, None] * second / w[:, first[:, None] + np.arange(4)]
    mean_rows = stack(levels, rows_at(nodes, first, weights))
    aim = mean_rows(target.coefficients)

    # A bound at an expiry with no two-sided quote falls between nodes.
    quotes = quotes.take(~(quotes.low >= quotes.high) & np.isfinite(np.fmax(quotes.low, quotes.high)))
    quotes = quotes.take(np.isin(quotes.expiry, target.times))
    level = np.where(np.isnan(quotes.vol), np.fmax(quotes.low, quotes.high), quotes.vol)
    half = np.nan_to_num((quotes.high - quotes.low) / 2, nan=0) + 0.03 * level * np.isnan(quotes.high - quotes.low)
    give = 2 * level * quotes.expiry * SPREAD_GIVE * np.maximum(half, 2e-5 * level)
    low = np.nan_to_num((quotes.low + SPREAD_MARGIN * half) ** 2 * quotes.expiry / give, nan=-np.inf)
    high = np.nan_to_num((quotes.high - SPREAD_MARGIN * half) ** 2 * quotes.expiry / give, nan=np.inf)
    first, weights = basis.local(quotes.k)
    spreads = rows_at(np.searchsorted(target.times, quotes.expiry), first, weights / give[:, None])
    reach = np.append(np.full(len(aim), np.inf), np.full(len(low), SPREAD_REACH))
    return Cost(stack(mean_rows, spreads), np.append(aim, low), np.append(aim, high), reach)
