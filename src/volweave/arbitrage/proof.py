"""A proof that a spline has no static arbitrage at any strike and any expiry.

Calendar: B-splines are not negative, so w rises with time if the coefficients and both outward slopes do.

Butterfly: 4 w² g = (2w - k w')² - w'² (w + w²/4) + 2 w² w'' is a polynomial on each cell in k and time, and a
polynomial is at least its smallest Bernstein coefficient. The wings, and the time after the last node, are mapped
on [0, 1] by x = y / (1 - y), with denominators cleared. Before the first node, w is scaled by some λ in (0, 1]; g is
concave in λ and a square at zero, so the first node's proof covers it.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from math import comb

import numpy as np

from volweave.numerics.arrays import Bools, Floats
from volweave.numerics.compiled import compiled
from volweave.surface.spline import VarianceSpline

MARGIN = 1e-4  # g is proved above this, which must dwarf the rounding of its own computation
STEEPEST_WING = 2.0  # Lee's bound
SUBDIVISIONS = 6
MOST_BOXES = 20_000
BLOCK = 1200  # boxes at a time, so that their products stay in the cache


@dataclass(frozen=True, eq=False)
class Proof:
    butterfly_failures: Bools  # [interval after each node, cell]
    wings_are_bounded: bool
    is_positive: bool
    calendar_is_ordered: bool

    @property
    def butterfly_is_clean(self) -> bool:
        return self.is_positive and self.wings_are_bounded and not self.butterfly_failures.any()


@compiled
def _convolve(a: Floats, b: Floats, out: Floats) -> None:
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            for m in range(b.shape[0]):
                for n in range(b.shape[1]):
                    left, right, total = a[i, j], b[m, n], out[i + m, j + n]
                    for box in range(len(total)):
                        total[box] += left[box] * right[box]


def _times(a: Floats, b: Floats) -> Floats:
    """Polynomials are [power of y, power of s, box], in the basis y^i (1-y)^(m-i) s^j (1-s)^(n-j)."""
    out = np.zeros((len(a) + len(b) - 1, a.shape[1] + b.shape[1] - 1, a.shape[2]))
    _convolve(np.ascontiguousarray(a), np.ascontiguousarray(b), out)
    return out


@cache
def _halves(degree: int) -> Floats:
    """De Casteljau's matrices for the left and right halves."""
    left = np.array([[comb(i, j) / 2**i for j in range(degree + 1)] for i in range(degree + 1)])
    return np.array([left, left[::-1, ::-1]])


def _factors(spline: VarianceSpline) -> Floats:
    """w, w', w'', k w' and 1 on every box."""
    basis, cells = spline.basis, spline.basis.cells(spline.coefficients)
    c0, c1, c2, c3 = np.moveaxis(cells, 2, 0)
    origin, zero = basis.origins, np.zeros(c0.shape)
    k_slope = (origin * c1, c1 + 2 * origin * c2, 2 * c2 + 3 * origin * c3, 3 * c3)
    powers = np.array(
        [(c0, c1, c2, c3), (c1, 2 * c2, 3 * c3, zero), (2 * c2, 6 * c3, zero, zero), k_slope, (zero + 1, *[zero] * 3)]
    )
    widths = np.r_[basis.knots[0], np.diff(basis.knots), basis.knots[-1]]
    powers *= widths ** np.arange(4)[:, None, None]
    # In a finite cell x = y, so that 1 = y + (1 - y) raises the degree; in a wing the powers are the basis already.
    raised = np.einsum(
        "ip,qpnc->qinc", [[comb(3 - p, i - p) if i >= p else 0 for p in range(4)] for i in range(4)], powers
    )
    raised[..., [0, -1]] = powers[..., [0, -1]]
    added = np.zeros(raised[:, :, :1].shape)
    added[0] = raised[4, :, :1] * spline.coefficients[-1].min()
    following = np.concatenate([raised[:, :, 1:], added], axis=2)
    return np.stack([raised, following], axis=2).reshape(5, 4, 2, -1)


def _condition(w: Floats, slope: Floats, bend: Floats, k_slope: Floats, one: Floats) -> Floats:
    """4 w² (g - MARGIN) on some boxes."""
    square = _times(2 * w - k_slope, 2 * w - k_slope) - 4 * MARGIN * _times(w, w)
    rest = 2 * _times(_times(w, bend), one) - _times(_times(slope, slope), one + w / 4)
    return _times(_times(square, one), one) + _times(rest, w)


def _unproved(polynomials: Floats) -> Bools:
    rows, columns, boxes = polynomials.shape
    binomials = np.outer([comb(rows - 1, i) for i in range(rows)], [comb(columns - 1, j) for j in range(columns)])
    failed, owners = np.zeros(boxes, bool), np.flatnonzero(~(polynomials.min(axis=(0, 1)) >= 0))
    pieces = np.moveaxis(polynomials[:, :, owners], 2, 0) / binomials
    for _ in range(SUBDIVISIONS):
        failed[owners[~(pieces[:, :: rows - 1, :: columns - 1].min(axis=(1, 2)) >= 0)]] = True  # corners are values
        pieces, owners = pieces[~failed[owners]], owners[~failed[owners]]
        if not 0 < len(owners) < MOST_BOXES:
            break
        pieces = (_halves(rows - 1)[:, None, None] @ pieces @ _halves(columns - 1).mT[:, None]).reshape(
            -1, rows, columns
        )
        is_open = ~(pieces.min(axis=(1, 2)) >= 0)
        pieces, owners = pieces[is_open], np.tile(owners, 4)[is_open]
    failed[owners] = True
    return failed


@lru_cache(maxsize=1)  # the spline that a projection has just proved is the one that a check then asks about
def prove(spline: VarianceSpline) -> Proof:
    coefficients, knots = spline.coefficients, spline.basis.knots
    outward = 3 * (coefficients[:, [0, -1]] - coefficients[:, [1, -2]]) / np.diff(knots)[[0, -1]]
    rounding = 64 * np.finfo(float).eps * coefficients.max() / np.diff(knots).min() ** 2  # in w'', the worst of g's
    factors = _factors(spline)
    blocks = (factors[..., start : start + BLOCK] for start in range(0, factors.shape[-1], BLOCK))
    failures = np.concatenate([_unproved(_condition(*block)) for block in blocks])
    failures = failures.reshape(len(coefficients), -1) | (not rounding < MARGIN)
    clock_rises = (np.diff(spline.clock_readings) >= 0).all() and spline.tail_rate >= 0
    return Proof(
        butterfly_failures=failures,
        wings_are_bounded=bool((outward < STEEPEST_WING).all() and knots[0] < 0 < knots[-1]),
        is_positive=bool((coefficients > 0).all() and (outward >= 0).all() and clock_rises),
        calendar_is_ordered=bool((np.diff(np.hstack([coefficients, outward]), axis=0) >= 0).all() and clock_rises),
    )
