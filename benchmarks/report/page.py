"""Put the report's tables and figures in order, and write the page."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from occbench.benchmarks.analysis.conclusion import MOST_POINTS
from occbench.benchmarks.analysis.ranking import Ranking, is_selected_on_test, with_point
from occbench.benchmarks.analysis.significance import significance_of, why_no_interval
from occbench.benchmarks.analysis.verdicts import Audit
from occbench.benchmarks.metrics import IN_TIME_ORDER
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.outputs import CANDIDATES, REPORT, check_outputs, write_outputs
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.report import curves, plots, rankings, side_by_side
from occbench.benchmarks.report.families import family_tables
from occbench.benchmarks.report.markup import MISSING, Formatter, TextTable, templates
from occbench.benchmarks.report.plot_style import (
    Picture,
    house_style,
    newcomers,
    remove_figures,
    save_figure,
)
from occbench.benchmarks.report.protocol_note import fixed_split_note
from occbench.benchmarks.report.rankings import MAX_ROWS
from occbench.benchmarks.report.tables import (
    candidate_tables,
    opening,
    search_tables,
    warning_table,
)
from occbench.common.lists import grouped
from occbench.common.wording import assignments, capitalised, some_of

PAGE_WIDTH = 125  # In characters.
MAX_HISTOGRAMS = 48
MAX_CANDIDATES = 12
MANY_SCENARIOS = 10
"""From here on, a summary is worth having beside the table of them all."""

_HASH_SHOWN = 12
_FEW_ROWS = 10


@dataclass(frozen=True)
class Collapsed:
    """Tables that stay closed until they are wanted."""

    title: str
    tables: list[TextTable]
    notes: list[str]


PagePart = TextTable | Picture | Collapsed | None


def write_report(results: Results, reference: str | None = None, metric: str | None = None) -> Path:
    """With a ``metric``, its critical-difference diagram is saved too, and kept up to date."""
    check_outputs(results.folder, [REPORT])
    folder, names = results.folder / "figures", set[str]()

    def saved(picture: Picture) -> str:
        save_figure(picture.figure, folder / picture.name)
        names.add(picture.name)
        return picture.address

    write_outputs(results.folder, {REPORT: page_text(results, reference, saved)})
    for name in results.metrics:
        if name == metric or any(folder.glob(f"critical-difference*-{name}.png")):
            ranking = Ranking.of(results, name, reference=reference)
            with house_style():
                for diagram in _critical_differences(ranking):
                    saved(replace(diagram, name=f"{diagram.name}-{name}"))
    remove_figures(folder, apart_from=names)  # An earlier run may have had more of them.
    return (results.folder / REPORT).absolute()


def page_text(results: Results, reference: str | None, address: Callable[[Picture], str]) -> str:
    """``address`` gives each picture's source. Drawing them is the slow part."""
    ranking = Ranking.of(results, reference=reference)
    audit, template = Audit.of(ranking), templates().get_template("page.html")
    with house_style():
        parts: list[PagePart] = []
        for part in filter(None, _parts(ranking, audit)):
            parts += part.in_blocks(PAGE_WIDTH) if isinstance(part, TextTable) else [part]
        return template.render(
            record=results.record,
            conclusion=opening(ranking, audit),
            is_optimistic=is_selected_on_test(results),
            is_incomplete=bool(results.problems()),
            parts=parts,
            address=address,
        )


def _parts(ranking: Ranking, audit: Audit) -> Iterator[PagePart]:
    results, first = ranking.results, ranking.parts[0]
    main, *rest = rankings.main_tables(ranking)
    yield from family_tables(ranking)
    yield main
    yield plots.drift_picture(first.results)
    if ranking.parts[1:] and ranking.counted:
        yield from curves.sweep_pictures(ranking)
    yield rankings.reference_table(ranking)
    yield from rest
    yield rankings.point_tests(ranking)
    if not ranking.parts[1:] and MANY_SCENARIOS <= len(ranking.mean) <= MAX_ROWS:
        yield None if rankings.has_many_detectors(ranking) else rankings.summary_table(ranking)
        yield rankings.wins_table(ranking)
    yield from side_by_side.published_tables(ranking, audit)
    yield side_by_side.change_table(audit)
    yield from _distances(audit)
    yield from _critical_differences(ranking)
    if first.counted:  # The first point stands for a sweep in the finer detail.
        yield from _pictures(first)
    yield interval_table(ranking)
    yield metric_table(first, with_point(first.results))
    yield from search_tables(results)
    if searches := candidate_tables(ranking, most=MAX_CANDIDATES):
        more = [f"The other searches are in {CANDIDATES}."] * (len(searches) > MAX_ROWS)
        yield Collapsed("The candidates, best first", searches[:MAX_ROWS], more)
    yield from [_failure_table(results), warning_table(results), _duplicate_table(results)]
    yield from _provenance_tables(results)


