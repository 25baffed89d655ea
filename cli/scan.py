"""occbench scan"""

from pathlib import Path
from typing import Annotated

import typer

from occbench.cli import options, table_options
from occbench.cli.model_options import Detector, Embed, Explain, Params, ending_on_interrupt


def scan(
    files: table_options.Files,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv, .tsv, .xlsx or .parquet file.")
    ],
    detector: Detector = None,
    params: Params = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share of the rows to flag.", show_default="0.05"),
    ] = None,
    explain: Explain = False,
    ignore: table_options.Ignore = None,
    keep: table_options.Keep = None,
    time: table_options.Time = None,
    group: table_options.Group = None,
    split: table_options.Split = None,
    seed: options.Seed = None,
    embed: Embed = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Rank a table's rows, or a folder's photographs, from the most anomalous. No labels needed."""
    from occbench.benchmarks import models

    options.load_plugins(plugins)
    with ending_on_interrupt():
        found = models.scan(
            files,
            out=out,
            explain=explain,
            detector=detector,
            params=options.parameters(params),
            threshold=threshold,
            ignore=options.names(ignore),
            keep=options.names(keep),
            time=time,
            group=group,
            split=split,
            seed=seed,
            embed=embed,
            device=device,
        )
    typer.echo(f"{found.attrs['summary']}\nSaved {out}")
