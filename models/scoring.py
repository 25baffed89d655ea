"""Score any input a batch at a time, so that memory does not grow with its rows."""

import copy
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import METRICS, at_threshold, threshold_free
from occbench.benchmarks.outcome import Scores
from occbench.common.arrays import Array
from occbench.common.progress import rows_bar
from occbench.common.wording import counted
from occbench.datasets.dataset import Classes, Excerpt, members, sides
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.spelling import some
from occbench.datasets.tables.table import Block
from occbench.detectors import thresholds
from occbench.detectors._networks.devices import check_device
from occbench.models import attribution, incidents
from occbench.models.inputs import open_input
from occbench.models.inputs.base import Batch, Verdicts, joined
from occbench.models.model_file.contents import Contents
from occbench.models.settings import Settings
from occbench.models.state import SeriesState, State, carried_on, row_hashes
from occbench.training.trained import Trained

SHOWN = {
    "detection_rate": ".1%",
    "false_alarm_rate": ".1%",
    "precision": ".1%",
    "macro_f1": ".3f",
    "roc_auc": ".3f",
}


BATCH_VALUES = 4_000_000  # Of the detector's rows, which encoded categories can make wide.
MOST_NOTICES = 5
USUAL_RATE = 0.05
SHORT_LOG = 30  # Rows of each series.


@dataclass(frozen=True)
class Evaluation:
    n_normal: int
    n_anomalous: int
    metrics: dict[str, float]
    """By the metrics' names. Rows of one class give only that class's rate."""
    unit: str = "row"

    def __str__(self) -> str:
        lines = [
            f"  {METRICS[name].title:<18}{value:{SHOWN[name]}}"
            for name, value in self.metrics.items()
        ]
        heading = f"On {self.n_normal:,} normal and {self.n_anomalous:,} anomalous {self.unit}s:"
        return "\n".join([heading, *lines])


@dataclass(frozen=True)
class Tally:
    """How many ``rows`` were scored, how many were ``alarms``, and any ``performance``.

    For a log it has the number of ``incidents``. ``report`` is the page, if one was written.
    """

    rows: int
    alarms: int
    performance: Evaluation | None = None
    unit: str = "row"
    incidents: int | None = None
    report: Path | None = None

    def __str__(self) -> str:
        share = self.alarms / max(self.rows, 1)
        grouped = (
            f", in {counted(self.incidents, 'incident', 'incidents')}" if self.incidents else ""
        )
        return f"{self.alarms:,} of {self.rows:,} {self.unit}s ({share:.1%}) are alarms{grouped}."


def measure(
    scores: Array, threshold: float, labels: Array, normal: Classes, anomalous: Classes, unit: str
) -> Evaluation:
    classes = np.unique(labels[labels != ""])
    if not len(classes):
        warnings.warn("Nothing has a label, so the model cannot be measured.", stacklevel=2)
    for wanted in (each for side in (normal, anomalous) if side != "rest" for each in side):
        if len(classes) and not members(classes, [wanted], must_exist=False).any():
            message = f"No row has the label {wanted!r}; the labels are {some(list(classes), 30)}."
            warnings.warn(message, stacklevel=2)
    both = Scores(*(scores[side] for side in sides(labels, normal, anomalous)))
    present = {"false_alarm_rate": both.normal, "detection_rate": both.anomalous}
    metrics = {
        name: float(np.mean(each < threshold)) for name, each in present.items() if len(each)
    }
    if len(metrics) == 2:
        every = at_threshold(both, threshold) | threshold_free(both)
        metrics = {name: every[name] for name in SHOWN}
    return Evaluation(len(both.normal), len(both.anomalous), metrics, unit)


def verdicts_of(scores: Array, threshold: float) -> Verdicts:
    return {"anomaly_score": 0 - scores, "is_anomaly": (scores < threshold).astype(np.int64)}


