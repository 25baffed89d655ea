from pathlib import Path
from typing import Annotated, Literal

import typer

from occbench.cli import options


def table(
    folder: options.ResultsFolder,
    metric: options.Metric = None,
    threshold: options.Rule = None,
    form: Annotated[Literal["markdown", "latex", "csv"], typer.Option("--format")] = "markdown",
    beside: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another run to set beside this one.")
    ] = None,
) -> None:
    """Print a run's tables again, by any metric or threshold, with no refit."""
    from occbench.benchmarks import Ranking, Results
    from occbench.benchmarks.report.tables import document

    def ranking(path: Path, name: str | None) -> Ranking:
        results, rule = Results.load(path), options.rule(threshold)
        return Ranking.of(results if rule is None else results.at_threshold(rule), name)

    own = ranking(folder, metric)
    print(document(own, form, ranking(beside, own.metric_name) if beside else None), end="")
