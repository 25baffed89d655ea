"""Benchmark one-class anomaly detectors, and take the best one away.

Each command is a function here. They are listed in `public`, which is imported at first use, so
that ``import occbench`` is quick.
"""

from importlib import import_module, metadata, util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from occbench.public import *  # noqa: F403

__version__ = metadata.version("occbench")


def __getattr__(name: str) -> Any:
    if util.find_spec(f"occbench.{name}"):
        return import_module(f"occbench.{name}")
    is_public = name == "__all__" or not name.startswith("_")
    if is_public and hasattr(public := import_module("occbench.public"), name):
        return getattr(public, name)
    raise AttributeError(f"module 'occbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
