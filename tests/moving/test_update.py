import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from days import EX_DATE, EXPIRIES, FIRST, RATE, chain, few, misses
from support import base, price_arbitrage, probe, with_spread

import volweave as vw
from volweave.models.estimate import CarryRevision
from volweave.models.mtgp import findings

NEXT, AFTER_RELEASE = "2026-03-03 16:00", "2026-03-04 16:00"
AT = {"strike": np.array([92.0, 100, 106]), "expiry": EXPIRIES.to_numpy()[1:, None]}


@pytest.fixture(scope="module")
def first():
    return vw.fit(chain())


@pytest.fixture(scope="module")
def before_earnings():
    return vw.fit(chain(NEXT, earnings=True).assign(exercise="european"), events="2026-03-04")


@pytest.mark.parametrize("news", [{}, {"as_of": FIRST}, {"spot": 100}, {"quotes": chain().iloc[:0], "as_of": FIRST}])
def test_nothing_new_changes_nothing(first, news):
    same = first.update(**news)
    np.testing.assert_array_equal(probe(same), probe(first))
    np.testing.assert_array_equal(same.price_std(**AT), first.price_std(**AT))


@pytest.mark.parametrize("event", ["2027-03-04", "2026-02-04"])
def test_an_ignored_event_is_noted_with_or_without_quotes(first, event):
    note = f"Events are ignored if past or after the last expiry: {event}."
    for quotes in (None, few(chain(NEXT)), few(chain(NEXT)).assign(ask=np.nan)):
        later = first.update(quotes, as_of=NEXT, events=event)
        assert later.events.empty
        assert sum(one.startswith(note) for one in later.summary().to_dict()["notes"]) == 1


def test_its_own_quotes_move_nothing(first):
    again = first.update(few(chain()))
    assert (np.abs(again.vol(**AT) - first.vol(**AT)) < first.vol_std(**AT)).all()
    np.testing.assert_allclose(again.forward(EXPIRIES), first.forward(EXPIRIES), rtol=2e-5)
    np.testing.assert_array_equal(again.expiries, first.expiries)
    assert (again.vol_std(**AT) < 1.3 * first.vol_std(**AT)).all()


def test_time_alone_spends_variance_by_trading_days(first):
    later = first.update(as_of="2026-03-09 16:00", spot=100)
    # The truth has no variance over weekends, and the clock gives them a little. Calendar days would miss by 0.03.
    assert misses(later, chain("2026-03-09 16:00"))[0].max() < 0.01
    assert len(later.expiries) == len(first.expiries) - 1
    np.testing.assert_allclose(later.forward(EXPIRIES[1:]), 100 * np.exp(RATE * later.expiries), rtol=2e-4)
    assert price_arbitrage(later) == 0


def test_the_band_grows_with_time_and_shrinks_where_quotes_arrive(first):
    times = ("2026-03-03 10:00", NEXT, "2026-03-05 16:00")
    stds = [first.vol_std(**AT), *(first.update(as_of=when, spot=100).vol_std(**AT) for when in times)]
    assert (np.diff(stds, axis=0) > 0).all()
    quotes = chain(NEXT)
    quoted = first.update(few(quotes[quotes.expiry == EXPIRIES[-1]], 6)).vol_std(**AT) / stds[2]
    assert quoted[-1].max() < 0.2
    assert quoted[0].min() > 2 * quoted[-1].max()


def test_with_no_spot_the_forwards_are_as_unsure_as_the_day_is_long(first):
    later = first.update(as_of=NEXT)
    assert later.spot == pytest.approx(100 * np.exp(RATE / 365), rel=1e-4)
    np.testing.assert_allclose(later.carry.forward_std, 100 * 0.3 / np.sqrt(252), rtol=0.1)


