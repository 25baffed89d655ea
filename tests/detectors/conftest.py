from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def trainings(monkeypatch):
    """Records each training's first weights and its batches, so that another loop can follow."""
    from occbench.detectors._networks import deep_svdd_network, descent

    seen, descend = [], descent.descend

    def recorded(weights, loss, *arguments, **options):
        epochs = defaultdict(list)
        seen.append(SimpleNamespace(start=[w.detach().clone() for w in weights], epochs=epochs))

        def noted(batch, epoch):
            epochs[epoch].append(batch)
            return loss(batch, epoch)

        return descend(weights, noted, *arguments, **options)

    for module in (descent, deep_svdd_network):
        monkeypatch.setattr(module, "descend", recorded)
    return seen


@pytest.fixture
def draws(monkeypatch):
    """What new NumPy generators draw, listed under each method's name.

    A reference model can then train on the batches and the noise that a fit had.
    """
    drawn = defaultdict(list)

    def recorded(name):
        def method(self, *args, **options):
            drawn[name].append(getattr(np.random.Generator, name)(self, *args, **options))
            return drawn[name][-1]

        return method

    methods = {n: recorded(n) for n in ("integers", "permutation", "standard_normal", "uniform")}
    recorder = type("Recorder", (np.random.Generator,), methods)
    monkeypatch.setattr(np.random, "default_rng", lambda seed: recorder(np.random.PCG64(seed)))
    return drawn
