"""Rebuild a folder's tables and its page from runs.csv, and compare them with its own."""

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
from occbench.benchmarks.records.outputs import BOARD_NAMES, NAMES, REPORT
from occbench.benchmarks.records.results import Results, read_record
from occbench.benchmarks.records.run_json import RunRecord
from occbench.benchmarks.records.store import FILE_NAME
from occbench.benchmarks.report.markup import latex_text, markdown_text
from occbench.benchmarks.report.tables import FILE_NAMES, Format, document
from occbench.benchmarks.verifying import earlier_formats
from occbench.benchmarks.verifying.findings import Checks, checked, unchecked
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
        text = read_masked(folder / name)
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


def read_masked(path: Path) -> str:
    return masked(path.read_text("utf-8-sig", errors="replace"))


def masked(text: str) -> str:
    return _FIT_COMMAND.sub("", _PICTURE.sub("", text))


def _rebuilt(ranking: Ranking, form: Format) -> str:
    if form != "html":
        return masked(document(ranking, form))
    from occbench.benchmarks.report.page import page_text  # matplotlib is slow to load.

    return masked(page_text(ranking.results, ranking.reference, lambda _: ""))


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
        cells = cells_of(text)
        if not {"detector", "reference_finding"} <= set(cells):
            return None
        untested = cells.loc[cells["reference_finding"] == "", "detector"].map(unescaped)
        return next((label for label in labels if label in set(untested)), None)
    start, spelled = _HEADINGS[form]
    return next((each for each in labels if f"{start}{spelled(each)} against " in text), None)


def _difference(text: str, rebuilt: str, form: Format, ranking: Ranking) -> str | None:
    if text == rebuilt:
        return None
    if form == "csv":
        return _cell_difference(cells_of(text), cells_of(rebuilt), ranking)
    return first_difference(text, rebuilt)


def first_difference(text: str, rebuilt: str) -> str | None:
    lines = zip_longest(text.rstrip().split("\n"), rebuilt.rstrip().split("\n"), fillvalue="")
    for number, (line, right) in enumerate(lines, 1):
        if line != right:
            at = next(at for at, (a, b) in enumerate(zip_longest(line, right)) if a != b)
            found, due = (each[max(0, at - _SHOWN) : at + _SHOWN] for each in (line, right))
            return f"has {found!r} on line {number}, where runs.csv gives {due!r}"
    return None


def _old_difference(text: str, form: Format, ranking: Ranking, saved_format: int) -> str | None:
    ranking = earlier_formats.as_ranked_then(ranking, saved_format)
    rebuilt = _rebuilt(ranking, form)
    if form == "csv":
        found, due = earlier_formats.comparable(cells_of(text), cells_of(rebuilt))
        return _cell_difference(found, due, ranking)
    return earlier_formats.difference(text, rebuilt, form, ranking)


def cells_of(text: str) -> pd.DataFrame:
    try:
        return pd.read_csv(io.StringIO(text), dtype=object, keep_default_na=False).fillna("")
    except ValueError:
        return pd.DataFrame()


def _cell_difference(cells: pd.DataFrame, rebuilt: pd.DataFrame, ranking: Ranking) -> str | None:
    if list(cells) != list(rebuilt) or len(cells) != len(rebuilt):
        return "has other rows or columns than runs.csv gives"
    last_digit = 10.0 ** -(ranking.decimals + 3)  # Other libraries may round that one otherwise.
    for name in rebuilt:
        found, due = (each[name].to_numpy() for each in (cells, rebuilt))
        number, right = (pd.to_numeric(each, errors="coerce") for each in (found, due))
        is_right = (found == due) | np.isclose(number, right, rtol=1e-9, atol=1.5 * last_digit)
        for at in np.flatnonzero(~is_right):
            where = "{detector} on {scenario}".format(**rebuilt.iloc[at])
            return f"has {name} {found[at]!r} for {where}, where runs.csv gives {due[at]!r}"
    return None
