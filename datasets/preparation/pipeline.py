"""A list of steps, and what it has learned from the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.dataset import Step
from occbench.datasets.preparation.coding import Coding
from occbench.datasets.preparation.screening import Screening
from occbench.datasets.preparation.steps import Contrast, MinMax, Projection, Rows

Stage = Coding | MinMax | Contrast | Projection


@dataclass(frozen=True)
class Recipe:
    """The steps to take, and what they need to know about the columns."""

    steps: tuple[Step, ...] | None = None
    """None is the default: nothing for rows that come scaled, and standardising for a table."""
    is_table: bool = False
    """A table may have empty cells and category codes, which are dealt with whatever the steps."""
    categorical: tuple[int, ...] = ()
    image_shape: tuple[int, ...] | None = None

    @property
    def resolved_steps(self) -> tuple[Step, ...]:
        return ("standardise",) * self.is_table if self.steps is None else self.steps

    @property
    def prepared_shape(self) -> tuple[int, ...] | None:
        """What a prepared row unflattens to, if it is still an image."""
        keeps_pixels = all(isinstance(step, str) for step in self.resolved_steps)
        return self.image_shape if keeps_pixels else None


@dataclass(frozen=True)
class Preparation:
    stages: tuple[Stage, ...]
    screening: Screening | None = None
    """What the ``robust`` step found. It comes before the stages."""

    @classmethod
    def fit(
        cls, X: Rows, recipe: Recipe, *, in_time_order: bool = False, subjects: Rows | None = None
    ) -> tuple[Self, Rows]:
        """Return the preparation, and ``X`` as it prepares it."""
        screening = None
        if recipe.resolved_steps[:1] == ("robust",):
            screening = Screening.fit(X, recipe.categorical, subjects, in_time_order=in_time_order)
        return cls((), screening).refit(X, recipe)

    def refit(self, X: Rows, recipe: Recipe) -> tuple[Self, Rows]:
        """Learn the stages from some of the rows, under the screening of them all."""
        steps = list(recipe.resolved_steps)
        if self.screening:
            X = self.screening.transform(self.screening.without_glitches(X))
            steps[0] = "standardise"
        stages: list[Stage] = []
        if recipe.is_table or self.screening:  # Only the coding knows numbers from indicators.
            standardises = steps[:1] == ["standardise"]
            coding = Coding.fit(X, recipe.categorical, standardises=standardises)
            if self.screening and self.stages:  # A column that is flat in these rows gets 1.
                scale = np.where(coding.scale == 1, self._coding.scale, coding.scale)
                coding = replace(coding, scale=scale)
            stages.append(coding)
            X, steps = coding.transform(X), steps[standardises:]
        for step in steps:
            stages.append(_fitted(step, X, is_image=recipe.image_shape is not None))
            X = stages[-1].transform(X)
        return replace(self, stages=tuple(stages)), X

    def transform(self, X: Rows) -> Rows:
        if self.screening:
            X = self.screening.transform(X)
        for stage in self.stages:
            X = stage.transform(X)
        return X

    def breaks_a_rule(self, X: Rows) -> NDArray[np.bool_]:
        """Say which rows are alarms whatever a detector makes of them."""
        return self.screening.breaks_a_rule(X) if self.screening else np.zeros(len(X), dtype=bool)

    def reasons(self, X: Rows, names: Sequence[str]) -> list[str]:
        """Put `breaks_a_rule` in words, with "" for a row that breaks none."""
        return self.screening.reasons(X, names) if self.screening else [""] * len(X)

    def remarks(self, names: Sequence[str]) -> list[str]:
        return self.screening.remarks(names) if self.screening else []

    @property
    def sources(self) -> NDArray[np.intp] | None:
        """For each prepared column of a table, the column that it came from, unless steps mix."""
        if any(isinstance(stage, Contrast | Projection) for stage in self.stages):
            return None
        sources = self._coding.sources
        return self.screening.sources[sources] if self.screening else sources

    @property
    def _coding(self) -> Coding:
        assert isinstance(self.stages[0], Coding), "a table's first stage"
        return self.stages[0]


def _fitted(step: Step, X: Rows, *, is_image: bool) -> Stage:
    match step:
        case "standardise":
            return Coding.fit(X)
        case "min-max":
            return MinMax.fit(X, by_column=not is_image)
        case "contrast":
            return Contrast()
        case {"pca": int(kept) | float(kept)}:
            return Projection.fit(X, kept)
        case "robust":
            raise ValueError("robust judges the cells as they come, so it must be the first step")
    raise ValueError(f"there is no step {step!r}")
