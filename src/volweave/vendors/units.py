"""A chain's vols, premiums and underlying prices, brought into the strike's unit."""

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Floats, group_median
from volweave.vendors.displacement import RATE_AS_DECIMAL, RATE_IN_PERCENT
from volweave.vendors.layouts import VOL_FIELDS
from volweave.vendors.lent import Lent
from volweave.vendors.options import ReadOptions
from volweave.vendors.pillars import Structure
from volweave.vendors.records import Records
from volweave.vendors.values import looks_like_volume

HIGHEST_TYPICAL_VOL = 5.0  # a median above it may be in percent
# A grid's typical vol is a decimal below the first of a pair, and a percentage above the second.
GRID_VOLS, FX_VOLS = (2.0, 5.0), (0.5, 1.0)
LOWEST_BASIS_POINTS = 25.0  # a rate's typical vol above this may be a normal vol in basis points
STEEPEST_SMILE = 2.5  # a matrix whose every row rises or falls by more than this factor may hold prices
CHEAPEST_INVERSE_COIN = 5.0  # options on cheaper coins are all quoted in cash
CLEAR_SCALE = 5.0  # strikes seldom centre this far from the spot, so a larger factor shows which unit the spot is in


def _could_be_prices(records: Records) -> bool:
    if not records.has_strikes and records["axis"][0] == "delta":
        return False
    place = records["strike"] if records.has_strikes else records["position"]
    table = records.contracts().assign(place=place, vol=records["vol"]).dropna(subset=["place", "vol"])
    smiles = table.sort_values("place").groupby("years" if "years" in table else "settlement").vol
    is_monotonic = (smiles.is_monotonic_increasing | smiles.is_monotonic_decreasing).all()
    return bool(is_monotonic and (smiles.max() > STEEPEST_SMILE * smiles.min()).mean() >= 0.5)


def read_vols(
    records: Records, spot: float | None, options: ReadOptions, notes: list[str], *, is_fx: bool
) -> dict[str, Floats]:
    """Grids are usually in percent, so their unit is inferred where it is plain. Other tables are asked."""
    vols, place = {name: records[name] for name in VOL_FIELDS}, records["file"][0]
    is_level = np.ones(len(records), bool) if records.has_strikes else records["structure"] <= Structure.ATM
    is_level &= np.isfinite(records["years"]) | ~np.isnat(records["settlement"])
    stated = np.concatenate([values[is_level] for values in vols.values()])
    stated = stated[(stated > 0) & np.isfinite(stated)]
    is_grid = records.is_grid or not records.has_strikes
    if records.in_normal_vols or options.get("vol_unit") or not len(stated) or (is_grid and records.vol_unit_is_stated):
        return vols
    if not is_grid and looks_like_volume(stated):
        raise InputError(
            f"Every vol in {place} is a whole number, as a volume would be. "
            "Name the column of vols or prices with columns=. If these are vols, pass vol_unit='percent'."
            + _basis_point_warning(records, stated, spot, options)
        )
    if records.is_grid and _could_be_prices(records):
        raise InputError(
            f"{place} is a matrix whose values only rise or fall with the strike, as prices do. For prices, pass "
            "kind='call' or kind='put'. For vols, pass vol_unit='percent' or vol_unit='decimal'."
        )
    typical = np.median(stated)
    if is_grid:
        decimal, percent = FX_VOLS if is_fx else GRID_VOLS
    else:
        decimal, percent = HIGHEST_TYPICAL_VOL, np.inf
    if typical <= decimal:
        return vols
    warning = "" if is_fx else _basis_point_warning(records, stated, spot, options)
    if typical <= percent or warning:
        raise InputError(
            f"The median vol in {place} is {typical:g}, which may be in percent. "
            f"Pass vol_unit='percent' or vol_unit='decimal'.{warning}"
        )
    notes.append(f"Vols are taken to be in percent, as their median is {typical:.4g}.")
    return {name: values / 100 for name, values in vols.items()}


def _basis_point_warning(records: Records, vols: Floats, spot: float | None, options: ReadOptions) -> str:
    levels = [_typical(records["strike"]), _typical(records["forward"]), options.get("forward") or spot or np.nan]
    level = np.fmin.reduce(np.array(levels, float))
    is_rate = level < RATE_AS_DECIMAL or (level < RATE_IN_PERCENT and np.median(vols) > LOWEST_BASIS_POINTS)
    if not (is_rate or options.get("shift")):
        return ""
    return " If they are a rate's normal vols in basis points, pass vol_unit='bp' instead."


