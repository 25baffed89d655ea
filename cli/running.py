"""The commands that run detectors, and those that prepare for a run."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import occbench
from occbench.cli import options
from occbench.common.wording import first_of

MAX_PROBLEMS = 20
Store = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Share another folder's store.", show_default="--out"),
]


def run(
    suite: options.Suite,
    out: options.Out = None,
    detectors: options.Detectors = None,
    scenarios: Annotated[
        str | None, options.listed("X,Y", "The scenarios to run. * matches anything.")
    ] = None,
    repeats: options.Repeats = None,
    params: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="DETECTOR.PARAMETER=VALUE",
            help="Override a hyperparameter. May be repeated.",
        ),
    ] = None,
    threshold: options.Rule = None,
    split: Annotated[
        Literal["random", "official", "ordered", "grouped"] | None,
        typer.Option(help="How every scenario's rows are split.", show_default="the suite's"),
    ] = None,
    exhaustive: Annotated[
        bool, options.flag("--exhaustive", "Run every candidate of a grid in full.")
    ] = False,
    reference: options.Reference = None,
    jobs: options.Jobs = None,
    seed: options.Seed = None,
    plugins: options.Plugins = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
    store: Store = None,
    report: options.Report = False,
    debug: Annotated[
        bool, options.flag("--debug", "Fit in this process, and stop at the first error.")
    ] = False,
    fresh: Annotated[
        bool, options.flag("--fresh", "Run every trial again, whatever is stored.")
    ] = False,
) -> None:
    """Run a suite, or what is left of it, and print its tables."""
    given = options.passed(locals(), "params")
    _show(occbench.run(**given, params=options.settings(params)), with_report=report)


def leaderboard(
    detectors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DETECTOR]...", help="The newcomers. With none, nothing is run."),
    ] = None,
    plugins: options.Plugins = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where it goes.", show_default="results/SUITE/DETECTOR"),
    ] = None,
    quick: Annotated[bool, options.flag("--quick", "Use a fifth of the data sets.")] = False,
    track: Annotated[
        Literal["default", "tuned", "adbench"],
        typer.Option(help="Defaults, equal searches, or ADBench beside published results."),
    ] = "default",
    metric: Annotated[str, typer.Option(metavar="NAME", help="What decides a game.")] = "roc_auc",
    rivals: Annotated[
        str | None, options.listed("A,B", "The rivals to show. By default, all.", "--detectors")
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Test the others against this one, and anchor Elo on it."
        ),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "cpu",
) -> None:
    """Run only your detectors, and rank them among the results that ship with occbench."""
    given = options.passed(locals(), "detectors")
    names = [name for each in detectors or () for name in each.split(",") if name]
    board = occbench.leaderboard(names, **given)
    print(board, flush=True)
    if board.folder:
        print(f"Page: {board.folder.absolute() / 'leaderboard.html'}", flush=True)
    if results := board.results:
        _require_whole(results)


def audit(
    suite: options.Suite,
    out: options.Out = None,
    jobs: options.Jobs = None,
    plugins: options.Plugins = None,
    store: Store = None,
    report: options.Report = False,
) -> None:
    """Run a suite, and the changes that may explain the published values that it misses."""
    _show(occbench.audit(**locals()), with_report=report)


def compare(
    table: options.Files,
    normal: options.Normal,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    label: options.Label = None,
    anomalous: options.Anomalous = None,
    test: options.Test = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    time: options.Time = None,
    group: options.Group = None,
    split: options.Split = None,
    schema: options.Schema = None,
    detectors: options.Detectors = None,
    tune: Annotated[
        bool, options.flag("--tune", "Try eight candidates for each, on validation rows.")
    ] = False,
    repeats: options.Repeats = None,
    threshold: options.Rule = None,
    jobs: options.Jobs = None,
    seed: options.Seed = None,
    embed: options.Embed = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Find the detector to use on your own labelled data, and write a report."""
    _show(occbench.compare(**locals()), with_report=True)


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The runs' folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the results.")],
) -> None:
    """Join runs of other detectors or scenarios that have the same splits."""
    _show(occbench.merge(folders, out), with_report=False)


def _show(results: Any, *, with_report: bool) -> None:
    """Print the tables, and only then fail if anything is missing from them."""
    from occbench.benchmarks.records.outputs import REPORT

    print(occbench.table(results), flush=True)
    typer.echo(f"The tables and runs.csv are in {results.folder}", err=True)
    if with_report:
        print(f"Report: {results.folder.absolute() / REPORT}", flush=True)
    _require_whole(results)


def _require_whole(results: Any) -> None:
    if problems := first_of(results.problems(), MAX_PROBLEMS):
        raise ValueError("\n  ".join(["the results are incomplete.", *problems]))


def catalogue(plugins: options.Plugins = None) -> None:
    """List the detectors, data sets, scenarios, suites and metrics."""
    options.load_plugins(plugins)
    print(occbench.catalogue())


def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Data sets, or suites.", show_default="the paper's four"),
    ] = None,
    plugins: options.Plugins = None,
) -> None:
    """Get data sets and verify them, for instance before going offline."""
    options.load_plugins(plugins)
    for name, (rows, columns) in occbench.fetch(names).items():
        print(f"{name}: {rows:,} rows of {columns} columns")


def check(
    detector: Annotated[str, typer.Argument(help="A registered name, or a dotted path.")],
    plugins: options.Plugins = None,
) -> None:
    """Try a detector on easy data, and say what is wrong with it."""
    options.load_plugins(plugins)
    problems = occbench.check(detector)
    for requirement, problem in problems.items():
        print(f"FAIL  {requirement}\n      {problem}" if problem else f"ok    {requirement}")
    if failed := sum(map(bool, problems.values())):
        raise ValueError(f"{detector} failed {failed} of {len(problems)} checks")
