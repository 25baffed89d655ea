"""`scan`: rank an input's own rows, each scored by a model that did not see it."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from occbench.commands.fit import learn, with_default_detector, within_limit
from occbench.common.arrays import Array, tiles
from occbench.common.lists import unrolled
from occbench.common.progress import rows_bar
from occbench.datasets.dataset import Dataset, Dependence, Excerpt
from occbench.datasets.preprocessing.series import Series
from occbench.datasets.schema import Schema
from occbench.datasets.spelling import printable
from occbench.detectors import thresholds
from occbench.detectors._networks.devices import check_device
from occbench.models import writers
from occbench.models.inputs import open_input
from occbench.models.inputs.base import Input, Learned, Verdicts
from occbench.models.scoring import verdicts_of
from occbench.models.settings import Settings
from occbench.models.state import SeriesState, carried_on
from occbench.splitting.block_splitter import BlockSplitter
from occbench.training.trained import Trained

FOLDS = 5
LANDMARK_ROWS = 2000
BATCH_VALUES = 2**25
LOG_BATCH_VALUES = 2**19  # Each has a dozen more on its charts.
MIN_ROWS = 2 * FOLDS
N_SHOWN = 5


class Batches:
    """Rows as one model sees them, a batch at a time, so that a log's charts never fill memory."""

    def __init__(self, model: Trained, rows: Excerpt) -> None:
        self.model, self._rows = model, rows
        self._pasts: dict[int, dict[int, SeriesState]] = {0: {}}
        """By a log's batch, what came before it. With that it can be seen again by itself."""

    def of(self, wanted: Array) -> Iterator[tuple[Array, Excerpt]]:
        """Yield some of the wanted places, and their rows."""
        width = self._rows[:1].alone().X.size
        if not self.model.preprocessor.looks_back:
            for part in tiles(len(wanted), max(1, BATCH_VALUES // width)):
                yield wanted[part], self._rows[wanted[part]]
            return
        order = Series(self._rows.metadata, len(self._rows)).order
        is_wanted = np.isin(order, wanted)
        for number, part in enumerate(tiles(len(order), max(1, LOG_BATCH_VALUES // width))):
            if is_wanted[part].any() or number + 1 not in self._pasts:
                rows = self._observed(number, self._rows[order[part]].alone())
            if is_wanted[part].any():
                yield order[part][is_wanted[part]], rows[is_wanted[part]]

    def _observed(self, number: int, batch: Excerpt) -> Excerpt:
        """The rows lie series after series, so only the last series goes on in the next batch."""
        pasts = defaultdict(SeriesState, copy.deepcopy(self._pasts[number]))
        metadata = replace(batch.metadata, position=np.arange(len(batch)))
        rows = carried_on(self.model, replace(batch, metadata=metadata), pasts, frozen=True)
        last = 0 if metadata.group is None else int(metadata.group[-1])
        self._pasts[number + 1] = {last: pasts[last]}
        return rows

    def scores(self, *groups: Array) -> tuple[Array, Array]:
        """Each row's score and whether it breaks a rule, in one pass over a log.

        The groups are scored apart, since a transductive detector's scores depend on their company.
        """
        scores, is_invalid = np.full(len(self._rows), np.nan), np.zeros(len(self._rows), bool)
        for at, rows in self.of(np.concatenate(groups)):
            is_invalid[at] = self.model.severity(rows) > 0
            for is_its in filter(np.any, (np.isin(at, group) for group in groups)):
                scores[at[is_its]] = self.model.score_samples(rows[is_its])
        return scores, is_invalid


@dataclass(frozen=True)
class CrossFit:
    views: list[Batches]
    """Each fold's model, and its view of the input."""
    folds: list[Array]
    """The places in the input that each model scores."""
    scores: Array
    is_invalid: Array
    """Whether each row breaks a rule of its model's validator."""

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings, whole: Excerpt, places: Array) -> Self:
        """``whole`` has the data set's rows at ``places``. Its others are only scored."""
        assert dataset.split != "official"
        rows, rng = np.arange(len(places)), np.random.default_rng(settings.seed)
        folds = BlockSplitter.of(rows, dataset.metadata, dataset.split, rng).blocks(FOLDS)
        if len(folds) < 2:
            unit = "time" if dataset.split == "ordered" else "subject"
            raise ValueError(f"the rows all have the same {unit}; give --split random")
        scored = [places[fold] for fold in folds]
        scored[0] = np.concatenate([scored[0], np.delete(np.arange(len(whole)), places)])
        # The threshold comes from all of the scores, so no model holds out rows for its own.
        settings, views, landmarks = replace(settings, threshold="mean-std"), [], []
        scores, is_invalid = np.empty(len(whole)), np.empty(len(whole), bool)
        with rows_bar("Scanning", len(whole)) as advance:
            for fold, own in zip(folds, scored, strict=True):
                learned = within_limit(np.delete(rows, fold), dataset, settings)
                model = learn(dataset.select(learned), settings, is_clean=False)
                views.append(Batches(model, whole))
                # A row that needs its past or its subject cannot be made up to serve as a landmark.
                needs_own_rows = model.preprocessor.looks_back or model.newcomers
                trained = places[learned] if needs_own_rows else places[:0]
                found, are_invalid = views[-1].scores(own, trained)
                if needs_own_rows and len(whole) > len(places):  # It learned from no empty row.
                    view = Batches(model, Excerpt(dataset.X, dataset.metadata))
                    landmarks.append(view.scores(learned)[0][learned])
                elif needs_own_rows:
                    landmarks.append(found[trained])
                elif not settings.patch_shape:  # Distances between patches have one scale already.
                    landmarks.append(model.score_samples(_shared_rows(dataset.X, learned)))
                scores[own], is_invalid[own] = found[own], are_invalid[own]
                advance(len(own))
        return cls(views, scored, _on_one_scale(scores, scored, landmarks), is_invalid)

    def batches(self, is_wanted: Array) -> Iterator[tuple[Trained, Array, Excerpt]]:
        """Yield a model, some of the wanted places that it scores, and their rows."""
        for view, fold in zip(self.views, self.folds, strict=True):
            for at, rows in view.of(fold[is_wanted[fold]]):
                yield view.model, at, rows


def _on_one_scale(scores: Array, folds: list[Array], landmarks: list[Array]) -> Array:
    """Shift and stretch each fold's, so that the models agree on rows that they share."""
    if not landmarks:
        return scores
    ordinary, odd = np.array([np.quantile(each, [0.9, 0.1]) for each in landmarks]).T
    spans = ordinary - odd
    stretches = spans.mean() / spans if spans.all() else np.ones(len(spans))
    for fold, own, stretch in zip(folds, ordinary, stretches, strict=True):
        scores[fold] = ordinary.mean() + (scores[fold] - own) * stretch
    return scores


def _shared_rows(X: Array, learned: Array) -> Array:
    """Some training rows, and as many that mix the columns of two, which no model has memorised."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(X))
    rows = X[order[np.isin(order, learned)][:LANDMARK_ROWS]]
    crossed = np.where(rng.random(rows.shape) < 0.5, rows, np.roll(rows, 1, axis=0))
    return np.vstack([rows, crossed])


def scan(
    table: Any,
    detector: Any = None,
    *,
    out: str | Path | None = None,
    params: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    explain: bool = False,
    ignore: Any = None,
    keep: Any = None,
    time: str | None = None,
    group: str | None = None,
    split: Dependence | None = None,
    schema: Any = None,
    seed: int | None = None,
    embed: str | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Rank rows or photographs by cross-validation, with no labels and no clean history.

    It returns what `score` does, and ``anomaly_rank``, which is 1 for the worst. Its
    ``attrs["summary"]`` says how the data was read. The other arguments are those of `fit`.

    Parameters
    ----------
    out, explain
        Also write the result, and explain it, as in `score_file`.
    threshold
        The share of the rows to flag. By default, 0.05.
    """
    given, out = Settings.among(locals()), None if out is None else Path(out)
    table = unrolled(table)
    writers.check_destination(out, table)
    data = open_input(table)
    settings = replace(Settings(data.default_detector), **given)
    if settings.label:  # A scan uses no labels, but a schema may name them.
        unlabelled = settings.schema.updated(Schema.of(ignore=settings.label))
        settings = replace(settings, schema=unlabelled)
    if not thresholds.is_rate(share := settings.new_detector().threshold):
        raise ValueError(f"scan's threshold is the share of the rows to flag, not {share!r}")
    check_device(settings.device)
    data.check(settings, out, explain)
    settings = data.completed(settings)
    dataset = data.read(settings, to_scan=True)
    settings = with_default_detector(settings, dataset, given)
    if (count := len(dataset.labels)) < MIN_ROWS:
        raise ValueError(f"{data.name} has {count} {data.unit}(s); a scan needs {MIN_ROWS}")
    dataset, learned = data.encoded(dataset, settings)
    batch, places = data.whole(dataset)

    fitted = CrossFit.of(dataset, settings, Excerpt(batch.X, batch.metadata), places)
    scores, is_invalid = fitted.scores, fitted.is_invalid
    cutoff = float(np.sort(scores)[max(1, int(float(share) * len(scores)))])
    scores[is_invalid] = scores[is_invalid].clip(max=np.nextafter(cutoff, -np.inf))
    ranks, is_alarm = 1 + scores.argsort(kind="stable").argsort(), scores < cutoff
    verdicts = verdicts_of(scores, cutoff) | {"anomaly_rank": ranks}
    verdicts |= _explained(fitted, data, learned, is_alarm, cutoff) if explain else {}
    if out:
        data.write(iter([(batch.block, verdicts)]), out, cutoff)

    worst = {}
    for model, shown, rows in fitted.batches(is_alarm & (ranks <= N_SHOWN)):
        for at, reason in zip(shown, data.reasons(learned, model, rows), strict=True):
            place, why = data.place.format(batch.block.lines[at]), reason.split("; ")
            worst[ranks[at]] = f"  {place}: {0 - scores[at]:.4g}  {'; '.join(map(printable, why))}"
    unseen = {"random": "it", "ordered": "its period of time", "grouped": f"that {data.group}"}
    lines = [
        dataset.reading,
        f"Each {data.unit} was scored by the one of {len(fitted.folds)} {settings.detector} "
        f"models that did not see {unseen[dataset.split]}.",
        f"Flagged the worst {is_alarm.sum():,} of {len(scores):,} {data.unit}s, starting with:",
        *(worst[rank].rstrip() for rank in sorted(worst)),
    ]
    frame = data.frame(verdicts)
    frame.attrs["summary"] = "\n".join(lines)
    return frame


def _explained(
    fitted: CrossFit, data: Input, schema: Learned, is_alarm: Array, threshold: float
) -> Verdicts:
    """The schema's first column only: each model numbers its kernels in its own way."""
    none = data.explained(
        schema, fitted.views[0].model, Excerpt(schema.typical), np.array([False]), threshold
    )
    name, blank = next(iter(none.items()))
    column = blank.repeat(len(is_alarm))
    for model, at, rows in fitted.batches(is_alarm):
        column[at] = data.explained(schema, model, rows, is_alarm[at], threshold)[name]
    return {name: column}
