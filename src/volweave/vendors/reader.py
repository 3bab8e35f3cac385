"""The one reader: any source into a `Chain`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Floats, group_median
from volweave.quotes.chain import Chain, Quotes
from volweave.quotes.reasons import Reason
from volweave.quotes.screening import screen
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import ONE_FUTURE_PER_EXPIRY, YEAR
from volweave.vendors import conventions, limits
from volweave.vendors.carry import read_carry
from volweave.vendors.header import is_header, is_zero_curve
from volweave.vendors.layouts import OWN
from volweave.vendors.options import ReadOptions, check_options
from volweave.vendors.records import Records, join, read_records
from volweave.vendors.snapshots import select, underlying_of
from volweave.vendors.sources import Table, tables

HIGHEST_TYPICAL_VOL = 5.0  # a median above it may be in percent
SHORTEST_EXPIRY = 1 / (365 * 24 * 60)  # a minute


def read_chain(source: object, **options: Unpack[ReadOptions]) -> Chain:
    """Read one underlying's quotes at one time.

    `source` is a path, a list of paths, a pandas or Polars frame, an open file, or "-" for standard input.
    Pass options only where the file is silent; an error names any that is needed. See `ReadOptions`.
    """
    parts: list[Records] = []
    curve_tables: list[Table] = []
    rows = 0
    for part in stream_records(source, options, curve_tables):
        parts.append(part)
        rows += len(part)
        limits.refuse_over(rows, limits.ROWS, "quotes", part["source"][0])
    if not parts:
        raise InputError("The input has no rows of quotes. Check that the download or export finished.")
    records = select(join(parts), options)
    if len(records) < rows:
        note = f"The options pick {len(records):,} of the input's {rows:,} quotes."
        records = replace(records, notes=(*records.notes, note))
    return assemble(records, options, curve_tables)


def stream_records(
    source: object, options: ReadOptions, curve_tables: list[Table], limit: float | None = None
) -> Iterator[Records]:
    """A source's records, a part at a time. Zero curves found on the way are added to `curve_tables`."""
    check_options(options)
    for table in tables(source, partial(is_header, renames=options.get("columns") or {}), limit):
        if is_zero_curve(table.header):
            curve_tables.append(table)
        elif (records := read_records(table, options)) is not None:
            yield records


def _vols(records: Records, options: ReadOptions) -> dict[str, Floats]:
    vols = {name: records[name] for name in ("bid_vol", "vol", "ask_vol")}
    stated = np.concatenate(list(vols.values()))
    stated = stated[(stated > 0) & np.isfinite(stated)]
    if options.get("vol_unit") is None and len(stated) and np.median(stated) > HIGHEST_TYPICAL_VOL:
        raise InputError(
            f"The median vol in {records['source'][0]} is {np.median(stated):g}, which may be in percent. "
            "Pass vol_unit='percent' or vol_unit='decimal'."
        )
    if options.get("vol_unit") is None and len(np.unique(stated)) > 2 and (stated % 1 == 0).all():
        raise InputError(
            f"Every vol in {records['source'][0]} is a whole number, as a volume would be. "
            "Name the right column with columns=, or pass vol_unit='percent'."
        )
    return vols


def _coin_forwards(records: Records, expiry: Floats) -> Floats:
    """Forwards from parity in coin, C - P = 1 - K/F, on the five strikes of each expiry nearest the money."""
    mid = np.where(np.isnan(records["price"]), (records["bid"] + records["ask"]) / 2, records["price"])
    rows = pd.DataFrame({"expiry": expiry, "strike": records["strike"], "gap": records["sign"] * mid})
    gaps = rows.groupby(["expiry", "strike"]).gap.sum(min_count=2).dropna().sort_values(key=abs).reset_index()
    nearest = gaps.groupby("expiry").head(5)
    return (nearest.strike / (1 - nearest.gap)).groupby(nearest.expiry).median().reindex(expiry).to_numpy()


