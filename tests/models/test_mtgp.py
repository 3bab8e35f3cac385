import numpy as np
import pandas as pd
import pytest
from support import STRIKES, base, central_difference, price_arbitrage, probe, vols, with_spread

import volweave as vw
from volweave.formulas.heston import Heston
from volweave.gp.kernels import Matern
from volweave.lab import heston
from volweave.lab.simulated import CLOSED_DAY_WEIGHT, listed_chain
from volweave.models.mtgp.field import Scaling
from volweave.models.mtgp.objective import Objective
from volweave.models.mtgp.shape_prior import Relatedness, ShapePrior


def fitted_quotes(chain):
    quotes = vw.fit(chain).quotes
    return quotes[quotes.reason == "fitted"]


def vol_table(quotes, as_of="2026-03-06"):
    return quotes[["expiry", "strike", "forward", "bid_vol", "vol", "ask_vol"]].assign(as_of=as_of)


def error(surface, quotes):
    return np.abs(surface.vol(strike=quotes.strike, expiry=quotes.expiry) - quotes.vol).mean()


@pytest.mark.parametrize("sources", [1, 2, 4])
def test_the_gradient_agrees_with_finite_differences(sources):
    random = np.random.default_rng(0)
    scalings = [Scaling(misfit=1, unexplained=1), Scaling(0.5, unexplained=1), Scaling(common=0, unexplained=0.5)]
    scalings += [Scaling(0.4, source=index) for index in range(sources)]
    relatedness = [ShapePrior().sabr_relatedness, *[Relatedness(0.006, 0.3, 11.0)] * (sources - 1)]
    grams = [1e-3 * Matern(1.5, 0.5)(x, x) + 1e-5 * np.eye(20) for x in random.normal(size=(len(scalings), 20))]
    data = 0.1 * random.normal(size=20), random.normal(size=(sources, 20))
    objective = Objective(0.55, scalings, relatedness, np.array(grams), *data)
    at = objective.starts[-1] + random.uniform(0.2, 1, len(objective.starts[-1]))
    expected = [central_difference(lambda h, e=e: objective(at + h * e).value, 0, 1e-4) for e in np.eye(len(at))]
    np.testing.assert_allclose(objective(at).gradient, expected, rtol=1e-4, atol=1e-5)


def test_exact_heston_quotes_give_the_vols_between_them():
    model = heston.REGIMES["Base"]
    assert error(vw.fit(heston.quotes(model)), heston.truth(model)) < 3e-5


def test_a_full_chain_is_inside_its_spreads():
    quotes = fitted_quotes(listed_chain(20, 80))
    assert quotes.fitted_vol.between(quotes.bid_vol, quotes.ask_vol).mean() > 0.995


def test_bands_cover_what_a_thin_chain_leaves_out():
    quotes, covered = fitted_quotes(listed_chain(8, 40)), []
    for seed in range(6):
        shown = quotes.sample(frac=1, random_state=seed).groupby("expiry").head(4)
        rest = quotes.drop(shown.index)
        low, high = vw.fit(vol_table(shown)).vol_band(strike=rest.strike, expiry=rest.expiry)
        covered.append(rest.fitted_vol.between(low, high).mean())
    assert np.mean(covered) > 0.9


def test_new_noise_moves_the_surface_only_within_its_bands():
    first, second = (vw.fit(listed_chain(seed=seed)) for seed in (1, 2))
    at = {"delta": np.linspace(0.05, 0.95, 19), "expiry": np.geomspace(0.01, 3, 30)[:, None]}
    assert (
        np.abs(first.vol(**at) - second.vol(**at)) < 1.96 * np.hypot(first.vol_std(**at), second.vol_std(**at))
    ).mean() > 0.95


def test_a_single_point_gives_wide_bands(base_surface):
    surface, at = vw.fit(vols(1.0, [100], 0.2)), {"strike": [70, 130], "expiry": 1}
    assert surface.vol(strike=100, expiry=1) == pytest.approx(0.2, abs=1e-4)
    assert (surface.vol_std(**at) > 0.01).all()
    assert (surface.vol_std(**at) > base_surface.vol_std(**at)).all()


def test_a_ragged_grid_uses_every_quote():
    quotes = vw.fit(
        vols([0.1, 0.1, 0.1, 0.5, 2, 2], [98, 100, 102, 90, 60, 140], [0.21, 0.205, 0.2, 0.23, 0.26, 0.2])
    ).quotes
    assert quotes.used.all()
    np.testing.assert_allclose(quotes.fitted_vol, quotes.vol, atol=5e-4)


