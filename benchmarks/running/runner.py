"""See that trials get done: skip what the store has, run the rest, and keep each as it ends."""

import json
import shutil
import uuid
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.code_hasher import digest
from occbench.benchmarks.planning.fingerprint import Inputs
from occbench.benchmarks.planning.trials import Batch, Fit, Trial, batches
from occbench.benchmarks.records.outputs import TRACEBACKS, write_outputs
from occbench.benchmarks.records.store import FILE_NAME, Store
from occbench.benchmarks.running.file_watcher import InputSnapshot
from occbench.benchmarks.running.in_worker import Answer
from occbench.benchmarks.running.local_pool import DebugPool, LocalPool
from occbench.benchmarks.running.staging import Staging
from occbench.benchmarks.running.worker_setup import Setup
from occbench.common.progress import progress_bar, say

Origin = tuple[str, str | None]
"""A detector, and the run that fitted it."""


@dataclass(frozen=True)
class StoredOutcome:
    """One of the outcomes that the store has for a trial."""

    trial: Trial
    key: str
    inputs: Inputs
    run_id: str | None

    @property
    def origin(self) -> Origin:
        """A spot check covers only its own run's trials, since inputs may change between runs."""
        return self.trial.detector, self.run_id


def spot_checks(stored: Iterable[StoredOutcome]) -> list[StoredOutcome]:
    """The stored trials to refit before a plug-in's others are reused.

    Nothing can list all that a detector depends on, so its scores are the test. The trials are the
    first repeat of each scenario and choice of parameters.
    Where that is the only repeat, nothing would be left to reuse. Such trials share one check, the
    largest, if they have the same parameters and their rows are equally wide.
    """
    repeats = defaultdict(list)
    for each in sorted(stored, key=lambda each: each.trial.split.repeat):
        first = replace(each.trial, split=replace(each.trial.split, repeat=0))
        repeats[each.origin, first.key].append(each)
    alone = [group[0] for group in repeats.values() if len(group) == 1]
    alone.sort(key=lambda each: each.trial.facts.normal.count)
    largest = {
        (each.origin, each.trial.facts.n_columns, digest(each.trial.params)): each for each in alone
    }
    return [group[0] for group in repeats.values() if len(group) > 1] + list(largest.values())


class Pool(Protocol):
    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]: ...

    def close(self) -> None: ...


