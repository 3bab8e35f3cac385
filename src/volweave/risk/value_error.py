"""The standard deviation of a book's value, to first order in the errors of the vols, forwards and rates.

As for one price, each vol's error is split into what the errors of its own ln F and ln D explain, and a rest. The
rests are correlated as the posterior says, at a bounded number of nodes, so the work is linear in the positions.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from volweave.fitting.result import Fit
from volweave.formulas.black import BLOCK, black
from volweave.market.curves import Curves
from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.normal import cdf
from volweave.quotes.book import Book
from volweave.risk.positions import log_moneyness
from volweave.surface.data import SurfaceData
from volweave.surface.greeks import Greeks
from volweave.surface.joint_error import log_years, position, strikes_at
from volweave.surface.prices import prices_at

MOST_NODES, MOST_TIMES = 1600, 70
RATE_BUMP = 1e-3
LEAST_VARIANCE = 1e-6  # of a vol's, that the carry leaves unexplained


class Nodes(NamedTuple):
    """Where the covariance is taken, and how each position's error is made of the errors there."""

    k: Floats
    years: Floats
    near: Ints  # [position, corner]
    weights: Floats


def _between(x: Floats, grid: Floats) -> tuple[Ints, Floats]:
    """The two neighbours of each x, and their weights."""
    place = np.interp(x, grid, np.arange(len(grid)))
    return np.column_stack([np.floor(place), np.ceil(place)]).astype(np.intp), np.c_[1 - place % 1, place % 1]


def _grid_times(expiries: Floats, first: float, last: float) -> Floats:
    """The fitted expiries, where errors are pinned, and as many even steps between them as there is room for."""
    anchors = np.log(np.union1d(expiries.clip(first, last), (first, last)))
    gaps = len(anchors) - 1
    count = gaps * (MOST_TIMES // gaps) or MOST_TIMES
    return np.exp(np.interp(np.linspace(0, gaps, count + 1), np.arange(len(anchors)), anchors))


def _nodes(fit: Fit, k: Floats, years: Floats) -> Nodes:
    """The positions' own points, if they are few. Otherwise a grid, whose lines follow where the positions lie."""
    points, slot = np.unique(years + 1j * k, return_inverse=True)  # complex numbers sort faster than pairs
    if len(points) <= MOST_NODES:
        return Nodes(points.imag.copy(), points.real.copy(), slot[:, None], np.ones((len(k), 1)))
    times, u = np.unique(years), position(fit.band, k, years)
    if len(times) > MOST_TIMES:
        times = _grid_times(fit.band.expiries, times[0], times[-1])
    shares = np.linspace(0, 1, MOST_NODES // len(times))
    across = np.unique(0.7 * np.quantile(u, shares) + 0.3 * (u.min() + shares * np.ptp(u)))
    (row, by_row), (column, by_column) = _between(log_years(years), log_years(times)), _between(u, across)
    near, weights = row[:, :, None] * len(across) + column[:, None], by_row[:, :, None] * by_column[:, None]
    grid = strikes_at(fit.band, across, times)
    return Nodes(grid.ravel(), times.repeat(len(across)), near.reshape(-1, 4), weights.reshape(-1, 4))


def _rests(fit: Fit, k: Floats, years: Floats) -> tuple[Floats, Floats]:
    """Scaled to unit variance: their covariance given the carry, and their loadings on the carry's factors."""
    covariance, errors = fit.covariance(k, years), fit.surface.carry_errors
    loadings = np.empty((len(k), 0))
    if errors is not None:
        shared, own = fit.on_carry(k, years), np.stack(errors.at(years), axis=2)
        least = LEAST_VARIANCE * covariance.diagonal()
        covariance = covariance - shared @ shared.T
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), least))
        loadings = np.pad(shared, ((0, 0), (0, own.shape[1] - shared.shape[1])))
        loadings -= (own @ (np.linalg.pinv(own, rcond=1e-4) @ loadings[:, :, None]))[:, :, 0]
    std = np.sqrt(covariance.diagonal() + np.vecdot(loadings, loadings))
    return covariance / np.outer(std, std), loadings / std[:, None]


