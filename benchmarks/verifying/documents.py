"""Rebuild a folder's tables, page and leaderboard from runs.csv, and compare them with its own."""

import io
import re
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from markupsafe import escape

from occbench.benchmarks.analysis.ranking import Ranking
from occbench.benchmarks.analysis.verdicts import VERDICTS
from occbench.benchmarks.leaderboard import documents
from occbench.benchmarks.leaderboard.board import NEW, Board
from occbench.benchmarks.leaderboard.tracks import Track
from occbench.benchmarks.records.outputs import BOARD_NAMES, NAMES, REPORT
from occbench.benchmarks.records.results import Results, read_record
from occbench.benchmarks.records.run_json import RunRecord
from occbench.benchmarks.records.store import FILE_NAME
from occbench.benchmarks.report.markup import latex_text, markdown_text
from occbench.benchmarks.report.tables import FILE_NAMES, Format, document
from occbench.benchmarks.verifying import earlier_formats
from occbench.benchmarks.verifying.findings import Check, Checks, checked, unchecked
from occbench.common.spreadsheets import unescaped
from occbench.common.wording import some_of

_FILES: dict[Format, str] = FILE_NAMES | {"html": REPORT}
_HEADINGS: dict[Format, tuple[str, Callable[[str], str]]] = {
    "markdown": ("\n## ", markdown_text),
    "latex": ("\\caption{", latex_text),
    "html": ("<h2>", escape),
}
_PICTURE = re.compile(r'(?<=<img src=")data:image/svg\+xml;base64,[\w+/=]*')
# This command's paths depend on the working directory of whoever wrote it.
_FIT_COMMAND = re.compile(r"(?<=occbench fit )[^\n<]+ --from [^\n<]+(?= --out )")
_ROW = re.compile(r"(?m)^ *\|(?![-:|]+$).*|^.* & .*|(?s:<tr\b.*?</tr>)")
_SHOWN = 30
_CSV = "leaderboard.csv"
_CHOICES = {"track", "quick", "anchor", "reference", "format"}
_BY_THE_FIELD = ["rank", "elo", "elo_low", "elo_high", "win_rate", "source"]


def document_checks(results: Results) -> Checks:
    folder, old = results.folder, []
    try:
        Ranking.of(results)
    except ValueError as error:
        yield checked(False, f"the tables cannot be rebuilt: {error}")
        return
    saved_format = read_record(folder)[1]["format"]
    is_old = saved_format < RunRecord.model_fields["format"].default
    for form, name in _FILES.items():
        if not (folder / name).is_file():
            yield from [unchecked(f"{name}: it is missing")] * (name != REPORT)
            continue
        text = _read_masked(folder / name)
        ranking = Ranking.of(results, reference=_reference(text, form, results))
        rebuilt = _rebuilt(ranking, form)
        fault = _difference(text, rebuilt, form, ranking)
        if fault and form != "csv" and _content(text, results) == _content(rebuilt, results):
            yield checked(True, f"{name} has the numbers and names of runs.csv")
            yield unchecked(f"the sentences in {name}, since it {fault}")
            continue
        if not (fault and is_old):
            yield checked(not fault, f"{name} {fault or 'follows from runs.csv'}")
            continue
        fault = _old_difference(text, form, ranking, saved_format)
        yield checked(not fault, f"{name} {fault or 'has the means and ranks of runs.csv'}")
        old.append(name)
    if old:
        yield unchecked(
            f"the intervals, tests, captions and sentences in {some_of(old)}: run.json has an "
            "earlier release's format, and they are not today's; occbench report rewrites them"
        )
    if (folder / REPORT).is_file() or (folder / "figures").is_dir():
        yield unchecked("the pictures, on the page and in figures/", is_routine=True)
    others = (p.name for p in folder.iterdir() if p.is_file() and p.name not in NAMES + BOARD_NAMES)
    if names := sorted(name for name in others if not name.startswith((".", FILE_NAME))):
        yield unchecked(f"{some_of(names)}: no run writes such a file", is_routine=True)


def _read_masked(path: Path) -> str:
    return _masked(path.read_text("utf-8-sig", errors="replace"))


def _masked(text: str) -> str:
    """Without what cannot be rebuilt: the pictures, and the paths in a command."""
    return _FIT_COMMAND.sub("", _PICTURE.sub("", text))


def _rebuilt(ranking: Ranking, form: Format) -> str:
    if form != "html":
        return _masked(document(ranking, form))
    from occbench.benchmarks.report.page import page_text  # matplotlib is slow to load.

    return _masked(page_text(ranking.results, ranking.reference, lambda _: ""))


