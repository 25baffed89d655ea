"""Get the verified content of a data file: from the user's folder, the cache, or a mirror."""

import csv
import gzip
import hashlib
import io
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from occbench.common.writing import write_atomically

GITHUB = "https://raw.githubusercontent.com/"


class DataUnavailableError(ValueError):
    """A data set is unavailable. The message says what to put where, or when to try again."""


def cache_folder() -> Path:
    return Path(os.environ.get("OCCBENCH_CACHE") or platformdirs.user_cache_dir("occbench"))


def checksums_in(manifest: str) -> dict[str, str]:
    """Each file's SHA-256 by its path, from one of the lists in builtin/."""
    lines = (Path(__file__).parent / "builtin" / manifest).read_text("utf-8").splitlines()
    return {entry["file"]: entry["sha256"] for entry in csv.DictReader(lines)}


@dataclass(frozen=True)
class DataFile:
    path: str
    """Below ``OCCBENCH_DATA``, the cache and ``OCCBENCH_MIRROR``."""
    sha256: str
    """Of the content after gunzip, because the same content circulates in several wrappers."""
    urls: tuple[str, ...]

    def open(self) -> io.BytesIO:
        return io.BytesIO(self.read())

    def read(self) -> bytes:
        """Return the content, gunzipped and verified."""
        folder, cached = os.environ.get("OCCBENCH_DATA"), cache_folder() / self.path
        own = Path(folder, self.path) if folder else None
        if own and own.exists():
            if (content := self._verified(own.read_bytes())) is None:
                raise DataUnavailableError(
                    f"{own} is damaged or is another file (the SHA-256 of its content should be "
                    f"{self.sha256}); replace it with {self.urls[0]}"
                )
            return content
        if cached.exists() and (content := self._verified(cached.read_bytes())) is not None:
            return content
        return self._download(cached, own or cached)

    def _download(self, cached: Path, wanted_at: Path) -> bytes:
        import requests

        from occbench.datasets.downloads import RateLimitError, download, without_password

        mirror = os.environ.get("OCCBENCH_MIRROR")
        urls = (f"{mirror.rstrip('/')}/{self.path}",) if mirror else self.urls
        advice = f"get {self.urls[0]} and save it as {wanted_at}"
        if os.environ.get("OCCBENCH_OFFLINE"):
            raise DataUnavailableError(f"OCCBENCH_OFFLINE is set; {advice}")
        problems, limits = [], []
        for url in urls:
            try:
                received = download(url, self.path)
            except RateLimitError as limit:
                limits.append(limit)
                continue
            except requests.RequestException as error:
                status = "" if error.response is None else f" {error.response.status_code}"
                failure = type(error).__name__ + status
                problems.append(f"{without_password(url)} failed with {failure}")
                continue
            # A .gz file sent as "Content-Encoding: gzip" arrives unpacked.
            if self.path.endswith(".gz") and hashlib.sha256(received).hexdigest() == self.sha256:
                received = gzip.compress(received, compresslevel=1)
            if (content := self._verified(received)) is not None:
                write_atomically(cached, received)
                return content
            problems.append(f"{without_password(url)} had the wrong content")
        if limits:
            raise DataUnavailableError(str(min(limits, key=lambda limit: limit.until)))
        raise DataUnavailableError("; ".join([*problems, advice]))

    def _verified(self, stored: bytes) -> bytes | None:
        try:
            content = gzip.decompress(stored) if self.path.endswith(".gz") else stored
        except (OSError, EOFError, zlib.error):
            return None
        return content if hashlib.sha256(content).hexdigest() == self.sha256 else None
