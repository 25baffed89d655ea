"""`released/` is from `occbench leaderboard pca --quick`, before the board had a format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import occbench
from occbench.benchmarks.leaderboard import tracks
from occbench.benchmarks.verifying.documents import leaderboard_checks

RELEASED = Path(__file__).with_name("released")
PUBLISHED = "GOAD (published),DTE-NP (published)"


def labels(folder):
    return [each.label for each in leaderboard_checks(occbench.Results.load(folder))]


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "pca")


@pytest.mark.parametrize(
    "options",
    [
        ["--detectors", "pca,lof,ecod", "--quick"],
        ["--track", "tuned", "--detectors", "lof,kcm", "--reference", "kcm", "--metric", "f1"],
        ["--track", "adbench", "--detectors", PUBLISHED],
    ],
)
def test_a_board_with_no_newcomer_agrees_until_it_is_edited(command, tmp_path, options):
    done = command("leaderboard", "--out", "board", *options)
    assert done.returncode == 0, done.stderr
    assert ("quick" in done.stdout) == ("--quick" in options)
    assert occbench.verify(tmp_path / "board").agrees_in_full
    edit(tmp_path / "board" / "leaderboard.tex", "& 1000 &", "& 1001 &")
    done = command("verify", "board")
    assert done.returncode == 1
    assert "DIFFERS      leaderboard.tex" in done.stdout


@pytest.mark.parametrize("reference", [None, "pca (new)"])
def test_a_run_is_ranked_again_among_rivals_and_cannot_hide_that(folder, reference):
    occbench.leaderboard(out=folder, rivals=["loda", "ensemble", "hbos"], reference=reference)
    assert labels(folder) == ["same"] * 5
    path = folder / "leaderboard.csv"
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    for changed in (
        rows.assign(left_out=0),
        rows[1:],
        rows.assign(elo=2000),
        rows.assign(anchor="?"),
    ):
        changed.to_csv(path, index=False)
        assert "DIFFERS" in labels(folder)


def test_an_earlier_releases_board_is_checked_as_far_as_its_own_run_goes(folder):
    assert labels(folder) == ["same", "same", "NOT CHECKED"]
    rows = pd.read_csv(folder / "leaderboard.csv")
    rows.loc[rows["source"] == "new", "roc_auc"] += 0.001
    rows.to_csv(folder / "leaderboard.csv", index=False)
    assert labels(folder) == ["same", "DIFFERS", "NOT CHECKED"]


def test_a_refitted_entry_is_no_tampering_even_if_only_its_times_moved(
    folder, tmp_path, monkeypatch
):
    entries = tmp_path / "entries"
    for name in ("knn", "lof"):
        shutil.copytree(tracks.ENTRIES / "leaderboard" / name, entries / "leaderboard" / name)
    monkeypatch.setattr(tracks, "ENTRIES", entries)
    occbench.leaderboard(out=folder)
    assert labels(folder) == ["same"] * 5
    runs = pd.read_csv(path := entries / "leaderboard" / "lof" / "runs.csv", dtype=str)
    runs.assign(fit_seconds="9.0").to_csv(path, index=False)
    assert labels(folder) == ["same", "same", "NOT CHECKED"]
