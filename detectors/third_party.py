"""Find a scikit-learn or PyOD class by its dotted path."""

import importlib

from sklearn.base import BaseEstimator

from occbench.common.names import suggestion

# Importing a module runs it, so a suite can name classes only from packages that are known.
PACKAGES = ("sklearn", "pyod")


def is_pyod(kind: type) -> bool:
    return any(base.__module__ == "pyod.models.base" for base in kind.__mro__)


def is_third_party_path(text: str) -> bool:
    return text.startswith(tuple(f"{package}." for package in PACKAGES)) and "._" not in text


def check_class(name: str, kind: object) -> None:
    if not isinstance(kind, type):
        raise ValueError(f"{name} is not a class, so it cannot be a detector")
    for method in ("fit", "decision_function" if is_pyod(kind) else "score_samples"):
        if not hasattr(kind, method):
            raise ValueError(f"{name} cannot be a detector: it has no method {method}(X)")


def third_party_class(path: str) -> type:
    if not is_third_party_path(path):
        raise ValueError(
            f"{path} is not a public scikit-learn or PyOD detector class; "
            "register any other detector in a plug-in"
        )
    module, _, name = path.rpartition(".")
    try:
        members = vars(importlib.import_module(module))
    except ImportError as error:
        raise ValueError(f"{path} cannot be imported: {error}") from error
    if name not in members:
        classes = [key for key, value in members.items() if isinstance(value, type)]
        raise ValueError(f"{module} has no class {name!r}{suggestion(name, classes)}")
    kind = members[name]
    check_class(path, kind)
    if not (issubclass(kind, BaseEstimator) or is_pyod(kind)):
        raise ValueError(f"{path} is not a scikit-learn or PyOD estimator")
    return kind
