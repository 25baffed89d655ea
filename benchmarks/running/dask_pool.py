"""Run fits on a Dask cluster. Importing this file needs the dask extra."""

import multiprocessing
import shutil
import tempfile
import time
import uuid
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import distributed
from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker

from occbench.benchmarks.outcome import Failure
from occbench.benchmarks.planning.fingerprint import ABSENT, Inputs, path_of
from occbench.benchmarks.planning.trials import Batch, Fit, Trial
from occbench.benchmarks.running.file_watcher import InputSnapshot
from occbench.benchmarks.running.in_worker import Answer, warm_up_key
from occbench.benchmarks.running.local_pool import Worker
from occbench.benchmarks.running.worker_setup import Setup, mirrored
from occbench.common.progress import say
from occbench.common.writing import write_atomically

FITS_PER_TASK = 24  # Enough to share work, and few enough to keep many workers busy.
SAVE_SECONDS = 2
CONNECT_SECONDS = 10


class ClusterPool:
    def __init__(self, snapshot: InputSnapshot, address: str) -> None:
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError as error:
            raise OSError(f"no Dask scheduler answers at {address}") from error
        self._snapshot, self._setup, self._address = snapshot, snapshot.setup, address
        self._run = f"occbench-{uuid.uuid4().hex}"
        self._n_shipments = 0
        self._tried_on_noise: set[Hashable] = set()
        self._sent: dict[Path, int] = {}
        """Each file, with the number of the shipment that it went in."""
        self._client.register_plugin(_CleanUp(self._run, self._client.id), name=self._run)
        # The scheduler hands a plugin to each worker once, including workers that join later.
        self._client.register_plugin(_RunOnWorker(self._setup), name=self._run)
        if not self._client.nthreads():
            say(f"Waiting for workers to join {address}.")

    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]:
        trials = [trial for batch in batches for fit in batch for trial in fit]
        self._send(self._files_of(trials))
        for array in {name for trial in trials for name in trial.facts.array_names}:
            self._send({self._setup.arrays / f"{array}.npy"})  # One at a time, to spare memory.
        chunks = (
            batch[start : start + FITS_PER_TASK]
            for batch in batches
            for start in range(0, len(batch), FITS_PER_TASK)
        )
        pending, tasks = distributed.as_completed(loop=self._client.loop), {}

        def submit(fits: list[Fit], **options: Any) -> None:
            # The partial hides the list from Dask, which would otherwise search it for tasks.
            task = self._client.submit(partial(_run_fits, self._run, fits), pure=False, **options)
            tasks[task] = fits, self._n_shipments
            pending.add(task)

        for place, chunk in enumerate(chunks):
            submit(chunk, priority=-place)
        for task in pending:
            fits, n_shipped = tasks.pop(task)
            try:
                address, answers = task.result()
            except KilledWorker:
                answers = [Failure("every Dask worker that ran it died")] * len(fits)
            except CancelledError as error:
                raise OSError(
                    f"the Dask scheduler at {self._address} was lost. Finished trials are kept: "
                    "run the same command again"
                ) from error
            if rest := fits[len(answers) :]:  # That worker has the cache of shared work.
                submit(rest, priority=1, workers=[address], allow_other_workers=True)
            for fit, answer in zip(fits, answers, strict=False):
                inputs = (answer if isinstance(answer, Failure) else answer[0]).inputs
                differing = self._differing(fit[0], inputs)
                files = self._paths(fit[0], differing)
                self._send(files)
                if any(self._sent[file] > n_shipped for file in files):  # They were sent too late.
                    submit([fit], priority=1)
                elif differing and not isinstance(answer, Failure):
                    yield fit, Failure(f"the worker has another {differing[0]} than this machine")
                else:
                    yield fit, answer

    def close(self) -> None:
        self._client.close()

    def _files_of(self, trials: list[Trial]) -> set[Path]:
        """Learn what third-party detectors read, by fitting each to noise here."""
        files: set[Path] = set()
        with closing(Worker(self._setup)) as worker:
            for trial in filter(self._setup.third_party, trials):
                if (kind := warm_up_key(trial)) not in self._tried_on_noise:
                    self._tried_on_noise.add(kind)
                    params = {k: v for k, v in trial.params.items() if k != "device"}
                    files |= self._paths(trial, worker.inputs_of(replace(trial, params=params)))
        return files

    def _differing(self, trial: Trial, inputs: Inputs) -> list[str]:
        here = {entry: self._snapshot.state(trial, entry) for entry in inputs}
        return [entry for entry, there in inputs.items() if here[entry] not in (there, ABSENT)]

    def _paths(self, trial: Trial, entries: Iterable[str]) -> set[Path]:
        home, paths = self._setup.home_of(trial), []
        for entry in entries:
            if entry.startswith("file "):
                paths.append(path_of(entry, home))
            elif entry.startswith("folder ") and path_of(entry, home).is_dir():
                paths += path_of(entry, home).iterdir()
        return {path for path in paths if path.is_file()}

    def _send(self, files: set[Path]) -> None:
        if new := files - self._sent.keys():
            self._n_shipments += 1
            self._sent |= dict.fromkeys(new, self._n_shipments)
            name = f"{self._run}-{self._n_shipments}"
            self._client.register_plugin(_SendFiles(self._run, new), name=name)


class _RunOnWorker(WorkerPlugin):
    """One run's folder and processes on a Dask worker."""

    def __init__(self, setup: Setup) -> None:
        self.local = setup

    def setup(self, worker: Any) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=worker.local_directory)).resolve()
        here = self.local.on_another_machine(self.folder)
        # Under a nanny this is a daemon process, which Python forbids to have children.
        multiprocessing.current_process().daemon = False
        self.workers = [Worker(here) for _ in range(worker.state.nthreads)]
        self.idle = list(self.workers)

    def teardown(self, worker: Any) -> None:
        for process in self.workers:
            process.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class _SendFiles(WorkerPlugin):
    """Rows, plug-ins and what they read, laid out as they are on the driver."""

    def __init__(self, run: str, paths: set[Path]) -> None:
        self.run, self.contents = run, {path: path.read_bytes() for path in paths}

    def setup(self, worker: Any) -> None:
        site = worker.plugins[self.run]
        for path, content in self.contents.items():
            write_atomically(mirrored(path, site.folder), content)
        for process in site.workers:  # It may remember a file as missing.
            process.reload()
        self.contents = {}


class _CleanUp(SchedulerPlugin):
    """Takes a run's rows and processes off the workers when its driver leaves, or is killed."""

    def __init__(self, run: str, driver: str) -> None:
        self.name, self.driver = run, driver

    def remove_client(self, scheduler: Any, client: str) -> None:
        async def clear() -> None:
            for name in [name for name in scheduler.worker_plugins if name.startswith(self.name)]:
                await scheduler.unregister_worker_plugin(None, name)
            scheduler.remove_plugin(self.name)

        if client == self.driver:
            scheduler.loop.add_callback(clear)


def _run_fits(run: str, fits: list[Fit]) -> tuple[str, list[Answer]]:
    """Return early once there is work worth saving. The driver sends the rest again."""
    site: Any = get_worker().plugins[run]
    worker, began, answers = site.idle.pop(), time.monotonic(), []
    try:
        for fit in fits:
            answers.append(worker.run(fit))
            if time.monotonic() - began > SAVE_SECONDS:
                break
    finally:
        site.idle.append(worker)
    return get_worker().address, answers
