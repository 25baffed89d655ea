"""`device="cuda"`, against the same work on the CPU."""

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import occbench

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

NETWORKS = ["aen", "deep-rbfdd", "deep-svdd", "dte", "goad"]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_learns_a_table_there_and_its_model_scores_anywhere(name, tmp_path):
    digits = occbench.load_dataset("digits").scenario(normal=0)
    train, rows = digits.normal[:130], np.vstack([digits.normal[130:], digits.anomalous[:200]])
    on_cpu = occbench.fit(train, name).detector
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    (model := occbench.fit(train, name, device="cuda")).save(tmp_path / "model")
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before

    prepared = model.trained.preprocessor.transform(rows)
    scores, is_normal = model.detector.score_samples(prepared), np.arange(len(rows)) < 48
    expected = roc_auc_score(is_normal, on_cpu.score_samples(prepared))
    assert roc_auc_score(is_normal, scores) == pytest.approx(expected, abs=0.05)
    loaded = occbench.load(tmp_path / "model").detector
    assert loaded.device == "cpu"
    assert loaded.score_samples(prepared) == pytest.approx(scores, rel=1e-3, abs=1e-3)


def test_workers_train_on_images_there(tmp_path):
    suite = {"scenarios": {"0": {"dataset": "digits", "normal": 0}}, "detectors": NETWORKS}
    means = [
        occbench.Ranking.of(
            occbench.run(suite, tmp_path / device, device=device, repeats=3, jobs=2), "roc_auc"
        ).mean.to_numpy()
        for device in ("cpu", "cuda")
    ]
    assert means[1] == pytest.approx(means[0], abs=0.05)


def test_photographs_have_the_same_features_there(put, tiny_network, tmp_path, monkeypatch):
    good, later, scores = put("good", 30), put("later", 20), []
    for device in "cpu", "cuda":
        monkeypatch.setenv("OCCBENCH_CACHE", str(tmp_path / device))
        model = occbench.fit(good, embed=str(tiny_network), device=device)
        scores.append(occbench.score(model, later, device=device)["anomaly_score"].to_numpy())
    assert scores[1] == pytest.approx(scores[0], rel=0.01)
    assert spearmanr(*scores).statistic > 0.95
