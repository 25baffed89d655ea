"""What a worker process does: load a detector, warm it up, and attempt its fits."""

import importlib
import os
import re
import sys
import traceback
import warnings
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.planning.fingerprint import fingerprint, sources
from occbench.benchmarks.planning.inputs import ABSENT, Inputs
from occbench.benchmarks.planning.plan import Fit
from occbench.benchmarks.records.outcome import Failure, Outcome
from occbench.benchmarks.running.fitting import fit_and_score
from occbench.benchmarks.running.setup import Setup
from occbench.benchmarks.running.watching import Watcher
from occbench.detectors import plugins, registry

Answer = list[Outcome] | Failure

WARM_UP_ROWS = 100
_FOLDERS = re.compile(r"""(?<=['"])(?:/|\w:\\)[^'"]+[/\\]|(?<![^\s(=])(?:/|\w:\\)\S+[/\\]""")

_setup: Setup
_watcher: Watcher | None = None
_warm: set[str] = set()


def prepare(setup: Setup) -> None:
    global _setup
    _setup = setup
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() not in setup.plugin_path]
    if setup.mirror:
        setup.working_folder.mkdir(parents=True, exist_ok=True)
        os.chdir(setup.working_folder)
        sys.path[:0] = map(str, setup.import_path)
    plugins.import_afresh()
    registry.load_on_demand({name: partial(s.load, name) for name, s in setup.sources.items()})


def load(detector: str) -> None:
    """Start watching, and load a detector. If that fails, so will each fit, with the reason."""
    global _watcher
    _watcher = Watcher(_setup.places(detector), _setup.arrays)
    importlib.invalidate_caches()  # On a cluster, files may have arrived since the last look.
    if _setup.mirror:  # The plug-in may name one of these by its path on the driver.
        sys.path += map(str, _setup.places(detector).import_path)
    with suppress(BaseException):
        registry.detector_class(detector)
        with _unwatched():
            for name in plugin.classes if (plugin := registry.plugin_of(detector)) else ():
                _code(name)  # Now, because the file may be edited while the run goes on.
    inputs()
    registry.looked_up.discard(detector)  # The plug-in's other detectors are forked from here too.


def warm_up(detector: str, params: dict[str, Any], n_columns: int) -> None:
    """Fit to noise, so that no trial is timed for loading libraries or compiling."""
    rows = np.random.default_rng(0).random((WARM_UP_ROWS, n_columns), np.float32)
    with suppress(BaseException), warnings.catch_warnings(action="ignore"):
        registry.detector_class(detector)
        with _unwatched():
            libraries = sources(detector)[1]
        if "torch" in libraries and detector not in registry.BUILT_IN:
            importlib.import_module("torch")  # It can only be seeded once it is loaded.
        model = registry.create(detector, **{"random_state": 0, **params})
        model.threshold = "mean-std"
        model.fit(rows).predict(rows)


def warm_up_built_in(detectors: list[str]) -> None:
    for detector in set(detectors) - _warm:
        warm_up(detector, {}, n_columns=4)
        _warm.add(detector)


def warm_up_outsider(detector: str, params: dict[str, Any], n_columns: int) -> None:
    warm_up(detector, params, n_columns)
    inputs()  # Each fork then has the hashes.


def attempt(fit: Fit) -> Answer:
    first = fit[0]
    if _watcher is None:  # A built-in detector keeps nothing that it looked up for another fit.
        registry.looked_up.clear()
    registry.looked_up.update(_setup.detectors(first))
    try:
        registry.detector_class(first.detector)
        with _unwatched():
            code = _code(first.detector)
        if code != first.code:
            return Failure(
                "the worker has other source code or library versions than the run began with"
            )
        outcomes = fit_and_score(fit, _setup.arrays)
    except BaseException as error:  # A detector may even call sys.exit.
        cause = error if isinstance(error, ModuleNotFoundError) else error.__cause__
        if _watcher and isinstance(cause, ModuleNotFoundError) and cause.name:
            _watcher.note_missing(cause.name)
        return replace(failure(error), inputs=inputs(first.detector))
    finally:
        sys.stdout.flush()
    found = inputs(first.detector)
    return [replace(outcome, inputs=found) for outcome in outcomes]


def failure(error: BaseException) -> Failure:
    """The reason goes into tables that are shared, so it names files without their folders."""
    reason = _FOLDERS.sub("", " ".join(f"{type(error).__name__}: {error}".split()))
    return Failure(reason[:500], "".join(traceback.format_exception(error)))


def inputs(apart_from: str | None = None) -> Inputs:
    """What this process has read, and the detectors that it has looked up."""
    found: Inputs = {}
    class_files = set()
    for name in sorted(registry.looked_up):
        with suppress(ValueError):
            class_files.add(registry.source_file(registry.detector_class(name)))
    with _unwatched():
        for name in sorted(registry.looked_up):
            found[f"detector {name}"] = ABSENT
            with suppress(ValueError, OSError):
                found[f"detector {name}"] = _code(name)
        found |= _watcher.inputs(apart_from=class_files) if _watcher else {}
    found.pop(f"detector {apart_from}", None)
    return dict(sorted(found.items()))


def _unwatched() -> AbstractContextManager[None]:
    return _watcher.paused() if _watcher else nullcontext()


@cache
def _code(detector: str) -> str:
    source, looked_up = _setup.sources.get(detector), set(registry.looked_up)
    code = source.code if source and source.code else fingerprint(detector)
    registry.looked_up.intersection_update(looked_up)
    return code
