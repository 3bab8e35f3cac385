"""A trinomial lattice that prices options as American and as European at once.

The stock less its cash dividends before expiry is lognormal (the escrowed model), so that the European value is
Black's on the forward. One option's lattice is too narrow to keep a processor's vector units busy, so several of one
expiry and side are rolled back together: node m of the j-th of `lanes` options is at `m * lanes + j` of each array.
"""

import math
from typing import NamedTuple

import numpy as np

from volweave.numerics.arrays import Floats, Ints
from volweave.numerics.compiled import compiled, inlined

MOVE_CHANCE = 0.85  # of leaving the middle branch in a full step
WIDTH = 4.5  # standard deviations on each side
AROUND = 3  # nodes on each side of today's, from which a premium's slopes are read
LANES = 8


class _Nodes(NamedTuple):
    lanes: int
    x: Floats
    strike: Floats
    up_share: Floats  # of the chance of a move


class _Exercise(NamedTuple):
    """At one step, exercise is worth gain * x + escrow - growth * strike."""

    gain: float
    escrow: float
    growth: float


@compiled
def carry_path(
    times: Floats, log_growth: Floats, log_discount: Floats, ex_dates: Floats, dividends: Floats,
    on_futures: bool, expiry: float, steps: int,
) -> Floats:  # fmt: skip
    """A row for the start of each step: its length in full steps, the growth of cash to expiry, and the stock over the
    forward as `scale * x + escrow`, where x is the lattice's martingale. The escrow comes with a dividend that goes ex
    then, which a call may keep, and without it. `dividends` are over the spot."""
    due = 0
    while due < len(ex_dates) and ex_dates[due] <= expiry:
        due += 1
    rows, count, step, paid, knot = np.empty((steps + due + 1, 5)), 0, 0, 0, 0
    while step <= steps:
        now, cash = expiry if step == steps else step * (expiry / steps), 0.0
        if paid < due and ex_dates[paid] <= now:
            step += ex_dates[paid] == now and step < steps
            now, cash, paid = ex_dates[paid], dividends[paid], paid + 1
        else:
            step += 1
        while times[knot + 1] < now:
            knot += 1
        share = (now - times[knot]) / (times[knot + 1] - times[knot])
        rows[count, 0], rows[count, 3] = now, cash
        rows[count, 1] = math.exp(log_discount[knot] + share * (log_discount[knot + 1] - log_discount[knot]))
        rows[count, 2] = math.exp(log_growth[knot] + share * (log_growth[knot + 1] - log_growth[knot]))
        count += 1
    later, last_discount, last_forward, present = expiry, rows[count - 1, 1], rows[count - 1, 2], 0.0
    for n in range(count - 2, -1, -1):
        now, discount, forward, cash = rows[n, 0], rows[n, 1], rows[n, 2], rows[n, 3]
        escrow = present / discount
        rows[n, 0], rows[n, 1] = (later - now) * (steps / expiry), discount / last_discount
        rows[n, 2] = 1.0 if on_futures else (forward - escrow) / last_forward
        rows[n, 3], rows[n, 4] = (escrow + cash) / last_forward, escrow / last_forward
        later, present = now, present + cash * discount
    return rows[: count - 1]


@inlined
def _rounding(distance: float, half_cell: float) -> float:
    """What averaging max(x, 0) over a cell adds to it, at this distance from the kink."""
    return max(half_cell - distance, 0.0) ** 2 / (4 * half_cell)


@inlined
def _exercise(path: Floats, step: int, side: float) -> _Exercise:
    growth = side * path[step, 1]
    return _Exercise(growth * path[step, 2], growth * path[step, 3 if side > 0 else 4], growth)


@inlined
def _may_pay(strike: float, side: float, highest: float, path: Floats) -> bool:
    """Whether exercise ever beats both nothing and the payoff on the forward, which holding is always worth."""
    lowest = 1 / highest
    for step in range(len(path)):
        gain, escrow, growth = _exercise(path, step, side)
        for x in (lowest, min(max(strike, lowest), highest), highest):
            if gain * x + escrow - growth * strike > max(side * (x - strike), 0.0):
                return True
    return False


@inlined
def _exercised(nodes: _Nodes, exercise: _Exercise, node: int) -> float:
    i = np.uintp(node)
    return exercise.gain * nodes.x[i] + exercise.escrow - exercise.growth * nodes.strike[i]


@inlined
def _held(nodes: _Nodes, later: Floats, move: float, node: int) -> float:
    i, lanes = np.uintp(node), np.uintp(nodes.lanes)
    below, above = later[i - lanes], later[i + lanes]
    return (1 - move) * later[i] + move * (below + nodes.up_share[i] * (above - below))