class Scoring:
    """One pass of a model over an input. It yields each block with its verdicts."""

    def __init__(
        self,
        model: Contents,
        source: Any,
        settings: Settings,
        *,
        explain: bool = False,
        out: Path | None = None,
        report: bool = False,
        frozen: bool = False,
        state: State | None = None,
        save: Callable[[], None] | None = None,
    ) -> None:
        self.model, self._frozen, self._save = model, frozen, save
        self.data = open_input(source, self.model.schema.order)
        self.settings, self.explain = settings, explain
        if self.data.noun != self.model.schema.noun:
            raise ValueError(f"this model is for {self.model.schema.noun}, not {self.data.noun}")
        if report and self.data.unit != "row":
            raise ValueError("--report is for tables; for photographs, --explain draws heat maps")
        self.data.check(replace(settings, detector=self.model.name), out, explain)
        self.trained = _with_settings(self.model.trained, settings)
        self.threshold = self.trained.detector.offset_
        self.is_log = self.trained.preprocessor.looks_back
        self._state, self._is_carried = state or State(), state is not None
        self._latest, self._n_rows = dict[str, float](), 0
        self._broken, self._incidents, self._warned = Counter[str](), set[int](), set[str]()
        self.recorder = None
        if report:
            from occbench.models.incident_page import Recorder  # Matplotlib is slow to load.

            self.recorder = Recorder(self.trained, self.model.schema)
        self.notices: list[str] = []
        self._scores, self._labels = [np.empty(0)], [np.empty(0, str)]

    def __iter__(self) -> Iterator[tuple[Block, Verdicts]]:
        schema, unit = self.model.schema, self.data.unit
        size = max(1, BATCH_VALUES // self.model.probes.shape[1])
        rule = self.trained.detector.threshold
        watch = incidents.AlarmWatch(float(rule) if thresholds.is_rate(rule) else None)
        with rows_bar("Scoring", self.data.n_rows) as advance:
            for batch in self.data.batches(schema, self.settings, size):
                if not len(batch.block.lines):
                    self._warn(*self.data.notes() if self.data.is_live else (), once=True)
                    continue
                verdicts = self._verdicts(batch)
                self._scores.append(0 - verdicts["anomaly_score"])
                self._labels += [] if batch.labels is None else [batch.labels]
                self._incidents.update(np.unique(verdicts.get("incident_number", 0)).tolist())
                in_time = Series(replace(batch.metadata, group=None), len(self._scores[-1])).order
                watch.add(verdicts["is_anomaly"][in_time] > 0)
                if self.data.is_live or self._is_carried:
                    self._state.forget_idle_series()
                if self.data.is_live:
                    if self._save:  # First, so that a kill loses no row that had its verdict.
                        self._save()
                    self._warn(*self.data.notes(), once=True)
                    self._warn(watch.notice(unit))
                yield batch.block, verdicts
                advance(len(in_time))
        if len(self._scores) == 1:  # An input with no rows still gets its headings.
            yield Block([], np.empty(0)), self._judged(Excerpt(schema.typical[:0]))
        self._warn(*(note for note in self.data.notes() if note not in self.notices))
        for reason, count in self._broken.most_common(MOST_NOTICES):
            self._warn(f"{count:,} {unit}(s) are alarms because {reason}.")
        if not self.settings.classes:  # With labels, the measured rates say more.
            self._warn(watch.notice(unit))
        longest = max((past.n_rows for past in self._state.series.values()), default=SHORT_LOG)
        if self.is_log and not self._is_carried and longest < SHORT_LOG:
            self._warn(
                "So few rows cannot show a stuck or noisy sensor, or a small step. To carry "
                "history from call to call, give --state FILE, or use occbench.Monitor."
            )

    def frame(self) -> pd.DataFrame:
        return self.data.frame(joined([verdicts for _, verdicts in self]))

    @property
    def scores(self) -> Array:
        return np.concatenate(self._scores)

    def run(self) -> Tally:
        for _ in self:
            pass
        return self.tally()

    def tally(self) -> Tally:
        scores, performance, unit = self.scores, None, self.data.unit
        if classes := self.settings.classes:
            performance = measure(
                scores, self.threshold, np.concatenate(self._labels), *classes, unit
            )
        n_incidents = len(self._incidents - {0}) if self.is_log else None
        return Tally(
            len(scores), int((scores < self.threshold).sum()), performance, unit, n_incidents
        )

    def _verdicts(self, batch: Batch) -> Verdicts:
        """A row that an earlier call judged gets its verdict again, and changes nothing."""
        rows, time = Excerpt(batch.X, batch.metadata), batch.metadata.time
        may_repeat = self.is_log and (self._is_carried or self.data.is_live)
        if not may_repeat or time is None or np.isnan(time).any():
            return self._judged(rows)
        group = np.zeros(len(time), int) if batch.metadata.group is None else batch.metadata.group
        present, codes = np.unique(group, return_inverse=True)
        names = [self.data.subjects[c] if self.data.subjects and c >= 0 else "" for c in present]
        if self.data.is_live:  # Each arrival is a call of its own.
            self._latest, self._n_rows = {}, 0
        latest = [self._latest.setdefault(name, self._state.latest_time(name)) for name in names]
        hashes, recent = row_hashes(batch.X, time, names, codes), self._state.recent
        is_earlier, places = time <= np.array(latest)[codes], np.full(len(time), -1)
        if is_earlier.any():
            places[is_earlier] = recent.places(hashes[is_earlier])
        is_new = ~is_earlier | ((places < 0) & (time > recent.forgotten))
        if (places[~is_new] < 0).any():
            notice = "Some rows are older than the state remembers, so they get no incident."
            self._warn(notice, once=True)
        parts = [self._judged(rows[is_new].alone())]
        if not is_new.all():
            parts.append(self._judged(rows[~is_new].alone(), places[~is_new]))
        self._n_rows += len(time)
        if is_new.any():
            recent.add(hashes[is_new], time[is_new], parts[0], self._n_rows)
        order = np.argsort(~is_new, kind="stable").argsort()
        return {name: column[order] for name, column in joined(parts).items()}

    def _judged(self, rows: Excerpt, places: Array | None = None) -> Verdicts:
        """Rows that are not new have ``places`` among the recent verdicts."""
        trained, schema, metadata = self.trained, self.model.schema, rows.metadata
        state = self._state if places is None else self._scratch
        pasts = state.pasts(metadata, self.data.subjects) if self.is_log or self.recorder else {}
        if self.is_log:
            rows = carried_on(trained, rows, pasts, frozen=self._frozen)
        scores = trained.score_samples(rows) if len(rows) else np.empty(0)
        verdicts, is_alarm = verdicts_of(scores, self.threshold), scores < self.threshold
        if self.is_log or self.recorder:
            is_high = (scores < self._lax_threshold) & (places is None)
            verdicts["incident_number"] = incidents.incident_numbers(
                is_alarm, is_high, metadata, pasts, state
            )
        if rows.observed:
            verdicts["moved"] = attribution.moved(trained, rows, schema.names)
        if places is not None:
            self._state.recent.recall(places, verdicts)
            is_alarm = verdicts["is_anomaly"] > 0
        elif is_alarm.any():
            broken = attribution.broken_rules(trained, rows[is_alarm], schema.names)
            self._broken.update(filter(None, broken))
        if self.recorder and len(scores):
            self.recorder.add(rows, metadata, verdicts)
        if self.explain:
            added = self.data.explained(schema, trained, rows, is_alarm, self.threshold)
            verdicts |= added if places is None else self._state.recent.recall(places, added)
        return verdicts

    @cached_property
    def _scratch(self) -> State:
        """For rows that are not new: it has what the state has learned, and teaches it nothing."""
        series = self._state.series.items()
        return State({name: SeriesState(track=copy.copy(past.track)) for name, past in series})

    @cached_property
    def _lax_threshold(self) -> float:
        detector = self.trained.detector
        if detector.threshold == USUAL_RATE or not len(detector.calibration_.held_out):
            return self.threshold
        with warnings.catch_warnings(action="ignore"):  # That there are few held-out rows.
            return max(self.threshold, self.trained.with_threshold(USUAL_RATE).detector.offset_)

    def _warn(self, *notices: str | None, once: bool = False) -> None:
        """With ``once``, a notice is not repeated just because its count has grown."""
        for notice in filter(None, notices):
            kind = re.sub(r"[\d,]+ (?=\w+\(s\))", "", notice)
            if not (once and kind in self._warned):
                self._warned.add(kind)
                self.notices.append(notice)
                warnings.warn(notice, stacklevel=3)


def _with_settings(trained: Trained, settings: Settings) -> Trained:
    """The model as it is to score: on this device, and with this threshold."""
    check_device(settings.device)
    if settings.device != "cpu" and hasattr(trained.detector, "device"):
        trained = replace(
            trained, detector=copy.copy(trained.detector).set_params(device=settings.device)
        )
    if settings.threshold is None:
        return trained
    if thresholds.is_rate(rule := thresholds.check_rule(settings.threshold)):
        if not (n_held_out := len(trained.detector.calibration_.held_out)):
            raise ValueError(
                "this model held no rows out, so it has no false-alarm rate to change; "
                f"fit it with --threshold {rule}"
            )
        if shortfall := thresholds.rate_shortfall(float(rule), n_held_out):
            warnings.warn(f"{shortfall.partition(', or ')[0]}.", stacklevel=4)
    return trained.with_threshold(rule)
