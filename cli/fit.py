"""occbench fit"""

from pathlib import Path
from typing import Annotated

import typer

from occbench.cli.options import Plugins, Seed, load_plugins, names


def fit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of normal rows.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    detector: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name from `occbench list`.")
    ] = None,
    comparison: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Use what won the comparison in this folder."),
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="May be repeated.")
    ] = None,
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="RULE", help="A false-alarm rate, mean-std or native.", show_default="0.05"
        ),
    ] = None,
    ignore: Annotated[str | None, typer.Option(metavar="A,B", help="Columns to leave out.")] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that says which are normal.")
    ] = None,
    normal: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="The label of normal rows. May be repeated."),
    ] = None,
    seed: Seed = None,
    plugins: Plugins = None,
) -> None:
    """Train a model on normal rows, and save it."""
    from occbench.benchmarks.models import fit_file
    from occbench.benchmarks.models.settings import parse_settings

    load_plugins(plugins)
    model = fit_file(
        file,
        out,
        detector,
        params=parse_settings(param or [], threshold),
        comparison=comparison,
        ignore=names(ignore) or (),
        label=label,
        normal=normal or (),
        seed=seed or 0,
    )
    typer.echo(f"{model.summary}\nSaved {out}")
