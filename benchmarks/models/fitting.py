"""Fit a model to the normal rows of a table."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.models import evaluation, model_checks
from occbench.benchmarks.models.from_comparison import repeated
from occbench.benchmarks.models.learning import (
    MIN_ROWS,
    about,
    learn,
    probes,
    read_dataset,
    read_whole,
)
from occbench.benchmarks.models.model import Model
from occbench.benchmarks.models.photos.album import are_photos
from occbench.benchmarks.models.photos.building import fit_photos
from occbench.benchmarks.models.settings import Labelling, Settings, refuse_photo_settings
from occbench.benchmarks.models.table_intake import TableSchema
from occbench.common.progress import MANY_ROWS, progress_bar
from occbench.datasets.dataset import Dataset, Dependence, Label
from occbench.datasets.tables.table import Source, open_table
from occbench.detectors import registry, thresholds
from occbench.detectors._numerics.rows import Array


def fit(
    table: Source,
    detector: str | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    threshold: thresholds.Threshold | None = None,
    comparison: str | Path | None = None,
    label: str | None = None,
    normal: Sequence[Label] = (),
    anomalous: Sequence[Label] = (),
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    time: str | None = None,
    group: str | None = None,
    split: Dependence | None = None,
    test: Source = None,
    seed: int | None = None,
    embed: str | None = None,
    device: str | None = None,
) -> Model:
    """Learn what is normal from tables, a DataFrame or photographs.

    Parameters
    ----------
    detector, params, threshold
        A name or dotted path, by default "ensemble" or, for photographs, "patch-knn"; its
        parameters; and a false-alarm rate, "mean-std" or "native".
    comparison
        The folder of a comparison, whose winner and settings stand in for any not given here.
    label, normal, anomalous
        Train only on the rows whose ``label`` is one of ``normal``, or none of ``anomalous``.
    ignore, keep
        Columns to leave out, and to use although they would be left out.
    time, group, split
        How rows are held out to set the threshold. By default, as the rows call for.
    test
        A later table with labels. The summary says how the model did on it.
    embed, device
        For photographs, the pretrained network, by its name or folder, and where it runs.
    """
    given = Settings.among(locals())
    if are_photos(table):
        return fit_photos(table, given, Path(comparison) if comparison else None, test)
    refuse_photo_settings(given)
    if comparison is None:
        Settings(**given).new_detector()  # A mistake in it need not wait for the reading.
    opened, settings = read_whole(open_table(table)), Settings(**given)
    if comparison is not None:
        settings = repeated(Path(comparison), given, opened)
    labelling = Labelling.of(opened, settings.label, settings.normal, settings.anomalous)
    if test is not None and not labelling:
        raise ValueError("give --label and --normal, so that the model can be measured on --test")
    dataset, columns = read_dataset(opened, settings, labelling, test)
    if labelling and (normal or anomalous):
        for side in (labelling.normal, labelling.anomalous):
            dataset.members(side)  # It names a class that was mistyped.

    rows = _training_rows(dataset, settings, labelling)
    if len(rows) < MIN_ROWS:
        raise ValueError(f"{opened.name} has {len(rows)} normal row(s), too few to learn from")
    intake = TableSchema.of(columns, dataset.X[rows])
    with progress_bar("Training", None) if len(rows) >= MANY_ROWS else nullcontext():
        trained = learn(dataset, rows, settings)
        prepared = trained.preprocessor.transform(dataset.X[rows])
        if not registry.is_built_in(settings.detector, dict(settings.params)):
            model_checks.check_independence(settings.detector, trained.detector, prepared)
        lines = [dataset.reading, *trained.preprocessor.remarks(intake.names)]
        lines += about(trained, settings, dataset.dependence)
        if model_checks.holds_rows(trained, prepared):
            lines.append("The model holds training rows, so keep its file as private as the data.")
    if labelling and (is_test := dataset.metadata.is_test) is not None:
        scores = trained.score_samples(dataset.X[is_test])
        classes = dataset.labels[is_test], labelling.normal, labelling.anomalous
        lines.append(str(evaluation.measure(scores, trained.detector.offset_, *classes)))
    return Model(settings.detector, trained, intake, probes(prepared), "\n".join(lines))


def _training_rows(dataset: Dataset, settings: Settings, labelling: Labelling | None) -> Array:
    is_used = np.ones(len(dataset.X), dtype=bool)
    if labelling:
        is_used, _ = evaluation.sides(dataset.labels, labelling.normal, labelling.anomalous)
        if not is_used.any():
            dataset.members(labelling.normal)
    if dataset.metadata.is_test is not None:
        is_used &= ~dataset.metadata.is_test
    rows, limit = np.flatnonzero(is_used), settings.max_train_rows
    is_rate = thresholds.is_rate(settings.new_detector().threshold)
    if limit and is_rate and dataset.dependence == "random":
        limit = thresholds.with_held_out(limit)
    if limit and limit < len(rows):
        rows = np.sort(np.random.default_rng(settings.seed).choice(rows, limit, replace=False))
    if dataset.dependence == "ordered" and dataset.metadata.time is not None:
        rows = rows[np.argsort(dataset.metadata.time[rows], kind="stable")]
    return rows