def test_the_vol_at_the_money_follows_the_spot_along_the_skew(first):
    at = {"log_moneyness": 0, "expiry": EXPIRIES[2]}
    down, up = (first.update(spot=spot).vol(**at) - first.vol(**at) for spot in (99, 101))
    by_strike = first.vol(log_moneyness=-0.01, expiry=EXPIRIES[2]) - first.vol(**at)
    assert by_strike < down < 2 * by_strike
    assert up == pytest.approx(-down, rel=0.1)


@pytest.mark.parametrize(("hours", "move"), [(1, 0.003), (1, 0.02), (30, 0.003)])
def test_many_ticks_give_what_one_update_does(first, hours, move, tmp_path):
    start, wander = first.update(few(chain("2026-03-03 10:00"))), np.random.default_rng(0).normal(0, 0.002, 11)
    times = pd.Timestamp("2026-03-03 10:00") + pd.to_timedelta(np.arange(1, 13) * hours * 5, "min")
    ticked = start
    for when, spot in zip(times, 100 * np.exp([*wander, move]), strict=True):
        ticked.update(as_of=when).save(tmp_path / "tick.json")
        ticked = vw.load(tmp_path / "tick.json").update(spot=spot)
    one, end = start.update(as_of=times[-1], spot=spot), "2026-03-05 10:00"
    waited = ticked.update(as_of="2026-03-04 20:00").update(as_of="2026-03-05 02:00").update(as_of=end)
    for many, single in ((ticked, one), (waited, one.update(as_of=end))):
        for query in ("vol", "vol_std", "price_std"):
            np.testing.assert_allclose(getattr(many, query)(**AT), getattr(single, query)(**AT), rtol=1e-5)


def test_a_mark_or_a_declared_event_outlasts_later_ticks(first):
    ticked, at = first.update(spot=100.1), {"strike": 100, "expiry": EXPIRIES[2]}
    assert ticked.mark(**at, vol=0.33).update(spot=100.11).vol(**at) == pytest.approx(0.33, abs=1e-3)
    assert len(ticked.update(events="2026-03-10").update(spot=100.2).events) == 1


@pytest.mark.parametrize("has_spot", [True, False])
def test_a_few_quotes_bring_the_whole_surface_up_to_date(first, has_spot):
    today = chain(NEXT, 102, level=1.05)
    shown = few(today) if has_spot else few(today).drop(columns="spot")
    updated = first.update(shown)
    miss, z = misses(updated, today)
    assert miss.mean() < 0.003
    assert np.mean(z < 2) > 0.9
    assert updated.spot == pytest.approx(102, abs=0.05)
    np.testing.assert_array_equal(probe(vw.fit(shown, prior=first)), probe(updated))


def test_two_updates_at_one_time_give_what_one_does(first):
    shown = few(chain(NEXT, 101, level=1.04))
    one, two = first.update(shown), first.update(shown[::2]).update(shown[1::2].drop(columns=["as_of", "spot"]))
    assert (np.abs(two.vol(**AT) - one.vol(**AT)) < one.vol_std(**AT)).all()
    assert np.median(two.vol_std(**AT) / one.vol_std(**AT)) == pytest.approx(1, abs=0.3)


def test_a_full_chain_is_matched_as_closely_as_by_a_new_fit(first):
    today = chain(NEXT, 97, level=1.2)
    assert misses(first.update(today), today)[0].mean() < 1.5 * misses(vw.fit(today), today)[0].mean() + 1e-4


@pytest.mark.parametrize("with_quotes", [True, False])
def test_dividends_keep_their_cash_and_drop_out_when_paid(with_quotes):
    first = vw.fit(chain(dividend=2.0), dividends={EX_DATE: 2.0}, rate=RATE)
    for when, count in ((NEXT, 1), ("2026-04-09 16:00", 0)):
        today = chain(when, 90, dividend=2.0)
        later = first.update(few(today, 6)) if with_quotes else first.update(as_of=when, spot=90)
        assert later.dividends.amount.tolist() == [2.0] * count
        assert later.dividends.declared.all()
        np.testing.assert_allclose(later.carry.rate, RATE, atol=1e-9)
        np.testing.assert_allclose(later.forward(EXPIRIES[-1]), vw.fit(today).forward(EXPIRIES[-1]), rtol=3e-4)


