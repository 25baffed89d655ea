"""Score any input a batch at a time, so that memory does not grow with its rows."""

import copy
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.models import destinations
from occbench.benchmarks.models.attribution import broken_rules
from occbench.benchmarks.models.evaluation import Tally, measure
from occbench.benchmarks.models.incidents import AlarmWatch, Incidents
from occbench.benchmarks.models.inputs import open_input
from occbench.benchmarks.models.inputs.base import Verdicts, joined
from occbench.benchmarks.models.model_file import archive
from occbench.benchmarks.models.model_file.contents import Contents
from occbench.benchmarks.models.recent_rows import RecentRows
from occbench.benchmarks.models.scored_log import Recorder
from occbench.benchmarks.models.settings import Settings
from occbench.benchmarks.training.trained import Trained
from occbench.common.lists import unrolled
from occbench.common.progress import rows_bar
from occbench.datasets.dataset import Excerpt, RowMetadata
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.tables.table import Block
from occbench.detectors import thresholds
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import Array

BATCH_VALUES = 4_000_000  # Of the detector's rows, which encoded categories can make wide.
MOST_NOTICES = 5


def score(
    model: Contents | str | Path,
    table: Any,
    *,
    threshold: thresholds.Threshold | None = None,
    explain: bool = False,
    embed: str | None = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """Return a DataFrame of ``anomaly_score`` and ``is_anomaly``; higher is more anomalous.

    It has a DataFrame's own index, ready to be joined to it, or a ``file`` for each photograph.
    A log's alarms also get an ``incident_number``.

    Parameters
    ----------
    model
        A `Model`, or its file.
    table
        Whatever `fit` takes, or one record as a dict.
    threshold
        Another false-alarm rate than the model's own. Nothing is refitted.
    explain
        Add the columns that drove each alarm or, for a photograph, its grid of heat.
    embed
        Where the model's pretrained network is, if it has moved.
    device
        Where PyTorch works: "cpu" or "cuda".
    """
    scoring = Scoring(model, table, Settings(**Settings.among(locals())), explain=explain)
    return scoring.data.frame(joined([verdicts for _, verdicts in scoring]))


def score_file(
    model: Contents | str | Path,
    table: Any,
    out: str | Path | None,
    *,
    threshold: thresholds.Threshold | None = None,
    explain: bool = False,
    report: bool = False,
    label: str | None = None,
    normal: Any = None,
    anomalous: Any = None,
    embed: str | None = None,
    device: str = "cpu",
) -> Tally:
    """Write a table again with its scores added, and return a `Tally` of the alarms.

    The other arguments are those of `score`.

    Parameters
    ----------
    out
        A .csv, .tsv, .xlsx or .parquet file, or None for standard output. Heat maps go beside it.
    report
        Also write a page of the incidents, named as ``out`` is but for its ``.html``.
    label, normal, anomalous
        Also measure the model against these classes, as in `fit`.
    """
    settings, out = Settings(**Settings.among(locals())), None if out is None else Path(out)
    destinations.check_destination(out, table := unrolled(table), model)
    page = destinations.report_path(out, table, model) if report else None
    scoring = Scoring(model, table, settings, explain=explain, out=out, report=report)
    scoring.data.write(iter(scoring), out, scoring.threshold)
    tally = replace(scoring.tally(), report=page)
    if page and scoring.recorder:
        from occbench.benchmarks.models.incident_page import write_page

        found = scoring.incidents.found
        log = scoring.recorder.log(scoring.data, 0 - scoring.scores, -scoring.threshold, found)
        write_page(log, [str(tally), *scoring.notices], page)
    return tally


def verdicts_of(scores: Array, threshold: float) -> Verdicts:
    return {"anomaly_score": 0 - scores, "is_anomaly": (scores < threshold).astype(np.int64)}


class Scoring:
    """One pass of a model over an input. It yields each block with its verdicts."""

    def __init__(
        self,
        model: Contents | str | Path,
        source: Any,
        settings: Settings,
        *,
        explain: bool = False,
        out: Path | None = None,
        report: bool = False,
    ) -> None:
        self.model = model if isinstance(model, Contents) else archive.load(model)
        self.data = open_input(source, self.model.schema.order)
        self.settings, self.explain = settings, explain
        if self.data.noun != self.model.schema.noun:
            raise ValueError(f"this model is for {self.model.schema.noun}, not {self.data.noun}")
        if report and self.data.unit != "row":
            raise ValueError("--report is for tables; for photographs, --explain draws heat maps")
        self.data.check(replace(settings, detector=self.model.name), out, explain)
        self.trained = _adapted(self.model.trained, settings)
        self.threshold = self.trained.detector.offset_
        self.is_log = self.trained.preprocessor.looks_back
        self.incidents = Incidents()
        self.recorder = Recorder(self.trained, self.model.schema) if report else None
        self.notices: list[str] = []
        self._scores, self._labels = [np.empty(0)], [np.empty(0, str)]

    def __iter__(self) -> Iterator[tuple[Block, Verdicts]]:
        schema, broken = self.model.schema, Counter[str]()
        recent = RecentRows(sum(each.length for each in self.trained.preprocessor.windows))
        size = max(1, BATCH_VALUES // self.model.probes.shape[1])
        rule = self.trained.detector.threshold
        watch = AlarmWatch(float(rule) if thresholds.is_rate(rule) else None)
        with rows_bar("Scoring", self.data.n_rows) as advance:
            for batch in self.data.batches(schema, self.settings, size):
                rows = Excerpt(batch.X, batch.metadata)
                rows = recent.before(batch.X, batch.metadata) if self.is_log else rows
                self._scores.append(scores := self.trained.score_samples(rows))
                self._labels += [] if batch.labels is None else [batch.labels]
                is_alarm = scores < self.threshold
                broken.update(
                    filter(None, broken_rules(self.trained, rows[is_alarm], schema.names))
                )
                watch.add(is_alarm[Series(replace(batch.metadata, group=None), len(scores)).order])
                yield batch.block, self._verdicts(rows, batch.metadata, scores)
                advance(len(scores))
                if self.data.is_live:
                    self._tell(watch.notice(self.data.unit))
        if len(self._scores) == 1:  # An input with no rows still gets its headings.
            none = Excerpt(schema.typical[:0])
            yield Block([], np.empty(0)), self._verdicts(none, none.metadata, np.empty(0))
        self._tell(*self.data.notes())
        for reason, count in broken.most_common(MOST_NOTICES):
            self._tell(f"{count:,} {self.data.unit}(s) are alarms because {reason}.")
        if not self.settings.classes:  # With labels, the measured rates say more.
            self._tell(watch.notice(self.data.unit))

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
        n_incidents = len(self.incidents.found) if self.is_log else None
        return Tally(
            len(scores), int((scores < self.threshold).sum()), performance, unit, n_incidents
        )

    def _verdicts(self, rows: Excerpt, metadata: RowMetadata, scores: Array) -> Verdicts:
        verdicts, is_alarm = verdicts_of(scores, self.threshold), scores < self.threshold
        if self.is_log or self.recorder:
            numbers = self.incidents.numbered(self.threshold - scores, metadata)
            verdicts["incident_number"] = numbers
            if self.recorder and len(scores):
                self.recorder.add(rows, metadata, numbers)
        if self.explain:
            verdicts |= self.data.explained(
                self.model.schema, self.trained, rows, is_alarm, self.threshold
            )
        return verdicts

    def _tell(self, *notices: str | None) -> None:
        for notice in filter(None, notices):
            self.notices.append(notice)
            warnings.warn(notice, stacklevel=3)


def _adapted(trained: Trained, settings: Settings) -> Trained:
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
