"""`scan`: rank an input's own rows, each scored by a model that did not see it."""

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
from occbench.datasets.schema import Schema
from occbench.datasets.spelling import printable
from occbench.detectors import thresholds
from occbench.detectors._networks.devices import check_device
from occbench.models import writers
from occbench.models.inputs import open_input
from occbench.models.inputs.base import Input, Learned, Verdicts
from occbench.models.scoring import verdicts_of
from occbench.models.settings import Settings
from occbench.splitting.block_splitter import BlockSplitter
from occbench.training.trained import Trained

FOLDS = 5
LANDMARK_ROWS = 2000
BATCH_VALUES = 2**25
MIN_ROWS = 2 * FOLDS
N_SHOWN = 5


@dataclass(frozen=True)
class CrossFit:
    models: list[Trained]
    folds: list[Array]
    """The places in the input that each model scores."""
    rows: list[Excerpt]
    """Each fold's. A log's have been through their model's step ``history``."""
    landmarks: Array | None
    """The 90th and 10th percentiles of each model's scores, on rows that the others share."""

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
        settings, models, excerpts, landmarks = replace(settings, threshold="mean-std"), [], [], []
        with rows_bar("Training", len(rows)) as advance:
            for fold, its_places in zip(folds, scored, strict=True):
                learned = within_limit(np.delete(rows, fold), dataset, settings)
                model = learn(dataset.select(learned), settings)
                models.append(model)
                own, found = _seen_by(model, whole, its_places, dataset, learned, settings)
                excerpts.append(own)
                landmarks += [] if found is None else [found]
                advance(len(fold))
        quantiles = [np.quantile(scores, [0.9, 0.1]) for scores in landmarks]
        return cls(models, scored, excerpts, np.array(quantiles) if quantiles else None)

    def batches(self, is_wanted: Array) -> Iterator[tuple[Trained, Array, Excerpt]]:
        """Yield a model, some of the wanted places that it scores, and their rows."""
        size = max(1, BATCH_VALUES // self.rows[0][:1].alone().X.size)
        for model, fold, rows in zip(self.models, self.folds, self.rows, strict=True):
            wanted = np.flatnonzero(is_wanted[fold])
            for part in tiles(len(wanted), size):
                yield model, fold[wanted[part]], rows[wanted[part]]

    def scores(self) -> tuple[Array, Array]:
        """Return each row's score, and whether it breaks a rule of its model's validator."""
        n_rows = sum(map(len, self.folds))
        scores, is_invalid = np.empty(n_rows), np.empty(n_rows, dtype=bool)
        with rows_bar("Scanning", n_rows) as advance:
            for model, at, rows in self.batches(np.ones(n_rows, dtype=bool)):
                scores[at] = model.score_samples(rows)
                is_invalid[at] = model.severity(rows) > 0
                advance(len(at))
        if self.landmarks is not None:  # Shift and stretch each model's to their mean places.
            ordinary, spans = self.landmarks[:, 0], self.landmarks[:, 0] - self.landmarks[:, 1]
            stretches = spans.mean() / spans if spans.all() else np.ones(len(spans))
            for fold, own, stretch in zip(self.folds, ordinary, stretches, strict=True):
                scores[fold] = ordinary.mean() + (scores[fold] - own) * stretch
        return scores, is_invalid


def _seen_by(
    model: Trained,
    whole: Excerpt,
    fold: Array,
    dataset: Dataset,
    learned: Array,
    settings: Settings,
) -> tuple[Excerpt, Array | None]:
    """A fold's rows as its model sees them, and the model's scores for `CrossFit.landmarks`."""
    seen = model.observed(whole, frozen=True)
    own = seen[fold]
    if seen.observed:  # Keep no more of it than this fold's part.
        own = replace(own.alone(), observed=seen.observed[fold])
    if model.preprocessor.looks_back or model.newcomers:  # No row can be made up.
        if len(whole) > len(dataset.X):  # Empty rows are no part of what was learned.
            seen = model.observed(Excerpt(dataset.X, dataset.metadata), frozen=True)
        return own, model.score_samples(seen[learned])
    if settings.patch_shape:  # Distances between patches have one scale already.
        return own, None
    return own, model.score_samples(_shared_rows(dataset.X, learned))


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
    dataset = data.read(settings)
    settings = with_default_detector(settings, dataset, given)
    if (count := len(dataset.labels)) < MIN_ROWS:
        raise ValueError(f"{data.name} has {count} {data.unit}(s); a scan needs {MIN_ROWS}")
    dataset, learned = data.encoded(dataset, settings)
    batch, places = data.whole(dataset)

    fitted = CrossFit.of(dataset, settings, Excerpt(batch.X, batch.metadata), places)
    scores, is_invalid = fitted.scores()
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
        f"Each {data.unit} was scored by the one of {len(fitted.models)} {settings.detector} "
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
        schema, fitted.models[0], Excerpt(schema.typical), np.array([False]), threshold
    )
    name, blank = next(iter(none.items()))
    column = blank.repeat(len(is_alarm))
    for model, at, rows in fitted.batches(is_alarm):
        column[at] = data.explained(schema, model, rows, is_alarm[at], threshold)[name]
    return {name: column}
