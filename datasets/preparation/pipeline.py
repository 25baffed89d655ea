"""A list of steps, and what it has learned from the training rows."""

from dataclasses import dataclass
from typing import Self

from occbench.datasets.dataset import Step
from occbench.datasets.preparation.coding import Coding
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

    @classmethod
    def fit(cls, X: Rows, recipe: Recipe) -> tuple[Self, Rows]:
        """Return the preparation, and ``X`` as it prepares it."""
        steps = list(recipe.resolved_steps)
        stages: list[Stage] = []
        if recipe.is_table:  # Only the coding knows the numbers from the indicators.
            standardises = steps[:1] == ["standardise"]
            stages.append(Coding.fit(X, recipe.categorical, standardises=standardises))
            X, steps = stages[-1].transform(X), steps[standardises:]
        for step in steps:
            stages.append(_fitted(step, X, is_image=recipe.image_shape is not None))
            X = stages[-1].transform(X)
        return cls(tuple(stages)), X

    def transform(self, X: Rows) -> Rows:
        for stage in self.stages:
            X = stage.transform(X)
        return X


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
    raise ValueError(f"there is no step {step!r}")
