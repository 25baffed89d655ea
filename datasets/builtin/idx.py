"""The four IDX files in which MNIST and Fashion-MNIST both come."""

import math

import numpy as np

from occbench.datasets.dataset import Dataset
from occbench.datasets.files import DataFile

_IMAGE_HEADER, _LABEL_HEADER, _SHAPE = 16, 8, (28, 28)


def load_idx(folder: str, mirrors: tuple[str, ...], checksums: dict[str, str]) -> Dataset:
    """Join the training and test files, with pixels in [0, 1]."""

    def joined(kind: str, header: int) -> np.ndarray:
        parts = []
        for name in (f"train-{kind}-ubyte.gz", f"t10k-{kind}-ubyte.gz"):
            urls = tuple(mirror + name for mirror in mirrors)
            content = DataFile(f"{folder}/{name}", checksums[name], urls).read()
            parts.append(np.frombuffer(content, dtype=np.uint8, offset=header))
        return np.concatenate(parts)

    images = joined("images-idx3", _IMAGE_HEADER).reshape(-1, math.prod(_SHAPE))
    return Dataset(images, joined("labels-idx1", _LABEL_HEADER), divisor=255, image_shape=_SHAPE)
