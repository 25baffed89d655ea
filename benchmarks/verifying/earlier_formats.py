"""All that `verify` must know about the folders of earlier releases.

Their tables had other wording, intervals and tests. Their means, standard deviations, ranks and
verdicts are today's, so those are compared cell by cell. Format 1 also drew some splits otherwise.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking, point_title
from occbench.benchmarks.analysis.verdicts import VERDICTS
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN, row_suffix
from occbench.benchmarks.report.markup import CONTINUED, markdown
from occbench.benchmarks.report.page import metric_table
from occbench.benchmarks.report.rankings import ranked_table
from occbench.benchmarks.report.tables import Format
from occbench.splitting.split import Split

_TEST_COLUMNS = {"p", "Holm's p", "Checked", "Wins", "Ties", "Losses"}
_INTERVAL_OR_TEST = re.compile(r"ci_.*|reference_(?!difference).*")
_NUMBER = r"−?\d+(?:\.\d+)?"
_MARKS = re.compile(r"\$\^[^$]*\$|[†‡§¶*\\{}]|</?strong>|textbf")
_BOLD = re.compile(r"\*\*|{?\\(text)?bf|<strong>")
_NEGATIVE_ZERO = re.compile(r"−(?=0\.0+\b)")
_METRIC = re.compile(r"[−+]?\d\.\d{3}")
_LEAD = re.compile(rf"([^\n>]*?) ranks first \([^()]*?mean [^()]*?({_NUMBER})\)")
_SYNTAX = {  # What starts a table, a row of it, and a cell of that row.
    "markdown": (r"\n## ", r"(?m)^\s*\|(?![-|]+$)(.*\|)\s*$", r"(.*?)(?<!\\)\|"),
    "latex": (r"\\caption\{", r"(?m)^(.*&.*\\\\)\s*$", r"(.*?)(?:(?<!\\)&|\\\\$)"),
    "html": ("<h2>|<summary>", r"(?s)<tr>(.*?)</tr>", r"(?s)<t[hd]\b[^>]*>(.*?)</t[hd]>"),
}
Cells = dict[tuple[str, int, str], str]
"""A table's text: by the row's name, how many rows so far had that name, and the column."""


def why_not_refitted(record: RunRecord, config: ConfigRecord) -> str | None:
    """Say so if format 1 drew this configuration's rows in a way that is gone."""
    is_contaminated = config.point.get("contamination", record.contamination)
    if record.suite is None and (is_contaminated or (record.max_train_rows and config.holds_out)):
        why = "with contamination" if is_contaminated else "with both a limit on rows and a rate"
        return f"Trials {why}: the release that wrote them drew other rows"
    return None


def format_1_split(planned: Split, config: ConfigRecord) -> Split:
    """It recorded only the rule that won, and its levels of contamination shared no rows."""
    holds_out = config.holds_out or ("threshold" in config.searched and planned.holds_out)
    return replace(planned, holds_out=holds_out, most_contamination=0)


def as_format_1_counted(run: dict[str, Any]) -> dict[str, Any]:
    """Its n_train included the rows that set the threshold."""
    held_out = run.get("n_calibration")
    return run | {"n_train": run["n_train"] + held_out} if held_out else run


def as_ranked_then(ranking: Ranking, saved_format: int) -> Ranking:
    """Options took away no verdict, and before format 3 a merged run's gaps were failures."""
    runs, record = ranking.results.runs, ranking.results.record.model_copy(update={"overrides": []})
    if saved_format < 3:
        runs = runs.assign(status=runs["status"].replace(NOT_RUN, f"{NOT_RUN}."))
    results = replace(ranking.results, runs=runs, record=record)
    return Ranking.of(results, reference=ranking.reference)


