"""All that a model knows of tables: which columns to read, and how to blame them for an alarm."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from occbench.benchmarks.models import attribution
from occbench.benchmarks.models.photos.album import are_photos
from occbench.benchmarks.training.train import Trained
from occbench.datasets.preprocessing.encoder import EMPTY_CODE, FeatureEncoder
from occbench.datasets.tables.columns import Column, ColumnReader
from occbench.datasets.tables.table import Source, Table, open_table
from occbench.detectors._numerics.rows import Array

SAMPLE = 10_000


@dataclass(frozen=True)
class TableSchema:
    columns: tuple[Column, ...]
    typical: Array
    """One row, of each number's median and each category's commonest value."""

    @classmethod
    def of(cls, columns: tuple[Column, ...], X: Array) -> Self:
        categorical = [at for at, column in enumerate(columns) if column.categories]
        return cls(
            columns, typical_row(FeatureEncoder.fit(X[:: 1 + len(X) // SAMPLE], categorical))
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def open(self, source: Source) -> tuple[Table, ColumnReader]:
        if are_photos(source):
            raise ValueError("this model is for tables, not photographs")
        table = open_table(source)
        return table, ColumnReader(table, self.columns)

    def broken_rules(self, trained: Trained, X: Array) -> list[str]:
        """Why each row is an alarm whatever its detector says, or "" if it is not."""
        return trained.preprocessor.reasons(X, self.names) if len(X) else []

    def explanations(self, trained: Trained, X: Array) -> list[str]:
        """The rule that each row broke, or else its main columns: "load (71%); site (20%)"."""
        reasons = self.broken_rules(trained, X)
        if others := [at for at, reason in enumerate(reasons) if not reason]:
            parts = attribution.parts(trained, X[others], self.typical)
            for at, row in zip(others, parts, strict=True):
                reasons[at] = attribution.worded(row, self.names)
        return reasons

    def explained(self, trained: Trained, X: Array, is_alarm: Array) -> dict[str, Any]:
        """The columns that ``--explain`` adds."""
        reasons = np.full(len(X), "", dtype=object)
        reasons[is_alarm] = self.explanations(trained, X[is_alarm])
        added = {"explanation": pa.array(reasons, pa.string())}
        if nearest_kernel := attribution.method(trained, "nearest_kernel"):
            rows = trained.preprocessor.transform(X)
            added["nearest_kernel"] = nearest_kernel(rows) if len(X) else np.empty(0, np.int64)
        return added


def typical_row(encoder: FeatureEncoder) -> Array:
    row = np.empty((1, len(encoder.numeric) + len(encoder.categorical)))
    row[0, encoder.numeric] = encoder.fill
    commonest = [np.nan if known[0] == EMPTY_CODE else known[0] for known in encoder.categories]
    row[0, list(encoder.categorical)] = commonest
    return row
