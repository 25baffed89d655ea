"""The occbench command. Each command imports what it needs when it runs, so --help is quick."""

import sys
import warnings

import typer

from occbench.cli import check, compare, data, fit, listing, report, run, score, table

app = typer.Typer(
    help="Benchmark one-class anomaly detectors, and take the best one away.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run.run)
app.command()(table.table)
app.command()(report.report)
app.command("list")(listing.listing)
app.command()(data.data)
app.command()(check.check)
app.command()(compare.compare)
app.command()(fit.fit)
app.command()(score.score)


def main() -> None:
    """Run a command. Bad input is a ValueError or an OSError, and ends as one message."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        app()
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
    except ValueError as error:
        sys.exit(f"error: {error}")
