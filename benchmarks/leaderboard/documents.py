"""The leaderboard as Markdown, LaTeX, CSV and a page, and the folder that holds them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from occbench.benchmarks.leaderboard import tables
from occbench.benchmarks.leaderboard.board import Board
from occbench.benchmarks.records.outputs import BOARD_NAMES, write_outputs
from occbench.benchmarks.report import markup
from occbench.benchmarks.report.markup import TextTable
from occbench.benchmarks.report.tables import Format
from occbench.common.spreadsheets import csv_text
from occbench.common.wording import check_name

if TYPE_CHECKING:
    from occbench.benchmarks.report.plot_style import Picture

FIGURES = "leaderboard-figures"
FORMAT = 2
"""`verify` compares these files exactly, so raise it whenever their text changes."""


def document(board: Board, form: Format) -> str:
    check_name("format", form, get_args(Format))
    if form == "csv":
        rows = board.standings.round(6).round({"elo": 1, "elo_low": 1, "elo_high": 1})
        return csv_text(rows.reset_index().assign(**_how_ranked(board)))
    if form == "latex":
        return _latex(board)
    return markup.document(board.track.suite.title, tables.opening(board), [*_summary(board)], form)


def files(board: Board, address: Callable[["Picture"], str]) -> dict[str, str]:
    """The text of each file in a folder. ``address`` gives each picture's source."""
    from occbench.benchmarks.leaderboard.plots import pictures  # Matplotlib is slow to load.
    from occbench.benchmarks.report.plot_style import house_style

    standings, *others = _summary(board)
    with house_style():
        ratings, *more = pictures(board)
        tests = [tables.head_to_head_table(board, name) for name in board.tested]
        template = markup.templates().get_template("leaderboard.html")
        page = template.render(
            suite=board.track.suite,
            conclusion=tables.opening(board),
            parts=[standings, ratings, *others, *more, *tests],
            address=address,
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
    label = f"tab:{board.track.suite.name}"
    standings = tables.standings_table(board, is_compact=True)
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
