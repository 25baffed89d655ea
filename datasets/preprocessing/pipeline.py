"""The preprocessing pipeline: a `Recipe` of steps, and the `Preprocessor` fitted from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.dataset import Step
from occbench.datasets.preprocessing.encoder import FeatureEncoder
from occbench.datasets.preprocessing.steps import Array, Contrast, MinMax, Projection
from occbench.datasets.preprocessing.validation import Validator

Stage = FeatureEncoder | MinMax | Contrast | Projection


@dataclass(frozen=True)
class Recipe:
    """The steps to take, and what they need to know about the columns."""

    steps: tuple[Step, ...] | None = None
    """None is the default: nothing for rows that come scaled, and standardising for a table."""
    is_table: bool = False
    """A table may have empty cells and category codes, which are encoded whatever the steps."""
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
class Preprocessor:
    stages: tuple[Stage, ...]
    validator: Validator | None = None
    """What the ``robust`` step found. It comes before the stages."""

    @classmethod
    def fit(
        cls, X: Array, recipe: Recipe, *, in_time_order: bool = False, subjects: Array | None = None
    ) -> tuple[Self, Array]:
        """Return the fitted preprocessor, and ``X`` transformed by it."""
        validator = None
        if recipe.resolved_steps[:1] == ("robust",):
            validator = Validator.fit(X, recipe.categorical, subjects, in_time_order=in_time_order)
        return cls((), validator).refit(X, recipe)

    def refit(self, X: Array, recipe: Recipe) -> tuple[Self, Array]:
        """Fit the stages to one fold's rows, and keep the validator that was fitted to all."""
        steps = list(recipe.resolved_steps)
        if self.validator:
            X = self.validator.transform(self.validator.without_outliers(X))
            steps[0] = "standardise"
        stages: list[Stage] = []
        if recipe.is_table or self.validator:  # The encoder scales numbers, not indicators.
            standardises = steps[:1] == ["standardise"]
            encoder = FeatureEncoder.fit(X, recipe.categorical, standardises=standardises)
            if self.validator and self.stages:  # A column constant in this fold keeps its scale.
                scale = np.where(encoder.scale == 1, self._encoder.scale, encoder.scale)
                encoder = replace(encoder, scale=scale)
            stages.append(encoder)
            X, steps = encoder.transform(X), steps[standardises:]
        for step in steps:
            stages.append(_fitted(step, X, is_image=recipe.image_shape is not None))
            X = stages[-1].transform(X)
        return replace(self, stages=tuple(stages)), X

    def transform(self, X: Array) -> Array:
        if self.validator:
            X = self.validator.transform(X)
        for stage in self.stages:
            X = stage.transform(X)
        return X

    def breaks_a_rule(self, X: Array) -> NDArray[np.bool_]:
        """Say which rows are alarms whatever a detector makes of them."""
        return self.validator.breaks_a_rule(X) if self.validator else np.zeros(len(X), dtype=bool)

    def reasons(self, X: Array, names: Sequence[str]) -> list[str]:
        """Put `breaks_a_rule` in words, with "" for a row that breaks none."""
        return self.validator.reasons(X, names) if self.validator else [""] * len(X)

    def remarks(self, names: Sequence[str]) -> list[str]:
        return self.validator.remarks(names) if self.validator else []

    @property
    def sources(self) -> NDArray[np.intp] | None:
        """The input column behind each output column of a table, or None if a step mixes them."""
        if any(isinstance(stage, Contrast | Projection) for stage in self.stages):
            return None
        sources = self._encoder.sources
        return self.validator.sources[sources] if self.validator else sources

    @property
    def _encoder(self) -> FeatureEncoder:
        assert isinstance(self.stages[0], FeatureEncoder), "a table's first stage"
        return self.stages[0]


def _fitted(step: Step, X: Array, *, is_image: bool) -> Stage:
    match step:
        case "standardise":
            return FeatureEncoder.fit(X)
        case "min-max":
            return MinMax.fit(X, by_column=not is_image)
        case "contrast":
            return Contrast()
        case {"pca": int(kept) | float(kept)}:
            return Projection.fit(X, kept)
        case "robust":
            raise ValueError("robust validates the raw values, so it must be the first step")
    raise ValueError(f"there is no step {step!r}")
