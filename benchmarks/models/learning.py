"""The steps that `fit` and `scan` share: read a whole table, and train on some of its rows."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from occbench.benchmarks.models.settings import Labelling, Settings
from occbench.benchmarks.training.train import Trained, train
from occbench.common.progress import rows_bar
from occbench.datasets.dataset import Dataset, Dependence
from occbench.datasets.preprocessing import Recipe
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.features import read_features
from occbench.datasets.tables.table import Block, Source, Table
from occbench.detectors import thresholds
from occbench.detectors._numerics.rows import Array

MIN_ROWS = 3
N_PROBES = 4


def read_whole(table: Table) -> Table:
    """Return the table as one block, whose rows are then counted."""

    def counted() -> Iterator[Block]:
        with rows_bar("Reading", table.declared_rows) as advance:
            for block in table.blocks:
                yield block
                advance(len(block.lines))

    whole = replace(table, blocks=counted()).whole()
    return replace(table, blocks=iter([whole]), declared_rows=len(whole.lines))


def read_dataset(
    table: Table, settings: Settings, labelling: Labelling | None = None, test: Source = None
) -> tuple[Dataset, tuple[Column, ...]]:
    return read_features(
        table,
        labelling.column if labelling else None,
        settings.ignore,
        test=test,
        time=settings.time,
        group=settings.group,
        keep=settings.keep,
        split=settings.split,
        normal=labelling.normal if labelling else None,
        anomalous=labelling.anomalous if labelling else "rest",
    )


def learn(dataset: Dataset, rows: Array, settings: Settings) -> Trained:
    detector = settings.new_detector()
    steps = dataset.prepare if settings.prepare is None else settings.prepare
    recipe = Recipe(steps, dataset.needs_preparing, categorical=dataset.categorical)
    try:
        return train(detector, dataset.X[rows], recipe, dataset.metadata[rows], dataset.dependence)
    except Exception as error:  # A plug-in can raise anything.
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"{settings.detector} failed to train: {kind}{error}") from error


def about(
    trained: Trained, settings: Settings, dependence: Dependence, unit: str = "rows"
) -> list[str]:
    rule, n_held_out = trained.detector.threshold, len(trained.detector.calibration_.held_out)
    basis = "they also set"
    if thresholds.is_rate(rule):
        if shortfall := thresholds.rate_shortfall(float(rule), n_held_out):
            warnings.warn(shortfall, stacklevel=3)
        others = "subjects" if unit == "rows" else unit
        basis = {
            "random": f"{n_held_out:,} more set",
            "ordered": "models of earlier rows scored the later ones, to set",
            "grouped": f"models of other {others} scored each, to set",
        }[dependence]
    params = ", ".join(f"{name}={value}" for name, value in settings.params.items())
    return [
        f"Trained {settings.detector}{f' ({params})' if params else ''} on {trained.n_train:,} "
        f"normal {unit}; {basis} the threshold ({rule}).",
        f"An anomaly_score above {-trained.detector.offset_:.6g} is an alarm.",
    ]


def probes(rows: Array) -> Array:
    """Averages of a few rows, which lie among the data, and their triples, further out."""
    groups = np.array_split(rows[: 5 * N_PROBES], min(N_PROBES, len(rows)))
    averages = np.array([group.mean(axis=0) for group in groups])
    return np.vstack([averages, 3 * averages]).round(3)
