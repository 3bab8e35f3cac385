"""The one reader: any input into a `Chain`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from volweave.errors import InputError, as_sentence
from volweave.numerics.arrays import Floats, Labels
from volweave.quotes.chain import Chain, Quotes
from volweave.quotes.ledger import Ledger, Reason
from volweave.quotes.products import ONE_FUTURE_PER_EXPIRY, is_currency_pair
from volweave.quotes.quoting import DeltaConvention, Quoting
from volweave.quotes.screening import screen
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import DAY, YEAR
from volweave.vendors import conventions, displacement, limits, normal_vols, units
from volweave.vendors.captions import blocks
from volweave.vendors.deltas import Placed, at_deltas
from volweave.vendors.header import header_rank, is_zero_curve
from volweave.vendors.lent import Lender
from volweave.vendors.options import ReadOptions, check_options, displacement_of
from volweave.vendors.pillars import Structure
from volweave.vendors.placing import Grid, at_moneyness, at_offsets, at_strikes, axis_of
from volweave.vendors.rates import read_carry
from volweave.vendors.records import Records, join
from volweave.vendors.roots import ticker
from volweave.vendors.rows import read_records
from volweave.vendors.schedules import with_options
from volweave.vendors.settlement import settlement_times
from volweave.vendors.snapshots import RECURRING, of_wanted_form, select, underlying_of
from volweave.vendors.tables import Table, tables
from volweave.vendors.times import SEVERAL_EXPIRIES

SHORTEST_EXPIRY = 1 / (365 * 24 * 60)  # a minute


def read(source: object, options: ReadOptions) -> Chain:
    """One underlying's quotes at one time."""
    records, curve_tables = gather(source, options)
    return assemble(records, options, curve_tables)


def gather(source: object, options: ReadOptions, usual_name: str | None = None) -> tuple[Records, list[Table]]:
    """The records of one snapshot, and any zero curves. Of several underlyings, the usual one is picked by default."""
    parts: list[Records] = []
    curve_tables: list[Table] = []
    rows = 0
    for part in stream_records(source, options, curve_tables):
        parts.append(part)
        rows += len(part)
        limits.refuse_over(rows, limits.ROWS, "quotes", part["file"][0])
    if not parts:
        raise InputError("The input has no rows of quotes. Check that the download or export finished.")
    records = select(join(of_wanted_form(parts, options)), options, usual_name)
    if len(records) < rows:
        note = f"The options pick {len(records):,} of the input's {rows:,} quotes."
        records = replace(records, notes=(*records.notes, note))
    return records, curve_tables


def quote_tables(source: object, renames: Mapping[str, str], limit: float | None) -> Iterator[Table]:
    """An input's tables of quotes, and its zero curves."""
    return blocks(tables(source, partial(header_rank, renames=renames), limit), renames)


def stream_records(
    source: object, options: ReadOptions, curve_tables: list[Table], limit: float | None = None
) -> Iterator[Records]:
    """An input's records, a part at a time. Zero curves found on the way are added to `curve_tables`."""
    check_options(options)
    for table in quote_tables(source, options.get("columns") or {}, limit):
        if is_zero_curve(table.header):
            curve_tables.append(table)
        elif (records := read_records(table, options)) is not None:
            yield records


def _expiry_years(records: Records, as_of: np.datetime64 | None, settlement: Labels, notes: list[str]) -> Floats:
    """Dates outrank a count of days or years, since vendors count in different ways."""
    counted, is_dated = records["years"], ~np.isnat(settlement)
    if as_of is None and is_dated.any():
        days = counted[is_dated & np.isfinite(counted)] * 365
        # Some vendors leave today out of a whole count of days, or round down, so it does not fix the date.
        if np.allclose(days, np.round(days), rtol=0, atol=1e-9) and not records["counts_years"].any():
            first = np.fmin.reduce(records["settlement"]).astype("M8[D]")
            raise InputError(
                f"{records['file'][0]} does not say when it was quoted (its first expiry is {first}). "
                + ("Its count of days may be a day out, as vendors count differently. " if len(days) else "")
                + "Pass the date or time with as_of=."
            )
        notes.append("With no valuation date, the file's time to expiry is used, not its expiry dates.")
    if as_of is None:
        return counted
    expiry = np.where(is_dated, (settlement - as_of) / YEAR, counted)
    whole_days = (records["settlement"].astype("M8[D]") - as_of.astype("M8[D]")) / DAY
    miss = np.fmin(np.abs(counted - expiry) * 365, np.abs(counted * 365 - whole_days))
    # A year of 365.25 days is no conflict.
    if (disagrees := miss > 0.5 + 0.001 * np.abs(whole_days)).any():
        at = int(disagrees.argmax())
        notes.append(
            f"The dates are used, not the file's count of days or years, which disagrees: row {records['row'][at]} "
            f"counts {counted[at] * 365:.4g} days where its dates are {expiry[at] * 365:.4g} apart."
        )
    return expiry


