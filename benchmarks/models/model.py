"""A trained detector, together with all that turns a user's data into its rows."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from occbench.benchmarks.models.photos.intake import ImageSchema
from occbench.benchmarks.models.table_intake import TableSchema
from occbench.benchmarks.training.train import Trained
from occbench.common.progress import rows_bar
from occbench.datasets.tables.columns import ColumnReader
from occbench.datasets.tables.table import Block, Source, Table
from occbench.detectors import Detector
from occbench.detectors._numerics.rows import Array, tiles

BLOCK_VALUES = 4_000_000  # A block grows when its categories are encoded, so it is cut again.
MOST_NOTICES = 5


@dataclass(frozen=True)
class Model:
    """Its methods have scikit-learn's signs, and take a DataFrame, a record or files."""

    name: str
    """The detector's name in the registry, or its dotted path."""
    trained: Trained
    intake: TableSchema | ImageSchema
    probes: Array
    """A few made-up rows, whose scores show whether a stored detector still works as it did."""
    summary: str = ""
    """How the data was read and the model trained, as text to print."""

    @property
    def detector(self) -> Detector:
        return self.trained.detector

    @property
    def tables(self) -> TableSchema:
        """The intake of a model that is known to be for tables."""
        assert isinstance(self.intake, TableSchema)
        return self.intake

    @property
    def offset_(self) -> float:
        """The cut: a row that scores lower is an alarm."""
        return self.detector.offset_

    def score_samples(self, X: Source) -> Array:
        """Return one score per row; higher is more normal."""
        if isinstance(self.intake, ImageSchema):
            return self.intake.scores(self.trained, X)
        parts = [scores for _, _, scores in self.scored(*self.intake.open(X))]
        return np.concatenate([np.empty(0), *parts])

    def decision_function(self, X: Source) -> Array:
        """Return the scores less the cut; negative is anomalous."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Source) -> Array:
        """Return +1 for each normal row and −1 for each anomalous one."""
        return np.where(self.score_samples(X) < self.offset_, -1, 1)

    def scored(self, table: Table, encoder: ColumnReader) -> Iterator[tuple[Block, Array, Array]]:
        """Yield each block with its rows and their scores, and then warn of what was odd."""
        size, broken = max(1, BLOCK_VALUES // self.probes.shape[1]), Counter[str]()
        with rows_bar("Scoring", table.declared_rows) as advance:
            for whole in table.blocks:
                for part in tiles(len(whole.lines), size):
                    block = Block([cells[part] for cells in whole.columns], whole.lines[part])
                    X = encoder.encode(block)
                    scores = self.trained.score_samples(X)
                    alarms = X[scores < self.offset_]
                    broken.update(filter(None, self.tables.broken_rules(self.trained, alarms)))
                    yield block, X, scores
                    advance(len(X))
        notices = [
            f"{count:,} row(s) are alarms because {reason}."
            for reason, count in broken.most_common(MOST_NOTICES)
        ]
        for notice in [*table.notes, *encoder.remarks(), *notices]:
            warnings.warn(notice, stacklevel=2)
