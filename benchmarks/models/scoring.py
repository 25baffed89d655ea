"""Score a table a block at a time, so that memory does not grow with its rows."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from occbench.benchmarks.models import explanation, storage, writers
from occbench.benchmarks.models.model import Model
from occbench.datasets.tables.columns import Encoder
from occbench.datasets.tables.table import Block, Source, Table, open_table
from occbench.detectors._numerics.rows import Array

BLOCK_VALUES = 4_000_000  # A block grows when its categories are encoded, so it is cut again.


@dataclass(frozen=True)
class Tally:
    rows: int
    alarms: int

    def __str__(self) -> str:
        return f"{self.alarms:,} of {self.rows:,} rows ({self.alarms / self.rows:.1%}) are alarms."


def score(model: Model, table: Source, *, explain: bool = False) -> Any:
    """Return a DataFrame of ``anomaly_score`` and ``is_anomaly`` for a file or a DataFrame.

    It has a DataFrame's own index, ready to be joined to it.
    """
    import pandas as pd

    opened = open_table(table)
    blocks = _scored(model, opened, Encoder(opened, model.columns), explain)
    frame = pa.concat_tables(added for _, added in blocks).to_pandas()
    return frame.set_index(table.index) if isinstance(table, pd.DataFrame) else frame


def score_file(
    model: Model | str | Path, table: Source, out: str | Path | None, *, explain: bool = False
) -> Tally:
    """Write a table again with its scores added, to ``out`` or else to standard output."""
    out = None if out is None else Path(out)
    if out is not None:
        writers.check_destination(out, table, model)
    if not isinstance(model, Model):
        model = storage.load(model)
    opened = open_table(table)
    encoder = Encoder(opened, model.columns)
    verdicts = []

    def joined() -> Iterator[pa.Table]:
        headings = None
        for block, added in _scored(model, opened, encoder, explain):
            headings = headings or _headings(opened, added.column_names)
            verdicts.append(np.asarray(added["is_anomaly"]))
            yield pa.Table.from_arrays([*block.columns, *added.columns], headings)

    writers.write(joined(), out, opened, lambda: encoder.numbers.mark or ".")
    return Tally(sum(map(len, verdicts)), sum(int(part.sum()) for part in verdicts))


def _scored(
    model: Model, table: Table, encoder: Encoder, explain: bool
) -> Iterator[tuple[Block, pa.Table]]:
    size, is_empty = max(1, BLOCK_VALUES // len(model.preparation.sources)), True
    for block in table.blocks:
        X, is_empty = encoder.encode(block), False
        parts = (_results(model, X[at : at + size], explain) for at in range(0, len(X), size))
        yield block, pa.concat_tables(parts)
    if is_empty:
        raise ValueError(f"{table.name} has headings but no rows")
    for remark in [*table.notes, *encoder.remarks()]:
        warnings.warn(remark, stacklevel=2)


def _results(model: Model, X: Array, explain: bool) -> pa.Table:
    rows = model.preparation.transform(X)
    scores = model.detector.score_samples(rows)
    is_alarm = scores < model.detector.offset_
    results = {"anomaly_score": 0 - scores, "is_anomaly": is_alarm.astype(np.int64)}
    if explain:
        reasons = np.full(len(rows), "", dtype=object)
        reasons[is_alarm] = explanation.explain(model, rows[is_alarm])
        results["explanation"] = pa.array(reasons, pa.string())
        if nearest_kernel := explanation.method(model, "nearest_kernel"):
            results["nearest_kernel"] = nearest_kernel(rows)
    return pa.table(results)


def _headings(table: Table, added: list[str]) -> list[str]:
    """A column with one of the new names may hold the true labels, so it is renamed, not lost."""
    headings = list(table.headings)
    for place, heading in enumerate(table.headings):
        if heading.strip() in added:
            while headings[place].strip() in added or headings.count(headings[place]) > 1:
                headings[place] = f"input_{headings[place].strip()}"
            table.notes.append(f"The input's column {heading!r} is now {headings[place]!r}.")
    return headings + added
