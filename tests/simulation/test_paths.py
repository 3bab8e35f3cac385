import numpy as np
import pytest
import QuantLib as ql
from scipy import stats
from support import DATA, ROOT, base, needs_real_files, smiles, textbook_black

import volweave as vw
from volweave.api.queries import fit_of
from volweave.simulation.steps import steps

DELTAS = np.array([-0.01, -0.1, -0.25, 0.5, 0.25, 0.1, 0.01])
KINDS, SIGNS = np.where(DELTAS > 0, "call", "put"), np.sign(DELTAS)
MONTHS = np.array([30, 91, 365, 730]) / 365


def assert_reprices(surface, levels, years):
    """Within a tenth of a vol point, beyond four standard errors."""
    at = {"strike": surface.strike(delta=DELTAS, expiry=years), "expiry": years}
    payoffs = surface.discount(years) * np.maximum(SIGNS * (levels[:, None] - at["strike"]), 0)
    greeks = surface.greeks(**at, kind=KINDS)
    allowed = 4 * payoffs.std(axis=0) / np.sqrt(len(levels)) + 1e-3 * greeks.vega
    np.testing.assert_array_less(np.abs(payoffs.mean(axis=0) - greeks.price), allowed)


def exact_distributions(surface, dates):
    """Of the scheme at MONTHS, with no sampling: a density is pushed through its tables on a fine grid."""
    cell, margin, last = 0.1, 70, None
    outcomes, mass, shocks = np.zeros(1), np.ones(1), np.arange(-60, 61)
    for step in steps(fit_of(surface).surface.spline, dates):
        place = np.interp(outcomes, np.arange(len(step.starts)) * (last or 1.0), step.starts) / cell + margin
        left, share, size = place.astype(int), place % 1, int(place.max()) + margin + 2
        spread = mass @ (share * (1 - share))  # the variance that sharing between two cells adds
        kernel = stats.norm.pdf(shocks, scale=np.sqrt(1 / cell**2 - spread))
        mass = np.bincount(left, mass * (1 - share), size) + np.bincount(left + 1, mass * share, size)
        mass, outcomes, last = np.convolve(mass, kernel, "same"), (np.arange(size) - margin) * cell, step.spacing
        if step.end in MONTHS and step.end in dates:
            yield step.end, np.exp(np.interp(outcomes, np.arange(len(step.k)) * step.spacing, step.k)), mass


@pytest.mark.parametrize(
    "source",
    [ROOT / "examples/simulated_chain.csv"]
    + [
        pytest.param(DATA / name, marks=needs_real_files)
        for name in ("cboe_csv/spx_2024-01-05.csv", "cboe_dat/spx_2020-03-20_covid.dat")
    ],
    ids=lambda path: path.stem,
)
def test_the_scheme_has_no_bias_whatever_the_dates(source):
    surface = vw.fit(source)
    for dates in (np.arange(1, 731) / 365, MONTHS, MONTHS[2:]):
        found = list(exact_distributions(surface, dates))
        assert len(found) == min(len(dates), 4)
        for years, x, mass in found:
            ratio = surface.strike(delta=DELTAS, expiry=years) / surface.forward(years)
            price = mass @ np.maximum(SIGNS * (x[:, None] - ratio), 0)
            vol = vw.implied_vol(price=price, strike=ratio, forward=1, expiry=years, kind=KINDS)
            np.testing.assert_allclose(vol, surface.vol(delta=DELTAS, expiry=years), atol=3e-4)


@pytest.mark.parametrize("times", [MONTHS, np.arange(1, 53) / 52])
def test_paths_reprice_the_surface(example, times):
    paths = example.simulate(times, paths=200_000)
    for column in (0, 2, -1):
        assert_reprices(example, paths[:, column], times[column])


def test_a_what_if_with_no_forward_variance_in_places_is_repriced(example):
    surface = example.shift(vol=-0.05, days=3)
    for levels, years in zip(surface.simulate([0.1, 1]).T, (0.1, 1), strict=True):
        assert_reprices(surface, levels, years)


def test_paths_are_a_martingale_wherever_they_are(example):
    early, late = (example.simulate([0.25, 1], paths=400_000) / example.forward([0.25, 1])).T
    for moves in np.array_split((late - early)[early.argsort()], 10):
        assert abs(moves.mean()) < 4 * moves.std() / np.sqrt(len(moves))