def test_a_junk_strike_on_a_thin_name_is_flagged(base_surface):
    surface = vw.fit(
        pd.concat([with_spread(base().iloc[[1, 3, 6, 8]], 0.02), with_spread(vols(0.25, [0.4], 5.0), 0.02)])
    )
    assert list(surface.quotes.used) == [True] * 4 + [False]
    assert "remote" in surface.quotes.reason.iloc[-1]
    assert (surface.vol_std(strike=STRIKES, expiry=1) > base_surface.vol_std(strike=STRIKES, expiry=1)).all()


@pytest.mark.parametrize("window", [5, 10, 15, 20])
def test_a_steep_parabola_is_followed(window):
    k = np.arange(-window, window + 1) / 100
    surface = vw.fit(vols(0.1, 100 * np.exp(k), 0.16 - 0.5 * k + 1.5 * k**2))
    assert surface.vol(log_moneyness=0, expiry=0.1) == pytest.approx(0.16, abs=0.003)


def test_a_poor_fit_is_called_poor():
    assert "POOR FIT" in vw.fit(vols(0.25, STRIKES, [0.2, 0.3, 0.2, 0.3, 0.2]), method="ssvi").summary()


def test_three_close_strikes_leave_the_wings_unsure():
    surface = vw.fit(vols(0.5, [99, 100, 101], [0.201, 0.2, 0.199]))
    assert "beta fixed at 1" in surface.summary()
    assert (surface.vol_std(strike=[70, 140], expiry=0.5) > 0.01).all()


def test_one_bad_slice_is_named_and_the_rest_is_built():
    surface = vw.fit(pd.concat([base(), vols(0.5, STRIKES, [0.2, 0.45, 0.18, 0.5, 0.19])], ignore_index=True))
    assert "0.5y 90 (row 11)" in surface.summary()
    assert not surface.quotes.used[[11, 13]].any()
    assert surface.quotes.used[:10].all()
    np.testing.assert_allclose(surface.quotes.fitted_vol[:10], base().vol, atol=0.002)


@pytest.mark.parametrize("shift", [0.01, -0.02, 0.3])
def test_a_stale_quote_is_set_aside_however_tight(shift):
    table = vol_table(fitted_quotes(listed_chain())).reset_index(drop=True)
    stale = table.copy()
    stale.loc[110, ["bid_vol", "vol", "ask_vol"]] = table.vol[110] + shift + np.array([-1e-5, 0, 1e-5])
    surface = vw.fit(stale)
    assert list(np.flatnonzero(~surface.quotes.used)) == [110]
    np.testing.assert_allclose(probe(surface), probe(vw.fit(table.drop(110))), atol=5e-4)


def test_a_w_shaped_smile_is_followed():
    """Two lognormals, as before earnings."""
    from support import textbook_black

    strikes = np.linspace(84, 118, 35)
    prices = sum(textbook_black(forward, strikes, 0.02, 0.3, 1) for forward in (94.5, 105.5)) / 2
    table = vols(0.02, strikes, vw.implied_vol(price=prices, strike=strikes, forward=100, expiry=0.02))
    quotes = vw.fit(with_spread(table, 0.003)).quotes
    assert quotes.used.all()
    assert quotes.inside.all()


@pytest.mark.parametrize(("day", "expected"), [(10, 0.30), (6, 0.618)])
def test_an_event_lands_on_its_day(day, expected):
    surface = vw.fit(vols(np.array([5, 12]) / 365, [100, 100], [0.30, 0.5335]), events=[day / 365])
    assert surface.vol(strike=100, expiry=8 / 365) == pytest.approx(expected, abs=0.005)
    assert surface.details["events"][0]["move"] == pytest.approx(0.08, abs=0.002)
    assert f"implied move of {surface.events.move[0]:.1%}" in surface.summary()


def test_an_event_that_no_quote_prices_is_noted():
    assert "Events are ignored" in vw.fit(base(), events=[3.0]).summary()


def test_the_weight_of_weekends_is_learned_and_saved(tmp_path):
    vw.fit(listed_chain(30, 15, longest=120)).save(tmp_path / "surface.json")
    surface = vw.load(tmp_path / "surface.json")
    assert surface.details["closed_day_weight"] == pytest.approx(CLOSED_DAY_WEIGHT, abs=0.03)
    days = ["2026-04-01", "2026-04-02", "2026-04-03", "2026-04-04"]  # to Good Friday and the Saturday after
    thursday, holiday, saturday = np.diff(surface.vol(log_moneyness=0, expiry=days) ** 2 * surface.years(days))
    assert holiday == pytest.approx(saturday, rel=0.2)
    assert holiday < 0.25 * thursday


def test_crypto_keeps_its_weekends():
    days = np.repeat(np.arange(1, 10), 3)
    assert (
        vw.fit(vols(days / 365, np.tile([97, 100, 103], 9), 0.5).assign(as_of="2026-03-04")).details[
            "closed_day_weight"
        ]
        > 0.85
    )


