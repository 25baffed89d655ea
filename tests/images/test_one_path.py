"""The same cases on a table and on photographs."""

import errno
import resource

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

import occbench
from occbench.commands import fit, scan
from occbench.models.inputs import images

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Tables:
    def __init__(self, folder):
        self.folder, self.rng = folder, np.random.default_rng(0)
        self.fitting, self.labelled, self.explanation = {}, {"label": "status"}, "explanation"

    def make(self, name, good, bad=0):
        """The bad rows come first."""
        X = self.rng.normal(size=(bad + good, 4)) + 9 * (np.arange(bad + good) < bad)[:, None]
        table = pd.DataFrame(X).add_prefix("x").assign(status=["bad"] * bad + ["good"] * good)
        table.to_csv(self.folder / f"{name}.csv", index=False)
        return self.folder / f"{name}.csv"


class Photographs:
    def __init__(self, put, network):
        self.put, self.fitting = put, {"embed": str(network)}
        self.labelled, self.explanation = {}, "heat_map"

    def make(self, name, good, bad=0):
        self.put(f"{name}/bad", bad, "defect")
        return self.put(f"{name}/good", good).parent


@pytest.fixture(params=["table", "photographs"])
def kind(request, tmp_path):
    if request.param == "table":
        return Tables(tmp_path)
    return Photographs(*map(request.getfixturevalue, ["put", "tiny_network"]))


def test_only_the_normal_class_is_learned_and_one_value_stands_for_a_list(kind):
    data, options = kind.make("mixed", 25, 5), kind.fitting | kind.labelled
    for classes in {"normal": "good"}, {"normal": ["good"]}, {"anomalous": "bad"}:
        assert occbench.fit(data, threshold="mean-std", **classes, **options).trained.n_train == 25
    with pytest.raises(ValueError, match="there is no class 'god'"):
        occbench.fit(data, normal="god", **options)
    with pytest.raises(ValueError, match=r"2 normal (row|image)\(s\), too few"):
        occbench.fit(kind.make("few", 2, 5), normal="good", **options)


def test_every_way_of_scoring_agrees_and_measures_as_scikit_learn_does(kind, tmp_path):
    later, classes = kind.make("later", 12, 4), kind.labelled | {"normal": "good"}
    model = occbench.fit(kind.make("history", 30), test=later, **classes, **kind.fitting)
    model.save(tmp_path / "model")
    frame = occbench.score(tmp_path / "model", later, explain=True)
    tally = occbench.score_file(model, later, tmp_path / "out.csv", explain=True, **classes)
    written = pd.read_csv(tmp_path / "out.csv")

    assert written["anomaly_score"].tolist() == pytest.approx(frame["anomaly_score"].tolist())
    assert np.array_equal(-model.score_samples(later), frame["anomaly_score"])
    assert np.array_equal(model.predict(later) == -1, written["is_anomaly"])
    assert np.array_equal(written[kind.explanation].notna(), written["is_anomaly"])
    assert written["is_anomaly"][:4].all()
    assert (tally.rows, tally.alarms) == (16, written["is_anomaly"].sum())
    auc = roc_auc_score(np.arange(16) < 4, written["anomaly_score"])
    assert tally.performance.metrics["roc_auc"] == pytest.approx(auc)
    assert str(tally.performance) in model.summary


def test_a_scan_ranks_and_explains_the_odd_one(kind, tmp_path):
    data, out = kind.make("heap", 19, 1), tmp_path / "ranked.csv"
    ranked = occbench.scan(data, out=out, explain=True, **kind.fitting)
    assert ranked["anomaly_rank"][0] == 1
    assert pd.read_csv(out)[kind.explanation].notna().tolist() == [True] + [False] * 19
    assert "Flagged the worst 1 of 20" in ranked.attrs["summary"]
    with pytest.raises(ValueError, match="a scan needs 10"):
        occbench.scan(kind.make("few", 9), **kind.fitting)


def test_fit_repeats_a_comparison_with_its_limit_on_rows(kind, tmp_path):
    data = kind.make("parts", 40, 8)
    suite = {
        "scenarios": {"parts": {"file": data, "normal": "good", **kind.labelled}},
        "detectors": {"knn": {"params": {"n_neighbors": 2}}},
        "prepare": [kind.fitting] if kind.fitting else None,
    }
    limits = {"max_train_rows": 24, "threshold": 0.2, "repeats": 2, "seed": 3}
    results = occbench.run(suite | limits, tmp_path / "out", debug=True)
    model = occbench.fit(data, comparison=results)
    assert model.trained.n_train == results.runs["n_train"][0] == 24
    assert model.detector.get_params() == {"n_neighbors": 2, "threshold": 0.2, "random_state": 3}
    assert occbench.fit(data, comparison=results, threshold=0.3).detector.threshold == 0.3


