import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def readings():
    """Make normal rows of a table with an ID, unequal scales, empty cells and rare categories."""

    def readings(count, seed=0):
        rng = np.random.default_rng(seed)
        load = rng.normal(5e6, 1e6, count)
        return pd.DataFrame(
            {
                "id": np.arange(count),
                "load": load,
                "temp": np.where(rng.random(count) < 0.03, np.nan, rng.normal(20, 2, count)),
                "drift": rng.normal(load / 1e9, 1e-3),
                "site": rng.choice(["Oslo", "Zürich", "São Paulo"], count, p=[0.6, 0.3, 0.1]),
            }
        )

    return readings


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in an empty folder, and forget the plug-ins that the test loads."""
    import sys

    from occbench.detectors import available, registry

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", available())
    monkeypatch.setattr(sys, "path", [*sys.path])
    before = set(sys.modules)
    yield tmp_path
    for name in set(sys.modules) - before:
        if name.startswith("occbench_plugin_"):
            del sys.modules[name]
