"""Bring images to one size, as rows of pixels in [0, 1]."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from occbench.datasets import limits
from occbench.datasets.dataset import Classes, Dataset, RowMetadata
from occbench.datasets.images.decoding import ImageFiles, grey_or_rgb
from occbench.datasets.images.folders import ImageFolder

MAX_SIDE = 64


def load_folder(
    source: Any, test: Any = None, normal: Classes | None = None, anomalous: Classes = "rest"
) -> Dataset:
    """Read every image in the folders; its class is the name of the subfolder that it is in."""
    folder = ImageFolder.of(source, test, (normal or "rest", anomalous))
    labels, has_parts, notes = folder.labelled(normal), folder.is_test.any(), list(folder.notes)
    is_placed = (labels != "") & (folder.is_train | folder.is_test | ~has_parts)
    if not is_placed.any():
        raise ValueError(
            f"{folder.name} has no images in subfolders; put each class in a folder of its own, "
            f"such as {Path(folder.name, 'good', '1.png')}"
        )
    if loose := folder.files.select(np.flatnonzero(~is_placed)).names:
        notes.append(f"Skipped {len(loose):,} image(s) in no class's folder, such as {loose[0]}.")
    if has_parts:
        notes.append("Split: official, by the folders for training and testing.")
    photos = folder.files.select(np.flatnonzero(is_placed)).with_own_levels()
    dataset = from_photos(folder.name, photos, labels[is_placed].tolist(), notes)
    metadata = RowMetadata(is_test=folder.is_test[is_placed])
    return replace(dataset, metadata=metadata, split="official") if has_parts else dataset


def from_photos(
    name: str, photos: ImageFiles, labels: Sequence[str], notes: Iterable[str] = ()
) -> Dataset:
    """The rows hold thumbnails. A pretrained network reads the files themselves."""
    labelled = ((photos.open(index, MAX_SIDE), label) for index, label in enumerate(labels))
    return replace(from_images(name, labelled, notes), photos=photos)


def from_images(
    name: str, labelled: Iterable[tuple[Any, Any]], notes: Iterable[str] = ()
) -> Dataset:
    """Make a data set of Pillow images and their classes."""
    images, labels, originals, pixels = [], [], [], 0
    for image, label in labelled:
        originals.append(image.size)
        shrink = min(1, MAX_SIDE / max(image.size))
        small = grey_or_rgb(image).resize([max(1, round(side * shrink)) for side in image.size])
        images.append(small)
        labels.append(label)
        pixels += small.width * small.height * len(small.mode)
        limits.check(name, pixels, limits.VALUES, "pixel values")
    size = Counter(image.size for image in images).most_common(1)[0][0]
    mode = "RGB" if any(image.mode == "RGB" for image in images) else "L"
    limits.check(name, len(images) * size[0] * size[1] * len(mode), limits.VALUES, "pixel values")
    X = np.stack([np.asarray(image.resize(size).convert(mode)) for image in images])
    if resized := sum(original != size for original in originals):
        notes = [*notes, f"Resized {resized:,} image(s) to that size, for work on pixels."]
    return from_array(name, X, np.array(labels), notes)


def from_array(
    name: str, X: NDArray[Any], labels: NDArray[Any], notes: Iterable[str] = ()
) -> Dataset:
    """Make a data set of a stack of images, with any colour channels first or last."""
    if X.ndim > 4 or not X.size or not np.isfinite(X).all():
        raise ValueError(f"{name} must hold a stack of images with finite pixels")
    limits.check(name, X.size, limits.VALUES, "pixel values")
    if X.ndim == 4 and X.shape[3] in (1, 3, 4) and X.shape[1] not in (1, 3):
        X = X.transpose(0, 3, 1, 2)
    counts = zip(*np.unique(labels, return_counts=True), strict=True)
    classes = [f"{label} ({count:,})" for label, count in counts]
    summary = (
        f"{name}: {len(X):,} images of {'×'.join(map(str, X.shape[1:]))} values\n"
        f"  classes: {', '.join(classes[:10])}{', …' if len(classes) > 10 else ''}"
    )
    is_bytes = X.dtype == np.uint8
    return Dataset(
        X.reshape(len(X), -1).astype(np.uint8 if is_bytes else np.float32, copy=False),
        labels,
        divisor=255 if is_bytes else 1,
        image_shape=X.shape[1:],
        reading="\n".join([summary, *notes]),
    )
