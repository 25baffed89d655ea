"""Open a photograph upright, in 8 bits, and no larger than it is needed."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_SAMPLED_IMAGES = 20
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101  # A TIFF's tag, and two of its flags.
Window = tuple[float, float]
"""The level that becomes 0, and the level that would become 256."""
FULL_RANGE: Window = (0, 2**16)
_SENSOR_BITS = (8, 10, 12, 16)
_NARROW = 1 / 4
"""Images that fill less of their sensor's range than this are stretched."""
_SAMPLED_SIDE = 512


@dataclass(frozen=True)
class ImageFiles:
    paths: tuple[Path, ...]
    pages: tuple[int, ...]
    """Each image's page in its file, from 0. A file is listed once for each of its pages."""
    windows: dict[str, Window] = field(default_factory=dict)
    """For images of more than 8 bits, by their kind: "grey", "colour" or "float"."""

    @classmethod
    def of(cls, paths: Iterable[Path]) -> Self:
        """Every page of some files."""
        images = [(path, page) for path in paths for page in pages_of(path)]
        return cls(tuple(path for path, _ in images), tuple(page for _, page in images))

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def names(self) -> list[str]:
        return [printable_path(path) for path in self.paths]

    @cached_property
    def has_pages(self) -> bool:
        return any(self.pages)

    def caption(self, index: int) -> str:
        return self.names[index] + f", page {self.pages[index] + 1}" * self.has_pages

    def select(self, indices: Any) -> Self:
        paths, pages = (tuple(each[at] for at in indices) for each in (self.paths, self.pages))
        return replace(self, paths=paths, pages=pages)

    def with_own_levels(self) -> Self:
        """Choose the windows from a sample of these images."""
        # A fixed step through files of several pages could meet the same page every time.
        shuffled = np.random.default_rng(0).permutation(len(self)).tolist()
        order = shuffled if self.has_pages else range(len(self))
        bands = defaultdict(list)
        for index in order[:: 1 + len(self) // _SAMPLED_IMAGES]:
            with _opening(self.paths[index], self.pages[index]) as image:
                kind = _high_depth_kind(image)
            if kind:
                bands[kind].append(Band.of(self._high_depth_pixels(index)[0]))
        windows = {kind: window_for(bands[kind], are_integers=kind != "float") for kind in bands}
        return replace(self, windows=windows)

    def open(self, index: int, side: int) -> Any:
        """Return 8-bit grey or colour, upright, and not much over ``side`` pixels each way."""
        from PIL import Image, ImageOps

        windows = {"grey": FULL_RANGE} | self.windows  # Pillow would clip a grey, not scale it.
        with _opening(self.paths[index], self.pages[index]) as image:
            kind = _high_depth_kind(image)
            if kind not in windows:
                if kind == "float":
                    raise ValueError("its pixels are floating-point, unlike the other images'")
                image.draft(None, (2 * side, 2 * side))  # A JPEG is then decoded at a fraction.
                upright = ImageOps.exif_transpose(image)
        if kind in windows:
            pixels, alpha = self._high_depth_pixels(index)
            upright = Image.fromarray(to_bytes(pixels, windows[kind]))
            if alpha is not None:
                upright.putalpha(Image.fromarray(alpha))
        return grey_or_rgb(upright).reduce(max(1, min(upright.size) // (3 * side)))

    def _high_depth_pixels(self, index: int) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
        """Return an upright image at its full depth, and its alpha channel if it has one."""
        from PIL import ImageOps

        def decoded(rawmode: str | None = None) -> NDArray[Any]:
            with _opening(self.paths[index], self.pages[index]) as image:
                if rawmode:
                    image.tile = [_with_rawmode(tile, rawmode) for tile in image.tile]
                return np.asarray(ImageOps.exif_transpose(image))

        with _opening(self.paths[index], self.pages[index]) as image:
            rawmode = _colour_rawmode(image)
        if not rawmode:
            return decoded(), None
        # Pillow keeps only the high byte of 16-bit colour. Told the opposite byte order, it keeps
        # the low one. Grey with alpha has no opposite, but its four bytes can be read as RGBA.
        high = decoded(rawmode)
        if rawmode == "LA;16B":
            low = decoded("RGBA")[..., 1:2]
        else:
            order = rawmode[-1].replace("N", sys.byteorder[0].upper())  # N is for native.
            low = decoded(rawmode[:-1] + {"B": "L", "L": "B"}[order])[..., :3]
        alpha = high[..., 3] if high.shape[2] == 4 else None
        return high[..., :3].astype(np.uint16) << 8 | low, alpha


def pages_of(path: Path) -> list[int]:
    """The pages of a TIFF, or the frames of an animation, that are images in their own right."""
    with _opening(path) as image:
        # A phone's JPEG may carry a preview or a depth map, and Photoshop's frames are layers.
        count = 1 if image.format in ("MPO", "PSD") else getattr(image, "n_frames", 1)
        if image.format != "TIFF":
            return list(range(count))
        pages = []
        for page in range(count):
            image.seek(page)
            if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                pages.append(page)
        return pages or [0]


def printable_path(path: Path | str) -> str:
    return str(path).encode(errors="replace").decode()


def grey_or_rgb(image: Any) -> Any:
    from PIL import Image

    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:  # On grey, a drawing in either black or white still shows.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert(mode)


def _high_depth_kind(image: Any) -> str:
    """The kind of an image of more than 8 bits, or "" for any other."""
    if image.mode.startswith("I"):
        return "grey"
    if image.mode == "F":
        return "float"
    return "colour" if _colour_rawmode(image) else ""


def _colour_rawmode(image: Any) -> str | None:
    """Pillow's name for the layout of a file's bytes, if they are 16-bit colour."""
    codec, _, _, arguments = image.tile[0] if image.tile else [None] * 4
    if (codec, arguments) == ("ppm", ("RGB", 2**16 - 1)):
        return "RGB;16B"
    rawmode = str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)
    return rawmode if rawmode[:-1] in ("RGB;16", "RGBA;16", "RGBX;16", "LA;16") else None


def _with_rawmode(tile: Any, rawmode: str) -> Any:
    from PIL.ImageFile import _Tile

    codec, box, offset, arguments = tile
    if codec == "ppm":
        return _Tile("raw", box, offset, rawmode)
    is_alone = isinstance(arguments, str)
    return _Tile(codec, box, offset, rawmode if is_alone else (rawmode, *arguments[1:]))


@contextmanager
def _opening(path: Path, page: int = 0) -> Iterator[Any]:
    from PIL import Image

    try:
        # Given a path, Pillow maps an uncompressed grey TIFF into memory and garbles its rotation.
        with path.open("rb") as file, Image.open(file) as image:
            if page:
                image.seek(page)
            yield image
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"{path} cannot be read as an image: its format is unknown") from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders have many errors for a damaged file.
        raise ValueError(f"{path} cannot be read as an image: {error}") from error


class Band(NamedTuple):
    """The levels in one image."""

    low: float
    middle: float
    high: float
    """The lowest, median and highest level, without dead, saturated and stuck pixels."""
    peak: float

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> "Band":
        from scipy.ndimage import median_filter

        step = 1 + max(pixels.shape) // _SAMPLED_SIDE
        pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
        smooth = median_filter(pixels[::step, ::step].astype(np.float64), size=3, axes=(0, 1))
        live = smooth[(smooth != 0) & (smooth != 2**16 - 1)]
        low, middle, high = np.quantile(live if live.size else smooth, [0, 0.5, 1])
        return cls(low, middle, high, pixels.max())


def window_for(bands: Sequence[Band], *, are_integers: bool) -> Window:
    """One window serves all the images, so that a dark one stays darker than the others."""
    lows, middles, highs, peaks = np.array(bands, np.float64).T
    # The median image's range, widened by how much the images' medians vary. Outliers move neither.
    low = np.quantile(middles, 0.1, method="lower") - np.median(middles - lows)
    high = np.quantile(middles, 0.9, method="higher") + np.median(highs - middles)
    span = high - low
    tops = [2**bits for bits in _SENSOR_BITS if np.median(peaks) < 2**bits]
    fits_a_sensor = are_integers and tops and np.median(lows) >= 0
    if fits_a_sensor and (span == 0 or span >= _NARROW * tops[0]):
        return 0, tops[0]
    margin = span / 2 or 1  # It leaves room for defects that are brighter or darker than the band.
    return float(low - margin), float(high + margin)


def to_bytes(pixels: NDArray[Any], window: Window) -> NDArray[np.uint8]:
    low, high = window
    scaled = (pixels.astype(np.float32) - np.float32(low)) * np.float32(256 / (high - low))
    return np.nan_to_num(scaled).clip(0, 255).astype(np.uint8)
