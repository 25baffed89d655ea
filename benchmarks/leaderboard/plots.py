"""The leaderboard's figures."""

import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from occbench.benchmarks.leaderboard import tables
from occbench.benchmarks.leaderboard.board import (
    Board,
    by_mean_rank,
    kinds_of_set,
    win_rates_by_kind,
)
from occbench.benchmarks.report import plot_style as style
from occbench.benchmarks.report.plot_style import GREY, ROW_HEIGHT, Picture
from occbench.benchmarks.report.plots import ranks_against
from occbench.benchmarks.statistics.elo import ANCHOR_RATING

LETTERS_PER_INCH = 14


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
    standings = [by_mean_rank(board, name) for name in board.tested]
    title = board.metric.title
    if board.game_scores.isna().any(axis=None):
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
    rates = win_rates_by_kind(board)
    figure, axes = style.one_panel(1.8 + ROW_HEIGHT * len(rates))
    edges = (np.arange(count + 1) - 0.5 for count in reversed(rates.shape))
    axes.pcolormesh(*edges, rates, cmap="RdBu", vmin=-0.2, vmax=1.2)
    for (row, column), rate in np.ndenumerate(rates.to_numpy()):
        text = "" if np.isnan(rate) else f"{100 * rate:.0f}"
        axes.text(column, row, text, ha="center", va="center", fontsize=8)
    labels = [f"{kind} ({len(sets)})" for kind, sets in kinds_of_set(board)]
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(labels)), labels, rotation=35, ha="left", rotation_mode="anchor")
    axes.spines[:].set_visible(False)
    axes.set_xlabel(f"% of games won by {board.metric.title} (the number of sets is in brackets)")
    style.name_rows(axes, list(rates.index), board.newcomers)
    return figure
