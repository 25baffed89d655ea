"""Score photographs: with a model, or each by a model of the others."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from occbench.benchmarks.models import attribution, cross_fitting, writers
from occbench.benchmarks.models.evaluation import Tally, measure
from occbench.benchmarks.models.learning import learn
from occbench.benchmarks.models.photos import heat_maps
from occbench.benchmarks.models.photos.album import Album
from occbench.benchmarks.models.photos.building import embedded, photo_settings
from occbench.benchmarks.models.photos.heat_maps import Alarm
from occbench.benchmarks.models.photos.intake import ImageSchema
from occbench.benchmarks.training.train import Trained
from occbench.common.progress import progress_bar
from occbench.datasets.dataset import Label
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.tables.table import Table
from occbench.detectors._numerics.rows import Array

N_SHOWN = 5


@dataclass(frozen=True)
class Verdicts:
    album: Album
    photos: ImageFiles
    scores: Array
    cut: float
    alarms: list[Alarm] | None
    """With their heat maps, if those were asked for."""
    summary: str = ""
    """For a scan, what was done and the worst images, as text to print."""

    @property
    def results(self) -> pa.Table:
        files = [printable_path(path) for path in self.album.paths]
        columns: dict[str, Any] = {"file": files, "anomaly_score": 0 - self.scores}
        columns["is_anomaly"] = (self.scores < self.cut).astype(np.int64)
        if self.summary:
            columns["anomaly_rank"] = 1 + self.scores.argsort(kind="stable").argsort()
        return pa.table(columns)

    def write(self, out: Path | None) -> None:
        """Write a row for each image and, beside that file, any heat maps."""
        results = self.results
        if self.alarms is not None:
            assert out is not None
            names = heat_maps.write(out, self.photos, self.alarms, -self.cut)
            column = [printable_path(names.get(place, "")) for place in range(len(self.scores))]
            results = results.append_column("heat_map", pa.array(column, pa.string()))
        writers.write(iter([results]), out, Table(self.album.name, [], iter(())), lambda: ".")

    def tally(self, normal: Sequence[Label], anomalous: Sequence[Label]) -> Tally:
        """Measure the verdicts against the classes, on the test part if there is one."""
        performance, is_test = None, self.album.is_test
        if normal or anomalous:
            tested = is_test if is_test.any() else slice(None)
            classes = self.album.labels[tested], normal or "rest", anomalous or "rest"
            performance = measure(self.scores[tested], self.cut, *classes)
        return Tally(len(self.scores), int((self.scores < self.cut).sum()), performance, "images")


def printable_path(path: Path | str) -> str:
    return str(path).encode(errors="replace").decode()


def score_photos(
    trained: Trained,
    intake: ImageSchema,
    source: Any,
    *,
    explain: bool = False,
    device: str = "cpu",
    embed: str | None = None,
) -> Verdicts:
    album, cut = Album.of(source), trained.detector.offset_
    photos, parts, alarms = intake.photos(album.paths), list[Array](), []
    if explain:
        _check_can_explain(trained.detector)
    with progress_bar("Scoring images", len(photos)) as advance:
        for X in intake.rows(photos, device, embed):
            places = sum(map(len, parts)) + np.arange(len(X))
            parts.append(scores := trained.score_samples(X))
            if explain:
                alarms += _alarms(trained, X, places, scores, cut)
            advance(len(X))
    for note in album.notes:
        warnings.warn(note, stacklevel=2)
    return Verdicts(album, photos, np.concatenate(parts), cut, alarms if explain else None)


def scan_photos(source: Any, given: Mapping[str, Any], *, explain: bool) -> Verdicts:
    album, settings = Album.of(source), photo_settings(given)
    share = cross_fitting.share_to_flag(settings)
    if len(album.paths) < cross_fitting.MIN_ROWS:
        raise ValueError(
            f"{album.name} has {len(album.paths)} image(s); a scan needs {cross_fitting.MIN_ROWS}"
        )
    if explain:
        _check_can_explain(settings.new_detector())
    dataset, intake, settings = embedded(photos := album.photos(), settings)
    X, folds = dataset.X, cross_fitting.folds(dataset, settings.seed)
    models, landmarks, scores = [], [], np.empty(len(X))
    with progress_bar("Scanning images", len(X)) as advance:
        for fold in folds:
            rows = np.delete(np.arange(len(X)), fold)
            models.append(model := learn(dataset, rows, replace(settings, threshold="mean-std")))
            scores[fold] = model.score_samples(X[fold])
            if "patches" not in intake.step:  # Distances between patches have one scale already.
                landmarks.append(cross_fitting.landmarks(model, X, rows))
            advance(len(fold))
    if landmarks:
        scores = cross_fitting.on_one_scale(scores, folds, np.array(landmarks))
    cut = cross_fitting.cut(scores, share)
    explained = zip(models, folds, strict=True) if explain else ()
    alarms = [a for model, at in explained for a in _alarms(model, X[at], at, scores[at], cut)]
    worst = [at for at in scores.argsort(kind="stable")[:N_SHOWN] if scores[at] < cut]
    lines = [
        *album.notes,
        f"Scored each with one of {len(folds)} {settings.detector} models that did not see it.",
        f"Flagged the worst {(scores < cut).sum():,} of {len(X):,} images, starting with:",
        *(f"  {0 - scores[at]:.4g}  {printable_path(album.paths[at])}" for at in worst),
    ]
    return Verdicts(album, photos, scores, cut, alarms if explain else None, "\n".join(lines))


def _check_can_explain(detector: Any) -> None:
    if not hasattr(getattr(detector, "estimator", detector), "patch_distances"):
        raise ValueError(
            "this detector sees an image as a whole, so it has no heat map; use patch-knn"
        )


def _alarms(trained: Trained, X: Array, places: Array, scores: Array, cut: float) -> list[Alarm]:
    if not (is_alarm := scores < cut).any():
        return []
    patch_distances = attribution.method(trained, "patch_distances")
    assert patch_distances is not None
    # A score is the distance of an image's worst patches, so the two have one scale.
    at_threshold = -cut
    usual = min(-trained.detector.calibration_.mean, 0.9 * at_threshold)
    heat = (patch_distances(X[is_alarm]) - usual) / ((at_threshold - usual) or 1)
    found = zip(places[is_alarm], scores[is_alarm], heat, strict=True)
    return [Alarm(int(place), -float(score), each) for place, score, each in found]
