"""Run fits on a Dask cluster. Importing this file needs the dask extra."""

import multiprocessing
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import (
    Client,
    KilledWorker,
    SchedulerPlugin,
    WorkerPlugin,
    as_completed,
    get_worker,
)

from occbench.benchmarks.planning.plan import Batch, Fit
from occbench.benchmarks.records.outcome import Failure
from occbench.benchmarks.running.worker import Answer, Setup, Worker
from occbench.common.progress import say

FITS_PER_TASK = 24  # Enough to share work, and few enough to keep many workers busy.
SAVE_SECONDS = 2
CONNECT_SECONDS = 10


class ClusterPool:
    def __init__(self, setup: Setup, address: str, plugin_files: list[Path]) -> None:
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError as error:
            raise OSError(f"no Dask scheduler answers at {address}") from error
        self._setup, self._address = setup, address
        self._run = f"occbench-{uuid.uuid4().hex}"
        self._shipments: list[str] = []
        self._client.register_plugin(_Janitor(self._run, self._client.id), name=self._run)
        self._ship(self._run, _Site(setup, plugin_files))
        if not self._client.nthreads():
            say(f"Waiting for workers to join {address}.")

    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]:
        trials = (trial for batch in batches for fit in batch for trial in fit)
        for array in {name for trial in trials for name in trial.facts.array_names}:
            if (name := f"{self._run}-{array}") not in self._shipments:
                self._ship(name, _Rows(self._run, self._setup.arrays / f"{array}.npy"))
        chunks = (
            batch[start : start + FITS_PER_TASK]
            for batch in batches
            for start in range(0, len(batch), FITS_PER_TASK)
        )
        pending, tasks = as_completed(loop=self._client.loop), {}

        def submit(fits: list[Fit], **options: Any) -> None:
            task = self._client.submit(_run_fits, self._run, _Chunk(fits), pure=False, **options)
            tasks[task] = fits
            pending.add(task)

        for place, chunk in enumerate(chunks):
            submit(chunk, priority=-place)
        for task in pending:
            fits = tasks.pop(task)
            try:
                address, answers = task.result()
            except KilledWorker:
                answers = [Failure("every Dask worker that ran it died")] * len(fits)
            except CancelledError as error:
                raise OSError(
                    f"the Dask scheduler at {self._address} was lost. Finished trials are kept: "
                    "run the same command again"
                ) from error
            if rest := fits[len(answers) :]:  # Back to where the shared work is.
                submit(rest, priority=1, workers=[address], allow_other_workers=True)
            yield from zip(fits, answers, strict=False)

    def close(self) -> None:
        self._client.close()

    def _ship(self, name: str, plugin: WorkerPlugin) -> None:
        """The scheduler hands a plugin to each worker once, including workers that join later."""
        self._client.register_plugin(plugin, name=name)
        self._shipments.append(name)


class _Chunk:
    """Hides a list from Dask, which would otherwise search it for tasks."""

    def __init__(self, fits: list[Fit]) -> None:
        self.fits = fits


class _Site(WorkerPlugin):
    """One run's folder and processes on a Dask worker."""

    def __init__(self, setup: Setup, plugin_files: list[Path]) -> None:
        self.local = setup
        # Each plug-in goes with the modules beside it, in a folder of its own.
        self.plugins = [f"{i}/{plugin.name}" for i, plugin in enumerate(setup.plugins)]
        self.files = {
            f"{i}/{path.relative_to(plugin.parent).as_posix()}": path.read_bytes()
            for i, plugin in enumerate(setup.plugins)
            for path in (plugin, *plugin_files)
            if path.is_relative_to(plugin.parent)
        }

    def setup(self, worker: Any) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=worker.local_directory))
        for name, content in self.files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)
        plugins = tuple(self.folder / name for name in self.plugins)
        here = replace(self.local, arrays=self.folder, plugins=plugins)
        # Under a nanny this is a daemon process, which Python forbids to have children.
        multiprocessing.current_process().daemon = False
        self.workers = [Worker(here) for _ in range(worker.state.nthreads)]
        self.idle = list(self.workers)

    def teardown(self, worker: Any) -> None:
        for process in self.workers:
            process.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class _Rows(WorkerPlugin):
    def __init__(self, run: str, path: Path) -> None:
        self.run, self.file_name, self.content = run, path.name, path.read_bytes()

    def setup(self, worker: Any) -> None:
        (worker.plugins[self.run].folder / self.file_name).write_bytes(self.content)
        self.content = b""


class _Janitor(SchedulerPlugin):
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


def _run_fits(run: str, chunk: _Chunk) -> tuple[str, list[Answer]]:
    """Return early once there is work worth saving. The driver sends the rest again."""
    site: Any = get_worker().plugins[run]
    worker, began, answers = site.idle.pop(), time.monotonic(), []
    try:
        for fit in chunk.fits:
            answers.append(worker.run(fit))
            if time.monotonic() - began > SAVE_SECONDS:
                break
    finally:
        site.idle.append(worker)
    return get_worker().address, answers
