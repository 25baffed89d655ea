"""Tell the user how a run is going. All of it goes to standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

LOG_SECONDS = 30
MANY_ROWS = 50_000


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield a function to call with the steps done. A log file gets a line now and then instead.

    With no ``total``, the bar only shows that work goes on.
    """
    console = Console(stderr=True)
    count = MofNCompleteColumn() if total else TimeElapsedColumn()
    columns = TextColumn(label), BarColumn(), count, TextColumn("{task.description}")
    began = logged = time.monotonic()
    done = 0
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        console.show_cursor(True)  # Ctrl-C may end the process before it could be shown again.
        task = bar.add_task("", total=total)
        if bar.disable and not total:
            say(f"{label}...")

        def advance(steps: int = 1) -> None:
            nonlocal done, logged
            done, now = done + steps, time.monotonic()
            state = f"{done:,} so far"
            if total:
                spent = timedelta(seconds=round(now - began))
                left = timedelta(seconds=round((now - began) * (total - done) / done))
                state = f"{spent} spent, {left} remaining"
            bar.update(task, completed=done, description=state)
            if bar.disable and (now - logged >= LOG_SECONDS or done == total):
                logged = now
                say(f"{label} {done}/{total}, {state}" if total else f"{label}: {state}")

        yield advance


@contextmanager
def rows_bar(label: str, total: int = 0) -> Iterator[Callable[[int], None]]:
    """Count rows, but show nothing until there are enough of them to wait for."""
    unshown, show = 0, None
    with ExitStack() as stack:

        def advance(rows: int) -> None:
            nonlocal unshown, show
            unshown += rows
            if not show and max(unshown, total) >= MANY_ROWS:
                show = stack.enter_context(progress_bar(label, total or None))
            if show:
                show(unshown)
                unshown = 0

        yield advance
