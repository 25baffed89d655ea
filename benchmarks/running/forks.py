"""Run a task in a process that has taken certain steps, and no others.

A worker forks to load a plug-in, that process forks to warm a detector up, and that one forks for
each split. So the costly steps are taken once, and what a detector remembers ends with its split.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from occbench.benchmarks.running.processes import DiedError, die_with

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    key: Hashable
    take: Callable[[], object] = field(compare=False)
    """It must not raise."""
    most_kept: int = field(default=16, compare=False)
    """How many forks for steps like this one stay alive."""


class SpentError(Exception):
    """This process could not fork, and has itself taken other steps. It must be replaced."""


_forks: dict[Step, "_Fork"] = {}
_taken_here: list[Step] = []


def call_after(steps: Sequence[Step], task: Callable[[], T]) -> T:
    if list(steps[: len(_taken_here)]) != _taken_here:
        raise SpentError
    if _taken_here or not steps or (steps[0] not in _forks and not _can_fork()):
        for step in steps[len(_taken_here) :]:
            _taken_here.append(step)
            step.take()
        return task()
    step, *rest = steps
    fork = _forks.pop(step, None)
    while len(_forks) >= step.most_kept:
        _forks.pop(next(iter(_forks))).kill()  # The one that has been idle longest.
    fork = _forks[step] = fork or _Fork(step)
    try:
        return fork.call(rest, task)
    except SpentError:
        _forks.pop(step).kill()
        return call_after(steps, task)
    finally:
        if not fork.process.is_alive() and _forks.get(step) is fork:
            del _forks[step]


class _Fork:
    def __init__(self, step: Step) -> None:
        self._connection, other_end = multiprocessing.Pipe()
        gc.freeze()  # A collection in the fork would otherwise copy every page, in the fit's time.
        self.process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(other_end, os.getpid(), step)
        )
        self.process.start()
        other_end.close()

    def call(self, steps: Sequence[Step], task: Callable[[], T]) -> T:
        try:
            self._connection.send((steps, task))
            # A process that the detector started can hold the pipe open after a crash.
            while not self._connection.poll(0.5):
                if not self.process.is_alive():
                    raise EOFError
            value, error = self._connection.recv()
        except (EOFError, OSError):
            self.process.join()
            code = self.process.exitcode or 0
            name = signal.Signals(-code).name if code < 0 else "EXIT"
            raise DiedError(f"{name}({code})") from None
        if error:
            raise error
        return value

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


def _serve(connection: Connection, parent_id: int, step: Step) -> None:
    die_with(parent_id)
    _forks.clear()
    step.take()
    while True:
        reply: tuple[Any, Exception | None]
        try:
            reply = call_after(*connection.recv()), None
        except (DiedError, SpentError) as error:
            reply = None, error
        connection.send(reply)


def _can_fork() -> bool:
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
