"""Importing this does what every worker would: load the harness and numba, and hash the code."""

import gc

import numpy as np

from occbench.benchmarks.planning.fingerprint import fingerprint
from occbench.benchmarks.running import in_worker  # noqa: F401
from occbench.detectors import KNN, available

for name in available():
    fingerprint(name)
KNN(threshold="mean-std").fit(np.random.default_rng(0).random((100, 4)))
gc.freeze()  # A collection in a fork would otherwise copy every page.
