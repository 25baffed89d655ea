"""Tables of each hyperparameter search: its winner, and the candidates that lost."""

import json
from typing import Any

import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.sweep_points import point_title
from occbench.benchmarks.analysis.wording import assignments, first_of
from occbench.benchmarks.records.outputs import CANDIDATES
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.report.markup import MISSING, TextTable
from occbench.benchmarks.report.rankings import MAX_ROWS
from occbench.benchmarks.report.table_style import PLAIN, Formatter, TableStyle
from occbench.common.grouping import grouped
from occbench.detectors.thresholds import LABELLED_RULES


def search_tables(results: Results) -> list[TextTable]:
    """For each detector with a grid: the winners, any published ones, and what was screened."""
    published = {name: p for block in results.record.published for name, p in block.params.items()}
    by_label = grouped(
        (config.label, (_place(config, part), config))
        for part in map(results.at, results.points)
        for config in part.record.configs
        if config.searched
    )
    tables = []
    for label, configs in by_label.items():
        names = list(dict.fromkeys(name for _, config in configs for name in config.searched))
        theirs = [published[label]] if label in published else []
        rows = [
            [
                place,
                _values(config.params | _rule(config), names),
                *(_values(each.get(config.scenario, {}), names) for each in theirs),
                ", then ".join(config.search_history),
            ]
            for place, config in configs
        ]
        header = ["Scenario", "Winner", *["Published"] * len(theirs)]
        header.append("Screened (candidates × repeats)")
        reasons = (reason for _, config in configs for reason in config.search_failures)
        notes = first_of(f"A candidate failed: {reason}" for reason in reasons)
        table = TextTable(
            f"Hyperparameter search for {label}: {', '.join(names)}", header, rows, notes=notes
        )
        tables.append(table.truncated(MAX_ROWS, "run.json"))
    return tables


def candidate_tables(
    ranking: Ranking, style: TableStyle = PLAIN, most: int | None = None
) -> list[TextTable]:
    """A table for each search, best first: each candidate as it stood in its last round."""
    record = ranking.results.record
    fmt = Formatter(ranking.by(record.metric), style)
    part_of_data = "TEST" if record.selection == "test" else "validation"
    note = (
        f"Each value is the mean on the {part_of_data} rows, in the last round that the candidate "
        "reached. Values from different rounds cannot be compared."
    )
    header = ["Parameters", "Threshold", "Round", "Repeats", "Rows", fmt.title, "Outcome"]
    tables = []
    for part in ranking.parts:
        for config in part.results.record.configs:
            if (judged := part.results.candidates_of(config)).empty:
                continue
            last = judged.drop_duplicates("params", keep="last")
            order = last.sort_values(["round", "place"], ascending=[False, True])
            rows = [_candidate_row(each, fmt) for each in order.to_dict("records")]
            title = f"Candidates for {config.label} on {_place(config, part.results)}"
            table = TextTable(title, header, rows, notes=[note], key="candidates")
            tables.append(table.truncated(most, CANDIDATES) if most else table)
    return tables


def _candidate_row(judged: dict[str, Any], fmt: Formatter) -> list[str]:
    rule = judged["threshold"]
    return [
        assignments(json.loads(judged["params"])) or MISSING,
        rule + " (uses test labels)" * (rule in LABELLED_RULES),
        *(str(judged[name]) for name in ("round", "repeats")),
        "all" if pd.isna(judged["rows"]) else f"{judged['rows']:,.0f}",
        fmt(judged["figure"]),
        "failed" if pd.isna(judged["figure"]) else "chosen" if judged["kept"] else "lost",
    ]


def _rule(config: ConfigRecord) -> dict[str, Any]:
    """The threshold rule, unless the method has a parameter of that name."""
    return {} if "threshold" in config.params else {"threshold": config.threshold}


def _place(config: ConfigRecord, part: Results) -> str:
    return ", ".join(filter(None, [config.scenario, point_title(part)]))


def _values(params: dict[str, Any], names: list[str]) -> str:
    return ", ".join(str(params.get(name, MISSING)) for name in names) if params else MISSING
