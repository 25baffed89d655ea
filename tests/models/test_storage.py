"""The model file: what it can hold, what it refuses, and that old ones still open."""

import json
import os
import pickle
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose

from occbench.benchmarks import models
from occbench.benchmarks.models import trust
from occbench.detectors import available, load_plugin

STORED = Path(__file__).with_name("stored")
PLUGIN = """
import numpy as np
from sklearn.base import BaseEstimator
from occbench.detectors import register

class Part:
    pass

@register("mine")
class Mine(BaseEstimator):
    def fit(self, X):
        self.centre_, self.extra_ = X.mean(axis=0), {extra}
        return self

    def score_samples(self, X):
        return -np.abs(X - self.centre_).sum(axis=1) * {factor}
"""


def plug_in(extra="None", factor="1"):
    Path("mine.py").write_text(PLUGIN.format(extra=extra, factor=factor))
    load_plugin("mine.py")


def rewrite(path, stored=None, **changes):
    with zipfile.ZipFile(path) as archive:
        description = json.loads(archive.read("model.json")) | changes
        stored = stored or archive.read("detector.skops")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(description))
        archive.writestr("detector.skops", stored)


@pytest.fixture
def saved(readings, folder):
    models.save(models.fit(readings(100), "knn"), "model")
    return folder / "model"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.model")), ids=lambda path: path.stem)
def test_a_model_from_an_earlier_release_gives_the_scores_that_it_gave_then(path):
    then = pd.read_csv(path.with_suffix(".csv"))
    with pytest.warns(UserWarning, match="new category"):
        now = models.score(models.load(path), then, explain=True)
    assert_allclose(now.anomaly_score, then.anomaly_score, rtol=1e-3, atol=1e-6)
    assert now.is_anomaly.equals(then.is_anomaly)


def test_every_built_in_detector_has_a_stored_model_of_this_format():
    ours = ("occbench.detectors.", "sklearn.")
    names = [name for name, kind in available().items() if kind.__module__.startswith(ours)]
    missing = [n for n in names if not (STORED / f"{models.storage.FORMAT}-{n}.model").exists()]
    assert not missing, "run python tests/models/stored/add.py"


@pytest.mark.parametrize(
    "name",
    [
        "sklearn.covariance.EllipticEnvelope",
        "sklearn.neighbors.KernelDensity",
        "sklearn.svm.OneClassSVM",
        *trust.TRUSTED_PYOD,
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_foreign_detectors_can_be_stored(name, readings, folder):
    if name.startswith("pyod"):
        pytest.importorskip("pyod", reason="the pyod extra is not installed")
    table = readings(200)
    params = {"n_estimators": 3} if name.endswith(("IForest", "INNE")) else {}
    models.save(model := models.fit(table, name, params=params, ignore=["site"]), "model")
    assert models.score(models.load("model"), table).equals(models.score(model, table))


def test_a_plug_ins_model_notices_when_its_code_changes(readings, folder):
    plug_in()
    models.save(models.fit(readings(100), "mine"), "model")
    assert models.load("model").name == "mine"
    plug_in(factor="2")
    with pytest.raises(ValueError, match="other scores than when it was saved"):
        models.load("model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": "Part()"}, r"mine cannot be stored: it holds occbench_plugin_mine\.Part"),
        ({"extra": "lambda: 0"}, "mine cannot be stored: .*lambda"),
        ({"factor": "np.random.random(len(X))"}, "mine cannot be stored: .*scores at random"),
    ],
)
def test_a_plug_in_that_cannot_be_stored_leaves_the_old_model(saved, readings, change, message):
    before = saved.read_bytes()
    plug_in(**change)
    with pytest.raises(ValueError, match=message):
        models.save(models.fit(readings(100), "mine"), saved)
    assert saved.read_bytes() == before
    assert sorted(path.name for path in saved.parent.iterdir()) == ["mine.py", "model"]


def test_a_function_in_a_model_file_is_refused_whatever_the_file_says_to_trust(saved):
    detector = models.load(saved).detector
    detector._score = os.getcwd
    name = f"{os.getcwd.__module__}.getcwd"
    rewrite(saved, skops.io.dumps(detector), trusted=[name])
    with pytest.raises(ValueError, match=f"{name}, which is not known to be safe"):
        models.load(saved)


def test_a_pickle_is_never_unpickled(saved):
    class LeavesAMark:
        def __reduce__(self):
            return os.mkdir, ("mark",)

    rewrite(saved, payload := pickle.dumps(LeavesAMark()))
    Path("bare").write_bytes(payload)
    for path in (saved, "bare"):
        with pytest.raises(ValueError, match="not a zip file"):
            models.load(path)
    assert not Path("mark").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("subprocess.Popen", "not a public scikit-learn or PyOD detector"),
        ("pyod.models.auto_encoder.AutoEncoder", "not known to be safe"),
        ("absent", "give it with --plugin"),
        ("ocsvm", r"knn\.KNN, which is not known to be safe"),
    ],
)
def test_a_file_cannot_widen_trust_by_the_detector_that_it_names(saved, name, message):
    rewrite(saved, detector=name)
    with pytest.raises(ValueError, match=message):
        models.load(saved)


def test_a_later_format_and_a_cut_file_are_named(saved):
    rewrite(saved, format=2)
    with pytest.raises(ValueError, match="format 2, and this release reads format 1"):
        models.load(saved)
    saved.write_bytes(saved.read_bytes()[:500])
    with pytest.raises(ValueError, match="is damaged"):
        models.load(saved)
