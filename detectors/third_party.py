"""Find another library's detector class by its path or short name, and put it on a device."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator

from occbench.common.wording import suggestion

# Importing a module runs it, so a suite can name classes only from packages that are known.
PACKAGES = {
    "sklearn": "scikit-learn",
    "pyod": "pyod tqdm",
    "karkcm": "kar-kcm",
    "deepod": "--no-deps deepod einops tqdm",  # It asks for an old PyTorch, but runs on ours.
}
"""By its import name, what to give pip to install each."""
SHORT_NAMES = {
    "copod": "pyod.models.copod.COPOD",
    "dif": "pyod.models.dif.DIF",
    "ecod": "pyod.models.ecod.ECOD",
    "hbos": "pyod.models.hbos.HBOS",
    "icl": "deepod.models.ICL",
    "inne": "pyod.models.inne.INNE",
    "kcm": "karkcm.KCM",
    "loda": "pyod.models.loda.LODA",
    "lunar": "pyod.models.lunar.LUNAR",
    "neutral": "deepod.models.NeuTraL",
    "slad": "deepod.models.SLAD",
}
SEARCH_SPACES: dict[str, dict[str, list]] = {
    SHORT_NAMES["hbos"]: {"n_bins": [3, 5, 10, 20, 50, 100], "alpha": [0.01, 0.1, 0.5]},
    SHORT_NAMES["loda"]: {"n_bins": [5, 10, 20, 50, 100], "n_random_cuts": [30, 100, 300]},
    SHORT_NAMES["inne"]: {"max_samples": [2, 4, "auto", 16, 32, 64], "n_estimators": [100, 200]},
    SHORT_NAMES["kcm"]: {"bandwidth": ["loo", 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 2.0, 4.0]},
}


def is_deepod(kind: type) -> bool:
    return any(base.__module__ == "deepod.core.base_model" for base in kind.__mro__)


def follows_pyod(kind: type) -> bool:
    """Whether its scores come from ``decision_function``, and are higher for anomalies."""
    return is_deepod(kind) or any(base.__module__ == "pyod.models.base" for base in kind.__mro__)


def picks_its_device(kind: type) -> bool:
    """Whether it is one of PyOD's whose constructor looks for a GPU, as LUNAR's does."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("pyod.")]
    constructors = [vars(base)["__init__"] for base in bases if "__init__" in vars(base)]
    return any("is_available" in each.__code__.co_names for each in constructors)


def built_on(device: str, build: Callable[[], Any]) -> Any:
    """Build an estimator that `picks_its_device`, and put it and its clones on ``device``."""
    from unittest.mock import patch

    # Its class has loaded torch. An import here would count as every detector's dependency.
    torch = sys.modules["torch"]
    # Moving it afterwards is not enough: by then it would have taken memory on the GPU.
    with patch("torch.cuda.is_available", return_value=False):
        estimator = build()
    estimator.device = torch.device(device)
    for part in vars(estimator).values():
        if isinstance(part, torch.nn.Module):
            part.to(device)
    # A clone runs the constructor again.
    plain_clone = partial(BaseEstimator.__sklearn_clone__, estimator)
    estimator.__sklearn_clone__ = partial(built_on, device, plain_clone)
    return estimator


def is_third_party_path(text: str) -> bool:
    return text.startswith(tuple(f"{package}." for package in PACKAGES)) and "._" not in text


def check_class(name: str, kind: object) -> None:
    if not isinstance(kind, type):
        raise ValueError(f"{name} is not a class, so it cannot be a detector")
    for method in ("fit", "decision_function" if follows_pyod(kind) else "score_samples"):
        if not hasattr(kind, method):
            raise ValueError(f"{name} cannot be a detector: it has no method {method}(X)")


def third_party_class(path: str) -> type:
    if not is_third_party_path(path):
        raise ValueError(
            f"{path} is not a public detector class of scikit-learn, PyOD, DeepOD or KCM; "
            "register any other detector in a plug-in"
        )
    module, _, name = path.rpartition(".")
    try:
        members = vars(importlib.import_module(module))
    except ImportError as error:
        package = path.partition(".")[0]
        is_typo = (error.name or "").startswith(f"{package}.")
        advice = "" if is_typo else f"; pip install {PACKAGES[package]}"
        raise ValueError(f"{path} cannot be imported: {error}{advice}") from error
    if name not in members:
        classes = [key for key, value in members.items() if isinstance(value, type)]
        raise ValueError(f"{module} has no class {name!r}{suggestion(name, classes)}")
    kind = members[name]
    check_class(path, kind)
    if not (issubclass(kind, BaseEstimator) or follows_pyod(kind)):
        raise ValueError(f"{path} is not a scikit-learn or PyOD estimator")
    return kind
