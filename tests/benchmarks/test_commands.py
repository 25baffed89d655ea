"""What a newcomer types."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import occbench.detectors

MINE = """
@register("mine")
class Mine(Centroid):
    '''Distance from the mean.'''
"""


def test_a_plug_in_gets_into_a_ranked_latex_table_with_one_command(lab):
    lab.plugin(MINE)
    done = lab.occbench(
        "run", "demo", "--plugin", "mine.py", "--detectors", "mine,ocsvm", "--repeats", 2,
        "--out", "out", "--jobs", 1,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == (lab.out / "table.md").read_text().strip()
    assert r"Scenario & mine & ocsvm \\" in (lab.out / "table.tex").read_text()

    # The tables show the folder as it was run, whatever is installed now.
    (lab.folder / "mine.py").unlink()
    other = shutil.copytree(lab.out, lab.folder / "other")
    runs = pd.read_csv(other / "runs.csv")
    runs["roc_auc"] -= runs["detector"].map({"mine": 0.125, "ocsvm": 0.25})
    runs.to_csv(other / "runs.csv", index=False)
    table = lab.occbench("table", "out", "--metric", "roc_auc", "--beside", "other")
    assert "## ROC-AUC" in table.stdout
    differences = re.findall(r"\(([-+−]\d\.\d+)\)", table.stdout)
    assert differences == ["+0.125", "+0.250"] * (runs["scenario"].nunique() + 1)  # And the mean.


def test_one_new_file_under_detectors_is_listed_and_runs(lab, monkeypatch):
    copy = lab.folder / "site" / "occbench" / "detectors"
    shutil.copytree(Path(occbench.__file__).parent, copy.parent)
    shutil.copytree(Path(occbench.detectors.__file__).parent, copy)
    lab.plugin(MINE).rename(copy / "mine.py")
    monkeypatch.setenv("PYTHONPATH", str(lab.folder / "site"))
    assert "Distance from the mean." in lab.process("list").stdout
    lab.suite(detectors=["mine"])
    assert lab.process("run", "suite.yaml", "--jobs", 1).returncode == 0


def test_an_entry_point_works_inside_workers(lab, monkeypatch):
    lab.plugin("", name="their_package.py")
    (info := lab.folder / "their_package-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: their-package\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[occbench.detectors]\ntheirs = their_package:Centroid\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(lab.folder))
    lab.suite(detectors=["theirs"])
    assert lab.process("run", "suite.yaml", "--jobs", 1).returncode == 0


def test_a_messy_csv_becomes_a_comparison_a_model_and_a_scored_file(lab):
    rng = np.random.default_rng(0)
    is_bad = np.arange(400) >= 360
    frame = pd.DataFrame(
        {
            "id": np.arange(400),
            "État": np.where(is_bad, "fault", "OK"),
            "température": (rng.normal(20, 1, 400) + 8 * is_bad).round(2),
            "repair": 100.0 * is_bad + rng.random(400),
            "site": rng.choice(["Köln", "Oslo"], 400),
            "load": np.where(rng.random(400) < 0.05, np.nan, rng.normal(5, 1, 400).round(2)),
        }
    )
    text = "Plant export\n\n" + frame.to_csv(sep=";", decimal=",", index=False)
    (lab.folder / "plant.csv").write_text(text, encoding="utf-16")
    classes = "plant.csv", "--label", "état", "--normal", "ok"

    options = (
        "--detectors",
        "knn,ocsvm",
        "--repeats",
        2,
        "--tune",
        "--jobs",
        1,
        "--ignore",
        "repair",
    )
    compared = lab.occbench("compare", *classes, "--out", "out", *options)
    assert compared.returncode == 0, compared.stderr
    assert "température" in compared.stderr
    assert compared.stdout.splitlines()[-1] == f"Report: {lab.out / 'report.html'}"
    fitted = lab.occbench("fit", *classes, "--from", "out", "--out", "model")
    assert "left out: as asked" in fitted.stdout
    assert lab.occbench("score", "model", "plant.csv", "--out", "scored.parquet").returncode == 0
    flagged = pd.read_parquet(lab.folder / "scored.parquet")["is_anomaly"].to_numpy(dtype=bool)
    assert flagged[is_bad].all()
    assert flagged[~is_bad].mean() < 0.12


def test_help_imports_nothing_heavy_and_a_listing_or_an_unfitted_detector_no_compiler():
    def imported(code):
        program = f"{code}; import sys; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())

    assert not {"numpy", "pandas", "sklearn"} & imported("import occbench.cli")
    listing = "from occbench.commands.catalogue import catalogue; catalogue()"
    unfitted = "import occbench.detectors as d; list(map(d.create, d.available()))"
    assert not {"torch", "numba", "matplotlib"} & imported(f"{listing}; {unfitted}")
