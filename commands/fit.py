"""`fit`: fit a model to the normal rows of any input."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from occbench.benchmarks.planning.estimators import stored_name
from occbench.common.arrays import Array
from occbench.common.lists import unrolled
from occbench.common.progress import MANY_ROWS, progress_bar
from occbench.datasets.dataset import Dataset, Dependence, Excerpt, Step, sides
from occbench.datasets.images.folders import GOOD_NAMES
from occbench.datasets.in_memory import implied_settings
from occbench.datasets.preprocessing import BASELINE, HISTORY, Recipe
from occbench.datasets.schema import Schema
from occbench.datasets.spelling import canonical, some
from occbench.detectors import Detector, registry, thresholds
from occbench.detectors._networks.devices import check_device
from occbench.detectors.adapter import check_positions
from occbench.detectors.independence import ScoredRows
from occbench.detectors.registry import is_pipeline
from occbench.models.from_comparison import compared_settings
from occbench.models.inputs import Input, open_input
from occbench.models.model import Model
from occbench.models.scoring import Scoring
from occbench.models.settings import Settings
from occbench.splitting.block_splitter import BlockSplitter
from occbench.training.train import train
from occbench.training.trained import Trained

FOR_LOGS = "chi-square"
MIN_ROWS = 3
ROUGH_BELOW = 300  # With fewer rows to a series, a log's false-alarm rate is only rough.
CHECKED_ROWS = 10_000  # Of these, TRIED_ROWS test that a score does not depend on its batch.
TRIED_ROWS = 100
N_PROBES, PROBED_ROWS = 4, 20
# The detectors whose models hold no training rows.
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
        settings = compared_settings(comparison, given, data)
    settings.new_detector()  # A mistake in any setting need not wait for the reading.
    check_device(settings.device)
    data.check(settings)
    if test is not None and not settings.classes:
        raise ValueError("say which rows are normal, so that the model can be measured on --test")

    settings = data.completed(settings)
    dataset = data.read(settings, test)
    data.release()
    if comparison is None:
        settings = with_default_detector(settings, dataset, given)
    for side in given.keys() & {"normal", "anomalous"} if any(dataset.labels) else ():
        dataset.members(given[side])  # It names a class that was mistyped.
    normal_rows = _normal_rows(dataset, settings, data)
    rows = within_limit(normal_rows, dataset, settings)
    dataset, learned = data.encoded(dataset.select(rows), settings)
    held_out, steps = dataset.dependence, steps_for(dataset, settings) or ()
    if held_out == "grouped" and BASELINE in steps:
        # Unlike a comparison by subject, a model also meets the subjects that it knows.
        dataset = replace(dataset, dependence="ordered" if HISTORY in steps else "random")

    are_raw = takes_rows_as_given(dataset, settings)
    with progress_bar("Training", None) if len(rows) >= MANY_ROWS else nullcontext():
        trained = learn(dataset, settings)
        is_built_in = registry.is_built_in(settings.detector, dict(settings.params))
        sample = np.arange(len(rows))[:: 1 + len(rows) // CHECKED_ROWS]
        checked = Excerpt(
            dataset.X, dataset.metadata, sample[:PROBED_ROWS] if is_built_in else sample
        )
        prepared = trained.prepared(trained.observed(checked.alone(), frozen=True))
        if not is_built_in:
            check_independence(settings.detector, trained.detector, prepared, are_raw)
    name = stored_name(settings.detector, trained.detector)
    lines = [dataset.reading, *trained.preprocessor.remarks(learned.names)]
    if len(rows) < len(normal_rows):
        lines.append(f"Drew {len(rows):,} of the {len(normal_rows):,} normal {data.unit}s.")
    lines += _summary_lines(
        name, trained, settings, dataset.dependence if trained.newcomers else held_out, data
    )
    model = Model(name, trained, learned, probes(prepared, are_raw))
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


def _summary_lines(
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
    known = trained.preprocessor.subjects
    n_series = 1 if known is None else len(known)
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


def check_independence(name: str, detector: Detector, rows: Array, are_raw: bool) -> None:
    """Refuse a detector whose score for a prepared row depends on the rows scored with it."""
    near = rows[np.linspace(0, len(rows) - 1, TRIED_ROWS).astype(int)]
    far = _quantile_rows(rows, TRIED_ROWS) if are_raw else near + 5 * (1 + near.std(axis=0))
    batch = np.vstack([near, far])
    score = detector.score_samples
    scored = ScoredRows(score, batch, score(batch), detector.calibration_.std)
    if scored.are_random():
        raise ValueError(f"{name} cannot be a model: it scores at random")
    if scored.depend_on_batch():
        raise ValueError(
            f"{name} cannot be a model: its score for a row depends on the rows that are scored "
            "with it, so a file of faults could pass as normal. Choose another detector"
        )


def _quantile_rows(rows: Array, count: int) -> Array:
    """Made-up rows of values that training had. A pipeline may refuse any other value."""
    shares = (np.arange(count) + 0.5) / count
    with warnings.catch_warnings(action="ignore"):  # Of a column that is all blank.
        return np.nanquantile(rows, shares, axis=0, method="lower")


def probes(rows: Array, are_raw: bool) -> Array:
    """Averages of a few rows, which lie among the data, and their triples, further out."""
    if are_raw:
        return _quantile_rows(rows, 2 * N_PROBES)
    groups = np.array_split(rows[:PROBED_ROWS], min(N_PROBES, len(rows)))
    averages = np.array([group.mean(axis=0) for group in groups])
    return np.vstack([averages, 3 * averages]).round(3)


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


def learn(dataset: Dataset, settings: Settings, *, is_clean: bool = True) -> Trained:
    detector, steps = settings.new_detector(), steps_for(dataset, settings)
    recipe = replace(Recipe.of(dataset), steps=steps, image_shape=None, is_clean=is_clean)
    if takes_rows_as_given(dataset, settings):
        recipe = recipe.as_given(dataset.headings)
        check_positions(detector, dataset.headings, dataset.schema.unlabelled)
    try:
        return train(detector, dataset.X, recipe, dataset.metadata, dataset.dependence)
    except Exception as error:  # A plug-in can raise anything.
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"{settings.detector} failed to train: {kind}{error}") from error
