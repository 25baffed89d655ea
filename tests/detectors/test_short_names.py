import sys

import numpy as np
import pytest

import occbench
from occbench.detectors import KNN, create, register, registry
from occbench.detectors.third_party import SHORT_NAMES

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(120, 4)), RNG.normal(0, 3, size=(20, 4))


def library_class(name):
    pytest.importorskip(SHORT_NAMES[name].partition(".")[0])
    return registry.detector_class(SHORT_NAMES[name])


@pytest.mark.filterwarnings("ignore:'pin_memory'", "ignore:max_samples")
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("ecod", {}),
        ("copod", {}),
        ("hbos", {}),
        *((name, {"random_state": 3}) for name in ("inne", "loda")),
        ("dif", {"n_ensemble": 2, "random_state": 3}),
        ("lunar", {"n_epochs": 2, "random_state": 3}),
        *((name, {"epochs": 1, "random_state": 3}) for name in ("neutral", "slad", "icl")),
    ],
)
def test_scores_are_minus_the_librarys_own(name, params):
    on_cpu = {"device": "cpu", "verbose": 0} if "epochs" in params else {}
    theirs = library_class(name)(**params, **on_cpu).fit(X).decision_function(NEW)
    ours = create(name, threshold="mean-std", **params).fit(X).score_samples(NEW)
    np.testing.assert_allclose(ours, -theirs, rtol=1e-5)


def test_kcm_is_its_authors_class():
    theirs = library_class("kcm")().fit(X).score_samples(NEW)
    np.testing.assert_allclose(
        create("kcm", threshold="mean-std").fit(X).score_samples(NEW), theirs
    )


def test_a_run_records_the_path_and_takes_an_instance_too(tmp_path):
    data = np.vstack([X, NEW]), np.arange(140) >= 120
    detectors = ["hbos", library_class("neutral")(epochs=1, device="cpu")]
    results = occbench.run(data, tmp_path, detectors=detectors, repeats=1, debug=True)
    assert not results.problems()
    assert results.record.configs[0].detector == SHORT_NAMES["hbos"]


def test_a_plug_in_may_have_a_short_name():
    register("ecod")(kind := type("Own", (KNN,), {}))
    assert type(create("ecod")) is kind


def test_a_member_may_have_a_short_name_and_is_then_third_party():
    library_class("hbos")
    short, whole = (
        create("ensemble", members=[name], threshold="mean-std", random_state=0).fit(X)
        for name in ("hbos", SHORT_NAMES["hbos"])
    )
    assert np.array_equal(short.score_samples(NEW), whole.score_samples(NEW))
    assert not registry.is_built_in("ensemble", {"members": ["columns", "hbos"]})


def test_a_missing_library_is_named_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "karkcm", None)
    with pytest.raises(ValueError, match="pip install kar-kcm"):
        create("kcm")


def test_only_a_class_that_is_known_to_be_safe_is_saved(tmp_path):
    library_class("hbos"), library_class("kcm")
    occbench.fit(X, "hbos").save(tmp_path / "hbos.model")
    assert len(occbench.load(tmp_path / "hbos.model").predict(NEW)) == len(NEW)
    with pytest.raises(ValueError, match="not known to be safe"):
        occbench.fit(X, "kcm").save(tmp_path / "kcm.model")
