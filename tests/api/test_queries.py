import datetime

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from support import EXAMPLE, base, central_difference, probe, textbook_black, vols

import volweave as vw
from volweave.lab import heston

STRIKES, YEARS = np.array([3900.0, 4700, 5000, 5300, 5700]), 0.3013


def test_the_same_input_gives_the_same_surface(example):
    np.testing.assert_array_equal(probe(vw.fit(EXAMPLE)), probe(example))


def test_an_answer_does_not_depend_on_what_else_is_asked(example):
    random = np.random.default_rng(0)
    years, strikes, deltas = (
        random.uniform(0.001, 5, 20_000),
        random.uniform(1000, 9000, 20_000),
        random.uniform(0.01, 0.99, 20_000),
    )
    for query in (example.vol, example.vol_std, example.price, example.density, example.local_vol):
        for name, places in (("strike", strikes), ("delta", deltas)):
            alone = [query(expiry=t, **{name: place}) for t, place in zip(years[::2001], places[::2001], strict=True)]
            np.testing.assert_allclose(alone, query(expiry=years, **{name: places})[::2001], rtol=1e-12)
            np.testing.assert_array_equal(
                query(expiry=years[::2001], **{name: places[::2001]}), query(expiry=years, **{name: places})[::2001]
            )


@pytest.mark.parametrize("options", [{}, {"dividends": {0.001: 0.5, 0.2: 1.0, 0.7: 2.0}}, {"futures": True}])
def test_one_point_gets_the_answer_that_an_array_would(options):
    random = np.random.default_rng(1)
    surface = vw.fit(base().drop(columns="forward"), spot=100, rate=0.04, as_of="2026-03-06", **options)
    for expiry in [
        *np.exp(random.uniform(-7, 2, 30)),
        0.2,
        1,
        "2026-06-18",
        datetime.date(2027, 1, 15),
        "3M",
        np.timedelta64(31, "D"),
    ]:
        place = random.choice([{"strike": random.uniform(70, 130)}, {"log_moneyness": random.normal(0, 0.2)}])
        option = {"kind": str(random.choice(["call", "put"]))}
        for query, others in (
            (surface.vol, {}),
            (surface.vol_std, {}),
            (surface.price, option),
            (surface.greeks, option | {"sticky": random.uniform(0, 2)}),
        ):
            in_array = np.ravel(query(expiry=[expiry], **place, **others))
            np.testing.assert_allclose(np.ravel(query(expiry=expiry, **place, **others)), in_array, 1e-10, 1e-10)


def test_arguments_broadcast(example):
    assert example.vol(strike=STRIKES, expiry=[[0.1], [0.5]]).shape == (2, 5)
    assert example.greeks(strike=STRIKES, expiry=0.5, kind=[["call"], ["put"]]).gamma.shape == (2, 5)
    assert example.vol(strike=[], expiry=1).shape == (0,)
    assert isinstance(example.price(delta=-0.25, expiry=1, kind="put"), float)


def test_every_way_to_name_an_expiry(example):
    forms = [
        "2026-06-18",
        datetime.date(2026, 6, 18),
        np.datetime64("2026-06-18"),
        pd.Timestamp("2026-06-18 20:00", tz="UTC"),
        104 / 365,
    ]
    np.testing.assert_allclose([example.years(form) for form in forms], 104 / 365)
    np.testing.assert_allclose(example.years(forms), 104 / 365)
    np.testing.assert_allclose(example.years(pd.to_datetime(["2026-06-18", "2026-06-19"])), np.array([104, 105]) / 365)


def test_a_bare_date_is_the_chains_last_settlement_that_day():
    surface = vw.fit(vols(["2026-03-20 09:30"], [100], 0.2), as_of="2026-03-19")
    assert surface.years("2026-03-20") * 8760 == pytest.approx(17.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"strike": 0, "expiry": 1}, "strike is 0"),
        ({"strike": [100, -5], "expiry": 1}, r"strike\[1\] is -5"),
        ({"strike": np.nan, "expiry": 1}, "strike is nan"),
        ({"strike": 100, "expiry": 0}, "expiry is 0"),
        ({"strike": 100, "expiry": "2026-06-18"}, "no valuation date"),
        ({"delta": 25, "expiry": 1}, "delta is 25"),
        ({"strike": 100, "delta": 0.5, "expiry": 1}, "exactly one"),
        ({"strike": [90, 100], "expiry": [1, 2, 3]}, "do not broadcast"),
    ],
)
def test_bad_queries_are_named(base_surface, arguments, message):
    with pytest.raises(vw.InputError, match=message):
        base_surface.vol(**arguments)