@pytest.fixture(scope="module")
def market_open():
    today = fitted_quotes(listed_chain(10, 30, model=Heston(2.5, 0.046, 0.9, -0.7, 0.034)))
    few = today[today.expiry.isin(today.expiry.unique()[[2, 5, 7, 9]])]
    return today, [vol_table(few.sample(frac=1, random_state=seed).groupby("expiry").head(3)) for seed in range(4)]


def mean_error(market_open, prior):
    today, samples = market_open
    return np.mean([error(vw.fit(shown, prior=prior), today[today.expiry >= shown.expiry.min()]) for shown in samples])


def test_an_earlier_surface_helps(market_open):
    assert mean_error(market_open, vw.fit(listed_chain(10, 30, seed=1))) < 0.5 * mean_error(market_open, None)


@pytest.mark.parametrize("model", [Heston(1.0, 0.5, 1.5, 0.6, 0.9), Heston(6.0, 0.02, 0.4, -0.1, 0.15)])
def test_a_wrong_earlier_surface_costs_little(market_open, model):
    wrong = vw.fit(listed_chain(10, 30, model=model))
    assert mean_error(market_open, wrong) < 1.2 * mean_error(market_open, None)
    assert vw.fit(market_open[1][0], prior=wrong).details["transfer_weights"]["prior"] < 0.3


def test_a_prior_may_be_a_path_and_years_old(example, tmp_path):
    example.save(tmp_path / "old.json")
    surface = vw.fit(base().assign(as_of="2031-03-06"), prior=tmp_path / "old.json")
    np.testing.assert_allclose(surface.quotes.fitted_vol, base().vol, atol=5e-4)
    assert price_arbitrage(surface) == 0


def test_near_duplicates_are_merged(base_surface):
    surface = vw.fit(with_spread(pd.concat([base(), base().assign(strike=lambda t: t.strike + 1e-10)]), 0.0))
    assert surface.quotes.reason.str.contains("duplicate").sum() == 10
    np.testing.assert_allclose(probe(surface), probe(base_surface), atol=1e-4)


def test_tight_spreads_are_honoured_with_bands_to_match():
    quotes = vw.fit(with_spread(base(), 0.0002)).quotes
    assert quotes.inside.all()
    assert quotes.fitted_std.between(0.00002, 0.0006).all()


def flat_smiles(times, levels):
    x = np.linspace(-2.5, 2.5, 15)
    smiles = [vols(t, 100 * np.exp(x * vol * np.sqrt(t)), vol) for t, vol in zip(times, levels, strict=True)]
    table = pd.concat(smiles, ignore_index=True)
    return with_spread(table, 0.01 * table.vol)


@pytest.mark.parametrize(
    ("times", "levels"),
    [
        ([0.0095, 0.0362, 1.5363], [0.0332, 0.1297, 0.6025]),
        ([0.1243, 0.2176, 1.8177, 1.9802], [0.234, 0.188, 0.198, 0.526]),
        ([0.0057, 0.0379, 1.4332], [0.15, 0.458, 0.104]),
        ([0.25, 0.5, 1, 2], [0.1, 4, 4, 4]),
    ],
)
def test_a_wild_but_clean_term_structure_is_followed(times, levels):
    quotes = vw.fit(flat_smiles(times, levels)).quotes
    assert quotes.used.all()
    assert quotes.inside.mean() > 0.95


@pytest.mark.parametrize("wrong", [0.02, 0.9])
def test_an_expiry_out_of_calendar_order_is_set_aside(wrong):
    surface = vw.fit(flat_smiles([0.25, 0.5, 1, 2], [0.2, wrong, 0.2, 0.2]))
    assert "Every quote is set aside at 0.5y" in surface.summary()
    np.testing.assert_allclose(surface.vol(strike=100, expiry=[0.25, 0.5, 1]), 0.2, atol=0.005)


def test_a_very_high_vol_stays_level_after_the_last_expiry():
    assert vw.fit(flat_smiles([0.1, 5], [3, 3])).vol(strike=100, expiry=10) == pytest.approx(3, rel=0.05)


def test_a_prior_from_the_future_is_refused(example):
    with pytest.raises(vw.InputError, match="after these quotes"):
        vw.fit(base(), as_of="2026-01-05", prior=example)


@pytest.mark.parametrize(("strikes", "are_kept"), [([72.0], False), ([72.0, 71.0, 70.0], True)])
def test_asks_in_a_row_outvote_the_models_wing(strikes, are_kept):
    table = with_spread(vols(0.25, np.linspace(80, 120, 17), 0.2 + 0.4 * np.linspace(0.2, -0.2, 17)), 0.002)
    asks = vols(0.25, strikes, np.nan).assign(ask_vol=0.275)
    quotes = vw.fit(pd.concat([table, asks], ignore_index=True)).quotes[len(table) :]
    assert quotes.used.tolist() == [are_kept] * len(strikes)
