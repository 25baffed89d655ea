"""What a report needs of the rows that were scored, gathered batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.models import attribution
from occbench.benchmarks.models.incidents import Incident
from occbench.benchmarks.models.inputs.base import Input, Learned
from occbench.benchmarks.training.trained import Trained
from occbench.datasets.dataset import NO_ID, Excerpt, RowMetadata
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.tables.times import UNIX_SECONDS
from occbench.detectors._numerics.rows import Array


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
    causes: Array
    """For each incident, the sum of its alarms' attributions, and of their steps' part in them."""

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
        parts, of_steps = self.causes[incident.number - 1]
        return attribution.worded(parts, self.columns, of_steps)


class Recorder:
    def __init__(self, trained: Trained, schema: Learned) -> None:
        self._trained, self._schema = trained, schema
        self._readings = [schema.typical[:0].astype(np.float32)]
        self._metadata: list[RowMetadata] = []
        self._causes: list[tuple[Array, Array]] = []

    def add(self, rows: Excerpt, metadata: RowMetadata, incident_numbers: Array) -> None:
        with np.errstate(over="ignore"):
            self._readings.append(self._trained.readings(rows).astype(np.float32))
        self._metadata.append(metadata)
        is_alarm = incident_numbers > 0
        parts = attribution.attributed(self._trained, rows[is_alarm], self._schema.typical)
        self._causes.append((incident_numbers[is_alarm] - 1, np.stack(parts, axis=1)))

    def log(
        self, data: Input, scores: Array, threshold: float, incidents: Sequence[Incident]
    ) -> ScoredLog:
        causes = np.zeros((len(incidents), 2, len(names := self._schema.names)))
        for places, parts in self._causes:
            np.add.at(causes, places, parts)
        metadata = RowMetadata.joined(*self._metadata) if self._metadata else RowMetadata()
        readings = np.vstack(self._readings)
        return ScoredLog(
            data.name,
            names,
            data.subjects,
            readings,
            metadata,
            scores,
            threshold,
            incidents,
            causes,
        )