def _prices(records: Records, expiry: Floats, options: ReadOptions, notes: list[str]) -> dict[str, Floats]:
    """Bid, ask, price, forward and discount, all in the strike's currency."""
    prices = {name: records[name] for name in ("bid", "ask", "price")}
    if options.get("use_last"):
        is_dead = ~((prices["bid"] > 0) | (prices["ask"] > 0) | (prices["price"] > 0)) & (records["last"] > 0)
        prices = {n: np.where(is_dead, records["last"] if n == "price" else np.nan, v) for n, v in prices.items()}
        notes.append(f"Last trade prices stand in for {is_dead.sum():,} quotes with no live market.")
    forward, discount = records["forward"], records["discount"]
    if (given := options.get("forward")) is not None:
        forward = np.full(len(records), float(given))
    is_inverse = records.layout.premium_in_coin and "_" not in records["root"][0]  # BTC_USDC is quoted in cash
    if records.in_prices and (options.get("premium") or ("coin" if is_inverse else "cash")) == "coin":
        forward = _coin_forwards(records, expiry) if np.isnan(forward).all() else forward
        _, group = np.unique(expiry, return_inverse=True)
        forward = group_median(forward[forward > 0], group[forward > 0], int(group.max()) + 1)[group]
        if np.isnan(forward).all():
            raise InputError(f"{records['source'][0]} has premiums in coin, but no forward. Pass forward=.")
        prices, discount = {name: values * forward for name, values in prices.items()}, np.ones(len(records))
        notes.append("Premiums in coin are converted at each expiry's forward, with no discounting.")
    return prices | {"forward": forward, "discount": discount}


def _check_ranges(records: Records, expiry: Floats) -> None:
    place = records["source"][0]
    limits.refuse_over(len(records), limits.QUOTES, "quotes in one chain", place)
    limits.refuse_over(len(pd.unique(expiry)), limits.EXPIRIES, "expiries", place)
    finite_expiry = np.where(np.isfinite(expiry), expiry, np.nan)
    for name, values, low, high, remedy in (
        ("expiry", finite_expiry, -np.inf, limits.YEARS, f"Give at most {limits.YEARS:g} years"),
        ("forward", records["forward"], 1e-12, 1e15, "Give a positive price"),
        ("discount", records["discount"], 1e-3, 2.0, "Give a discount factor, such as 0.97"),
    ):
        for at in np.flatnonzero((values < low) | (values > high))[:1]:
            raise InputError(f"{records['source'][at]}, row {records['row'][at]}: {name} is {values[at]:g}. {remedy}.")


def assemble(records: Records, options: ReadOptions, curve_tables: list[Table]) -> Chain:
    """One snapshot's records into a chain."""
    notes = [f"Layout: {records.layout.name}.", *records.notes] if records.layout.signature else list(records.notes)
    underlying = (options.get("underlying") or underlying_of(records)).upper().lstrip("^$_")
    as_of = conventions.valuation_time(records, underlying, options, notes)
    settlement, expiry = conventions.settlement_times(records, underlying, notes), records["years"]
    if records.venue_name == "utc":
        notes.append("Times with no zone are taken as UTC.")
    if as_of is not None:
        expiry = np.where(np.isnat(settlement), expiry, (settlement - as_of) / YEAR)
    elif np.isnan(expiry).all() and not np.isnat(settlement).all():
        raise conventions.missing_valuation_time(records)
    expiry = np.where((expiry > 0) & (expiry < SHORTEST_EXPIRY), 0.0, expiry)
    _check_ranges(records, expiry)
    listed = np.unique(settlement[(expiry > 0) & ~np.isnat(settlement)])
    timeline = Timeline(as_of, records.venue_name, listed)

    american = conventions.is_american(records, underlying, options, notes)
    if american is None and records.in_prices and records.layout.name == OWN.name:
        notes.append("Exercise is European, as no exercise column says otherwise.")
    # A file of nothing but adjusted contracts is a chain of its own.
    adjusted = records["adjusted"] & ~records["adjusted"].all()
    quotes = Quotes(
        source=records["source"],
        row=records["row"],
        expiry=expiry,
        strike=records["strike"],
        sign=records["sign"],
        american=np.zeros(len(records), bool) if american is None else american,
        reason=np.where(adjusted, Reason.ADJUSTED, Reason.FITTED).astype(np.int8),
        **_prices(records, expiry, options, notes),
        **_vols(records, options),
    )
    spots = records["spot"][(records["spot"] > 0) & (records["spot"] < 1e15)]
    spot = options.get("spot") or (np.median(spots) if len(spots) else None)
    on_futures = options.get("futures")
    return Chain(
        table=screen(quotes, in_prices=records.in_prices),
        index=pd.RangeIndex(len(records)) if records.index is None else records.index,
        timeline=timeline,
        underlying=underlying or None,
        spot=None if spot is None else float(spot),
        carry=read_carry(options, curve_tables, timeline),
        on_futures=records.layout.on_futures or underlying in ONE_FUTURE_PER_EXPIRY
        if on_futures is None
        else on_futures,
        exercise_is_known=american is not None or not records.in_prices or records.layout.name == OWN.name,
        notes=tuple(notes),
    )
