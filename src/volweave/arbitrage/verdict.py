"""Whether a surface has static arbitrage: by proof for a spline, by a scan for anything else."""

from dataclasses import dataclass

import numpy as np

from volweave.arbitrage.proof import prove
from volweave.numerics.arrays import Floats
from volweave.surface.spline import VarianceSpline, durrleman
from volweave.surface.total_variance import TotalVariance

SCAN_REACH, SCAN_POINTS = 3.0, 401  # in k
SCAN_TOLERANCE = 1e-5


@dataclass(frozen=True)
class ArbitrageCheck:
    """True if no arbitrage was found. The moves are the projection's, in vol, over the quotes."""

    butterfly_free: bool
    calendar_free: bool | None  # None where no calendar order is owed
    is_proof: bool
    scope: str
    findings: tuple[str, ...] = ()
    largest_move: float | None = None
    rms_move: float | None = None

    @property
    def arbitrage_free(self) -> bool:
        return self.butterfly_free and self.calendar_free is not False

    @property
    def proved(self) -> bool:
        return self.is_proof and self.arbitrage_free

    def __bool__(self) -> bool:
        return self.arbitrage_free

    def __str__(self) -> str:
        kinds = "butterfly" if self.calendar_free is None else "butterfly or calendar"
        clean = f"Proved: no {kinds} arbitrage" if self.is_proof else f"Not proved. A scan found no {kinds} arbitrage"
        lines = [
            f"{clean if self else 'ARBITRAGE, by a ' + ('failed proof' if self.is_proof else 'scan')} {self.scope}."
        ]
        lines += self.findings
        if self.largest_move is not None and self.rms_move is not None:
            lines.append(
                f"The projection moved the model by {100 * self.rms_move:.3f} vol points RMS, "
                f"and {100 * self.largest_move:.2f} at most."
            )
        return "\n".join(lines)


def _unordered(calendar_order: bool) -> str:
    return "" if calendar_order else "; expiries are on different futures, so no calendar order is owed"


def by_proof(spline: VarianceSpline, *, calendar_order: bool) -> ArbitrageCheck:
    proof, findings = prove(spline), []
    if not proof.is_positive:
        findings.append("Total variance is not positive everywhere.")
    if not proof.wings_are_bounded:
        findings.append("A wing's slope breaks Lee's bound of 2.")
    if proof.butterfly_failures.any():
        node, cell = np.argwhere(proof.butterfly_failures)[0]
        findings.append(
            f"The density is not provably positive on {proof.butterfly_failures.sum()} cells, the first from "
            f"k = {spline.basis.origins[cell]:.3g} and {spline.times[node]:.3g} years."
        )
    if calendar_order and not proof.calendar_is_ordered:
        findings.append("Total variance does not provably rise with expiry.")
    scope = "at any strike or expiry, with dividends taken as proportional" + _unordered(calendar_order)
    calendar = proof.calendar_is_ordered if calendar_order else None
    return ArbitrageCheck(proof.butterfly_is_clean, calendar, True, scope, tuple(findings))


def by_scan(variance: TotalVariance, expiries: Floats, *, calendar_order: bool) -> ArbitrageCheck:
    times = np.interp(np.arange(3 * len(expiries) - 2) / 3, np.arange(len(expiries)), expiries)
    k = 0.02 * np.sinh(np.linspace(-1, 1, SCAN_POINTS) * np.arcsinh(SCAN_REACH / 0.02))
    jet = variance.jet(np.tile(k, len(times)), np.repeat(times, len(k)))
    w, slope, bend = (values.reshape(len(times), -1) for values in jet[:3])
    is_steep = np.zeros(w.shape, bool)
    is_steep[:, [0, -1]] = slope[:, [0, -1]] * (-1, 1) >= 2
    faults = {
        "The density is negative": ~(durrleman(k, w, slope, bend) > -SCAN_TOLERANCE),
        "A wing's slope breaks Lee's bound of 2": is_steep,
        "Total variance falls with expiry": (np.diff(w, axis=0, prepend=0) < -1e-10 * w) & calendar_order,
    }
    findings = tuple(
        f"{fault} at {bad.sum():,} of {bad.size:,} points: k from {k[bad.any(axis=0)].min():.3g} to "
        f"{k[bad.any(axis=0)].max():.3g}, "
        f"{times[bad.any(axis=1)].min():.3g} to {times[bad.any(axis=1)].max():.3g} years."
        for fault, bad in faults.items()
        if bad.any()
    )
    negative, steep, falls = (bool(bad.any()) for bad in faults.values())
    scope = f"over |ln(K/F)| <= {SCAN_REACH:g} and {times[0]:.3g} to {times[-1]:.3g} years" + _unordered(calendar_order)
    return ArbitrageCheck(not (negative or steep), not falls if calendar_order else None, False, scope, findings)
