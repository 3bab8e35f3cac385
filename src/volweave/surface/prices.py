"""Discounted prices."""

import numpy as np

from volweave.formulas.black import black
from volweave.market.american import Lattices
from volweave.market.curves import Curves
from volweave.numerics.arrays import Floats
from volweave.surface.data import SurfaceData


def prices_at(
    curves: Curves, k: Floats, years: Floats, total_vol: Floats, sign: Floats, *, is_american: bool
) -> Floats:
    value = Lattices(curves, years).price(np.exp(k), total_vol, sign) if is_american else black(k, total_vol, sign)
    return curves.discounted_forward(years) * value


def prices(surface: SurfaceData, k: Floats, years: Floats, sign: Floats, *, is_american: bool) -> Floats:
    return prices_at(surface.curves, k, years, np.sqrt(surface.variance(k, years)), sign, is_american=is_american)
