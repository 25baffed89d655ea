"""All that a model knows of photographs: how to read them, and which network to show them to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.models.photos.album import Album
from occbench.benchmarks.training.train import Trained
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.images.embedding import Embedding
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import Array

BLOCK_IMAGES = 32


@dataclass(frozen=True)
class ImageSchema:
    step: dict[str, Any]
    """The network's name, revision and hash, as a suite would give them."""
    white: int
    n_features: int

    @property
    def typical(self) -> Array:
        return np.zeros((1, self.n_features), np.float32)

    def photos(self, paths: list[Path]) -> ImageFiles:
        return ImageFiles(tuple(paths), self.white)

    def rows(
        self, photos: ImageFiles, device: str = "cpu", network: str | None = None
    ) -> Iterator[Array]:
        """Yield the detector's rows in blocks. ``network`` is another place for the same files."""
        check_device(device)
        embedding = Embedding.of([self.step])
        if embedding is None or embedding.sha256 is None:
            raise ValueError("the model does not name its network, so it is damaged")
        features = replace(embedding, model=network or embedding.model).each(photos, device)
        while block := list(islice(features, BLOCK_IMAGES)):
            yield np.stack(block).reshape(len(block), -1)

    def scores(self, trained: Trained, source: Any, device: str = "cpu") -> Array:
        photos = self.photos(Album.of(source).paths)
        return np.concatenate([trained.score_samples(X) for X in self.rows(photos, device)])
