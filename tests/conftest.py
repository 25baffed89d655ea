import os
import shutil
from pathlib import Path

import pytest

DATA = os.environ.get("OCCBENCH_DATA")
# A test that uses one of these fixtures gets the marker of that name, for `make test-quick`.
NEEDS = {"real_data", "browser", "latex", "internet"}

# Tests run side by side, and libraries that each start a thread per core get in each other's way.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def pytest_itemcollected(item):
    for need in NEEDS.intersection(item.fixturenames):
        item.add_marker(need)


@pytest.fixture
def real_data(monkeypatch):
    """The folder of real data sets, which other tests cannot see."""
    if not DATA:
        pytest.skip("OCCBENCH_DATA is not set")
    monkeypatch.setenv("OCCBENCH_DATA", DATA)
    return Path(DATA).absolute()


@pytest.fixture
def browser():
    return shutil.which("chromium") or pytest.skip("chromium is not installed")


@pytest.fixture
def latex():
    return shutil.which("pdflatex") or pytest.skip("pdflatex is not installed")


@pytest.fixture
def internet(monkeypatch):
    monkeypatch.delenv("OCCBENCH_OFFLINE")


@pytest.fixture(autouse=True, scope="session")
def _no_real_data_mirrors_or_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OCCBENCH_DATA", raising=False)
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
