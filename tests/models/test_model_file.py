"""The model file: what it can hold, what it refuses, and that old ones still open."""

import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose

import occbench
from occbench.detectors import available, load_plugin
from occbench.detectors.registry import BUILT_IN
from occbench.models.model_file import third_party
from occbench.models.model_file.archive import FORMAT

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


def rewrite(path, files=None, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | (files or {})
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def described(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def with_detector_fields(path, files=None, **fields):
    trained = described(path)["trained"]
    trained["fields"]["detector"]["fields"] |= fields
    rewrite(path, files, trained=trained)


@pytest.fixture
def saved(readings, folder):
    occbench.Model.save(occbench.fit(readings(100), "knn"), "model")
    return folder / "model"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("path", sorted(STORED.glob("*.model")), ids=lambda path: path.stem)
def test_a_stored_model_gives_the_scores_that_it_gave_then_and_when_saved_anew(path, folder):
    then = pd.read_csv(path.with_suffix(".csv"))
    occbench.Model.save(occbench.load(path), "anew")
    for each in (path, "anew"):
        now = occbench.score(occbench.load(each), then, explain=True)
        assert_allclose(now.anomaly_score, then.anomaly_score, rtol=1e-4, atol=1e-6)
        assert now.is_anomaly.equals(then.is_anomaly)


@pytest.mark.parametrize("name", sorted(BUILT_IN.intersection(available())))
def test_every_built_in_detector_has_a_stored_model_of_plain_arrays(name):
    path = STORED / f"{FORMAT}-{name}.model"
    assert path.exists(), "run python tests/models/stored/add.py"
    with zipfile.ZipFile(path) as archive:
        assert {Path(member).suffix for member in archive.namelist()} == {".json", ".npy"}


def test_models_without_a_network_load_neither_skops_nor_pytorch():
    script = (
        "import sys; import occbench\n"
        "for path in sys.argv[1:]: occbench.load(path).predict(dict(a=5, b=900, c=1, kind='x'))\n"
        "print({'torch', 'skops'} & set(sys.modules))"
    )
    paths = [path for name in ("aen", "iforest", "lof*") for path in STORED.glob(f"?-{name}.model")]
    assert subprocess.check_output([sys.executable, "-c", script, *paths]).strip() == b"set()"


def test_a_network_that_was_trained_on_a_gpu_scores_without_one(folder):
    shutil.copy(STORED / "1-deep-rbfdd.model", "old")
    occbench.Model.save(model := occbench.load("old"), "new")
    model.detector.device = "cuda:7"
    rewrite("old", {"detector.skops": skops.io.dumps(model.detector)})
    with_detector_fields("new", device="cuda:7")
    then = pd.read_csv(STORED / "1-deep-rbfdd.csv")[:3]
    for path in ("old", "new"):
        assert_allclose(-occbench.load(path).score_samples(then), then.anomaly_score, rtol=1e-4)


def forgeries(array):
    yield from (array[:0], np.ascontiguousarray(array[..., :1]))
    yield np.full_like(array, 2**31 - 1 if array.dtype.kind in "iu" else np.nan)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["ebfdd", "ensemble", "iforest", "knn", "lof"])
def test_no_forged_array_crashes_a_compiled_loop(name, folder):
    with np.load(shutil.copy(STORED / f"2-{name}.model", "sound")) as archive:
        arrays = {f"{key}.npy": archive[key] for key in archive if key.startswith("arrays/")}
    refused = set()
    for member, array in arrays.items():
        for forged in forgeries(array) if array.ndim and array.dtype != bool else ():
            np.save(content := io.BytesIO(), forged)
            rewrite(shutil.copy("sound", "forged"), {member: content.getvalue()})
            try:
                occbench.load("forged")
            except ValueError:
                refused.add(member)
    assert len(refused) > len(arrays) / 2


def test_a_foreign_detector_that_no_longer_loads_is_named_with_the_version_that_it_needs(folder):
    versions = described(shutil.copy(STORED / "1-foreign.model", "model"))["versions"]
    rewrite("model", {"detector.skops": b""}, versions=versions | {"scikit-learn": "1.2.3"})
    with pytest.raises(ValueError, match=r"sklearn.svm.OneClassSVM needs scikit-learn==1\.2\.3"):
        occbench.load("model")


@pytest.mark.parametrize(
    "name",
    [
        "sklearn.covariance.EllipticEnvelope",
        "sklearn.neighbors.KernelDensity",
        "sklearn.svm.OneClassSVM",
        *(name for name in third_party.TRUSTED_PATHS if not name.endswith(("COPOD", "ECOD"))),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_foreign_detectors_can_be_stored(name, readings, folder):
    if name.startswith("pyod"):
        pytest.importorskip("pyod", reason="the pyod extra is not installed")
    table = readings(200)
    params = {"n_estimators": 3} if name.endswith(("IForest", "INNE")) else {}
    occbench.Model.save(model := occbench.fit(table, name, params=params, ignore=["site"]), "model")
    assert occbench.score(occbench.load("model"), table).equals(occbench.score(model, table))


def test_a_plug_ins_model_notices_when_its_code_changes(readings, folder):
    plug_in()
    occbench.Model.save(occbench.fit(readings(100), "mine"), "model")
    assert occbench.load("model").name == "mine"
    plug_in(factor="2")
    with pytest.raises(ValueError, match="other scores than when it was saved"):
        occbench.load("model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": "Part()"}, r"mine cannot be stored: it holds occbench_plugin_mine\.Part"),
        ({"extra": "lambda: 0"}, "mine cannot be stored: .*lambda"),
        ({"factor": "np.random.random(len(X))"}, "mine cannot be a model: it scores at random"),
    ],
)
def test_a_plug_in_that_cannot_be_stored_leaves_the_old_model(saved, readings, change, message):
    before = saved.read_bytes()
    plug_in(**change)
    with pytest.raises(ValueError, match=message):
        occbench.Model.save(occbench.fit(readings(100), "mine"), saved)
    assert saved.read_bytes() == before
    assert sorted(path.name for path in saved.parent.iterdir()) == ["mine.py", "model"]