def test_swapped_arguments_are_hard_to_write_and_flagged(base_surface):
    with pytest.raises(TypeError):
        base_surface.vol(100, 0.25)
    assert list(base_surface.is_extrapolated(strike=[0.25, 100, 120, 125], expiry=[100, 0.25, 1, 1])) == [
        True,
        False,
        False,
        True,
    ]


def test_spot_and_forward_moneyness_are_named_in_the_call():
    surface = vw.fit(vols(1.0, [100, 106], [0.22, 0.2], forward=106), spot=100)
    assert (surface.vol(strike=surface.spot, expiry=1), surface.vol(log_moneyness=0, expiry=1)) == pytest.approx(
        (0.22, 0.2), abs=2e-4
    )


def test_outside_the_expiries_bands_widen_and_variance_rises_from_zero(base_surface):
    at = {"strike": [70, 100, 130], "expiry": np.array([[1e-6], [1 / 365], [0.25], [1], [10]])}
    vol, relative = base_surface.vol(**at), base_surface.vol_std(**at) / base_surface.vol(**at)
    assert (np.diff(vol**2 * at["expiry"], axis=0, prepend=0) > 0).all()
    assert (relative[[0, 1, 4]] > relative[[1, 2, 3]]).all()
    assert base_surface.is_extrapolated(**at)[[0, 1, 4]].all()


def test_a_band_has_its_level(base_surface):
    at = {"strike": 95, "expiry": 0.6}
    low, high = base_surface.vol_band(**at, level=0.6827)
    assert low < base_surface.vol(**at) < high
    assert (high - low) / 2 == pytest.approx(base_surface.vol_std(**at), rel=1e-3)


def test_delta_is_the_forward_delta(example):
    deltas, years = np.array([-1e-4, -0.1, -0.5, 0.5, 0.25, 1e-4]), np.array([[0.003], [0.5], [20]])
    strikes, total_vol = (
        example.strike(delta=deltas, expiry=years),
        example.vol(delta=deltas, expiry=years) * np.sqrt(years),
    )
    found = ndtr(np.log(example.forward(years) / strikes) / total_vol + total_vol / 2) - (deltas < 0)
    np.testing.assert_allclose(found, np.broadcast_to(deltas, found.shape), atol=1e-10)


@pytest.mark.parametrize(("kind", "sign"), [("call", 1), ("put", -1)])
@pytest.mark.parametrize("sticky", ["strike", "moneyness"])
def test_greeks_agree_with_finite_differences(example, kind, sign, sticky):
    def value(spot=5000.0, bump=0.0):
        vol = example.vol(strike=STRIKES * (5000 / spot if sticky == "moneyness" else 1), expiry=YEARS) + bump
        return example.discount(YEARS) * textbook_black(example.forward(YEARS) * spot / 5000, STRIKES, YEARS, vol, sign)

    expected = {
        "delta": central_difference(value, 5000, 0.01),
        "gamma": central_difference(lambda s: central_difference(value, s, 0.05), 5000, 0.05),
        "vega": central_difference(lambda b: value(bump=b), 0, 1e-6),
        "vanna": central_difference(lambda b: central_difference(lambda s: value(s, b), 5000, 0.05), 0, 1e-5),
        "volga": central_difference(lambda b: central_difference(lambda c: value(bump=c), b, 2e-5), 0, 2e-5),
    }
    np.testing.assert_allclose(example.price(strike=STRIKES, expiry=YEARS, kind=kind), value(), rtol=1e-11)
    greeks = example.greeks(strike=STRIKES, expiry=YEARS, kind=kind, sticky=sticky)
    for name, difference in expected.items():
        np.testing.assert_allclose(getattr(greeks, name), difference, rtol=1e-4, err_msg=name)


def test_density_distribution_and_local_vol_agree_with_price_differences(example):
    def put(k, years=YEARS):
        return example.price(log_moneyness=np.log(k / example.forward(YEARS)), expiry=years, kind="put") / (
            example.discount(years) * example.forward(years) / example.forward(YEARS)
        )

    at, bend = (
        {"strike": STRIKES, "expiry": YEARS},
        central_difference(lambda k: central_difference(put, k, 0.05), STRIKES, 0.05),
    )
    np.testing.assert_allclose(example.cdf(**at), central_difference(put, STRIKES, 0.01), rtol=1e-7)
    np.testing.assert_allclose(example.density(**at), bend, rtol=1e-4)
    dupire = np.sqrt(2 * central_difference(lambda t: put(STRIKES, t), YEARS, 1e-6) / (STRIKES**2 * bend))
    np.testing.assert_allclose(example.local_vol(**at), dupire, rtol=1e-4)


