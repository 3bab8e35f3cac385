"""Strikes and vols from quotes by delta, and from an FX broker's ATM vols, risk reversals and strangles."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.formulas.delta import delta_neutral_log_moneyness, log_moneyness_at_delta
from volweave.formulas.strangles import SIGNS, BrokerQuotes, broker_smile
from volweave.numerics.arrays import Bools, Floats, Ints, Labels
from volweave.quotes.chain import Quotes
from volweave.quotes.quoting import DeltaConvention
from volweave.vendors.pillars import Structure
from volweave.vendors.placing import Grid, with_curves

SAME_DELTA = 1e-6  # a foreign discount factor this near 1 makes spot and forward deltas one
LARGEST_DECIMAL_DELTA = 1.5  # a premium-adjusted put's may pass 1; larger ones are percentages
_REQUESTS = {
    "delta_type": "delta_type='spot' or 'forward'",
    "premium_adjusted": "premium_adjusted= as False or True",
    "atm": "atm='dns' (the delta-neutral straddle) or 'forward'",
    "strangle": "strangle='market' or 'smile'",
}


class Placed(NamedTuple):
    quotes: Quotes
    rows: Ints  # the record that each quote came from
    conventions: tuple[DeltaConvention, ...] = ()


class _Conventions(NamedTuple):
    """An entry for each record."""

    delta_type: Labels
    premium_adjusted: Bools
    atm: Labels
    strangle: Labels
    discount: Floats  # that multiplies a forward delta


def _conventions(grid: Grid, forward: Floats, foreign: Floats) -> _Conventions:
    """All that is unstated and would move a strike is asked for at once."""
    structure, live = grid.records["structure"], grid.is_live
    said = {name: grid.convention(name) for name in _REQUESTS}
    matters = {
        "delta_type": grid.is_fx | (np.abs(foreign - 1) > SAME_DELTA),
        "premium_adjusted": grid.is_fx,
        "atm": structure == Structure.ATM,
        "strangle": structure == Structure.STRANGLE,
    }
    requests = [text for name, text in _REQUESTS.items() if (pd.isna(said[name]) & matters[name] & live).any()]
    is_spot = said["delta_type"] == "spot"
    if request := grid.forward_request(forward):
        requests.append(request)
    elif np.isnan(foreign[is_spot & live]).any():
        other = ", or rate= (the domestic one)" if grid.spot else ""
        requests.append(f"dividend_yield= (the foreign rate, which discounts a spot delta){other}")
    if requests:
        raise InputError(
            f"{grid.name} is quoted by delta, and its strikes depend on more than it says. Give {'; '.join(requests)}."
        )
    return _Conventions(
        np.where(is_spot, "spot", "forward"),
        np.where(pd.isna(said["premium_adjusted"]), False, said["premium_adjusted"]).astype(bool),
        said["atm"],
        said["strangle"],
        np.where(is_spot, foreign, 1.0),
    )


def _signed_deltas(grid: Grid) -> Floats:
    delta, is_option = grid.records["position"], grid.records["structure"] == Structure.OPTION
    delta = delta / (100 if np.nanmax(np.abs(delta), initial=0) > LARGEST_DECIMAL_DELTA else 1)
    delta = np.where(is_option & (grid.quotes.sign == -1), -np.abs(delta), delta)
    table = pd.DataFrame({"expiry": grid.quotes.expiry, "delta": delta, "vol": grid.quotes.vol})[is_option]
    table = table.dropna().drop_duplicates()
    if (is_rival := table.duplicated(["expiry", "delta"])).any():
        at = is_rival.idxmax()
        grid.quotes.refuse(
            at, f"delta {delta[at]:g} has two vols. Make the puts' deltas negative, or write them as 25P."
        )
    if (is_option & np.isnan(grid.quotes.sign)).any() and not (delta[is_option] < 0).any():
        grid.notes.append("Positive deltas are taken as calls'; kind='put' changes that.")
    return delta


def _atm_k(total_vol: Floats, said: _Conventions) -> Floats:
    return np.where(said.atm == "dns", delta_neutral_log_moneyness(total_vol, is_adjusted=said.premium_adjusted), 0.0)


def _wings(grid: Grid, rows: Ints, delta: Floats, said: _Conventions) -> Ints:
    """Two rows of records: one expiry's risk reversals, and the strangle that goes with each."""
    structure, pairs = grid.records["structure"], []
    for size in np.unique(delta[rows]):
        here = rows[delta[rows] == size]
        reversals, strangles = (
            here[structure[here] == Structure.RISK_REVERSAL],
            here[structure[here] >= Structure.STRANGLE],
        )
        if len(strangles) > 1:  # the market's is the one that trades
            wanted = Structure.SMILE_STRANGLE if said.strangle[here[0]] == "smile" else Structure.MARKET_STRANGLE
            if (structure[strangles] == wanted).any():
                strangles = strangles[structure[strangles] == wanted]
        if len(reversals) != 1 or len(strangles) != 1 or not 0 < size < 0.5:
            grid.quotes.refuse(
                here[0],
                f"delta {size:g} has {len(reversals)} risk reversals and {len(strangles)} strangles. "
                "Give one of each for a delta under 0.5, or leave both empty.",
            )
        pairs.append((reversals[0], strangles[0]))
    return np.array(pairs, np.intp).T


