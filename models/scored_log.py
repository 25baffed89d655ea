"""What a report needs of the rows that were scored, gathered batch by batch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from occbench.datasets.dataset import NO_ID, Excerpt, RowMetadata
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.tables.times import UNIX_SECONDS
from occbench.detectors._numerics.rows import Array
from occbench.models import attribution
from occbench.models.inputs.base import Input, Learned, Verdicts
from occbench.training.trained import Trained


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
        parts, of_steps = incident.causes
        return incident.rule or attribution.worded(parts, self.columns, of_steps)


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
        causes = attribution.attributed(self._trained, alarms, self._schema.typical)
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
            rule *= 2 * count >= len(rows)
            incidents.append(Incident(number, series, rows[0], rows[-1], *size, rule))
        names = data.name, self._schema.names, data.subjects
        ranges = expected if len(expected) else None
        return ScoredLog(*names, readings, metadata, scores, threshold, incidents, ranges, moved)
