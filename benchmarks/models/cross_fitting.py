"""What a scan of tables and a scan of photographs share: the folds, and one scale for them all."""

import numpy as np

from occbench.benchmarks.models.settings import Settings
from occbench.benchmarks.splitting.block_splitter import BlockSplitter
from occbench.benchmarks.training.train import Trained
from occbench.datasets.dataset import Dataset
from occbench.detectors import thresholds
from occbench.detectors._numerics.rows import Array

FOLDS = 5
MIN_ROWS = 2 * FOLDS
LANDMARK_ROWS = 2000


def share_to_flag(settings: Settings) -> float:
    if not thresholds.is_rate(share := settings.new_detector().threshold):
        raise ValueError(f"scan's threshold is the share of the rows to flag, not {share!r}")
    return float(share)


def cut(scores: Array, share: float) -> float:
    return float(np.sort(scores)[max(1, int(share * len(scores)))])


def folds(dataset: Dataset, seed: int) -> list[Array]:
    rows, rng = np.arange(len(dataset.X)), np.random.default_rng(seed)
    folds = BlockSplitter.of(rows, dataset.metadata, dataset.dependence, rng).blocks(FOLDS)
    if len(folds) < 2:
        unit = "time" if dataset.dependence == "ordered" else "subject"
        raise ValueError(f"the rows all have the same {unit}; give --split random")
    return folds


def landmarks(model: Trained, X: Array, learned: Array) -> Array:
    """A model's scores for a plain row and an odd one, from rows that the other models share.

    Half of the rows are crossed with others, because a model may know its own by heart.
    """
    rng = np.random.default_rng(0)
    order = rng.permutation(len(X))
    rows = X[order[np.isin(order, learned)][:LANDMARK_ROWS]]
    crossed = np.where(rng.random(rows.shape) < 0.5, rows, np.roll(rows, 1, axis=0))
    return np.quantile(model.score_samples(np.vstack([rows, crossed])), [0.9, 0.1])


def on_one_scale(scores: Array, parts: list[Array], landmarks: Array) -> Array:
    """Shift and stretch each model's scores, to bring its landmarks to their mean places."""
    plain, spans = landmarks[:, 0], landmarks[:, 0] - landmarks[:, 1]
    stretches = spans.mean() / spans if spans.all() else np.ones(len(spans))
    for part, own, stretch in zip(parts, plain, stretches, strict=True):
        scores[part] = plain.mean() + (scores[part] - own) * stretch
    return scores
