"""occbench score"""

from pathlib import Path
from typing import Annotated

import typer

from occbench.cli import options, table_options
from occbench.cli.model_options import Explain


def score(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Written by `occbench fit`.")],
    files: table_options.Files,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .xlsx or .parquet file.",
            show_default="standard output",
        ),
    ] = None,
    explain: Explain = False,
    label: table_options.Label = None,
    normal: table_options.Normal = None,
    anomalous: table_options.Anomalous = None,
    embed: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Where a photo model's network is, if it has moved."),
    ] = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Add anomaly_score and is_anomaly to every row. With labels, also say how the model did."""
    from occbench.benchmarks.models import score_file

    options.load_plugins(plugins)
    tally = score_file(
        model,
        files,
        out,
        explain=explain,
        label=label,
        normal=normal or (),
        anomalous=anomalous or (),
        embed=embed,
        device=device,
    )
    typer.echo(tally, err=True)
    if tally.performance:
        typer.echo(tally.performance, err=out is None)
