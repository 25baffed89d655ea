"""Run a piece of work in a fresh process, and watch its time and memory from outside."""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

from occbench.benchmarks.records.provenance import hardware

POLL_SECONDS = 0.01
MAX_RUNS, ENOUGH_SECONDS = 3, 3
Work = Callable[[], Any]


@dataclass(frozen=True)
class Measurement:
    result: Any
    """What the work returned, or None if it was stopped at the time limit."""
    start_mb: float
    """Resident memory once the libraries and the data are loaded."""
    peak_mb: float


def measure(prepare: Callable[[], Work], threads: int = 1, limit: float = 1e9) -> Measurement:
    """Call ``prepare`` to load and warm up, and then measure the function that it returns."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(prepare, threads, sender), daemon=True)
    child.start()
    sender.close()
    try:
        start = peak = receiver.recv()
        watched, deadline = psutil.Process(child.pid), time.monotonic() + limit
        while not (is_done := receiver.poll(POLL_SECONDS)) and time.monotonic() < deadline:
            peak = max(peak, watched.memory_info().rss)
        return Measurement(receiver.recv() if is_done else None, start / 1e6, peak / 1e6)
    except EOFError:
        raise ChildProcessError(f"{prepare} raised an error or was killed") from None
    finally:
        child.kill()
        child.join()


def _serve(prepare: Callable[[], Work], threads: int, sender: Connection) -> None:
    warnings.simplefilter("ignore")
    with threadpool_limits(threads):
        work = prepare()
    with threadpool_limits(threads):  # Again, for the libraries that preparing has loaded.
        sender.send(psutil.Process().memory_info().rss)
        sender.send(work())


def quickest(run: Work, seconds: Callable[[Any], float] = float) -> Any:
    """Repeat a short run, which noise upsets most, and keep the quickest."""
    runs = [run()]
    while len(runs) < MAX_RUNS and sum(map(seconds, runs)) < ENOUGH_SECONDS:
        runs.append(run())
    return min(runs, key=seconds)


def markdown(table: pd.DataFrame) -> str:
    return table.to_markdown(index=False, disable_numparse=True)


def save(folder: Path, name: str, rows: pd.DataFrame, paragraphs: list[str]) -> None:
    """Write NAME.csv, and NAME.md with the hardware under it, which is also printed."""
    machine = "; ".join(f"{part}: {value}" for part, value in hardware().items())
    summary = "\n\n".join([*paragraphs, f"Measured on {machine}."]) + "\n"
    rows.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")
    (folder / f"{name}.md").write_text(summary, encoding="utf-8")
    print(summary)