def test_a_dividend_that_is_declared_in_an_update_lowers_the_forwards(first):
    later = first.update(few(chain(NEXT, dividend=2.0), 4), dividends={EX_DATE: 2.0})
    assert later.forward(EXPIRIES[-1]) == pytest.approx(98 * np.exp(RATE * later.expiries[-1]), rel=1e-3)


def test_a_declared_event_stays_until_it_is_spent(before_earnings):
    assert len(before_earnings.update(as_of="2026-03-03 17:00").events) == 1
    after = before_earnings.update(as_of=AFTER_RELEASE, spot=100)
    assert after.events.empty
    assert misses(after, chain(AFTER_RELEASE, earnings=True))[0].max() < 0.03


@pytest.mark.parametrize("events", [None, []], ids=["inferred", "denied"])
@pytest.mark.parametrize("spot", [100, 92])
@pytest.mark.parametrize("with_quotes", [True, False])
def test_the_morning_after_earnings_that_nobody_declared_is_inside_the_band(events, spot, with_quotes):
    earlier, today = vw.fit(chain(NEXT, earnings=True), events=events), chain(AFTER_RELEASE, spot, earnings=True)
    far = few(today[today.expiry == EXPIRIES[-1]], 6)
    after = earlier.update(far) if with_quotes else earlier.update(as_of=AFTER_RELEASE, spot=spot)
    assert misses(after, today[today.expiry == EXPIRIES[0]])[1].max() < 2.5


@pytest.mark.parametrize("count", [1, 3, 12])
@pytest.mark.parametrize("level", [0.6, 1.6])
@pytest.mark.parametrize("when", [FIRST, NEXT])
def test_a_wrong_surface_does_not_give_a_narrow_band(first, when, level, count):
    today = chain(when, level=level)
    assert np.mean(misses(first.update(few(today, count)), today)[1] < 2) > 0.9


def one_vol(surface, factor):
    at = {"strike": 100.0, "expiry": EXPIRIES[2]}
    return with_spread(pd.DataFrame([at | {"vol": factor * surface.vol(**at)}]), 0.001)


@pytest.mark.parametrize("factor", [0.1, 0.5, 1.08, 2])
def test_a_lone_surprise_leaves_room_for_a_mistake_and_for_a_general_move(first, factor):
    after, far = first.update(one_vol(first, factor)), {"strike": [95, 100], "expiry": EXPIRIES[-1]}
    low, high = after.vol_band(**far)
    for possible in (first.vol(**far), factor * first.vol(**far)):
        assert ((low < possible) & (possible < high)).all()
    assert ("check them" in " ".join(after.summary().split())) == (factor != 1.08)


def test_a_mistake_among_good_quotes_is_set_aside(first):
    good = few(chain(), 5)
    after = first.update(good.assign(bid=good.bid * [1, 1, 0.3, 1, 1], ask=good.ask * [1, 1, 0.3, 1, 1]))
    assert after.quotes.used.tolist() == [True, True, False, True, True]
    np.testing.assert_allclose(after.vol(**AT), first.vol(**AT), atol=0.002)


def test_a_quote_that_undoes_a_mark_leaves_the_first_surface_in_the_band(first):
    marked = first.mark(strike=100, expiry=EXPIRIES[2], vol=0.33)
    after = marked.update(one_vol(first, 1))
    assert (np.abs(after.vol(**AT) - first.vol(**AT)) < 2 * after.vol_std(**AT) + 1e-3).all()


