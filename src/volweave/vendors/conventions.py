"""What market convention says where a file is silent: when quotes were live, when and how contracts settle."""

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Floats, Labels
from volweave.quotes.venues import DAY, INDEX_ROOTS, TRADED_OVERNIGHT, VENUES, Venue, clock_time
from volweave.vendors.options import ReadOptions
from volweave.vendors.records import Records
from volweave.vendors.snapshots import stamp_of
from volweave.vendors.times import given_stamp

CBOE_DELAY = clock_time(0, 15)
OVERNIGHT_OPENS = clock_time(20, 15)
LAST_SATURDAY_EXPIRY = np.datetime64("2015-12-31")


def show(moment: np.datetime64) -> str:
    return f"{pd.Timestamp(moment):%a %Y-%m-%d %H:%M}"


def _last_live(records: Records, stamp: np.datetime64, underlying: str, venue: Venue) -> np.datetime64:
    """When the quotes in a delayed download were last live."""
    quoted = stamp - CBOE_DELAY
    last_close = venue.last_open_day(quoted - venue.opens) + venue.closes
    if quoted <= last_close:
        return quoted
    session_day = (quoted - OVERNIGHT_OPENS + DAY).astype("M8[D]")
    is_overnight = venue.is_open(np.array([session_day]))[0] and quoted < session_day + venue.opens
    # Until the overnight book replaces it, the download still quotes the series that expired at the last close.
    shows_last_close = ((records["settlement"] <= last_close) & (records["bid"] > 0)).any()
    is_live = is_overnight and underlying in TRADED_OVERNIGHT and stamp > np.datetime64("2021-11-21")
    return quoted if is_live and not shows_last_close else last_close


def valuation_time(records: Records, underlying: str, options: ReadOptions, notes: list[str]) -> np.datetime64 | None:
    venue, stamp = VENUES[records.venue_name], stamp_of(records)
    is_bare = (records["as_of_is_bare"] | np.isnat(records["as_of"])).all()
    if (given := options.get("as_of")) is not None:
        wanted = given_stamp("as_of", given, options.get("date_order"))
        moment = wanted.at(venue)
        same_day = stamp.astype("M8[D]") == moment.astype("M8[D]")
        if not (same_day and wanted.is_bare):
            if not (np.isnat(stamp) or same_day):
                notes.append(f"The file is dated {stamp.astype('M8[D]')}; as_of overrides it.")
            return moment
    if np.isnat(stamp):
        return None
    if is_bare:
        return stamp.astype("M8[D]") + venue.closes.astype("m8[ms]")
    if records.layout.stamp_is_download_time:
        live = _last_live(records, stamp, underlying, venue).astype("M8[ms]")
        notes.append(f"The file was downloaded {show(stamp)}; its delayed quotes are taken as of {show(live)}.")
        return live
    return stamp


def settlement_times(records: Records, underlying: str, notes: list[str]) -> Labels:
    """Bare expiry dates settle at the close, or at the open for the index roots that do."""
    venue, stated, is_bare = VENUES[records.venue_name], records["settlement"], records["is_bare"]
    if not is_bare.any():
        return stated
    codes, days = pd.factorize(stated.astype("M8[D]").view("i8"))
    days = days.view("M8[D]")
    if records.layout.us_listed or records.layout.venue == "us":
        is_saturday = np.is_busday(days, weekmask="Sat") & (days <= LAST_SATURDAY_EXPIRY)
        days[is_saturday] = [venue.last_open_day(day) for day in days[is_saturday]]
        if is_saturday.any():
            notes.append("Saturday expiries are moved to the last trading day before.")
    at_open = np.zeros(len(stated), bool)
    if records.venue_name == "us" and underlying in INDEX_ROOTS:
        root, roots = pd.factorize(records["root"])
        at_open = np.array([name in INDEX_ROOTS and INDEX_ROOTS[name].settles_at_open for name in roots])[root]
        if not any(roots) and INDEX_ROOTS[underlying].settles_at_open and np.isnan(records["settles_at_open"]).any():
            third_friday = np.busday_offset(days.astype("M8[M]"), 2, roll="forward", weekmask="Fri")
            at_open = ((days == third_friday) | (underlying == "VIX"))[codes]
            notes.append(f"No root is given, so monthly {underlying} expiries are taken to settle at the open.")
    at_open = np.where(np.isnan(records["settles_at_open"]), at_open, records["settles_at_open"] == 1)
    return np.where(is_bare, days[codes] + np.where(at_open, venue.opens, venue.closes), stated)


def is_american(records: Records, underlying: str, options: ReadOptions, notes: list[str]) -> Bools | None:
    """None where nothing tells."""
    stated: Floats = records["american"]
    style = options.get("exercise")
    if style is None and not np.isnan(stated).all():
        return np.where(np.isnan(stated), np.nanmax(stated), stated) == 1
    if style is None and records.in_prices:
        is_equity = underlying[:1].isalpha() and (records.layout.us_listed or records.layout.venue == "us")
        style = "european" if underlying in INDEX_ROOTS else "american" if is_equity else None
        style = (
            "american" if records.layout.exercise == "american" else "european" if records.layout.exercise else style
        )
        if style:
            notes.append(f"Exercise is {str(style).title()}, by the market's convention.")
    return None if style is None else np.full(len(records), style == "american")


def missing_valuation_time(records: Records) -> InputError:
    first = np.fmin.reduce(records["settlement"]).astype("M8[D]")
    return InputError(
        f"{records['source'][0]} does not say when it was quoted (its first expiry is {first}). "
        "Pass the date or time with as_of=."
    )
