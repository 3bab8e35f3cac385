"""How unsure a price is.

A quote fixes a price, so an error in the forward is met by an error in the vol that undoes it. The vol's error is
therefore split into what the errors of ln F and ln D explain, and an independent rest.
"""

from dataclasses import dataclass

import numpy as np

from volweave.formulas.black import black
from volweave.numerics.arrays import Floats
from volweave.numerics.normal import cdf, pdf
from volweave.surface.band import Band
from volweave.surface.data import SurfaceData
from volweave.surface.inferred import CarryErrors


@dataclass(frozen=True, eq=False)
class PriceBand:
    errors: CarryErrors
    rest: Band
    by_forward: Floats  # the slopes of ln vol's error, at the band's points
    by_discount: Floats

    def slopes(self, k: Floats, years: Floats) -> Floats:
        """A row for ln F and one for ln D. Before the first expiry and after the last, no quote ties vol to carry."""
        first, last = self.rest.expiries[[0, -1]]
        tie = np.minimum(years / first, last / years).clip(max=1)
        return tie * np.array([self.rest.interpolate(table, k, years) for table in (self.by_forward, self.by_discount)])

    def std(self, surface: SurfaceData, k: Floats, years: Floats, sign: Floats) -> Floats:
        """Of the European price."""
        total_vol = np.sqrt(surface.variance(k, years))
        d1 = total_vol / 2 - k / total_vol
        by_log_vol, (times, slot) = pdf(d1) * total_vol, np.unique(years, return_inverse=True)
        with_forward, with_discount = by_log_vol * self.slopes(k, years)
        by_forward, by_discount = sign * cdf(sign * d1) + with_forward, black(k, total_vol, sign) + with_discount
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
