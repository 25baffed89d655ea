"""The step ``history``: give each row of a log its residuals on its own series' control charts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.dataset import NO_ID
from occbench.datasets.preprocessing.charts import N_CHARTS
from occbench.datasets.preprocessing.observation import Observation
from occbench.datasets.preprocessing.reference import Reference, Track, batch_rows
from occbench.datasets.preprocessing.series import Series

SHORTEST = 30  # A series with fewer training rows is judged against all.
SAMPLE, WHOLE_SAMPLE, SMALLEST_SAMPLE = 3000, 100_000, 200  # Rows of each series, and of all.
MOST_LEARNED = 30_000  # Neighbouring rows of a log say much the same.
PRIOR_ROWS = 300  # A series' tails are shrunk towards the others', by this many rows' weight.


@dataclass(frozen=True)
class History:
    pooled: Reference
    own: dict[int, Reference]
    """By the series' codes."""
    has_dates: bool
    """Without them there is no holding time, so the references stay as they were trained."""
    leads: tuple[float, ...]
    """By the series' codes, what turns a row's time into that of its own wall clock."""

    @classmethod
    def fit(
        cls, X: Array, series: Series, has_dates: bool, leads: tuple[float, ...], is_clean: bool
    ) -> tuple[Self, Array]:
        """Also return the `representatives`, each as a reference that did not hold it saw it."""
        time, places = _time(series, leads), dict(series.by_code())
        wanted = representatives(series)
        is_wanted = np.isin(np.arange(len(X)), wanted)
        parts = {code: (X[rows], time[rows]) for code, rows in places.items()}
        pooled, found = Reference.fit(
            list(parts.values()), SAMPLE, is_wanted[series.order], is_clean
        )
        found = found[np.argsort(series.order[is_wanted[series.order]])]
        found /= np.sqrt(pooled.tails)[:, None]

        has_own = series.known is not None
        size = int(np.clip(WHOLE_SAMPLE // len(parts), SMALLEST_SAMPLE, SAMPLE))
        own, residuals = {}, {}
        for code in (code for code in parts if has_own and len(places[code]) >= SHORTEST):
            own[code], residuals[code] = Reference.fit(
                [parts[code]], size, is_wanted[places[code]], is_clean
            )
        typical = np.median([each.tails for each in own.values()], axis=0) if own else 1
        for code, reference in own.items():
            factor = (typical / reference.tails) ** (PRIOR_ROWS / (PRIOR_ROWS + len(places[code])))
            points = replace(reference.points, charts=factor * reference.points.charts)
            own[code] = replace(reference, points=points)
            rows = np.searchsorted(wanted, places[code][is_wanted[places[code]]])
            found[rows] = residuals[code] / np.sqrt(own[code].tails)[:, None]
        has_dates = has_dates and bool(pooled.dynamics.step)
        return cls(pooled, own, has_dates, leads), found.reshape(len(found), -1)

    @property
    def n_sensors(self) -> int:
        return self.pooled.ranges.shape[1]

    @property
    def sources(self) -> Array:
        """For each column of the output, the column of the input that it came from."""
        return np.tile(np.arange(self.n_sensors), N_CHARTS)

    @property
    def bimodal(self) -> Array:
        """The sensors that set a second operating mode apart, in any series."""
        modes = (each.usual_mode for each in self.own.values() or [self.pooled])
        return np.flatnonzero(np.any([each.weights for each in modes if each], axis=0))

    def observe(
        self, X: Array, series: Series, is_rounded: Any, tracks: Mapping[int, Track], frozen: bool
    ) -> Observation:
        """Each series goes on from its track, if it has one, and updates it."""
        time, is_rounded = _time(series, self.leads), np.broadcast_to(is_rounded, X.shape)
        found, follows = Observation.blank(*X.shape), self.has_dates and not frozen
        for code, rows in series.by_code():
            reference, track = self.own.get(code, self.pooled), tracks.get(code, Track())
            if code == NO_ID:
                found[rows] = reference.judge(reference.dynamics.lone_points(X[rows], time[rows]))
                continue
            for part in np.array_split(rows, 1 + len(rows) // batch_rows(X.shape[1])):
                found[part] = reference.observe(
                    X[part], time[part], is_rounded[part], track, follows
                )
        return found


def representatives(series: Series) -> Array:
    """The training rows that a detector learns from: all, or an even sample that has no cycle."""
    draws = np.arange(series.n_rows) * (1 + 5**0.5) / 2 % 1
    return np.sort(series.order[draws * series.n_rows < MOST_LEARNED])


def _time(series: Series, leads: tuple[float, ...]) -> Array:
    time, group = series.metadata.time, series.metadata.group
    if time is None:
        return np.full(series.n_rows, np.nan)
    if group is None or not leads:
        return time
    return np.asarray(time + np.nan_to_num([*leads, 0])[group.clip(-1, len(leads))])
