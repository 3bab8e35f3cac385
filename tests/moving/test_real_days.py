import numpy as np
import pandas as pd
import pytest
from support import DATA, SHARED, needs_real_files

import volweave as vw

pytestmark = needs_real_files


def as_quotes(table):
    return table[["settlement", "strike", "kind", "bid", "ask"]].rename(columns={"settlement": "expiry"})


def test_an_index_refitted_from_twelve_of_its_own_quotes_keeps_its_prices():
    full, call = vw.fit(DATA / "cboe_csv/spx_2024-01-05.csv"), {"strike": 4700, "expiry": "2025-12-19"}
    own = as_quotes(full.quotes.query("reason == 'fitted'").sample(12, random_state=0))
    assert full.price(**call) == pytest.approx(599, abs=3)
    assert vw.fit(own, prior=full).price(**call) == pytest.approx(full.price(**call), abs=0.3)


def test_the_day_after_earnings_is_inside_the_band_of_far_quotes():
    before, after = (
        vw.fit(DATA / "optionsdx/aapl_2016-01_panel.csv", as_of=day) for day in ("2016-01-26", "2016-01-27")
    )
    far = after.quotes.query("reason == 'fitted' and 75 < strike < 115")
    far = as_quotes(far[far.settlement.dt.strftime("%Y-%m").isin(["2016-03", "2016-06"])].sample(12, random_state=0))
    low, high = vw.fit(far, prior=before, as_of="2016-01-27").vol_band(log_moneyness=0, expiry="2016-01-29")
    assert low < 0.395 < high < 0.6


def test_a_chain_of_updates_keeps_its_coverage_and_its_size(tmp_path):
    table = pd.read_parquet(SHARED / "scoreboard/stocks/intraday.parquet", filters=[("underlying", "==", "AAPL")])
    first, *snapshots = (quotes for _, quotes in table.groupby("as_of"))
    surface, covered, sizes = vw.fit(first), [], []
    for seed, quotes in enumerate(snapshots):
        is_out = (quotes.kind == "call") == (quotes.strike > quotes.spot)
        quotes = quotes[is_out & (quotes.bid > 0.3) & (quotes.expiry > quotes.as_of + pd.Timedelta("1D"))]
        surface = surface.update(quotes.sample(12, random_state=seed))
        at = {name: quotes[name].to_numpy() for name in ("strike", "expiry", "kind")}
        miss = np.abs(surface.price(**at, exercise="american") - (quotes.bid + quotes.ask) / 2)
        covered.append(np.mean(miss < 1.96 * np.hypot(surface.price_std(**at), 0.1 * (quotes.ask - quotes.bid))))
        surface.save(tmp_path / "surface.json")
        sizes.append((tmp_path / "surface.json").stat().st_size)
    assert min(np.mean(part) for part in np.array_split(covered, 3)) > 0.88
    assert np.mean(sizes[-20:]) < 1.15 * np.mean(sizes[:20])
