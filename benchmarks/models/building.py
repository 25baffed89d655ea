"""Fit a model to a table of normal rows."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.analysis.winners import winner
from occbench.benchmarks.models.model import Model
from occbench.benchmarks.models.storage import save
from occbench.benchmarks.models.writers import check_destination
from occbench.benchmarks.running.training import train
from occbench.datasets.dataset import Label, Origins
from occbench.datasets.preparation import Recipe
from occbench.datasets.preparation.coding import Coding
from occbench.datasets.tables.features import read_features
from occbench.datasets.tables.table import Source, open_table
from occbench.detectors import create, thresholds
from occbench.detectors._numerics.rows import Array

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
        and its best detector if none is named. Columns that it ignored are left out.
    ignore
        Columns to leave out.
    label, normal
        Train only on the rows whose ``label`` is one of ``normal``.
    """
    if (label is None) != (not normal):
        raise ValueError("give both --label and --normal, or neither")
    ignored_before: list[str] = []
    if comparison is not None:
        detector, won, ignored_before = winner(Path(comparison), detector)
        params = {**won, **(params or {})}
    if detector is None:
        raise ValueError("name a detector with --detector, or a comparison with --from")
    estimator = create(detector, **{"random_state": seed, **(params or {})})
    rule = thresholds.check_rule(estimator.threshold)

    opened = open_table(table)
    ignore = [*ignore, *compress(ignored_before, opened.places(ignored_before))]
    dataset, columns = read_features(opened, label, ignore)
    X = dataset.X[dataset.members(normal)] if normal else dataset.X
    if len(X) < MIN_ROWS:
        raise ValueError(f"{opened.name} has {len(X)} normal row(s), too few to learn from")
    try:
        recipe = Recipe(is_table=True, categorical=dataset.categorical)
        (preparation,) = train(estimator, X, recipe, Origins(), "random").preparation.stages
        assert isinstance(preparation, Coding)
    except Exception as error:  # A plug-in can raise anything.
        raise ValueError(f"{detector} failed to train: {type(error).__name__}: {error}") from error

    settings = ", ".join(f"{name}={value}" for name, value in (params or {}).items())
    n_held_out = len(estimator.calibration_.held_out)
    if thresholds.is_rate(rule) and (short := thresholds.rate_shortfall(float(rule), n_held_out)):
        warnings.warn(short, stacklevel=2)
    basis = f"{n_held_out:,} more set" if n_held_out else "they also set"
    summary = (
        f"{dataset.reading}\n"
        f"Trained {detector}{f' ({settings})' if settings else ''} on {len(X) - n_held_out:,} "
        f"normal rows; {basis} the threshold ({rule}).\n"
        f"An anomaly_score above {-estimator.offset_:.6g} is an alarm."
    )
    probes = _probes(preparation.transform(X[: 5 * N_PROBES]))
    return Model(detector, estimator, columns, preparation, probes, summary)


def fit_file(table: Path, out: Path, detector: str | None = None, **options: Any) -> Model:
    """Fit a model and save it, having first made sure that there is somewhere to put it."""
    check_destination(out, table)
    model = fit(table, detector, **options)
    save(model, out)
    return model


def _probes(rows: Array) -> Array:
    """Averages of a few rows, which lie among the data, and their triples, further out."""
    groups = np.array_split(rows, min(N_PROBES, len(rows)))
    averages = np.array([group.mean(axis=0) for group in groups])
    return np.vstack([averages, 3 * averages]).round(3)
