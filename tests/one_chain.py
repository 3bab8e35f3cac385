"""One simulated chain, for the tests that write it in many forms and read it back."""

import io
import json

import pandas as pd
from support import as_prices, vols

import volweave as vw

PRICES = ["bid", "ask"]
TODAY, DAYS = "2026-03-06", ["2026-04-17", "2026-06-18"]
LONG = pd.concat(
    [
        as_prices(vols(t, [90.0, 95, 100, 105, 110], 0.3)).assign(expiry=day)
        for t, day in zip((0.115, 0.285), DAYS, strict=True)
    ],
    ignore_index=True,
).round(2)
CALLS, PUTS = (LONG[LONG.kind == kind].drop(columns="kind").reset_index(drop=True) for kind in ("call", "put"))
WIDE = CALLS.merge(PUTS, on=["expiry", "strike"]).set_axis(
    ["expiry", "Strike", "Call Bid", "Call Ask", "Put Bid", "Put Ask"], axis="columns"
)
BY_DAY = {day: rows.drop(columns="expiry") for day, rows in WIDE.groupby("expiry")}


def read(source, **options):
    source = json.dumps(source) if isinstance(source, dict) else source
    return vw.read_chain(io.StringIO(source) if isinstance(source, str) else source, **options)


def assert_holds(chain, expected=LONG):
    found = chain.quotes.assign(expiry=chain.quotes.settlement.dt.strftime("%Y-%m-%d")).fillna({"bid": 0})
    assert sorted(found[list(LONG)].to_numpy().tolist()) == sorted(expected.to_numpy().tolist())


def csv(frame):
    return frame.to_csv(index=False)


def labels(form):
    def label(row):
        day = pd.Timestamp(row.expiry)
        letter = chr(ord("A") + day.month - 1 + 12 * (row.kind == "put"))
        return form.format(day=day, k=row.strike, c=row.kind[0].upper(), kind=row.kind.title(), letter=letter)

    return [label(row) for row in LONG.itertuples()]


def records(frame, columns):
    return frame[columns].to_dict("records")


def by_kind(rows, columns):
    return {f"{kind}s": records(some, columns) for kind, some in rows.groupby("kind")}
