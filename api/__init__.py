"""Benchmark one-class anomaly detectors, and take the best one away.

Each command is a function here. ``__init__.pyi`` lists the names, which are imported at first use.
"""

from importlib import metadata

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = metadata.version("occbench")
