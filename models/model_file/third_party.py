"""Store scikit-learn's, PyOD's and plug-ins' objects, with skops.

The types that may be rebuilt are fixed here, and never come from the file.
"""

import io
import json
import warnings
from collections.abc import Callable, Sequence
from typing import Any
from zipfile import ZipFile

from sklearn.exceptions import InconsistentVersionWarning

from occbench.datasets import limits
from occbench.detectors.registry import BUILT_IN, detector_class
from occbench.models.model_file import migrations, tags

# Besides these, skops trusts plain values, NumPy's arrays and scikit-learn's estimators.
# None of them calls or imports anything that its state names.
TRUSTED = (
    "numpy.dtype",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.compose._column_transformer._RemainderColsList",  # Before scikit-learn 1.7
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.metrics._dist_metrics.ChebyshevDistance64",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._dist_metrics.MinkowskiDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
)
# A model names its detector, so any class that a path can reach would be the file's to choose.
# Some of PyOD's load networks by name; these only compute.
_PYOD_CLASSES = "CBLOF COPOD ECOD GMM HBOS IForest INNE KDE KNN LODA LOF MCD OCSVM PCA"
TRUSTED_PATHS = tuple(f"pyod.models.{name.lower()}.{name}" for name in _PYOD_CLASSES.split())
_SCHEMA, _TAGGED = "schema.json", "occbench-tag."


def trusted_class(name: str) -> type:
    if "." in name and not name.startswith("sklearn.") and name not in TRUSTED_PATHS:
        raise ValueError(
            f"{name} is not known to be safe to load; register a subclass of it in a plug-in"
        )
    return detector_class(name)


def dumps(value: Any, detectors: Sequence[str]) -> bytes:
    """``detectors`` names the model's detector, and any that it is made of."""
    _check_is_foreign(detectors)
    import skops.io

    try:
        stored = skops.io.dumps(value)
        _checked_types(stored, detectors)
    except Exception as error:
        raise ValueError(
            f"{error}. Keep its fitted state in NumPy arrays, numbers, text, lists, dictionaries "
            "and scikit-learn's estimators; only the detector itself may be a class of your own. "
            "So apply a pipeline's step of your own to the data before fit and score, or move its "
            "code into a detector class"
        ) from error
    return _renamed(stored, _tagged)


def loads(stored: bytes, detectors: Sequence[str]) -> Any:
    _check_is_foreign(detectors)
    import skops.io

    stored = _renamed(stored, _untagged)
    with warnings.catch_warnings():
        # The model's probes show whether another release of scikit-learn matters.
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return skops.io.loads(stored, trusted=_checked_types(stored, detectors))


def _renamed(stored: bytes, rename: Callable[[str], str]) -> bytes:
    """skops names classes by their paths, and a plug-in may hold some of occbench's."""

    def node(given: dict[str, Any]) -> dict[str, Any]:
        if isinstance(module := given.get("__module__"), str):
            path, state = f"{module}.{given['__class__']}", given.get("content")
            if state and given["__loader__"] == "ObjectNode" and (tag := migrations.tag_for(path)):
                state["content"] = migrations.with_current_names(tag, state["content"])
            module, _, name = rename(path).rpartition(".")
            return given | {"__module__": module, "__class__": name}
        return given

    copy = io.BytesIO()
    with limits.archive(io.BytesIO(stored)) as old, ZipFile(copy, "w") as new:
        new.writestr(_SCHEMA, json.dumps(json.loads(old.read(_SCHEMA), object_hook=node)))
        for name in set(old.namelist()) - {_SCHEMA}:
            new.writestr(name, old.read(name))
    return copy.getvalue()


def _tagged(path: str) -> str:
    tag = tags.by_path().get(path)
    return _TAGGED + tag if tag else path


def _untagged(path: str) -> str:
    tag = path.removeprefix(_TAGGED) if path.startswith(_TAGGED) else migrations.tag_for(path)
    kind = tags.class_of(tag)
    return tags.path_of(kind) if kind else path


def _check_is_foreign(detectors: Sequence[str]) -> None:
    if BUILT_IN.issuperset(detectors):
        raise ValueError("it holds more than plain values, which no built-in detector does")


def _checked_types(stored: bytes, detectors: Sequence[str]) -> list[str]:
    import skops.io

    named = [tags.path_of(trusted_class(name)) for name in detectors]
    found = skops.io.get_untrusted_types(data=stored)
    if others := [path for path in found if path not in (*TRUSTED, *named, *tags.by_path())]:
        raise ValueError(f"it holds {', '.join(others)}, which is not known to be safe to load")
    return found