def _check_ranges(records: Records, expiry: Floats) -> None:
    place = records["file"][0]
    limits.refuse_over(len(records), limits.QUOTES, "quotes in one chain", place, "Leave out some expiries or strikes")
    limits.refuse_over(
        len(pd.unique(expiry)), limits.EXPIRIES, "expiries", place, "Check that column, or leave some out"
    )
    finite_expiry = np.where(np.isfinite(expiry), expiry, np.nan)
    for name, values, low, high, remedy in (
        ("expiry", finite_expiry, -np.inf, limits.YEARS, f"Give at most {limits.YEARS:g} years"),
        ("discount", records["discount"], 1e-3, 2.0, "Give a discount factor, such as 0.97"),
    ):
        if (is_outside := (values < low) | (values > high)).any():
            at = int(is_outside.argmax())
            records.refuse(at, f"{name} is {values[at]:g}. {remedy}.")


def _check_one_expiry_each(records: Records) -> None:
    """Where the rows do not state their expiry, strikes that come again at other prices belong to another."""
    if records.rows_state_expiry:
        return
    contracts = records.contracts()
    quotes = contracts.assign(**{name: records[name] for name in ("bid", "ask", "price", "vol")})
    is_rival = contracts.duplicated() & ~quotes.duplicated()
    if is_rival.sum() > max(RECURRING * len(records), 2):
        at = int(is_rival.argmax())
        raise InputError(
            f"{records['file'][at]}, row {records['row'][at]} quotes strike {records['strike'][at]:g} again, as many "
            f"rows do, so they cannot share one expiry or kind. {SEVERAL_EXPIRIES} Then drop expiry=. "
            "For calls and puts, add a kind column."
        )


def _with_strikes(grid: Grid) -> Placed:
    axis, rows = axis_of(grid), np.arange(len(grid.quotes))
    if axis == "delta":
        return at_deltas(grid)
    if axis == "offset_bp":
        return Placed(at_offsets(grid), rows)
    return Placed(at_strikes(grid) if axis == "strike" else at_moneyness(grid, axis), rows)


def _timeline(
    records: Records, underlying: str, as_of: np.datetime64 | None, settlement: Labels, expiry: Floats,
    options: ReadOptions, notes: list[str],
) -> Timeline:  # fmt: skip
    timeline = Timeline(as_of, records.venue_name, np.unique(settlement[(expiry > 0) & ~np.isnat(settlement)]))
    is_unknown = conventions.venue_is_presumed(records, underlying) or records.venue_name == "utc"
    if is_unknown and not options.get("venue") and conventions.lists_weekend_expiries(timeline, expiry):
        notes.append("Daily expiries run through a weekend, so the market is taken to trade all week.")
        return replace(timeline, venue_name="crypto" if records.venue_name == "utc" else "all_week")
    return timeline


def _spot(records: Records, options: ReadOptions, notes: list[str]) -> float | None:
    if (given := options.get("spot")) is not None:
        return float(given)
    spots = units.underlying_prices(records, "spot", options, notes)
    spots = spots[(spots + displacement_of(options) > 0) & (spots < displacement.HIGHEST_LEVEL)]
    return float(np.median(spots)) if len(spots) else None


def _in_black_terms(grid: Grid, quotes: Quotes) -> Quotes:
    """Prices or lognormal vols of a positive underlying, which is all that a fit knows."""
    records, options, amount = grid.records, grid.options, displacement_of(grid.options)
    if records.in_prices or not records.in_normal_vols:
        quotes = displacement.displaced(quotes, amount, grid.default_forward if amount else None)
        if not (records.in_prices or grid.is_fx or options.get("vol_type")):
            normal_vols.check_lognormal(quotes, amount, grid.notes)
        return quotes
    quotes = replace(quotes, forward=displacement.stated_forwards(quotes, grid.default_forward, "normal vols need"))
    if options.get("vol_unit") != "decimal" and (options.get("vol_unit") or records.vol_unit_is_stated):
        displacement.check_decimal_rates(quotes, quotes.strike, "normal vols in percent or basis points")
    return normal_vols.as_lognormal(displacement.displaced(quotes, amount, None), amount)


