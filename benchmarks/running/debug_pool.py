"""Run fits in the calling process, where a debugger works and an exception comes through."""

from collections.abc import Hashable, Iterator

from threadpoolctl import threadpool_limits

from occbench.benchmarks.planning.trials import Batch, Fit
from occbench.benchmarks.running.fitting import fit_and_score
from occbench.benchmarks.running.in_worker import Answer
from occbench.benchmarks.running.warm_up import fit_to_noise, kind_of
from occbench.benchmarks.running.worker_setup import Setup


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
        if first.is_built_in and kind_of(first) not in self._warm:  # Later runs reuse its times.
            self._warm.add(kind_of(first))
            fit_to_noise(first)
        try:
            return fit_and_score(fit, self._setup.arrays)
        except Exception as error:
            error.add_note(f"in {first.detector} with {first.params}, repeat {first.split.repeat}")
            raise

    def close(self) -> None:
        pass
