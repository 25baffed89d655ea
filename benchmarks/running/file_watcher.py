"""List what Python opens for a detector, to hash it, record it and send it to a cluster.

The list lacks what compiled code reads. `spot_checks` catches a change to those.
"""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from occbench.benchmarks.planning import fingerprint
from occbench.benchmarks.planning.fingerprint import (
    ABSENT,
    Inputs,
    is_library,
    name_of,
    path_of,
    sha256,
    sources,
    state,
)
from occbench.benchmarks.planning.trials import Trial
from occbench.benchmarks.records.provenance import CodeUsed
from occbench.benchmarks.running.worker_setup import DetectorSource, Setup
from occbench.detectors import plugins, registry
from occbench.detectors.plugins import is_installed

CHANGED = "changed during the run"
_SYSTEM = "/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib", "/usr/share/"
_PACKAGES = "api benchmarks cli commands common datasets detectors models splitting training"
_OCCBENCH = [Path(__file__).parents[2] / name for name in _PACKAGES.split()]
_ENTRIES = Path(__file__).parents[1] / "leaderboard" / "entries"  # These may hold plug-ins.
# Each machine has its own of these. Importing PyOD reads matplotlib's list of fonts.
_BOOKKEEPING = re.compile(r"[/\\](__pycache__|\.?matplotlib[/\\])|\.(dist|egg)-info")


class Watcher:
    """A fork inherits its parent's watcher, so a fit's inputs include what its plug-in read."""

    def __init__(self, setup: Setup, detector: str) -> None:
        self._setup, self._home = setup, setup.home(detector)
        self._modules_before = set(sys.modules)
        self._stamps: dict[str, object] = {}
        self._written: set[str] = set()
        self._hashes: Inputs = {}
        sys.addaudithook(self._on_audit_event)

    def inputs(self) -> Inputs:
        """Hash what has been read so far. What the detector wrote itself is no input."""
        for entry in self._stamps.keys() - self._hashes.keys() - self._written:
            # Hashing reopens the file, so the hook marks it CHANGED if it was edited meanwhile.
            self._hashes.setdefault(entry, state(entry, self._home))
        found = {entry: was for entry, was in self._hashes.items() if entry not in self._written}
        for name in filter(is_library, sys.modules.keys() - self._modules_before):
            found[f"library {name}"] = state(f"library {name}", self._home)
        return dict(sorted(found.items()))

    def note_missing(self, error: BaseException) -> None:
        """Note the files that an error names, which a cluster's driver may be able to send."""
        # Libraries put the name in quotes, or after a colon.
        names = [part.strip() for part in re.split(r"""['"\n]|: """, str(error))]
        cause = error if isinstance(error, ModuleNotFoundError) else error.__cause__
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            stem = cause.name.replace(".", "/")
            names += [f"{top}/{stem}{end}" for top in sys.path for end in (".py", "/__init__.py")]
        for path in filter(None, map(self._users_path, names)):
            if _stamp(path) is None:
                self._hashes.setdefault(self._entry("file", path), ABSENT)

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_read = arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC) == 0
            self._note("file", arguments[0], is_read)
        elif event in ("import", "os.rename"):  # An import has a file if the module is compiled.
            self._note("file", arguments[1], event == "import")
        elif event in ("os.listdir", "os.scandir"):
            is_pythons = "importlib" in sys._getframe(1).f_code.co_filename
            self._note("folder", None if is_pythons else arguments[0], is_read=True)

    def _note(self, kind: str, given: object, is_read: bool) -> None:
        path = self._users_path(given)
        if path is None or path in (self._home, self._setup.working_folder):  # Results go there.
            return
        entry, stamp = self._entry(kind, path), _stamp(path)
        if not is_read:
            self._written.add(entry)
        elif self._stamps.setdefault(entry, stamp) != stamp:
            self._hashes[entry] = CHANGED

    def _users_path(self, given: object) -> Path | None:
        if not isinstance(given, str | bytes | os.PathLike):
            return None
        name = os.fsdecode(given)
        with suppress(ValueError):
            name = source_from_cache(name) if name.endswith(".pyc") else name
        path = Path(os.path.abspath(name))  # noqa: PTH100  # A link may later point elsewhere.
        is_bookkeeping = name in sys.path or _BOOKKEEPING.search(name)
        if is_bookkeeping or name.startswith(_SYSTEM) or is_installed(path):
            return None
        is_ours = path.suffix in (".py", "") and any(map(path.is_relative_to, _OCCBENCH))
        is_ours = is_ours and not path.is_relative_to(_ENTRIES)
        return None if is_ours or path.parent == self._setup.arrays else path

    def _entry(self, kind: str, path: Path) -> str:
        if (mirror := self._setup.mirror) and not path.is_relative_to(mirror):
            # Opened by its absolute path, so the copy beside the others is not the one read.
            return f"{kind} {path}"
        return f"{kind} {name_of(path, self._home)}"


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


class InputSnapshot:
    """Looks at each input once, so that all of a run's trials are judged alike."""

    def __init__(self, setup: Setup, detectors: Iterable[str]) -> None:
        self.setup = setup
        self._state = cache(fingerprint.state)
        loaded = filter(Path.is_file, plugins.loaded)
        self.code_used = CodeUsed([{"file": p.name, "sha256": sha256(p)} for p in loaded])
        self._noted: set[tuple[str, str]] = set()
        for name in detectors:
            self._note_code(name, name)

    def state(self, trial: Trial, entry: str) -> str:
        return self._state(entry, self.setup.home_of(trial))

    def matches(self, trial: Trial, inputs: Inputs) -> bool:
        return all(self.state(trial, entry) == was for entry, was in inputs.items())

    def note(self, trial: Trial, inputs: Inputs) -> None:
        for name in self.setup.detectors(trial):
            self._note_code(name, trial.detector)
        files = self.code_used.files[trial.detector]
        for entry, was in inputs.items():
            kind, _, name = entry.partition(" ")
            if kind == "library":
                self.code_used.packages.add(name)
            elif kind == "file" and was != ABSENT and name not in files:
                files[name] = CHANGED
                if self.state(trial, entry) == was:
                    with suppress(OSError):
                        files[name] = sha256(path_of(entry, self.setup.home_of(trial)))

    def _note_code(self, name: str, user: str) -> None:
        if (name, user) in self._noted:
            return
        self._noted.add((name, user))
        self.code_used.packages |= sources(name)[1]
        source, home = self.setup.sources.get(name, DetectorSource()), self.setup.home(name)
        found = self.code_used.files.setdefault(user, {})
        found |= {name_of(file, home): sha256(file) for file in source.files}
        if source.code:
            found[f"the class {registry.detector_class(name).__name__}"] = source.code
