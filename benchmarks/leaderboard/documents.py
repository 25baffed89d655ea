"""The leaderboard as Markdown, LaTeX, CSV and a page, and the folder that holds them."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
from matplotlib.figure import Figure

from occbench.benchmarks.leaderboard import comparisons, tables
from occbench.benchmarks.leaderboard.board import Board
from occbench.benchmarks.records.outputs import BOARD_NAMES, write_outputs
from occbench.benchmarks.report import markup
from occbench.benchmarks.report import plot_style as style
from occbench.benchmarks.report.markup import TextTable
from occbench.benchmarks.report.plot_style import GREY, ROW_HEIGHT, Picture
from occbench.benchmarks.report.plots import ranks_against
from occbench.benchmarks.report.tables import Format
from occbench.benchmarks.statistics.elo import ANCHOR_RATING
from occbench.common.spreadsheets import csv_text
from occbench.common.wording import check_name

if TYPE_CHECKING:
    from occbench.benchmarks.report.plot_style import Picture

FIGURES = "leaderboard-figures"
FORMAT = 2
"""`verify` compares these files exactly, so raise it whenever their text changes."""


LETTERS_PER_INCH = 14


def document(board: Board, form: Format) -> str:
    """In HTML, this is a part of a page, for a notebook."""
    check_name("format", form, get_args(Format))
    if form == "csv":
        rows = board.standings.round(6).round({"elo": 1, "elo_low": 1, "elo_high": 1})
        return csv_text(rows.reset_index().assign(**_how_ranked(board)))
    if form == "latex":
        return _latex(board)
    title, paragraphs, shown = board.track.suite.title, tables.opening(board), _summary(board)
    if form == "html":
        template = markup.templates().get_template("notebook.html")
        return template.render(title=title, paragraphs=paragraphs, tables=list(shown))
    parts = [f"# {title}", *map(markup.markdown_text, paragraphs), *map(markup.markdown, shown)]
    return "\n\n".join(parts) + "\n"


def files(board: Board, address: Callable[["Picture"], str]) -> dict[str, str]:
    """The text of each file in a folder. ``address`` gives each picture's source."""
    from occbench.benchmarks.report.plot_style import house_style

    standings, *others = _summary(board)
    with house_style():
        ratings, *more = pictures(board)
        tests = [tables.head_to_head_table(board, name) for name in board.tested]
        page = (
            markup.templates()
            .get_template("leaderboard.html")
            .render(
                suite=board.track.suite,
                conclusion=tables.opening(board),
                parts=[standings, ratings, *others, *more, *tests],
                address=address,
            )
        )
    forms: tuple[Format, ...] = "markdown", "latex", "csv"
    return dict(zip(BOARD_NAMES, [*(document(board, form) for form in forms), page], strict=True))


def save(board: Board, folder: Path) -> None:
    from occbench.benchmarks.report.plot_style import save_figure

    def saved(picture: "Picture") -> str:
        save_figure(picture.figure, folder / FIGURES / picture.name)
        return picture.address

    write_outputs(folder, files(board, saved))


def _latex(board: Board) -> str:
    label, standings = (
        f"tab:{board.track.suite.name}",
        tables.standings_table(board, is_compact=True),
    )
    parts = [markup.LATEX_NEEDS, markup.latex(standings, label, align="r")]
    # A whole board's descriptions would not fit on a page with it, as a caption must.
    if described := tables.description_table(board, is_compact=True):
        parts.append(markup.latex(described, f"{label}-detectors", align="p{28em}"))
    return "\n\n".join(parts) + "\n"


def _how_ranked(board: Board) -> dict[str, object]:
    """With the rows' names, this is all that `verify` needs to rank them again."""
    return {
        "metric": board.metric_name,
        "field": board.track.field_id,
        "track": board.track.name,
        "quick": board.is_quick,
        "left_out": board.n_left_out,
        "anchor": board.anchor,
        "reference": board.reference or "",
        "format": FORMAT,
    }


def _summary(board: Board) -> Iterator[TextTable]:
    yield tables.standings_table(board)
    yield from (tables.kinds_table(board, name) for name in board.newcomers)
    yield from filter(None, [tables.failure_table(board), tables.description_table(board)])


