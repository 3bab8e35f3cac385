"""Venues' calendars, and dates and durations into years."""

from datetime import timedelta
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

from volweave.market.clock import ClockPrior, clock_parts
from volweave.quotes.timeline import Timeline
from volweave.quotes.venues import VENUES, VenueName

HOUR = 1 / 8760


def at(moment, venue="us"):
    return Timeline(np.datetime64(moment, "ms"), venue)


@pytest.mark.parametrize(
    ("venue", "calendar"),
    [
        ("us", ql.UnitedStates(ql.UnitedStates.NYSE)),
        ("eurex", ql.Germany(ql.Germany.Eurex)),
        ("japan", ql.Japan()),
    ],
)
def test_holidays_agree_with_quantlib(venue, calendar):
    days = np.arange("2022-01-01", "2026-01-01", dtype="M8[D]")
    expected = [calendar.isBusinessDay(ql.Date(str(day), "%Y-%m-%d")) for day in days]
    np.testing.assert_array_equal(VENUES[venue].is_open(days), expected)


def test_every_venue_that_can_be_chosen_or_was_ever_saved_is_declared():
    assert {*get_args(VenueName), "us", "nymex", "india", "crypto", "utc"} <= VENUES.keys()


@pytest.mark.parametrize(
    ("venue", "day", "hours"),
    [
        ("us", "2025-11-28", 13),
        ("us", "2024-07-03", 13),
        ("us", "2025-12-24", 13),
        ("us", "2021-12-23", 16),
        ("cme", "2025-11-28", 12),
        ("japan", "2024-11-01", 15.25),
        ("japan", "2024-11-05", 15.75),
    ],
)
def test_a_bare_date_is_that_days_close(venue, day, hours):
    timeline = at(day, venue)
    assert timeline.years(day) == pytest.approx(hours * HOUR)
    assert timeline.label(hours * HOUR) == day


def test_the_clock_stops_early_on_a_half_day():
    def trading_days(start, hours):
        expiries = np.array(hours) * HOUR
        parts = clock_parts(at(start), expiries, np.empty(0), ClockPrior())
        return np.interp(expiries, parts.times, parts.trading) * 365

    # A session of 6.5 hours carries 0.7 of a day's variance.
    np.testing.assert_allclose(trading_days("2025-11-28T10:00", [3, 6]), 0.7 * 3 / 6.5)
    np.testing.assert_allclose(trading_days("2025-11-21T10:00", [3, 6]), [0.7 * 3 / 6.5, 0.7 * 6 / 6.5])


@pytest.mark.parametrize(
    "duration", [pd.Timedelta(hours=36), timedelta(hours=36), np.timedelta64(36, "h"), "1 days 12:00:00", "1.5D"]
)
def test_durations_are_years(duration):
    for when in (duration, [duration], [duration, 36 * HOUR], pd.Series([duration])):
        np.testing.assert_allclose(Timeline().years(when), 36 * HOUR)