@pytest.mark.parametrize("place", [{"delta": 0.25}, {"moneyness": 1.02}, {"log_moneyness": 0.02}, {"strike": 102}])
def test_vols_say_nothing_of_the_spot_however_they_are_placed(place):
    first = vw.fit(chain(dividend=2.0), dividends={EX_DATE: 2.0}, rate=RATE)
    quotes, waited = pd.DataFrame([place | {"expiry": EXPIRIES[3], "vol": 0.29}]), first.update(as_of=NEXT)
    said = {"as_of": NEXT} | ({"delta_type": "forward"} if "delta" in place else {})
    later = first.update(quotes, **said)
    np.testing.assert_allclose(later.carry.forward, waited.carry.forward, rtol=1e-6)
    assert (later.carry.forward_std > 0.9 * waited.carry.forward_std).all()
    moved = first.update(quotes, spot=103, **said)
    np.testing.assert_allclose(moved.carry.forward, first.update(as_of=NEXT, spot=103).carry.forward, rtol=1e-6)
    at = {"strike": 103 * 1.02} if "moneyness" in place else place
    assert moved.vol(expiry=EXPIRIES[3], **at) == pytest.approx(0.29, abs=3e-4)


@pytest.mark.parametrize(
    "news",
    [
        {"rate": 0.08},
        {"dividends": {"2026-03-10": 3}},
        {"dividends": {}},
        {"dividend_yield": 0.1},
        {"spot": 100, "rate": 0.03, "dividend_yield": 0},
        {"spot": 50},
    ],
    ids=str,
)
def test_vols_by_delta_keep_their_deltas_whatever_moves_the_forwards(news):
    first, at = vw.fit(chain(dividend=2.0), dividends={EX_DATE: 2.0}), {"delta": [-0.25, 0.25], "expiry": EXPIRIES[-1]}
    quotes = pd.DataFrame(at | {"vol": first.vol(**at)})
    np.testing.assert_allclose(first.update(quotes, delta_type="forward", **news).vol(**at), quotes.vol, atol=2e-4)


def test_a_rate_and_a_yield_that_are_stated_together_set_the_forwards(first):
    later = first.update(one_vol(first, 1), rate=0.07, dividend_yield=0.07)
    np.testing.assert_allclose(later.carry.forward, 100, rtol=1e-4)


@pytest.mark.parametrize("factor", [1.3, 1.1, 0.9])
@pytest.mark.parametrize("seed", range(6))
def test_a_mistake_among_bare_vols_is_set_aside(first, seed, factor):
    quotes = few(chain(), seed=seed)[["expiry", "strike", "true_vol"]].rename(columns={"true_vol": "vol"})
    after = first.update(quotes.assign(vol=quotes.vol * [factor, *[1] * 11]))
    assert after.quotes.used.tolist() == [False, *[True] * 11]


@pytest.mark.parametrize("when", [FIRST, NEXT])
@pytest.mark.parametrize("seed", [0, 6, 14])
def test_a_mistake_is_set_aside_even_at_the_first_expiry_where_vols_move_most(first, when, seed):
    shown = few(chain(when), seed=seed)
    assert shown.expiry.iloc[0] == EXPIRIES[0]
    after = first.update(
        shown[["expiry", "strike"]].assign(vol=shown.true_vol * [1.1, *[1] * 11]), as_of=when, spot=100
    )
    assert after.quotes.used.tolist() == [False, *[True] * 11]
    assert misses(after, shown[:1])[1] < 2


def test_a_revision_of_the_carry_that_leaves_no_vol_is_not_taken(first, monkeypatch):
    def too_far(conditioned, data, carry):
        step = np.eye(len(carry.state.vector))[0]  # the spot, by a factor of e
        return CarryRevision(carry, replace(carry, state=carry.state.moved(step)))

    monkeypatch.setattr(findings, "carry_revision", too_far)
    assert first.update(few(chain().query("kind == 'call'"))).spot == pytest.approx(100)


def test_a_yield_that_is_stated_in_an_update_sets_the_forwards():
    first = vw.fit(chain(), rate=RATE)
    later = first.update(one_vol(first, 1), spot=100, dividend_yield=0.05)
    np.testing.assert_allclose(later.carry.forward, 100 * np.exp((RATE - 0.05) * later.expiries), rtol=1e-5)


