"""Give an estimator that comes from Python a name in the registry, and plain hyperparameters.

A run and a model file know a detector by those two alone.
"""

import inspect
import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone

from occbench.benchmarks.planning import code_hasher
from occbench.benchmarks.planning.sections import as_mapping
from occbench.common.lists import as_list
from occbench.detectors import Adapter, Detector, registry
from occbench.detectors.third_party import check_class, third_party_class


def named(detector: Any) -> tuple[str, dict[str, Any]]:
    """Return the name and the hyperparameters of a name, a class or an instance."""
    if isinstance(detector, str):
        return detector, {}
    if isinstance(detector, type):
        return _name_of(detector), {}
    check_class(type(detector).__name__, type(detector))
    if (params := _plain_params(detector)) is not None:
        return _name_of(type(detector)), params
    preset = _preset(clone(detector, safe=False))
    name = f"{type(detector).__name__}-{code_hasher.describe(preset)[0][:8]}"
    registry.register(name)(preset)
    return name, {"threshold": detector.threshold} if isinstance(detector, Detector) else {}


def labelled(detectors: Any) -> dict[str, Any]:
    """Return a suite's ``detectors`` for names and estimators, in a list or by their labels."""

    def spec(detector: Any) -> dict[str, Any]:
        return dict(zip(("detector", "params"), named(detector), strict=True))

    given = list(detectors.values()) if isinstance(detectors, Mapping) else as_list(detectors)
    kinds = {_class_of(each) for each in given if hasattr(each, "fit")}
    # As when a notebook defines a class again. The registry would keep only the later one.
    for (_, name), count in Counter((k.__module__, k.__qualname__) for k in kinds).items():
        if count > 1:
            raise ValueError(f"these estimators are of two different classes called {name}")
    if isinstance(detectors, Mapping):
        return as_mapping({k: spec(v) if hasattr(v, "fit") else v for k, v in detectors.items()})
    if not kinds:
        return as_mapping(given)
    counts, found = Counter(map(_label_of, given)), dict[str, Any]()
    for each in given:
        label, own = _label_of(each), {} if isinstance(each, str) else spec(each)
        if own and counts[label] > 1:
            settings = ", ".join(f"{name}={value}" for name, value in own["params"].items())
            label = f"{label}({settings})"
            label += f" {sum(other.startswith(label) for other in found) + 1}" * (label in found)
        found[label] = own
    return found


def stored_name(name: str, detector: Detector) -> str:
    """A preset lasts only as long as Python runs, so a model is named for its estimator's class."""
    is_preset = issubclass(registry.detector_class(name), _Preset)
    return _name_of(type(detector.estimator)) if is_preset else name


class _Preset(Adapter):
    """Stands for one estimator whose hyperparameters are not plain values, such as a pipeline."""


def _preset(estimator: Any) -> type:
    if isinstance(estimator, Detector):
        estimator.threshold = "mean-std"  # The adapter holds rows out, so this one need not.

    class Preset(_Preset):
        def __new__(cls, *, threshold: Any = 0.05, random_state: Any = None) -> Any:
            return Adapter(estimator, threshold=threshold, random_state=random_state)

    return Preset


def _plain_params(estimator: Any) -> dict[str, Any] | None:
    """Those that differ from the defaults, or None unless JSON can say all that it was given."""
    arguments = inspect.signature(type(estimator)).parameters
    if not hasattr(estimator, "get_params"):
        return None if arguments or vars(estimator) else {}
    if any(each.kind is each.VAR_KEYWORD for each in arguments.values()):
        return None
    changed = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in estimator.get_params(deep=False).items()
        if name not in arguments or repr(value) != repr(arguments[name].default)
    }
    with suppress(TypeError, ValueError):
        plain = json.loads(json.dumps(changed, allow_nan=False))
        # JSON has no tuples. Only occbench's own detectors are known to take a list for one.
        if changed.keys() <= arguments.keys() and (
            plain == changed or type(estimator) in registry.in_package().values()
        ):
            return plain
    return None


def _name_of(kind: type) -> str:
    """Its name in the registry or its public path. Any other class is registered by its own."""
    if name := next((name for name, each in registry.available().items() if each is kind), None):
        return name
    path = f"{kind.__module__.partition('._')[0]}.{kind.__name__}"
    with suppress(ValueError):
        if third_party_class(path) is kind:
            return path
    registry.register(kind.__name__)(kind)
    return kind.__name__


def _label_of(detector: Any) -> str:
    if isinstance(detector, str):
        return detector
    known = (name for name, each in registry.available().items() if each is _class_of(detector))
    return next(known, _class_of(detector).__name__)


def _class_of(estimator: Any) -> type:
    return estimator if isinstance(estimator, type) else type(estimator)
