import inspect
import multiprocessing
import pickle

import numpy as np
import pytest
from support import EXAMPLE, base, probe

import volweave as vw
from volweave.models.methods import METHODS


@pytest.mark.parametrize("method", METHODS)
def test_a_surface_of_any_method_survives_pickling(method):
    surface, at = vw.fit(base(), method=method), {"strike": 95.0, "expiry": 0.6}
    vol = surface.vol(**at)
    copy = pickle.loads(pickle.dumps(surface))
    np.testing.assert_array_equal(probe(copy), probe(surface))
    assert (copy.vol(**at), copy.vol_std(**at), copy.summary()) == (vol, surface.vol_std(**at), surface.summary())
    assert copy.quotes.equals(surface.quotes)


def test_surfaces_come_back_from_a_pool_of_processes(example):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (surface,) = pool.map(vw.fit, [EXAMPLE])
    np.testing.assert_array_equal(probe(surface), probe(example))


def test_editing_the_quotes_changes_nothing():
    chain = vw.read_chain(base())
    surface = vw.fit(chain)
    before, vols = surface.quotes, probe(surface)
    for table in (surface.quotes, chain.quotes):
        table.loc[:, ["vol", "strike", "expiry"]] = 1.0
    assert surface.quotes.equals(before)
    np.testing.assert_array_equal(probe(surface), vols)
    np.testing.assert_array_equal(probe(vw.fit(chain)), vols)


def test_signatures_show_their_keywords():
    for function in (vw.fit, vw.read_chain, vw.check_quotes, vw.compare, vw.fit_batch):
        assert {"as_of", "spot", "venue"} <= inspect.signature(function).parameters.keys()
    for query in (vw.Surface.vol, vw.Surface.price, vw.Surface.greeks, vw.Surface.local_vol):
        assert {"strike", "log_moneyness", "delta"} <= inspect.signature(query).parameters.keys()


def test_an_unrepaired_surface_can_be_the_prior_of_one_that_is_saved(tmp_path):
    surface = vw.fit(base(), prior=vw.fit(base(), method="sabr"))
    surface.save(tmp_path / "surface.json")
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "surface.json")), probe(surface))
