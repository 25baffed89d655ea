from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from occbench.cli import options

Reference = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Test this detector against each other one.",
        show_default="the suite's",
    ),
]


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def table(
    folder: options.ResultsFolder,
    metric: options.Metric = None,
    threshold: options.Rule = None,
    form: Annotated[Literal["markdown", "latex", "csv"], typer.Option("--format")] = "markdown",
    beside: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another run to set beside this one.")
    ] = None,
    reference: Reference = None,
    detectors: Annotated[
        str | None, typer.Option(metavar="A,B", help="Show only these, in this order.")
    ] = None,
    finished: Annotated[
        bool, _flag("--finished", "Keep only the scenarios on which no detector failed.")
    ] = False,
    candidates: Annotated[
        bool, _flag("--candidates", "Show every candidate of each search instead.")
    ] = False,
    decimals: Annotated[
        int | None, typer.Option(metavar="N", help="Decimal places.", show_default="3, or 1 in %")
    ] = None,
    percent: Annotated[bool, _flag("--percent", "Print figures as percentages.")] = False,
    transpose: Annotated[bool, _flag("--transpose", "Give each detector a row.")] = False,
    no_ranks: Annotated[bool, _flag("--no-ranks", "Leave the ranks out.")] = False,
    math: Annotated[bool, _flag("--math", "Typeset $...$ in names as mathematics.")] = False,
    label: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="LaTeX's label.", show_default="tab:SUITE-METRIC"),
    ] = None,
    plugin: options.Plugins = None,
) -> None:
    """Print a run's tables again, by any metric or threshold, with no refit."""
    from occbench.benchmarks import Ranking, Results
    from occbench.benchmarks.report.tables import TableStyle, candidate_document, document

    def loaded(path: Path) -> Results:
        results, rule = Results.load(path), options.rule(threshold)
        return results if rule is None else results.at_threshold(rule)

    options.load_plugins(plugin)
    style = TableStyle(decimals, percent, transpose, not no_ranks, math, label)
    shown = options.names(detectors)
    own = Ranking.of(
        loaded(folder), metric, reference=reference, detectors=shown, finished=finished
    )
    if candidates:
        print(candidate_document(own, form, style), end="")
    else:
        other = Ranking.of(loaded(beside), own.metric_name) if beside else None
        print(document(own, form, other, style), end="")
