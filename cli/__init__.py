"""The occbench command. Each command imports what it needs when it runs, so --help is quick."""

import io
import sys
import warnings

import typer

from occbench.cli import (
    audit,
    check,
    compare,
    data,
    fit,
    listing,
    merge,
    report,
    run,
    scan,
    score,
    scores,
    table,
    verify,
)

app = typer.Typer(
    help="Benchmark one-class anomaly detectors, and take the best one away.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run.run)
app.command()(audit.audit)
app.command()(table.table)
app.command()(report.report)
app.command()(scores.scores)
app.command()(verify.verify)
app.command()(merge.merge)
app.command("list")(listing.listing)
app.command()(data.data)
app.command()(check.check)
app.command()(compare.compare)
app.command()(fit.fit)
app.command()(score.score)
app.command()(scan.scan)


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