def comparable(cells: pd.DataFrame, rebuilt: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Reduce an old table.csv and today's to the columns that mean the same in both."""
    if "contamination" in rebuilt and "contamination" not in cells:
        suffixes = rebuilt["contamination"].astype(float).map(partial(row_suffix, "contamination"))
        rebuilt = rebuilt.assign(scenario=rebuilt["scenario"] + suffixes)
    keys = ["scenario", "detector", "metric", "mean"]
    if not set(keys) <= set(cells):
        return cells, rebuilt
    rebuilt = rebuilt[rebuilt["metric"].isin(set(cells["metric"]))]
    names = [name for name in cells if name in rebuilt and not _INTERVAL_OR_TEST.fullmatch(name)]
    return cells[names], rebuilt[names]


def difference(text: str, rebuilt: str, form: Format, ranking: Ranking) -> str | None:
    """Hold each table to whichever of today's has most of its cells."""
    if not (found := _tables(text, form)):
        return "has no table"
    expected = _tables(rebuilt, form)
    if list(ranking.results.record.axes) == ["contamination"]:
        expected += _tables(_with_pooled_levels(ranking), "markdown")
    for table in found:
        n_shared = max(len(table.keys() & each.keys()) for each in expected)
        alike = (each for each in expected if len(table.keys() & each.keys()) == n_shared)
        is_main = table is found[0] or any(re.search(r"±|\\pm", cell) for cell in table.values())
        if faults := min((list(_cell_faults(table, each, is_main)) for each in alike), key=len):
            return faults[0]
    return next(_lead_faults(text, ranking), None)


def _with_pooled_levels(ranking: Ranking) -> str:
    """Format 1 had all levels of contamination in one table."""
    totals = [
        [f"{name}, {point_title(part.results).removeprefix('up to ')}", *means]
        for part in ranking.parts
        for name, *means in ranked_table(part).totals
    ]
    tables = replace(ranked_table(ranking), totals=totals), metric_table(ranking, "")
    return "".join(f"\n{markdown(table)}" for table in tables)


def _cell_faults(table: Cells, today: Cells, is_main: bool) -> Iterator[str]:
    def content(text: str) -> list[str]:
        return re.findall("|".join([_NUMBER, *VERDICTS]), _NEGATIVE_ZERO.sub("", _plain(text)))

    # Releases have differed on bolding a tie or a lone value, but none bolded a loser.
    contested = {key[:2] for key, text in today.items() if _BOLD.match(text)}
    has_one_row = len({key[:2] for key in today}) == 1
    # Today's may have more, but a main table must not have lost a detector or a scenario.
    for key in table | today if is_main else table:
        (row, _, column), text, expected = key, table.get(key, ""), today.get(key, "")
        if key in table and key in today:
            is_overstated = key[:2] in contested and _BOLD.match(text) and not _BOLD.match(expected)
            is_wrong = bool(is_overstated) or content(text) != content(expected)
        else:  # Format 1 put means under a lone scenario too.
            is_optional = row.startswith("mean") and (has_one_row or key in today)
            is_wrong = bool(_METRIC.match(_plain(text or expected))) and not is_optional
        if is_wrong:
            yield f"has {text!r} for {column} on {row}, where runs.csv gives {expected!r}"


def _lead_faults(text: str, ranking: Ranking) -> Iterator[str]:
    leads = [
        (_plain(name), part.overall[name])
        for part in ranking.parts
        for name, rank in part.mean_ranks.items()
        if rank == part.mean_ranks.min()
    ]
    for before, mean in _LEAD.findall(text):
        said, digit = float(mean.replace("−", "-")), 10.0 ** -len(mean.partition(".")[2])
        if not any(_plain(before).endswith(n) and abs(m - said) < digit for n, m in leads):
            yield f"says that {before[-40:]!r} ranks first with {mean}, and runs.csv does not"


def _plain(text: str) -> str:
    return html.unescape(_MARKS.sub("", text.replace("$-$", "−"))).strip()


def _tables(text: str, form: Format) -> list[Cells]:
    """All but those of intervals. One that is cut into blocks is joined again."""
    start, row, cell = _SYNTAX[form]
    tables: list[Cells] = []
    for section in re.split(start, text)[1:]:
        title = re.split(r"\. (?=Mean |Each )|\n|</", section)[0]
        rows = [[*map(str.strip, re.findall(cell, line))] for line in re.findall(row, section)]
        if not rows[1:] or "confidence interval" in title or title == "Provenance":
            continue
        if not (tables and CONTINUED in title):
            tables.append({})
        seen = Counter[str]()
        for name, *texts in filter(None, rows[1:]):
            name = _plain(name).lower()
            seen[name] += 1
            columns = zip_longest(map(_plain, rows[0][1:]), texts, fillvalue="")
            tables[-1] |= {(name, seen[name], c): t for c, t in columns if c not in _TEST_COLUMNS}
    return tables
