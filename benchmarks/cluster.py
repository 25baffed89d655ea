"""Run fits on a Dask cluster. Importing this file needs the dask extra."""

import multiprocessing
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker

from occbench.benchmarks.outcome import Failure
from occbench.benchmarks.plan import Batch, Fit
from occbench.benchmarks.progress import say
from occbench.benchmarks.worker import Answer, Setup, Worker

FITS_PER_TASK = 24  # Enough to share work, and few enough to lose little with a worker.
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
        self._ship(self._run, _Site(setup, plugin_files))
        if not self._client.nthreads():
            say(f"Waiting for workers to join {address}.")

    def run(self, batches: list[Batch]) -> Iterator[tuple[Fit, Answer]]:
        trials = (trial for batch in batches for fit in batch for trial in fit)
        for array in {name for trial in trials for name in trial.facts.array_names}:
            if (name := f"{self._run}-{array}") not in self._shipments:
                self._ship(name, _Rows(self._run, self._setup.arrays / f"{array}.npy"))
        chunks = [
            batch[start : start + FITS_PER_TASK]
            for batch in batches
            for start in range(0, len(batch), FITS_PER_TASK)
        ]
        tasks = {
            self._client.submit(_run_fits, self._run, _Chunk(fits), pure=False, priority=-i): fits
            for i, fits in enumerate(chunks)
        }
        for task in as_completed(tasks, loop=self._client.loop):
            fits = tasks.pop(task)
            try:
                yield from zip(fits, task.result(), strict=True)
            except KilledWorker:
                yield from ((fit, Failure("every Dask worker that ran it died")) for fit in fits)
            except CancelledError as error:
                raise OSError(
                    f"the Dask scheduler at {self._address} was lost. Finished trials are kept: "
                    "run the same command again"
                ) from error

    def close(self) -> None:
        if self._client.status == "running":
            for name in reversed(self._shipments):
                with suppress(OSError):
                    self._client.unregister_worker_plugin(name)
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


def _run_fits(run: str, chunk: _Chunk) -> list[Answer]:
    site: Any = get_worker().plugins[run]
    worker = site.idle.pop()
    try:
        return [worker.run(fit) for fit in chunk.fits]
    finally:
        site.idle.append(worker)
