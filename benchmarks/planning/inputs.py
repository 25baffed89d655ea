"""What a fit was seen to depend on: files, folders' listings, libraries and other detectors.

A stored trial keeps these, as in ``{"file helper.py": HASH, "library torch": "2.4.0"}``, and
is reused only while every one is as it was.
"""

import hashlib
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from occbench.benchmarks.planning.fingerprint import (
    digest,
    fingerprint,
    library_versions,
    module_fingerprint,
)
from occbench.detectors.plugins import is_installed

Inputs = dict[str, str]
ABSENT = "absent"
UNKNOWN = "unknown"
"""Never the state of anything, so a trial that has it is not reused."""


@dataclass(frozen=True)
class Places:
    """Names files by where a detector finds them, so that a project can be moved or copied."""

    home: Path
    """The plug-in's folder."""
    import_path: tuple[Path, ...]
    working_folder: Path
    mirror: Path | None = None
    """On a cluster, the folder that stands for the root of the driver's disk."""

    def find(self, name: str) -> Path:
        if name.startswith("./"):
            return Path(os.path.normpath(self.working_folder / name))
        paths = [Path(os.path.normpath(f / name)) for f in (*self.import_path, self.home)]
        return next((path for path in paths if path.exists()), paths[-1])

    def name(self, path: Path, was_relative: bool) -> str:
        if was_relative and path.anchor == self.working_folder.anchor:
            return f"./{Path(os.path.relpath(path, self.working_folder)).as_posix()}"
        names = [path.relative_to(f) for f in self.import_path if path.is_relative_to(f)]
        top = self.mirror or Path(self.home.anchor)
        shared = next((f for f in (self.home, *self.home.parents) if path.is_relative_to(f)), top)
        if top in shared.parents:
            names.append(Path(os.path.relpath(path, self.home)))
        fitting = (name for name in names if self.find(name.as_posix()) == path)
        absolute = path.anchor / path.relative_to(top) if path.is_relative_to(top) else path
        return min(fitting, key=lambda name: len(name.parts), default=absolute).as_posix()


def state(entry: str, places: Places) -> str:
    """Say how one input stands now."""
    kind, _, name = entry.partition(" ")
    try:
        match kind:
            case "file":
                return _content(path := places.find(name), stamp(path))
            case "folder":
                return digest(
                    sorted({p.name for p in places.find(name).iterdir()} - {"__pycache__"})
                )
            case "library":
                return " ".join(sorted(library_versions(name).values())) or ABSENT
            case "detector":
                return fingerprint(name)
    except (OSError, ValueError):
        pass
    return ABSENT


def is_library(module: str) -> bool:
    """Whether a loaded module is the top of an installed package."""
    if "." in module or module in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module), "__file__", None)
    return isinstance(file, str) and is_installed(Path(file))


def stamp(path: Path) -> tuple[int, ...] | None:
    """Changes whenever a file does."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _content(path: Path, _stamp: object) -> str:
    if not path.is_file():  # Reading a pipe would take the detector's bytes, or never end.
        return UNKNOWN if path.is_fifo() else ABSENT
    try:
        return module_fingerprint(path.read_bytes()) if path.suffix == ".py" else sha256(path)[:32]
    except SyntaxError:
        return sha256(path)[:32]
