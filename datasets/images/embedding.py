"""The steps ``embed`` and ``patches``. Each image goes through the network once, ever."""

import hashlib
import io
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.names import check_name
from occbench.common.progress import progress_bar
from occbench.datasets.dataset import Step
from occbench.datasets.files import cache_folder
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.images.network import PATCH_DEPTH, Network

DEFAULT_MODEL = "facebook/dinov2-small"
STEPS = ("embed", "patches")
BATCH_PIXELS = 8 * 224**2
Images = ImageFiles | NDArray[Any]
"""Files, or a stack of images in [0, 1] with any channels first."""


@dataclass(frozen=True)
class Embedding:
    """One vector for each image or, with ``patches``, a grid of them."""

    model: str = DEFAULT_MODEL
    size: int = 224
    """The side of the square to which the whole image is scaled. Nothing is cropped."""
    revision: str | None = None
    sha256: str | None = None
    patches: bool = False

    @classmethod
    def of(cls, steps: Sequence[Step] | None) -> Self | None:
        """Return the embedding with which some steps start, if they do."""
        if not steps or not isinstance(steps[0], dict) or steps[0].keys().isdisjoint(STEPS):
            return None
        if len(steps[0]) > 1:
            raise ValueError(
                "a network's settings go inside its step: {embed: {model: M, size: 224}}"
            )
        ((name, value),) = steps[0].items()
        settings = value if isinstance(value, dict) else {"model": value or DEFAULT_MODEL}
        for key, setting in settings.items():
            check_name(f"setting of {name} called", key, ["model", "size", "revision", "sha256"])
            if key == "size" and not (type(setting) is int and 32 <= setting <= 1024):
                raise ValueError(f"size must be from 32 to 1,024 pixels, not {setting!r}")
            if key != "size" and not isinstance(setting, str):
                raise ValueError(f"the {key} of {name} must be text, not {setting!r}")
        return cls(**settings, patches=name == "patches")

    @property
    def step(self) -> dict[str, Any]:
        settings = {key: getattr(self, key) for key in ("model", "size", "revision", "sha256")}
        return {STEPS[self.patches]: {key: value for key, value in settings.items() if value}}

    def pinned(self) -> "Embedding":
        """Name the very files, so that a record or a model can insist on them."""
        network = self._network
        return replace(self, model=network.name, revision=network.revision, sha256=network.sha256)

    def features(self, images: Images, device: str = "cpu") -> NDArray[np.float32]:
        """Return an array of shape (images, width), or (images, down, across, width)."""
        each = self.each(images, device)
        first = next(each)
        found = np.empty((len(images), *first.shape), np.float32)
        found[0] = first
        for place, feature in enumerate(each, 1):
            found[place] = feature
        return found

    def each(self, images: Images, device: str = "cpu") -> Iterator[NDArray[np.float32]]:
        keys = _keys(images)
        settings = f"{self._network.sha256[:24]}-{self.size}-{PATCH_DEPTH}"
        column = "patches" if self.patches else "pooled"
        with closing(_Cache(cache_folder() / "embeddings" / f"{settings}.sqlite")) as cache:
            places = {key: at for at, key in enumerate(keys) if not cache.has(key, column)}
            self._embed(images, list(places.items()), cache, device)
            yield from (cache.load(key, column) for key in keys)

    def _embed(
        self, images: Images, wanted: list[tuple[str, int]], cache: "_Cache", device: str
    ) -> None:
        # A stack of small images may be 70,000 long, and its patches are seldom wanted.
        keeps_patches = self.patches or isinstance(images, ImageFiles)
        count = max(1, BATCH_PIXELS // self.size**2)
        bar: Any = (
            progress_bar("Embedding images", len(wanted)) if wanted[count:] else nullcontext()
        )
        with bar as advance:
            for start in range(0, len(wanted), count):
                batch = wanted[start : start + count]
                pixels = np.stack([self._pixels(images, place) for _, place in batch])
                pooled, patches = self._network.features(pixels, device)
                for at, (key, _) in enumerate(batch):
                    cache.save(key, pooled[at], patches[at] if keeps_patches else None)
                    if advance:
                        advance()
                cache.commit()

    def _pixels(self, images: Images, place: int) -> NDArray[np.uint8]:
        from PIL import Image

        if isinstance(images, ImageFiles):
            image = images.open(place, self.size)
        else:
            levels = np.rint(images[place] * 255).astype(np.uint8)
            image = Image.fromarray(
                np.moveaxis(levels, 0, -1).squeeze() if levels.ndim > 2 else levels
            )
        square = image.resize((self.size, self.size), Image.Resampling.BICUBIC)
        return np.asarray(square.convert("RGB"))

    @cached_property
    def _network(self) -> Network:
        return Network.find(self.model, self.revision, self.sha256)


def parted(
    steps: Sequence[Step], *, takes_patches: bool
) -> tuple[Embedding | None, tuple[Step, ...]]:
    """Part the network, which sees each image once, from the steps that each fit learns."""
    embedding = Embedding.of(steps)
    if takes_patches:  # The other steps are for whole rows, and would scramble a grid.
        return replace(embedding or Embedding(), patches=True), ()
    return embedding, tuple(steps[embedding is not None :])


def _keys(images: Images) -> list[str]:
    if not isinstance(images, ImageFiles):
        if images.min() < 0 or images.max() > 1:
            raise ValueError("images to embed must have bytes for pixels, or values from 0 to 1")
        shape = str(images.shape[1:]).encode()
        return [hashlib.sha256(shape + image.tobytes()).hexdigest() for image in images]

    def key(path: Path) -> str:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {images.white}"

    return list(map(key, images.paths))


class _Cache:
    """Features by the image's content. Half precision halves it, and every use gets the same."""

    def __init__(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = self._opened(str(path))
        except (OSError, sqlite3.OperationalError):  # With nowhere to keep it, it lasts one use.
            self._database = self._opened("")
        except sqlite3.DatabaseError as error:
            raise ValueError(f"the cache {path} is damaged ({error}); delete it") from error
        self.commit: Callable[[], None] = self._database.commit
        self.close: Callable[[], None] = self._database.close

    def has(self, key: str, column: str) -> bool:
        query = f"SELECT 1 FROM features WHERE key = ? AND {column} IS NOT NULL"
        return self._database.execute(query, [key]).fetchone() is not None

    def save(self, key: str, pooled: NDArray[Any], patches: NDArray[Any] | None) -> None:
        def packed(array: NDArray[Any]) -> bytes:
            np.save(buffer := io.BytesIO(), array.astype(np.float16))
            return buffer.getvalue()

        self._database.execute(
            "INSERT INTO features VALUES (?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET patches = coalesce(patches, excluded.patches)",
            [key, packed(pooled), None if patches is None else packed(patches)],
        )

    def load(self, key: str, column: str) -> NDArray[np.float32]:
        query = f"SELECT {column} FROM features WHERE key = ?"
        (packed,) = self._database.execute(query, [key]).fetchone()
        return np.load(io.BytesIO(packed)).astype(np.float32)

    @staticmethod
    def _opened(path: str) -> sqlite3.Connection:
        database = sqlite3.connect(path, timeout=60)
        database.execute("CREATE TABLE IF NOT EXISTS features (key PRIMARY KEY, pooled, patches)")
        return database
