"""What `fit`, `score`, `scan` and `compare` need from a kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from occbench.common.arrays import Array
from occbench.datasets.dataset import Dataset, Excerpt, RowMetadata, Step
from occbench.datasets.tables.table import Block
from occbench.models.settings import Settings
from occbench.training.trained import Trained

Verdicts = dict[str, Array]
"""The columns that scoring adds, by their headings."""


@dataclass(frozen=True)
class Batch:
    block: Block
    """What the output repeats of the input: a table's cells, or images' names."""
    X: Any
    """The rows for the model: an array, or anything that gives one when indexed."""
    labels: Array | None = None
    """Each row's class if the settings name classes, with "" for a row not to be measured on."""
    metadata: RowMetadata = RowMetadata()


class Learned(Protocol):
    """What a model keeps of its training input, to read later inputs in the same way."""

    noun: ClassVar[str]

    @property
    def order(self) -> Sequence[str]:
        """The headings that a later input must have."""

    @property
    def names(self) -> list[str]:
        """Of the columns of a row."""

    @property
    def typical(self) -> Array:
        """One ordinary row."""


class Input(ABC):
    """Something that the user gave, opened but not yet read."""

    noun: ClassVar[str]
    unit: ClassVar[str]
    """What one row stands for."""
    group: ClassVar[str]
    """What is held out whole, with all of its rows or copies."""
    kept: ClassVar[str] = "training rows"
    """What a detector that memorises keeps of it."""
    default_detector: ClassVar[str]
    place: str = "{}"
    """How to say where a row is, from its entry in a block's ``lines``."""
    name: str
    n_rows: int = 0
    """If it is known before reading."""
    is_live: bool = False
    """Whether its rows are still arriving."""
    subjects: Sequence[str] = ()
    """The names behind the groups of the batches so far."""

    @abstractmethod
    def __init__(self, source: Any, expected: Collection[str] = ()) -> None:
        """``expected`` names a model's columns, by which a stream's headings are known at once."""

    @staticmethod
    @abstractmethod
    def accepts(source: Any) -> bool: ...

    @staticmethod
    def default_steps() -> list[Step] | None:
        """The preprocessing for `compare`, unless it is the data set's own."""
        return None

    @abstractmethod
    def as_compared(self, recorded: Settings, given: Mapping[str, Any], folder: Path) -> Settings:
        """Adapt a comparison's settings to this input, and drop any that ``given`` contradicts."""

    def has_columns(self, names: Sequence[str]) -> bool:
        return False

    @abstractmethod
    def check(self, settings: Settings, out: Path | None = None, explain: bool = False) -> None:
        """Refuse what does not apply to this kind of input, before any long work."""

    def completed(self, settings: Settings) -> Settings:
        """Add the settings for training that follow from the input itself."""
        return settings

    @abstractmethod
    def read(self, settings: Settings, test: Any = None, *, to_scan: bool = False) -> Dataset:
        """Return every row's class and metadata. Work that is costly for each row can wait."""

    @abstractmethod
    def encoded(self, dataset: Dataset, settings: Settings) -> tuple[Dataset, Learned]:
        """Return the chosen rows of what was read as a model will see them, and their schema."""

    @abstractmethod
    def whole(self, dataset: Dataset) -> tuple[Batch, Array]:
        """Return one batch of the whole input, and the places in it of the data set's rows."""

    def release(self) -> None:  # noqa: B027
        """Free what reading kept for `whole`."""

    @abstractmethod
    def batches(self, schema: Any, settings: Settings, size: int) -> Iterator[Batch]:
        """Read by an earlier input's schema, with at most ``size`` rows to a batch."""

    def reasons(self, schema: Learned, trained: Trained, rows: Excerpt) -> list[str]:
        """A few words on why each of these rows is an alarm."""
        return [""] * len(rows)

    @abstractmethod
    def explained(
        self, schema: Learned, trained: Trained, rows: Excerpt, is_alarm: Array, threshold: float
    ) -> Verdicts:
        """The columns that ``--explain`` adds."""

    @abstractmethod
    def notes(self) -> list[str]:
        """What was odd about the batches so far."""

    @abstractmethod
    def write(
        self, scored: Iterator[tuple[Block, Verdicts]], out: Path | None, threshold: float
    ) -> None:
        """Write the input again with the verdicts added, to ``out`` or to standard output."""

    @abstractmethod
    def frame(self, verdicts: Verdicts) -> pd.DataFrame:
        """Return the verdicts with whatever says which row is which."""


def joined(parts: Sequence[Verdicts]) -> Verdicts:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
