"""The page of `score --report`: the rows that it gathers, and the sensors behind each incident."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from occbench.benchmarks.report.markup import TextTable, templates
from occbench.benchmarks.report.plot_style import (
    ANOMALOUS,
    NORMAL,
    WIDTH,
    Picture,
    house_style,
)
from occbench.common.arrays import Array
from occbench.common.wording import counted, first_few
from occbench.common.writing import replacing
from occbench.datasets.dataset import NO_ID, Excerpt, RowMetadata
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.spelling import printable
from occbench.datasets.tables.times import UNIX_SECONDS
from occbench.models import attribution
from occbench.models.incidents import QUIET_ROWS
from occbench.models.inputs.base import Input, Learned, Verdicts
from occbench.models.writers import REPORT_KIND, is_incident_page
from occbench.training.trained import Trained

MOST_LISTED, MOST_DRAWN, MOST_SERIES = 30, 5, 6
MOST_SENSORS, MOST_POINTS = 8, 1500
MOVED = "#7B3294"
KEY = (
    "The blue band is the range that was expected of each reading at its time. "
    "A purple strip marks a sensor that has moved from its training, in level, noise or relations."
)
LABEL = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
LEAST_MARGIN = 60  # Rows that are drawn on each side of an incident.


@dataclass(frozen=True)
class Incident:
    number: int
    series: int
    first: int
    last: int
    """Its first and last alarms, by their places among the rows."""
    n_alarms: int
    severity: float
    """How far its scores are above the threshold, in sum."""
    causes: Array
    """The sum of its alarms' attributions, and of their roughness's part in them."""
    rule: str
    """The one that most of its alarms broke, if there is one."""


@dataclass(frozen=True)
class ScoredLog:
    name: str
    columns: Sequence[str]
    subjects: Sequence[str]
    readings: Array
    metadata: RowMetadata
    scores: Array
    threshold: float
    """As in the output, a higher score is more anomalous."""
    incidents: Sequence[Incident]
    expected: Array | None
    """Rows × 2 × columns: each reading's usual range, if the model has the step ``history``."""
    moved: Array
    """Rows × columns."""

    @cached_property
    def worst_first(self) -> list[Incident]:
        return sorted(self.incidents, key=lambda each: -each.severity)

    @cached_property
    def moments(self) -> Any:
        """Dates where the log has them, and otherwise its own clock or its rows' numbers."""
        time = self.metadata.time
        if time is None or np.isnan(time).any():
            return np.arange(1, len(self.scores) + 1)
        is_dated = (
            len(time) and 0.1 * UNIX_SECONDS[0] < time.min() <= time.max() < 4 * UNIX_SECONDS[1]
        )
        return (time * 1e3).astype("datetime64[ms]") if is_dated else time

    def name_of(self, series: int) -> str:
        return "no ID" if series == NO_ID else self.subjects[series]

    def rows_of(self, series: int) -> Array:
        order, group = Series(self.metadata, len(self.scores)).order, self.metadata.group
        return order if group is None else order[group[order] == series]

    def when(self, row: int) -> str:
        moment = self.moments[row]
        return (
            str(pd.Timestamp(moment).floor("s")) if moment.dtype.kind == "M" else f"{moment:,.10g}"
        )

    def sensors(self, incident: Incident) -> str:
        parts, of_roughness = incident.causes
        return incident.rule or attribution.explanation(parts, self.columns, of_roughness)


class Recorder:
    def __init__(self, trained: Trained, schema: Learned) -> None:
        self._trained, self._schema = trained, schema
        self._parts: list[tuple[Array, ...]] = []
        self._rules: list[str] = []
        self._metadata: list[RowMetadata] = []

    def add(self, rows: Excerpt, metadata: RowMetadata, verdicts: Verdicts) -> None:
        preprocessor, numbers = self._trained.preprocessor, verdicts["incident_number"]
        with np.errstate(over="ignore"):
            readings = self._trained.readings(rows).astype(np.float32)
        expected, moved = np.empty((0, 2, readings.shape[1])), np.zeros(readings.shape, bool)
        if rows.observed:
            expected = preprocessor.in_own_units(rows.observed.observation.expected)
            np.logical_or.at(
                moved.T, preprocessor.encoded_sources, rows.observed.observation.moved.T
            )
        alarms = rows[numbers > 0]
        causes = attribution.attributions(self._trained, alarms, self._schema.typical)
        self._rules += attribution.broken_rules(self._trained, alarms, self._schema.names)
        if alarms.observed:  # A sensor that has passed a limit is the one to draw.
            is_past = alarms.among(alarms.observed.observation.beyond).any(axis=1)
            np.add.at(causes[0].T, preprocessor.encoded_sources, is_past.T * causes[0].sum(axis=1))
        scores = verdicts["anomaly_score"]
        self._parts.append((readings, expected, moved, scores, numbers, np.stack(causes, axis=1)))
        self._metadata.append(metadata)

    def log(self, data: Input, threshold: float) -> ScoredLog:
        parts = map(np.concatenate, zip(*self._parts or [(np.empty(0),) * 6], strict=True))
        readings, expected, moved, scores, numbers, causes = parts
        metadata = RowMetadata.joined(*self._metadata) if self._metadata else RowMetadata()
        alarms, incidents = np.flatnonzero(numbers), []
        in_time = np.argsort(Series(metadata, len(scores)).order)
        for number, own in pd.Series(alarms).groupby(numbers[alarms]).indices.items():
            rows = alarms[own][np.argsort(in_time[alarms[own]])]
            series = 0 if metadata.group is None else int(metadata.group[rows[0]])
            size = len(rows), float((scores[rows] - threshold).sum()), causes[own].sum(axis=0)
            ((rule, count),) = Counter(self._rules[at] for at in own).most_common(1)
            rule = rule if 2 * count >= len(rows) else ""
            incidents.append(Incident(number, series, rows[0], rows[-1], *size, rule))
        names = data.name, self._schema.names, data.subjects
        ranges = expected if len(expected) else None
        return ScoredLog(*names, readings, metadata, scores, threshold, incidents, ranges, moved)


