"""Observations that the others contradict, found by leaving each out in turn."""

from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Bools, Floats

SURPRISE = 4.5  # standard deviations of the prediction from the others


class Block(NamedTuple):
    """For some points, in units of their noise: K⁻¹ = I + basis @ excess @ basis', and the weights K⁻¹ y."""

    points: slice
    basis: Floats
    excess: Floats
    weights: Floats


def contradicted(block: Block, noise: Floats, own_noise: Floats, slack: Floats, is_out: Bools) -> Bools:
    """Which of the block's points miss the others' prediction by `slack` and then by SURPRISE deviations.

    Those in `is_out` had their `own_noise` inflated to `noise`, and may return. The rest leave one at a time, worst
    first, because an outlier also makes its neighbours look wrong.
    """
    noise, own_noise, slack = (values[block.points] for values in (noise, own_noise, slack))
    basis, excess, weights = block.basis, block.excess, block.weights
    diagonal = 1 + ((basis @ excess) * basis).sum(axis=1)
    found = np.zeros(len(weights), bool)
    while True:
        precision = np.maximum(diagonal, 1e-14)
        std = np.sqrt(noise**2 * np.maximum(1 / precision - 1, 0) + own_noise**2)
        miss = np.abs(weights) / precision * noise
        is_surprising = ((miss - slack) / std > SURPRISE) & ~found
        if not (candidates := is_surprising & ~is_out[block.points]).any():
            return found | is_surprising
        worst = int(np.argmax(np.where(candidates, miss / std, 0)))
        found[worst] = True
        pull = excess @ basis[worst]
        column = basis @ pull
        weights = weights - column * weights[worst] / precision[worst]
        diagonal, excess = diagonal - column**2 / precision[worst], excess - np.outer(pull, pull) / precision[worst]
