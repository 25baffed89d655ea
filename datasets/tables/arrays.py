"""Read an .npz or .mat file's arrays. Sizes are checked first, and nothing is unpickled."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from occbench.datasets import images, limits
from occbench.datasets.dataset import Dataset, Origins

SPLIT = ("train", "test", "test_labels")


def ready_dataset(path: Path) -> Dataset | None:
    """Return what is no table: a stack of images, or a matrix that is already split."""
    shapes = _shapes(path)
    if len(shapes.get("X", ())) > 2:
        X, y = rows_and_labels(path)
        if y is None:
            raise ValueError(f"{path} has no array named y to hold the labels")
        return images.from_array(str(path), X, y)
    if "X" in shapes or not shapes.keys() >= set(SPLIT):
        return None
    train, test, labels = map(_load(path, *SPLIT).__getitem__, SPLIT)
    _check(path, "train", train, None)
    _check(path, "test", test, labels)
    if train.ndim > 2 or train.shape[1:] != test.shape[1:] or not np.isin(labels, (0, 1)).all():
        raise ValueError(f"{path} needs the same columns in train and test, and labels of 0 or 1")
    return Dataset(
        np.vstack([train, test], dtype=np.float64),
        np.concatenate([np.zeros(len(train)), labels.ravel()]).astype(np.int64),
        needs_preparing=True,
        origins=Origins(is_test=np.arange(len(train) + len(test)) >= len(train)),
        split="official",
    )


def rows_and_labels(path: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return X, and y if there is one."""
    if "X" not in (arrays := _load(path, "X", "y")):
        raise ValueError(f"{path} has no array named X, only {', '.join(_shapes(path))}")
    X, y = arrays["X"], arrays["y"].ravel() if "y" in arrays else None
    _check(path, "X", X, y)
    return X, y


def _check(path: Path, name: str, X: NDArray[Any], y: NDArray[Any] | None) -> None:
    if X.ndim < 2 or X.dtype.kind not in "biuf":
        raise ValueError(f"{name} in {path} must be a matrix of numbers, not {X.dtype} {X.shape}")
    if y is not None and y.size != len(X):
        raise ValueError(f"{path} has {len(X):,} rows in {name} but {y.size:,} labels")


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    if path.suffix.lower() == ".mat":
        from scipy.io import whosmat

        with limits.reading(path, "a MATLAB file of version 7 or earlier"):
            return {name: shape for name, shape, _ in whosmat(path)}
    with limits.reading(path, "a NumPy .npz file"), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check(path, size, limits.FILE_BYTES, "bytes when unpacked")
        shapes = {name.removesuffix(".npy"): () for name in archive.namelist()}
        return shapes | {name: _shape(archive, name) for name in shapes.keys() & {"X", "y", *SPLIT}}


def _shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        return np.lib.format.read_array_header_1_0(file)[0]


def _load(path: Path, *wanted: str) -> dict[str, NDArray[Any]]:
    sizes = {name: math.prod(shape) for name, shape in _shapes(path).items() if name in wanted}
    limits.check(path, sum(sizes.values()), limits.VALUES, "values")
    with limits.reading(path, "arrays"):
        if path.suffix.lower() == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                return {name: arrays[name] for name in sizes}
        from scipy import io, sparse

        found = io.loadmat(path, variable_names=list(sizes))
        return {n: found[n].toarray() if sparse.issparse(found[n]) else found[n] for n in sizes}
