"""Data that comes from Python and not from a file: ``(X, y)``, DataFrames and scenarios."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.dataset import Dataset, Dependence, Scenario
from occbench.datasets.spelling import some


def is_pair(source: Any) -> bool:
    """Whether this is scikit-learn's ``(X, y)``."""
    return isinstance(source, tuple) and len(source) == 2 and np.ndim(source[0]) > 1


def pair_labels(X: Any, y: Any) -> NDArray[Any]:
    labels, n_rows = np.ravel(y), np.shape(X)[0]
    if labels.size != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {labels.size:,} labels")
    return labels


def implied_settings(source: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """A pair's columns keep their order. Unless classes are ``given``, its 0s are normal."""
    if not is_pair(source):
        return {}
    if given.get("normal") is not None or given.get("anomalous") is not None:
        return {"keep_order": True}
    # scikit-learn's own outlier labels, 1 and −1, would otherwise be read backwards.
    if not (labels := set(pair_labels(*source).tolist())) <= {0, 1}:
        raise ValueError(
            "y must be 0 for a normal row and 1 for an anomaly, unless you say which class is "
            f"normal; it holds {some(sorted(map(str, labels)))}"
        )
    return {"keep_order": True, "normal": ["0"]}


def as_frame(data: Any) -> Any:
    """Make a pandas DataFrame, of a sparse matrix or of another library's frame too."""
    import pandas as pd

    convert = getattr(type(data), "toarray", None) or getattr(type(data), "to_pandas", None)
    return pd.DataFrame(convert(data) if convert else data)


def from_scenario(scenario: Scenario) -> Dataset:
    normal, anomalous = np.asarray(scenario.normal), np.asarray(scenario.anomalous)
    headings = [list(getattr(X, "columns", ())) for X in (scenario.normal, scenario.anomalous)]
    if all(headings) and headings[0] != headings[1]:
        raise ValueError("a Scenario's two DataFrames need the same columns, in the same order")
    if normal.ndim != 2 or normal.shape[1:] != anomalous.shape[1:]:
        raise ValueError(
            f"a Scenario needs two matrices of one width, not {normal.shape} and {anomalous.shape}"
        )
    X = np.vstack([normal, anomalous])
    metadata = scenario.normal_metadata.joined(scenario.anomalous_metadata)
    dependence: Dependence = "random" if metadata.group is None else "grouped"
    dependence = dependence if metadata.time is None else "ordered"
    return Dataset(
        X if X.dtype.kind == "f" else X.astype(np.float64),
        np.repeat([0, 1], [len(normal), len(anomalous)]),
        scenario.categorical,
        scenario.needs_preparing,
        image_shape=scenario.image_shape,
        metadata=metadata,
        dependence=dependence,
        split=dependence,
    )
