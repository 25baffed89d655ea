"""Run fits in the calling process, where a debugger works and an exception comes through."""

from collections.abc import Iterator
from dataclasses import replace

from threadpoolctl import threadpool_limits

from occbench.benchmarks.planning.fingerprint import fingerprint
from occbench.benchmarks.planning.inputs import UNKNOWN
from occbench.benchmarks.planning.plan import Batch, Fit
from occbench.benchmarks.running.attempts import Answer, warm_up_built_in
from occbench.benchmarks.running.fitting import fit_and_score
from occbench.benchmarks.running.setup import Setup
from occbench.detectors import registry


class DebugPool:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]:
        with threadpool_limits(1):  # As in a worker, so that the numbers are the same.
            for fit in (fit for batch in batches for fit in batch):
                yield fit, self.attempt(fit)

    def attempt(self, fit: Fit) -> Answer:
        first = fit[0]
        if not self._setup.outsider(first):  # Later runs reuse its times.
            warm_up_built_in(self._setup.detectors(first))
        registry.looked_up.clear()
        try:
            outcomes = fit_and_score(fit, self._setup.arrays)
        except Exception as error:
            error.add_note(f"in {first.detector} with {first.params}, repeat {first.split.repeat}")
            raise
        if self._setup.outsider(first):
            # Nothing watched what it read or kept it from remembering, so no run may reuse this.
            inputs = {"debugging": UNKNOWN}
        else:
            others = {*registry.looked_up, *self._setup.detectors(first)} - {first.detector}
            inputs = {f"detector {name}": fingerprint(name) for name in sorted(others)}
        return [replace(outcome, inputs=inputs) for outcome in outcomes]

    def close(self) -> None:
        pass
