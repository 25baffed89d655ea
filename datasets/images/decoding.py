"""Open a photograph as it is meant to be seen, and no larger than it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
FULL_WHITE = 65535
_SENSOR_WHITES = (255, 1023, 4095, FULL_WHITE)
_SAMPLE = 20


@dataclass(frozen=True)
class ImageFiles:
    paths: tuple[Path, ...]
    white: int = FULL_WHITE
    """The level of white in a 16-bit grey, of which a camera may fill only 10 or 12 bits."""

    @cached_property
    def names(self) -> list[str]:
        return [printable_path(path) for path in self.paths]

    def with_own_levels(self) -> Self:
        """One level serves them all, so that a dark image stays darker than the others."""
        peaks = []
        for path in self.paths[:: 1 + len(self) // _SAMPLE]:
            with _opening(path) as image:
                peaks += [np.asarray(image).max()] if image.mode.startswith("I") else []
        peak = np.median(peaks) if peaks else FULL_WHITE
        return replace(self, white=next((w for w in _SENSOR_WHITES if peak <= w), FULL_WHITE))

    def __len__(self) -> int:
        return len(self.paths)

    def select(self, places: Any) -> "ImageFiles":
        return ImageFiles(tuple(self.paths[place] for place in places), self.white)

    def open(self, place: int, side: int) -> Any:
        """Return 8-bit grey or colour, upright, and not much over ``side`` pixels each way."""
        from PIL import ImageOps

        with _opening(self.paths[place]) as image:
            image.draft(None, (2 * side, 2 * side))  # A JPEG is then decoded at a fraction of it.
            upright = in_8_bits(ImageOps.exif_transpose(image), self.white)
        return upright.reduce(max(1, min(upright.size) // (3 * side)))


def printable_path(path: Path | str) -> str:
    return str(path).encode(errors="replace").decode()


def in_8_bits(image: Any, white: int = FULL_WHITE) -> Any:
    from PIL import Image

    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them.
        levels = np.asarray(image).clip(0, white) // ((white + 1) // 256)
        image = Image.fromarray(levels.astype(np.uint8))
    elif image.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; use an .npz file")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:  # On grey, a drawing in either black or white still shows.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert(mode)


@contextmanager
def _opening(path: Path) -> Iterator[Any]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as an image: {error}") from error
