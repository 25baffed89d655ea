"""Load a user's own labelled data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from occbench.common.lists import are_paths, as_list, unrolled
from occbench.datasets import in_memory
from occbench.datasets.dataset import Dataset, Scenario, SplitKind, as_classes
from occbench.datasets.images import pixels
from occbench.datasets.images.folders import are_images
from occbench.datasets.schema import Schema
from occbench.datasets.spelling import some


def load_file(
    path: Any,
    label: str | None = None,
    ignore: Any = (),
    *,
    test: Any = None,
    time: str | None = None,
    group: str | None = None,
    keep: Any = (),
    split: SplitKind | None = None,
    normal: Any = None,
    anomalous: Any = "rest",
    keep_order: bool = False,
    robust: bool = False,
    schema: Any = None,
) -> Dataset:
    """Read tables, as ``read_features`` does; or images; or rows that come already split.

    An array's independent rows are only standardised, as the built-in sets are, unless ``robust``.
    """
    from occbench.datasets.tables import features, opening

    path, test = unrolled(path), unrolled(test)
    ignore, keep = as_list(ignore), as_list(keep)
    normal, anomalous = as_classes(normal) or None, as_classes(anomalous)
    ready: Dataset | None
    if are_images(path):
        ready, test = pixels.load_folder(path, test, normal, anomalous), None
    elif not (ready := _from_arrays(path)):
        opened = opening.open_table(path)
        if not (label := label or Schema.of(schema).label or opened.label):
            shown = some([repr(name) for name in opened.names], 30)
            raise ValueError(f"name the label column of {opened.name}; its columns are {shown}")
        options: dict[str, Any] = {"test": test, "time": time, "group": group, "split": split}
        options |= {"normal": normal, "anomalous": anomalous, "keep": keep, "ignore": ignore}
        dataset = features.read_features(
            opened, label, schema=schema, keep_order=keep_order, **options
        )
        is_plain = opened.is_matrix and dataset.dependence == "random" and not robust
        return replace(dataset, prepare=("standardise",)) if is_plain else dataset
    if test is not None or time or group or ignore or schema:
        raise ValueError(
            "these rows are no table, so they take no test, time, group, ignore or schema"
        )
    if split is None or split == "official":
        return ready
    return replace(ready, split=split, dependence=split)


def _from_arrays(source: Any) -> Dataset | None:
    """Read arrays that are no table: a scenario, a stack of images, or rows that come split."""
    from occbench.datasets.tables import arrays, official_split

    if isinstance(source, Scenario):
        return in_memory.from_scenario(source)
    if in_memory.is_pair(source) and np.ndim(source[0]) > 2:
        return pixels.from_array("X", np.asarray(source[0]), in_memory.pair_labels(*source))
    if not are_paths(source) or as_list(source)[1:]:
        return None
    if not (path := Path(*as_list(source))).is_file() or path.suffix.lower() != ".npz":
        return None
    shapes = arrays.shapes(path, "X", "y", *official_split.ARRAYS)
    if len(shapes.get("X", ())) > 2:
        if "y" not in shapes:
            raise ValueError(f"{path} has no array named y to hold the labels")
        return pixels.from_array(str(path), *arrays.load(path))
    return official_split.from_arrays(path) if shapes.keys() == {*official_split.ARRAYS} else None
