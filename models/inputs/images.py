"""Photographs: a detector sees the features that a pretrained network gives each."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from occbench.common.arrays import Array, tiles
from occbench.datasets.dataset import Dataset, Dependence, Excerpt, RowMetadata, Step
from occbench.datasets.images.decoding import ImageFiles, Window
from occbench.datasets.images.embedding import PIXELS, Embedding, split_embedding
from occbench.datasets.images.folders import ImageFolder, are_images
from occbench.datasets.schema import Schema
from occbench.datasets.tables.table import Block, Table
from occbench.detectors import PatchKNN, registry
from occbench.detectors._numerics.rows import row_hashes
from occbench.models import attribution, writers
from occbench.models.inputs import heat_maps
from occbench.models.inputs.base import Batch, Input, Learned, Verdicts, joined
from occbench.models.settings import Settings
from occbench.training.trained import Trained

BATCH_IMAGES = 32
FEW_IMAGES = 300  # A fifth of fewer would be too small a sample to set a false-alarm rate by.
# Training holds all of its images' patches in memory, though the bank keeps few of them. So it
# samples only enough images for this many times the bank's size, or the fewest if that is more.
OVERSAMPLING, FEWEST_SAMPLED = 12, 400
_NO_HEAT_MAP = "this detector sees an image as a whole, so it has no heat map; use patch-knn"


@dataclass(frozen=True)
class ImageSchema:
    noun: ClassVar[str] = "photographs"
    order: ClassVar[tuple[str, ...]] = ()
    step: dict[str, Any]
    """The network's name, revision and hash, as a suite would give them."""
    windows: dict[str, Window]
    """The levels that are black and white in images of more than 8 bits."""
    n_features: int

    @property
    def names(self) -> list[str]:
        return [f"feature {number}" for number in range(self.n_features)]

    @property
    def typical(self) -> Array:
        return np.zeros((1, self.n_features), np.float32)


@dataclass(frozen=True)
class _CachedRows:
    """Features that are too many for memory. They stay in the cache until they are indexed."""

    embedding: Embedding
    files: ImageFiles
    device: str

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, places: Array) -> Array:
        features = self.embedding.features(self.files.select(places), self.device)
        return features.reshape(len(places), -1)


def _dependence(n_images: float) -> Dependence:
    """With few images the threshold is cross-fitted, so that all of them can also train."""
    return "grouped" if n_images < FEW_IMAGES else "random"