def _tilted(curves: Curves, name: str, rate: float) -> Curves:
    return replace(curves, **{name: getattr(curves, name) + rate * curves.times})


def _by_carry(surface: SurfaceData, book: Book, k: Floats) -> Floats:
    """Of each price at a fixed vol: by ln F and ln D at its expiry, and by ln F at time zero.

    Early exercise moves a part of the first to the last, and the lattice tells how much.
    """
    curves, out = surface.curves, np.zeros((3, len(k)))
    for rows, is_american in book.blocks():
        here, years, sign = k[rows], book.years[rows], book.sign[rows]
        s, unit = np.sqrt(surface.variance(here, years)), curves.discounted_forward(years)
        if not is_american:
            out[:2, rows] = unit * sign * cdf(sign * (s / 2 - here / s)), unit * black(here, s, sign)
            continue
        bump = RATE_BUMP * years
        moves = (
            (curves, here),
            (_tilted(curves, "log_forward", RATE_BUMP), here - bump),
            (_tilted(curves, "log_discount", RATE_BUMP), here),
            (replace(curves, log_forward=curves.log_forward + RATE_BUMP), here - RATE_BUMP),
        )
        price, *moved = (prices_at(*move, years, s, sign, is_american=True) for move in moves)
        by_forward, by_discount, by_level = (np.array(moved) - price) / [bump, bump, np.full(len(s), RATE_BUMP)]
        out[:, rows] = by_forward, by_discount, by_level - by_forward
    return out


def _rest_variance(fit: Fit, k: Floats, years: Floats, exposures: Floats) -> tuple[float, Floats]:
    """The variance given the carry, and the loadings on the carry's factors. `exposures` are in money."""
    nodes = _nodes(fit, k, years)
    near, weights = nodes.near, nodes.weights
    covariance, loadings = _rests(fit, nodes.k, nodes.years)
    # A blend of nodes is smoother than the error between them, so it is scaled back to unit variance.
    correlation = (covariance + loadings @ loadings.T)[near[:, :, None], near[:, None]]
    scale = exposures / np.sqrt(np.einsum("pa,pab,pb->p", weights, correlation, weights))
    gathered = np.bincount(near.ravel(), (scale[:, None] * weights).ravel(), len(nodes.k))
    return max(float(gathered @ covariance @ gathered), 0.0), gathered @ loadings


def value_std(fit: Fit, book: Book, unit: Greeks) -> float:
    """A surface that keeps no errors of its carry gives that of the vols alone."""
    surface, years, band = fit.surface, book.years, fit.price_band
    k = log_moneyness(surface, book.strike, years)
    by_log_vol = book.quantity * unit.vega * surface.vol(k, years)
    variance, loadings = _rest_variance(fit, k, years, by_log_vol * (band.rest if band else surface.band)(k, years))
    if band is None:
        return float(np.sqrt(variance))
    by_forward, by_discount, by_spot = book.quantity * _by_carry(surface, book, k)
    with_forward, with_discount = by_log_vol * band.slopes(k, years)
    times, slot = np.unique(years, return_inverse=True)
    forward, discount = np.bincount(slot, by_forward + with_forward), np.bincount(slot, by_discount + with_discount)
    loadings += by_spot.sum() * band.errors.at(np.zeros(1))[0][0]
    for start in range(0, len(times), BLOCK):
        some = slice(start, start + BLOCK)
        of_forward, of_discount = band.errors.at(times[some])
        loadings += forward[some] @ of_forward + discount[some] @ of_discount
    exposures, forwards = np.bincount(slot, by_forward).astype(float), surface.curves.forward(times)
    unshared = band.errors.unshared_variance_of_sum(times, surface.dividends, forwards, exposures)
    return float(np.sqrt(variance + loadings @ loadings + unshared))
