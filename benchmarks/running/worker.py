"""Runs one fit at a time, in processes that are replaced if they hang or die."""

import threading
from collections.abc import Hashable
from functools import partial

from occbench.benchmarks.outcome import Failure
from occbench.benchmarks.planning.dependencies import Inputs
from occbench.benchmarks.planning.trials import Fit, Trial
from occbench.benchmarks.running import in_worker
from occbench.benchmarks.running.in_worker import Answer
from occbench.benchmarks.running.processes import DiedError, Process
from occbench.benchmarks.running.warm_up import kind_of
from occbench.benchmarks.running.worker_setup import Setup

LEAST_WARM_UP_SECONDS = 20
MOST_PROCESSES = 3


class Worker:
    """Built-in detectors share a process. Any other has its own, and forks it for each split.

    Otherwise it could remember that a row was trained on in an earlier repeat, and so is normal.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._processes: dict[Hashable, Process] = {}
        self._cold: set[Hashable] = set()
        self._n_reloads = 0
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, fit: Fit) -> Answer:
        limit = self._setup.time_limit
        try:
            process = self._warmed_up(fit[0])
            while (answer := process.call(limit, in_worker.attempt_apart, fit)) is None:
                process.stop()
                process = self._warmed_up(fit[0])
            return answer
        except TimeoutError:
            return Failure(f"timed out after {limit:g} s")
        except DiedError as error:
            return Failure(f"its worker process died ({error})".removesuffix(" ()"))

    def rehearse(self, trial: Trial) -> Inputs:
        """Return what a third-party detector reads as it loads and fits to noise."""
        try:
            return self._warmed_up(trial).call(None, in_worker.inputs)
        except DiedError:
            return {}

    def reload(self) -> None:
        """Load the plug-ins again for the next fit. Any thread may call this."""
        self._n_reloads += 1

    def close(self) -> None:
        """Kill the processes, even in the middle of a fit. Any thread may call this."""
        with self._lock:
            self._is_closed = True
            for process in self._processes.values():
                process.close()

    def _warmed_up(self, trial: Trial) -> Process:
        process = self._process(self._setup.third_party(trial))
        if kind_of(trial) not in self._cold:
            limit = max(self._setup.time_limit, LEAST_WARM_UP_SECONDS)
            try:
                process.call(None if trial.is_built_in else limit, in_worker.warm_up, trial)
            except (TimeoutError, DiedError):  # Real rows may suit it better than noise.
                self._cold.add(kind_of(trial))
        return process

    def _process(self, third_party: str | None) -> Process:
        key = third_party and (third_party, self._n_reloads)
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the run has ended")
            process = self._processes.pop(key, None)
            if len(self._processes) == MOST_PROCESSES:  # Close the one that has been idle longest.
                self._processes.pop(next(iter(self._processes))).close()
            prepare = partial(in_worker.prepare, self._setup, third_party)
            self._processes[key] = process or Process(prepare)
            return self._processes[key]
