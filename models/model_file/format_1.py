"""Read a model file of format 1, which kept every detector in skops's format.

A built-in detector's arrays are read straight from that, so that scikit-learn's trees, which its
later releases cannot rebuild, are never rebuilt.
"""

import io
import json
from collections.abc import Mapping
from inspect import signature
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

import numpy as np

from occbench.benchmarks.records.migrations import ANY_LOF
from occbench.datasets import limits
from occbench.datasets.preprocessing import Preprocessor
from occbench.datasets.preprocessing.encoder import FeatureEncoder
from occbench.detectors import LOF, Adapter, Detector, IForest
from occbench.detectors.iforest import isolating
from occbench.detectors.registry import BUILT_IN
from occbench.models.inputs.tables import typical_row
from occbench.models.model_file import migrations, tags, third_party
from occbench.models.model_file.contents import Contents
from occbench.models.model_file.serialisation import rebuilt
from occbench.training.trained import Trained


def read(description: dict[str, Any], archive: ZipFile) -> Contents:
    columns = tuple(rebuilt("schema/column", each, is_old=True) for each in description["columns"])
    is_categorical = np.array([column["categories"] is not None for column in columns])
    encoder = FeatureEncoder(
        numeric=np.flatnonzero(~is_categorical),
        fill=np.array(description["fill"]),
        mean=np.array(description["mean"]),
        scale=np.array(description["scale"]),
        categorical=tuple(np.flatnonzero(is_categorical).tolist()),
        categories=tuple(map(np.array, description["codes"])),
    )
    name, stored = description["detector"], archive.read("detector.skops")
    detector = _contents(stored) if name in BUILT_IN else third_party.loads(stored, [name])
    if name == "iforest":
        detector = _forest(detector)
    elif name == "lof":
        detector = _outlier_factor(detector)
        name = name if isinstance(detector, LOF) else ANY_LOF
    trained = Trained(Preprocessor((encoder,)), detector, n_train=0)  # It did not keep the number.
    schema = migrations.table(columns, typical_row(encoder))
    return Contents(name, trained, schema, np.array(description["probes"]), description["summary"])


def _contents(stored: bytes) -> Any:
    """Rebuild occbench's own objects. Any other is a bare namespace of its state."""

    def value(node: dict[str, Any]) -> Any:
        content: Any = node.get("content")
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "ListNode" | "TupleNode":
                return (list if node["__loader__"] == "ListNode" else tuple)(map(value, content))
            case "DictNode":
                return {key: value(part) for key, part in content.items()}
            case "NdArrayNode" if node["type"] == "numpy":
                with archive.open(node["file"]) as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                return array if node["__class__"] == "ndarray" else array[()]
            case "ObjectNode" | "TreeNode" if content and content["__loader__"] == "DictNode":
                tag = migrations.tag_for(f"{node['__module__']}.{node['__class__']}")
                state = value(content)
                return rebuilt(tag, state, is_old=True) if tag else SimpleNamespace(**state)
        return None

    with limits.archive(io.BytesIO(stored)) as archive:
        return value(json.loads(archive.read("schema.json")))


def _forest(adapter: Adapter) -> Detector:
    old = adapter.estimator_
    trees = [
        SimpleNamespace(
            children_left=tree.nodes["left_child"],
            children_right=tree.nodes["right_child"],
            max_depth=tree.max_depth,
            **{name: tree.nodes[name] for name in ("feature", "threshold", "n_node_samples")},
        )
        for tree in (each.tree_ for each in old.estimators_)
    ]
    forest = isolating(trees, old.estimators_features_, old.n_features_in_, old.max_samples_)
    return _unwrapped(IForest, adapter, forest_=forest, boundary_=float(old.offset_))


def _outlier_factor(adapter: Adapter) -> Detector:
    old = adapter.estimator_
    rows, distances = old._fit_X.astype(np.float64), old._distances_fit_X_
    has_ties = np.isclose(distances[:, 1:], distances[:, :-1], rtol=1e-9, atol=0).any()
    if old.effective_metric_ == "euclidean" and not has_ties:
        state = {"rows_": rows, "radii_": distances[:, -1].copy(), "densities_": old._lrd}
        return _unwrapped(LOF, adapter, **state, n_neighbors_=old.n_neighbors_, floor_=1e-10)

    # Only scikit-learn has these metrics, and settles ties this way. The rows decide its fit.
    from sklearn.neighbors import LocalOutlierFactor

    params = _parameters(LocalOutlierFactor, vars(old)) | {"n_neighbors": old.n_neighbors_}
    adapter.estimator = LocalOutlierFactor(**params)
    adapter.estimator_ = LocalOutlierFactor(**params).fit(rows)
    return adapter


def _unwrapped(kind: type, adapter: Adapter, **fitted: Any) -> Detector:
    common = {key: part for key, part in vars(adapter).items() if not key.startswith("estimator")}
    state = _parameters(kind, vars(adapter.estimator_)) | common | fitted
    return rebuilt(tags.by_path()[tags.path_of(kind)], state, is_old=False)


def _parameters(kind: type, state: Mapping[str, Any]) -> dict[str, Any]:
    return {name: state[name] for name in signature(kind).parameters if name in state}