def _typical(values: Floats) -> float:
    """The median of the positive values, or NaN."""
    values = values[(values > 0) & np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan


def underlying_prices(records: Records, name: str, options: ReadOptions, notes: list[str]) -> Floats:
    """The `spot` or `forward` column. It is scaled with the strikes, unless it is plainly in their new unit already."""
    values, scale = records[name], float(options.get("strike_scale") or 1)
    if scale == 1 or np.isnan(values).all():
        return values
    distance, step = np.log(_typical(values)) - np.log(_typical(records["strike"])), np.log(scale)
    is_telling = not (options.get("shift") or records.in_normal_vols)  # a rate near zero is far from any strike
    if is_telling and abs(step) > np.log(CLEAR_SCALE) and abs(distance) < abs(distance + step):
        notes.append(f"The file's {name} is not scaled, as it is in the unit of the scaled strikes.")
        return values
    notes.append(f"The file's {name} is scaled with the strikes.")
    return values * scale


def _coin_forwards(records: Records, prices: dict[str, Floats], expiry: Floats) -> Floats:
    """Forwards from parity in coin, C - P = 1 - K/F, on the five strikes of each expiry nearest the money."""
    mid = np.where(np.isnan(prices["price"]), (prices["bid"] + prices["ask"]) / 2, prices["price"])
    rows = pd.DataFrame({"expiry": expiry, "strike": records["strike"], "gap": records["sign"] * mid})
    gaps = rows.groupby(["expiry", "strike"]).gap.sum(min_count=2).dropna().sort_values(key=abs).reset_index()
    nearest = gaps.groupby("expiry").head(5)
    return (nearest.strike / (1 - nearest.gap)).groupby(nearest.expiry).median().reindex(expiry).to_numpy()


def _is_in_coin(records: Records, prices: dict[str, Floats], options: ReadOptions, notes: list[str]) -> bool:
    """Venues that quote in coin and in cash name their options alike, but no option is worth more than its bound."""
    stated = options.get("premium")
    is_presumed = records.layout.premium_in_coin and not any("_" in root for root in pd.unique(records["root"]))
    if not records.in_prices or stated == "cash" or not (stated or is_presumed):  # BTC_USDC is quoted in cash
        return False
    strike, premium = records["strike"], np.fmax(prices["bid"], prices["price"])
    level = np.fmin.reduce([_typical(records["forward"]), _typical(records["spot"]), *strike[strike > 0]])
    # In coin, a call is worth under 1 and a put under K/F.
    is_over = premium > np.where(records["sign"] > 0, 1.0, strike / level)
    is_contradicted = is_over.sum() > 0.1 * (premium > 0).sum()
    if stated and is_contradicted:
        raise InputError(
            f"{records['file'][0]} has premiums of up to {premium[is_over].max():g}, too large to be in coin. "
            "Pass premium='cash'."
        )
    if stated or not (is_contradicted or _typical(strike) < CHEAPEST_INVERSE_COIN):
        return True
    notes.append("Premiums are taken to be in cash, not in coin, from their size and the coin's price.")
    return False


def read_prices(
    records: Records, expiry: Floats, options: ReadOptions, notes: list[str], lent: Lent | None
) -> tuple[dict[str, Floats], bool]:
    """Bid, ask, price, forward and discount, all in the strike's currency; and whether the prices were in coin."""
    prices = {name: records[name] for name in ("bid", "ask", "price")}
    if options.get("use_last"):
        is_dead = ~((prices["bid"] > 0) | (prices["ask"] > 0) | (prices["price"] > 0)) & (records["last"] > 0)
        prices = {n: np.where(is_dead, records["last"] if n == "price" else np.nan, v) for n, v in prices.items()}
        notes.append(f"Last trade prices stand in for {is_dead.sum():,} quotes with no live market.")
    if (scale := options.get("premium_scale")) is not None:
        prices = {name: values * float(scale) for name, values in prices.items()}
    given, discount = options.get("forward"), records["discount"]
    forward = (
        underlying_prices(records, "forward", options, notes) if given is None else np.full(len(records), float(given))
    )
    if in_coin := _is_in_coin(records, prices, options, notes):
        forward = _coin_forwards(records, prices, expiry) if np.isnan(forward).all() else forward
        if (forward > 0).any():
            _, group = np.unique(expiry, return_inverse=True)
            forward = group_median(forward[forward > 0], group[forward > 0], int(group.max()) + 1)[group]
        elif lent is None:
            raise InputError(
                f"{records['file'][0]} has premiums in coin, but no forward. Pass forward= or, for an update, spot=; "
                "or premium='cash' if they are in the strike's currency."
            )
        unit = forward if lent is None else np.where(forward > 0, forward, lent.forward)
        prices, discount = {name: values * unit for name, values in prices.items()}, np.ones(len(records))
        notes.append("Premiums in coin are converted at each expiry's forward, with no discounting.")
    return prices | {"forward": forward, "discount": discount}, in_coin
