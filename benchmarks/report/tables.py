"""The documents that hold a run's tables: Markdown, LaTeX, CSV, and HTML for a notebook."""

import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any, Literal, get_args

import pandas as pd

from occbench.benchmarks.analysis.advice import advice
from occbench.benchmarks.analysis.conclusion import caveats, conclusion
from occbench.benchmarks.analysis.ranking import Ranking, is_selected_on_test, point_title
from occbench.benchmarks.analysis.significance import differences
from occbench.benchmarks.analysis.verdicts import VERDICT_COLUMNS, Audit, shown_blocks
from occbench.benchmarks.records.outputs import CANDIDATES, write_outputs
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.records.runs_csv import in_columns
from occbench.benchmarks.report import markup, side_by_side
from occbench.benchmarks.report.families import family_tables
from occbench.benchmarks.report.markup import (
    MISSING,
    PLAIN,
    Code,
    Formatter,
    TableStyle,
    TextTable,
    latex,
)
from occbench.benchmarks.report.rankings import (
    MAX_ROWS,
    main_tables,
    point_tests,
    reference_table,
)
from occbench.common.lists import grouped
from occbench.common.spreadsheets import csv_text
from occbench.common.wording import assignments, check_name, first_of, listed, some_of
from occbench.detectors.thresholds import LABELLED_RULES

MAX_WARNINGS = 12
LATEX_WIDTH = 170  # In characters. A wider table would be shrunk until it could not be read.
Format = Literal["markdown", "latex", "csv", "html"]
FILE_NAMES: dict[Format, str] = {"markdown": "table.md", "latex": "table.tex", "csv": "table.csv"}


def save_tables(results: Results, reference: str | None = None) -> None:
    ranking = Ranking.of(results, reference=reference)
    texts = {name: document(ranking, form) for form, name in FILE_NAMES.items()}
    write_outputs(results.folder, texts)


def document(
    ranking: Ranking,
    form: Format = "markdown",
    other: Ranking | None = None,
    style: TableStyle = PLAIN,
) -> str:
    check_name("format", form, get_args(Format))
    if form == "csv":
        return csv_text(result_frame(ranking, other))
    results, audit = ranking.results, Audit.of(ranking)
    main, *others = *family_tables(ranking, style), *main_tables(ranking, style)
    tables = [main, *others, reference_table(ranking, style)]
    tables += side_by_side.published_tables(ranking, audit, style)
    tables += [side_by_side.other_run_table(ranking, other, style)] if other else []
    if form == "latex":  # It has no opening paragraphs to say these.
        tables[0] = replace(main, notes=[*main.notes, *caveats(ranking)])
    else:
        tables += [side_by_side.change_table(audit), point_tests(ranking), *search_tables(results)]
        tables.append(warning_table(results))
    paragraphs = [*opening(ranking, audit), *filter(None, [results.record.description])]
    return _written(ranking, paragraphs, list(filter(None, tables)), form, style)


def candidate_document(ranking: Ranking, form: Format, style: TableStyle = PLAIN) -> str:
    if not (tables := candidate_tables(ranking, style)):
        raise ValueError(f"{ranking.results.folder} records no search, so it has no candidates")
    if form == "csv":
        candidates = ranking.results.candidates
        return csv_text(candidates[candidates["detector"].isin(ranking.mean.columns)])
    return _written(ranking, [], tables, form, style)


def opening(ranking: Ranking, audit: Audit) -> list[str]:
    """A comparison of one's own file opens with advice, and with no other conclusion."""
    advised = [Code(p) if re.match("occbench.fit", p) else p for p in advice(ranking)]
    if advised and ranking.by("detection_rate").uses_test_labels.any(axis=None):
        advised[0] += " These thresholds USE THE TEST LABELS, which no fitted model can."
    return [*(advised or conclusion(ranking)), *side_by_side.verdict_summary(audit)]


def warning_table(results: Results) -> TextTable | None:
    warned = results.runs[results.runs["warnings"] != ""]
    rows = [
        [some_of(runs["scenario"].unique()), listed(runs["detector"].unique()), str(warning)]
        for warning, runs in warned.groupby("warnings", sort=False)
    ]
    table = TextTable("Warnings", ["Scenarios", "Detectors", "Warning"], rows)
    return table.truncated(MAX_WARNINGS, "runs.csv") if rows else None


