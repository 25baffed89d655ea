"""Which types a model file may hold. The list is fixed here, and never comes from the file."""

import warnings

from sklearn.exceptions import InconsistentVersionWarning

from occbench.detectors import Adapter, Detector
from occbench.detectors.registry import detector_class

# Besides these, skops trusts plain values, NumPy's arrays and scikit-learn's estimators.
# None of them calls or imports anything that its state names.
TRUSTED = (
    "numpy.dtype",
    "occbench.detectors.adapter.Adapter",
    "occbench.detectors.thresholds.Calibration",
    "scipy.sparse._csr.csr_matrix",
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
TRUSTED_PYOD = tuple(f"pyod.models.{name.lower()}.{name}" for name in _PYOD_CLASSES.split())


def trusted_class(name: str) -> type:
    if name.startswith("pyod.") and name not in TRUSTED_PYOD:
        raise ValueError(
            f"{name} is not known to be safe to load; register a subclass of it in a plug-in"
        )
    return detector_class(name)


def dumps(detector: Detector, name: str) -> bytes:
    import skops.io

    trusted_class(name)
    try:
        stored = skops.io.dumps(detector)
        _check_types(stored, name)
    except Exception as error:
        raise ValueError(
            f"{name} cannot be stored: {error}. Keep its fitted state in NumPy arrays, numbers, "
            "text, lists, dictionaries and scikit-learn's estimators"
        ) from error
    return stored


def loads(stored: bytes, name: str) -> Detector:
    import skops.io

    with warnings.catch_warnings():
        # The model's probes show whether another release of scikit-learn matters.
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        detector = skops.io.loads(stored, trusted=_check_types(stored, name))
    inner = detector.estimator_ if type(detector) is Adapter else detector
    if not isinstance(detector, Detector) or type(inner) is not detector_class(name):
        raise ValueError(f"it holds a {type(inner).__name__}, which is not the detector {name}")
    return detector


def _check_types(stored: bytes, name: str) -> list[str]:
    import skops.io

    kind = trusted_class(name)
    trusted = [*TRUSTED, f"{kind.__module__}.{kind.__name__}"]
    if others := sorted(set(skops.io.get_untrusted_types(data=stored)) - set(trusted)):
        raise ValueError(f"it holds {', '.join(others)}, which is not known to be safe to load")
    return trusted