def write_page(log: ScoredLog, paragraphs: list[str], path: Path) -> None:
    with house_style():
        text = (
            templates()
            .get_template("incidents.html")
            .render(
                title=f"Alarms in {Path(log.name).name}",
                conclusion=[*paragraphs, *_worst(log), *_moved(log)],
                parts=list(_parts(log)),
            )
        )
    with replacing(path, is_incident_page, REPORT_KIND) as partial:
        partial.write_bytes(text.encode(errors="backslashreplace"))


def _worst(log: ScoredLog) -> Iterator[str]:
    for each in log.worst_first[:1]:
        whose = f" on {log.name_of(each.series)}" if log.subjects else ""
        yield (
            f"The worst incident is number {each.number}{whose}, from {log.when(each.first)} to "
            f"{log.when(each.last)}: {log.sensors(each)}."
        )


def _moved(log: ScoredLog) -> Iterator[str]:
    order, group = Series(log.metadata, len(log.scores)).order, log.metadata.group
    series = np.zeros(len(order), int) if group is None else group[order]
    found = [
        log.columns[column] + (f" of {log.name_of(each)}" if log.subjects else "")
        for each, last in dict(zip(series.tolist(), order.tolist(), strict=True)).items()
        for column in np.flatnonzero(log.moved[last]).tolist()
    ]
    if found:
        yield f"At the end, these have moved from their training: {first_few(found)}."


def _parts(log: ScoredLog) -> Iterator[Picture | TextTable]:
    if len(log.scores):
        yield _overview(log)
    if log.expected is not None:
        yield _sensors(log)
    if not log.incidents:
        return
    header = ["Incident", *["Series"] * bool(log.subjects), "From", "To", "Alarms", "Sensors"]
    rows = [
        [
            str(each.number),
            *([log.name_of(each.series)] if log.subjects else []),
            *map(log.when, (each.first, each.last)),
            f"{each.n_alarms:,}",
            log.sensors(each),
        ]
        for each in log.worst_first
    ]
    note = (
        f"An incident ends after {QUIET_ROWS} rows without an alarm. They are ranked by how far "
        "their scores are above the threshold, in sum. Normal rows raise short ones too."
    )
    table = TextTable("Incidents, the worst first", header, rows, notes=[note])
    yield table.truncated(MOST_LISTED, "the scored table")
    yield from (_close_up(log, each) for each in log.worst_first[:MOST_DRAWN])


def _overview(log: ScoredLog) -> Picture:
    present = [0] if log.metadata.group is None else pd.unique(log.metadata.group).tolist()
    shown = list(dict.fromkeys([*(each.series for each in log.worst_first), *present]))[
        :MOST_SERIES
    ]
    # On one axis, a series that has stopped reporting stands out.
    figure, grid = _stacked(len(shown), 1.3 if shown[1:] else 2.4)
    for axes, series in zip(grid, shown, strict=True):
        _draw_scores(axes, log, log.rows_of(series))
        axes.set_title(_title(log.name_of(series)) if log.subjects else "", loc="left")
        drawn = (each for each in log.worst_first[:MOST_DRAWN] if each.series == series)
        for line, each in enumerate(sorted(drawn, key=lambda each: each.number)):
            axes.axvspan(*log.moments[[each.first, each.last]], color=ANOMALOUS, alpha=0.15, lw=0)
            place = log.moments[each.first], 1 - 0.14 * line  # Two may be side by side.
            axes.annotate(
                str(each.number), place, xycoords=("data", "axes fraction"), va="top", bbox=LABEL
            )
    caption = "The dashed line is the threshold. The worst incidents are shaded and numbered."
    if len(present) > len(shown):
        caption += (
            f" These are the {len(shown)} series with the worst incidents, of {len(present):,}."
        )
    return Picture("scores", "The score over time", figure, caption)


