"""Earlier models keep their fields, even inside a plug-in, and their way of reading units."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occbench
from occbench.detectors import load_plugin

STORED = Path(__file__).with_name("stored") / "plug-in"


def test_built_in_detectors_inside_a_stored_plug_in_score_as_they_did(tmp_path):
    load_plugin(STORED / "holder.py")
    then = pd.read_csv(STORED / "2-holder.csv")
    occbench.Model.save(occbench.load(STORED / "2-holder.model"), tmp_path / "anew")
    for path in (STORED / "2-holder.model", tmp_path / "anew"):
        now = occbench.score(occbench.load(path), then)
        assert_allclose(now.anomaly_score, then.anomaly_score, rtol=1e-4)


@pytest.mark.parametrize(
    ("column", "spell"),
    [
        ("s", lambda cell: cell.removesuffix("%")),
        ("s", lambda cell: f"{float(cell[:-1]) / 100:.6f}"),
        ("d", lambda cell: cell.removesuffix(" s")),
        ("d", lambda cell: f"{float(cell[:-2]) * 1000:.4f}"),
        ("p", lambda cell: f"{float(cell[:-2]) / 1e6:.8f} MW"),
        ("p", lambda cell: cell.replace("W", "w")),
        ("b", "{}%".format),
        ("b", "{} min".format),
        ("a", lambda value: f"{value * 1000:.0f} ms"),
        ("a", "{}%".format),
        ("a", lambda value: f"{value} s" if value < -1 else f"{value * 1000:.0f} ms"),
    ],
)
def test_format_3_tells_a_unit_by_size_and_in_any_case(column, spell):
    rows = pd.read_csv(STORED.parent / "3-units.csv")
    found = occbench.score(
        STORED.parent / "3-units.model", rows.assign(**{column: rows[column].map(spell)})
    )
    assert_allclose(found["anomaly_score"], rows["anomaly_score"], rtol=1e-5)
