"""Tell the user how a run is going. All of it goes to standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

LOG_SECONDS = 30


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. A log file gets a line now and then instead."""
    console = Console(stderr=True)
    columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    began = logged = time.monotonic()
    done = 0
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def advance() -> None:
            nonlocal done, logged
            done, now = done + 1, time.monotonic()
            spent = timedelta(seconds=round(now - began))
            left = timedelta(seconds=round((now - began) * (total - done) / done))
            times = f"{spent} spent, {left} remaining"
            bar.update(task, completed=done, description=times)
            if bar.disable and (now - logged >= LOG_SECONDS or done == total):
                logged = now
                say(f"{label} {done}/{total}, {times}")

        yield advance
