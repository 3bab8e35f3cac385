"""What market convention says where a file is silent: when quotes were live, and how contracts are exercised."""

from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from volweave.errors import InputError
from volweave.numerics.arrays import Bools, Floats
from volweave.quotes.products import INDEX_ROOTS, TRADED_OVERNIGHT, product_named
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import DAY, VenueName, clock_time
from volweave.vendors.layouts import OWN
from volweave.vendors.options import ReadOptions
from volweave.vendors.records import Records
from volweave.vendors.snapshots import stamp_of
from volweave.vendors.times import given_stamp, is_foreign

# From each date, when Cboe's overnight session opens, against the midnight that starts its trading day.
OVERNIGHT_OPENS = (
    (np.datetime64("2021-11-21"), clock_time(20, 15) - DAY),
    (np.datetime64("2015-03-02"), clock_time(3)),
)
HOURS_MATTER = 5 / 365  # nearer than this, another venue's hours would move a vol by several percent of itself
DAILY_LISTINGS = 10  # days; crypto venues list an expiry for each of the next few days, then only Fridays
EXACT_DAYS = 120  # further out, years counted by another convention can land a day off


def show(moment: np.datetime64) -> str:
    return f"{pd.Timestamp(moment):%a %Y-%m-%d %H:%M}"


def _last_live(records: Records, stamp: np.datetime64, underlying: str) -> np.datetime64:
    """When the quotes in a download were last live."""
    venue, quoted = records.venue, stamp - clock_time(0, records.layout.delay)
    last_close = venue.close_on(venue.last_open_day(quoted - venue.opens))
    if quoted <= last_close:
        return quoted
    opens = next((hour for since, hour in OVERNIGHT_OPENS if stamp > since), None)
    if opens is None or underlying not in TRADED_OVERNIGHT:
        return last_close
    session_day = (quoted - opens).astype("M8[D]")
    is_overnight = venue.is_open(np.array([session_day]))[0] and quoted < session_day + venue.opens
    # Until the overnight book replaces it, the download still quotes the series that expired at the last close.
    shows_last_close = ((records["settlement"] <= last_close) & (records["bid"] > 0)).any()
    return quoted if is_overnight and not shows_last_close else last_close


def valuation_time(records: Records, underlying: str, options: ReadOptions, notes: list[str]) -> np.datetime64 | None:
    venue, stamp = records.venue, stamp_of(records)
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
        if early := records.layout.before_close:
            notes.append(f"This vendor takes its quotes {early} minutes before the close.")
        return venue.close_on(stamp) - clock_time(0, early)
    if records.layout.stamp_is_download_time:
        live = _last_live(records, stamp, underlying).astype("M8[ms]")
        if live != stamp:
            quotes = "delayed quotes" if records.layout.delay else "quotes"
            notes.append(f"The file was downloaded {show(stamp)}; its {quotes} are taken as of {show(live)}.")
        return live
    if records.is_us_listed and stamp == stamp.astype("M8[D]") + venue.closes and venue.close_on(stamp) < stamp:
        notes.append(f"The file is stamped {show(stamp)}, a half day; its quotes are taken as of the early close.")
        return venue.close_on(stamp)
    return stamp


def venue_is_presumed(records: Records, underlying: str) -> bool:
    return records["venue"][0] == "" and underlying not in INDEX_ROOTS


def check_venue(records: Records, underlying: str, expiry: Floats, options: ReadOptions, notes: list[str]) -> None:
    """Say which venue was inferred. Ask, if New York is only presumed and the valuation time points elsewhere."""
    if records.venue_name == "utc":
        notes.append("Times with no zone are taken as UTC.")
    elif records.venue_name != "us" and not (options.get("venue") or records.layout.venue):
        notes.append(f"The venue is {records.venue_name}, from the name {underlying}.")
    if not (venue_is_presumed(records, underlying) and records["is_bare"].any()):
        return
    given = options.get("as_of")
    is_abroad = given is not None and is_foreign(given_stamp("as_of", given, options.get("date_order")))
    if is_abroad or records["as_of_is_foreign"].any():
        if (records["is_bare"] & (expiry > -1 / 365) & (expiry < HOURS_MATTER)).any():
            raise InputError(
                f"{records['file'][0]} is quoted in a zone outside the US and has an expiry within days, but nothing "
                f"says where or at what hour it settles. Pass venue= ({', '.join(get_args(VenueName))}), "
                "or give each expiry its time."
            )
        notes.append("Nothing names the venue, so expiries settle at New York's close; venue= changes that.")


def lists_weekend_expiries(timeline: Timeline, expiry: Floats) -> bool:
    """Whether expiries follow a crypto venue's listing: a run of days that takes in a Sunday, and then Fridays.

    A grid of tenors also lands on Sundays, but it has no such run, or else its later tenors fall on any day.
    """
    years = np.sort(pd.unique(expiry[(expiry > 0) & np.isfinite(expiry)]))
    are_whole_days = np.abs(years * 365 - np.round(years * 365)).max(initial=0) < 1e-4
    if timeline.as_of is None or not (len(timeline.settlements) or are_whole_days):
        return False
    days, is_near = timeline.moments(years).astype("M8[D]"), years * 365 < DAILY_LISTINGS + 0.5
    sundays = days[is_near & np.is_busday(days, weekmask="Sun")]
    gaps = np.abs(np.subtract.outer(sundays, days))
    has_run = ((gaps > 0 * DAY) & (gaps <= 2 * DAY)).any()
    later = days[~is_near & (years * 365 < EXACT_DAYS)]
    return bool(has_run and np.is_busday(later, weekmask="Fri").all())


class Exercise(NamedTuple):
    american: Bools
    is_known: bool  # if not, `american` is a presumption for put-call parity to test


def exercise_style(records: Records, underlying: str, options: ReadOptions, notes: list[str]) -> Exercise:
    stated: Floats = records["american"]
    style: str | None = options.get("exercise")
    if style is None and not np.isnan(stated).all():
        return Exercise(np.where(np.isnan(stated), np.nanmax(stated), stated) == 1, True)
    if style is None and records.in_prices:
        is_index = underlying in INDEX_ROOTS or (not records.is_us_listed and product_named(underlying) is not None)
        style = records.layout.exercise or ("european" if is_index or records.venue.is_european else None)
        if style:
            notes.append(f"Exercise is {style.title()}, by the market's convention.")
        elif records.is_us_listed and underlying[:1].isalpha():
            # Most US roots are stocks, but no list of index roots stays complete.
            return Exercise(np.ones(len(records), bool), False)
        elif records.layout.name == OWN.name:
            notes.append("Exercise is European, as no exercise column says otherwise.")
        else:
            return Exercise(np.zeros(len(records), bool), False)
    return Exercise(np.full(len(records), style == "american"), True)
