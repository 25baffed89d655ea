"""Runs one fit at a time, in processes that are replaced if they hang or die."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from occbench.benchmarks.planning.inputs import Inputs
from occbench.benchmarks.planning.plan import Fit, Trial
from occbench.benchmarks.records.outcome import Failure
from occbench.benchmarks.running import attempts
from occbench.benchmarks.running.attempts import Answer
from occbench.benchmarks.running.forks import SpentError, Step, call_after
from occbench.benchmarks.running.processes import DiedError, Process
from occbench.benchmarks.running.setup import Setup
from occbench.detectors.registry import texts_in

T = TypeVar("T")

LEAST_WARM_UP_SECONDS = 20


class Worker:
    """Built-in detectors share a process. Any other gets a new one for each split of a scenario.

    Otherwise it could remember that a row was trained on in an earlier repeat, and so is normal.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._shared, self._apart = (Process(partial(attempts.prepare, setup)) for _ in range(2))
        self._ready: list[Step] = []
        self._cold: set[Step] = set()
        self._n_reloads = 0

    def run(self, fit: Fit) -> Answer:
        limit, first = self._setup.time_limit, fit[0]
        try:
            if self._setup.outsider(first) is None:
                self._shared.call(None, attempts.warm_up_built_in, self._setup.detectors(first))
                return self._shared.call(limit, attempts.attempt, fit)
            return self._call(limit, self._made_ready(first), partial(attempts.attempt, fit))
        except TimeoutError:
            return Failure(f"timed out after {limit:g} s")
        except DiedError as error:
            return Failure(f"its worker process died ({error})".removesuffix(" ()"))

    def rehearse(self, trial: Trial) -> Inputs:
        """Return what a detector that is not built in reads as it loads and fits to noise."""
        try:
            return self._call(None, self._made_ready(trial), attempts.inputs)
        except DiedError:
            return {}

    def reload(self) -> None:
        """Load the plug-ins again for the next fit. Any thread may call this."""
        self._n_reloads += 1

    def close(self) -> None:
        """Kill the processes, even in the middle of a fit. Any thread may call this."""
        self._shared.close()
        self._apart.close()

    def _made_ready(self, trial: Trial) -> list[Step]:
        """Take the steps before a fit, which do not count against its time."""
        name = str(self._setup.outsider(trial))
        source = self._setup.sources.get(name)
        origin = (source and source.plugin) or name
        load = Step((origin, self._n_reloads), partial(attempts.load, name))
        # Text among the parameters may name a file, and each detector has only its own as inputs.
        warm_up = Step(
            (trial.detector, *sorted(texts_in(list(trial.params.values())))),
            partial(attempts.warm_up_outsider, trial.detector, trial.params, trial.facts.n_columns),
        )
        split = Step((trial.detector, trial.facts, trial.split), _nothing, most_kept=1)
        if warm_up not in self._cold and self._ready != [load, warm_up, split]:
            self._call(None, [load], _nothing)
            try:
                limit = max(self._setup.time_limit, LEAST_WARM_UP_SECONDS)
                self._call(limit, [load, warm_up, split], _nothing)
            except (TimeoutError, DiedError):  # Real rows may suit it better than noise.
                self._cold.add(warm_up)
        if warm_up in self._cold:
            self._call(None, steps := [load, split], _nothing)
            return steps
        return self._ready

    def _call(self, seconds: float | None, steps: list[Step], task: Callable[[], T]) -> T:
        self._ready = []
        try:
            result = self._apart.call(seconds, call_after, steps, task)
        except SpentError:
            self._apart.stop()
            result = self._apart.call(seconds, call_after, steps, task)
        self._ready = steps
        return result


def _nothing() -> None:
    pass