class Runner:
    def __init__(self, staging: Staging, pool: Pool, snapshot: InputSnapshot, fresh: bool) -> None:
        self.staging, self._store, self._pool = staging, staging.store, pool
        self._snapshot, self._is_fresh = snapshot, fresh
        self.code_used = snapshot.code_used
        self._is_debugging = isinstance(pool, DebugPool)
        # Nothing keeps a detector from remembering rows while it is debugged.
        self._id = "" if self._is_debugging else uuid.uuid4().hex
        self._outdated: set[Origin] = set()
        self._reused: dict[Origin, list[str]] = defaultdict(list)
        self.n_withdrawn = 0
        """How many stored trials were taken, and found to be out of date only later."""
        self._stored_keys: dict[str, str] = {}
        self._failures: dict[str, Failure] = {}  # Never stored, so that a rerun tries again.
        self._tracebacks: dict[tuple[str, str], str] = {}

    def complete(self, trials: Iterable[Trial], label: str) -> None:
        unique = {trial.key: trial for trial in trials}
        self._reuse([trial for trial in unique.values() if self._is_pending(trial)], label)
        if missing := list(filter(self._is_pending, unique.values())):
            if n_stored := len(unique.keys() & self._stored_keys.keys()):
                say(f"{label}: {n_stored} of {len(unique)} trials are already done.")
            # Closing takes the progress bar down before any error is shown.
            with closing(self._fitted(missing, f"{label}: fits")) as results:
                for trial, result in results:
                    self._keep(trial, result)

    def key(self, trial: Trial) -> str:
        """The trial's key in the store, which also tells apart a plug-in's outcomes."""
        return self._stored_keys.get(trial.key, trial.key)

    def outcome(self, trial: Trial) -> Outcome | Failure:
        outcome = self._failures.get(trial.key) or self._store.load(self.key(trial))
        assert outcome is not None
        return outcome

    def save_tracebacks(self, folder: Path) -> None:
        """Keep one for each way in which a detector failed, and none from an earlier run."""
        write_outputs(folder, {TRACEBACKS: "\n".join(self._tracebacks.values()) or None})
        if self._tracebacks:
            where = folder / TRACEBACKS
            say(f"The failures' tracebacks are in {where}; --debug stops at the first.")

    def _is_pending(self, trial: Trial) -> bool:
        return trial.key not in self._stored_keys and trial.key not in self._failures

    def _reuse(self, trials: list[Trial], label: str) -> None:
        """Take what the store has of these, unless a spot check shows that it is out of date."""
        stored = [each for trial in trials for each in self._versions(trial)]
        third_party = [each for each in stored if not each.trial.is_built_in]
        lacking = self.staging.restage(each.trial.facts for each in third_party)
        if lacking:
            say(f"{label}: stored trials whose data is missing are reused with no spot check.")
        checks = spot_checks(each for each in third_party if each.trial.facts not in lacking)
        checked = list({check.trial.key: check.trial for check in checks}.values())
        refitted = dict(self._fitted(checked, f"{label}: spot checks"))
        for check in checks:
            now, then = refitted[check.trial], self._store.load(check.key)
            if not (then and isinstance(now, Outcome) and now.has_scores_of(then)):
                self._withdraw(check.origin)
        for each in stored:
            if each.origin not in self._outdated and self._is_pending(each.trial):
                self._stored_keys[each.trial.key] = each.key
                self._reused[each.origin].append(each.trial.key)
                self._snapshot.note(each.trial, each.inputs)
        changed = {trial: result for trial, result in refitted.items() if self._is_pending(trial)}
        for trial, result in changed.items():
            self._keep(trial, result)
        for name in {t.detector: 0 for t, result in changed.items() if isinstance(result, Outcome)}:
            say(
                f"{name} now gives other scores than it stored, so its trials run again. "
                "Something that it reads has changed, or its seed does not decide its scores."
            )

    def _withdraw(self, origin: Origin) -> None:
        self._outdated.add(origin)
        for key in self._reused.pop(origin, ()):
            del self._stored_keys[key]
            self.n_withdrawn += 1

    def _versions(self, trial: Trial) -> Iterator[StoredOutcome]:
        for each in (StoredOutcome(trial, *version) for version in self._store.versions(trial.key)):
            if self._is_fresh:  # Remove it, or a later run would reuse it if this one stopped.
                self._store.remove(each.key)
            elif trial.is_built_in or (
                each.run_id
                and each.origin not in self._outdated
                and self._snapshot.matches(trial, each.inputs)
            ):
                yield each

    def _fitted(
        self, trials: list[Trial], label: str
    ) -> Generator[tuple[Trial, Outcome | Failure], None, None]:
        lacking = self.staging.restage(trial.facts for trial in trials)
        for trial in (trial for trial in trials if trial.facts in lacking):
            yield trial, Failure(f"the data set is unavailable: {lacking[trial.facts]}")
        if not (planned := batches(t for t in trials if t.facts not in lacking)):
            return
        bar = progress_bar(label, sum(map(len, planned)))
        # The bar would draw over a debugger's prompt.
        with nullcontext(lambda: None) if self._is_debugging else bar as advance:
            for fit, answer in self._pool.run(planned):
                for place, trial in enumerate(fit):
                    yield trial, answer if isinstance(answer, Failure) else answer[place]
                advance()

    def _keep(self, trial: Trial, result: Outcome | Failure) -> None:
        self._snapshot.note(trial, result.inputs)
        if isinstance(result, Outcome):
            result = result if trial.is_built_in else replace(result, run_id=self._id)
            self._stored_keys[trial.key] = self._store.save(trial.key, result)
            return
        self._failures[trial.key] = result
        if result.traceback:
            heading = f"{trial.detector} {json.dumps(trial.params)}, repeat {trial.split.repeat}"
            text = f"== {heading}\n{result.traceback}"
            self._tracebacks.setdefault((trial.detector, result.reason), text)


@contextmanager
def open_runner(
    folder: Path,
    detectors: Sequence[str],
    time_limit: float,
    jobs: int | None,
    address: str | None,
    *,
    debug: bool = False,
    fresh: bool = False,
) -> Iterator[Runner]:
    """Take sole use of the store in ``folder``, and leave no process or copy of the data behind."""
    if debug and address:
        raise ValueError("--debug runs the fits in this process, so it cannot go with --scheduler")
    folder.mkdir(parents=True, exist_ok=True)
    arrays = folder.resolve() / f"{FILE_NAME}-rows"
    snapshot = InputSnapshot(Setup.here(arrays, time_limit), detectors)
    with ExitStack() as stack:
        lock = FileLock(folder / f"{FILE_NAME}-lock")
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except Timeout:
            say(f"Waiting for another run to finish with {folder}.")
            stack.enter_context(lock)
        store = stack.enter_context(Store(folder))
        shutil.rmtree(arrays, ignore_errors=True)  # A killed run leaves them.
        arrays.mkdir()
        stack.callback(shutil.rmtree, arrays, ignore_errors=True)
        pool = _pool(snapshot, jobs, address, debug)
        stack.callback(pool.close)
        yield Runner(Staging(arrays, store), pool, snapshot, fresh)


def _pool(snapshot: InputSnapshot, jobs: int | None, address: str | None, debug: bool) -> Pool:
    if debug:
        return DebugPool(snapshot.setup)
    if address is None:
        return LocalPool(snapshot.setup, jobs)
    try:
        from occbench.benchmarks.running.dask_pool import ClusterPool
    except ImportError as error:
        raise ValueError("--scheduler needs Dask: install occbench with its dask extra") from error
    return ClusterPool(snapshot, address)
