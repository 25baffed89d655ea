"""Keep each image's features on disk. Trouble with the cache costs time, and never a result."""

import io
import sqlite3
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# These errors are about the disk or another process. Any other means that the file is damaged.
_UNAVAILABLE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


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
    np.save(buffer := io.BytesIO(), array)
    return zlib.compress(buffer.getvalue(), level=0)  # For its checksum: SQLite keeps none.
