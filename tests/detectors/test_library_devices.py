"""PyOD's and DeepOD's networks go where the run says, on a GPU that is claimed or real."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone

import occbench
from occbench.commands import run
from occbench.detectors import create, registry

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory", "ignore:max_samples")

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(60, 4)), RNG.normal(0, 3, size=(20, 4))
WITH_NO_PARAMETER = {
    "pyod.models.lunar.LUNAR": {"n_epochs": 2},
    "pyod.models.ae1svm.AE1SVM": {"epochs": 1},
    "pyod.models.mo_gaal.MO_GAAL": {"k": 2, "stop_epochs": 1},
}
NETWORKS = WITH_NO_PARAMETER | {
    "pyod.models.dif.DIF": {"n_ensemble": 2},
    "pyod.models.auto_encoder.AutoEncoder": {"epoch_num": 1},
    "pyod.models.vae.VAE": {"epoch_num": 1},
    "pyod.models.alad.ALAD": {"epochs": 1},
    "deepod.models.NeuTraL": {"epochs": 1},
}


def claim_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    # A CUDA build's optimisers and loaders would then call a driver that is not there.
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor, *_: tensor)


@pytest.mark.parametrize("path", NETWORKS)
def test_a_gpu_changes_nothing_by_default(path, monkeypatch):
    pytest.importorskip(path.partition(".")[0])

    def fitted():
        torch.manual_seed(0)  # Some take no seed.
        np.random.seed(0)
        return clone(create(path, threshold="mean-std", random_state=0, **NETWORKS[path])).fit(X)

    expected = fitted().score_samples(NEW)
    claim_a_gpu(monkeypatch)
    model = fitted()
    assert str(model.estimator_.device) == "cpu"
    assert np.array_equal(model.score_samples(NEW), expected)
    assert torch.cuda.is_available()


@pytest.mark.parametrize("path", NETWORKS)
def test_another_device_reaches_a_network_and_its_copies(path):
    pytest.importorskip(path.partition(".")[0])
    assert "device" in registry.parameter_names(path)
    estimator = clone(pickle.loads(pickle.dumps(create(path, device="meta")))).estimator
    assert str(estimator.device) == "meta"
    modules = [part for part in vars(estimator).values() if isinstance(part, torch.nn.Module)]
    assert all(weights.is_meta for module in modules for weights in module.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("path", NETWORKS)
def test_a_real_gpu_is_used_only_when_asked_for(path, device, tmp_path):
    pytest.importorskip(path.partition(".")[0])
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    data, detectors = (np.vstack([X, NEW]), np.arange(80) >= 60), {path: {"params": NETWORKS[path]}}
    results = occbench.run(
        data, tmp_path, detectors=detectors, repeats=1, device=device, debug=True
    )
    assert not results.problems()
    after = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    assert (after > before) == (device == "cuda")


def test_a_detector_with_no_network_takes_no_device():
    pytest.importorskip("pyod")
    with pytest.raises(ValueError, match="no hyperparameter 'device'"):
        create("hbos", device="cpu")


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_a_runs_device_reaches_dif_and_lunar(device, tmp_path, monkeypatch):
    pytest.importorskip("pyod")
    claim_a_gpu(monkeypatch)
    monkeypatch.setattr(run, "check_device", lambda device: None)
    seen, detectors = set(), {}
    for path in "pyod.models.dif.DIF", "pyod.models.lunar.LUNAR":
        kind = registry.detector_class(path)

        def fit(self, X, fit=kind.fit):
            seen.add((type(self).__name__, str(self.device)))
            return fit(self, X)

        monkeypatch.setattr(kind, "fit", fit)
        detectors[path] = {"params": NETWORKS[path]}
    data = np.vstack([X, NEW]), np.arange(80) >= 60
    results = occbench.run(
        data, tmp_path, detectors=detectors, repeats=1, device=device, debug=True
    )
    assert not results.problems()
    assert seen == {("DIF", device), ("LUNAR", device)}
