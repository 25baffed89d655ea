"""Run fits on this machine: in workers that are replaced if they hang or die, or for debugging."""

import threading
from collections import deque
from collections.abc import Hashable, Iterator
from functools import partial
from queue import SimpleQueue

import joblib
from threadpoolctl import threadpool_limits

from occbench.benchmarks.outcome import Failure
from occbench.benchmarks.planning.fingerprint import Inputs
from occbench.benchmarks.planning.trials import Batch, Fit, Trial
from occbench.benchmarks.running import in_worker
from occbench.benchmarks.running.fitting import fit_and_score
from occbench.benchmarks.running.in_worker import Answer, fit_to_noise, warm_up_key
from occbench.benchmarks.running.processes import DiedError, Process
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
        self._failed_warm_ups: set[Hashable] = set()
        self._n_reloads = 0
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, fit: Fit) -> Answer:
        limit = self._setup.time_limit
        try:
            process = self._warmed_up(fit[0])
            while (answer := process.call(limit, in_worker.attempt_isolated, fit)) is None:
                process.stop()
                process = self._warmed_up(fit[0])
            return answer
        except TimeoutError:
            return Failure(f"timed out after {limit:g} s")
        except DiedError as error:
            return Failure(f"its worker process died ({error})".removesuffix(" ()"))

    def inputs_of(self, trial: Trial) -> Inputs:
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
        if warm_up_key(trial) not in self._failed_warm_ups:
            limit = max(self._setup.time_limit, LEAST_WARM_UP_SECONDS)
            try:
                process.call(None if trial.is_built_in else limit, in_worker.warm_up, trial)
            except (TimeoutError, DiedError):  # It may still work on real rows.
                self._failed_warm_ups.add(warm_up_key(trial))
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


class LocalPool:
    def __init__(self, setup: Setup, jobs: int | None) -> None:
        self._workers = [Worker(setup) for _ in range(jobs or joblib.cpu_count())]

    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]:
        """Yield each fit with its answer, as they finish."""
        queue, count = _FitQueue(batches), sum(map(len, batches))
        idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self._workers[:count]:
            idle.put(worker)

        def run_next() -> tuple[Fit, Answer]:
            worker = idle.get()
            try:
                fit = queue.next_for(worker)
                return fit, worker.run(fit)
            finally:
                idle.put(worker)

        parallel = joblib.Parallel(
            idle.qsize(), backend="threading", batch_size=1, return_as="generator_unordered"
        )
        return parallel(joblib.delayed(run_next)() for _ in range(count))

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class _FitQueue:
    """Keeps each batch on one worker, until an idle worker takes over half of what is left."""

    def __init__(self, batches: list[Batch]) -> None:
        self._waiting = deque(map(deque, batches))
        self._claimed: dict[Worker, deque[Fit]] = {}
        self._lock = threading.Lock()

    def next_for(self, worker: Worker) -> Fit:
        with self._lock:
            if not self._claimed.get(worker):
                self._claimed[worker] = self._waiting.popleft() if self._waiting else self._steal()
            return self._claimed[worker].popleft()

    def _steal(self) -> deque[Fit]:
        longest = max(self._claimed.values(), key=len)
        return deque(reversed([longest.pop() for _ in range((len(longest) + 1) // 2)]))


class DebugPool:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._warm: set[Hashable] = set()

    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]:
        with threadpool_limits(1):  # As in a worker, so that the numbers are the same.
            for fit in (fit for batch in batches for fit in batch):
                yield fit, self.attempt(fit)

    def attempt(self, fit: Fit) -> Answer:
        first = fit[0]
        # Later runs reuse a built-in detector's times.
        if first.is_built_in and warm_up_key(first) not in self._warm:
            self._warm.add(warm_up_key(first))
            fit_to_noise(first)
        try:
            return fit_and_score(fit, self._setup.arrays)
        except Exception as error:
            error.add_note(f"in {first.detector} with {first.params}, repeat {first.split.repeat}")
            raise

    def close(self) -> None:
        pass
