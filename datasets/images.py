"""Bring images to one size, as rows of pixels in [0, 1]."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from occbench.datasets import limits
from occbench.datasets.dataset import Dataset

MAX_SIDE = 64
SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def load_folder(folder: Path) -> Dataset:
    """Read every image below ``folder``; its class is the name of the subfolder that it is in."""
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [
        path for path in found if not any(part.startswith((".", "__")) for part in path.parts)
    ]
    paths = [path for path in visible if path.suffix.lower() in SUFFIXES and len(path.parts) > 1]
    if not paths:
        raise ValueError(
            f"{folder} has no images in subfolders; put each class in a folder of its own, "
            f"such as {folder / 'good' / '1.png'}"
        )
    notes = []
    if skipped := sorted(set(visible) - set(paths)):
        notes.append(
            f"Skipped {len(skipped):,} file(s) that are not images in a class's folder, "
            f"such as {skipped[0]}."
        )
    labelled = ((_opened(folder / path), path.parts[0]) for path in paths)
    return from_images(str(folder), labelled, notes)


def from_images(
    name: str, labelled: Iterable[tuple[Any, Any]], notes: Iterable[str] = ()
) -> Dataset:
    """Make a data set of Pillow images and their classes."""
    images, labels, originals, pixels = [], [], [], 0
    for image, label in labelled:
        originals.append(image.size)
        images.append(small := _shrunk(image))
        labels.append(label)
        pixels += small.width * small.height * len(small.mode)
        limits.check(name, pixels, limits.VALUES, "pixel values")
    size = Counter(image.size for image in images).most_common(1)[0][0]
    mode = "RGB" if any(image.mode == "RGB" for image in images) else "L"
    limits.check(name, len(images) * size[0] * size[1] * len(mode), limits.VALUES, "pixel values")
    X = np.stack([np.asarray(image.resize(size).convert(mode)) for image in images])
    if resized := sum(original != size for original in originals):
        notes = [*notes, f"Resized {resized:,} image(s) to that size."]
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


def _opened(path: Path) -> Any:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            image.load()
            return ImageOps.exif_transpose(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as an image: {error}") from error


def _shrunk(image: Any) -> Any:
    """Return 8-bit grey or colour, at most ``MAX_SIDE`` pixels each way."""
    from PIL import Image

    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("images with floating-point pixels have no fixed range; use an .npz file")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:  # On grey, a drawing in either black or white still shows.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    image = image.convert(mode)
    shrink = min(1, MAX_SIDE / max(image.size))
    return image.resize([max(1, round(side * shrink)) for side in image.size])
