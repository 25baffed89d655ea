"""The four IDX files in which MNIST and Fashion-MNIST both come."""

import math
from collections.abc import Iterator

import numpy as np

from occbench.datasets.dataset import Dataset, RowMetadata
from occbench.datasets.files import DataFile

_IMAGE_HEADER, _LABEL_HEADER, _SHAPE = 16, 8, (28, 28)


def load_idx(folder: str, mirrors: tuple[str, ...], checksums: dict[str, str]) -> Dataset:
    """Join the training and test files, with pixels in [0, 1]."""

    def parts(kind: str, header: int) -> Iterator[np.ndarray]:
        for name in (f"train-{kind}-ubyte.gz", f"t10k-{kind}-ubyte.gz"):
            urls = tuple(mirror + name for mirror in mirrors)
            content = DataFile(f"{folder}/{name}", checksums[name], urls).read()
            yield np.frombuffer(content, dtype=np.uint8, offset=header)

    images = np.concatenate([*parts("images-idx3", _IMAGE_HEADER)])
    training, test = parts("labels-idx1", _LABEL_HEADER)
    return Dataset(
        images.reshape(-1, math.prod(_SHAPE)),
        np.concatenate([training, test]),
        divisor=255,
        image_shape=_SHAPE,
        metadata=RowMetadata(is_test=np.repeat([False, True], [len(training), len(test)])),
    )