def _sensors(log: ScoredLog) -> Picture:
    """Of the series with the worst incident, the sensors that are most to blame or most moved."""
    first = 0 if log.metadata.group is None else int(log.metadata.group[0])
    series = log.worst_first[0].series if log.incidents else first
    rows = log.rows_of(series)
    causes = (each.causes[0] for each in log.incidents if each.series == series)
    blame = sum(causes, np.zeros(len(log.columns)))
    weights = blame / (blame.sum() or 1) + log.moved[rows].mean(axis=0)
    shown = np.sort(np.argsort(-weights, kind="stable")[:MOST_SENSORS])
    figure, grid = _stacked(len(shown), 1.0)
    for axes, column in zip(grid, shown, strict=True):
        _draw_sensor(axes, log, rows, column)
    caption = KEY
    if len(shown) < len(log.columns):
        caption += f" These are the {len(shown)} of {len(log.columns):,} that stand out most."
    whose = f" of {log.name_of(series)}" if log.subjects else ""
    return Picture("sensors", f"The sensors{whose}", figure, caption)


def _close_up(log: ScoredLog, incident: Incident) -> Picture:
    rows = log.rows_of(incident.series)
    first, last = (int(np.argmax(rows == each)) for each in (incident.first, incident.last))
    margin = max(LEAST_MARGIN, last - first)
    rows = rows[max(0, first - margin) : last + margin + 1]
    columns = attribution.main_columns(incident.causes[0])
    figure, (top, *others) = _stacked(1 + len(columns), 1.0)
    _draw_scores(top, log, rows)
    for axes, column in zip(others, columns, strict=True):
        _draw_sensor(axes, log, rows, column)
    for axes in (top, *others):
        axes.axvspan(
            *log.moments[[incident.first, incident.last]], color=ANOMALOUS, alpha=0.15, lw=0
        )
    whose = f", on {log.name_of(incident.series)}" if log.subjects else ""
    alarms = counted(incident.n_alarms, "alarm", "alarms")
    caption = f"{alarms}, from {log.when(incident.first)}: {log.sensors(incident)}."
    caption += "" if log.expected is None else f" {KEY}"
    return Picture("incident", f"Incident {incident.number}{whose}", figure, caption)


def _stacked(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH, count * height + 0.4))
    return figure, list(figure.subplots(count, sharex=True, squeeze=False).flat)


def _draw_scores(axes: Axes, log: ScoredLog, rows: Array) -> None:
    _draw(axes, log.moments[rows], log.scores[rows], NORMAL)
    axes.axhline(log.threshold, color="black", lw=1, ls="--")
    axes.set_ylabel("score")


def _draw_sensor(axes: Axes, log: ScoredLog, rows: Array, column: int) -> None:
    moments = log.moments[rows]
    _draw(axes, moments, log.readings[rows, column], "black")
    axes.set_title(_title(log.columns[column]), loc="left")
    if log.expected is None:
        return
    starts = _part_starts(len(rows))
    low, high = log.expected[rows, :, column].T
    band = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
    axes.fill_between(moments[starts], *band, color=NORMAL, alpha=0.35, lw=0, zorder=2.5)
    is_moved = np.logical_or.reduceat(log.moved[rows, column], starts)
    strip = axes.get_xaxis_transform()
    axes.fill_between(
        moments[starts], 0, 0.07, is_moved, color=MOVED, lw=0, transform=strip, zorder=3
    )


def _title(name: str) -> str:
    """A long name is wrapped, since two may differ anywhere."""
    return textwrap.fill(printable(name), 90, max_lines=3)


def _part_starts(count: int) -> Array:
    n_parts = count if count <= MOST_POINTS else MOST_POINTS // 2
    return np.linspace(0, count, n_parts, endpoint=False).astype(int)


def _draw(axes: Axes, moments: Array, values: Array, colour: str) -> None:
    """A long stretch is drawn by the extremes of its parts, so that no spike is lost."""
    if len(values) > MOST_POINTS:
        starts = _part_starts(len(values))
        extremes = (each.reduceat(values, starts) for each in (np.fmin, np.fmax))
        moments, values = moments[starts].repeat(2), np.column_stack(list(extremes)).ravel()
    axes.plot(moments, values, color=colour, lw=0.6, marker="." if len(values) < 2 else "")
    axes.margins(x=0.005)
    if moments.dtype.kind == "M":
        locator = AutoDateLocator()
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