def test_a_device_reaches_the_detector_and_a_missing_one_is_refused(kind, monkeypatch):
    @occbench.register("placed")
    class Placed(GaussianMixture):
        def __init__(self, device="cpu"):
            super().__init__(covariance_type="diag")
            self.device = device

    data = kind.make("good", 20)
    with pytest.raises(ValueError, match="cuda:99"):
        occbench.fit(data, "placed", device="cuda:99", **kind.fitting)
    monkeypatch.setattr(fit, "check_device", lambda device: None)
    model = occbench.fit(data, "placed", device="cpu:0", **kind.fitting)  # PyTorch takes this.
    assert model.detector.estimator_.device == "cpu:0"


def test_a_full_disk_under_a_workbook_is_one_message(kind, tmp_path):
    model = occbench.fit(data := kind.make("good", 20), "knn", **kind.fitting)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4500, before[1]))
    try:
        with pytest.raises(OSError, match=r"out\.xlsx") as caught:
            occbench.score_file(model, data, tmp_path / "out.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caught.value.errno == errno.EFBIG
    assert not list(tmp_path.glob("*out*"))


def test_a_test_folder_with_both_parts_is_measured_on_its_test_part(put, tiny_network, tmp_path):
    put("part/train/good", 20), put("part/test/good", 3), put("part/test/crack", 2, "defect")
    part = tmp_path / "part"
    model = occbench.fit(part, normal="good", test=part, embed=str(tiny_network))
    assert model.trained.n_train == 20
    assert "On 3 normal and 2 anomalous" in model.summary


def test_training_holds_no_more_images_than_the_bank_needs(put, tiny_network, monkeypatch):
    monkeypatch.setattr(images, "FEWEST_SAMPLED", 4)
    held, features = [], images.Embedding.features
    monkeypatch.setattr(
        images.Embedding, "features", lambda *given: held.append(len(given[1])) or features(*given)
    )
    monkeypatch.setattr(scan, "BATCH_VALUES", 5 * 64 * 24)
    heap = put("heap", 58)
    options = {"params": {"bank_size": 64}, "embed": str(tiny_network)}  # One image's patches.
    assert "Drew 12 of the 58 normal images" in occbench.fit(heap, **options).summary
    put("heap", 1, "defect", name="odd{}.png")
    assert occbench.scan(heap, **options)["anomaly_rank"].iloc[-1] <= 5  # The bank is tiny.
    assert max(held) == 12


def test_each_of_several_folders_is_a_class(put, tiny_network):
    folders = [put("parts/0", 20), put("parts/1", 3, "defect")]
    model = occbench.fit(folders, normal=0, test=folders, embed=tiny_network)
    assert model.trained.n_train == 20
    assert "On 20 normal and 3 anomalous images" in model.summary
    days = [put("monday", 10), put("tuesday", 11)]
    on_days = occbench.fit(days, normal=0, test=iter(folders), embed=tiny_network)
    assert on_days.trained.n_train == 21
    assert "Took all the images in monday, tuesday as normal." in on_days.summary
    assert len(occbench.score(model, folders[1].glob("*.png"))) == 3


def test_folders_stay_classes_whatever_the_test_holds(put, tiny_network):
    parts = [put("parts/bad", 4, "defect"), put("parts/fine", 20)]
    cracks = put("later/crack", 2, "defect").parent
    with pytest.warns(UserWarning, match="No row has the label 'fine'"):
        model = occbench.fit(parts, normal="fine", test=cracks, embed=tiny_network)
    assert model.trained.n_train == 20
    for test in (cracks, None):
        with pytest.raises(ValueError, match="there is no class 'fien'"):
            occbench.fit(parts, normal="fien", test=test, embed=tiny_network)
    put("later/ok", 2)
    for folders, anomalous in [(parts, "bad"), ([parts[0], put("parts/good", 4)], None)]:
        with pytest.raises(ValueError, match="has 0 normal image"):
            occbench.fit(folders, normal="ok", anomalous=anomalous, test=cracks, embed=tiny_network)