def pictures(board: Board) -> Iterator[Picture]:
    for picture in _pictures(board):
        width, height = picture.figure.get_size_inches()
        lines = textwrap.wrap(tables.scope(board), int(LETTERS_PER_INCH * width))
        picture.figure.suptitle("\n".join(lines), fontsize="medium")
        picture.figure.set_figheight(height + ROW_HEIGHT * len(lines))
        yield picture


def _pictures(board: Board) -> Iterator[Picture]:
    yield Picture(
        "elo",
        "Rating and time",
        _ratings(board),
        f"A line is the 95% interval of a detector's distance from {board.anchor}. Times are "
        "medians, and their lines cover the middle half of the data sets.",
    )
    yield Picture(
        "kinds",
        "Games won, by kind of data set",
        _win_rates(board),
        "The percentage of its games that each detector won. The number of sets is in brackets.",
    )
    standings = [comparisons.by_mean_rank(board, name) for name in board.tested]
    title = board.metric.title
    if board.merits.isna().any(axis=None):
        title += ", from the games won, since some lack sets"
    yield Picture(
        "critical-difference",
        "Mean ranks",
        ranks_against(standings, title, board.newcomers),
        "These are the tests of the opening and of the tables below. They weigh the size of each "
        "difference, so a near neighbour in rank can differ where a further one does not.",
    )


def _ratings(board: Board) -> Figure:
    rows = board.standings
    figure = Figure(figsize=(style.WIDTH, 1 + ROW_HEIGHT * len(rows)))
    rating, time = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    seconds = board.values("fit_seconds") + board.values("score_seconds")
    quartiles = seconds.clip(lower=1e-4).quantile([0.5, 0.25, 0.75])
    known = [*board.newcomers, *(name for name in rows.index if name in style.KNOWN)]
    colour, marker = style.colours(known), style.markers(known)
    rating.axvline(ANCHOR_RATING, color=GREY, lw=0.8)
    for place, name in enumerate(rows.index):
        spans = {rating: rows.loc[name, ["elo", "elo_low", "elo_high"]], time: quartiles[name]}
        own, is_new = colour.get(name, GREY), name in board.newcomers
        for axes, (middle, low, high) in spans.items():
            axes.axhspan(place - 0.5, place + 0.5, color=own, alpha=0.12 * is_new, lw=0)
            axes.hlines(place, low, high, color=own, lw=1.2)
            axes.plot(middle, place, marker.get(name, "."), color=own, ms=10 if is_new else 5.5)
    style.name_rows(rating, list(rows.index), board.newcomers)
    anchored = f"with its 95% interval, where {style.short(board.anchor)} has {ANCHOR_RATING}"
    rating.set(xlabel=f"Elo by {board.metric.title},\n{anchored}")
    time.set(xscale="log", xlabel="processor seconds to fit and score:\nmedian and quartiles")
    time.xaxis.set_major_formatter("{x:g}")
    if rows["seconds"].isna().all():  # Published results have no times.
        time.remove()
    for axes in (rating, time):
        axes.grid(axis="y", color="0.93", lw=0.6)
        axes.set_axisbelow(True)
    return figure


def _win_rates(board: Board) -> Figure:
    rates = comparisons.win_rates_by_kind(board)
    figure, axes = style.one_panel(1.8 + ROW_HEIGHT * len(rates))
    edges = (np.arange(count + 1) - 0.5 for count in reversed(rates.shape))
    axes.pcolormesh(*edges, rates, cmap="RdBu", vmin=-0.2, vmax=1.2)
    for (row, column), rate in np.ndenumerate(rates.to_numpy()):
        text = "" if np.isnan(rate) else f"{100 * rate:.0f}"
        axes.text(column, row, text, ha="center", va="center", fontsize=8)
    labels = [f"{kind} ({len(sets)})" for kind, sets in comparisons.kinds_of_set(board)]
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(labels)), labels, rotation=35, ha="left", rotation_mode="anchor")
    axes.spines[:].set_visible(False)
    axes.set_xlabel(f"% of games won by {board.metric.title} (the number of sets is in brackets)")
    style.name_rows(axes, list(rates.index), board.newcomers)
    return figure
