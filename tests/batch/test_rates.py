"""The names of one day share what they know of the rate."""

import numpy as np
import pandas as pd
import pytest
from support import base

import volweave as vw
from volweave.batch import fitting, rates, read_table
from volweave.batch.rates import Evidence, may_share, shared_rates, survey, with_shared_rate
from volweave.batch.splitting import Piece
from volweave.lab.simulated import RATE, listed_chain

DAY = "2026-03-06"


def told(rate, std, venue="us", tenors=4):
    return Evidence(venue, [rate] * tenors, [std] * tenors)


def priors(**evidence):
    return {name: curve for (name, _), curve in shared_rates({(k, DAY): v for k, v in evidence.items()}).items()}


def test_a_prior_is_the_weighted_mean_of_the_others_without_outliers():
    found = priors(a=told(0.04, 0.004), b=told(0.046, 0.002), thin=told(0.03, 0.018), odd=told(0.15, 0.004))
    weights = 1 / (np.array([0.004, 0.002]) ** 2 + 0.003**2)
    assert sorted(found) == ["a", "b", "thin"]
    np.testing.assert_allclose(found["thin"].rates, np.average([0.04, 0.046], weights=weights), atol=5e-5)
    assert weights.sum() ** -0.5 - 5e-5 < found["thin"].stds[3] < found["thin"].stds[4] < found["thin"].stds[5]
    assert (found["a"].rates[0], found["b"].rates[0], found["a"].is_firm) == (0.046, 0.04, False)


def test_nothing_crosses_days_or_venues_or_comes_from_vague_names():
    assert not priors(a=told(0.04, 0.004), b=told(0.045, 0.004, "india"))
    assert not priors(a=told(0.03, 0.019), b=told(0.03, 0.019))
    assert not shared_rates({("A", DAY): told(0.04, 0.004), ("B", "2026-03-09"): told(0.04, 0.004)})


def surveyed(sizes, answer, venue=lambda size: "us", european=()):
    """The names asked, in order, and the priors. Each name is its number of quotes."""
    asked = []

    def ask(days):
        asked.extend(day[0].rows for day in days)
        return {(day[0].name, DAY): one for day in days if (one := answer(day[0].rows))}

    days = [[Piece(str(size), DAY, venue(size), size not in european, 0, 0, size, "", 0, "")] for size in sizes]
    found = shared_rates(survey(days, ask))
    return asked, {int(name): curve for (name, _), curve in found.items()}


def test_only_the_largest_names_are_asked_and_the_rest_get_their_mean():
    sizes = np.random.default_rng(0).permutation(200).tolist()
    asked, found = surveyed(sizes, lambda size: told(0.04 + size / 1e5, 0.004))
    assert asked == list(range(199, 199 - rates.PANEL, -1))
    assert len(found) == 200
    np.testing.assert_allclose(found[0].rates, 0.04 + np.mean(asked) / 1e5, atol=5e-5)


def test_a_european_name_is_asked_however_small_and_keeps_its_sharp_rate():
    asked, found = surveyed(range(100), lambda size: told(0.04, 0.0002 if size == 3 else 0.004), european=[3])
    assert asked == [3, *range(99, 99 - rates.PANEL, -1)]
    assert sorted(found) == [size for size in range(100) if size != 3]


@pytest.mark.parametrize("silence", [None, told(0.03, 0.019)])
def test_more_are_asked_while_too_few_tell(silence):
    asked, found = surveyed(range(300), lambda size: told(0.04, 0.004) if size < 230 else silence)
    assert asked == list(range(299, 299 - 4 * rates.PANEL, -1))
    np.testing.assert_array_equal(found[0].rates, 0.04)
    assert surveyed(range(70), lambda size: silence) == (list(range(69, -1, -1)), {})


def test_each_venue_has_its_own_panel():
    def venue(size):
        return "eurex" if size >= 100 else "us" if size >= 50 else "india"

    asked, found = surveyed(range(120), lambda size: told(0.04 if size >= 50 else 0.07, 0.004, venue(size)), venue)
    assert (len(asked), max(asked), max(found)) == (2 * rates.PANEL, 99, 99)
    assert (found[50].rates[0], found[0].rates[0]) == (0.04, 0.07)


def test_a_name_that_was_not_asked_leaves_a_rate_that_its_quotes_contradict():
    chain, wrong = vw.read_chain(listed_chain(6, 12)), priors(a=told(0.1, 0.002), b=Evidence("us", [], []))["b"]
    assert vw.fit(with_shared_rate(chain, wrong)).carry.rate.iloc[-1] == pytest.approx(RATE, abs=0.003)


@pytest.mark.parametrize(
    ("name", "options", "shares"),
    [
        ("BRK.B", {}, True),
        ("IBM US EQUITY", {}, True),
        ("INFY.NS", {"venue": "india"}, True),
        ("BHP.AX", {}, False),
        ("BHP AU EQUITY", {}, False),
        ("EURUSD", {}, False),
        ("A", {"venue": "eurex"}, False),
        ("A", {"venue": "crypto", "premium": "cash"}, False),
        ("A", {"futures": True}, False),
        ("A", {"rate": 0.02}, False),
    ],
)
def test_only_chains_of_a_venues_own_currency_share(name, options, shares):
    assert may_share(name, vw.read_chain(listed_chain(4, 6).assign(underlying=name), **options)) == shares


def test_vols_and_stated_discounts_share_nothing():
    assert not may_share("A", vw.read_chain(base()))
    assert not may_share("A", vw.read_chain(listed_chain(1, 6).assign(discount=0.999)))


def test_beside_stated_forwards_only_pairs_bear_on_the_rate():
    table = listed_chain(1, 6).eval("forward = spot")
    assert may_share("A", vw.read_chain(table))
    assert not may_share("A", vw.read_chain(table.query("kind == 'call'")))


def test_a_thin_name_learns_from_the_others_in_any_order_and_after_a_stop(in_process, tmp_path, monkeypatch):
    def run(table, output, **options):
        table.to_csv(tmp_path / "panel.csv", index=False)
        address = in_process.scheduler_address
        return "".join(
            vw.fit_batch(tmp_path / "panel.csv", tmp_path / output, scheduler=address, **options).status.str[0]
        )

    def saved(output):
        return {path.parent.name: path.read_bytes() for path in (tmp_path / output).glob("[A-Z]*/*.json")}

    thin = listed_chain(4, 6).query("(kind == 'call') == (strike > spot)").assign(underlying="THIN")
    full = [listed_chain(6, 12, seed=seed).assign(underlying=name) for seed, name in enumerate("AB")]
    table = pd.concat([*full, thin])
    assert (
        run(table, "alone", share_rates=False)
        == run(table, "shared")
        == run(pd.concat([thin, *full[::-1]]), "turned")
        == "fff"
    )
    alone, shared = (read_table(tmp_path / output, "carry").iloc[-1] for output in ("alone", "shared"))
    assert abs(shared.rate - RATE) < shared.rate_std
    assert shared.rate_std < alone.rate_std / 2
    assert saved("shared") == saved("turned")
    assert saved("shared")["A"] == saved("alone")["A"]

    (tmp_path / "shared/THIN" / f"{DAY}.json").unlink()
    (tmp_path / "shared/.volweave/rates/A" / f"{DAY}.json").write_text("torn")
    assert run(table, "shared") == "uuf"
    assert saved("shared") == saved("turned")
    monkeypatch.setattr(fitting, "own_evidence", None)  # a rerun has it on record
    assert run(table, "shared") == "uuu"
    assert run(table, "shared", share_rates=False) == "uuf"
