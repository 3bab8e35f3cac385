"""Strikes for vols that are quoted along a matrix, by moneyness, or by their offset from the forward."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Floats, Labels
from volweave.quotes.chain import Quotes, StatedCarry
from volweave.quotes.timeline import Timeline
from volweave.vendors.displacement import check_decimal_rates, stated_forwards
from volweave.vendors.lent import Lent
from volweave.vendors.options import ReadOptions
from volweave.vendors.pillars import Structure
from volweave.vendors.records import Records
from volweave.vendors.schedules import scheduled

IN_PERCENT = 10.0  # a typical moneyness above this is a percentage
NEAR = 1.05  # the factor by which a grid may fall short of the money


@dataclass(frozen=True, eq=False)
class Grid:
    """Quotes as the file places them, perhaps with no strikes yet, with all that is known of their market."""

    quotes: Quotes
    records: Records
    timeline: Timeline
    spot: float | None
    carry: StatedCarry
    on_futures: bool
    is_fx: bool
    options: ReadOptions
    notes: list[str]
    lent: Lent | None

    @property
    def name(self) -> str:
        return self.quotes.file[0]

    @property
    def is_rate_like(self) -> bool:
        return self.records.in_normal_vols or bool(self.options.get("shift"))

    @property
    def default_forward(self) -> Floats | float | None:
        """For a table that states none."""
        if self.lent:
            return self.lent.forward
        return self.spot if self.on_futures else None

    @property
    def is_live(self) -> Bools:
        return (self.quotes.expiry > 0) & np.isfinite(self.quotes.expiry)

    def convention(self, name: str) -> Labels:
        """Each quote's, from the option or else the file; None where neither says."""
        if self.options.get(name) is None:
            return self.records[name]
        return scheduled(name, self.options, self.timeline, self.quotes.expiry)

    def curves(self) -> tuple[Floats, Floats, Floats]:
        """Each quote's forward and its domestic and foreign discount factors. With the spot, any two give the third."""
        years, carry, spot = np.where(self.is_live, self.quotes.expiry, np.nan), self.carry, self.spot or np.nan
        rate = carry.rates.rate(years) if carry.rates else self.records["domestic_rate"]
        domestic = np.where(np.isnan(rate), self.quotes.discount, np.exp(-rate * years))
        foreign_rate = self.records["foreign_rate"] if carry.dividend_yield is None else carry.dividend_yield
        foreign, stated = np.exp(-foreign_rate * years), self.quotes.forward
        net = spot - carry.dividends_before(years)
        if self.lent and np.isnan(stated).all():
            lent_foreign = self.lent.forward * self.lent.discount / spot
            net = np.where(np.isnan(foreign), spot, net)  # the lent forward has the dividends in it
            foreign = np.where(np.isnan(foreign), lent_foreign, foreign)
            domestic = np.where(np.isnan(domestic), self.lent.discount, domestic)
        if self.on_futures:
            carried = self.lent.forward if self.lent else np.full(len(years), spot)
        else:
            carried = net * (foreign if self.is_fx else np.nan_to_num(foreign, nan=1.0)) / domestic
        forward = np.where(np.isnan(stated), carried, stated)
        domestic = np.where(np.isnan(domestic), foreign * spot / forward, domestic)
        return forward, domestic, np.where(np.isnan(foreign), domestic * forward / spot, foreign)

    def forward_request(self, forward: Floats) -> str | None:
        """What to ask for, if some forward is unknown."""
        if (forward[self.is_live] > 0).all():
            return None
        has_rate = self.carry.rates or np.isfinite(self.records["domestic_rate"][self.is_live]).all()
        needs_yield = self.is_fx and self.carry.dividend_yield is None and np.isnan(self.records["foreign_rate"]).any()
        wanted = (
            ("spot=", self.spot is None),
            ("rate= (the domestic rate)" if self.is_fx else "rate=", not has_rate),
            ("dividend_yield= (the foreign rate)", needs_yield),
        )
        return f"{', '.join(text for text, is_so in wanted if is_so) or 'smaller dividends='}, or a forward column"


def _axis_by_values(grid: Grid, labels: Floats) -> str:
    """Bare numbers along a matrix are strikes, moneyness or deltas, whichever alone would span the money."""
    if grid.is_rate_like:
        raise InputError(
            f"{grid.name} does not say what its labels are. Pass axis='strike' or, for basis points from the forward, "
            "axis='offset_bp'."
        )
    forwards = grid.quotes.forward[grid.quotes.forward > 0]
    level = grid.spot or (float(np.median(forwards)) if len(forwards) else None)
    low, high = float(np.nanmin(labels)), float(np.nanmax(labels))
    if level is None:
        raise InputError(f"{grid.name} states no price for the underlying. Pass spot= and rate=, or forward=.")
    strike = level / float(grid.options.get("strike_scale") or 1)
    money = next((unit for unit in (1, 100) if low > 0 and low / NEAR <= unit <= high * NEAR), None)
    fits = {
        "strike": low / NEAR <= strike <= high * NEAR,
        "moneyness": money is not None and money != strike,
        "delta": any(-unit < low <= unit / 4 and unit / 4 <= high < unit for unit in (1, 100)),
    }
    if sum(fits.values()) != 1:
        raise InputError(
            f"{grid.name} is labelled from {low:g} to {high:g}, with the underlying at {level:g}. "
            "Say what the labels are: pass axis='strike', axis='moneyness' or axis='delta'."
        )
    axis = max(fits, key=fits.__getitem__)
    grid.notes.append(f"The labels from {low:g} to {high:g} are read as {axis}, from their size.")
    return axis


