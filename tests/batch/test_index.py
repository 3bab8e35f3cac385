import json

import pandas as pd
from pages import cards, listing
from support import base, with_spread

import volweave as vw
from volweave.batch.folder import folder_name
from volweave.batch.index import index_page
from volweave.batch.outputs import summary_table
from volweave.report.scales import TypicalBand

NAMES = "Names, worst first"


def test_each_name_is_ranked_by_its_worst_chain():
    chains = [
        ("BEST", "d1", 1.0, 0.1), ("FAIR", "d1", 1.0, 0.1), ("FAIR", "d2", 0.95, 0.1), ("WIDE", "d1", 0.92, 2.0),
        ("WIDER", "d1", 1.0, 4.0), ("POOR", "d1", 0.8, 0.1), ("POORER", "d1", 0.5, 0.1), ("POORER", "d2", 1.0, 0.1),
        ("ZAPPED", "d2", 1.0, 0.1),
    ]  # fmt: skip
    rows = [
        {"name": name, "date": date, "status": "fitted", "inside_bid_ask": inside, "is_poor": inside < 0.9, "rmse": 0.0}
        for name, date, inside, _ in chains
    ]
    rows.append({"name": "ZAPPED", "date": "d1", "status": "failed", "error": "No quotes."})
    page = index_page(summary_table(rows), {(name, date): TypicalBand(20, width, 9) for name, date, _, width in chains})
    table = listing(page, NAMES)
    assert list(table["Name"]) == ["ZAPPED", "POORER", "POOR", "WIDER", "WIDE", "FAIR", "BEST"]
    assert list(table["Worst date"]) == ["d1"] * 5 + ["d2", "d1"]
    assert list(table["Failed or poor"]) == [1, 1, 1, 0, 0, 0, 0]
    assert list(cards(page)) == ["Failed: 1 of 7", "Poor fit: 2 of 7", "Wide band: 2 of 7", "Good: 2 of 7"]


def test_a_batch_writes_its_index_and_rebuilds_it_from_older_records(in_process, tmp_path):
    spreads = {"TIGHT": 0.002, "THIN": 0.08, "CROSSED": -0.01}
    panel = pd.concat(with_spread(base(), half).assign(underlying=name) for name, half in spreads.items())
    panel.to_csv(tmp_path / "panel.csv", index=False)

    def index():
        vw.fit_batch(tmp_path / "panel.csv", tmp_path / "out", scheduler=in_process.scheduler_address)
        return listing((tmp_path / "out/index.html").read_text(encoding="utf-8"), NAMES)

    first = index()
    assert dict(zip(first["Name"], first["State"], strict=True)) == {
        "CROSSED": "failed",
        "THIN": "wide band",
        "TIGHT": "good",
    }
    for record in (tmp_path / "out/.volweave/results").glob("T*/*.json"):
        result = json.loads(record.read_text())
        del result["band"]
        record.write_text(json.dumps(result))
    pd.testing.assert_frame_equal(index(), first, rtol=1e-2)


def test_no_name_takes_the_place_of_the_index():
    assert folder_name("INDEX.HTML").lower() != "index.html"
