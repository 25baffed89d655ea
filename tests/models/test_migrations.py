"""Renamed fields are migrated wherever they are stored, even inside a plug-in's own state."""

from pathlib import Path

import pandas as pd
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
