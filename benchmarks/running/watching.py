"""Watch what a detector reads, from inside its worker process."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import occbench.detectors
from occbench.benchmarks.planning.inputs import (
    ABSENT,
    UNKNOWN,
    Inputs,
    Places,
    is_library,
    stamp,
    state,
)
from occbench.detectors.plugins import is_installed

_SYSTEM = "/dev/", "/etc/", "/proc/", "/run/", "/sys/", "/usr/lib", "/usr/share/"
_OCCBENCH = [Path(occbench.detectors.__file__).parent, Path(__file__).parents[1]]
_CACHES = ".pyc", ".nbi", ".nbc"


class Watcher:
    """A fork carries on from its parent's, so a fit also has what loading its plug-in read."""

    def __init__(self, places: Places, rows_folder: Path) -> None:
        self._places, self._rows_folder = places, rows_folder
        self._modules_before = set(sys.modules)
        self._opened: dict[tuple[str, Path, bool], object] = {}
        self._written: set[Path] = set()
        self._read: dict[str, tuple[Path, str]] = {}
        self._is_paused = False
        sys.addaudithook(self._hear)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def inputs(self, apart_from: set[Path | None]) -> Inputs:
        """Hash what has been read so far. What the detector wrote itself is no input."""
        skipped = apart_from | self._written
        self._settle(skipped)
        files = {entry: was for entry, (path, was) in self._read.items() if path not in skipped}
        new = sys.modules.keys() - self._modules_before
        entries = [f"library {name}" for name in new if is_library(name)]
        libraries = {entry: state(entry, self._places) for entry in entries}
        return files | {entry: now for entry, now in libraries.items() if now != ABSENT}

    def note_missing(self, module: str) -> None:
        """An import that fails opens nothing, but the driver may have the file to send."""
        for name in ("{}.py", "{}/__init__.py"):
            name = name.format(module.replace(".", "/"))
            self._read.setdefault(f"file {name}", (self._places.find(name), ABSENT))

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_read = arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC) == 0
            self._note("file" if is_read else None, arguments[0])
        elif event == "import":  # It has a file only if the module is compiled.
            self._note("file", arguments[1])
        elif event in ("os.listdir", "os.scandir"):
            if not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
                self._note("folder", arguments[0])
        elif event in ("os.rename", "os.mkdir"):
            self._note(None, arguments[event == "os.rename"])

    def _note(self, kind: str | None, given: object) -> None:
        if self._is_paused or not isinstance(given, str | bytes | os.PathLike):
            return
        name = os.fsdecode(given)
        if "-packages" in name or name.startswith(_SYSTEM) or name.endswith(_CACHES):
            return  # Most are the files of libraries, and this is within the fit's time.
        path = Path(os.path.abspath(name))  # noqa: PTH100  # A link may later point elsewhere.
        if kind:
            self._opened.setdefault((kind, path, not Path(name).is_absolute()), stamp(path))
        elif not path.is_dir():  # Making a folder that is already there writes nothing.
            self._written.add(path)

    def _settle(self, skipped: set[Path | None]) -> None:
        while self._opened:
            (kind, path, was_relative), when_opened = self._opened.popitem()
            if path in skipped or not self._is_the_users(path):
                continue
            entry = f"{kind} {self._places.name(path, was_relative)}"
            now = state(entry, self._places)
            has_changed = kind == "file" and stamp(path) != when_opened
            has_changed |= self._read.get(entry, (path, now))[1] != now
            self._read[entry] = path, UNKNOWN if has_changed else now

    def _is_the_users(self, path: Path) -> bool:
        is_ours = path.suffix == ".py" and any(map(path.is_relative_to, _OCCBENCH))
        is_metadata = any(part.endswith((".dist-info", ".egg-info")) for part in path.parts)
        # Python looks through these for packages, and results are written into them.
        is_searched = any(path == Path(entry).absolute() for entry in (".", *sys.path))
        is_rows = path.parent == self._rows_folder
        return not (is_ours or is_metadata or is_searched or is_rows or is_installed(path))
