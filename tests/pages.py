"""Chains that give a page something to show, and readers of what a page holds."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
from support import textbook_black

from volweave.lab.simulated import listed_chain

HOSTILE = "</script><img src=x onerror=alert(1)>$title"


def flawed_chain():
    """Stale quotes in a wing and near the money, quotes that the fit must miss, and one of each one-sided kind."""
    chain = listed_chain(5, 31)

    def row(expiry, kind, place):
        return chain.index[(chain.expiry == chain.expiry.unique()[expiry]) & (chain.kind == kind)][place]

    for at in (row(4, "put", 1), row(2, "call", -8)):
        chain.loc[at, ["bid", "ask"]] *= 1.8
    chain.loc[row(3, "call", 16), ["bid", "ask"]] += 25  # the twin of a fitted put
    chain.loc[row(1, "call", -7), "ask"] = np.nan
    chain.loc[row(1, "put", 8), "bid"] = 0
    chain.loc[row(1, "put", 12), ["bid", "ask"]] = 0
    return chain.drop([row(1, "put", -7), row(1, "call", 8), row(4, "call", 1), row(2, "put", -8)])


def stock_chain():
    """Earnings on day 25 with a move of 7%, and 0.80 paid on day 40 and each quarter after."""
    parts, strikes = [], np.arange(80.0, 121, 2.5)
    for day in (7, 14, 21, 28, 35, 49, 77, 105, 168, 259):
        years, paid_on = day / 365, np.arange(40, day + 1, 91) / 365
        forward = (100 - 0.8 * np.exp(-0.04 * paid_on).sum()) * np.exp(0.04 * years)
        vol = np.sqrt((0.25 - 0.1 * np.log(strikes / forward)) ** 2 + 0.07**2 * (day >= 25) / years)
        expiry = str(np.datetime64("2026-03-06") + np.timedelta64(day, "D"))
        for kind, sign in (("call", 1), ("put", -1)):
            value = np.exp(-0.04 * years) * textbook_black(forward, strikes, years, vol, sign)
            sides = {"bid": np.maximum(value - 0.02, 0).round(2), "ask": (value + 0.02).round(2)}
            parts.append(pd.DataFrame({"expiry": expiry, "strike": strikes, "kind": kind, **sides}))
    return pd.concat(parts).assign(underlying="STOCK", as_of="2026-03-06", spot=100, exercise="european")


def _section(page, title):
    return page.partition(f"<h2>{title}</h2>")[2].partition("<h2>")[0].partition("\n<script>")[0]


def figures(page, title):
    return list(map(json.loads, re.findall(r'<script type="application/json">(.*?)</script>', _section(page, title))))


def listing(page, title):
    return pd.DataFrame({column["title"]: column["values"] for column in figures(page, title)[0]["columns"]})


def cards(page):
    """The level of each, by its headline."""
    return {unescape(text): level for level, text in re.findall(r'<div class="verdict (\w+)"><b>(.*?)</b>', page)}
