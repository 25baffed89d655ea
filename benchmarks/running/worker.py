"""A process that runs one fit at a time, and is replaced if it hangs or dies."""

import ctypes
import importlib
import math
import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from joblib.externals import loky
from joblib.externals.loky.process_executor import BrokenProcessPool

import occbench.detectors
from occbench.benchmarks.planning.fingerprint import fingerprint, sources
from occbench.benchmarks.planning.plan import Fit
from occbench.benchmarks.records.outcome import Failure, Outcome
from occbench.benchmarks.running.fitting import fit_and_score
from occbench.detectors import create, load_plugin, register
from occbench.detectors.registry import detector_class, parameter_names

# With one thread each, the numbers cannot depend on how many workers there are.
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
_SET_PARENT_DEATH_SIGNAL = 1

Answer = list[Outcome] | Failure


@dataclass(frozen=True)
class Setup:
    """What a new worker needs, besides its trials."""

    arrays: Path
    time_limit: float
    plugins: tuple[Path, ...] = ()
    classes: dict[str, type] = field(default_factory=dict)
    """Detectors that the calling program registered itself."""


class Worker:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._executor: loky.ProcessPoolExecutor | None = None
        # Linux kills the process when the thread that started it ends, so this one must last.
        self._starter = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._is_closed = False
        self._warm: set[str] = set()

    def run(self, fit: Fit) -> Answer:
        limit = self._setup.time_limit
        try:
            executor = self._started()
            if (detector := fit[0].detector) not in self._warm:
                executor.submit(_warm_up, detector).result()
                self._warm.add(detector)
            return executor.submit(_attempt, fit, self._setup.arrays).result(limit)
        except TimeoutError:
            reason = f"timed out after {limit:g} s"
        except BrokenProcessPool as error:
            codes = str(error).partition("exit codes of the workers are {")[2].partition("}")[0]
            reason = f"its worker process died ({codes})" if codes else "its worker process died"
        except ValueError as error:
            reason = f"its worker could not start: {error}"
        self._stop()
        return Failure(reason)

    def close(self) -> None:
        """Kill the process, even in the middle of a fit. Any thread may call this."""
        self._is_closed = True
        self._stop()
        self._starter.shutdown()

    def _started(self) -> loky.ProcessPoolExecutor:
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the run has ended")
            if self._executor is not None:
                return self._executor
            executor = self._executor = loky.ProcessPoolExecutor(
                1, initializer=_become_a_worker, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            ready = self._starter.submit(executor.submit, _load_detectors, self._setup).result()
        ready.result()  # Starting up does not count against a trial's time.
        return executor

    def _stop(self) -> None:
        with self._lock:
            if self._executor is not None:
                self._executor.shutdown(kill_workers=True)
            self._executor = None
            self._warm.clear()


def _become_a_worker(parent_id: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle.
    # loky would take a loaded data set for a leak, and swap this process for one with no plug-ins.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    os.dup2(2, 1)  # What a detector prints must not end up among the results.
    if sys.platform == "linux":  # This works even while a detector holds the interpreter's lock.
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)

    def exit_with_parent() -> None:
        while psutil.Process().ppid() == parent_id:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


_sent_as_classes: set[str] = set()
_fingerprint = cache(fingerprint)


def _load_detectors(setup: Setup) -> None:
    for plugin in setup.plugins:
        load_plugin(plugin)
    for name, kind in setup.classes.items():
        register(name)(kind)
        _sent_as_classes.add(name)


def _warm_up(detector: str) -> None:
    """Load a built-in detector's libraries and compiled loops, so that no trial is timed for it."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if (kind := detector_class(detector)) in vars(occbench.detectors).values():
            params = {"epochs": 1} if "epochs" in parameter_names(detector) else {}
            create(detector, **params).fit(np.random.default_rng(0).random((40, 4), np.float32))
        elif "torch" in sources(kind)[1]:
            importlib.import_module("torch")  # It can only be seeded once it is loaded.


def _attempt(fit: Fit, arrays: Path) -> Answer:
    detector, code = fit[0].detector, fit[0].code
    try:
        if detector not in _sent_as_classes and _fingerprint(detector) != code:
            return Failure(
                "the worker has other source code or library versions than the run began with"
            )
        return fit_and_score(fit, arrays)
    except BaseException as error:  # A detector may even call sys.exit.
        return Failure(" ".join(f"{type(error).__name__}: {error}".split())[:500])
    finally:
        sys.stdout.flush()