def _check_distinct(grid: Grid) -> None:
    """Two labels along a matrix that mean one place, as 50bp and +50bp do."""
    records = grid.records
    places = pd.DataFrame({name: records[name] for name in ("file", "row", "position")}).assign(at=grid.quotes.expiry)
    if (is_repeat := places.duplicated() & places.notna().all(axis="columns")).any():
        at = int(is_repeat.argmax())
        grid.quotes.refuse(at, f"two of its labels are both {records['position'][at]:g}. Correct one, or remove it.")


def axis_of(grid: Grid) -> str:
    axes = set(grid.records["axis"])
    if len(axes) > 1:
        raise InputError(f"{grid.name} and {grid.quotes.file[-1]} place their vols in different ways. Fit them apart.")
    if np.isnan(grid.records["position"]).all() and (grid.records["structure"] == Structure.OPTION).all():
        raise InputError(f"{grid.name} has no value in its column of {axes.pop()}. Fill it in, or add a strike column.")
    (axis,) = axes
    if grid.records.is_grid and axis != "delta":
        _check_distinct(grid)
    if grid.is_rate_like and axis not in ("strike", "offset_bp", "grid_label"):
        raise InputError(
            f"{grid.name} places its vols by {axis}, which has several meanings with normal vols or a shift. Give a "
            "column strike or offset_bp. If a matrix's labels are rates, pass axis='strike'."
        )
    return _axis_by_values(grid, grid.records["position"]) if axis == "grid_label" else axis


def with_curves(grid: Grid, strike: Floats, *, uses_forward: bool) -> Quotes:
    """The quotes at these strikes. They keep the forwards and discounts that came from this table or placed them."""
    forward, domestic, _ = grid.curves()
    is_kept = uses_forward or np.isfinite(grid.records["domestic_rate"]).any()
    quotes = replace(grid.quotes, strike=strike)
    return replace(quotes, forward=forward, discount=domestic) if is_kept else quotes


def at_strikes(grid: Grid) -> Quotes:
    if (is_atm := grid.records["structure"] == Structure.ATM).any():
        grid.quotes.refuse(is_atm.argmax(), "ATM stands among strikes. Write its strike in its place.")
    strike = grid.records["position"] * float(grid.options.get("strike_scale") or 1)
    return with_curves(grid, strike, uses_forward=False)


def at_offsets(grid: Grid) -> Quotes:
    forward = stated_forwards(grid.quotes, grid.default_forward, "its offsets are taken from")
    check_decimal_rates(grid.quotes, forward, "offsets in basis points")
    offset = np.where(grid.records["structure"] == Structure.ATM, 0.0, grid.records["position"])
    return replace(with_curves(grid, (forward + offset / 1e4).round(15), uses_forward=False), forward=forward)


def at_moneyness(grid: Grid, axis: str) -> Quotes:
    position, (forward, _, _) = grid.records["position"], grid.curves()
    has_forwards = bool((grid.quotes.forward > 0).any())
    base = grid.options.get("moneyness") or {"spot_moneyness": "spot", "moneyness": None}.get(axis, "forward")
    if base is None and has_forwards and grid.spot and not np.allclose(forward[grid.is_live], grid.spot):
        raise InputError(
            f"{grid.name} has both a spot and forwards, and does not say which its moneyness is taken on. "
            "Pass moneyness='spot' or moneyness='forward'."
        )
    base = base or ("forward" if has_forwards else "spot")
    if base == "spot" and grid.spot is None:
        raise InputError(f"{grid.name} is quoted by moneyness, and states no spot. Pass spot= and rate=.")
    if base == "forward" and (request := grid.forward_request(forward)):
        raise InputError(f"{grid.name} is quoted by moneyness on the forward, and has none. Give {request}.")
    if axis == "log_moneyness":
        if (is_huge := np.abs(position) > IN_PERCENT).any():
            at = int(is_huge.argmax())
            grid.quotes.refuse(at, f"log-moneyness is {position[at]:g}. Give it as a decimal, such as -0.1.")
        ratio = np.exp(position)
    else:
        if (is_low := position <= 0).any():
            at = int(is_low.argmax())
            grid.quotes.refuse(
                at,
                f"moneyness is {position[at]:g}. Write it as the strike's share, such as 0.9 or 90%, "
                "or name it log_moneyness if it is ln(K/F).",
            )
        ratio = position / (100 if np.nanmedian(position) > IN_PERCENT else 1)
    other = "forward" if base == "spot" else "spot"
    grid.notes.append(f"Moneyness is taken as the strike over the {base}; moneyness={other!r} changes that.")
    ratio = np.where(grid.records["structure"] == Structure.ATM, 1.0, ratio)
    return with_curves(grid, ratio * (forward if base == "forward" else grid.spot), uses_forward=base == "forward")
