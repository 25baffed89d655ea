"""occbench score"""

from pathlib import Path
from typing import Annotated

import typer

from occbench.cli.options import Plugins, load_plugins


def score(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Written by `occbench fit`.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The table to score.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .xlsx or .parquet file.",
            show_default="standard output",
        ),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Name the columns that drove each alarm.")
    ] = False,
    plugins: Plugins = None,
) -> None:
    """Add anomaly_score and is_anomaly to every row of a table."""
    from occbench.benchmarks.models import score_file

    load_plugins(plugins)
    typer.echo(score_file(model, file, out, explain=explain), err=True)
