"""A plain install, without the optional libraries."""

import subprocess
import sys

import pytest

WITHOUT_EXTRAS = """
import pydoc, sys
sys.modules.update(dict.fromkeys(["dask", "distributed", "locket", "plotly", "QuantLib", "sklearn"]))
import volweave
"""


def run(code, folder):
    return subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS + code], capture_output=True, text=True, cwd=folder)


def test_every_public_name_can_be_imported_and_has_help(tmp_path):
    result = run("from volweave import *; print(pydoc.render_doc(volweave, renderer=pydoc.plaintext))", tmp_path)
    assert "Fit every underlying" in result.stdout, result.stderr


@pytest.mark.parametrize("call", ["fit_batch('quotes.csv', 'out')", "learn('quotes.csv')"])
def test_a_feature_names_its_extra_and_writes_nothing(call, tmp_path):
    (tmp_path / "quotes.csv").write_text("expiry,strike,vol\n1,100,0.2\n")
    assert "pip install '.[batch]'" in run(f"volweave.{call}", tmp_path).stderr.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["quotes.csv"]
