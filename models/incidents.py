"""Group a log's alarms into incidents, and notice when alarms no longer let up."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing.series import Series
from occbench.models.state import SeriesState, State

QUIET_ROWS = 10
"""This many rows of a series without an alarm end an incident."""
FEWEST_WATCHED, MOST_WATCHED = 100, 500


def incident_numbers(
    is_alarm: Array,
    is_high: Array,
    metadata: RowMetadata,
    pasts: Mapping[int, SeriesState],
    state: State,
) -> Array:
    """Return each row's incident, or 0. It depends only on the rows before it.

    An alarm opens an incident, and rows that are high keep it open. Those include the alarms of a
    laxer threshold, so that a strict one does not break a long incident into many.
    """
    numbers = np.zeros(len(is_alarm), np.int64)
    group = np.zeros(len(numbers), np.int64) if metadata.group is None else metadata.group
    places = np.empty_like(numbers)
    for code, rows in Series(metadata, len(numbers)).by_code():
        places[rows] = pasts[code].n_rows + np.arange(len(rows))
        pasts[code].n_rows += len(rows)
    order = Series(replace(metadata, group=None), len(numbers)).order
    for row in order[is_high[order]].tolist():
        past, place = pasts[group[row]], int(places[row])
        if not past.incident or place - past.last_high > QUIET_ROWS:
            if not is_alarm[row]:
                continue
            past.incident = state.n_incidents = state.n_incidents + 1
        past.last_high, numbers[row] = place, past.incident * is_alarm[row]
    return numbers


@dataclass
class AlarmWatch:
    """Says once, each time it happens, that the latest rows are alarms far too often."""

    rate: float | None
    _latest: Array = field(default_factory=lambda: np.empty(0, bool))
    _is_raised: bool = False

    def add(self, is_alarm: Array) -> None:
        self._latest = np.append(self._latest, is_alarm)[-MOST_WATCHED:]

    def notice(self, unit: str) -> str | None:
        if len(self._latest) < FEWEST_WATCHED:
            return None
        share, was_raised = self._latest.mean(), self._is_raised
        limit = min(max(0.5, 5 * self.rate), (1 + self.rate) / 2) if self.rate else 0.5
        self._is_raised = share > (limit / 2 if was_raised else limit)
        if was_raised or not self._is_raised:
            return None
        promised = f", against a promised {100 * self.rate:g}%" if self.rate else ""
        return (
            f"{share:.0%} of the last {len(self._latest)} {unit}s are alarms{promised}: the "
            "process has changed, or the model is out of date. If they are normal, fit it again."
        )