def test_a_stock_is_ex_dividend_from_the_open():
    eve, morning = "2026-04-07 16:00", "2026-04-08 09:35"
    declared = {"dividends": {"2026-04-08": 2.0}, "rate": RATE}
    first, today = vw.fit(chain(eve, dividend=2.0), **declared), chain(morning, 98, dividend=2.0)
    for later in (first.update(as_of=morning, spot=98), first.update(few(today, 2)), vw.fit(today, **declared)):
        assert later.dividends.empty
        np.testing.assert_allclose(later.carry.forward, 98 * np.exp(RATE * later.expiries), rtol=3e-4)


def test_premiums_in_coin_stay_in_coin(tmp_path):
    table = chain().assign(forward=lambda t: 100 * np.exp(RATE * (t.expiry - FIRST) / pd.Timedelta("365D")))
    quotes, table = few(table, 2), table.assign(bid=table.bid / table.forward, ask=table.ask / table.forward)
    vw.fit(table.assign(exercise="european"), premium="coin").save(tmp_path / "coin.json")
    first, quotes = vw.load(tmp_path / "coin.json"), table.loc[quotes.index].drop(columns="forward")
    np.testing.assert_allclose(first.update(quotes).vol(**AT), first.vol(**AT), atol=0.002)
    by_delta = pd.DataFrame([{"expiry": EXPIRIES[2], "delta": 0.5, "vol": first.vol(delta=0.5, expiry=EXPIRIES[2])}])
    again = first.update(by_delta, delta_type="forward").update(quotes)
    np.testing.assert_allclose(again.vol(**AT), first.vol(**AT), atol=0.002)
    with pytest.raises(vw.InputError, match="in coin, but no forward"):
        first.update(quotes.drop(columns="spot"))


def test_a_file_of_several_names_gives_the_surfaces_own(first):
    own = few(chain(NEXT))
    both = pd.concat([few(chain(NEXT, 50, name="OTHER")), own])
    np.testing.assert_array_equal(probe(first.update(both)), probe(first.update(own)))


def test_a_rate_takes_normal_vols_by_strike_and_shifts_upwards():
    smile = pd.DataFrame({"expiry": 1.0, "strike": [-0.007, -0.002, 0.003], "vol": [0.005, 0.0047, 0.0052]})
    first = vw.fit(smile, forward=-0.002, shift=0.03, vol_type="normal", as_of="2026-03-02")
    later = first.update(smile[1:2].assign(vol=0.0048), as_of="2026-03-03")
    assert later.normal_vol(strike=-0.002, expiry=1) == pytest.approx(0.0048, abs=1e-5)
    assert later.carry.forward_std.min() > 2e-4
    assert first.shift(spot=0.1).forward(1) == pytest.approx(0.028 * 1.1 - 0.03)
    with pytest.raises(vw.InputError, match="not a normal one"):
        first.mark(expiry=1, strike=-0.002, vol=0.0047)


def test_a_related_name_lends_its_rate_and_shape_but_not_its_forwards_or_events(before_earnings):
    today = chain(NEXT, 100, name="OTHER", dividend=3.0, level=1.5)
    shown = few(today, 8)
    alone, lent = (vw.fit(shown, dividends={EX_DATE: 3.0}, prior=prior) for prior in (None, before_earnings))
    assert lent.events.empty
    assert lent.underlying == "OTHER"
    assert abs(lent.carry.rate.iloc[-1] - RATE) < 0.004 > lent.carry.rate_std.iloc[-1] < alone.carry.rate_std.iloc[-1]
    assert np.mean(misses(lent, today)[1] < 2) > 0.9
    assert "lends only its rate and the shape" in lent.summary()


