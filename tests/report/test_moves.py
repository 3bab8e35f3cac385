import numpy as np
import pandas as pd
import pytest
from pages import cards, figures
from support import vols, with_spread

import volweave as vw
from volweave.api.queries import fit_of
from volweave.report.moves import moves_section

DATES, STRIKES = ["2026-03-20", "2026-06-18"], np.arange(80.0, 121, 2.5)


def fitted(as_of, spot, lift=0.0, scale=1):
    """The vol at each strike is the same whatever the spot, but for the lift."""
    smile = 0.25 - 0.2 * np.log(STRIKES / 100) + lift
    table = pd.concat(vols(date, scale * STRIKES, smile + 0.02 * n, scale * spot) for n, date in enumerate(DATES))
    return vw.fit(with_spread(table, 0.001), as_of=as_of, spot=scale * spot)


def section(earlier, later):
    return moves_section(fit_of(earlier).surface, fit_of(later).surface, later.expiries)


@pytest.fixture(scope="module")
def earlier():
    return fitted("2026-03-03", 100)


def test_the_change_is_at_the_same_strike_and_expiry_date(earlier):
    later = fitted("2026-03-10", 90, lift=0.01)
    text = section(earlier, later)
    smiles, terms = figures(text, "What moved")
    for date, view in zip(DATES, smiles["views"], strict=True):
        _, _, band, change, _ = view["traces"]
        place = {"strike": change["x"], "expiry": date}
        np.testing.assert_allclose(change["y"], 100 * (later.vol(**place) - earlier.vol(**place)), atol=1e-3)
        width = 196 * np.hypot(later.vol_std(**place), earlier.vol_std(**place))
        np.testing.assert_allclose(band["y"][: len(width)], width, rtol=1e-3)
    drawn = {trace["name"]: trace["y"] for trace in terms["data"]}
    np.testing.assert_allclose(drawn["Change at a fixed strike"], 1, atol=0.05)
    np.testing.assert_allclose(drawn["Change at the forward"], 1 - 20 * np.log(0.9), atol=0.05)
    assert cards(text)["Spot -10"] == "doubtful"  # a week at 25% is ±7
    assert list(cards(text).values()) == ["doubtful"] * 3


def test_a_quiet_day_is_within_its_bands(earlier):
    assert set(cards(section(earlier, fitted("2026-03-04", 100.05))).values()) == {"good"}


def test_a_related_name_at_another_price_is_compared_by_moneyness(earlier):
    text = section(earlier, fitted("2026-03-03", 100, lift=0.02, scale=10))
    assert "Another underlying" in cards(text)
    change = figures(text, "What moved")[0]["views"][1]["traces"][3]
    np.testing.assert_allclose(np.interp([900, 1000, 1100], change["x"], change["y"]), 2, atol=0.05)


def test_surfaces_without_dates_are_compared_at_the_same_years(base_surface):
    for view in figures(section(base_surface, base_surface), "What moved")[0]["views"]:
        assert set(view["traces"][3]["y"]) == {0}
