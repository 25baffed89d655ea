"""The steps that `fit` and `scan` share: choose the training rows, and train on them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from occbench.datasets.dataset import Dataset, Step
from occbench.datasets.preprocessing import HISTORY, Recipe
from occbench.detectors import thresholds
from occbench.detectors._numerics.rows import Array
from occbench.detectors.registry import is_pipeline
from occbench.models.settings import Settings
from occbench.splitting.block_splitter import BlockSplitter
from occbench.training.train import train
from occbench.training.trained import Trained

FOR_LOGS = "chi-square"


def within_limit(rows: Array, dataset: Dataset, settings: Settings) -> Array:
    """Draw ``max_train_rows`` of the rows, and as many more as are to set the threshold."""
    limit, is_rate = settings.max_train_rows, thresholds.is_rate(settings.new_detector().threshold)
    if limit and is_rate and dataset.dependence == "random":
        limit = thresholds.with_held_out(limit)
    if not limit or limit >= len(rows):
        return rows
    if dataset.dependence == "ordered":  # The latest, with no gaps.
        splitter = BlockSplitter.of(rows, dataset.metadata, "ordered", np.random.default_rng(0))
        return np.sort(splitter.rows[-limit:])
    return np.sort(np.random.default_rng(settings.seed).choice(rows, limit, replace=False))


def steps_for(dataset: Dataset, settings: Settings) -> tuple[Step, ...] | None:
    """A comparison's steps may not suit a split that overrules its own."""
    usual = () if is_pipeline(settings.detector) else dataset.prepare
    steps = usual if settings.prepare is None else settings.prepare
    if steps and dataset.dependence == "random":
        return tuple(step for step in steps if step != HISTORY)
    return steps


def with_default_detector(
    settings: Settings, dataset: Dataset, given: Mapping[str, Any]
) -> Settings:
    """Whether a table is a log is known only once it has been read."""
    is_log = HISTORY in (steps_for(dataset, settings) or ())
    is_free = not (given.get("detector") or given.get("params")) and settings.threshold != "native"
    return replace(settings, detector=FOR_LOGS) if is_log and is_free else settings


def takes_rows_as_given(dataset: Dataset, settings: Settings) -> bool:
    return is_pipeline(settings.detector) and not steps_for(dataset, settings)


def learn(dataset: Dataset, settings: Settings) -> Trained:
    detector, steps = settings.new_detector(), steps_for(dataset, settings)
    recipe = replace(Recipe.of(dataset), steps=steps, image_shape=None)
    if takes_rows_as_given(dataset, settings):
        recipe = recipe.as_given(dataset.headings)
    try:
        return train(detector, dataset.X, recipe, dataset.metadata, dataset.dependence)
    except Exception as error:  # A plug-in can raise anything.
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"{settings.detector} failed to train: {kind}{error}") from error
