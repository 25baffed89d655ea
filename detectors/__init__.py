"""One-class detectors under scikit-learn's estimator contract, and their registry."""

from occbench.detectors.adapter import Adapter
from occbench.detectors.aen import AEN
from occbench.detectors.base import Detector
from occbench.detectors.rbfdd import RBFDD
from occbench.detectors.registry import available, create, load_plugin, register

__all__ = [
    "AEN",
    "RBFDD",
    "Adapter",
    "Detector",
    "available",
    "create",
    "load_plugin",
    "register",
]
