"""The steps that `fit` and `scan` share: read a whole table, and train on some of its rows."""

from collections.abc import Iterator
from dataclasses import replace

from occbench.benchmarks.models.settings import Labelling, Settings
from occbench.benchmarks.running.training import Trained, train
from occbench.common.progress import rows_bar
from occbench.datasets.dataset import Dataset
from occbench.datasets.preparation import Recipe
from occbench.datasets.tables.columns import Column
from occbench.datasets.tables.features import read_features
from occbench.datasets.tables.table import Block, Source, Table
from occbench.detectors._numerics.rows import Array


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
        labelling and labelling.column,
        settings.ignore,
        test=test,
        time=settings.time,
        group=settings.group,
        keep=settings.keep,
        split=settings.split,
        normal=labelling and labelling.normal,
        anomalous=labelling.anomalous if labelling else "rest",
    )


def learn(dataset: Dataset, rows: Array, settings: Settings) -> Trained:
    detector = settings.new_detector()
    steps = dataset.prepare if settings.prepare is None else settings.prepare
    recipe = Recipe(steps, is_table=True, categorical=dataset.categorical)
    try:
        return train(detector, dataset.X[rows], recipe, dataset.origins[rows], dataset.dependence)
    except Exception as error:  # A plug-in can raise anything.
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise ValueError(f"{settings.detector} failed to train: {kind}{error}") from error