@pytest.mark.parametrize("years", [0.004, YEARS, 2.0, 8.0])
def test_the_density_has_mass_one_and_the_forward_as_its_mean(example, years):
    k = 0.01 * np.sinh(np.linspace(-10, 10, 100_001))
    mass = example.density(log_moneyness=k, expiry=years) * example.strike(log_moneyness=k, expiry=years)
    np.testing.assert_allclose(np.trapezoid([mass, mass * np.exp(k)], k), 1, atol=1e-6)


@pytest.fixture(scope="module")
def heston_surface():
    model = heston.REGIMES["Mixed Regime"]
    smiles = [
        heston.smile(model, t, 100 * np.exp(0.35 * np.sqrt(t) * np.linspace(-6, 3.5, 30)))
        for t in np.geomspace(0.05, 2, 14)
    ]
    return model, vw.fit(pd.concat(smiles))


def test_hestons_variance_swap(heston_surface):
    (model, surface), years = heston_surface, np.array([0.1, 0.5, 1.5])
    expected = model.theta + (model.v0 - model.theta) * -np.expm1(-model.kappa * years) / (model.kappa * years)
    np.testing.assert_allclose(surface.variance_swap(years), np.sqrt(expected), atol=2e-4)


def test_hestons_local_vol(heston_surface):
    (model, surface), k = heston_surface, np.array([-0.4, -0.2, -0.05, 0.1, 0.25])
    bend = central_difference(
        lambda x: central_difference(lambda y: model.time_value(np.log(y), 0.6), x, 1e-3), np.exp(k), 1e-3
    )
    dupire = np.sqrt(2 * central_difference(lambda t: model.time_value(k, t), 0.6, 1e-4) / (np.exp(2 * k) * bend))
    np.testing.assert_allclose(surface.local_vol(log_moneyness=k, expiry=0.6), dupire, rtol=0.01)


def test_local_vol_has_no_spike_at_the_last_quote(base_surface):
    strikes, years = (
        np.sort(np.r_[np.linspace(40, 200, 161), 79.99, 80.01, 119.99, 120.01]),
        np.array([[0.1], [0.25], [0.6], [1]]),
    )
    local = base_surface.local_vol(strike=strikes, expiry=years)
    assert 0.05 < local.min() < local.max() < 4
    assert np.abs(np.diff(np.log(local[:, (strikes > 70) & (strikes < 130)]))).max() < 0.08


def test_forward_vol_and_term_structure(base_surface):
    assert base_surface.forward_vol(start=0.25, expiry=1) == pytest.approx(
        np.sqrt((0.21**2 - 0.2**2 / 4) / 0.75), abs=1e-4
    )
    row, (call, put) = base_surface.term_structure().iloc[1], base_surface.vol(delta=[0.25, -0.25], expiry=1)
    assert (row.atm, row.risk_reversal, row.butterfly) == pytest.approx(
        (0.21, call - put, (call + put) / 2 - 0.21), abs=1e-4
    )
    with pytest.raises(vw.InputError, match="start before expiry"):
        base_surface.forward_vol(start=1, expiry=0.5)


def test_a_chain_that_is_already_read_takes_no_more_options():
    with pytest.raises(vw.InputError, match="read_chain"):
        vw.fit(vw.read_chain(base()), spot=100)


@pytest.mark.parametrize("place", [{"strike": [[88], [100], [109]]}, {"log_moneyness": [[-0.1], [0], [0.1]]}])
@pytest.mark.parametrize(("start", "end"), [(0.0, 0.2), (3 / 365, 10 / 365), (0.05, 0.7), (1.5, 6.0)])
def test_local_vol_over_a_step_is_its_root_mean_square(payer, place, start, end):
    times = start + (np.arange(50_000) + 0.5) / 50_000 * (end - start)
    expected = np.sqrt(np.mean(payer.local_vol(**place, expiry=times) ** 2, axis=1, keepdims=True))
    np.testing.assert_allclose(payer.local_vol(**place, start=start, expiry=end), expected, rtol=1e-3)


def test_a_step_must_end_after_it_starts(example):
    with pytest.raises(vw.InputError, match="start before expiry"):
        example.local_vol(strike=5000, start=[0.1, 0.5], expiry=0.5)
    assert example.local_vol(strike=[], start=0, expiry=1).shape == (0,)
