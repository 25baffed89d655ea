"""Find detectors by name: in this folder, in plug-in files, in other packages, or by path."""

import hashlib
import importlib
import importlib.util
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from sklearn.base import BaseEstimator

from occbench.common.names import suggestion
from occbench.detectors.adapter import Adapter, is_pyod
from occbench.detectors.base import Detector

Class = TypeVar("Class", bound=type)

ENTRY_POINT_GROUP = "occbench.detectors"
COMMON_PARAMETERS = ("threshold", "random_state")
# Importing a module runs it, so a suite can name classes only from packages that are known.
FOREIGN_PACKAGES = ("sklearn", "pyod")

_registered: dict[str, type] = {}


def register(name: str) -> Callable[[Class], Class]:
    """Make a class available under ``name``. It needs ``fit(X)`` and ``score_samples(X)``."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w+-]*", name):
        raise ValueError(
            f'register needs a name of letters, digits, - and _, as in @register("mine"), '
            f"not {name!r}"
        )

    def add(kind: Class) -> Class:
        _check_class(name, kind)
        known = _registered.get(name, kind)
        if (known.__module__, known.__qualname__) != (kind.__module__, kind.__qualname__):
            raise ValueError(f"the detector name {name!r} is taken, by {known.__qualname__}")
        _registered[name] = kind
        return kind

    return add


def load_plugin(path: str | Path) -> None:
    """Run a Python file, once, for the detectors that it registers."""
    path = Path(path)
    if not path.is_file():
        raise ValueError(f"the plug-in {path} does not exist")
    source = path.read_bytes()
    # The name has no folder in it, so that a model file still finds its class after a move.
    name = "occbench_plugin_" + re.sub(r"\W", "_", path.stem)
    digest = hashlib.sha256(source).digest()
    if getattr(sys.modules.get(name), "__source_digest__", None) == digest:
        return
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None:
        raise ValueError(f"the plug-in {path} is not a .py file")
    _load_installed()
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # For the modules beside it.
    try:
        # Cached bytecode would miss an edit made within the same second.
        exec(compile(source, path.resolve(), "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise ValueError(
            f"the plug-in {path} failed to load: {type(error).__name__}: {error}"
        ) from error
    vars(module)["__source_digest__"] = digest


def available() -> dict[str, type]:
    """Return every registered class by name."""
    _load_installed()
    return dict(sorted(_registered.items()))


def detector_class(name: str) -> type:
    """Return the class registered as ``name``, or the scikit-learn or PyOD class at that path."""
    if "." in name:
        return _foreign_class(name)
    if name not in (known := available()):
        raise ValueError(f"there is no detector {name!r}{suggestion(name, known)}")
    return known[name]


def parameter_names(name: str) -> list[str]:
    return list(dict.fromkeys([*_own_parameters(detector_class(name)), *COMMON_PARAMETERS]))


def check_parameters(name: str, params: Iterable[str]) -> None:
    known = parameter_names(name)
    arguments = inspect.signature(detector_class(name)).parameters.values()
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
        return
    for param in params:
        if param not in known:
            raise ValueError(f"{name} has no parameter {param!r}{suggestion(param, known)}")


def create(name: str, **params: Any) -> Detector:
    """Return an unfitted detector. Any other kind of estimator comes wrapped in an `Adapter`."""
    check_parameters(name, params)
    kind = detector_class(name)
    if issubclass(kind, Detector):
        return kind(**params)
    common = {key: params.pop(key) for key in COMMON_PARAMETERS if key in params}
    if "random_state" in common and "random_state" in _own_parameters(kind):
        params["random_state"] = common["random_state"]
    return Adapter(kind(**params), **common)


def _own_parameters(kind: type) -> list[str]:
    arguments = inspect.signature(kind).parameters.values()
    return [a.name for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)]


def _check_class(name: str, kind: object) -> None:
    if not isinstance(kind, type):
        raise ValueError(f"{name} is not a class, so it cannot be a detector")
    for method in ("fit", "decision_function" if is_pyod(kind) else "score_samples"):
        if not hasattr(kind, method):
            raise ValueError(f"{name} cannot be a detector: it has no method {method}(X)")


def _foreign_class(path: str) -> type:
    package, (module, _, name) = path.partition(".")[0], path.rpartition(".")
    if package not in FOREIGN_PACKAGES or "._" in path:
        raise ValueError(
            f"{path} is not a public scikit-learn or PyOD detector class; "
            "register any other detector in a plug-in"
        )
    try:
        members = vars(importlib.import_module(module))
    except ImportError as error:
        raise ValueError(f"{path} cannot be imported: {error}") from error
    if name not in members:
        classes = [key for key, value in members.items() if isinstance(value, type)]
        raise ValueError(f"{module} has no class {name!r}{suggestion(name, classes)}")
    kind = members[name]
    _check_class(path, kind)
    if not (issubclass(kind, BaseEstimator) or is_pyod(kind)):
        raise ValueError(f"{path} is not a scikit-learn or PyOD estimator")
    return kind


@cache
def _load_installed() -> None:
    folder = Path(__file__).parent
    for module in pkgutil.iter_modules([str(folder)]):
        source = folder / f"{module.name}.py"
        # The inner loops beside the detectors would load numba and torch.
        if module.ispkg or b"register(" in source.read_bytes():
            importlib.import_module(f"occbench.detectors.{module.name}")
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
        except Exception as error:
            raise ValueError(
                f"the installed detector {entry.name} ({entry.value}) failed to load: {error}"
            ) from error
        if isinstance(loaded, type):
            register(entry.name)(loaded)
