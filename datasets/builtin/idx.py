"""The four IDX files in which MNIST and Fashion-MNIST both come."""

import math
from collections.abc import Iterator

import numpy as np

from occbench.datasets.dataset import Dataset, RowMetadata
from occbench.datasets.files import DataFile

_SHAPE = 28, 28


def load_idx(folder: str, mirrors: tuple[str, ...], checksums: dict[str, str]) -> Dataset:
    """Join the training and test files, with pixels in [0, 1]."""

    def parts(kind: str, n_dimensions: int) -> Iterator[np.ndarray]:
        header = 4 + 4 * n_dimensions  # A magic number, and the size of each dimension.
        for part in (f"train-{kind}", f"t10k-{kind}"):
            name = f"{part}-idx{n_dimensions}-ubyte.gz"
            urls = tuple(mirror + name for mirror in mirrors)
            content = DataFile(f"{folder}/{name}", checksums[part], urls).read()
            yield np.frombuffer(content, dtype=np.uint8, offset=header)

    images = np.concatenate([*parts("images", 3)])
    training, test = parts("labels", 1)
    return Dataset(
        images.reshape(-1, math.prod(_SHAPE)),
        np.concatenate([training, test]),
        divisor=255,
        image_shape=_SHAPE,
        metadata=RowMetadata(is_test=np.repeat([False, True], [len(training), len(test)])),
    )
