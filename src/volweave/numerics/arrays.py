"""Array types, and the shaping of arguments for compiled loops."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]
type Labels = NDArray[Any]
type Pointwise = Callable[[Floats, Floats], Floats]  # of vectors of k and years


def flatten(*arguments: ArrayLike) -> tuple[tuple[int, ...], list[Floats]]:
    """Broadcast the arguments, and return their shape and each as a contiguous, writable vector.

    Numba compiles anew for each memory layout, so every compiled loop is handed this one.
    """
    arrays = [np.asarray(argument, dtype=float) for argument in arguments]
    shape = np.broadcast(*arrays).shape
    return shape, [a.ravel() if a.shape == shape and a.flags.writeable else np.full(shape, a).ravel() for a in arrays]


def group_median(values: Floats, group: Ints, groups: int) -> Floats:
    """The median of each group, NaN where a group is empty."""
    counts = np.bincount(group, minlength=groups)
    by_value = values.argsort()  # then by group, which takes a radix sort if its integers are short
    by_group = group[by_value].astype(np.min_scalar_type(groups)).argsort(kind="stable")
    ordered = np.append(values[by_value[by_group]], np.nan)
    first = np.cumsum(counts) - counts
    return np.where(counts > 0, (ordered[first + (counts - 1) // 2] + ordered[first + counts // 2]) / 2, np.nan)


def slots_of(values: Floats) -> tuple[Floats, Ints]:
    """The distinct values in order, and each value's place among them. It is fast if they are sorted already."""
    is_new = np.ones(len(values), bool)
    is_new[1:] = (steps := values[1:] - values[:-1]) > 0
    return (values[is_new], is_new.cumsum() - 1) if (steps >= 0).all() else np.unique(values, return_inverse=True)


def by_slot(rows: Floats, matrices: Floats, slot: Ints) -> Floats:
    """Each row times the matrix that its slot picks."""
    edges = np.flatnonzero(slot[1:] != slot[:-1]) + 1
    if 16 * len(edges) >= len(slot):
        return (rows[:, None] @ matrices[slot])[:, 0]
    return np.concatenate([rows[a:b] @ matrices[slot[a]] for a, b in pairwise([0, *edges.tolist(), len(slot)])])


def log_sum(logs: Floats) -> float:
    """The logarithm of the sum of the exponentials."""
    if not logs.size or (peak := logs.max()) == -np.inf:
        return -np.inf
    return float(peak + np.log(np.exp(logs - peak).sum()))


def chance_from(log_odds: float) -> float:
    return float(np.exp(-np.logaddexp(0, -log_odds)))


def qr_triangle(rows: Floats) -> Floats:
    """R of the QR factorisation, of one matrix or of each in a stack."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def runs(counts: Ints) -> tuple[Ints, Ints]:
    """For items laid out in consecutive runs of these lengths: each item's run, and its place in the run."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (np.cumsum(counts) - counts)[run]
