"""The commands that fit a model to the user's own data, and score with one."""

from pathlib import Path
from typing import Annotated

import typer

import occbench
from occbench.cli import options

Detector = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A name from `occbench list`.",
        show_default="ensemble; chi-square for a log; patch-knn for photographs",
    ),
]
Params = Annotated[
    list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="May be repeated.")
]
Explain = Annotated[
    bool, options.flag("--explain", "Name the columns that drove each alarm, or draw its heat map.")
]
_SCORES = "A .csv, .tsv, .xlsx or .parquet file."


def schema(
    table: options.Files,
    label: options.Label = None,
    normal: options.Normal = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    time: options.Time = None,
    group: options.Group = None,
    split: options.Split = None,
    schema: options.Schema = None,
) -> None:
    """Print each column's role and type as YAML, to edit and give back with --schema."""
    print(occbench.schema(**locals()))


def fit(
    table: options.Files,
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
        str | None, options.rule("A false-alarm rate, mean-std or native.", "0.05")
    ] = None,
    label: options.Label = None,
    normal: options.Normal = None,
    anomalous: options.Anomalous = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    time: options.Time = None,
    group: options.Group = None,
    split: options.Split = None,
    schema: options.Schema = None,
    test: options.Test = None,
    seed: options.Seed = None,
    embed: options.Embed = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Train a model on normal rows, and save it."""
    given = options.passed(locals(), "out", "params", "plugins")
    from occbench.models.model_file.archive import check_destination
    from occbench.models.writers import files_among

    check_destination(out, files_among(table, test))
    options.load_plugins(plugins)
    with options.ending_on_interrupt():
        model = occbench.fit(**given, params=options.settings(params))
    model.save(out)
    print(f"{model.summary}\nSaved {out}")


def score(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Written by `occbench fit`.")],
    table: options.Files,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=_SCORES, show_default="standard output")
    ] = None,
    threshold: Annotated[
        str | None, options.rule("Another false-alarm rate. Nothing is refitted.", "the model's")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Carry on a log from the last call that had this file."),
    ] = None,
    frozen: Annotated[
        bool, options.flag("--frozen", "Judge a log by its training alone, and learn no change.")
    ] = False,
    explain: Explain = False,
    report: Annotated[
        bool, options.flag("--report", "Draw the score and the incidents, in a page beside --out.")
    ] = False,
    label: options.Label = None,
    normal: options.Normal = None,
    anomalous: options.Anomalous = None,
    embed: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Where a photo model's network is, if it has moved."),
    ] = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Add anomaly_score and is_anomaly to every row. With labels, also say how the model did."""
    options.load_plugins(plugins)
    tally = occbench.score_file(**options.passed(locals(), "plugins"))
    typer.echo(tally, err=True)
    if tally.performance:
        typer.echo(tally.performance, err=out is None)
    if tally.report:
        typer.echo(f"Report: {tally.report}", err=True)


def scan(
    table: options.Files,
    out: Annotated[Path, typer.Option(metavar="FILE", help=_SCORES)],
    detector: Detector = None,
    params: Params = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share of the rows to flag.", show_default="0.05"),
    ] = None,
    explain: Explain = False,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    time: options.Time = None,
    group: options.Group = None,
    split: options.Split = None,
    schema: options.Schema = None,
    seed: options.Seed = None,
    embed: options.Embed = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Rank a table's rows, or a folder's photographs, from the most anomalous. No labels needed."""
    given = options.passed(locals(), "params", "plugins")
    options.load_plugins(plugins)
    with options.ending_on_interrupt():
        ranked = occbench.scan(**given, params=options.settings(params))
    print(f"{ranked.attrs['summary']}\nSaved {out}")
