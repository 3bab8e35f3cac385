"""When a contract settles, where the file gives only its day."""

import numpy as np
import pandas as pd

from volweave.numerics.arrays import Bools, Labels
from volweave.quotes.products import ALWAYS_AT_OPEN, CME_INDEX_FUTURES, INDEX_ROOTS, PM_SUFFIXES, product_named
from volweave.quotes.venues import LAST_SATURDAY_EXPIRY, Venue, third_fridays
from volweave.vendors.records import Records


def _trading_days(days: Labels, venue: Venue, notes: list[str]) -> Labels:
    """US monthlies were dated on Saturdays until 2015, and some vendors keep a third Friday that is a holiday."""
    is_saturday = np.is_busday(days, weekmask="Sat") & (days <= LAST_SATURDAY_EXPIRY)
    is_holiday = (days == third_fridays(days)) & ~venue.is_open(days)
    moved = days.copy()
    for which, name in ((is_saturday, "Saturday"), (is_holiday, "Holiday")):
        if which.any():
            moved[which] = [venue.last_open_day(day) for day in days[which]]
            notes.append(f"{name} expiries are moved to the last trading day before.")
    return moved


def _us_at_open(records: Records, underlying: str, is_monthly: Bools, notes: list[str]) -> Bools:
    """The root tells. Failing that, IvyDB's weekly mark does, then its flag for the class, then the calendar."""
    codes, roots = pd.factorize(records["root"])
    by_root = {root: INDEX_ROOTS[root].settles_at_open for root in roots if root in INDEX_ROOTS}
    second_roots = sorted({underlying + suffix for suffix in PM_SUFFIXES}.intersection(roots))
    if second_roots and underlying not in INDEX_ROOTS:
        by_root |= {underlying: True} | dict.fromkeys(second_roots, False)
        notes.append(f"{underlying} is taken to settle at the open, and {second_roots[0]} at the close.")
    known = np.array([by_root.get(root, np.nan) for root in roots], float)[codes]
    if underlying in ALWAYS_AT_OPEN:
        return np.ones(len(records), bool)
    has_two_roots = underlying in INDEX_ROOTS and INDEX_ROOTS[underlying].settles_at_open
    known = np.where(np.isnan(known) & has_two_roots & records["is_weekly"], 0.0, known)
    if has_two_roots:  # the flag may be the whole index's, so it cannot make a weekly settle at the open
        known = np.where(np.isnan(known) & ~is_monthly, 0.0, known)
    known = np.where(np.isnan(known), records["class_settles_at_open"], known)
    is_presumed = np.isnan(known) & has_two_roots
    if (is_presumed & np.isnan(records["settles_at_open"])).any():
        notes.append(f"No root is given, so monthly {underlying} expiries are taken to settle at the open.")
    return (known == 1) | is_presumed


def _cme_at_open(records: Records, underlying: str, is_quarterly: Bools, notes: list[str]) -> Bools:
    codes, roots = pd.factorize(records["root"])
    names = [root or underlying for root in roots]
    at_open = np.array([not name or name in CME_INDEX_FUTURES for name in names])[codes] & is_quarterly
    if (at_open & np.isnan(records["settles_at_open"])).any():
        notes.append("Quarterly expiries are taken to settle at the open, with their future.")
    return at_open


def settlement_times(records: Records, underlying: str, american: Bools, notes: list[str]) -> Labels:
    """A bare expiry date settles at that day's close, unless its venue, its root or a column says otherwise."""
    venue, stated, is_bare = records.venue, records["settlement"], records["is_bare"]
    if records.is_us_listed:  # brokers stamp every expiry 16:00, whatever the root and the day
        is_bare = is_bare | (stated == stated.astype("M8[D]") + venue.closes)
    if not is_bare.any():
        return stated
    codes, days = pd.factorize(stated.astype("M8[D]").view("i8"))
    days = days.view("M8[D]")
    if records.is_us_listed or (records.venue_name == "us" and underlying in INDEX_ROOTS):
        days = _trading_days(days, venue, notes)
    usual, at_open = venue.closes_on(days)[codes], np.zeros(len(records), bool)
    if records.venue_name == "us":
        at_open = _us_at_open(records, underlying, venue.is_monthly_expiry(days)[codes], notes)
    elif records.venue_name == "cme":
        is_quarterly = venue.is_monthly_expiry(days) & (days.astype("M8[M]").view("i8") % 3 == 2)
        at_open = _cme_at_open(records, underlying, is_quarterly[codes], notes)
    elif venue.settles is not None and not american.all():  # stock options run to the close
        product = product_named(underlying)
        is_own = product is not None and product.venue_name == records.venue_name
        hour = product.settles if product and is_own and product.settles else venue.settles
        usual = days[codes] + hour
        notes.append(f"Expiries settle at {pd.Timestamp(0) + hour:%H:%M}, as index options do there.")
    at_open = np.where(np.isnan(records["settles_at_open"]), at_open, records["settles_at_open"] == 1)
    settlement = np.where(is_bare, np.where(at_open, days[codes] + venue.opens, usual), stated)
    if (is_bare & ~records["is_bare"] & (settlement != stated)).any():
        notes.append("Expiries stamped with the usual close are moved to the open or a half day's close.")
    return settlement
