"""See that trials get done: skip what the store has, run the rest, and keep each as it ends."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from occbench.benchmarks.planning.fingerprint import is_from_plugin, sources
from occbench.benchmarks.planning.plan import Batch, Fit, Trial, batches
from occbench.benchmarks.planning.scenario_spec import ScenarioSpec
from occbench.benchmarks.records.outcome import Failure, Outcome
from occbench.benchmarks.records.store import FILE_NAME, Store
from occbench.benchmarks.running.scenarios import Staging
from occbench.benchmarks.running.worker import Answer, Setup
from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.common.progress import progress_bar, say
from occbench.datasets import DataUnavailableError
from occbench.detectors.registry import detector_class


class Pool(Protocol):
    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]: ...

    def close(self) -> None: ...


class Runner:
    def __init__(self, staging: Staging, pool: Pool) -> None:
        self.staging, self._store, self._pool = staging, staging.store, pool
        self._specs: dict[ScenarioFacts, ScenarioSpec] = {}
        self._failures: dict[str, Failure] = {}  # Never stored, so that a rerun tries again.

    def describe(self, spec: ScenarioSpec) -> ScenarioFacts:
        self._specs[facts := self.staging.facts(spec)] = spec
        return facts

    def complete(self, trials: Iterable[Trial], label: str) -> None:
        unique = {trial.key: trial for trial in trials}
        missing = [t for key, t in unique.items() if key not in self._store]
        self._stage(missing)
        if not (planned := batches(t for t in missing if t.key not in self._failures)):
            return
        if n_stored := len(unique) - len(missing):
            say(f"{label}: {n_stored} of {len(unique)} trials are already done.")
        with progress_bar(f"{label}: fits", sum(map(len, planned))) as advance:
            for fit, answer in self._pool.run(planned):
                for place, trial in enumerate(fit):
                    if isinstance(answer, Failure):
                        self._failures[trial.key] = answer
                    else:
                        self._store.save(trial.key, answer[place])
                advance()

    def outcome(self, trial: Trial) -> Outcome | Failure:
        return self._store.load(trial.key) or self._failures[trial.key]

    def _stage(self, trials: list[Trial]) -> None:
        for facts in dict.fromkeys(trial.facts for trial in trials):
            try:
                if not self.staging.has(facts) and self.staging.stage(self._specs[facts]) != facts:
                    raise DataUnavailableError("its rows are not the ones in the store")
            except DataUnavailableError as error:
                failure = Failure(f"the data set is unavailable: {error}")
                self._failures |= {trial.key: failure for trial in trials if trial.facts == facts}
        self.staging.forget()


@contextmanager
def open_runner(
    folder: Path, detectors: Sequence[str], time_limit: float, jobs: int | None, address: str | None
) -> Iterator[Runner]:
    """Take sole use of the store in ``folder``, and leave no process or copy of the data behind."""
    folder.mkdir(parents=True, exist_ok=True)
    arrays = folder.absolute() / f"{FILE_NAME}-rows"
    with ExitStack() as stack:
        stack.enter_context(_locked(folder))
        store = stack.enter_context(Store(folder))
        shutil.rmtree(arrays, ignore_errors=True)  # A killed run leaves them.
        arrays.mkdir()
        stack.callback(shutil.rmtree, arrays, ignore_errors=True)
        pool = _pool(*_setup(arrays, detectors, time_limit), jobs, address)
        stack.callback(pool.close)
        yield Runner(Staging(arrays, store), pool)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / f"{FILE_NAME}-lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another run to finish with {folder}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _setup(arrays: Path, detectors: Sequence[str], time_limit: float) -> tuple[Setup, list[Path]]:
    """Say how a worker finds each detector, and which files the plug-ins are made of."""
    plugins, classes = {}, {}
    files: dict[str, Path] = {}
    for name in detectors:
        kind = detector_class(name)
        if is_from_plugin(kind):
            own = sources(kind)[0]
            plugins[kind.__module__] = own[kind.__module__]
            files |= {key: path for key, path in own.items() if not key.startswith("occbench.")}
        elif "." not in name and not kind.__module__.startswith("occbench."):
            classes[name] = kind
    return Setup(arrays, time_limit, tuple(plugins.values()), classes), list(files.values())


def _pool(setup: Setup, plugin_files: list[Path], jobs: int | None, address: str | None) -> Pool:
    if address is None:
        from occbench.benchmarks.running.local import LocalPool

        return LocalPool(setup, jobs)
    try:
        from occbench.benchmarks.running.cluster import ClusterPool
    except ImportError as error:
        raise ValueError("--scheduler needs Dask: install occbench with its dask extra") from error
    return ClusterPool(setup, address, plugin_files)
