"""Run fits on this machine: joblib threads, each of which drives one worker process."""

import threading
from collections import deque
from collections.abc import Iterator
from queue import SimpleQueue

import joblib

from occbench.benchmarks.planning.trials import Batch, Fit
from occbench.benchmarks.running.in_worker import Answer
from occbench.benchmarks.running.worker import Worker
from occbench.benchmarks.running.worker_setup import Setup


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
