"""The tables of a run, and the documents that hold them."""

from typing import Literal

import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.significance import conclusion, listed
from occbench.benchmarks.records.record import CellRecord
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.report.comparisons import (
    MISSING,
    figure_text,
    other_run_table,
    published_figures,
    published_table,
)
from occbench.benchmarks.report.markup import (
    Bold,
    TextTable,
    csv_text,
    latex,
    markdown,
    markdown_text,
)
from occbench.common.writing import write_atomically
from occbench.detectors.thresholds import is_rate

MAX_REASONS = 5
Format = Literal["markdown", "latex", "csv"]
FILE_NAMES: dict[Format, str] = {"markdown": "table.md", "latex": "table.tex", "csv": "table.csv"}


def save_tables(results: Results) -> None:
    ranking = Ranking.of(results)
    for form, name in FILE_NAMES.items():
        write_atomically(results.folder / name, document(ranking, form).encode())


def document(ranking: Ranking, form: Format = "markdown", other: Ranking | None = None) -> str:
    if form == "csv":
        return csv_text(_cell_frame(ranking, other))
    beside = other_run_table(ranking, other) if other else None
    tables = [table for table in (ranked_table(ranking), published_table(ranking), beside) if table]
    if form == "latex":
        packages = r"% Needs \usepackage{booktabs,graphicx}"
        return "\n\n".join([packages, *map(latex, tables)]) + "\n"
    record = ranking.results.record
    tables += [*search_tables(ranking.results), *filter(None, [warning_table(ranking.results)])]
    paragraphs = filter(None, [record.description, *conclusion(ranking)])
    parts = (
        f"# {markdown_text(record.title)}",
        *map(markdown_text, paragraphs),
        *map(markdown, tables),
    )
    return "\n\n".join(parts) + "\n"


def ranked_table(ranking: Ranking) -> TextTable:
    results, ranks, metric = ranking.results, ranking.ranks, ranking.metric
    noted = {(cell.scenario, cell.label): cell.note for cell in results.record.cells if cell.note}
    degenerate = ranking.degenerate * metric.needs_threshold

    def entry(scenario: str, detector: str) -> str:
        place = scenario, detector
        rank = f"({ranks.at[place]:g})"
        if failed := ranking.failed.at[place]:
            return f"failed {failed}/{results.repeats} {rank}"
        spread = f" ± {ranking.std.at[place]:.3f}" if results.repeats > 1 else ""
        marks = "†" * bool(degenerate.at[place]) + "‡" * (place in noted)
        text = f"{ranking.mean.at[place]:.3f}{spread} {rank}{marks}"
        return Bold(text) if ranks.at[place] == ranks.loc[scenario].min() else text

    detectors = list(ranks.columns)
    rows = [[name, *(entry(name, detector) for detector in detectors)] for name in ranks.index]
    rows += [[name, *["unavailable"] * len(detectors)] for name in results.record.unavailable]
    totals = []
    for group, scenarios in ranking.groups().items():
        if len(scenarios) > 1:
            suffix = f", {group}" if group else ""
            means = ranking.mean.loc[scenarios].mean(skipna=False)
            totals.append([f"Mean{suffix}", *map(figure_text, means)])
            totals.append([f"Mean rank{suffix}", *map(figure_text, ranks.loc[scenarios].mean())])

    notes = [protocol(ranking)]
    if degenerate.any(axis=None):
        notes.append("† The threshold flagged nothing or everything in at least one repeat.")
    notes += [f"‡ {label} on {scenario}: {note}" for (scenario, label), note in noted.items()]
    if ranking.failed.any(axis=None):
        notes.append("A cell with any failed repeat has no figure, and ranks last.")
    title = metric.title[0].upper() + metric.title[1:]
    title += "" if metric.higher_is_better else ", lower is better"
    return TextTable(title, ["Scenario", *detectors], rows, totals, notes)


