"""Fit a model to the normal rows of any input."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from occbench.benchmarks.planning.estimators import stored_name
from occbench.common.lists import unrolled
from occbench.common.progress import MANY_ROWS, progress_bar
from occbench.datasets.dataset import Dataset, Dependence, Excerpt, sides
from occbench.datasets.images.folders import GOOD_NAMES
from occbench.datasets.in_memory import implied_settings
from occbench.datasets.preprocessing import BASELINE, HISTORY
from occbench.datasets.schema import Schema
from occbench.datasets.spelling import canonical, some
from occbench.detectors import registry, thresholds
from occbench.detectors._networks.devices import check_device
from occbench.detectors._numerics.rows import Array
from occbench.models import model_checks
from occbench.models.from_comparison import repeated
from occbench.models.inputs import Input, open_input
from occbench.models.learning import (
    learn,
    steps_for,
    takes_rows_as_given,
    with_default_detector,
    within_limit,
)
from occbench.models.model import Model
from occbench.models.scoring import Scoring
from occbench.models.settings import Settings
from occbench.training.trained import Trained

MIN_ROWS, ROUGH_BELOW, CHECKED_ROWS = 3, 300, 10_000
_WITHOUT_ROWS = {
    "aen",
    "chi-square",
    "deep-rbfdd",
    "deep-svdd",
    "dte",
    "gmm",
    "goad",
    "iforest",
    "pca",
    "rbfdd",
}


def fit(
    table: Any,
    detector: Any = None,
    *,
    params: Mapping[str, Any] | None = None,
    threshold: thresholds.Threshold | None = None,
    comparison: Any = None,
    label: str | None = None,
    normal: Any = None,
    anomalous: Any = None,
    ignore: Any = None,
    keep: Any = None,
    time: str | None = None,
    group: str | None = None,
    split: Dependence | None = None,
    schema: Any = None,
    test: Any = None,
    seed: int | None = None,
    embed: str | None = None,
    device: str | None = None,
) -> Model:
    """Learn what is normal, and return a `Model`.

    Parameters
    ----------
    table
        A DataFrame, an array, files or folders of tables, or photographs. Of ``(X, y)``, only the
        rows whose ``y`` is 0 are learned.
    detector
        A name, a dotted path or an estimator. By default, "ensemble" for a table, "chi-square" for
        a log and "patch-knn" for photographs.
    params
        The detector's hyperparameters.
    threshold
        A false-alarm rate, "mean-std" or "native". By default, 0.05.
    comparison
        What `compare` returned, or its folder. Its winner and settings fill in for those here.
    label, normal, anomalous
        Train only on the rows whose column ``label`` is ``normal``, or is not ``anomalous``. A
        photograph's class is its subfolder.
    ignore, keep
        Columns to leave out, and to use although they would be left out.
    time, group, split
        How rows are held out to set the threshold. By default, as the rows call for.
    schema
        What `schema` returned, its YAML file, or some of its keys. The other arguments come first.
    test
        Later data with labels. The summary says how the model did on it.
    seed
        Decides all that is random. By default, 0.
    embed
        For photographs, the pretrained network, by its name or its folder.
    device
        Where PyTorch works: "cpu" or "cuda".
    """
    given = Settings.among(locals())
    given = implied_settings(test, given) | implied_settings(table, given) | given
    data, test = open_input(table), unrolled(test)
    settings = replace(Settings(data.default_detector), **given)
    if comparison is not None:
        settings = repeated(comparison, given, data)
    settings.new_detector()  # A mistake in any setting need not wait for the reading.
    check_device(settings.device)
    data.check(settings)
    if test is not None and not settings.classes:
        raise ValueError("say which rows are normal, so that the model can be measured on --test")

    dataset = data.read(settings := data.completed(settings), test)
    if comparison is None:
        settings = with_default_detector(settings, dataset, given)
    for side in given.keys() & {"normal", "anomalous"} if any(dataset.labels) else ():
        dataset.members(given[side])  # It names a class that was mistyped.
    rows = within_limit(normal_rows := _normal_rows(dataset, settings, data), dataset, settings)
    dataset, learned = data.encoded(dataset.select(rows), settings)
    held_out, steps = dataset.dependence, steps_for(dataset, settings) or ()
    if held_out == "grouped" and BASELINE in steps:
        # Unlike a comparison by subject, a model also meets the subjects that it knows.
        dataset = replace(dataset, dependence="ordered" if HISTORY in steps else "random")

    are_raw = takes_rows_as_given(dataset, settings)
    with progress_bar("Training", None) if len(rows) >= MANY_ROWS else nullcontext():
        trained = learn(dataset, settings)
        some_rows = np.arange(len(rows))[:: 1 + len(rows) // CHECKED_ROWS]
        checked = Excerpt(dataset.X, dataset.metadata, some_rows).alone()
        prepared = trained.prepared(trained.observed(checked, frozen=True))
        if not registry.is_built_in(settings.detector, dict(settings.params)):
            model_checks.check_independence(settings.detector, trained.detector, prepared, are_raw)
    name = stored_name(settings.detector, trained.detector)
    lines = [dataset.reading, *trained.preprocessor.remarks(learned.names)]
    if len(rows) < len(normal_rows):
        lines.append(f"Drew {len(rows):,} of the {len(normal_rows):,} normal {data.unit}s.")
    lines += _about(
        name, trained, settings, dataset.dependence if trained.newcomers else held_out, data
    )
    model = Model(name, trained, learned, model_checks.probes(prepared, are_raw))
    if test is not None:
        scoring = Scoring(
            model, test, replace(settings, embed=None, schema=Schema.of(label=settings.label))
        )
        lines.append(str(scoring.run().performance))
    return replace(model, summary="\n".join(lines))


def _normal_rows(dataset: Dataset, settings: Settings, data: Input) -> Array:
    """Those of the normal classes, or all if there are no classes; never those of a test part."""
    is_test = dataset.metadata.is_test
    is_used = np.ones(len(dataset.labels), dtype=bool) if is_test is None else ~is_test
    classes = [label for label in np.unique(dataset.labels[is_used]).tolist() if label]
    if classes and settings.classes:
        is_used &= sides(dataset.labels, *settings.classes)[0]
        if not is_used.any():
            dataset.members(settings.classes[0])
    elif classes[1:] and (named := [name for name in classes if canonical(name) in GOOD_NAMES]):
        raise ValueError(
            f"{data.name} has the classes {some(classes, 10)}; say which to learn from, as in "
            f"--normal {named[0]}"
        )
    if (count := is_used.sum()) < MIN_ROWS:
        raise ValueError(f"{data.name} has {count} normal {data.unit}(s), too few to learn from")
    return np.flatnonzero(is_used)


def _about(
    name: str, trained: Trained, settings: Settings, dependence: Dependence, data: Input
) -> Iterator[str]:
    rule, n_held_out = trained.detector.threshold, len(trained.detector.calibration_.held_out)
    basis = "they also set"
    if thresholds.is_rate(rule):
        if shortfall := thresholds.rate_shortfall(float(rule), n_held_out):
            is_cross_fitted = dependence != "random"  # Then far more than a fifth are held out.
            message = f"{shortfall.partition(', or ')[0]}." if is_cross_fitted else shortfall
            warnings.warn(message, stacklevel=3)
        basis = {
            "random": f"{n_held_out:,} more set",
            "ordered": "models of other periods scored each, to set",
            "grouped": f"models of other {data.group}s scored each, to set",
        }[dependence]
    params = ", ".join(f"{key}={value}" for key, value in settings.params.items())
    yield (
        f"Trained {name}{f' ({params})' if params else ''} on {trained.n_train:,} "
        f"normal {data.unit}s; {basis} the threshold ({rule})."
    )
    n_series = 1 if (known := trained.preprocessor.subjects) is None else len(known)
    if trained.preprocessor.history and trained.n_train < ROUGH_BELOW * n_series:
        yield f"With under {ROUGH_BELOW} rows to a series, false alarms may be far from that rate."
    if (history := trained.preprocessor.history) and history.has_dates:
        hours = history.pooled.holding * history.pooled.dynamics.step / 3600
        held = f"{hours:.0f} hours" if hours < 72 else f"{hours / 24:.0f} days"
        yield f"A change that lasts for {held} is learned, and its sensor is named as moved."
    if known is not None:
        yield (
            f"{len(known):,} IDs are each judged against their own rows, and any other against "
            "all. The model holds their names and means."
        )
    yield f"An anomaly_score above {-trained.detector.offset_:.6g} is an alarm."
    if history or name not in _WITHOUT_ROWS:
        holds = "holds" if history or name in registry.BUILT_IN else "may hold"
        yield f"The model {holds} {data.kept}, so keep its file as private as the data."