def _distances(audit: Audit) -> Iterator[Picture]:
    for number, ours in audit.ours.rankings.items():
        block = audit.ours.results.record.published[number]
        theirs = side_by_side.published_values(ours, block)
        if 0 < (ours.mean - theirs).notna().any(axis=1).sum() <= MAX_ROWS:
            yield Picture(
                f"published-{number + 1}" if number else "published",
                f"Distance from the published results{with_point(ours.results)}",
                plots.against_published(ours, theirs, block.tolerance),
                f"Left of the line, ours is the lower value. Source: {block.source}.",
            )


def _critical_differences(ranking: Ranking) -> Iterator[Picture]:
    for number, part in enumerate(ranking.parts if len(ranking.parts) <= MOST_POINTS else [], 1):
        if len(part.counted) > 1 and len(part.contenders) > 1:
            found, new = significance_of(part), newcomers(part.mean)
            title = f"{part.title}{with_point(part.results)}, over {len(part.counted)} scenarios"
            yield Picture(
                f"critical-difference-{number}" if ranking.parts[1:] else "critical-difference",
                f"Mean ranks{with_point(part.results)}",
                plots.ranks_against([found], title, new)
                if found.reference
                else plots.critical_difference(found, title, new),
                found.sentence,
            )


def _pictures(part: Ranking) -> Iterator[Picture | None]:
    where, is_short = with_point(part.results), len(part.mean) <= MAX_ROWS
    if len(part.mean) >= MANY_SCENARIOS and len(part.contenders) > 1:
        yield Picture(
            "rank-time",
            f"Rank against time{where}",
            plots.rank_against_time(part),
            "Up and to the left is better. A mark is at the median time, and its line covers the "
            "middle half of the scenarios.",
        )
        yield Picture(
            "shortfall",
            f"Distance from the best{where}",
            plots.shortfalls(part),
            "Each dot is a scenario, at zero where the detector is the best. The line is the mean.",
        )
    yield curves.loss_picture(part, where)
    if not is_short:
        return
    if part.results.repeats > 1:
        yield Picture(
            "spread",
            f"Spread over the repeats{where}",
            plots.spread(part),
            "Each dot is a repeat, and the tick is their mean."
            + " The black line is its 95% confidence interval." * bool(part.estimates),
        )
    shown = list(part.mean.index[: max(1, MAX_HISTOGRAMS // part.mean.shape[1])])
    which = f" of the first {len(shown)} scenarios" if len(shown) < len(part.mean) else ""
    yield Picture(
        "scores",
        f"Scores and thresholds{where}",
        plots.histograms(part, shown),
        f"Test scores in the first repeat{which}, with each class scaled to its own peak. Rows "
        "left of the threshold are flagged. The end bins also hold all that lies beyond them.",
    )
    yield Picture(
        "time",
        f"Fit time against quality{where}",
        plots.time_against_quality(part),
        "A small mark is a scenario, and a large one is the detector's mean (geometric, for time).",
    )


def interval_table(ranking: Ranking) -> TextTable | None:
    if ranking.results.repeats < 2 or len(ranking.mean) > MAX_ROWS:
        return None
    fmt, (low, high) = Formatter(ranking), ranking.interval

    def interval(start: float, end: float) -> str:
        return MISSING if fmt(start) == MISSING else f"{fmt(start)} to {fmt(end)}"

    rows = [[name, *map(interval, low.loc[name], high.loc[name])] for name in low.index]
    notes = ["Each counts the sampling of the repeats, of the normal rows and of the anomalies."]
    notes += fixed_split_note(ranking.results)
    if reason := why_no_interval(ranking):
        if not ranking.estimates:
            rows, notes = [], []
        notes.append(f"{'Some means have' if rows else 'There is'} no interval, because {reason}.")
    title = f"95% confidence intervals of {ranking.title}"
    header = ["Scenario", *low.columns] if rows else []
    return TextTable(title, header, rows, notes=[" ".join(notes)], is_matrix=True)


def metric_table(ranking: Ranking, where: str) -> TextTable:
    finished = ranking.results.finished
    lacking = [name for name in IN_TIME_ORDER if finished.empty or finished[name].isna().any()]
    rankings = (ranking.by(name) for name in ranking.results.metrics if name not in lacking)
    rows = [[capitalised(each.title), *map(Formatter(each), each.overall)] for each in rankings]
    header = ["Mean over the scenarios", *ranking.mean]
    return TextTable(f"Every metric{where}", header, rows, is_matrix=True)


def _failure_table(results: Results) -> TextTable:
    by_reason = results.failures.groupby(["detector", "status"], sort=False)
    rows = [
        [some_of(each["scenario"]), detector, reason, str(each["count"].sum())]
        for (detector, reason), each in by_reason
    ]
    if unavailable := results.record.unavailable:
        rows.insert(0, [some_of(unavailable), "all", "data unavailable", "all"])
    notes = [] if rows else ["Every trial finished."]
    table = TextTable("Failures", ["Scenarios", "Detector", "Reason", "Trials"], rows, notes=notes)
    return table.truncated(MAX_ROWS, "runs.csv")


def _duplicate_table(results: Results) -> TextTable:
    counts = ["normal_duplicates", "anomalous_duplicates", "n_test_normal", "n_test"]
    sums = results.finished.groupby("scenario", sort=False)[counts].sum()
    normal, anomalous, n_normal, n_test = (sums[name] for name in counts)
    columns = {"All test rows": (normal + anomalous) / n_test, "Normal ones": normal / n_normal}
    shares = pd.DataFrame(columns | {"Anomalous ones": anomalous / (n_test - n_normal)})
    if is_long := len(shares) > MAX_ROWS:
        shares = shares.sort_values("All test rows", ascending=False, kind="stable")
    rows = [[name, *map("{:.1%}".format, each)] for name, *each in shares.itertuples()]
    note = "The share of test rows that equal a training row. Such leakage rewards memorising."
    title = "Rows shared by training and test" + ", most first" * is_long
    table = TextTable(title, ["Scenario", *shares], rows, notes=[note])
    return table.truncated(_FEW_ROWS, "runs.csv") if is_long else table


def _provenance_tables(results: Results) -> list[TextTable]:
    record = provenance.load(results.folder)
    if not record:
        note = f"{provenance.FILE_NAME} is missing or damaged."
        return [TextTable("Provenance", [], [], notes=[note])]
    facts = {key: record[key] for key in ("finished", "commit", "seed")} | record["hardware"]
    facts["versions"] = ", ".join(f"{name} {v}" for name, v in record["versions"].items())
    for detector, files in record.get("files", {}).items():
        if hashes := [f"{name} ({sha256[:_HASH_SHOWN]})" for name, sha256 in files.items()]:
            facts[f"files of {detector}"] = some_of(hashes)
    data = [
        [
            name,
            *(f"{rows[key]:,}" for key in ("normal_rows", "anomalous_rows", "columns")),
            *(rows[key][:_HASH_SHOWN] for key in ("normal_sha256", "anomalous_sha256")),
        ]
        for name, rows in record["data"].items()
    ]
    data_header = ["Scenario", "Normal", "Anomalous", "Columns", "Normal hash", "Anomalous hash"]
    configs = (each for each in results.record.configs if each.params)
    users = grouped(((each.label, assignments(each.params)), each.scenario) for each in configs)
    settings = [
        [label, "all" if len(set(names)) == len(data) else some_of(names), text]
        for (label, text), names in users.items()
    ]
    rows = [[key, MISSING if value is None else str(value)] for key, value in facts.items()]
    others = ["Everything else has its default." if settings else "All have their defaults."]
    header = ["Detector", "Scenarios", "Parameters"]
    parameters = TextTable("Parameters", header, settings, notes=others)
    n_shown = MAX_ROWS if len(data) <= MAX_ROWS else _FEW_ROWS
    return [
        TextTable("Provenance", [], rows),
        TextTable("Data", data_header, data).truncated(n_shown, provenance.FILE_NAME),
        parameters.truncated(MAX_ROWS, "run.json"),
    ]