def protocol(ranking: Ranking) -> str:
    record, repeats = ranking.results.record, ranking.results.repeats
    fraction = next(iter(record.scenarios.values())).train_fraction
    cap = f" ({record.max_train_rows:,} at most)" if record.max_train_rows else ""
    sentences = [
        f"Mean ± standard deviation (rank) over {repeats} splits." if repeats > 1 else "One split.",
        f"Training takes {fraction:.0%} of the normal rows{cap}, and the test has the "
        f"other {1 - fraction:.0%} and the anomalies.",
    ]
    if levels := sorted(set(record.axes.get("contamination", [record.contamination])) - {0}):
        shares = listed([f"{level * 100:g}%" for level in levels])
        sentences.append(
            f"Where anomalies are mixed in, they are {shares} of the training rows but never more "
            "than half of the anomalies, and are not tested."
        )
    if record.validation:
        sentences.append(
            f"Before that, {record.validation:.0%} of each class (5,000 rows at most) is set aside "
            "for validation, and never trained or tested on."
        )
    if any(cell.searched for cell in record.cells):
        sentences.append(
            "Parameters were SELECTED ON THE TEST SCORE, so these figures are optimistic."
            if record.selection == "test"
            else "Parameters were selected on the validation rows alone."
        )
    if ranking.metric.needs_threshold:
        sentences.append(f"Threshold: {_threshold_text(record.cells)}.")
    return " ".join(sentences)


def search_tables(results: Results) -> list[TextTable]:
    """For each detector with a grid: the winners, any published ones, and what was screened."""
    published = results.record.published[0].params if results.record.published else {}
    by_label: dict[str, list[CellRecord]] = {}
    for cell in results.record.cells:
        if cell.searched:
            by_label.setdefault(cell.label, []).append(cell)
    tables = []
    for label, cells in by_label.items():
        names = list(dict.fromkeys(name for cell in cells for name in cell.searched))
        choices = {"Winner": {c.scenario: c.params | {"threshold": c.threshold} for c in cells}}
        choices |= {"Published": published[label]} if label in published else {}
        rows = [
            [
                cell.scenario,
                *(_values(choice.get(cell.scenario, {}), names) for choice in choices.values()),
                ", then ".join(cell.search_history),
            ]
            for cell in cells
        ]
        header = ["Scenario", *choices, "Screened (candidates × repeats)"]
        reasons = list(dict.fromkeys(reason for cell in cells for reason in cell.search_failures))
        notes = [f"A candidate failed: {reason}" for reason in reasons[:MAX_REASONS]]
        tables.append(
            TextTable(f"Search for {label}: {', '.join(names)}", header, rows, notes=notes)
        )
    return tables


def warning_table(results: Results) -> TextTable | None:
    warned = results.runs[results.runs["warnings"] != ""]
    rows = [
        [scenario, listed(list(runs["detector"].unique())), warning]
        for (scenario, warning), runs in warned.groupby(["scenario", "warnings"], sort=False)
    ]
    return TextTable("Warnings", ["Scenario", "Detectors", "Warning"], rows) if rows else None


def _values(params: dict, names: list[str]) -> str:
    return ", ".join(str(params.get(name, MISSING)) for name in names) if params else MISSING


def _threshold_text(cells: list[CellRecord]) -> str:
    def described(cell: CellRecord) -> str:
        if "threshold" in cell.searched:
            return "searched"
        if is_rate(cell.threshold):
            rate = f"{float(cell.threshold) * 100:g}%"
            return f"{rate} false alarms, set on a held-out fifth of the training rows"
        return str(cell.threshold)

    labels: dict[str, dict[str, None]] = {}
    for cell in cells:
        labels.setdefault(described(cell), {})[cell.label] = None
    if len(labels) == 1:
        return next(iter(labels))
    return "; ".join(f"{rule} for {listed(list(names))}" for rule, names in labels.items())


def _cell_frame(ranking: Ranking, other: Ranking | None) -> pd.DataFrame:
    mean, published = ranking.mean, published_figures(ranking).reindex_like(ranking.mean)
    group_of = {name: group for group, names in ranking.groups().items() for name in names}
    columns = {
        "mean": mean,
        "std": ranking.std,
        "ci_low": ranking.interval[0],
        "ci_high": ranking.interval[1],
        "rank": ranking.ranks,
        "mean_rank": ranking.ranks.groupby(group_of).transform("mean"),
        "failed_repeats": ranking.failed,
        "degenerate_repeats": ranking.degenerate,
        "published": published,
        "difference": mean - published,
    } | ({"other_run": other.mean.reindex_like(mean)} if other else {})
    index = pd.MultiIndex.from_product([mean.index, mean.columns], names=["scenario", "detector"])
    cells = pd.DataFrame({name: f.to_numpy().ravel() for name, f in columns.items()}, index=index)
    cells.insert(0, "metric", ranking.metric_name)
    return cells.round(6).reset_index()
