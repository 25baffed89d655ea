"""Put the report's tables and figures in order, and write the page."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.significance import conclusion, judge
from occbench.benchmarks.records.folders import REPORT
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.report import details, figures
from occbench.benchmarks.report.comparisons import published_figures, published_table
from occbench.benchmarks.report.markup import Bold, TextTable
from occbench.benchmarks.report.style import house_style, rendered, save_figure
from occbench.benchmarks.report.tables import ranked_table, search_tables, warning_table
from occbench.common.writing import write_atomically

MAX_HISTOGRAMS = 48
_OPTIONAL_FIGURES = ("published", "critical-difference", "critical-difference-[0-9]")
LONG_TEXT = 32  # Cells longer than this may wrap.


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    figure: Figure
    caption: str

    @property
    def address(self) -> str:
        unindented = b" ".join(rendered(self.figure, "svg").split())
        return "data:image/svg+xml;base64," + base64.b64encode(unindented).decode()


def write_report(results: Results) -> Path:
    ranking = Ranking.of(results)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    environment.tests["picture"] = lambda part: isinstance(part, Picture)
    with house_style():
        parts = [part for part in _parts(ranking) if part]
        for name in _OPTIONAL_FIGURES:  # An earlier run may have had more of them.
            for earlier in results.folder.glob(f"figures/{name}.p[dn][fg]"):
                earlier.unlink()
        for part in parts:
            if isinstance(part, Picture):
                save_figure(part.figure, results.folder / "figures" / part.name)
        page = environment.get_template("page.html").render(
            record=results.record,
            conclusion=conclusion(ranking),
            is_optimistic=results.record.selection == "test"
            and any(cell.searched for cell in results.record.cells),
            is_incomplete=bool(results.problems()),
            parts=parts,
            long_text=LONG_TEXT,
        )
    write_atomically(path := results.folder / REPORT, page.encode())
    return path.absolute()


def _parts(ranking: Ranking) -> Iterator[TextTable | Picture | None]:
    results = ranking.results
    yield ranked_table(ranking)
    yield published_table(ranking)
    if ranking.mean.notna().any(axis=None):
        yield from _pictures(ranking)
    yield details.interval_table(ranking)
    yield details.metric_table(results)
    yield from search_tables(results)
    yield details.failure_table(results)
    yield warning_table(results)
    yield details.duplicate_table(results)
    yield from details.provenance_tables(results)


def _pictures(ranking: Ranking) -> Iterator[Picture]:
    published = published_figures(ranking)
    if (ranking.mean - published).notna().any(axis=None):
        yield Picture(
            "published",
            "Distance from the published figures",
            figures.against_published(ranking, published),
            "Left of the line, ours is the lower figure.",
        )
    yield Picture(
        "spread",
        "Spread over the repeats",
        figures.spread(ranking),
        "Each dot is a repeat. The black line is the 95% confidence interval of the mean.",
    )
    for number, (group, scenarios) in enumerate(ranking.groups().items(), 1):
        if len(scenarios) > 1 and ranking.mean.shape[1] > 1:
            yield Picture(
                f"critical-difference-{number}" if group else "critical-difference",
                f"Mean ranks with {group}" if group else "Mean ranks and the critical difference",
                figures.critical_difference(judge(ranking, scenarios)),
                "Rank 1 is best. A bar joins detectors that do not differ significantly.",
            )
    shown = list(ranking.mean.index[: max(1, MAX_HISTOGRAMS // ranking.mean.shape[1])])
    which = f" of the first {len(shown)} scenarios" if len(shown) < len(ranking.mean) else ""
    yield Picture(
        "scores",
        "Scores and thresholds",
        figures.histograms(ranking, shown),
        f"Test scores in the first repeat{which}, with each class scaled to its own peak. Rows "
        "left of the threshold are flagged. The end bins also hold all that lies beyond them.",
    )
    yield Picture(
        "time",
        "Fit time against quality",
        figures.time_against_quality(ranking),
        "A small mark is a scenario, and a large one is the detector's mean (geometric, for time).",
    )