@inlined
def _round_exercise(
    rolled: Floats, later: Floats, nodes: _Nodes, exercise: _Exercise, move: float, first: int, last: int
) -> None:
    """Exercise just before an ex-date has a kink like the payoff's, wherever it starts to pay."""
    for lane in range(nodes.lanes):
        before = np.nan
        for i in range(first + lane, last, nodes.lanes):
            gained = _exercised(nodes, exercise, i) - _held(nodes, later, move, i)
            if before < 0 < gained:
                nearer = i if gained < -before else i - nodes.lanes
                rolled[nearer] += _rounding(min(gained, -before), (gained - before) / 2)
            before = gained


@inlined
def _read_off(
    american: Floats, european: Floats, nodes: _Nodes, exercise: _Exercise, today: int, spacing: float, out: Floats
) -> None:
    """Curvature jumps at the exercise boundary, so slopes come from nodes that are held."""
    outward, depth = -1 if exercise.gain > 0 else 1, -AROUND
    for offset in range(1 - AROUND, AROUND + 1):
        i = today + outward * offset * nodes.lanes
        if 0 < american[i] <= _exercised(nodes, exercise, i) + 1e-14:
            depth = offset
    away = outward * min(max(depth + 2, 0), AROUND - 1)
    i = today + away * nodes.lanes
    down, up = i - nodes.lanes, i + nodes.lanes
    below, middle, above = american[down] - european[down], american[i] - european[i], american[up] - european[up]
    bend = above - 2 * middle + below
    out[0], out[1] = american[today] - european[today], ((above - below) / 2 - away * bend) / spacing
    out[2], out[3] = bend / spacing**2, depth


@inlined
def _laid_out(rows: Ints, ratio: Floats, spacings: Floats, side: float, reach: int, work: Floats) -> _Nodes:
    """With the payoff in the rest of `work`. Its kink is rounded over one cell, to make it smooth in the strike."""
    nodes, size, half_cells = _Nodes(len(rows), work[0], work[1], work[2]), (2 * reach + 1) * len(rows), work[3]
    for lane, row in enumerate(rows):
        growth, x, strike = math.exp(spacings[row]), math.exp(-reach * spacings[row]), ratio[row]
        up_share, half_cell = 1 / (1 + growth), strike * spacings[row] / 2
        for i in range(lane, size, nodes.lanes):
            nodes.x[i], nodes.strike[i], nodes.up_share[i], half_cells[i] = x, strike, up_share, half_cell
            x *= growth
    for i in range(size):
        moneyness = side * (nodes.x[i] - nodes.strike[i])
        payoff = max(moneyness, 0.0) + _rounding(abs(moneyness), half_cells[i])
        work[3, i] = work[4, i] = work[5, i] = work[6, i] = payoff
    return nodes


@compiled
def _roll_back(
    rows: Ints, ratio: Floats, spacings: Floats, side: float, path: Floats, reach: int, work: Floats, values: Floats
) -> None:
    nodes, lanes, size = _laid_out(rows, ratio, spacings, side, reach, work), len(rows), 2 * reach + 1
    american, european, new_american, new_european = work[3], work[4], work[5], work[6]
    for step in range(len(path) - 1, -1, -1):
        move, exercise = MOVE_CHANCE * path[step, 0], _exercise(path, step, side)
        edge = max(reach - step - AROUND, 1)  # early on, the outer nodes cannot be reached
        first, last = edge * lanes, (size - edge) * lanes
        for i in range(np.uintp(first), np.uintp(last)):  # unsigned, so that the loop vectorises
            new_american[i] = max(_held(nodes, american, move, i), _exercised(nodes, exercise, i))
            new_european[i] = _held(nodes, european, move, i)
        if side > 0 and path[step, 3] > path[step, 4]:
            _round_exercise(new_american, american, nodes, exercise, move, first, last)
        for lane in range(lanes if edge == 1 else 0):
            for end in (lane, last + lane):
                new_american[end] = max(new_american[end], _exercised(nodes, exercise, end))
        american, european, new_american, new_european = new_american, new_european, american, european
    for lane, row in enumerate(rows):
        _read_off(american, european, nodes, exercise, reach * lanes + lane, spacings[row], values[row])


@compiled
def lattice_premiums(ratio: Floats, total_vol: Floats, sign: Floats, path: Floats, steps: int, values: Floats) -> None:
    """For each option of one expiry, a row: its premium, that premium's slope and curvature, and its depth."""
    reach, spacings = int(WIDTH * math.sqrt(steps / MOVE_CHANCE)) + 1, total_vol / math.sqrt(steps * MOVE_CHANCE)
    rows, work = np.empty(len(ratio), np.intp), np.empty((7, LANES * (2 * reach + 1)))
    for side in (-1.0, 1.0):
        count = 0
        for i in range(len(ratio)):
            if sign[i] == side:
                values[i, :3], values[i, 3], rows[count] = 0.0, -AROUND, i
                count += _may_pay(ratio[i], side, math.exp(reach * spacings[i]), path)
        for start in range(0, count, LANES):
            _roll_back(rows[start : min(start + LANES, count)], ratio, spacings, side, path, reach, work, values)
