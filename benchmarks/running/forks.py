"""Run each split in a fork of a warmed-up process, so that what a detector remembers ends there."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from occbench.benchmarks.running.processes import DiedError, die_with

T = TypeVar("T")


class Fork:
    def __init__(self) -> None:
        self._connection, other_end = multiprocessing.Pipe()
        gc.freeze()  # A collection in the fork would otherwise copy every page, in the fit's time.
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=_serve, args=(other_end, os.getpid()))
        self.process.start()
        other_end.close()

    def call(self, task: Callable[[], T]) -> T:
        """The task must not raise."""
        try:
            self._connection.send(task)
            # A process that the detector started can hold the pipe open after a crash.
            while not self._connection.poll(0.5):
                if not self.process.is_alive():
                    raise EOFError
            return self._connection.recv()
        except (EOFError, OSError):
            self.process.join()
            code = self.process.exitcode or 0
            name = signal.Signals(-code).name if code < 0 else "EXIT"
            raise DiedError(f"{name}({code})") from None

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


def _serve(connection: Connection, parent_id: int) -> None:
    die_with(parent_id)
    while True:
        connection.send(connection.recv()())


def can_fork() -> bool:
    """A fork has none of its parent's threads, so CUDA, JAX or a pool would hang in it."""
    if sys.platform != "linux":
        return False
    # Nothing ever waits for tqdm's thread, or for the one that tidies pyarrow's memory.
    harmless = {t.native_id for t in threading.enumerate() if type(t).__name__ == "TMonitor"}
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            is_harmless = int(task.name) in harmless or "jemalloc" in (task / "comm").read_text()
            if not is_harmless and int(task.name) != threading.get_native_id():
                return False
    return True
