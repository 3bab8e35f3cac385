"""Observations that the others contradict, found by leaving each out in turn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from volweave.numerics.arrays import Bools, Floats

SURPRISE = 4.5  # standard deviations of the prediction from the others


@dataclass(frozen=True, eq=False)
class Block:
    """For some points, in units of their noise: K⁻¹ = I + basis @ excess @ basis'."""

    points: slice
    basis: Floats
    excess: Floats

    @cached_property
    def diagonal(self) -> Floats:
        return 1 + np.vecdot(self.basis @ self.excess, self.basis)


def left_out(diagonal: Floats, weights: Floats, noise: Floats, own_noise: Floats) -> tuple[Floats, Floats]:
    """How far each point lies above the others' prediction of it, and the standard deviation of that."""
    precision = np.maximum(diagonal, 1e-14)
    return weights / precision * noise, np.sqrt(noise**2 * np.maximum(1 / precision - 1, 0) + own_noise**2)


def contradicted(
    block: Block, weights: Floats, noise: Floats, own_noise: Floats, slack: Floats, is_out: Bools
) -> Bools:
    """Which of the block's points miss the others' prediction by `slack` and then by SURPRISE deviations.

    `weights` is K⁻¹ y. Those in `is_out` had their `own_noise` inflated to `noise`, and may return. The rest leave
    one at a time, worst first, because an outlier also makes its neighbours look wrong.
    """
    weights, noise, own_noise, slack = (values[block.points] for values in (weights, noise, own_noise, slack))
    basis, excess, diagonal = block.basis, block.excess, block.diagonal
    found = np.zeros(len(weights), bool)
    while True:
        miss, std = left_out(diagonal, weights, noise, own_noise)
        miss, precision = np.abs(miss), np.maximum(diagonal, 1e-14)
        is_surprising = ((miss - slack) / std > SURPRISE) & ~found
        if not (candidates := is_surprising & ~is_out[block.points]).any():
            return found | is_surprising
        worst = int(np.argmax(np.where(candidates, miss / std, 0)))
        found[worst] = True
        pull = excess @ basis[worst]
        column = basis @ pull
        weights = weights - column * weights[worst] / precision[worst]
        diagonal, excess = diagonal - column**2 / precision[worst], excess - np.outer(pull, pull) / precision[worst]
