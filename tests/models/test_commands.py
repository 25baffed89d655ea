"""occbench fit and occbench score."""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from occbench.benchmarks import models
from occbench.cli import app

PLUGIN = """
import numpy as np
from occbench.detectors import register

@register("centre")
class Centre:
    def fit(self, X):
        self.centre = X.mean(axis=0)

    def score_samples(self, X):
        return -self.explain(X).sum(axis=1)

    def explain(self, X):
        return np.abs(X - self.centre)
"""


def occbench(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture
def table(readings, folder):
    table = readings(330).assign(status=["ok"] * 300 + ["fault"] * 30)
    table.loc[300:, "temp"] = 50
    table.to_csv("table.csv", index=False)
    return table


def test_options_reach_the_model(table):
    fitted = occbench(
        "fit table.csv --detector ocsvm --out new/model --label status --normal ok "
        "--ignore site,drift --param nu=1e-1 --threshold 0.1 --seed 3"
    )
    assert "left out: a row number" in fitted.stdout
    model = models.load("new/model")
    assert [column.name for column in model.columns] == ["load", "temp"]
    detector = model.detector
    assert (detector.nu, detector.threshold, detector.random_state) == (0.1, 0.1, 3)
    assert "of 330 rows" in occbench("score new/model table.csv --out scored.csv").stderr
    assert pd.read_csv("scored.csv").is_anomaly[300:].all()


def test_fit_never_overwrites_its_input(table):
    before = Path("table.csv").read_bytes()
    with pytest.raises(ValueError, match="would overwrite an input"):
        occbench("fit table.csv --detector knn --out ./table.csv")
    assert Path("table.csv").read_bytes() == before


def test_a_plug_ins_model_scores_to_standard_output_in_another_process(table):
    Path("centre.py").write_text(PLUGIN)
    occbench(
        "fit table.csv --detector centre --plugin centre.py --out model --label status --normal ok"
    )
    Path("elsewhere").mkdir()
    Path("centre.py").rename("elsewhere/centre.py")
    arguments = ["score", "model", "table.csv", "--explain", "--plugin", "elsewhere/centre.py"]
    command = [sys.executable, "-c", "from occbench.cli import main; main()", *arguments]
    scored = pd.read_csv(io.BytesIO(subprocess.check_output(command)))
    pd.testing.assert_frame_equal(scored[table.columns], table, check_dtype=False)
    assert scored.explanation[300:].str.startswith("temp").all()


def test_a_comparisons_winner_becomes_a_model(table):
    Path("suite.yaml").write_text(
        "repeats: 2\n"
        "scenarios: {plant: {file: table.csv, label: status, normal: [ok]}}\n"
        "detectors:\n"
        "  iforest: {params: {n_estimators: 1, max_samples: 4}}\n"
        "  knn: {params: {n_neighbors: 7}}\n"
    )
    occbench("run suite.yaml --out compared --jobs 1")
    fit = "fit table.csv --label status --normal ok --from compared --out model"
    occbench(fit)
    assert models.load("model").detector.n_neighbors == 7
    occbench(f"{fit} --detector iforest --param n_estimators=2")
    forest = models.load("model").detector.estimator
    assert (forest.n_estimators, forest.max_samples) == (2, 4)
