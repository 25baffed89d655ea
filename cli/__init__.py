"""The occbench command. Each of its commands parses options, and calls a function of `occbench`."""

import gc
import io
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

import occbench
from occbench.cli import models, results, running

app = typer.Typer(
    help="Benchmark one-class anomaly detectors, and take the best one away.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _import_quickly(function: str) -> None:
    """Imports leave no garbage, yet searching them for it takes a fifth of a short command."""
    gc.disable()
    getattr(occbench, function)
    gc.freeze()
    gc.enable()


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """A plug-in's ``sys.exit()`` would otherwise pass for the command's own success."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        if "numpy" not in sys.modules:  # This is the process's first command.
            _import_quickly(command.__name__)
        try:
            command(**arguments)
        except SystemExit as error:
            said = "" if error.code is None else repr(error.code)
            raise ValueError(f"a plug-in or a library called sys.exit({said})") from error

    return guarded


for command in (
    *(running.run, running.leaderboard, running.audit, results.table, results.report),
    *(results.scores, results.verify, running.merge, models.schema, running.compare),
    *(models.fit, models.score, models.scan, running.check),
):
    app.command()(_guarded(command))
app.command("list")(_guarded(running.catalogue))
app.command("data")(_guarded(running.fetch))


def main() -> None:
    """Run a command. Bad input is a ValueError or an OSError, and ends as one message."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A redirected table is UTF-8, like the files.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if "--debug" in sys.argv:  # Then the traceback is what is wanted.
        return app()
    try:
        return app()
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
    except ValueError as error:
        sys.exit(f"error: {error}")
