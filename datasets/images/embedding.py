"""The steps ``embed`` and ``patches``. They turn images into a network's features."""

import hashlib
import io
import sqlite3
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.progress import progress_bar
from occbench.common.wording import check_name
from occbench.datasets.dataset import Step
from occbench.datasets.files import cache_folder
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.images.network import Network

DEFAULT_MODEL = "facebook/dinov2-small"
PIXELS = "none"
"""In place of a model, this asks for no network."""
STEPS = ("embed", "patches")
FEATURES_VERSION = 2
"""Raise this when an image's features change, so that those in caches are not used again."""
BATCH_PIXELS = 8 * 224**2
Images = ImageFiles | NDArray[Any]
"""Files, or a stack of images in [0, 1] with any channels first."""

# These errors are about the disk or another process. Any other means that the file is damaged.
_UNAVAILABLE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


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
        """Fill in the revision and hash, so that a run or a model can refuse other weights."""
        network = self._network
        return replace(self, model=network.name, revision=network.revision, sha256=network.sha256)

    def features(self, images: Images, device: str = "cpu") -> NDArray[np.float32]:
        """Return an array of shape (images, width), or (images, down, across, width)."""
        each = self.each(images, device)
        first = next(each)
        found = np.empty((len(images), *first.shape), np.float32)
        for index, feature in enumerate(chain([first], each)):
            found[index] = feature
        return found

    def each(self, images: Images, device: str = "cpu") -> Iterator[NDArray[np.float32]]:
        """Yield each image's features in turn, from the cache where it has them."""
        digests, kind = _digests(images), "patches" if self.patches else "pooled"
        keys = [f"{digest} {kind}" for digest in digests]
        name = f"{self._network.sha256[:24]}-{self.size}-v{FEATURES_VERSION}.sqlite"
        batch_size = max(1, BATCH_PIXELS // self.size**2)
        with closing(FeatureCache(cache_folder() / "embeddings" / name)) as cache:
            is_slow = sum(key not in cache for key in set(keys)) > batch_size
            bar: Any = progress_bar("Embedding images", len(keys)) if is_slow else nullcontext()
            with bar as advance:
                for start in range(0, len(keys), batch_size):
                    batch = range(len(keys))[start : start + batch_size]
                    found = {keys[at]: cache.get(keys[at]) for at in batch}
                    if missing := {digests[at]: at for at in batch if found[keys[at]] is None}:
                        computed = self._computed(images, missing, device)
                        cache.update(computed)
                        found |= computed
                    if advance:
                        advance(len(batch))
                    yield from (np.asarray(found[keys[at]], np.float32) for at in batch)

    def _computed(
        self, images: Images, indices: dict[str, int], device: str
    ) -> dict[str, NDArray[np.float16]]:
        """Embed the images at some indices, given by digest, and return features by cache key."""
        pixels = np.stack([self._pixels(images, index) for index in indices.values()])
        pooled, patches = self._network.features(pixels, device)
        kinds = {"pooled": pooled}
        # A stack of small images may be 70,000 long, and its patches are seldom wanted.
        if self.patches or isinstance(images, ImageFiles):
            kinds["patches"] = patches
        # Half precision halves the cache. Rounding here makes the first use equal to later ones.
        return {
            f"{digest} {kind}": feature.astype(np.float16)
            for kind, features in kinds.items()
            for digest, feature in zip(indices, features, strict=True)
        }

    def _pixels(self, images: Images, index: int) -> NDArray[np.uint8]:
        from PIL import Image

        if isinstance(images, ImageFiles):
            image = images.open(index, self.size)
        else:
            levels = np.rint(images[index] * 255).astype(np.uint8)
            channels_last = np.moveaxis(levels, 0, -1).squeeze() if levels.ndim > 2 else levels
            image = Image.fromarray(channels_last)
        square = image.resize((self.size, self.size), Image.Resampling.BICUBIC)
        return np.asarray(square.convert("RGB"))

    @cached_property
    def _network(self) -> Network:
        return Network.find(self.model, self.revision, self.sha256)


def split_embedding(
    steps: Sequence[Step], *, takes_patches: bool
) -> tuple[Embedding | None, tuple[Step, ...]]:
    """Separate the embedding, which is computed once, from the steps that each fit learns."""
    embedding = Embedding.of(steps)
    if takes_patches:  # The other steps are for whole rows, and would scramble a grid.
        return replace(embedding or Embedding(), patches=True), ()
    return embedding, tuple(steps[embedding is not None :])


def _digests(images: Images) -> list[str]:
    """Identify each image by its content, so that a renamed file is not embedded again."""
    if not isinstance(images, ImageFiles):
        if images.min() < 0 or images.max() > 1:
            raise ValueError("images to embed must have bytes for pixels, or values from 0 to 1")
        shape = str(images.shape[1:]).encode()
        return [hashlib.sha256(shape + image.tobytes()).hexdigest() for image in images]

    @lru_cache(maxsize=1)  # The pages of a file come together.
    def digest(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    windows = sorted((kind, *map(float, window)) for kind, window in images.windows.items())
    pages = zip(images.paths, images.pages, strict=True)
    return [f"{digest(path)} {page} {windows}" for path, page in pages]


class FeatureCache:
    """Arrays by key, in an SQLite file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None
        self._can_read = self._can_write = True

    def __contains__(self, key: str) -> bool:
        return self._select("1", key) is not None

    def get(self, key: str) -> NDArray[Any] | None:
        try:
            return np.load(io.BytesIO(zlib.decompress(self._select("array", key))))
        except (TypeError, zlib.error):  # It is missing, or it fails its checksum.
            return None

    def update(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        if self._can_write:
            rows = [(key, _packed(array)) for key, array in arrays.items()]
            with self._recovering(is_writing=True), self._connected() as database:
                database.executemany("REPLACE INTO features VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _select(self, column: str, key: str) -> Any:
        query, rows = f"SELECT {column} FROM features WHERE key = ?", []
        if self._can_read:
            with self._recovering(is_writing=False):
                rows = self._connected().execute(query, [key]).fetchall()
        return rows[0][0] if rows else None

    def _connected(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=60)
            self._database.execute("CREATE TABLE IF NOT EXISTS features (key PRIMARY KEY, array)")
        return self._database

    @contextmanager
    def _recovering(self, *, is_writing: bool) -> Iterator[None]:
        """Delete a damaged file, so that it is filled again. Do without one that is unavailable."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            self.close()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # The low byte is the general kind.
            if not isinstance(error, OSError) and code not in _UNAVAILABLE:
                with suppress(OSError):
                    self._path.unlink()
                    return
            if self._can_write:
                warnings.warn(
                    f"Features cannot be cached in {self._path.parent} ({error}). "
                    "Make room there, or set OCCBENCH_CACHE to another folder.",
                    stacklevel=1,
                )
            self._can_write, self._can_read = False, is_writing  # A full disk can still be read.


def _packed(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return zlib.compress(buffer.getvalue(), level=0)  # For its checksum: SQLite keeps none.