@pytest.mark.parametrize(
    "path", ["subprocess.Popen", "occbench.detectors.registry.Path", "occbench.cli.models.Path"]
)
def test_a_file_can_name_no_class_but_occbenchs_records(saved, path):
    with_detector_fields(saved, rows_={"class": path, "fields": {}})
    with pytest.raises(ValueError, match="not known to be safe"):
        occbench.load(saved)


def test_a_function_in_a_model_file_is_refused_whatever_the_file_says_to_trust(saved):
    name = f"{os.getcwd.__module__}.getcwd"
    with_detector_fields(saved, {"x": skops.io.dumps(os.getcwd)}, _score={"foreign": "x"})
    with pytest.raises(ValueError, match="more than plain values"):
        occbench.load(saved)
    rewrite(saved, detectors=["knn", "sklearn.svm.OneClassSVM"], trusted=[name])
    with pytest.raises(ValueError, match=f"{name}, which is not known to be safe"):
        occbench.load(saved)


def test_a_pickle_is_never_unpickled(saved):
    class LeavesAMark:
        def __reduce__(self):
            return os.mkdir, ("mark",)

    np.save(content := io.BytesIO(), np.array([LeavesAMark()]))
    with_detector_fields(saved, {"x": content.getvalue()}, rows_={"array": "x"})
    Path("bare").write_bytes(pickle.dumps(LeavesAMark()))
    for path, message in [(saved, "allow_pickle"), ("bare", "not a zip file")]:
        with pytest.raises(ValueError, match=message):
            occbench.load(path)
    assert not Path("mark").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("subprocess.Popen", "Popen is not known to be safe"),
        ("pyod.models.auto_encoder.AutoEncoder", "not known to be safe"),
        ("absent", "give it with --plugin"),
        ("ocsvm", "holds a KNN, not the detector ocsvm"),
    ],
)
def test_a_file_cannot_widen_trust_by_the_detector_that_it_names(saved, name, message):
    rewrite(saved, detectors=[name])
    with pytest.raises(ValueError, match=message):
        occbench.load(saved)


def test_a_later_format_and_a_cut_file_are_named(saved):
    rewrite(saved, format=99)
    with pytest.raises(ValueError, match=f"format 99, and .* reads up to format {FORMAT}"):
        occbench.load(saved)
    saved.write_bytes(saved.read_bytes()[:500])
    with pytest.raises(ValueError, match="is damaged"):
        occbench.load(saved)