class ImageInput(Input):
    noun, unit, group = ImageSchema.noun, "image", "image"
    default_detector, kept = "patch-knn", "features of its training images"
    accepts = staticmethod(are_images)

    def __init__(self, source: Any, expected: Collection[str] = ()) -> None:
        self._source, self._folder = source, ImageFolder.of(source)
        self.name, self.n_rows = self._folder.name, len(self._folder.files)
        self._files, self._embedding = self._folder.files, Embedding()

    @staticmethod
    def default_steps() -> list[Step]:
        return [Embedding().step]

    def as_compared(self, recorded: Settings, given: Mapping[str, Any], folder: Path) -> Settings:
        if Embedding.of(recorded.prepare) is None:
            raise ValueError(
                f"{recorded.detector} ran on pixels or a table in {folder}, and a model of "
                "photographs needs a network's features; compare them with one"
            )
        return replace(recorded, schema=Schema())

    def check(self, settings: Settings, out: Path | None = None, explain: bool = False) -> None:
        if settings.schema != Schema():
            raise ValueError(
                "--label, --ignore, --keep, --time, --group, --split and --schema are for tables; "
                "a photograph's class is its subfolder"
            )
        if settings.embed == PIXELS:
            raise ValueError("a model of photographs needs a network; only compare can use pixels")
        if explain and not hasattr(registry.detector_class(settings.detector), "patch_distances"):
            raise ValueError(_NO_HEAT_MAP)
        if explain and out:
            heat_maps.folder_for(out)

    def completed(self, settings: Settings) -> Settings:
        takes_patches = "patch_shape" in registry.parameter_names(settings.detector)
        found, steps = split_embedding(
            settings.prepare or self.default_steps(), takes_patches=takes_patches
        )
        assert found is not None
        if settings.embed:
            found = Embedding(settings.embed, found.size, patches=found.patches)
        self._embedding, settings = found, replace(settings, prepare=steps)
        if not found.patches:
            return settings
        first = self._files.select([0]).with_own_levels()
        shape = found.features(first, settings.device).shape[1:]
        bank_size = getattr(settings.new_detector(), "bank_size", PatchKNN().bank_size)
        limit = max(FEWEST_SAMPLED, OVERSAMPLING * bank_size // math.prod(shape[:2]))
        limit = min(limit, settings.max_train_rows or limit)
        return replace(settings, patch_shape=shape, max_train_rows=limit)

    def read(self, settings: Settings, test: Any = None, *, to_scan: bool = False) -> Dataset:
        folder = self._folder
        if test is not None:
            folder = ImageFolder.of(self._source, test, settings.classes)
        return Dataset(
            np.empty((len(folder.files), 0)),
            folder.labelled(settings.normal),
            metadata=RowMetadata(is_test=folder.is_test),
            dependence=_dependence(settings.max_train_rows or math.inf),
            reading="\n".join([f"{self.name}: {self.n_rows:,} images", *folder.notes]),
            photos=folder.files,
        )

    def encoded(self, dataset: Dataset, settings: Settings) -> tuple[Dataset, ImageSchema]:
        assert dataset.photos is not None
        files = self._files = dataset.photos.with_own_levels()
        X: Any = _CachedRows(self._embedding, files, settings.device)
        each = self._embedding.each(files, settings.device)
        if len(files) <= 2 * (settings.max_train_rows or len(files)):
            X = X[np.arange(len(files))]
            each = iter(X)
        hashes = np.concatenate([row_hashes(features.reshape(1, -1)) for features in each])
        network = self._embedding.pinned()
        revision = f" at revision {network.revision[:12]}" if network.revision else ""
        return replace(
            dataset,
            X=X,
            # Copies of an image form a group, so that none is held out while another trains.
            metadata=RowMetadata(group=np.unique(hashes, return_inverse=True)[1]),
            split="grouped",
            dependence=_dependence(len(files)),
            reading=f"{dataset.reading}\nTheir features are those of {network.model}{revision}.",
        ), ImageSchema(network.step, files.windows, X[np.arange(1)].shape[1])

    def whole(self, dataset: Dataset) -> tuple[Batch, Array]:
        return Batch(self._block(slice(None)), dataset.X), np.arange(self.n_rows)

    def batches(self, schema: ImageSchema, settings: Settings, size: int) -> Iterator[Batch]:
        embedding, folder = Embedding.of([schema.step]), self._folder
        if embedding is None or embedding.sha256 is None:
            raise ValueError("the model does not name its network, so it is damaged")
        embedding = replace(embedding, model=settings.embed or embedding.model)
        self._files = replace(folder.files, windows=schema.windows)
        features = embedding.each(self._files, settings.device)
        labels = np.where(folder.is_test | ~folder.is_test.any(), folder.labels, "")
        for part in tiles(self.n_rows, min(size, BATCH_IMAGES)):
            block = self._block(part)
            X = np.stack([each.ravel() for each in islice(features, len(block.lines))])
            if X.shape[1] != schema.n_features:
                raise ValueError(
                    f"the model was fitted by a release that misread {embedding.model}'s patches; "
                    "fit it again"
                )
            yield Batch(block, X, labels[part])

    def explained(
        self, schema: Learned, trained: Trained, rows: Excerpt, is_alarm: Array, threshold: float
    ) -> Verdicts:
        """An alarm's heat is 0 at a typical good image's worst patch, and 1 at the threshold."""
        if not (patch_distances := attribution.method(trained, "patch_distances")):
            raise ValueError(_NO_HEAT_MAP)
        # A score is the distance of an image's worst patches, so the two have one scale.
        usual = min(-trained.detector.calibration_.mean, -0.9 * threshold)
        grids = np.full(len(rows), None)
        for at in np.flatnonzero(is_alarm):
            distances = patch_distances(rows[[at]].alone().X)[0]
            grids[at] = (distances - usual) / ((-threshold - usual) or 1)
        return {"heat_map": grids}

    def notes(self) -> list[str]:
        return self._folder.notes

    def write(
        self, scored: Iterator[tuple[Block, Verdicts]], out: Path | None, threshold: float
    ) -> None:
        first = next(scored)
        if out is None and "heat_map" in first[1]:
            raise ValueError("heat maps go beside the scores, so --explain needs --out")
        verdicts = joined([each for _, each in (first, *scored)])
        if out and "heat_map" in verdicts:
            grids, scores = verdicts["heat_map"], verdicts["anomaly_score"]
            verdicts["heat_map"] = heat_maps.write(out, self._files, grids, scores, -threshold)
        listing = Table(self.name, list(self._identifiers), iter(()))
        writers.write(iter([(self._block(slice(None)), verdicts)]), out, listing, lambda: ".")

    def frame(self, verdicts: Verdicts) -> pd.DataFrame:
        return pd.DataFrame(self._identifiers | verdicts)

    @cached_property
    def _identifiers(self) -> dict[str, Any]:
        """The columns that say which image a row is."""
        files = self._folder.files
        pages = {"page": np.array(files.pages) + 1} if files.has_pages else {}
        return {"file": files.names, **pages}

    def _block(self, part: slice) -> Block:
        columns = [pa.array(column[part]) for column in self._identifiers.values()]
        captions = map(self._folder.files.caption, range(self.n_rows)[part])
        return Block(columns, np.array(list(captions)))
