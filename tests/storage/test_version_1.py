"""Files that volweave 0.1.0 wrote from simulated quotes. They are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import probe

import volweave as vw
from volweave.api.queries import fit_of
from volweave.lab.simulated import listed_chain

SAVED = Path(__file__).with_name("version_1")
AT = {"strike": [4500, 5000, 5400], "expiry": [[0.01], [0.2], [1.5]]}


@pytest.fixture(scope="module")
def stock():
    """American, with a dividend, an event, and a spot a little off its forwards."""
    return vw.load(SAVED / "simulated_stock.json")


def test_a_surface_of_bare_vols_opens():
    surface = vw.load(SAVED / "simulated_vols.json")
    np.testing.assert_allclose(surface.vol(strike=[80, 100, 120], expiry=1), [0.255, 0.21, 0.187], atol=1e-4)
    assert "Proved" in surface.summary()


def test_a_surface_answers_as_it_did(stock):
    answers = json.loads((SAVED / "simulated_stock_answers.json").read_text())
    for query in ("vol", "vol_std", "price", "local_vol"):
        np.testing.assert_allclose(getattr(stock, query)(**AT), answers[query], rtol=1e-10)
    # That version's delta moved the dividends with the spot.
    curves = fit_of(stock).surface.curves
    paid = (curves.dividend_times <= AT["expiry"]) @ curves.dividend_values / curves.implied_spot
    np.testing.assert_allclose(stock.greeks(**AT).delta * (1 - paid[:, None]), answers["delta"], rtol=1e-10)
    for kind, prices in answers["american"].items():  # that version had a coarser lattice about ex-dates
        np.testing.assert_allclose(stock.price(**AT, kind=kind, exercise="american"), prices, rtol=5e-4)
    facts = json.loads(json.dumps(stock.summary().to_dict()))
    assert {key: facts[key] for key in answers["summary"]} == answers["summary"]


def test_it_can_be_saved_again_and_be_a_prior(stock, tmp_path):
    stock.save(tmp_path / "again.json")
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "again.json")), probe(stock))
    assert vw.fit(listed_chain(3, 5, longest=200), prior=stock).details["transfer_weights"]["prior"] > 0.5


def test_it_says_what_it_lacks(stock):
    with pytest.raises(vw.InputError, match=r"saved by volweave 0\.1"):
        stock.vol_cov(**AT)


def test_a_batch_folder_keeps_its_chains_when_more_are_added(tmp_path):
    folder = shutil.copytree(SAVED / "simulated_batch", tmp_path / "surfaces")
    grid, surface = pd.read_parquet(folder / "grid.parquet"), (folder / "SIMULATED/2026-03-06.json").read_bytes()
    listed_chain(2, 7, longest=60).assign(underlying="OTHER").to_csv(tmp_path / "more.csv", index=False)
    vw.fit_batch(tmp_path / "more.csv", folder, workers=1)
    assert list(pd.read_csv(folder / "summary.csv").name) == ["OTHER", "SIMULATED"]
    assert (folder / "SIMULATED/2026-03-06.json").read_bytes() == surface
    kept = pd.read_parquet(folder / "grid.parquet").query("name == 'SIMULATED'").reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, grid)
    loaded = vw.load(folder / "SIMULATED/2026-03-06.json")
    np.testing.assert_allclose(loaded.vol(strike=grid.strike, expiry=grid.days / 365), grid.vol, rtol=1e-10)


def test_it_moves_on_as_far_as_its_contents_allow(stock):
    later = stock.update(as_of="2026-03-09", spot=1.01 * stock.spot)
    assert later.dividends.amount.tolist() == stock.dividends.amount.tolist()
    assert (later.vol_std(**AT)[1:] > stock.vol_std(**AT)[1:]).all()
    marked = stock.mark(strike=5000, expiry=0.2, vol=0.2)
    assert marked.vol(strike=5000, expiry=0.2) == pytest.approx(0.2, abs=2e-5)
    for moved in (later, marked, stock.shift(spot=-0.1, days=3)):
        assert moved.check_arbitrage().proved
        assert "kept no posterior" in moved.summary()
        with pytest.raises(vw.InputError, match=r"saved by volweave 0\.1"):
            moved.price_std(**AT)
