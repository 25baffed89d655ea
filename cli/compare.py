from pathlib import Path
from typing import Annotated

import typer

from occbench.cli import options


def compare(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table, an .npz, or a folder of images.")
    ],
    normal: Annotated[
        list[str], typer.Option(metavar="VALUE", help="The label of normal rows. May be repeated.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column of labels.")
    ] = None,
    anomalous: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="Likewise for anomalies.", show_default="the rest"),
    ] = None,
    ignore: Annotated[
        str | None, typer.Option(metavar="COLUMN,...", help="Columns to leave out.")
    ] = None,
    detectors: options.Detectors = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="Search a small grid for each, on validation rows.")
    ] = False,
    repeats: options.Repeats = None,
    threshold: options.Rule = None,
    jobs: options.Jobs = None,
    seed: options.Seed = None,
    plugin: options.Plugins = None,
) -> None:
    """Rank detectors on your own labelled data, and write a report."""
    from occbench import benchmarks
    from occbench.benchmarks.planning.own_data import DETECTORS, file_suite
    from occbench.cli.output import show_results

    columns = options.names(ignore) or ()
    results = benchmarks.run(
        file_suite(file, label, normal, anomalous=anomalous or (), ignore=columns, tune=tune),
        out,
        detectors=options.names(detectors) or DETECTORS,
        repeats=repeats,
        seed=seed,
        threshold=options.rule(threshold),
        plugins=plugin or (),
        jobs=jobs,
        report=True,
    )
    show_results(results, with_report=True)
