import numpy as np
import pandas as pd
import pytest
from support import EXAMPLE, SHARED, needs_real_files, vols

import volweave as vw
from volweave.lab import experiments, heston
from volweave.lab.measures import butterflies, total_variances
from volweave.lab.reproduction import write_reproduction
from volweave.lab.simulated import listed_chain
from volweave.report.scores import accuracy_verdict


@needs_real_files
@pytest.mark.parametrize("name", ["quotes", "truth"])
def test_the_laboratory_agrees_with_an_independent_one(name):
    theirs, columns = pd.read_csv(SHARED / "scoreboard/heston" / f"{name}.csv"), ["expiry", "strike", "forward", "vol"]
    ours = pd.concat(getattr(heston, name)(heston.REGIMES[regime]) for regime in theirs.regime.unique())
    np.testing.assert_allclose(ours[columns], theirs[columns], atol=1e-9, rtol=0)


def test_the_example_is_the_simulators_output():
    pd.testing.assert_frame_equal(pd.read_csv(EXAMPLE), listed_chain(), check_dtype=False)


def test_the_papers_checks_find_planted_arbitrage():
    surface = vw.fit(vols([0.25, 0.25, 0.25, 0.5], [95, 100, 105, 100], [0.2, 0.24, 0.2, 0.1]), method="spline")
    assert butterflies(surface, np.array([95.0, 100, 105]), np.array([0.25])).butterfly[0] == pytest.approx(
        -0.617, abs=1e-3
    )
    assert list(total_variances(surface, np.zeros(1), np.array([0.25, 0.5])).violation) == [False, True]


def test_a_reproduction_writes_every_table_and_figure(tmp_path, monkeypatch):
    monkeypatch.setattr(experiments, "SOURCE_NOISES", (0.01,))
    monkeypatch.setattr(experiments, "BETAS", (0.5,))
    run = experiments.Experiments(["Base"], seeds=1)
    run.run()
    write_reproduction(run, tmp_path)
    page, table = (
        (tmp_path / "index.html").read_text(),
        pd.read_csv(tmp_path / "table2.csv").query("measure == 'rmse'").set_index("method"),
    )
    assert all(f"<h2>Table {n}:" in page for n in range(2, 6))
    assert all(f"<h2>Figure {n}:" in page for n in range(1, 9))
    assert (table.published["sabr"], table.value["sabr"]) == pytest.approx((5.78, 5.78), abs=0.4)
    assert table.value.idxmin() == "mtgp"


def test_a_comparison_scores_on_quotes_that_were_held_out(tmp_path):
    result = vw.compare(listed_chain(12, 40), methods=["mtgp", "sabr", "spline"], quotes=100, expiries=5)
    table, counts = result.table.set_index("method"), dict(result.data.to_numpy())
    assert (counts["Quotes shown"], counts["Expiries"]) == ("100", "5")
    assert (result.surfaces["sabr"].quotes.reason == "fitted").sum() == 100
    assert table.held_out_mae["mtgp"] < 0.3 * table.held_out_mae["sabr"]
    assert table.arbitrage["mtgp"] == "none, proved"
    result.report(tmp_path / "page.html")
    assert all(f"<h2>Figure {n}:" in (tmp_path / "page.html").read_text() for n in (9, 10, 11))


def test_a_comparison_judges_the_default_method_as_fit_runs_it():
    quotes = heston.quotes(heston.REGIMES["Base"]).query("expiry in [0.25, 0.5, 1, 2]")
    result = vw.compare(quotes, methods=["mtgp"])
    alone = vw.fit(quotes.merge(result.shown[["expiry", "strike"]]))
    at = {"strike": np.array([50.0, 88, 130, 200]), "expiry": np.array([[0.05], [0.7], [4.0]])}
    np.testing.assert_allclose(result.surfaces["mtgp"].vol(**at), alone.vol(**at), atol=1e-5)


def test_a_lead_within_noise_is_no_verdict():
    noise = np.random.default_rng(0).standard_normal((200, 2))
    level = pd.DataFrame({"gp": noise[:, 0], "spline": 1.01 * noise[::-1, 0], "sabr": 3 * noise[:, 1]})
    verdict = accuracy_verdict(level)
    assert (verdict.level, "(spline)" in verdict.caption, "(sabr)" in verdict.caption) == ("doubtful", True, False)
    assert accuracy_verdict(level[["sabr", "gp"]]).headline == "Most accurate: Gaussian process (gp)"
