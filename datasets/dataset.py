"""Labelled rows, and the one-class problems that are cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from occbench.common.lists import as_list
from occbench.datasets.images.decoding import ImageFiles
from occbench.datasets.schema import Dependence as Dependence
from occbench.datasets.schema import Schema
from occbench.datasets.spelling import canonical, some

Mask = NDArray[np.bool_]
Label = str | int | float | bool
Classes = Sequence[Label] | Literal["rest"]
SplitKind = Literal["random", "official", "ordered", "grouped"]
Step = str | dict[str, Any]
"""One step of preparation, as a suite names it: "min-max", or {"pca": 0.95}."""
DType = str | dict[str, Any] | int
"""A pandas dtype's name, a ``CategoricalDtype``'s arguments, or the least width of numeric text."""
Headings = dict[str, tuple[DType, tuple[Label, ...]]]
"""A table's columns in order, each with its pandas dtype and any categories, as it spells them."""
NO_ID = -1
"""The group of a row that is scored without the ID that its model had."""


@dataclass(frozen=True)
class RowMetadata:
    """Where each row comes from, as far as the data says. A splitter reads nothing else."""

    time: NDArray[np.float64] | None = None
    """Larger is later. Without it, the rows' own order stands for time."""
    group: NDArray[np.int64] | None = None
    """Equal for the rows of one subject."""
    is_test: Mask | None = None
    """Whether the row is in the official test part, or in a separate test file."""
    position: NDArray[np.int64] | None = None
    """In a log, what orders a series' rows, even where its clock stands still or is put back."""

    def __getitem__(self, chosen: NDArray[Any] | slice) -> "RowMetadata":
        return RowMetadata(
            *(None if each is None else each[chosen] for each in vars(self).values())
        )

    def joined(self, *later: "RowMetadata") -> "RowMetadata":
        fields = zip(*(vars(each).values() for each in (self, *later)), strict=True)
        return RowMetadata(
            *(None if parts[0] is None else np.concatenate(parts) for parts in fields)
        )

    @property
    def moments(self) -> NDArray[Any] | None:
        """What puts rows in order: their time or, if series lie end to end, their position."""
        return self.time if self.group is None or self.position is None else self.position


@dataclass(frozen=True)
class Excerpt:
    """Rows to score, among the others that may be their history."""

    X: Any
    """An array, or anything that gives one when indexed."""
    metadata: RowMetadata = RowMetadata()
    chosen: NDArray[np.intp] | None = None
    """Their places in ``X``. None is all of them."""
    observed: Any = None
    """What the step ``history`` made of all of ``X``, once it has seen them."""

    def __len__(self) -> int:
        return len(self.X if self.chosen is None else self.chosen)

    def __getitem__(self, which: Any) -> "Excerpt":
        places = np.arange(len(self.X)) if self.chosen is None else self.chosen
        return replace(self, chosen=places[which])

    def among(self, values: Any) -> Any:
        """The chosen rows' part of something that has an entry for each row of ``X``."""
        return values if self.chosen is None else values[self.chosen]

    def alone(self) -> "Excerpt":
        """The chosen rows, without the others."""
        if self.chosen is None:
            return self
        return Excerpt(self.X[self.chosen], self.metadata[self.chosen])


@dataclass(frozen=True)
class Scenario:
    """The ``normal`` rows, some of which a detector trains on, and the ``anomalous`` ones.

    Both are arrays, and a run gives them to its detectors as they are.
    """

    normal: NDArray[Any]
    anomalous: NDArray[Any]
    categorical: tuple[int, ...] = ()
    needs_preparing: bool = False
    image_shape: tuple[int, ...] | None = None
    normal_metadata: RowMetadata = RowMetadata()
    anomalous_metadata: RowMetadata = RowMetadata()