def test_a_flat_vol_gives_independent_normal_returns():
    returns = np.diff(np.log(vw.fit(smiles([0.5, 1]), forward=100).simulate(np.arange(13) / 12, paths=50_000)))
    np.testing.assert_allclose(np.cov(returns.T) / (0.25**2 / 12), np.eye(12), atol=0.03)
    assert np.abs(stats.kurtosis(returns)).max() < 0.1


def test_a_barrier_agrees_with_quantlibs_finite_differences():
    surface = vw.fit(base())
    process, paths = surface.to_quantlib(), surface.simulate(np.arange(1, 501) / 500, paths=60_000)
    payoffs = np.maximum(paths[:, -1] - 90, 0) * (paths.min(axis=1) > 85)
    # Broadie, Glasserman and Kou's shift turns a barrier that is watched at times into one that is watched always.
    barrier = 85 * np.exp(-0.5826 * surface.local_vol(strike=85, start=0, expiry=1) / np.sqrt(500))
    exercise = ql.EuropeanExercise(ql.Settings.instance().evaluationDate + 365)
    option = ql.BarrierOption(ql.Barrier.DownOut, barrier, 0, ql.PlainVanillaPayoff(1, 90), exercise)
    option.setPricingEngine(ql.FdBlackScholesBarrierEngine(process, 400, 400, 0, ql.FdmSchemeDesc.Douglas(), True))
    assert payoffs.mean() == pytest.approx(option.NPV(), abs=3 * payoffs.std() / np.sqrt(len(payoffs)))


def test_events_weekends_and_dividends_come_on_their_dates():
    table = smiles([7 / 365, 14 / 365, 28 / 365, 0.25], 0.3)
    table["vol"] = np.sqrt(0.3**2 + 0.08**2 / table.expiry * (table.expiry > 0.03))
    told = {"rate": 0, "dividend_yield": 0, "dividends": {"2026-03-06": 2}, "events": ["2026-03-12"]}
    surface = vw.fit(table, as_of="2026-03-03", spot=100, **told)
    paths = surface.simulate([0, *(f"2026-03-{day:02}" for day in range(4, 15))], paths=50_000)
    returns = np.diff(np.log(paths))
    np.testing.assert_allclose(paths.mean(axis=0)[[0, 2, 3]], [100, 100, 98], atol=0.06)
    assert returns[:, 8].std() == pytest.approx(np.hypot(0.08, 0.3 / 16), rel=0.05)
    assert returns[:, 4].std() < 0.7 * returns[:, 1].std()


def test_a_shifted_underlying_comes_in_the_users_units():
    surface = vw.fit(base().assign(strike=base().strike - 105, forward=-5), shift=105)
    levels = surface.simulate([0, 1], paths=100_000)
    assert (levels[:, 0] == -5).all()
    assert levels.min() > -105
    assert np.maximum(levels[:, 1] + 5, 0).mean() == pytest.approx(textbook_black(100, 100, 1, 0.21, 1), rel=0.02)


def test_a_seed_fixes_the_paths_and_times_may_come_in_any_order(example, tmp_path):
    example.save(tmp_path / "surface.json")
    paths = example.simulate([0.5, 1], paths=100, seed=3)
    again = vw.load(tmp_path / "surface.json").simulate(["1Y", 0.5, 1], paths=1e2, seed=3)
    np.testing.assert_array_equal(again, paths[:, [1, 0, 1]])
    assert not np.isin(example.simulate([0.5, 1], paths=100, seed=4), paths).any()
    assert (example.simulate(1, paths=3).shape, example.simulate([], paths=3).shape) == ((3, 1), (3, 0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"times": [-1, 1]}, r"times\[0\] is -1"),
        ({"times": [[1, 2]]}, "one list"),
        ({"times": 1, "paths": 0}, "paths is 0"),
        ({"times": 1, "seed": -1}, "seed is -1"),
        ({"times": np.arange(1, 3000) / 365}, "fewer paths"),
    ],
)
def test_bad_arguments_are_named(example, arguments, message):
    with pytest.raises(vw.InputError, match=message):
        example.simulate(**arguments)


def test_different_futures_have_no_one_path():
    with pytest.raises(vw.InputError, match="calendar_order=True"):
        vw.fit(base(), futures=True).simulate(1)
    surface = vw.fit(base(), futures=True, calendar_order=True)
    assert_reprices(surface, surface.simulate(1)[:, 0], 1)
