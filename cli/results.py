"""The commands that show or check a results folder."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import occbench
from occbench.cli import options


def table(
    results: options.ResultsFolder,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="See `occbench list`.", show_default="the suite's"),
    ] = None,
    threshold: options.Rule = None,
    form: Annotated[Literal["markdown", "latex", "csv"], typer.Option("--format")] = "markdown",
    beside: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another run to set beside this one.")
    ] = None,
    reference: options.Reference = None,
    detectors: Annotated[
        str | None, options.listed("A,B", "Show only these, in this order.")
    ] = None,
    finished: Annotated[
        bool, options.flag("--finished", "Keep only the scenarios on which no detector failed.")
    ] = False,
    candidates: Annotated[
        bool, options.flag("--candidates", "Show every candidate of each search instead.")
    ] = False,
    decimals: Annotated[
        int | None, typer.Option(metavar="N", help="Decimal places.", show_default="3, or 1 in %")
    ] = None,
    percent: Annotated[bool, options.flag("--percent", "Print percentages.")] = False,
    transpose: Annotated[bool, options.flag("--transpose", "Give each detector a row.")] = False,
    no_ranks: Annotated[bool, options.flag("--no-ranks", "Leave the ranks out.")] = False,
    math: Annotated[bool, options.flag("--math", "Typeset $...$ in names as mathematics.")] = False,
    label: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="LaTeX's label.", show_default="tab:SUITE-METRIC"),
    ] = None,
    plugins: options.Plugins = None,
) -> None:
    """Print a run's tables again, by any metric or threshold, with no refit."""
    given = options.passed(locals(), "plugins", "no_ranks")
    options.load_plugins(plugins)
    print(occbench.table(**given, ranks=not no_ranks), end="")


def report(
    results: options.ResultsFolder,
    reference: options.Reference = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also draw the mean ranks by this metric.")
    ] = None,
) -> None:
    """Rewrite DIR's tables, and write report.html, which opens offline, and its figures."""
    print(occbench.report(results, reference, metric))


def scores(
    results: options.ResultsFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv or .parquet file.")],
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    repeat: Annotated[int | None, typer.Option(min=0, help="Only this one, from 0.")] = None,
) -> None:
    """Write the raw score and the label of every test row in a run."""
    print(f"Saved {len(occbench.scores(**locals())):,} scores in {out}")


def verify(
    folder: options.ResultsFolder,
    trials: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="How many to refit.", show_default="all, or 10"),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Chooses the trials.", show_default="at random")
    ] = None,
    plugins: options.Plugins = None,
    suite: Annotated[
        str | None,
        typer.Option(
            "--suite",
            metavar="SUITE",
            help="For a folder that did not record its suite, or whose data has moved.",
        ),
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Rebuild a folder's tables, check its rows, and refit its trials."""
    found = occbench.verify(**locals())
    print(found, flush=True)
    if not found.agrees:
        raise ValueError(f"{folder} does not agree with its own record, or with the refits")