def _content(text: str, results: Results) -> list[str]:
    """Its tables' rows, and its sentences' numbers and names. Releases may differ in wording."""
    names = {*results.runs["detector"], *results.record.scenarios, *results.record.families}
    names |= {metric.title for metric in results.metrics.values()} | {*VERDICTS}
    spelt = {spelling(name) for name in names for _, spelling in _HEADINGS.values()}
    words = "|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
    pattern = rf"(?<!\w)(?:{words})(?!\w)|[−<>-]? ?\d[\d.,]*\d|[−-]?\d"
    rows = ["".join(row.split()) for row in _ROW.findall(text)]
    return rows + re.findall(pattern, re.sub(r"(?s)<style>.*?</style>", "", text))


def _reference(text: str, form: Format, results: Results) -> str | None:
    """`report --reference` leaves no record, so the reference is read from the file itself."""
    labels = results.runs["detector"].unique()
    if form == "csv":
        cells = _cells_of(text)
        if not {"detector", "reference_finding"} <= set(cells):
            return None
        untested = cells.loc[cells["reference_finding"] == "", "detector"].map(unescaped)
        return next((label for label in labels if label in set(untested)), None)
    start, spelled = _HEADINGS[form]
    return next((each for each in labels if f"{start}{spelled(each)} against " in text), None)


def _difference(text: str, rebuilt: str, form: Format, ranking: Ranking) -> str | None:
    if form == "csv":
        return _cell_difference(_cells_of(text), _cells_of(rebuilt), ranking)
    return _first_difference(text, rebuilt)


def _first_difference(text: str, rebuilt: str) -> str | None:
    lines = zip_longest(text.rstrip().split("\n"), rebuilt.rstrip().split("\n"), fillvalue="")
    for number, (line, right) in enumerate(lines, 1):
        if line != right:
            at = next(at for at, (a, b) in enumerate(zip_longest(line, right)) if a != b)
            found, expected = (each[max(0, at - _SHOWN) : at + _SHOWN] for each in (line, right))
            return f"has {found!r} on line {number}, where runs.csv gives {expected!r}"
    return None


def _old_difference(text: str, form: Format, ranking: Ranking, saved_format: int) -> str | None:
    ranking = earlier_formats.as_ranked_then(ranking, saved_format)
    rebuilt = _rebuilt(ranking, form)
    if form == "csv":
        found, expected = earlier_formats.comparable(_cells_of(text), _cells_of(rebuilt))
        return _cell_difference(found, expected, ranking)
    return earlier_formats.difference(text, rebuilt, form, ranking)


def _cells_of(text: str) -> pd.DataFrame:
    try:
        return pd.read_csv(io.StringIO(text), dtype=object, keep_default_na=False).fillna("")
    except ValueError:
        return pd.DataFrame()


def _cell_difference(cells: pd.DataFrame, rebuilt: pd.DataFrame, ranking: Ranking) -> str | None:
    if list(cells) != list(rebuilt) or len(cells) != len(rebuilt):
        return "has other rows or columns than runs.csv gives"
    last_digit = 10.0 ** -(ranking.decimals + 3)  # Other libraries may round that one otherwise.
    for name in rebuilt:
        found, expected = (each[name].to_numpy() for each in (cells, rebuilt))
        number, right = (pd.to_numeric(each, errors="coerce") for each in (found, expected))
        is_right = (found == expected) | np.isclose(number, right, rtol=1e-9, atol=1.5 * last_digit)
        for at in np.flatnonzero(~is_right):
            where = "{detector} on {scenario}".format(**rebuilt.iloc[at])
            return f"has {name} {found[at]!r} for {where}, where runs.csv gives {expected[at]!r}"
    return None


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
    if violation := next(track.violations(results), None):
        yield checked(False, f"the run breaks the track's protocol: {violation}")
        return
    where = ", but only on the quick subset, so it cannot join" * track.is_quick(results)
    yield checked(True, f"the run keeps the track's protocol{where}")
    yield from board_checks(folder, results)


def board_checks(folder: Path, results: Results | None = None) -> Checks:
    saved = _cells_of(_read_masked(folder / _CSV) if (folder / _CSV).is_file() else "")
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
            fault = _first_difference(_read_masked(folder / name), _masked(text))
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
    expected = board.standings.loc[board.newcomers].drop(columns=_BY_THE_FIELD)
    found = saved[saved["source"] == NEW].set_index("detector")
    # A label gains or loses this ending when a shipped detector takes or gives up its name.
    expected, found = (
        each.rename(lambda name: name.removesuffix(f" ({NEW})")) for each in (expected, found)
    )
    if sorted(found.index) != sorted(expected.index):
        return checked(False, f"{_CSV} has other newcomers than runs.csv")
    for column in expected.columns.intersection(found.columns):
        numbers = pd.to_numeric(found.loc[expected.index, column], errors="coerce")
        for name in expected.index[
            ~np.isclose(numbers, expected[column], 0, 1.5e-6, equal_nan=True)
        ]:
            fault = f"has {column} {found.at[name, column]!r} for {name}"
            return checked(
                False, f"{_CSV} {fault}, where runs.csv gives {expected.at[name, column]:g}"
            )
    return checked(True, f"{_CSV} has the newcomers' means and times of runs.csv")
