"""Data sets whose test rows are fixed: by a file of their own, or inside an .npz file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from occbench.datasets.dataset import Classes, Dataset, RowMetadata
from occbench.datasets.spelling import canonical
from occbench.datasets.tables import arrays
from occbench.datasets.tables.frames import with_unused_levels
from occbench.datasets.tables.reading import FeatureReader
from occbench.datasets.tables.row_keys import KeyReader
from occbench.datasets.tables.table import Table

ARRAYS = ("train", "test", "test_labels")


def from_arrays(path: Path) -> Dataset:
    """Such files are benchmarks that others report on, so every column is taken as it is."""
    train, train_labels = arrays.load(path, "train", "train_labels")
    test, test_labels = arrays.load(path, "test", "test_labels")
    labels = np.append(np.zeros(len(train)) if train_labels is None else train_labels, test_labels)
    if train.ndim > 2 or train.shape[1:] != test.shape[1:] or not np.isin(labels, (0, 1)).all():
        raise ValueError(f"{path} needs the same columns in train and test, and labels of 0 or 1")
    return Dataset(
        np.vstack([train, test], dtype=np.float64),
        labels.astype(np.int64),
        needs_preparing=True,
        metadata=RowMetadata(is_test=np.arange(len(labels)) >= len(train)),
        split="official",
    )


def with_test_rows(
    dataset: Dataset, table: Table, label: str | None, normal: Classes | None
) -> Dataset:
    """Add a test file's rows, read by the training file's schema."""
    earlier, (block, labels) = dataset.labels, table.labelled_rows(label)
    if label and not dataset.schema.label:
        name = canonical(normal[0]) if normal and normal != "rest" else "normal"
        earlier = np.full(len(earlier), name)
    reader = FeatureReader(table, with_unused_levels(dataset.schema, dataset.headings))
    X, keys = reader.read(block), KeyReader(table, dataset.schema)
    later = keys.placed(keys.read(block), len(X))
    if later.group is not None and not dataset.schema.subjects:  # Their names were not kept.
        later = replace(later, group=later.group + len(earlier))
    summary = f"{table.name}: {len(X):,} rows to test on"
    return replace(
        dataset,
        X=np.vstack([dataset.X, X]),
        labels=np.concatenate([earlier, labels]),
        metadata=_metadata(dataset.metadata, len(earlier), later, len(X)),
        split="official",
        reading="\n".join([dataset.reading, summary, *table.notes, *reader.remarks()]),
    )


def _metadata(earlier: RowMetadata, before: int, later: RowMetadata, count: int) -> RowMetadata:
    """Without times, the test file's rows follow the others."""
    if earlier.time is not None and (later.time is None or np.isnan(later.time).any()):
        later = replace(later, time=earlier.time.max() + 1 + np.arange(count))
    if earlier.group is not None and later.group is None:  # With no ID, each row is a new subject.
        later = replace(later, group=earlier.group.max() + 1 + np.arange(count))
    assert later.position is not None
    later = replace(later, position=before + later.position)
    return replace(earlier.joined(later), is_test=np.arange(before + count) >= before)