def _without_lent(quotes: Quotes, grid: Grid, has_spot: bool) -> Quotes:
    """Forwards and discounts stay only where the table itself gave them."""

    def has_column(name: str) -> bool:
        return not grid.records.has_strikes and bool(np.isfinite(grid.records[name]).any())

    if np.isfinite(grid.quotes.forward).any() or (has_spot and has_column("foreign_rate")):
        return quotes
    unknown, has_rates = np.full(len(quotes), np.nan), has_column("domestic_rate") or (grid.quotes.discount > 0).any()
    return replace(quotes, forward=unknown, discount=quotes.discount if has_rates else unknown)


def assemble(records: Records, options: ReadOptions, curve_tables: list[Table], lender: Lender | None = None) -> Chain:
    """One snapshot's records into a chain."""
    notes = [f"Layout: {records.layout.name}.", *records.notes] if records.layout.signature else list(records.notes)
    underlying, amount = ticker(options.get("underlying") or underlying_of(records)), displacement_of(options)
    as_of = conventions.valuation_time(records, underlying, options, notes)
    american, exercise_is_known = conventions.exercise_style(records, underlying, options, notes)
    settlement = settlement_times(records, underlying, american, notes)
    expiry = _expiry_years(records, as_of, settlement, notes)
    conventions.check_venue(records, underlying, expiry, options, notes)
    expiry = np.where((expiry > 0) & (expiry < SHORTEST_EXPIRY), 0.0, expiry)
    _check_ranges(records, expiry)
    timeline = _timeline(records, underlying, as_of, settlement, expiry, options, notes)
    _check_one_expiry_each(records)

    spot, carry = _spot(records, options, notes), read_carry(options, curve_tables, timeline)
    on_futures = options.get("futures")
    if on_futures is None:
        on_futures = records.layout.on_futures or records.venue.on_futures or underlying in ONE_FUTURE_PER_EXPIRY
    is_fx = is_currency_pair(underlying) or (not records.has_strikes and max(records["structure"]) > Structure.ATM)
    lent = lender(timeline, expiry, spot) if lender else None
    # A price in coin is only as good as its forward, so that needs today's spot.
    prices, in_coin = units.read_prices(records, expiry, options, notes, lent if spot else None)
    quotes = Quotes(
        file=records["file"],
        row=records["row"],
        expiry=expiry,
        strike=records["strike"],
        sign=records["sign"],
        american=american,
        **prices,
        **units.read_vols(records, spot, options, notes, is_fx=is_fx),
    )
    displacement.check_forwards(quotes, amount)

    level = lent.spot if lent else spot
    grid = Grid(quotes, records, timeline, level, carry, bool(on_futures), is_fx, options, notes, lent)
    delta_conventions: tuple[DeltaConvention, ...] = ()
    if not records.has_strikes:
        quotes, rows, delta_conventions = _with_strikes(grid)
        records = records.take(rows)
    placed_on = quotes.forward + amount
    quotes = _in_black_terms(grid, quotes)
    quotes = _without_lent(quotes, grid, spot is not None) if lent else quotes
    is_floating = np.isfinite(placed_on).any() and np.isnan(quotes.forward).all()
    # A file of nothing but adjusted contracts is a chain of its own.
    adjusted = records["adjusted"] & ~records["adjusted"].all()
    quotes, ledger = screen(
        quotes, Ledger.of(len(quotes)).record(adjusted, Reason.ADJUSTED), in_prices=records.in_prices
    )
    return Chain(
        table=quotes,
        ledger=ledger,
        index=pd.RangeIndex(len(records)) if records.index is None else records.index,
        timeline=timeline,
        underlying=underlying or None,
        spot=None if spot is None else spot + amount,
        carry=carry,
        on_futures=bool(on_futures),
        exercise_is_known=exercise_is_known,
        notes=tuple(map(as_sentence, notes)),
        quoting=Quoting(with_options(delta_conventions, options, timeline), amount, records.in_normal_vols, in_coin),
        placed_on=placed_on if is_floating else None,
    )
