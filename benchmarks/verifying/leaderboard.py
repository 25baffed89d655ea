"""Rebuild the leaderboard in a folder, and say whether a newcomer's folder can join it."""

from pathlib import Path

import numpy as np
import pandas as pd

from occbench.benchmarks.leaderboard import documents
from occbench.benchmarks.leaderboard.board import NEW, Board
from occbench.benchmarks.leaderboard.tracks import Track
from occbench.benchmarks.records.outputs import BOARD_NAMES
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.verifying.documents import cells_of, first_difference, masked, read_masked
from occbench.benchmarks.verifying.findings import Check, Checks, checked, unchecked
from occbench.common.spreadsheets import unescaped

_CSV = "leaderboard.csv"
_CHOICES = {"track", "quick", "anchor", "reference", "format"}
_BY_THE_FIELD = ["rank", "elo", "elo_low", "elo_high", "win_rate", "source"]


def is_board_alone(folder: Path) -> bool:
    """Whether it has a board of shipped results, with no newcomer's run."""
    has_run = (folder / "run.json").exists() or (folder / "runs.csv").exists()
    return not has_run and (folder / _CSV).is_file()


def leaderboard_checks(results: Results) -> Checks:
    folder = results.folder
    if not (present := [name for name in BOARD_NAMES if (folder / name).is_file()]):
        return
    try:
        track = Track.of(results)
    except ValueError as error:
        yield checked(False, f"{present[0]} is not of this run: {error}")
        return
    if breach := next(track.breaches(results), None):
        yield checked(False, f"the run breaks the track's protocol: {breach}")
        return
    where = ", but only on the quick subset, so it cannot join" * track.is_quick(results)
    yield checked(True, f"the run keeps the track's protocol{where}")
    yield from board_checks(folder, results)


def board_checks(folder: Path, results: Results | None = None) -> Checks:
    saved = cells_of(read_masked(folder / _CSV) if (folder / _CSV).is_file() else "")
    if saved.empty or not {"detector", "source", "metric", "field"} <= set(saved):
        yield unchecked(f"the leaderboard: {_CSV} does not say how it was ranked")
        return
    try:
        yield from _rebuilt_checks(folder, saved.map(unescaped), results)
    except ValueError as error:
        yield checked(False, f"{_CSV} is of no board that can be rebuilt: {error}")


def _rebuilt_checks(folder: Path, saved: pd.DataFrame, results: Results | None) -> Checks:
    how = saved.iloc[0]
    if not (board := _as_ranked(saved, results)):
        if results:
            track = Track.of(results)
            yield _own_rows(saved, Board.of(track, how["metric"], results, track.is_quick(results)))
        yield unchecked(
            "the leaderboard's ratings, tests and text: its shipped results or its wording are "
            "another release's; occbench leaderboard --out rewrites them"
        )
        return
    source = "runs.csv and the field" if results else "the field"
    for name, text in documents.files(board, lambda _: "").items():
        if (folder / name).is_file():
            fault = first_difference(read_masked(folder / name), masked(text))
            yield checked(not fault, f"{name} {fault or f'follows from {source}'}")


def _as_ranked(saved: pd.DataFrame, results: Results | None) -> Board | None:
    """The board that the file describes, if this release would write it in the same way."""
    how = saved.iloc[0]
    if not set(saved) >= _CHOICES or how["format"] != str(documents.FORMAT):
        return None
    track = Track.of(results) if results else Track.named(how["track"])
    if how["field"] != track.field_id:
        return None
    quick = track.is_quick(results) if results else how["quick"] == str(True)
    rivals = [how["anchor"], *saved["detector"]]
    return Board.of(track, how["metric"], results, quick, rivals, how["reference"] or None)


def _own_rows(saved: pd.DataFrame, board: Board) -> Check:
    """A newcomer's means and times are the same in any field."""
    due = board.standings.loc[board.newcomers].drop(columns=_BY_THE_FIELD)
    found = saved[saved["source"] == NEW].set_index("detector")
    # A label gains or loses this ending when a shipped detector takes or gives up its name.
    due, found = (each.rename(lambda name: name.removesuffix(f" ({NEW})")) for each in (due, found))
    if sorted(found.index) != sorted(due.index):
        return checked(False, f"{_CSV} has other newcomers than runs.csv")
    for column in due.columns.intersection(found.columns):
        numbers = pd.to_numeric(found.loc[due.index, column], errors="coerce")
        for name in due.index[~np.isclose(numbers, due[column], 0, 1.5e-6, equal_nan=True)]:
            fault = f"has {column} {found.at[name, column]!r} for {name}"
            return checked(False, f"{_CSV} {fault}, where runs.csv gives {due.at[name, column]:g}")
    return checked(True, f"{_CSV} has the newcomers' means and times of runs.csv")
