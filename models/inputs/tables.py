"""Tables: files, DataFrames, arrays and single records."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from occbench.benchmarks.records import provenance
from occbench.common.arrays import Array
from occbench.common.lists import are_paths
from occbench.common.progress import rows_bar
from occbench.datasets.dataset import NO_ID, Dataset, Excerpt
from occbench.datasets.preprocessing.encoder import EMPTY_CODE, FeatureEncoder
from occbench.datasets.schema import FILE, Field, Schema
from occbench.datasets.spelling import some
from occbench.datasets.tables import parsing
from occbench.datasets.tables.features import read_features
from occbench.datasets.tables.frames import with_unused_levels
from occbench.datasets.tables.opening import label_among, open_table
from occbench.datasets.tables.reading import FeatureReader
from occbench.datasets.tables.row_keys import KeyReader, is_shuffled
from occbench.datasets.tables.table import Block, Table
from occbench.detectors.registry import is_built_in, is_pipeline
from occbench.models import attribution, writers
from occbench.models.inputs.base import Batch, Input, Learned, Verdicts
from occbench.models.settings import Settings
from occbench.training.trained import Trained

SAMPLE = 10_000
_BOTH = "give both --label and --normal, or neither"


class TableInput(Input):
    noun, unit, group = Schema.noun, "row", "subject"
    default_detector = "ensemble"

    def __init__(self, source: Any, expected: Collection[str] = ()) -> None:
        self._index = source.index if isinstance(source, pd.DataFrame) else None
        self.place = "line {}" if are_paths(source) else "row {}"
        self._table = open_table(source, expected)
        self.name, self.n_rows = self._table.name, self._table.declared_rows
        self.is_live = self._table.is_live
        self._decimal: str | None = None
        self._key_reader: KeyReader | None = None
        self._reader: FeatureReader | None = None

    @staticmethod
    def accepts(source: Any) -> bool:
        return True  # Opening it says best what is wrong with anything else.

    def as_compared(self, recorded: Settings, given: Mapping[str, Any], folder: Path) -> Settings:
        return _compared_settings(self._replayed(), recorded, given, folder)

    def has_columns(self, names: Sequence[str]) -> bool:
        return bool(names) and all(self._table.places(names))

    def check(self, settings: Settings, out: Path | None = None, explain: bool = False) -> None:
        if settings.embed:
            raise ValueError("--embed is for a folder of photographs, not a table")
        if settings.label and not settings.classes:
            raise ValueError(_BOTH)

    def read(self, settings: Settings, test: Any = None, *, to_scan: bool = False) -> Dataset:
        normal, anomalous = settings.classes or (None, "rest")
        dataset = read_features(
            self._replayed(),
            self._label(settings, test),
            test=test,
            normal=normal,
            anomalous=anomalous,
            keep_leaks=True,
            keep_brief=to_scan,
            keep_order=settings.keep_order,
            schema=settings.schema,
        )
        self._decimal = dataset.schema.decimal_char
        return dataset

    def encoded(self, dataset: Dataset, settings: Settings) -> tuple[Dataset, Schema]:
        schema, sample = dataset.schema, dataset.X[:: 1 + len(dataset.X) // SAMPLE]
        typical = typical_row(FeatureEncoder.fit(sample, dataset.categorical))
        if is_pipeline(settings.detector):
            schema = with_unused_levels(schema, dataset.headings)
            # It may refuse a median that lies between two values.
            typical = np.fmax.reduce(np.where(sample <= typical, sample, np.nan), keepdims=True)
        return dataset, replace(schema, typical_row=tuple(typical[0].tolist()))

    def whole(self, dataset: Dataset) -> tuple[Batch, Array]:
        is_empty = self._block.are_empty()
        X = np.full((len(is_empty), dataset.X.shape[1]), np.nan)
        X[~is_empty] = dataset.X
        # An empty row is placed with the one above it.
        metadata = dataset.metadata[(np.cumsum(~is_empty) - 1).clip(min=0)]
        return Batch(self._block, X, metadata=metadata), np.flatnonzero(~is_empty)

    def release(self) -> None:
        del self._block
        pa.default_memory_pool().release_unused()

    def batches(self, schema: Schema, settings: Settings, size: int) -> Iterator[Batch]:
        if self._table.is_array and self._table.headings and schema.headings:
            self._table = self._headed_as(schema)
        table, label = self._table, self._label(settings)
        reader = self._reader = FeatureReader(table, schema)
        label_places = table.find([label])[0] if label else None
        if label_places in table.places(schema.order):
            raise ValueError(
                f"the model learned from {label!r}, so it cannot be measured against it; "
                "fit it with --label or --ignore"
            )
        keys = self._key_reader = KeyReader(table, schema, is_scoring=True)
        blocks = (part for whole in table.blocks for part in [*whole.parts(size)] or [whole])
        for block in blocks:
            if not len(block.lines):
                yield Batch(block, np.empty(0))
                continue
            if is_shuffled(metadata := keys.read(block)) and not table.is_live:
                # A row's history may be anywhere in the file, so the rest is one batch.
                block = replace(table, blocks=chain([block], blocks)).whole()
                keys.forget_counts()
                metadata = keys.read(block)
            X = reader.read(block)
            metadata = keys.placed(metadata, len(X))
            self.subjects, labels = keys.subjects, None
            if metadata.group is not None:
                metadata.group[metadata.group == keys.code_of_new("")] = NO_ID
            if label_places:
                classes, codes = parsing.categories(table.cells(block, label_places))
                labels = np.array([*classes, ""])[np.nan_to_num(codes, nan=-1).astype(int)]
            yield Batch(block, X, labels, metadata)

    def reasons(self, schema: Learned, trained: Trained, rows: Excerpt) -> list[str]:
        return attribution.reasons(trained, rows, schema.typical, schema.names)

    def explained(
        self, schema: Learned, trained: Trained, rows: Excerpt, is_alarm: Array, threshold: float
    ) -> Verdicts:
        added = {"explanation": np.full(len(rows), "", dtype=object)}
        added["explanation"][is_alarm] = self.reasons(schema, trained, rows[is_alarm])
        if attribution.method(trained, "nearest_kernel"):
            added["nearest_kernel"] = np.empty(len(rows), np.int64)
            for model, is_its in trained.models_for(rows):
                nearest_kernel: Any = attribution.method(model, "nearest_kernel")
                added["nearest_kernel"][is_its] = nearest_kernel(model.prepared(rows[is_its]))
        return added

    def notes(self) -> list[str]:
        readers = filter(None, [self._reader, self._key_reader])
        return [*self._table.notes, *(remark for each in readers for remark in each.remarks())]

    def write(
        self, scored: Iterator[tuple[Block, Verdicts]], out: Path | None, threshold: float
    ) -> None:
        def decimal() -> str:
            return (self._reader.marks.mark if self._reader else self._decimal) or "."

        writers.write(scored, out, self._table, decimal)

    def frame(self, verdicts: Verdicts) -> pd.DataFrame:
        return pd.DataFrame(verdicts, index=self._index)

    def _headed_as(self, schema: Schema) -> Table:
        """An array's columns are the training table's, in order, with or without its label."""
        unlabelled = schema.unlabelled
        if (width := len(self._table.array_names)) not in (len(unlabelled), len(schema.headings)):
            raise ValueError(f"the array has {width} column(s), and the model {len(unlabelled)}")
        names = unlabelled if width == len(unlabelled) else schema.headings
        label = self._table.label and label_among(names)
        return replace(self._table, headings=[*names, *filter(None, [label])], label=label)

    def _label(self, settings: Settings, test: Any = None) -> str | None:
        """A pair, or a format such as .npz, has a column of labels of its own."""
        if not settings.classes:
            return None
        label = settings.label or self._table.label
        if not (label := label or (None if test is None else open_table(test).label)):
            raise ValueError(_BOTH)
        return label

    @cached_property
    def _block(self) -> Block:
        def counted() -> Iterator[Block]:
            with rows_bar("Reading", self.n_rows) as advance:
                for block in self._table.blocks:
                    yield block
                    advance(len(block.lines))

        return replace(self._table, blocks=counted()).whole()

    def _replayed(self) -> Table:
        """A table's blocks can be read only once, so give it a copy of them all."""
        rows = len(self._block.lines)
        return replace(self._table, blocks=iter([self._block]), declared_rows=rows)