@dataclass(frozen=True)
class Dataset:
    """A matrix of rows with a class label for each."""

    X: NDArray[Any]
    labels: NDArray[Any]
    categorical: tuple[int, ...] = ()
    """The columns of ``X`` that hold category codes, not quantities."""
    needs_preparing: bool = False
    """Whether each trial must impute, encode and scale the columns, from its training rows."""
    divisor: float = 1
    """What a scenario's rows are divided by, so that images can stay as bytes until then."""
    image_shape: tuple[int, ...] | None = None
    """For images, what a row unflattens to: (height, width), or (channels, height, width)."""
    reading: str = ""
    """For a user's file, how each column was read and which were left out, as text to print."""
    metadata: RowMetadata = RowMetadata()
    dependence: Dependence = "random"
    """Decides how rows are held out, unless a suite or an option says otherwise."""
    split: SplitKind = "random"
    """The split that is used unless another is asked for: ``dependence``, or "official"."""
    prepare: tuple[Step, ...] | None = None
    """The steps that are used unless others are asked for. None is the default for its kind."""
    column_names: tuple[str, ...] = ()
    """For a user's table or a log, the heading of each column of ``X``."""
    headings: Headings | None = None
    """What turns ``X`` back into a user's table, unless that was a plain array of numbers."""
    schema: Schema = field(default_factory=Schema)
    """For a user's table, what was made of each column."""
    photos: ImageFiles | None = None
    """The file behind each row, if ``X`` holds small copies of photographs."""

    def scenario(self, normal: Any, anomalous: Any = "rest") -> Scenario:
        """Choose the classes on each side; one side may be "rest"."""
        is_normal, is_anomalous = self.sides(as_classes(normal), as_classes(anomalous))
        return Scenario(
            self._rows(is_normal),
            self._rows(is_anomalous),
            self.categorical,
            self.needs_preparing,
            self.image_shape,
            self.metadata[is_normal],
            self.metadata[is_anomalous],
        )

    def sides(self, normal: Classes, anomalous: Classes) -> tuple[NDArray[Any], NDArray[Any]]:
        """As `sides`, where every class must exist and neither side may be empty."""
        if normal == anomalous == "rest":
            raise ValueError("only one of normal and anomalous can be 'rest'")
        self.members(normal), self.members(anomalous)
        is_normal, is_anomalous = sides(self.labels, normal, anomalous)
        if not (is_normal.any() and is_anomalous.any()):
            raise ValueError(f"there are no {'anomalous' if is_normal.any() else 'normal'} rows")
        return is_normal, is_anomalous

    def sample(self, sides: Sequence[NDArray[Any]], count: int) -> "Dataset":
        """Keep at most ``count`` rows of each side, and the same ones every time."""
        drawn = (np.random.default_rng(0).permutation(np.flatnonzero(side)) for side in sides)
        return self.select(np.sort(np.concatenate([rows[:count] for rows in drawn])))

    def select(self, rows: NDArray[np.intp]) -> "Dataset":
        return replace(
            self,
            X=self.X[rows],
            labels=self.labels[rows],
            metadata=self.metadata[rows],
            photos=self.photos and self.photos.select(rows),
        )

    def _rows(self, chosen: Mask) -> NDArray[Any]:
        rows = self.X[chosen]
        return rows if self.divisor == 1 else np.divide(rows, self.divisor, dtype=np.float32)

    def members(self, classes: Classes) -> Mask:
        """Say which rows belong to any of the classes."""
        return members(self.labels, classes)


def as_classes(given: Any) -> Classes:
    return "rest" if isinstance(given, str) and given == "rest" else as_list(given)


def sides(labels: NDArray[Any], normal: Classes, anomalous: Classes) -> tuple[Mask, Mask]:
    """Say which rows are normal and which anomalous. One with no label is neither."""
    is_normal, is_anomalous = (members(labels, c, must_exist=False) for c in (normal, anomalous))
    if (both := is_normal & is_anomalous).any():
        raise ValueError(f"the class {labels[both][0]} is both normal and anomalous")
    is_other = ~is_normal & ~is_anomalous & (labels != "")
    return (
        is_other if normal == "rest" else is_normal,
        is_other if anomalous == "rest" else is_anomalous,
    )


def members(labels: NDArray[Any], classes: Classes, must_exist: bool = True) -> Mask:
    """Match classes by spelling, so that 1.1 and 1.10 differ, and failing that by value."""
    present = np.unique(labels).tolist()
    chosen = []
    for label in () if classes == "rest" else classes:
        found = [each for each in present if canonical(each) == canonical(label)]
        found = found or [each for each in present if _value(each) == _value(label)]
        if must_exist and not found:
            raise ValueError(
                f"there is no class {str(label)!r}; the classes are {some(present, 30)}"
            )
        chosen += found
    return np.isin(labels, chosen)


def _value(label: Label) -> float:
    try:
        return float(canonical(label))
    except ValueError:
        return np.nan