def _written(
    ranking: Ranking,
    paragraphs: list[str],
    tables: list[TextTable],
    form: Format,
    style: TableStyle,
) -> str:
    record = ranking.results.record
    if form != "latex":
        return markup.document(record.title, paragraphs, tables, form, math=style.math)
    name = re.sub(r"[^a-zA-Z0-9]+", "-", f"{record.name or 'results'} {ranking.metric_name}")
    label, seen = style.label or f"tab:{name}", Counter[str]()
    first, *others = (block for table in tables for block in table.in_blocks(LATEX_WIDTH))
    parts = [markup.LATEX_NEEDS, latex(first, label, math=style.math)]
    for table in others:
        seen[table.key] += 1
        number = f"-{seen[table.key]}" if seen[table.key] > 1 else ""
        parts.append(latex(table, f"{label}-{table.key}{number}", math=style.math))
    return "\n\n".join(parts) + "\n"


def result_frame(ranking: Ranking, other: Ranking | None = None) -> pd.DataFrame:
    """Any published results by other metrics follow the ranking's own rows."""
    verdicts = Audit.of(ranking).frame()
    keys = [*ranking.results.record.key_columns, "metric"]
    published = (block.metric for block in shown_blocks(ranking).values())
    frame = pd.concat(
        _rows_at_point(part, other if name == ranking.metric_name else None)
        for name in dict.fromkeys([ranking.metric_name, *published])
        if name == ranking.metric_name or name in set(verdicts["metric"])
        for part in ranking.by(name).parts
    )
    extra = VERDICT_COLUMNS if len(verdicts) else []
    verdicts = verdicts[[*keys, "published", *extra]].astype(frame.dtypes[keys].to_dict())
    frame = frame.merge(verdicts.astype({"published": float}), how="left", on=keys)
    frame = frame[(frame["metric"] == ranking.metric_name) | frame["published"].notna()]
    frame["difference"] = frame["mean"] - frame["published"]
    first = [*frame.loc[:, :"degenerate_repeats"], "published", "difference", *extra]
    frame = frame[[*first, *frame.columns.difference(first, sort=False)]]
    rounded = frame.select_dtypes("float").columns.difference([*keys, *frame.filter(regex="_p$")])
    return frame.round(dict.fromkeys(rounded, ranking.decimals + 3))


def _rows_at_point(part: Ranking, other: Ranking | None) -> pd.DataFrame:
    results, mean = part.results, part.mean
    point = results.points[0]
    columns = {
        "mean": mean,
        "std": part.std,
        "ci_low": part.interval[0],
        "ci_high": part.interval[1],
        "rank": part.ranks,
        "mean_rank": part.ranks * 0 + part.ranks.mean(),
        "failed_repeats": part.failed,
        "degenerate_repeats": part.degenerate,
        "split": pd.DataFrame(dict.fromkeys(mean, part.splits)),
        "threshold": part.per_config(results.runs["threshold"], "first"),
        "uses_test_labels": part.uses_test_labels | is_selected_on_test(results),
        **{name: part.mean_of(name) for name in ("n_train", "true_contamination")},
    }
    if len(mean) > MAX_ROWS:  # Times change on every run, so only a summary table has them.
        columns |= {name: part.mean_of(name) for name in ("fit_seconds", "score_seconds")}
    others = other.parts if other else []
    for theirs in others:
        if theirs.results.points[0] == point or len(others) == 1:
            columns["other_run"] = theirs.mean.reindex_like(mean)
            uses_labels = theirs.uses_test_labels | is_selected_on_test(theirs.results)
            columns["other_run_uses_test_labels"] = uses_labels.reindex_like(mean)
    frame = pd.DataFrame(
        {"scenario": mean.index.repeat(mean.shape[1]), **in_columns(point)}
        | {"detector": list(mean) * len(mean), "metric": part.metric_name}
        | {name: frame.to_numpy().ravel() for name, frame in columns.items()}
    )
    if part.reference is not None:
        tests = differences(part).set_index("detector").add_prefix("reference_")
        frame = frame.join(tests, on="detector")
    return frame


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
            judged = part.results.candidates_of(config)
            if judged.empty:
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
