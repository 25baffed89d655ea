from pathlib import Path
from typing import Annotated

import typer

from occbench.cli import options


def audit(
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A YAML file or a built-in name.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the results go.", show_default="results/SUITE"),
    ] = None,
    jobs: options.Jobs = None,
    plugin: options.Plugins = None,
    report: Annotated[bool, typer.Option("--report", help="Also write report.html.")] = False,
) -> None:
    """Run a suite, and the changes that may explain the published figures that it misses."""
    from occbench.benchmarks.audit import audit
    from occbench.cli.output import show_results

    results = audit(suite, out, plugins=plugin or (), jobs=jobs, report=report)
    show_results(results, with_report=report)
