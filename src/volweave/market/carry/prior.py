"""What is expected of a market's carry before its quotes are seen.

Each prior is a mixture: a narrow regime that most names are in, and wider ones for the rest. The quotes choose.
"""

from dataclasses import dataclass

import numpy as np

from volweave.gp.recurring import DAY, Rhythm
from volweave.numerics.arrays import Floats
from volweave.numerics.memo import remembered

QUARTER = 0.25


@dataclass(frozen=True)
class BorrowRegime:
    """A Gaussian process for the borrow accrued to each expiry: all that lowers ln F but the known dividends."""

    weight: float
    mean: float  # a year
    level_std: float  # of that rate
    drift_std: float  # of its wandering, over the first year
    roughness: float  # of lumps, over a year
    expiry_std: float  # of one expiry's own
    dividend: float = 0.0  # over the spot, of a quarterly payment whose dates are unknown
    start: float = 0.0  # years before anything accrues

    def accrued(self, expiries: Floats) -> Floats:
        """The mean."""
        return self.mean * np.maximum(expiries - self.start, 0)

    @remembered
    def factor(self, expiries: Floats) -> Floats:
        """Of the covariance."""
        years = np.maximum(expiries - self.start, 0)
        early, late = np.minimum.outer(years, years), np.maximum.outer(years, years)
        covariance = self.level_std**2 * early * late + self.roughness**2 * early
        covariance += self.drift_std**2 * early**2 * (3 * late - early) / 2 / np.sqrt(np.outer(1 + years, 1 + years))
        if self.dividend:
            share, apart = years / QUARTER % 1, (late - early) / QUARTER % 1
            count = share * (1 - share)  # the variance of the number of payments so far
            covariance += self.dividend**2 * (np.add.outer(count, count) - apart * (1 - apart)) / 2
        covariance += np.diag(self.expiry_std**2 + 1e-12 * covariance.diagonal())
        return np.asarray(np.linalg.cholesky(covariance), float)


@dataclass(frozen=True)
class Regime:
    """A centred Gaussian."""

    weight: float
    std: float


@dataclass(frozen=True)
class CarryPrior:
    rate: float = 0.03
    rate_regimes: tuple[Regime, ...] = (Regime(1.0, 0.02), Regime(3e-4, 0.25))
    rate_drift: float = 0.006  # from one knot of the curve to the next
    rate_spread: float = 0.003  # between the rates at which two names of one day are financed
    # A spot is taken with the quotes, or minutes apart, or is simply wrong.
    spot_regimes: tuple[Regime, ...] = (Regime(0.8, 3e-4), Regime(0.18, 3e-3), Regime(0.02, 1.0))
    easy_to_borrow: BorrowRegime = BorrowRegime(0.55, 0.0, 0.003, 0.002, 3e-4, 5e-5)
    uneven: BorrowRegime = BorrowRegime(0.1, 0.0, 0.01, 0.005, 1.5e-3, 2e-4)
    steady_yield: BorrowRegime = BorrowRegime(0.08, 0.015, 0.015, 0.004, 1e-3, 5e-5)  # as of an index
    unknown_dividends: BorrowRegime = BorrowRegime(0.25, 0.015, 0.015, 0.004, 1e-3, 1e-4, dividend=0.004)
    large_dividends: BorrowRegime = BorrowRegime(0.02, 0.05, 0.025, 0.005, 1e-3, 1e-4, dividend=0.012)
    hard_to_borrow: BorrowRegime = BorrowRegime(0.015, 0.02, 0.06, 0.03, 6e-3, 5e-4)
    very_hard_to_borrow: BorrowRegime = BorrowRegime(0.004, 0.2, 0.4, 0.1, 0.01, 1e-3)
    wild: BorrowRegime = BorrowRegime(0.002, 0.0, 0.5, 0.3, 0.1, 0.01)
    one_future: BorrowRegime = BorrowRegime(0.05, 0.0, 1e-4, 0.0, 0.0, 1e-5)
    dividends: tuple[Rhythm, ...] = (  # sizes are over the spot
        Rhythm(QUARTER, 0.33, 0.004, 0.9, 3 * DAY),
        Rhythm(0.5, 0.04, 0.01, 0.8, 5 * DAY),
        Rhythm(1.0, 0.04, 0.02, 0.8, 6 * DAY),
        Rhythm(1 / 12, 0.02, 0.004, 0.7, 2 * DAY),
        Rhythm(0.0, 0.005, 0.03, 1.0),
    )
    dividend_drift: float = 0.06  # of the amount, from one payment to the next
    # For an update, the carry is as it was but for a slow wander, or else it has changed.
    carried_borrow_regimes: tuple[BorrowRegime, ...] = (
        BorrowRegime(0.97, 0.0, 0.0, 0.0, 0.0, 1e-6),
        BorrowRegime(0.025, 0.0, 0.01, 0.005, 1.5e-3, 2e-4),
        BorrowRegime(0.004, 0.0, 0.06, 0.03, 6e-3, 5e-4),
        BorrowRegime(0.001, 0.0, 0.5, 0.3, 0.1, 0.01),
    )
    carried_rate_regimes: tuple[Regime, ...] = (Regime(0.99, 1e-6), Regime(0.01, 0.02))
    borrow_wander: float = 0.015  # of its rate, over a year
    rate_wander: float = 0.008
    unseen_spot_regimes: tuple[Regime, ...] = (Regime(0.93, 1.0), Regime(0.06, 4.0), Regime(0.01, 100.0))  # relative
    least_unseen_spot: float = 1e-4
    futures_slip: float = 0.5  # of a move of the spot, by which later futures may differ from it
    unsaved_errors: tuple[float, float] = (0.005, 0.005)  # of the borrow and the rate, in a file of format version 1
    mid_noise: float = 0.3  # of the half-spread, until there are enough pairs to measure it
    least_mid_noise: float = 0.12
    shared_mid_error: float = 0.15  # of the half-spread, among an expiry's calls or puts in the money
    common_share: float = 0.7  # the size of the like errors that all expiries share
    premium_error: float = 0.05  # of a put's early-exercise premium, which the lattice takes at one flat vol
    unplaced_premium: float = 0.4  # of a dividend whose date is not known, that a call in the money may keep
    least_dividend: float = 1.5e-3  # of the spot; a smaller one leaves no mark on the premiums
    lone_discount: float = 2.0  # by which the errors of such quotes are widened, as the model of vols hears them too
    stale_quantile: float = 0.9  # of their misses, which their errors must cover
    vol_error: float = 0.25  # of ln vol, for a quote in the money that has no twin

    def is_usual(self, borrow: BorrowRegime) -> bool:
        return borrow.level_std < self.hard_to_borrow.level_std
