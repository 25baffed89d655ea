"""Worker processes and their forks, which can be killed at any moment and outlive no parent."""

import ctypes
import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import psutil
from joblib.externals import loky
from joblib.externals.loky.process_executor import BrokenProcessPool

T = TypeVar("T")

# With one thread each, the numbers cannot depend on how many workers there are.
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
_SET_PARENT_DEATH_SIGNAL = 1


class DiedError(Exception):
    """A process ended in the middle of a call. The message says how."""


class Process:
    """It starts at the first call, and again after `stop`, and runs ``prepare`` first."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        self._prepare = prepare
        self._executor: loky.ProcessPoolExecutor | None = None
        # Linux kills the process when the thread that started it ends, so this one must last.
        self._starter = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._is_closed = False

    def call(self, seconds: float | None, function: Callable[..., T], *arguments: Any) -> T:
        """Raise TimeoutError after ``seconds``, which do not include starting up."""
        try:
            return self._started().submit(function, *arguments).result(seconds)
        except TimeoutError:
            self.stop()
            raise
        except BrokenProcessPool as error:
            self.stop()
            how = str(error).partition("exit codes of the workers are {")[2].partition("}")[0]
            raise DiedError(how) from None

    def stop(self) -> None:
        with self._lock:
            if self._executor is not None:
                _shut_down(self._executor)
            self._executor = None

    def close(self) -> None:
        """Kill the process for good, even in the middle of a call. Any thread may call this."""
        self._is_closed = True
        self.stop()
        self._starter.shutdown()

    def _started(self) -> loky.ProcessPoolExecutor:
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the run has ended")
            if self._executor is not None:
                return self._executor
            executor = self._executor = loky.ProcessPoolExecutor(
                1, initializer=_become_a_worker, initargs=(os.getpid(),), env=_ONE_THREAD
            )
            ready = self._starter.submit(executor.submit, _prepared, self._prepare).result()
        ready.result()
        return executor


def _shut_down(executor: loky.ProcessPoolExecutor) -> None:
    # loky does not wait for the daemon thread that feeds its queue. If Python exits while that
    # thread frees the queue's semaphores, loky prints a warning of a leak.
    queue = executor._call_queue
    executor.shutdown(kill_workers=True)
    if feeder := queue._thread:
        feeder.join(1)  # It never ends if it was sending to the process that was killed.


def die_with(parent_id: int) -> None:
    def watch() -> None:
        while psutil.Process().ppid() == parent_id:
            time.sleep(0.2)
        os._exit(1)

    if sys.platform == "linux":  # This works even while a detector holds the interpreter's lock.
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        if os.getppid() != parent_id:
            os._exit(1)
    else:
        threading.Thread(target=watch, daemon=True).start()


def _become_a_worker(parent_id: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle.
    # loky would take a loaded data set for a leak, and swap this process for an unprepared one.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    os.dup2(2, 1)  # What a detector prints must not end up among the results.
    die_with(parent_id)
    gc.disable()  # Until the libraries are imported, which leaves no garbage to find.
    # A process that a detector forks would hold the pipes open, and so hide its parent's crash.
    forking: dict[str, int] = {}
    os.register_at_fork(
        before=lambda: forking.update(parent_id=os.getpid()),
        after_in_child=lambda: die_with(**forking),
    )


def _prepared(prepare: Callable[[], None]) -> None:
    gc.freeze()
    gc.enable()
    prepare()


class Fork:
    def __init__(self) -> None:
        self._connection, other_end = multiprocessing.Pipe()
        gc.freeze()  # A collection in the fork would otherwise copy every page, in the fit's time.
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=_serve, args=(other_end,))
        self.process.start()
        other_end.close()

    def call(self, task: Callable[[], T]) -> T:
        """The task must not raise."""
        try:
            self._connection.send(task)
            # A process that compiled code forked can hold the pipe open after a crash.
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


def _serve(connection: Connection) -> None:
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
