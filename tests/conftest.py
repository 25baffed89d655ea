import os

import pytest

# Tests run side by side, and libraries that each start a thread per core get in each other's way.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def _no_real_mirrors_or_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCCBENCH_OFFLINE", "1")
        patch.setenv("OCCBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _no_detector_outlives_its_test(monkeypatch):
    from occbench.detectors import plugins, registry

    monkeypatch.setattr(registry, "_registered", registry.available())
    monkeypatch.setattr(plugins, "loaded", dict(plugins.loaded))
    yield
    plugins.enter(None)
