"""Put the report's tables and figures in order, and write the page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from occbench.benchmarks.analysis.conclusion import MOST_POINTS
from occbench.benchmarks.analysis.ranking import Ranking, is_selected_on_test
from occbench.benchmarks.analysis.reference_tests import standing
from occbench.benchmarks.analysis.sweep_points import with_point
from occbench.benchmarks.analysis.verdicts import Audit
from occbench.benchmarks.records.outputs import CANDIDATES, REPORT, check_outputs, write_outputs
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.report import curves, paired_tests, plots, rankings, side_by_side
from occbench.benchmarks.report.drift import drift_picture
from occbench.benchmarks.report.families import family_tables
from occbench.benchmarks.report.markup import TextTable, templates
from occbench.benchmarks.report.page_tables import closing_tables, interval_table, metric_table
from occbench.benchmarks.report.plot_style import (
    Picture,
    house_style,
    newcomers,
    remove_figures,
    save_figure,
)
from occbench.benchmarks.report.searches import candidate_tables, search_tables
from occbench.benchmarks.report.tables import opening

PAGE_WIDTH = 125  # In characters.
MAX_HISTOGRAMS = 48
MAX_CANDIDATES = 12
MANY_SCENARIOS = 10
"""From here on, a summary is worth having beside the table of them all."""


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
            with house_style():
                for diagram in _critical_differences(
                    Ranking.of(results, name, reference=reference)
                ):
                    saved(replace(diagram, name=f"{diagram.name}-{name}"))
    remove_figures(folder, apart_from=names)  # An earlier run may have had more of them.
    return (results.folder / REPORT).absolute()


def page_text(results: Results, reference: str | None, address: Callable[[Picture], str]) -> str:
    """``address`` gives each picture's source. Drawing them is the slow part."""
    ranking = Ranking.of(results, reference=reference)
    audit, template = Audit.of(ranking), templates().get_template("page.html")
    with house_style():
        return template.render(
            record=results.record,
            conclusion=opening(ranking, audit),
            is_optimistic=is_selected_on_test(results),
            is_incomplete=bool(results.problems()),
            parts=[block for part in _parts(ranking, audit) if part for block in _blocks(part)],
            address=address,
        )


def _blocks(part: PagePart) -> Sequence[PagePart]:
    return part.in_blocks(PAGE_WIDTH) if isinstance(part, TextTable) else [part]


def _parts(ranking: Ranking, audit: Audit) -> Iterator[PagePart]:
    results, first = ranking.results, ranking.parts[0]
    main, *rest = rankings.main_tables(ranking)
    yield from family_tables(ranking)
    yield main
    yield drift_picture(first.results)
    if ranking.parts[1:] and ranking.counted:
        yield from curves.sweep_pictures(ranking)
    yield paired_tests.reference_table(ranking)
    yield from rest
    yield paired_tests.point_tests(ranking)
    if not ranking.parts[1:] and MANY_SCENARIOS <= len(ranking.mean) <= rankings.MAX_ROWS:
        yield None if rankings.has_many_detectors(ranking) else rankings.summary_table(ranking)
        yield paired_tests.wins_table(ranking)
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
        more = [f"The other searches are in {CANDIDATES}."] * (len(searches) > rankings.MAX_ROWS)
        yield Collapsed("The candidates, best first", searches[: rankings.MAX_ROWS], more)
    yield from closing_tables(results)


def _distances(audit: Audit) -> Iterator[Picture]:
    for number, ours in audit.ours.rankings.items():
        block = audit.ours.results.record.published[number]
        theirs = side_by_side.published_values(ours, block)
        if 0 < (ours.mean - theirs).notna().any(axis=1).sum() <= rankings.MAX_ROWS:
            yield Picture(
                f"published-{number + 1}" if number else "published",
                f"Distance from the published results{with_point(ours.results)}",
                plots.against_published(ours, theirs, block.tolerance),
                f"Left of the line, ours is the lower value. Source: {block.source}.",
            )


def _critical_differences(ranking: Ranking) -> Iterator[Picture]:
    for number, part in enumerate(ranking.parts if len(ranking.parts) <= MOST_POINTS else [], 1):
        if len(part.counted) > 1 and len(part.contenders) > 1:
            found, new = standing(part), newcomers(part.mean)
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
    where, is_short = with_point(part.results), len(part.mean) <= rankings.MAX_ROWS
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
