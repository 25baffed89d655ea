"""All that `verify` must know about the folders of earlier releases.

Their tables had other wording, intervals and tests. Their means, standard deviations, ranks and
verdicts are today's, so those are compared cell by cell. Format 1 also drew some splits otherwise.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import pandas as pd

from occbench.benchmarks.analysis.ranking import Ranking, point_title
from occbench.benchmarks.analysis.verdicts import VERDICTS
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN, row_suffix
from occbench.benchmarks.report.markup import CONTINUED, TextTable, markdown
from occbench.benchmarks.report.page import metric_table
from occbench.benchmarks.report.rankings import has_many_detectors, ranked_table
from occbench.benchmarks.report.tables import Format
from occbench.splitting.split import Split

_TEST_COLUMNS = {"p", "Holm's p", "Checked", "Wins", "Ties", "Losses"}
_INTERVAL_OR_TEST = re.compile(r"ci_.*|reference_(?!difference).*")
_NUMBER = r"−?\d+(?:\.\d+)?"
_MARKS = re.compile(r"\$\^[^$]*\$|[†‡§¶*\\{}]|</?strong>|textbf")
_BOLD = re.compile(r"\*\*|{?\\(text)?bf|<strong>")
_NEGATIVE_ZERO = re.compile(r"−(?=0\.0+\b)")
_LEAD = re.compile(rf"([^\n>]*?) ranks first \([^()]*?mean [^()]*?({_NUMBER})\)")


@dataclass(frozen=True)
class PrintedTable:
    """A table as a document has it."""

    title: str
    cells: dict[tuple[tuple[str, int], str], str]
    """By row and column. A row is its name, and how many before it had that name."""

    @property
    def is_of_means(self) -> bool:
        return any(re.search(r"±|\\pm", text) for text in self.cells.values())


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
    found, expected = _tables(text, form), _tables(rebuilt, form)
    main = expected[: 1 + has_many_detectors(ranking)]  # They had no summary before it.
    if list(ranking.results.record.axes) == ["contamination"]:  # Format 1 pooled the levels.
        main += _tables(f"\n{markdown(_all_levels(ranking))}", "markdown")
        expected += _tables(f"\n{markdown(metric_table(ranking, ''))}", "markdown")
    if not found:
        return "has no table"
    for place, table in enumerate(found):
        if "confidence interval" in table.title:
            continue
        is_main = place == 0 or table.is_of_means
        alike = [each for each in (main if place == 0 else expected) if _fits(table, each, is_main)]
        title = table.title.replace("published figures", "published results")
        title = title.replace("Search for", "Hyperparameter search for")
        alike = [each for each in alike if each.title == title] or alike
        if faults := min((list(_cell_faults(table, each)) for each in alike), key=len, default=[]):
            return faults[0]
        if not alike and (is_main or _has_metrics(table)):
            return f"has other rows or columns in {table.title!r} than runs.csv gives"
    return next(_lead_faults(text, ranking), None)


def _all_levels(ranking: Ranking) -> TextTable:
    totals = [
        [f"{name}, {point_title(part.results).removeprefix('up to ')}", *means]
        for part in ranking.parts
        for name, *means in ranked_table(part).totals
    ]
    return replace(ranked_table(ranking), totals=totals)


def _fits(table: PrintedTable, today: PrintedTable, is_main: bool) -> bool:
    """Today's may have more, but a main table must not have lost a detector or a scenario."""
    lost = today.cells.keys() - table.cells.keys() if is_main else ()
    is_whole = not any(
        re.search(r"\.\d", today.cells[row, column]) and not row[0].startswith("Mean")
        for row, column in lost
    )
    # Format 1 put means under a lone scenario too.
    is_lone = len({row for row, _ in today.cells}) == 1
    gained = table.cells.keys() - today.cells.keys()
    return is_whole and all(is_lone and row[0].startswith("Mean") for row, _ in gained)


def _has_metrics(table: PrintedTable) -> bool:
    return any(re.match(r"[−+]?\d\.\d{3}", _plain(text)) for text in table.cells.values())


def _cell_faults(table: PrintedTable, today: PrintedTable) -> Iterator[str]:
    def content(text: str) -> list[str]:
        return re.findall("|".join([_NUMBER, *VERDICTS]), _NEGATIVE_ZERO.sub("", _plain(text)))

    # Releases have differed on bolding a tie or a lone value, but none bolded a loser.
    contested = {row for (row, _), text in today.cells.items() if _BOLD.match(text)}
    for (row, column), text in table.cells.items():
        expected = today.cells.get((row, column), text)
        is_overstated = row in contested and _BOLD.match(text) and not _BOLD.match(expected)
        if content(text) != content(expected) or is_overstated:
            yield f"has {text!r} for {column} on {row[0]}, where runs.csv gives {expected!r}"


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


def _tables(text: str, form: Format) -> list[PrintedTable]:
    """A table that is cut into blocks is joined again."""
    tables: list[PrintedTable] = []
    for title, (header, *rows) in ((t, rows) for t, rows in _sections(text, form) if rows[1:]):
        seen, cells = Counter[str](), dict[tuple[tuple[str, int], str], str]()
        for name, *texts in rows:
            name = _plain(name).lower() if title.startswith("Every metric") else _plain(name)
            seen[name] += 1
            columns = zip_longest(map(_plain, header[1:]), texts, fillvalue="")
            cells |= {((name, seen[name]), c): t for c, t in columns if c not in _TEST_COLUMNS}
        if tables and CONTINUED in title:
            tables[-1].cells.update(cells)
        else:
            tables.append(PrintedTable(_plain(title), cells))
    return tables


def _sections(text: str, form: Format) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield each table's title and rows."""
    if form == "markdown":
        for section in text.split("\n## ")[1:]:
            lines = re.findall(r"^\s*\|(?![-|]+$)(.*)\|\s*$", section, re.MULTILINE)
            yield section.partition("\n")[0], [_split(r"(?<!\\)\|", line) for line in lines]
    elif form == "latex":
        for section in text.split("\\caption{")[1:]:
            lines = re.findall(r"^(.*&.*)\\\\\s*$", section, re.MULTILINE)
            title = re.split(r"\. (?=Mean |Each )|\n", section)[0]
            yield title, [_split(r"(?<!\\)&", line) for line in lines]
    else:
        for section in re.split("<h2>|<summary>", text)[1:]:
            lines = re.findall(r"<tr>(.*?)</tr>", section, re.DOTALL) * ("<thead>" in section)
            cells = [re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", line, re.DOTALL) for line in lines]
            yield section.partition("<")[0], list(filter(None, cells))


def _split(separator: str, line: str) -> list[str]:
    return [cell.strip() for cell in re.split(separator, line)]
