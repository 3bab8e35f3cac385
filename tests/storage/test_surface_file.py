import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import base, probe

import volweave as vw


@pytest.fixture(scope="module")
def saved(base_surface, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "surface.json"
    base_surface.save(path)
    return path.read_text()


def test_a_loaded_surface_answers_exactly_as_before(tmp_path):
    surface = vw.fit(base().drop(columns="forward"), as_of="2026-03-06", spot=100, rate=0.03, dividends={0.4: 1.5})
    surface.save(tmp_path / "first.json")
    loaded, at = vw.load(tmp_path / "first.json"), {"strike": [60, 100, 140], "expiry": [[0.01], [0.6], ["2030-01-01"]]}
    for query in ("vol", "vol_std", "price", "density", "local_vol", "greeks", "is_extrapolated"):
        np.testing.assert_array_equal(getattr(loaded, query)(**at), getattr(surface, query)(**at))
    assert loaded.summary() == surface.summary()
    assert loaded.quotes.empty
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "first.json").read_bytes() == (tmp_path / "second.json").read_bytes()


def test_reformatting_is_not_damage(saved, base_surface, tmp_path):
    (tmp_path / "surface.json").write_text(json.dumps(json.loads(saved), indent=2))
    np.testing.assert_array_equal(probe(vw.load(tmp_path / "surface.json")), probe(base_surface))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:5000], "damaged"),
        (lambda text: text.replace('"version":2', '"version":3'), "newer.*Upgrade"),
        (lambda text: text.replace("4.605", "4.606", 1), "checksum"),
        (lambda text: text.replace('"knots"', '"nots"'), "lacks 'knots'"),
        (lambda text: "[1, 2]", "not a volweave surface"),
        (lambda text: "[" * 100_000, "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_named(saved, tmp_path, damage, message):
    (tmp_path / "surface.json").write_text(damage(saved))
    with pytest.raises(vw.InputError, match=message):
        vw.load(tmp_path / "surface.json")


@settings(max_examples=200)
@given(st.data())
def test_any_damage_gives_the_same_surface_or_an_input_error(saved, base_surface, tmp_path_factory, data):
    document = node = json.loads(saved)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, "x", [], {}, -1, 0, 1e308, float("nan"), [[1]], True, 10**400]))
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    with suppress(vw.InputError):
        np.testing.assert_array_equal(probe(vw.load(path)), probe(base_surface))


def test_a_failed_write_keeps_the_old_file(base_surface, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "surface.json").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(vw.InputError, match="No space left"):
        base_surface.save(tmp_path / "surface.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
