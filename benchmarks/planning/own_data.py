"""The suite behind `occbench compare`: the usual protocol on one of the user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from occbench.benchmarks.planning.suite import Suite

DETECTORS = ("ebfdd", "rbfdd", "ocsvm", "dwsvdd", "aen", "knn", "iforest", "lof")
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
    file: Path,
    label: str | None,
    normal: Sequence[str],
    *,
    anomalous: Sequence[str] = (),
    ignore: Sequence[str] = (),
    tune: bool = False,
) -> Suite:
    """Every built-in detector is in it, so that any of them can be chosen with its grid."""
    scenario = {
        "file": file.absolute(),
        "label": label,
        "ignore": list(ignore),
        "normal": list(normal),
        "anomalous": list(anomalous) or "rest",
    }
    grids = GRIDS if tune else {}
    return Suite.model_validate(
        {
            "name": f"compare-{file.absolute().stem}",
            "title": f"Detectors on {file.absolute().name}",
            "scenarios": {file.absolute().stem: scenario},
            "detectors": {name: {"grid": grids.get(name, {})} for name in (*DETECTORS, *grids)},
        }
    )