def typical_row(encoder: FeatureEncoder) -> Array:
    row = np.empty((1, len(encoder.numeric) + len(encoder.categorical)))
    row[0, encoder.numeric] = encoder.fill
    commonest = [np.nan if known[0] == EMPTY_CODE else known[0] for known in encoder.categories]
    row[0, list(encoder.categorical)] = commonest
    return row


def _compared_settings(
    table: Table, recorded: Settings, given: Mapping[str, Any], folder: Path
) -> Settings:
    settings, label = _for_table(table, recorded), recorded.label
    if (
        given.keys() & {"normal", "anomalous"}
        or given.get("schema", Schema()).label
        or settings.label
    ):
        return settings
    _check_all_normal(table, label if label and not table.has(label) else None, folder)
    return replace(settings, normal=(), anomalous=())


def _for_table(table: Table, recorded: Settings) -> Settings:
    schema = recorded.schema
    features = [
        table.spell(field.name) for field in schema.with_role("feature") if table.has(field.name)
    ]
    if not features:  # It was on other data, so only the detector applies.
        ignored = (field.name for field in schema.with_role("ignore") if table.has(field.name))
        schema = Schema.of(ignore=[*ignored])
        return replace(recorded, prepare=None, schema=schema, normal=(), anomalous=())
    is_moved = recorded.keep_order and features != sorted(features, key=table.names.index)
    if is_moved and not is_built_in(recorded.detector, dict(recorded.params)):
        raise ValueError(
            "this detector may take columns by position, and the comparison gave it the columns "
            f"in the order {some(features)}; put those of {table.name} in that order"
        )
    split = schema.dependence or "random"
    needed = {"feature", *(("group", "subject") if split == "grouped" else ())}
    fields = [
        each
        for each in schema.fields
        if table.has(each.name) or each.role in needed or each.name == FILE
    ]
    # A column that the comparison did not have is no feature either.
    known = {at for places in table.places(field.name for field in fields) for at in places}
    added = dict.fromkeys(name for at, name in enumerate(table.names) if at not in known)
    fields += [Field(name, "ignore", description="the comparison lacked it") for name in added]
    return replace(recorded, schema=replace(schema, fields=tuple(fields), split=split))


def _check_all_normal(table: Table, label: str | None, folder: Path) -> None:
    """Every row is about to be taken as normal, where the comparison had anomalies too."""
    reason = f"{table.name} has no column {label!r}"
    if label is None:
        reason = f"{folder} does not say which rows of {table.name} are normal"
        for data in provenance.load(folder).get("data", {}).values():
            if table.declared_rows == data.get("normal_rows", 0) + data.get("anomalous_rows", 0):
                raise ValueError(
                    f"{reason}, and it has as many rows as were compared, anomalies included; "
                    "give --label and --normal"
                )
    message = f"{reason}, so all are learned as normal. Unless they are, give --label and --normal."
    warnings.warn(message, stacklevel=2)
