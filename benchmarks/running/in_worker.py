"""The code that runs inside a worker process: load a detector, warm it up, and try its fits."""

import gc
import importlib
import os
import re
import sys
import traceback
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.dependencies import Inputs
from occbench.benchmarks.planning.fingerprint import fingerprint, sources
from occbench.benchmarks.planning.trials import Fit, Trial
from occbench.benchmarks.running.file_watcher import Watcher
from occbench.benchmarks.running.fitting import fit_and_score
from occbench.benchmarks.running.forks import Fork, can_fork
from occbench.benchmarks.running.warm_up import fit_to_noise, kind_of
from occbench.benchmarks.running.worker_setup import Setup
from occbench.detectors import plugins, registry

Answer = list[Outcome] | Failure

QUICK_SECONDS = 0.2
_FOLDERS = re.compile(r"""(?<=['"])(?:/|\w:\\)[^'"]+[/\\]|(?<![^\s(=])(?:/|\w:\\)\S+[/\\]""")

_setup: Setup
_watcher: Watcher | None = None
_warm_up_seconds: dict[Hashable, float] = {}
_split: tuple[Hashable, ...] = ()
"""The latest split of a third-party detector. Without `_fork`, it ran in this process."""
_fork: Fork | None = None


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
    if (kind := kind_of(trial)) not in _warm_up_seconds:
        _warm_up_seconds[kind] = fit_to_noise(trial)
        if not trial.is_built_in and can_fork():  # Time it again, as in a fork: with no imports.
            _warm_up_seconds[kind] = fit_to_noise(trial)
        with suppress(Exception):  # Hash the code now, so that every fork inherits the hashes.
            list(map(_code, _setup.detectors(trial)))
        inputs()
        gc.freeze()  # Otherwise some fit's time would include a collection over all the libraries.


def attempt_apart(fit: Fit) -> Answer | None:
    """Return None if this process has seen another split's rows, and so must be replaced."""
    global _split, _fork
    first = fit[0]
    if first.is_built_in:
        return _attempt(fit)
    split = kind_of(first), first.facts, first.split
    if _split and not _fork:
        return _attempt(fit) if split[1:] == _split[1:] else None
    if _fork and (split != _split or not _fork.process.is_alive()):
        _fork.kill()
        _fork = None
    _split = split
    if not _fork and can_fork():
        _fork = Fork()
        # A new fork faults on every page that it touches, which a quick fit's time would show.
        if _warm_up_seconds.get(kind_of(first), QUICK_SECONDS) < QUICK_SECONDS:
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
