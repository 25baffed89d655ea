"""Out-of-fold scores: each row is scored by a model of the other folds, all on one scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from occbench.common.progress import rows_bar
from occbench.datasets.dataset import Dataset, Excerpt
from occbench.detectors._numerics.rows import Array, tiles
from occbench.models.learning import learn, within_limit
from occbench.models.settings import Settings
from occbench.splitting.block_splitter import BlockSplitter
from occbench.training.trained import Trained

FOLDS = 5
LANDMARK_ROWS = 2000
BATCH_VALUES = 2**25


@dataclass(frozen=True)
class CrossFit:
    rows: Excerpt
    models: list[Trained]
    folds: list[Array]
    """The places in ``rows`` that each model scores."""
    landmarks: Array | None
    """For each model, its scores of an ordinary row and of an anomalous one."""

    @classmethod
    def of(cls, dataset: Dataset, settings: Settings, whole: Excerpt, places: Array) -> Self:
        """``whole`` has the data set's rows at ``places``. Its others are only scored."""
        assert dataset.split != "official"
        rows, rng = np.arange(len(places)), np.random.default_rng(settings.seed)
        folds = BlockSplitter.of(rows, dataset.metadata, dataset.split, rng).blocks(FOLDS)
        if len(folds) < 2:
            unit = "time" if dataset.split == "ordered" else "subject"
            raise ValueError(f"the rows all have the same {unit}; give --split random")
        # The threshold comes from all of the scores, so no model holds out rows for its own.
        settings, models, landmarks = replace(settings, threshold="mean-std"), [], []
        with rows_bar("Training", len(rows)) as advance:
            for fold in folds:
                learned = within_limit(np.delete(rows, fold), dataset, settings)
                models.append(learn(dataset.select(learned), settings))
                if not settings.patch_shape:  # Distances between patches have one scale already.
                    landmarks.append(_landmarks(models[-1], dataset, learned))
                advance(len(fold))
        folds = [places[fold] for fold in folds]
        folds[0] = np.concatenate([folds[0], np.delete(np.arange(len(whole)), places)])
        return cls(whole, models, folds, np.array(landmarks) if landmarks else None)

    def batches(self, is_wanted: Array) -> Iterator[tuple[Trained, Array, Excerpt]]:
        """Yield a model, some of the wanted places that it scores, and their rows."""
        size = max(1, BATCH_VALUES // self.rows.X[self.folds[0][:1]].size)
        for model, fold in zip(self.models, self.folds, strict=True):
            wanted, rows = fold[is_wanted[fold]], model.observed(self.rows, frozen=True)
            for part in tiles(len(wanted), size):
                yield model, wanted[part], rows[wanted[part]]

    def scores(self) -> tuple[Array, Array]:
        """Return each row's score, and whether it breaks a rule of its model's validator."""
        scores, is_invalid = np.empty(len(self.rows)), np.empty(len(self.rows), dtype=bool)
        with rows_bar("Scanning", len(self.rows)) as advance:
            for model, at, rows in self.batches(np.ones(len(self.rows), dtype=bool)):
                scores[at] = model.score_samples(rows)
                is_invalid[at] = model.severity(rows) > 0
                advance(len(at))
        if self.landmarks is not None:  # Shift and stretch each model's to their mean places.
            ordinary, spans = self.landmarks[:, 0], self.landmarks[:, 0] - self.landmarks[:, 1]
            stretches = spans.mean() / spans if spans.all() else np.ones(len(spans))
            for fold, own, stretch in zip(self.folds, ordinary, stretches, strict=True):
                scores[fold] = ordinary.mean() + (scores[fold] - own) * stretch
        return scores, is_invalid


def _landmarks(model: Trained, dataset: Dataset, learned: Array) -> Array:
    """The 90th and 10th percentiles of a model's scores, on rows that the other models share.

    Half of those rows mix the columns of two, since a model may have memorised its own.
    """
    rng, X = np.random.default_rng(0), dataset.X
    if model.preprocessor.looks_back or model.newcomers:  # A row means nothing out of its place.
        in_place = model.observed(Excerpt(X, dataset.metadata, learned), frozen=True)
        return np.quantile(model.score_samples(in_place), [0.9, 0.1])
    order = rng.permutation(len(X))
    rows = X[order[np.isin(order, learned)][:LANDMARK_ROWS]]
    crossed = np.where(rng.random(rows.shape) < 0.5, rows, np.roll(rows, 1, axis=0))
    return np.quantile(model.score_samples(np.vstack([rows, crossed])), [0.9, 0.1])
