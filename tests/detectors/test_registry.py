"""Every way to name a detector, and the adapter that foreign ones come in through."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from occbench import detectors
from occbench.detectors import create, load_plugin, register, registry

CLASS = """
class Mine:
    def __init__(self, power=2):
        self.power = power

    def fit(self, X):
        self.mean_ = X.mean(axis=0)

    def score_samples(self, X):
        return -(abs(X - self.mean_) ** self.power).sum(axis=1)
"""
PLUGIN = 'from occbench.detectors import register\n\n@register("mine")' + CLASS
USE = """
import sys
from occbench.detectors import available, create, registry
assert "mine" in available().keys() - registry.BUILT_IN and "knn" in registry.BUILT_IN
print(create("mine", threshold="mean-std").fit([[0], [2]]).score_samples([[4]]))
print({"torch", "numba"} & set(sys.modules))
"""
rng = np.random.default_rng(0)
X, Z = rng.normal(size=(300, 4)), rng.normal(size=(200, 4)) * np.repeat([1, 2], 100)[:, None]


def python(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_new_file_among_the_detectors_is_found_without_loading_torch_or_numba(tmp_path):
    package = tmp_path / "occbench" / "detectors"
    shutil.copytree(Path(detectors.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package.parent / "__init__.py").touch()
    (package / "mine.py").write_text(PLUGIN)
    assert python(USE, tmp_path) == ["[-9.]", "set()"]


def test_an_entry_point_of_another_package_is_found(tmp_path):
    (tmp_path / "theirs.py").write_text(CLASS)
    (metadata := tmp_path / "theirs-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[occbench.detectors]\nmine = theirs:Mine\n")
    assert python(USE, tmp_path)[0] == "[-9.]"


def test_a_plugin_is_loaded_again_when_it_changes(tmp_path):
    for power, score in [(2, -9), (3, -27)]:
        (tmp_path / "mine.py").write_text(PLUGIN.replace("power=2", f"power={power}"))
        load_plugin(tmp_path / "mine.py")
        assert create("mine", threshold="mean-std").fit([[0], [2]]).score_samples([[4]]) == score


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.mark.parametrize(
    ("top", "power", "extra"),
    [
        ("import helper", "helper.POWER", ""),
        ("from . import helper", "helper.POWER", ""),
        ("from ..{0}.helper import POWER", "POWER", "__init__.py"),
        ("", "__import__('helper').POWER", ""),
        ("import importlib", "importlib.import_module('helper').POWER", ""),
        ("import sys; sys.path.append(__file__[:-6] + 'lib'); import far", "far.POWER", ""),
    ],
)
def test_two_plugins_each_have_their_own_modules(tmp_path, monkeypatch, top, power, extra):
    # So has the program that loads them.
    write(tmp_path, {"helper.py": "POWER = 9"})
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("helper")
    for name, value in {"a": 2, "b": 3}.items():
        source = PLUGIN.replace('"mine"', f'"{name}"').replace("** self.power", f"** {power}")
        files = dict.fromkeys(["helper.py", "lib/far.py"], f"POWER = {value}")
        files["det.py"] = f"{top.format(name)}\n{source}"
        write(tmp_path / "own" / name, files | ({extra: "", f"../{extra}": ""} if extra else {}))
    registry.load_plugins([tmp_path / "own/a/det.py", tmp_path / "own/b/det.py"])
    models = [create(name, threshold="mean-std").fit([[0], [2]]) for name in "ab"]
    assert [model.score_samples([[4]])[0] for model in models * 2] == [-9, -27] * 2
    assert {type(model.estimator).__module__ for model in models} == {"occbench_plugin_det"}


def test_one_command_cannot_have_two_plugins_for_one_name(tmp_path):
    write(tmp_path, {"a/det.py": PLUGIN, "b/det.py": PLUGIN})
    with pytest.raises(ValueError, match="both register the name 'mine'"):
        registry.load_plugins([tmp_path / "a/det.py", tmp_path / "b/det.py"])


def test_a_plugin_that_fails_leaves_none_of_its_names(tmp_path):
    write(tmp_path, {"mine.py": PLUGIN + "1 / 0"})
    with pytest.raises(ValueError, match="failed to load at line 13"):
        load_plugin(tmp_path / "mine.py")
    assert "mine" not in registry.names()


def test_an_estimator_keeps_its_own_threshold_and_shows_its_loss_curve():
    @register("clipping")
    class Clipping:
        def __init__(self, threshold=9):
            self.threshold = threshold

        def fit(self, X):
            self.loss_curve_ = [3, 2]

        def score_samples(self, X):
            return -np.minimum(abs(X[:, 0]), self.threshold)

    assert registry.has_own_threshold("clipping")
    model = create("clipping", threshold=1.5).fit(X)
    assert (model.score_samples(Z).min(), model.threshold) == (-1.5, 0.05)
    assert model.loss_curve_ == [3, 2]
    assert not hasattr(create("sklearn.svm.OneClassSVM").fit(X), "loss_curve_")


SVM = "sklearn.svm.OneClassSVM"


@pytest.mark.parametrize(
    ("name", "params", "wrapped"),
    [
        ("svdd", {"kernel": "linear"}, []),
        (SVM, {"kernel": "linear"}, []),
        ("ensemble", {}, []),
        ("ensemble", {"members": "linear"}, []),
        ("ensemble", {"members": ["pairs", "knn", {"kde": None}]}, ["knn", "kde"]),
        ("ensemble", {"members": [{"svdd": {"kernel": "linear"}}]}, ["svdd"]),
        ("ensemble", {"members": [{SVM: {"kernel": "linear"}}]}, [SVM]),
        ("ensemble", {"members": [{"ensemble": {"members": ["linear"]}}]}, ["linear"]),
        ("ensemble", {"members": [{"linear": {"base": "knn"}}]}, ["linear", "knn"]),
        ("linear", {"bases": [{"knn": 1}, SVM], "mode": "mean"}, ["knn", SVM]),
    ],
)
def test_a_string_counts_as_a_detector_only_where_it_can_name_one(tmp_path, name, params, wrapped):
    for plugin in ("linear", "pairs"):
        write(tmp_path, {f"{plugin}.py": PLUGIN.replace('"mine"', f'"{plugin}"')})
        load_plugin(tmp_path / f"{plugin}.py")
    assert registry.detectors_in(name, params, registry.names()) == [name, *wrapped]
    assert registry.is_built_in(name, params) == {"linear", SVM}.isdisjoint([name, *wrapped])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "does not exist"),
        ("1 / 0", "ZeroDivisionError"),
        (PLUGIN.replace('"mine"', '"ocsvm"'), "'ocsvm' is taken"),
        (PLUGIN.replace("score_samples", "score"), r"no method score_samples\(X\)"),
        (PLUGIN.replace('("mine")', ""), "register needs a name"),
    ],
)
def test_a_faulty_plugin_gives_its_cause(tmp_path, source, message):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(ValueError, match=message):
        load_plugin(tmp_path / "mine.py")


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("RBFD", {}, "did you mean 'rbfdd'"),
        ("ocsvm", {"gama": 1}, "did you mean 'gamma'"),
        ("sklearn.svm.OneClassSvm", {}, "did you mean 'OneClassSVM'"),
        ("sklearn.nowhere.Thing", {}, "cannot be imported"),
        ("sklearn.datasets.load_iris", {}, "not a class"),
        ("sklearn.svm.SVC", {}, "no method score_samples"),
    ],
)
def test_a_wrong_name_is_explained(name, params, message):
    with pytest.raises(ValueError, match=message):
        create(name, **params)


def test_a_function_is_refused_before_it_is_called(monkeypatch):
    monkeypatch.setattr(os, "system", lambda **_: pytest.fail("it was called"))
    with pytest.raises(ValueError, match="not a public detector class"):
        create("os.system", command="")


@pytest.mark.parametrize(
    ("pyod", "twin", "params"),
    [
        ("iforest.IForest", "ensemble.IsolationForest", {}),
        ("lof.LOF", "neighbors.LocalOutlierFactor", {}),
        ("ocsvm.OCSVM", "svm.OneClassSVM", {"gamma": 0.2}),
    ],
)
def test_a_pyod_detector_agrees_with_its_scikit_learn_twin(pyod, twin, params):
    pytest.importorskip("pyod")
    first, second = (
        create(path, random_state=0, **params).fit(X)
        for path in (f"pyod.models.{pyod}", f"sklearn.{twin}")
    )
    aucs = [roc_auc_score(np.arange(200) < 100, m.score_samples(Z)) for m in (first, second)]
    assert aucs[0] == pytest.approx(aucs[1])
    assert aucs[0] > 0.5
    assert np.array_equal(first.predict(Z), second.predict(Z))


@pytest.mark.parametrize(
    ("path", "length"),
    [
        ("auto_encoder.AutoEncoder", "epoch_num"),
        ("vae.VAE", "epoch_num"),
        ("deep_svdd.DeepSVDD", "epochs"),
    ],
)
def test_pyods_networks_run_and_follow_the_seed(path, length):
    pytest.importorskip("pyod")
    model = create(f"pyod.models.{path}", random_state=0, verbose=0, **{length: 2})
    assert np.array_equal(model.fit(X).score_samples(Z), model.fit(X).score_samples(Z))
    assert len(model.loss_curve_) == 2


def test_pyods_own_boundary_is_its_native_threshold():
    plain = pytest.importorskip("pyod.models.knn").KNN().fit(X)
    model = create("pyod.models.knn.KNN", threshold="native").fit(X)
    assert np.array_equal(model.predict(Z), 1 - 2 * plain.predict(Z))


def test_an_estimator_cannot_change_the_callers_rows():
    @register("in-place")
    class InPlace:
        def fit(self, X):
            X[:] = 0

        def score_samples(self, X):
            X **= 2
            return -X.sum(axis=1)

    rows = X.copy()
    create("in-place", threshold="mean-std").fit(rows).predict(rows)
    assert np.array_equal(rows, X)