def _broker_quotes(grid: Grid, rows: Ints, delta: Floats, total_vol: Floats, said: _Conventions) -> pd.DataFrame:
    """The calls and puts that one expiry's risk reversals and strangles stand for."""
    structure, years = grid.records["structure"], grid.quotes.expiry[rows[0]]
    atm = np.flatnonzero((grid.quotes.expiry == years) & (structure == Structure.ATM) & (total_vol > 0))
    if len(atm) != 1:
        grid.quotes.refuse(rows[0], f"its expiry has {len(atm)} ATM vols. Give it one, or remove the row.")
    (at,), (reversals, strangles) = atm, _wings(grid, rows, delta, said)
    is_market = np.where(
        structure[strangles] == Structure.STRANGLE,
        said.strangle[strangles] == "market",
        structure[strangles] == Structure.MARKET_STRANGLE,
    )
    smile, traded = broker_smile(
        BrokerQuotes(
            atm_k=_atm_k(total_vol, said)[at],
            atm=total_vol[at],
            delta=delta[reversals],
            risk_reversal=total_vol[reversals],
            strangle=total_vol[strangles],
            is_market=is_market,
            discount=said.discount[at],
            is_adjusted=said.premium_adjusted[at],
        )
    )
    k, total_vols = (np.hstack(pair) for pair in zip(smile, traded, strict=True))
    if not np.isfinite(k + total_vols).all():
        grid.quotes.refuse(
            at,
            "no smile has this ATM vol with these risk reversals and strangles. "
            "Check that they share one unit, and that the conventions are right, or remove the row.",
        )
    records = np.append(reversals, strangles[is_market])
    columns = {
        "record": records,
        "k": k,
        "vol": total_vols / np.sqrt(years),
        "sign": SIGNS,
        "half_spread": (grid.quotes.ask_vol[at] - grid.quotes.bid_vol[at]) / 2,
        "strangle": "market" if is_market.any() else "smile",
    }
    return pd.DataFrame({name: np.broadcast_to(values, k.shape).ravel() for name, values in columns.items()})


def _by_expiry(grid: Grid, said: _Conventions, foreign: Floats, strangles: dict[float, str]) -> list[DeltaConvention]:
    expiry, found = grid.quotes.expiry, []
    is_atm = grid.records["structure"] == Structure.ATM
    for years in np.unique(expiry[grid.is_live]).tolist():
        at = np.argmax(expiry == years)
        atm = next(iter(said.atm[is_atm & (expiry == years)]), said.atm[at])
        found.append(
            DeltaConvention(
                expiry=years,
                delta_type=str(said.delta_type[at]),
                premium_adjusted=bool(said.premium_adjusted[at]),
                atm=atm and str(atm),
                strangle=strangles.get(years),
                foreign_discount=float(foreign[at]) if np.isfinite(foreign[at]) else None,
            )
        )
    return found


def at_deltas(grid: Grid) -> Placed:
    """A vol by delta, or ATM, gives one quote. Risk reversals and strangles are solved an expiry at a time."""
    quotes, structure, (forward, _, foreign) = grid.quotes, grid.records["structure"], grid.curves()
    said, delta = _conventions(grid, forward, foreign), _signed_deltas(grid)
    vol = np.where(np.isnan(quotes.vol), (quotes.bid_vol + quotes.ask_vol) / 2, quotes.vol)
    is_wing = structure >= Structure.RISK_REVERSAL
    vol = np.where(is_wing, vol, np.where(np.isnan(vol), np.fmax(quotes.bid_vol, quotes.ask_vol), vol))
    total_vol = np.where(np.abs(vol) < 1e3, vol, np.nan) * np.sqrt(np.where(grid.is_live, quotes.expiry, np.nan))
    positive = np.where(total_vol > 1e-9, total_vol, np.nan)
    k = log_moneyness_at_delta(delta, positive, discount=said.discount, is_adjusted=said.premium_adjusted)
    k = np.where(structure == Structure.ATM, _atm_k(positive, said), k)
    if (is_unplaced := np.isnan(k) & np.isfinite(delta + positive) & ~is_wing).any():
        at = int(is_unplaced.argmax())
        grid.quotes.refuse(
            at, f"no strike has delta {delta[at]:g} at this vol. Check the conventions, or remove the quote."
        )

    is_solved = is_wing & np.isfinite(total_vol + delta)
    (kept,) = np.nonzero(~is_solved)
    direct = {"record": kept, "k": np.where(is_wing, np.nan, k)[kept], "sign": np.sign(delta[kept])}
    solved = {
        years: _broker_quotes(grid, np.flatnonzero(is_solved & (quotes.expiry == years)), delta, total_vol, said)
        for years in np.unique(quotes.expiry[is_solved]).tolist()
    }
    points = pd.concat([pd.DataFrame(direct), *solved.values()]).sort_values("record", kind="stable")
    rows = points.record.to_numpy(np.intp)
    placed = with_curves(grid, forward, uses_forward=True).take(rows)
    strike = placed.forward * np.exp(np.minimum(points.k.to_numpy(), 100))
    placed = replace(placed, strike=strike, sign=points.sign.to_numpy(copy=True))
    if solved:
        vols, half, is_new = points.vol.to_numpy(), points.half_spread.to_numpy(), is_solved[rows]
        new = {"bid_vol": vols - half, "vol": vols, "ask_vol": vols + half}
        placed = replace(placed, **{n: np.where(is_new, values, getattr(placed, n)) for n, values in new.items()})
        if np.isfinite(half).any():
            grid.notes.append("The smile comes from the mids, and each of its vols is given the ATM vol's spread.")
    conventions = _by_expiry(grid, said, foreign, {years: str(part.strangle[0]) for years, part in solved.items()})
    if any(convention.strangle == "market" for convention in conventions):
        grid.notes.append("The two strikes of each market strangle are quotes too, at vols that reprice it.")
    return Placed(placed, rows, tuple(conventions))