def test_after_a_split_the_earlier_surface_is_only_a_relative(first):
    today = chain(NEXT, 50)
    after = first.update(few(today, 8))
    assert "another name, level or time" in after.summary()
    assert np.mean(misses(after, today)[1] < 2) > 0.9


def test_quotes_by_tenor_do_not_pile_up_expiries():
    quotes = with_spread(pd.concat([base().assign(expiry=lambda t, n=n: t.expiry * n) for n in (1, 1.3, 1.7)]), 0.002)
    surface = vw.fit(quotes, as_of="2026-03-02")
    for day in pd.bdate_range("2026-03-03", periods=4):
        surface = surface.update(quotes, as_of=day.date())
    np.testing.assert_allclose(surface.expiries, np.unique(quotes.expiry))


def test_a_loaded_or_pickled_surface_moves_on_as_the_first_does(first, tmp_path):
    steps = (
        lambda surface: surface.update(as_of="2026-03-03 12:00", spot=101),
        lambda surface: surface.mark(expiry="1M", log_moneyness=0, vol=0.31),
        lambda surface: surface.update(few(chain(NEXT, 101))),
        lambda surface: surface.shift(spot=-0.1, vol=0.05, days=2),
    )
    surface = first
    for step in steps:
        surface.save(tmp_path / "surface.json")
        copies = vw.load(tmp_path / "surface.json"), pickle.loads(pickle.dumps(surface))
        surface = step(surface)
        for copy in map(step, copies):
            np.testing.assert_allclose(probe(copy), probe(surface), rtol=1e-7)
            np.testing.assert_allclose(copy.price_std(**AT), surface.price_std(**AT), rtol=1e-6)
        np.testing.assert_allclose(surface.vol_cov(**AT).diagonal(), surface.vol_std(**AT).ravel() ** 2, rtol=1e-9)


@pytest.mark.parametrize(
    ("news", "message"),
    [
        ({"as_of": "2026-03-02 12:00"}, "before this surface's 2026-03-02"),
        ({"quotes": few(chain("2026-03-02 12:00"))}, "before this surface's 2026-03-02"),
        ({"as_of": "2026-06-01"}, "every expiry has passed; the last is 2026-05-15"),
        ({"quotes": few(chain(NEXT)).assign(ask=np.nan), "rate": 0.05}, "One side alone only bounds"),
        ({"spot": 0.02}, "price and not its move"),
        ({"spot": np.nan}, "finite number"),
        ({"spot": 101, "rate": 0.05}, "rate= describes quotes"),
        ({"quotes": few(chain(NEXT, name="OTHER"))}, "of OTHER, and this surface is of STOCK"),
    ],
)
def test_bad_news_is_refused_by_name(first, news, message):
    with pytest.raises(vw.InputError, match=message):
        first.update(**news)


def test_a_surface_with_no_date_cannot_be_given_one(base_surface):
    with pytest.raises(vw.InputError, match="has no date"):
        base_surface.update(as_of="2026-03-02")


def test_a_surface_fitted_to_vols_alone_does_not_hold_later_prices_to_a_rate_of_zero():
    vols = (
        chain().query("is_out")[["as_of", "expiry", "strike", "true_vol", "spot"]].rename(columns={"true_vol": "vol"})
    )
    earlier = vw.fit(vols.assign(forward=100 * np.exp(RATE * (vols.expiry - FIRST) / pd.Timedelta("365D"))))
    assert earlier.update(chain(NEXT)).carry.rate.iloc[-1] == pytest.approx(RATE, abs=0.003)


@pytest.mark.parametrize("count", [6, 80])
def test_stated_discount_factors_outrank_the_earlier_rate(count):
    today = chain(NEXT).query("bid > 0.05").sample(count, random_state=0)
    today["discount"] = np.exp(-0.045 * (today.expiry - today.as_of) / pd.Timedelta("365D"))
    np.testing.assert_allclose(vw.fit(chain(), rate=RATE).update(today).carry.rate, 0.045, atol=1e-9)
