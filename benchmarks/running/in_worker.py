"""The code that runs inside a worker process: load a detector, warm it up, and try its fits."""

import gc
import importlib
import os
import re
import sys
import time
import traceback
import warnings
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.fingerprint import Inputs, fingerprint, sources
from occbench.benchmarks.planning.trials import Fit, Trial
from occbench.benchmarks.running.file_watcher import Watcher
from occbench.benchmarks.running.fitting import fit_and_score
from occbench.benchmarks.running.processes import Fork, can_fork
from occbench.benchmarks.running.worker_setup import Setup
from occbench.common.arrays import Array
from occbench.datasets.preprocessing import Preprocessor
from occbench.detectors import plugins, registry
from occbench.detectors._numerics.rows import in_threads

Answer = list[Outcome] | Failure

QUICK_SECONDS = 0.2
_FOLDERS = re.compile(r"""(?<=['"])(?:/|\w:\\)[^'"]+[/\\]|(?<![^\s(=])(?:/|\w:\\)\S+[/\\]""")

_setup: Setup
_watcher: Watcher | None = None
_warm_up_seconds: dict[Hashable, float] = {}
_split: tuple[Hashable, ...] = ()
"""The latest split of a third-party detector. Without `_fork`, it ran in this process."""
_fork: Fork | None = None

ROWS = 100
HEAP_BYTES = 2**24


def prepare(setup: Setup, third_party: str | None) -> None:
    """If the detector fails to load, so will each fit, with the reason."""
    global _setup, _watcher
    _setup = setup
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() not in setup.plugin_path]
    if setup.mirror:
        setup.working_folder.mkdir(parents=True, exist_ok=True)
        os.chdir(setup.working_folder)
        sys.path[:0] = map(str, setup.import_path)
        if third_party in setup.sources:  # It may name one of these by its path on the driver.
            sys.path += map(str, setup.sources[third_party].import_path)
    plugins.import_afresh()
    registry.load_on_demand({name: partial(s.load, name) for name, s in setup.sources.items()})
    if third_party:
        _watcher = Watcher(setup, third_party)
        with suppress(BaseException):
            registry.detector_class(third_party)
            _code(third_party)  # Now, because the file may be edited while the run goes on.
            if "torch" in sources(third_party)[1]:
                importlib.import_module("torch")  # It can only be seeded once it is loaded.
        inputs()


def warm_up(trial: Trial) -> None:
    if (kind := warm_up_key(trial)) not in _warm_up_seconds:
        _warm_up_seconds[kind] = fit_to_noise(trial)
        if not trial.is_built_in and can_fork():  # Time it again, as in a fork: with no imports.
            _warm_up_seconds[kind] = fit_to_noise(trial)
        with suppress(Exception):  # Hash the code now, so that every fork inherits the hashes.
            list(map(_code, _setup.detectors(trial)))
        inputs()
        gc.freeze()  # Otherwise some fit's time would include a collection over all the libraries.


def attempt_isolated(fit: Fit) -> Answer | None:
    """Return None if this process has seen another split's rows, and so must be replaced."""
    global _split, _fork
    first = fit[0]
    if first.is_built_in:
        return _attempt(fit)
    split = warm_up_key(first), first.facts, first.split
    if _split and not _fork:
        return _attempt(fit) if split[1:] == _split[1:] else None
    if _fork and (split != _split or not _fork.process.is_alive()):
        _fork.kill()
        _fork = None
    _split = split
    if not _fork and can_fork():
        _fork = Fork()
        # A new fork faults on every page that it touches, which a quick fit's time would show.
        if _warm_up_seconds.get(warm_up_key(first), QUICK_SECONDS) < QUICK_SECONDS:
            _fork.call(partial(fit_to_noise, first))
    return _fork.call(partial(_attempt, fit)) if _fork else _attempt(fit)


def inputs() -> Inputs:
    return _watcher.inputs() if _watcher else {}


def failure(error: BaseException) -> Failure:
    """The reason goes into tables that are shared, so it names files without their folders."""
    reason = _FOLDERS.sub("", " ".join(f"{type(error).__name__}: {error}".split()))
    return Failure(reason[:500], "".join(traceback.format_exception(error)))


def _attempt(fit: Fit) -> Answer:
    try:
        if " ".join(map(_code, _setup.detectors(fit[0]))) != fit[0].code:
            return Failure("the worker has other source code or library versions than the driver")
        outcomes = fit_and_score(fit, _setup.arrays)
    except BaseException as error:  # A detector may even call sys.exit.
        if _watcher and _setup.mirror:
            _watcher.note_missing(error)
        return replace(failure(error), inputs=inputs())
    finally:
        sys.stdout.flush()
    return [replace(outcome, inputs=inputs()) for outcome in outcomes]


@cache
def _code(detector: str) -> str:
    source = _setup.sources.get(detector)
    return source.code if source and source.code else fingerprint(detector)


def warm_up_key(trial: Trial) -> Hashable:
    """Equal for trials that can share a warm-up. A text parameter may pick a library or a file."""
    texts = registry.texts_in(list(trial.params.values()))
    return trial.detector, repr(trial.recipe), *sorted(texts)


def fit_to_noise(trial: Trial) -> float:
    """Return the seconds that it took. Noise may not suit a detector, so errors are ignored."""
    began = time.perf_counter()
    rows = np.random.default_rng(0).random((ROWS, trial.facts.n_columns))
    with warnings.catch_warnings(action="ignore"):
        for kind in np.float32, np.float64:  # A library such as numba compiles again for each.
            _fit(trial, rows.astype(kind))
    in_threads(id, [])  # Its first call is slow, as it looks for BLAS. Small fits never call it.
    # Grow the heap: glibc gives the first block back to the system, but keeps the second.
    for _ in range(2):
        np.ones(HEAP_BYTES, np.uint8)
    return time.perf_counter() - began


def _fit(trial: Trial, rows: Array) -> None:
    with suppress(Exception):
        Preprocessor.fit(rows, trial.recipe)[0].transform(rows)
    fits = {trial.detector: trial.params}
    if trial.is_built_in:  # Their defaults on a few columns load the same code, and sooner.
        names = registry.detectors_in(trial.detector, trial.params, registry.BUILT_IN)
        rows, fits = rows[:, :4], {name: {} for name in names}
    for name, params in fits.items():
        with suppress(BaseException):
            model = registry.create(name, **{"random_state": 0, **params})
            model.threshold = "mean-std"
            model.fit(rows).predict(rows)
