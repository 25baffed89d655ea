"""The names under which a model file stores classes. A class may move, but its tag never changes.

No class without a tag is rebuilt from a file. A new field needs a default that keeps the earlier
behaviour, and a renamed one needs a step in `migrations`.
"""

import inspect
from dataclasses import is_dataclass
from functools import cache
from pkgutil import resolve_name

from occbench.detectors import Detector, registry

_PATHS = {
    "trained": "training.trained.Trained",
    "trained/newcomers": "training.trained.Newcomers",
    "schema": "datasets.schema.Schema",
    "schema/field": "datasets.schema.Field",
    "schema/images": "models.inputs.images.ImageSchema",
    "preprocessor": "datasets.preprocessing.pipeline.Preprocessor",
    "preprocessor/encoder": "datasets.preprocessing.encoder.FeatureEncoder",
    "preprocessor/min-max": "datasets.preprocessing.steps.MinMax",
    "preprocessor/contrast": "datasets.preprocessing.steps.Contrast",
    "preprocessor/pca": "datasets.preprocessing.steps.Projection",
    "preprocessor/counters": "datasets.preprocessing.counters.Counters",
    "preprocessor/baselines": "datasets.preprocessing.steps.Baselines",
    "preprocessor/cycle": "models.model_file.earlier_steps.Cycle",
    "preprocessor/history": "models.model_file.earlier_steps.History",
    "preprocessor/of-a-log": "models.model_file.earlier_steps.LogPreprocessor",
    "history": "datasets.preprocessing.history.History",
    "history/reference": "datasets.preprocessing.reference.Reference",
    "history/dynamics": "datasets.preprocessing.dynamics.Dynamics",
    "history/points": "datasets.preprocessing.dynamics.Points",
    "state": "models.state.State",
    "state/series": "models.state.SeriesState",
    "state/recent": "models.state.RecentVerdicts",
    "state/track": "datasets.preprocessing.reference.Track",
    "state/tail": "datasets.preprocessing.dynamics.Tail",
    "preprocessor/window": "datasets.preprocessing.steps.Window",
    "preprocessor/constraints": "datasets.preprocessing.validation.Constraints",
    "preprocessor/limits": "models.model_file.earlier_steps.Limits",
    "preprocessor/variability": "models.model_file.earlier_steps.Variability",
    "preprocessor/whitener": "datasets.preprocessing.charts.Whitener",
    "validator": "datasets.preprocessing.validation.Validator",
    "validator/ranges": "datasets.preprocessing.ranges.Ranges",
    "validator/categories": "datasets.preprocessing.encoder.Pooling",
    "validator/rounding": "datasets.preprocessing.rounding.Rounding",
    "validator/long-tails": "datasets.preprocessing.ranges.LongTails",
    "validator/drift": "models.model_file.earlier_steps.Drift",
    "validator/relation": "models.model_file.earlier_steps.Relation",
    "adapter": "detectors.adapter.Adapter",
    "calibration": "detectors.thresholds.Calibration",
    "forest": "detectors._numerics.forest.Forest",
    "ensemble/scaler": "detectors._ensemble.scaler.Scaler",
    "ensemble/p-values": "detectors._ensemble.p_values.TailProbability",
    "ensemble/columns": "detectors._ensemble.counting.ColumnRarity",
    "ensemble/pairs": "detectors._ensemble.counting.PairRarity",
    "ensemble/neighbours": "detectors._ensemble.distances.NeighbourDistance",
    "ensemble/context": "detectors._ensemble.repeats.ContextGaps",
    "ensemble/range": "detectors._ensemble.counting.RangeExcess",
    "ensemble/whitened": "detectors._ensemble.distances.WhitenedDistance",
    "ensemble/exact": "detectors._ensemble.counting.ExactRarity",
    "ensemble/repeats": "detectors._ensemble.repeats.Repeats",
    "ensemble/repeated-pairs": "detectors._ensemble.counting.RepeatedPairs",
    "ensemble/harmonic-mean": "detectors._ensemble.p_values.HarmonicMean",
    "ensemble/wrapped": "detectors._ensemble.wrapped.WrappedDetector",
}


@cache
def by_path() -> dict[str, str]:
    """Each tag, by where its class is now.

    A detector under detectors/ is tagged by its name, and so is any record beside it.
    """
    found = {f"occbench.{path}": tag for tag, path in _PATHS.items()}
    for name, detector in registry.in_package().items():
        if issubclass(detector, Detector):
            found[path_of(detector)] = f"detector/{name}"
        for _, kind in inspect.getmembers(inspect.getmodule(detector), inspect.isclass):
            is_record = is_dataclass(kind) or issubclass(kind, tuple)
            if is_record and kind.__module__ == detector.__module__:
                found.setdefault(path_of(kind), f"detector/{name}/{kind.__name__}")
    return found


def class_of(tag: str | None) -> type | None:
    return next((resolve_name(path) for path, each in by_path().items() if each == tag), None)


def path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
