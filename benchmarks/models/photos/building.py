"""Fit a model to photographs of good parts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.analysis.winner import winning_configs
from occbench.benchmarks.models import evaluation, model_checks
from occbench.benchmarks.models.learning import MIN_ROWS, about, learn, probes
from occbench.benchmarks.models.model import Model
from occbench.benchmarks.models.photos.album import Album
from occbench.benchmarks.models.photos.intake import ImageSchema
from occbench.benchmarks.models.settings import Settings
from occbench.benchmarks.records.results import Results
from occbench.datasets.dataset import Dataset, RowMetadata, members
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.images.embedding import Embedding, parted
from occbench.datasets.spelling import canonical, some
from occbench.detectors import registry
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import Array, distinct_rows

DEFAULT_DETECTOR = "patch-knn"
FEW_IMAGES = 300  # A fifth of fewer would be too small a sample to set a rate by.
_GOOD = {"good", "ok", "normal", "pass"}
_FOR_TABLES = ("label", "ignore", "keep", "time", "group", "split")


def fit_photos(source: Any, given: Mapping[str, Any], comparison: Path | None, test: Any) -> Model:
    album = Album.of(source)
    settings = photo_settings(_repeated(comparison, given) if comparison else given)
    if test is not None and not (settings.normal or settings.anomalous):
        raise ValueError("give --normal, so that the model can be measured on --test")
    places = _good_images(album, settings)[: settings.max_train_rows]
    if len(places) < MIN_ROWS:
        raise ValueError(f"{album.name} has {len(places)} good image(s), too few to learn from")
    dataset, intake, settings_to_train = embedded(album.photos(places), settings)
    if len(places) >= FEW_IMAGES:
        dataset = replace(dataset, dependence="random")
    trained = learn(dataset, np.arange(len(places)), settings_to_train)
    prepared = trained.preprocessor.transform(dataset.X)
    if not registry.is_built_in(settings.detector, dict(settings.params)):
        model_checks.check_independence(settings.detector, trained.detector, prepared)

    ((_, network),) = intake.step.items()
    revision = f" at revision {network['revision'][:12]}" if "revision" in network else ""
    lines = [
        f"{album.name}: {len(places):,} of {len(album.paths):,} images are learned as good, "
        f"through {network['model']}{revision}.",
        *album.notes,
        *about(trained, settings, dataset.dependence, unit="images"),
    ]
    if "patches" in intake.step or model_checks.holds_rows(trained, prepared):
        lines.append("The model holds features of its images, so keep its file as private as them.")
    if test is not None:
        later = Album.of(test)
        scores = intake.scores(trained, test, settings.device)
        classes = later.labels, settings.normal or "rest", settings.anomalous or "rest"
        lines.append(str(evaluation.measure(scores, trained.detector.offset_, *classes)))
    return Model(settings.detector, trained, intake, probes(prepared), "\n".join(lines))


def photo_settings(given: Mapping[str, Any]) -> Settings:
    if wrong := [name for name in _FOR_TABLES if name in given]:
        raise ValueError(f"--{wrong[0]} is for tables; a photograph's class is its subfolder")
    settings = Settings(**{"detector": DEFAULT_DETECTOR, **given})
    settings.new_detector()  # A mistake in it need not wait for the network.
    check_device(settings.device)
    return settings


def embedded(photos: ImageFiles, settings: Settings) -> tuple[Dataset, ImageSchema, Settings]:
    """Return the images' features, with copies grouped, and the settings that are left to apply."""
    takes_patches = "patch_shape" in registry.parameter_names(settings.detector)
    embedding, steps = parted(settings.prepare or [Embedding().step], takes_patches=takes_patches)
    assert embedding is not None
    if settings.embed:
        embedding = Embedding(settings.embed, embedding.size, patches=embedding.patches)
    features = embedding.features(photos, settings.device)
    X = features.reshape(len(features), -1)
    metadata = RowMetadata(group=distinct_rows(X)[1])
    dataset = Dataset(X, np.full(len(X), ""), metadata=metadata, dependence="grouped")
    params = {**settings.params, **({"patch_shape": features.shape[1:]} if takes_patches else {})}
    intake = ImageSchema(embedding.pinned().step, photos.white, X.shape[1])
    return dataset, intake, replace(settings, params=params, prepare=steps)


def _repeated(folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    results = Results.load(folder)
    record, (config, *others) = results.record, winning_configs(results, given.get("detector"))
    if others:
        raise ValueError(f"{folder} has several scenarios; name a detector, without --from")
    if Embedding.of(config.prepare) is None:
        raise ValueError(
            f"{config.label} ran on pixels or a table in {folder}, and a model of photographs "
            "needs a network's features; compare them with one"
        )
    spec = (record.suite or {})["scenarios"][config.scenario]
    classes = {
        side: spec[side] for side in ("normal", "anomalous") if spec.get(side, "rest") != "rest"
    }
    recorded = {
        "threshold": config.threshold,
        "seed": record.seed,
        "prepare": tuple(config.prepare),
    }
    recorded |= {} if given.keys() & {"normal", "anomalous"} else classes
    params = {**config.params, **given.get("params", {})}
    if "threshold" in given.get("params", {}) and not registry.has_own_threshold(config.detector):
        del recorded["threshold"]
    return {**recorded, **given, "detector": config.detector, "params": params}


def _good_images(album: Album, settings: Settings) -> Array:
    """Those of the normal classes, or in no class's folder, and never those of a test part."""
    is_good, labels = ~album.is_test, album.labels
    classes = [label for label in Counter(labels[is_good].tolist()) if label]
    if classes and (settings.normal or settings.anomalous):
        for side in (settings.normal, settings.anomalous):
            members(labels, side)  # It names a class that was mistyped.
        sides = settings.normal or "rest", settings.anomalous or "rest"
        is_good &= evaluation.sides(labels, *sides)[0]
    elif classes[1:] and (named := [name for name in classes if canonical(name) in _GOOD]):
        raise ValueError(
            f"{album.name} has the classes {some(classes, 10)}; say which to learn from, as in "
            f"--normal {named[0]}"
        )
    return np.flatnonzero(is_good)
