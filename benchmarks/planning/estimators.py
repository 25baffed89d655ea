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


def named(detector: Any, *, as_preset: bool = False) -> tuple[str, dict[str, Any]]:
    """Return the name and the hyperparameters of a name, a class or an instance."""
    if isinstance(detector, str):
        return registry.resolved(detector), {}
    if hasattr(detector, "shape") or isinstance(detector, list):
        raise ValueError("a detector was expected; give labels with their rows, as the pair (X, y)")
    kind = _class_of(detector)
    check_class(kind.__name__, kind)
    params = {} if detector is kind else _plain_params(detector)
    if params is not None and not as_preset:
        return _name_of(kind), params
    estimator = kind() if detector is kind else clone(detector, safe=False)
    learned = (value for name, value in vars(estimator).items() if name.endswith("_"))
    if not hasattr(estimator, "get_params") and any(each is not None for each in learned):
        raise ValueError(f"this {kind.__name__} is fitted and has no get_params; give a new one")
    params = {"threshold": estimator.threshold} if isinstance(estimator, Detector) else {}
    preset = _preset(estimator)
    name = f"{kind.__name__}-{code_hasher.describe(preset)[0][:8]}"
    registry.register(name)(preset)
    return name, params


def labelled(detectors: Any) -> dict[str, Any]:
    """Return a suite's ``detectors`` for names and estimators, in a list or by their labels."""
    members = _members(detectors)
    kinds = {_class_of(each) for each in members if hasattr(each, "fit")}
    # A notebook or a factory can define a class twice, and the registry keeps one of each name.
    namesakes = Counter((kind.__module__, kind.__qualname__) for kind in kinds)

    def spec(detector: Any) -> dict[str, Any]:
        kind = _class_of(detector)
        name, params = named(detector, as_preset=namesakes[kind.__module__, kind.__qualname__] > 1)
        return {"detector": name, "params": params}

    if isinstance(detectors, Mapping):
        specs = {k: spec(v) if hasattr(v, "fit") else v for k, v in detectors.items()}
        return as_mapping(
            {k: {"detector": v} if isinstance(v, str) else v for k, v in specs.items()}
        )
    if not kinds:
        return as_mapping(members)
    labels, found = list(map(_label_of, members)), dict[str, Any]()
    for place, (label, each) in enumerate(zip(labels, members, strict=True), 1):
        own = {} if isinstance(each, str) else spec(each)
        if own and labels.count(label) > 1:  # Tell them apart by what was set, or else by number.
            settings = ", ".join(f"{name}={value}" for name, value in own["params"].items())
            is_distinct = not _is_preset(own["detector"]) and f"{label}({settings})" not in found
            label += f"({settings})" if is_distinct else f" {labels[:place].count(label)}"
        found[label] = own
    return found


def has_estimators(detectors: Any) -> bool:
    """Whether any is an object, whose hyperparameters may then name columns by position."""
    return any(hasattr(each, "fit") for each in _members(detectors))


def stored_name(name: str, detector: Detector) -> str:
    """A preset lasts only as long as Python runs, so a model is named for its estimator's class."""
    return _name_of(type(detector.estimator)) if _is_preset(name) else name


class _Preset(Adapter):
    """Stands for one estimator whose hyperparameters are not plain values, such as a pipeline."""


def _is_preset(name: str) -> bool:
    return issubclass(registry.detector_class(name), _Preset)


def _preset(estimator: Any) -> type:
    if isinstance(estimator, Detector):
        estimator.threshold = "mean-std"  # The adapter holds rows out, so this one need not.

    class Preset(_Preset):
        _stands_for = type(estimator)

        def __new__(cls, *, threshold: Any = 0.05, random_state: Any = None) -> Any:
            return Adapter(estimator, threshold=threshold, random_state=random_state)

    return Preset


def _plain_params(estimator: Any) -> dict[str, Any] | None:
    """Those that differ from the defaults, or None unless JSON can say all that it was given."""
    arguments = inspect.signature(type(estimator)).parameters
    if hasattr(estimator, "get_params"):
        given = estimator.get_params(deep=False)
    elif arguments.keys() <= vars(estimator).keys():  # Built anew, it has learned nothing.
        given = {name: getattr(estimator, name) for name in arguments}
    else:
        return None
    if any(each.kind is each.VAR_KEYWORD for each in arguments.values()):
        return None
    changed = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in given.items()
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
    if name := _registered_name(kind):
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
    kind = _class_of(detector)
    return _registered_name(kind) or kind.__name__


def _registered_name(kind: type) -> str | None:
    return next((name for name, each in registry.available().items() if each is kind), None)


def _members(detectors: Any) -> list[Any]:
    return list(detectors.values()) if isinstance(detectors, Mapping) else as_list(detectors)


def _class_of(estimator: Any) -> type:
    return estimator if isinstance(estimator, type) else type(estimator)
