import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import occbench
from occbench.benchmarks.leaderboard.tracks import ENTRIES, Track
from occbench.datasets import DataUnavailableError
from occbench.detectors import KNN

PLUGIN = """
import numpy as np
from sklearn.base import BaseEstimator
from occbench import register

@register("mine")
class Mine(BaseEstimator):
    def fit(self, X, y=None):
        if X.shape[1] > 100:
            raise ValueError("too wide")
        return self

    def score_samples(self, X):
        return -np.abs(X[:, 0])
"""


def test_a_plug_in_is_run_alone_from_a_mirror_ranked_and_verified(sets, mirror, command, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    done = command("leaderboard", "mine", "--plugin", "mine.py", "--quick", "--out", "mine")
    folder = tmp_path / "mine"
    assert set(pd.read_csv(folder / "runs.csv")["detector"]) == {"mine"}
    assert len(list(mirror.glob("leaderboard/*/*.npz"))) == 20
    board = pd.read_csv(folder / "leaderboard.csv").set_index("detector")
    assert board.at["knn", "elo"] == 1000 > board.at["mine", "elo"]
    assert board.at["mine", "failed"] == 1
    assert "mine ranks" in done.stdout
    assert done.returncode == 1
    assert "too wide" in done.stderr

    found = occbench.verify(folder, plugins=tmp_path / "mine.py", jobs=1)
    assert found.agrees_in_full, str(found)
    assert "only on the quick subset, so it cannot join" in str(found)
    files = json.loads((folder / "provenance.json").read_bytes())["files"]
    assert {name: list(own) for name, own in files.items()} == {"mine": ["mine.py"]}
    table = folder / "leaderboard.tex"
    table.write_text(table.read_text("utf-8").replace("& 1000 &", "& 900 &"), "utf-8")
    found = occbench.verify(folder, trials=1, plugins=tmp_path / "mine.py", jobs=1)
    assert not found.agrees
    assert "leaderboard.tex has" in str(found)


def test_an_estimator_repeats_the_shipped_results_and_resumes(sets, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    board = occbench.leaderboard(KNN(threshold="mean-std"), quick=True, jobs=1)
    rows = board.standings.set_index("detector")
    assert rows.at["knn (new)", "roc_auc"] == pytest.approx(rows.at["knn", "roc_auc"], abs=1e-4)
    assert board.folder.resolve() == tmp_path / "results" / "leaderboard" / "knn-quick"
    assert "fits" in capfd.readouterr().err
    assert occbench.leaderboard(KNN(), quick=True, jobs=1).table() == board.table()
    assert "fits" not in capfd.readouterr().err


def test_another_setting_of_a_newcomer_gets_a_folder_of_its_own(sets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second, again = (
        occbench.leaderboard(KNN(n_neighbors=count), quick=True, jobs=1) for count in (2, 3, 2)
    )
    assert first.folder == again.folder != second.folder


def test_a_shipped_result_follows_from_the_file_by_scikit_learn(sets):
    arrays = np.load(sets / "oddbench" / "BuildingMaintenance.npz")
    train, test = (
        arrays[name] / (arrays["train"].std(axis=0) + 1e-12) for name in ("train", "test")
    )
    distances = NearestNeighbors(n_neighbors=5).fit(train).kneighbors(test)[0].mean(axis=1)
    shipped = Track.named("default").anchor.runs.set_index("scenario")["roc_auc"]
    # The entry trained on four fifths of these rows.
    expected = roc_auc_score(arrays["test_labels"], distances)
    assert shipped["board-BuildingMaintenance"] == pytest.approx(expected, abs=0.02)


def test_data_takes_a_suite(sets, mirror, command):
    done = command("data", "dirty")
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == len(list(mirror.glob("o??bench/*.npz"))) == 50


def test_a_changed_file_is_refused(sets, tmp_path, monkeypatch):
    path = "leaderboard/oddbench/ArchaeologicalAnomalies.npz"
    (tmp_path / path).parent.mkdir(parents=True)
    shutil.copy(sets / "oddbench" / "BridgeCondition.npz", tmp_path / path)
    monkeypatch.setenv("OCCBENCH_DATA", str(tmp_path))
    with pytest.raises(DataUnavailableError, match="is damaged or is another file"):
        occbench.leaderboard("knn", tmp_path / "out")


def test_without_the_data_there_is_one_short_message_and_no_folder(command, tmp_path):
    done = command("leaderboard", "knn")
    assert done.returncode == 1
    assert "OCCBENCH_OFFLINE is set" in done.stderr
    assert len(done.stderr.splitlines()) < 10
    assert not list(tmp_path.iterdir())
    assert "there is no detector 'kmm'" in command("leaderboard", "kmm").stderr


def test_a_finished_run_is_ranked_again_and_not_replaced_by_a_quick_one(tmp_path):
    folder = shutil.copytree(ENTRIES / "leaderboard-tuned" / "pca", tmp_path / "pca")
    occbench.leaderboard(out=folder, metric="auprc")
    saved = pd.read_csv(folder / "leaderboard.csv").set_index("detector")
    assert saved.loc["pca (new)", ["elo", "metric"]].tolist() == [
        saved.at["pca", "elo"],
        "average_precision",
    ]
    with pytest.raises(ValueError, match="would replace the full run"):
        occbench.leaderboard("pca", folder, track="tuned", quick=True)
    occbench.leaderboard(out=folder, track="tuned")
    for other in {"track": "adbench"}, {"quick": True}:
        with pytest.raises(ValueError, match="is ranked as it was run"):
            occbench.leaderboard(out=folder, **other)


def test_a_search_is_refused_on_the_default_track():
    with pytest.raises(ValueError, match="or a search"):
        occbench.leaderboard({"knn": {"grid": {"n_neighbors": [1, 5]}}})
