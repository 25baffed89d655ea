"""The suite behind `occbench compare`: the usual protocol on one of the user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from occbench.benchmarks.planning.suite import Suite
from occbench.datasets.images.embedding import DEFAULT_MODEL
from occbench.datasets.images.folders import holds_photos

DETECTORS = ("ensemble", "ebfdd", "rbfdd", "ocsvm", "dwsvdd", "aen", "knn", "iforest", "lof")
PHOTO_DETECTORS = ("patch-knn", "knn", "lof", "ocsvm", "rbfdd")
PIXELS = "none"
# The columns are standardised, so the same grids suit any table.
_SVM_GRID: dict[str, Any] = {"nu": [0.01, 0.1], "gamma": ["scale", 0.01, 0.1, 1.0]}
GRIDS: dict[str, dict[str, Any]] = {
    "rbfdd": {"n_kernels": [5, 10, 40], "epochs": [5, 20]},
    "ocsvm": _SVM_GRID,
    "svdd": _SVM_GRID,
    "dwsvdd": _SVM_GRID,
    "aen": {"n_hidden": [0.25, 0.5, 0.75], "hidden_activation": ["sigmoid", "relu"]},
    "knn": {"n_neighbors": [1, 5, 20]},
    "iforest": {"max_samples": ["auto", 0.5]},
    "lof": {"n_neighbors": [10, 20, 50]},
}


def file_suite(
    files: Sequence[Path], *, tune: bool = False, embed: str | None = None, **reading: Any
) -> Suite:
    """``reading`` holds a scenario's other keys, such as ``label``; an empty one is left unset.

    Every detector with a grid is in the suite, so that any of them can be chosen with it.
    """
    first, *others = (path.absolute() for path in files)
    scenario = {"file": [first, *others]} | {key: value for key, value in reading.items() if value}
    grids = GRIDS if tune else {}
    network = None if embed == PIXELS else embed or (DEFAULT_MODEL if holds_photos(first) else None)
    names = [*DETECTORS, *grids, *(PHOTO_DETECTORS if network else ())]
    return Suite.model_validate(
        {
            "name": f"compare-{first.stem}",
            "title": f"Detectors on {first.name}" + f" and {len(others)} more" * bool(others),
            "mix": "data",
            "stop_within": 0.02,
            # A test of the last fifth would say little of a model that is kept for longer.
            "ordered_fraction": 0.6,
            "prepare": network and {"embed": network},
            "scenarios": {first.stem: scenario},
            "detectors": {name: {"grid": grids.get(name, {})} for name in names},
        }
    )


def default_detectors(suite: Suite) -> tuple[str, ...]:
    return PHOTO_DETECTORS if suite.prepare else DETECTORS
