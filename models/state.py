"""What scoring a log carries from one batch to the next, and from one call to the next."""

import zlib
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from occbench.common.arrays import Array
from occbench.datasets.dataset import NO_ID, Excerpt, RowMetadata
from occbench.datasets.preprocessing.reference import Track
from occbench.datasets.preprocessing.series import Series
from occbench.models.inputs.base import Verdicts
from occbench.training.trained import Trained

MOST_SERIES, MOST_VERDICTS = 10_000, 10_000


@dataclass
class SeriesState:
    rows: Array | None = None
    """The latest, for a counter's rate or a window."""
    times: Array = field(default_factory=lambda: np.empty(0))
    track: Track = field(default_factory=Track)
    n_rows: int = 0
    incident: int = 0
    last_high: int = 0
    """The number of the last row that kept that incident open."""


@dataclass
class RecentVerdicts:
    """The latest rows' verdicts, for when a batch is retried or overlaps the one before."""

    hashes: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    times: Array = field(default_factory=lambda: np.empty(0))
    columns: Verdicts = field(default_factory=dict)
    forgotten: float = -np.inf
    """The latest time whose verdict is gone."""

    def places(self, hashes: Array) -> Array:
        """Where each of these is, or −1."""
        found = dict(zip(self.hashes.tolist(), range(len(self.hashes)), strict=True))
        return np.array([found.get(each, -1) for each in hashes.tolist()], np.intp)

    def add(self, hashes: Array, times: Array, verdicts: Verdicts, n_in_call: int) -> None:
        """A whole call may be retried, so all of its verdicts are kept."""
        n_earlier, most = len(self.times), max(MOST_VERDICTS, n_in_call)
        times = np.append(self.times, times)
        order = np.argsort(times, kind="stable")
        gone, kept = order[:-most], order[-most:]
        for name in verdicts.keys() - self.columns.keys():  # It was not asked for before.
            kind = verdicts[name].dtype
            self.columns[name] = np.full(n_earlier, "" if kind.kind == "O" else 0, kind)
        self.columns = {
            name: np.append(self.columns[name], column)[kept] for name, column in verdicts.items()
        }
        self.forgotten = float(np.max(times[gone], initial=self.forgotten))
        self.hashes, self.times = np.append(self.hashes, hashes)[kept], times[kept]

    def recall(self, places: Array, verdicts: Verdicts) -> Verdicts:
        """Overwrite those that have a place, in the columns that were asked for at the time."""
        for name in verdicts.keys() & self.columns.keys():
            verdicts[name][places >= 0] = self.columns[name][places[places >= 0]]
        return verdicts


@dataclass
class State:
    series: dict[str, SeriesState] = field(default_factory=OrderedDict)
    """By name, with the most recently seen last."""
    n_incidents: int = 0
    recent: RecentVerdicts = field(default_factory=RecentVerdicts)

    def pasts(self, metadata: RowMetadata, names: Sequence[str]) -> dict[int, SeriesState]:
        """Those of a batch's series, by their codes."""
        found = {}
        for code in [0] if metadata.group is None else pd.unique(metadata.group).tolist():
            name = "" if metadata.group is None or code == NO_ID else names[code]
            found[code] = self.series[name] = self.series.pop(name, SeriesState())
        return found

    def forget_idle_series(self) -> None:
        while len(self.series) > MOST_SERIES:
            del self.series[next(iter(self.series))]

    def latest_time(self, name: str) -> float:
        return float(self.series.get(name, SeriesState()).times.max(initial=-np.inf))


def carried_on(
    trained: Trained, batch: Excerpt, pasts: Mapping[int, SeriesState], *, frozen: bool
) -> Excerpt:
    """A log's next rows as a model sees them. Their series' pasts are brought up to date."""
    rows = _after_earlier_rows(batch, pasts, trained.preprocessor.depth)
    tracks = {code: past.track for code, past in pasts.items()}
    return trained.observed(rows, tracks, frozen=frozen)


def _after_earlier_rows(batch: Excerpt, pasts: Mapping[int, SeriesState], depth: int) -> Excerpt:
    """Return a batch among its series' latest rows, and keep that many of them for the next."""
    X, known, earlier = batch.X, batch.metadata, []
    time = np.full(len(X), np.nan) if known.time is None else known.time
    for code, rows in Series(known, len(X)).by_code():
        past, rows = pasts[code], rows[-depth:]
        if past.rows is not None:
            earlier.append((past.rows, past.times, np.full(len(past.times), code)))
        past.rows = (X[rows] if past.rows is None else np.vstack([past.rows, X[rows]]))[-depth:]
        past.times = np.append(past.times, time[rows])[-depth:]
    if not earlier:
        return batch
    rows, times, codes = map(np.concatenate, zip(*earlier, strict=True))
    before = RowMetadata(
        None if known.time is None else times,
        None if known.group is None else codes,
        position=np.arange(-len(rows), 0),
    )
    return replace(batch, X=np.vstack([rows, X]), metadata=before.joined(known))[len(rows) :]


def row_hashes(X: Array, time: Array, names: Sequence[str], codes: Array) -> Array:
    """They are stored, so they depend on nothing but the row, its time and its series' name."""
    series = np.array([zlib.crc32(name.encode(errors="replace")) for name in names])[codes]
    cells = np.nan_to_num(np.column_stack([X, time, series]), nan=-1.5e308) + 0.0
    return np.array([_hash(row.tobytes()) for row in cells.astype("<f8")], np.uint64)


def _hash(data: bytes) -> int:
    return zlib.crc32(data) << 32 | zlib.adler32(data)
