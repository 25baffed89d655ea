"""Fit a model to a table of normal rows."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.models.model import Model, prepared
from occbench.benchmarks.models.storage import save
from occbench.benchmarks.models.writers import check_destination
from occbench.datasets.dataset import Label
from occbench.datasets.features import read_features
from occbench.datasets.preparation import Preparation
from occbench.datasets.table import Source, open_table
from occbench.detectors import Detector, create, thresholds
from occbench.detectors.rows import Array

MIN_ROWS = 3
N_PROBES = 4


def fit(
    table: Source,
    detector: str | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    comparison: str | Path | None = None,
    ignore: Sequence[str] = (),
    label: str | None = None,
    normal: Sequence[Label] = (),
    seed: int = 0,
) -> Model:
    """Learn what is normal from a file or a DataFrame.

    Parameters
    ----------
    detector, params
        A name or dotted path, and its parameters, ``threshold`` among them.
    comparison
        The folder of a comparison. Its winning parameters are used where ``params`` has none,
        and its best detector if none is named.
    ignore
        Columns to leave out.
    label, normal
        Train only on the rows whose ``label`` is one of ``normal``.
    """
    if (label is None) != (not normal):
        raise ValueError("give both --label and --normal, or neither")
    if comparison is not None:
        from occbench.benchmarks.winners import winner

        detector, won = winner(Path(comparison), detector)
        params = {**won, **(params or {})}
    if detector is None:
        raise ValueError("name a detector with --detector, or a comparison with --from")
    estimator = create(detector, **{"random_state": seed, **(params or {})})
    rule = thresholds.check_rule(estimator.threshold)

    opened = open_table(table)
    dataset, columns = read_features(opened, label, ignore)
    X = dataset.X[dataset.members(normal)] if normal else dataset.X
    if len(X) < MIN_ROWS:
        raise ValueError(f"{opened.name} has {len(X)} normal row(s), too few to learn from")
    training, held_out = _hold_out(X, seed) if thresholds.is_rate(rule) else (X, X[:0])
    preparation = Preparation.fit(training, dataset.categorical)
    rows = prepared(preparation, training)
    try:
        _train(estimator, rows, prepared(preparation, held_out))
    except Exception as error:  # A plug-in can raise anything.
        raise ValueError(f"{detector} failed to train: {type(error).__name__}: {error}") from error

    settings = ", ".join(f"{name}={value}" for name, value in (params or {}).items())
    basis = f"{len(held_out):,} more set" if len(held_out) else "they also set"
    summary = (
        f"{dataset.reading}\n"
        f"Trained {detector}{f' ({settings})' if settings else ''} on {len(rows):,} normal rows; "
        f"{basis} the threshold ({rule}).\n"
        f"An anomaly_score above {-estimator.offset_:.6g} is an alarm."
    )
    return Model(detector, estimator, columns, preparation, _probes(rows), summary)


def fit_file(table: Path, out: Path, detector: str | None = None, **options: Any) -> Model:
    """Fit a model and save it, having first made sure that there is somewhere to put it."""
    check_destination(out, table)
    model = fit(table, detector, **options)
    save(model, out)
    return model


def _hold_out(X: Array, seed: int) -> tuple[Array, Array]:
    size = min(max(1, int(thresholds.HELD_OUT_SHARE * len(X))), thresholds.MAX_HELD_OUT)
    order = np.random.default_rng(seed).permutation(len(X))
    return X[order[size:]], X[order[:size]]


def _train(detector: Detector, rows: Array, held_out: Array) -> None:
    """Fit, and set a false-alarm rate on rows that the preparation has not seen either.

    A detector would hold rows out itself, but only after their categories had become known. Fresh
    rows, which bring new categories, would then raise more alarms than were asked for.
    """
    if not len(held_out):
        detector.fit(rows)
        return
    rate = float(detector.threshold)
    if shortfall := thresholds.rate_shortfall(rate, len(held_out)):
        warnings.warn(shortfall, stacklevel=3)
    detector.threshold = "mean-std"  # This rule trains on every row.
    detector.fit(rows)
    detector.threshold = rate
    detector.calibration_ = replace(
        detector.calibration_, held_out=detector.score_samples(held_out)
    )
    detector.offset_ = detector.calibration_.cut(rate)


def _probes(rows: Array) -> Array:
    """Averages of a few rows, which lie among the data, and their triples, further out."""
    groups = np.array_split(rows[: 5 * N_PROBES], min(N_PROBES, len(rows)))
    averages = np.array([group.mean(axis=0) for group in groups])
    return np.vstack([averages, 3 * averages]).round(3)
