from pathlib import Path
from typing import Annotated

import typer

from occbench.cli import options, table_options
from occbench.cli.model_options import Embed


def compare(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="Tables with the same columns, or a folder of tables or images."
        ),
    ],
    normal: table_options.Normal,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    label: table_options.Label = None,
    anomalous: table_options.Anomalous = None,
    test: table_options.Test = None,
    ignore: table_options.Ignore = None,
    keep: table_options.Keep = None,
    time: table_options.Time = None,
    group: table_options.Group = None,
    split: table_options.Split = None,
    detectors: options.Detectors = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="Search a small grid for each, on validation rows.")
    ] = False,
    repeats: options.Repeats = None,
    threshold: options.Rule = None,
    jobs: options.Jobs = None,
    seed: options.Seed = None,
    embed: Embed = None,
    device: options.Device = "cpu",
    plugin: options.Plugins = None,
) -> None:
    """Find the detector to use on your own labelled data, and write a report."""
    from occbench import benchmarks
    from occbench.benchmarks.planning.comparison_suite import default_detectors, file_suite
    from occbench.cli.output import show_results

    suite = file_suite(
        files,
        tune=tune,
        embed=embed,
        label=label,
        normal=normal,
        anomalous=anomalous,
        test=[path.absolute() for path in test or ()],
        ignore=options.names(ignore),
        keep=options.names(keep),
        time=time,
        group=group,
        split=split,
    )
    results = benchmarks.run(
        suite,
        out,
        detectors=options.names(detectors) or default_detectors(suite),
        repeats=repeats,
        seed=seed,
        threshold=options.rule(threshold),
        plugins=plugin or (),
        jobs=jobs,
        device=device,
        report=True,
    )
    show_results(results, with_report=True)
