"""The files, folder listings and libraries that a detector was seen to load.

A stored trial keeps these, as in ``{"file helper.py": HASH, "library torch": "2.4.0"}``. Files are
named from the detector's own folder, so that a project can move with its store.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from occbench.benchmarks.planning.fingerprint import digest, library_versions, syntax_hash
from occbench.detectors.plugins import is_installed

Inputs = dict[str, str]
ABSENT = "absent"


def path_of(entry: str, home: Path) -> Path:
    return Path(os.path.normpath(home / entry.partition(" ")[2]))


def name_of(path: Path, home: Path) -> str:
    is_near = path.parts[:2] == home.parts[:2]  # They share a top-level folder.
    return Path(os.path.relpath(path, home) if is_near else path).as_posix()


def state(entry: str, home: Path) -> str:
    """Say how one input stands now."""
    (kind, _, name), path = entry.partition(" "), path_of(entry, home)
    if kind == "library":
        return " ".join(sorted(library_versions(name).values())) or ABSENT
    with suppress(OSError):
        if kind == "folder":
            return digest(sorted({each.name for each in path.iterdir()} - {"__pycache__"}))
        if path.is_file():  # Reading a pipe would take the detector's bytes, or never end.
            return syntax_hash(path.read_bytes()) if path.suffix == ".py" else sha256(path)[:32]
    return ABSENT


def is_library(module: str) -> bool:
    """Whether a loaded module is the top of an installed package."""
    if "." in module or module in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module), "__file__", None)
    return isinstance(file, str) and is_installed(Path(file))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
