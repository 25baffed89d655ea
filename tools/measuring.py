"""Run a piece of work in a fresh process, and watch its time and memory from outside.

Times are CPU seconds, which other work on the machine disturbs far less than it does the clock.
"""

import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

POLL_SECONDS = 0.03
MAX_RUNS, ENOUGH_SECONDS = 3, 3
Work = Callable[[], Any]


@dataclass(frozen=True)
class Measurement:
    result: Any
    """What the work returned, or None if it was stopped at the time limit."""
    start_mb: float
    """Resident memory once the libraries and the data are loaded."""
    peak_mb: float


def measure(prepare: Callable[[], Work], limit: float = 1e9) -> Measurement:
    """Call ``prepare`` to load and warm up, and measure the function it returns, on one thread."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(prepare, sender), daemon=True)
    child.start()
    sender.close()
    try:
        start = peak = receiver.recv()
        watched = psutil.Process(child.pid)
        deadline = _seconds(watched) + limit
        while not (is_done := receiver.poll(POLL_SECONDS)) and _seconds(watched) < deadline:
            peak = max(peak, watched.memory_info().rss)
        return Measurement(receiver.recv() if is_done else None, start / 1e6, peak / 1e6)
    except EOFError:
        raise ChildProcessError(f"{prepare} raised an error or was killed") from None
    finally:
        child.kill()
        child.join()


def _serve(prepare: Callable[[], Work], sender: Connection) -> None:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        work = prepare()
    with threadpool_limits(1):  # Again, for the libraries that preparing has loaded.
        sender.send(psutil.Process().memory_info().rss)
        sender.send(work())


def measure_command(folder: Path, *arguments: str) -> tuple[float, float, str]:
    return measure_python(folder, "-m", "occbench.cli", *arguments)


def measure_python(folder: Path, *arguments: str) -> tuple[float, float, str]:
    """Return the CPU seconds and peak MB of a program and its workers, and its output."""
    began = _children_seconds()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        command = [sys.executable, "-P", *arguments]
        main = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        seconds: dict[int, float] = {}
        peak, listed = 0, -math.inf
        while main.poll() is None:
            with suppress(psutil.NoSuchProcess):
                if time.monotonic() > listed + 2:  # Listing reads every process on the machine.
                    family, listed = [main, *main.children(recursive=True)], time.monotonic()
                seconds |= {process.pid: _seconds(process) for process in family}
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(POLL_SECONDS)
        output.seek(0)
        if main.returncode:
            raise ChildProcessError(f"{' '.join(arguments)} failed:\n{output.read()}")
        # Polling misses a process's last moments, and the system's count any that was not awaited.
        return max(sum(seconds.values()), _children_seconds() - began), peak / 1e6, output.read()


def _children_seconds() -> float:
    return sum(os.times()[2:4])


def _seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def timed(work: Work) -> tuple[float, Any]:
    """Return the CPU seconds of the quickest of a few runs, and what that run returned."""

    def run() -> tuple[float, Any]:
        began, result = time.process_time(), work()
        return time.process_time() - began, result

    return quickest(run, lambda outcome: outcome[0])


def quickest(run: Work, seconds: Callable[[Any], float] = float) -> Any:
    """Repeat a short run, which noise upsets most, and keep the quickest."""
    runs = [run()]
    while len(runs) < MAX_RUNS and sum(map(seconds, runs)) < ENOUGH_SECONDS:
        runs.append(run())
    return min(runs, key=seconds)
