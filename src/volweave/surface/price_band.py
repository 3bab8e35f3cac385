"""How unsure a price is.

A quote fixes a price, so an error in the forward is met by an error in the vol that undoes it. The vol's error is
therefore split into what the errors of ln F and ln D explain, and an independent rest.
"""

from dataclasses import dataclass

import numpy as np

from volweave.formulas.black import black
from volweave.numerics.arrays import Floats
from volweave.numerics.normal import cdf, pdf
from volweave.surface.band import Band, band_times
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import CarryErrors


@dataclass(frozen=True, eq=False)
class PriceBand:
    errors: CarryErrors
    rest: Band
    by_forward: Floats  # the slopes of ln vol's error, at the band's points
    by_discount: Floats

    def std(self, surface: SurfaceData, k: Floats, years: Floats, sign: Floats) -> Floats:
        """Of the European price."""
        total_vol = np.sqrt(surface.variance(k, years))
        d1 = total_vol / 2 - k / total_vol
        by_log_vol, (times, slot) = pdf(d1) * total_vol, np.unique(years, return_inverse=True)
        # Before the first expiry and after the last, no quote ties the vol to the carry.
        first, last = band_times(self.rest.expiries)[[0, -1]]
        tie = by_log_vol * np.minimum(years / first, last / years).clip(max=1)
        by_forward = sign * cdf(sign * d1) + tie * self.rest.interpolate(self.by_forward, k, years)
        by_discount = black(k, total_vol, sign) + tie * self.rest.interpolate(self.by_discount, k, years)
        of_forward, of_discount = self.errors.at(times)
        unshared = self.errors.unshared_variance(times, surface.dividends, surface.curves.forward(times))
        variance = (
            (by_log_vol * self.rest(k, years)) ** 2
            + by_forward**2 * np.vecdot(of_forward, of_forward)[slot]
            + 2 * by_forward * by_discount * np.vecdot(of_forward, of_discount)[slot]
            + by_discount**2 * np.vecdot(of_discount, of_discount)[slot]
            + cdf(sign * d1) ** 2 * unshared[slot]
        )
        return surface.curves.discounted_forward(years) * np.sqrt(np.maximum(variance, 0))
