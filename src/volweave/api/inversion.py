"""Implied vols of European prices."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from volweave.api.arguments import check_shapes, numbers, positive, signs
from volweave.formulas.black import PriceStatus, implied_total_vol
from volweave.numerics.arrays import Floats, Labels


class Inversion(NamedTuple):
    vol: Floats  # NaN where there is none
    status: Labels  # "ok", "too_low", "too_high", "no_time_value" or "missing"


def _solve(
    price: object, strike: object, forward: object, expiry: object, kind: ArrayLike, discount: object
) -> tuple[Floats, NDArray[np.int8]]:
    """The vols, and each price's `PriceStatus`."""
    terms = {"strike": strike, "forward": forward, "expiry": expiry, "discount": discount}
    given = [numbers("price", price), signs(kind), *(positive(name, value) for name, value in terms.items())]
    check_shapes(*given)
    prices, sign, strikes, forwards, years, discounts = given
    unit = forwards * discounts
    total_vol, status = implied_total_vol(prices / unit, strikes / forwards, sign)
    vol = total_vol / np.sqrt(years)
    return vol[()], np.broadcast_to(status, vol.shape)


def implied_vol(
    *, price: ArrayLike, strike: ArrayLike, forward: ArrayLike, expiry: ArrayLike, kind: ArrayLike = "call",
    discount: ArrayLike = 1.0,
) -> Floats:  # fmt: skip
    """Black's vol as a decimal, to 1e-12. `expiry` is in years. NaN where there is none; `invert_prices` says why."""
    vol, _ = _solve(price, strike, forward, expiry, kind, discount)
    return vol


def invert_prices(
    *, price: ArrayLike, strike: ArrayLike, forward: ArrayLike, expiry: ArrayLike, kind: ArrayLike = "call",
    discount: ArrayLike = 1.0,
) -> Inversion:  # fmt: skip
    """`implied_vol`, with a status for each price."""
    vol, codes = _solve(price, strike, forward, expiry, kind, discount)
    return Inversion(vol, np.array([status.name.lower() for status in PriceStatus], object)[codes])
