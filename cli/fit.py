"""occbench fit"""

from pathlib import Path
from typing import Annotated

import typer

from occbench.cli import options, table_options
from occbench.cli.model_options import Detector, Embed, Params, ending_on_interrupt


def fit(
    files: table_options.Files,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    detector: Detector = None,
    comparison: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="Repeat the winner and settings of this comparison."
        ),
    ] = None,
    params: Params = None,
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="RULE", help="A false-alarm rate, mean-std or native.", show_default="0.05"
        ),
    ] = None,
    label: table_options.Label = None,
    normal: table_options.Normal = None,
    anomalous: table_options.Anomalous = None,
    ignore: table_options.Ignore = None,
    keep: table_options.Keep = None,
    time: table_options.Time = None,
    group: table_options.Group = None,
    split: table_options.Split = None,
    test: table_options.Test = None,
    seed: options.Seed = None,
    embed: Embed = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Train a model on normal rows, and save it."""
    from occbench.benchmarks import models
    from occbench.benchmarks.models import destinations
    from occbench.benchmarks.models.model_file import archive

    archive.check_destination(out, destinations.files_among(files, test))
    options.load_plugins(plugins)
    with ending_on_interrupt():
        model = models.fit(
            files,
            detector,
            params=options.parameters(params),
            threshold=options.rule(threshold),
            comparison=comparison,
            label=label,
            normal=normal or (),
            anomalous=anomalous or (),
            ignore=options.names(ignore) or (),
            keep=options.names(keep) or (),
            time=time,
            group=group,
            split=split,
            test=test or None,
            seed=seed,
            embed=embed,
            device=device,
        )
    models.save(model, out)
    typer.echo(f"{model.summary}\nSaved {out}")
