"""The preprocessing pipeline: a `Recipe` of steps, and the `Preprocessor` fitted from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from occbench.common.arrays import Array
from occbench.common.wording import first_few
from occbench.datasets.dataset import Dataset, Headings, RowMetadata, Step
from occbench.datasets.preprocessing.counters import Counters
from occbench.datasets.preprocessing.encoder import FeatureEncoder
from occbench.datasets.preprocessing.history import History
from occbench.datasets.preprocessing.observation import Observation
from occbench.datasets.preprocessing.reference import Track
from occbench.datasets.preprocessing.series import LONGEST_GAP, Series
from occbench.datasets.preprocessing.steps import (
    BASELINE,
    HISTORY,
    WINDOW,
    Baselines,
    Contrast,
    MinMax,
    Projection,
    Window,
)
from occbench.datasets.preprocessing.validation import Bounds, Constraints, Validator

Stage = FeatureEncoder | History | Window | MinMax | Contrast | Projection


@dataclass(frozen=True)
class Recipe:
    """The steps to take, and what they need to know about the columns."""

    steps: tuple[Step, ...] | None = None
    """None is the default: nothing for rows that come scaled, and standardising for a table."""
    is_table: bool = False
    """A table may have empty cells and category codes, which are encoded whatever the steps."""
    categorical: tuple[int, ...] = ()
    image_shape: tuple[int, ...] | None = None
    headings: Headings | None = None
    """If the detector is to get a table's own names and values, what they are."""
    counters: tuple[int, ...] | None = None
    """The columns that a schema has as counters. With None, any that move one way are."""
    bounds: tuple[Bounds, ...] = ()
    has_dates: bool = True
    """Whether the rows' times are seconds, and not a clock of their own."""
    leads: tuple[float, ...] = ()
    """For each series, how far its own wall clock is ahead of the rows' times."""
    is_clean: bool = True
    """Whether the rows are said to be normal. If not, a far-off stretch is no operating mode."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        schema = dataset.schema
        fields = dict(enumerate(schema.sources))
        bounds = ((at, field.minimum, field.maximum) for at, field in fields.items())
        return cls(
            dataset.prepare,
            dataset.needs_preparing,
            dataset.categorical,
            dataset.image_shape,
            counters=tuple(at for at in fields if fields[at].type == "counter")
            if dataset.schema.log
            else None,
            bounds=tuple(each for each in bounds if each[1:] != (None, None)),
            has_dates=not fields or any(f.type != "number" for f in schema.with_role("time")),
            leads=tuple(offset - schema.zones[-1][0] for offset, _ in schema.zones[:-1]),
        )

    @property
    def resolved_steps(self) -> tuple[Step, ...]:
        return ("standardise",) * self.is_table if self.steps is None else self.steps

    @property
    def prepared_shape(self) -> tuple[int, ...] | None:
        """What a prepared row unflattens to, if it is still an image."""
        keeps_pixels = all(isinstance(s, str) and s != HISTORY for s in self.resolved_steps)
        return self.image_shape if keeps_pixels else None

    @property
    def backward_step(self) -> str | None:
        """The name of a step that needs each row's past, if there is one."""
        names = (
            each if isinstance(each, str) else next(iter(each)) for each in self.resolved_steps
        )
        return next((name for name in names if name in (HISTORY, WINDOW)), None)

    def as_given(self, headings: Headings | None) -> "Recipe":
        """No preprocessing at all, not even of blanks and categories."""
        return Recipe((), image_shape=self.image_shape, headings=headings, bounds=self.bounds)

    def without(self, step: Step) -> Self:
        return replace(self, steps=tuple(each for each in self.resolved_steps if each != step))

    def is_numeric(self, X: Array) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(X.shape[1]), self.categorical)


@dataclass(frozen=True)
class Observed:
    """A log's rows after the step ``history``, which sees each of them only once."""

    prepared: Array
    readings: Array
    observation: Observation


@dataclass(frozen=True)
class Preprocessor:
    """Rows pass through ``counters``, ``validator``, ``adjustments``, and then the ``stages``."""

    stages: tuple[Stage, ...]
    validator: Validator | None = None
    """What the ``robust`` step found."""
    counters: Counters | None = None
    adjustments: tuple[Baselines, ...] = ()
    subjects: Array | None = None
    """The codes of those that have baselines of their own."""
    constraints: Constraints | None = None

    @classmethod
    def fit(
        cls, X: Array, recipe: Recipe, metadata: RowMetadata = RowMetadata()
    ) -> tuple[Self, Array]:
        """Return the fitted preprocessor, and ``X`` transformed; by ``history``, as if held out."""
        steps, fitted = recipe.resolved_steps, cls(())
        if recipe.bounds:
            fitted = replace(fitted, constraints=Constraints.of(recipe.bounds))
        if BASELINE in steps and metadata.group is not None:
            fitted = replace(fitted, subjects=np.unique(metadata.group))
        if HISTORY in steps:
            declared = recipe.counters
            chosen = (
                recipe.is_numeric(X) if declared is None else np.isin(range(X.shape[1]), declared)
            )
            counters = Counters.fit(X, chosen, fitted._series(X, metadata), declared is not None)
            fitted = replace(fitted, counters=counters)
        if steps[:1] == ("robust",):
            fitted = replace(fitted, validator=fitted._validator(X, recipe, metadata))
        return fitted.refit(X, recipe, metadata)

    def refit(
        self, X: Array, recipe: Recipe, metadata: RowMetadata = RowMetadata()
    ) -> tuple[Self, Array]:
        """Fit to one fold's rows, but keep the counters and the validator that all rows gave."""
        has_history, series = HISTORY in recipe.resolved_steps, self._series(X, metadata)
        steps = [step for step in recipe.resolved_steps if step not in (BASELINE, HISTORY)]
        X = self.readings(X, metadata)
        if validator := self.validator:
            X = validator.without_outliers(X)
            validator = validator.for_history() if has_history else validator
            X, steps[0] = validator.transform(X), "standardise"

        adjustments = []
        if self.subjects is not None and not has_history:  # That has a reference for each.
            adjustments.append(Baselines.fit(X, recipe.is_numeric(X), series))
            X = adjustments[-1].transform(X, series)

        stages: list[Stage] = []
        if recipe.is_table or self.validator or has_history:
            standardises = steps[:1] == ["standardise"]  # It scales numbers, not indicators.
            encoder = FeatureEncoder.fit(
                X, recipe.categorical, standardises=standardises or has_history
            )
            if self.validator and self.stages:  # A column constant in this fold keeps its scale.
                scale = np.where(encoder.scale == 1, self._encoder.scale, encoder.scale)
                encoder = replace(encoder, scale=scale)
            stages.append(encoder)
            X, steps = encoder.transform(X, keeps_blanks=has_history), steps[standardises:]
        if has_history:
            history, X = History.fit(X, series, recipe.has_dates, recipe.leads, recipe.is_clean)
            stages.append(history)
        for step in steps:
            stage = _fitted(step, X, is_image=recipe.image_shape is not None)
            stages.append(stage)
            X = self._through([stage], X, series)
        parts: Any = {"stages": tuple(stages), "adjustments": tuple(adjustments)}
        return replace(self, validator=validator, **parts), X

    def readings(self, X: Array, metadata: RowMetadata) -> Array:
        """The rows as the validator sees them, with each counter as its rate."""
        return self.counters.as_rates(X, self._series(X, metadata)) if self.counters else X

    def transform(self, X: Array, metadata: RowMetadata = RowMetadata()) -> Array:
        if self.history:
            return self.observe(X, metadata).prepared
        series = self._series(X, metadata)
        return self._through(
            self.stages, self._adjusted(self.readings(X, metadata), series), series
        )

    def observe(
        self,
        X: Array,
        metadata: RowMetadata,
        n_earlier: int = 0,
        tracks: Mapping[int, Track] | None = None,
        frozen: bool = False,
    ) -> Observed:
        """The first ``n_earlier`` rows are in the tracks already, and only give counters' rates."""
        assert self.history
        readings = self.readings(X, metadata)[n_earlier:]
        series = self._series(readings, metadata[np.arange(n_earlier, len(X))])
        X, is_rounded = self._encoded(readings, series)
        found = self.history.observe(X, series, is_rounded, tracks or {}, frozen)
        rows = found.residuals.reshape(len(X), len(self.history.sources))
        return Observed(self._through(self.stages[2:], rows, series), readings, found)

    def in_own_units(self, values: Array) -> Array:
        """Take values of the encoder's columns back to the input's. A category's are NaN."""
        encoder = self._encoder
        found = np.full((*values.shape[:-1], encoder.sources.max() + 1), np.nan, np.float32)
        found[..., encoder.numeric] = (
            encoder.mean + encoder.scale * values[..., : len(encoder.mean)]
        )
        return found

    def remarks(self, names: Sequence[str]) -> list[str]:
        lines = self.validator.remarks(names) if self.validator else []
        if self.counters:
            named = first_few([names[at] for at in self.counters.columns])
            lines.append(f"Judged by their rate, as counters: {named}.")
        if self.history and len(sensors := self.history.bimodal):
            named = first_few([names[at] for at in np.unique(self.encoded_sources[sensors])])
            lines.append(
                f"A second operating mode, such as a shutdown, shows in: {named}. It counts as "
                "normal, so cut it out if it was a fault."
            )
        return lines

    @property
    def history(self) -> History | None:
        return next((stage for stage in self.stages if isinstance(stage, History)), None)

    @property
    def windows(self) -> list[Window]:
        return [stage for stage in self.stages if isinstance(stage, Window)]

    @property
    def depth(self) -> int:
        """How many earlier rows of its series a row needs beside it."""
        return LONGEST_GAP if self.history else sum(each.length for each in self.windows)

    @property
    def looks_back(self) -> bool:
        return self.depth > 0

    @property
    def roughness_width(self) -> int:
        """How many of the last columns of the output are the sensors' roughness."""
        return self.history.n_sensors if self.history else 0

    @property
    def window_shape(self) -> tuple[int, int] | None:
        """What a prepared row unflattens to, if it is still a window of rows."""
        last = [stage for stage in self.stages if isinstance(stage, Window | Projection)][-1:]
        return last[0].shape if last and isinstance(last[0], Window) else None

    @property
    def sources(self) -> NDArray[np.intp] | None:
        """The input column behind each output column of a table, or None if a step mixes them."""
        if not self.stages or any(
            isinstance(stage, Contrast | Projection) for stage in self.stages
        ):
            return None
        sources = self.encoded_sources[self._history_sources]
        for window in self.windows:
            sources = np.tile(sources, window.length)
        return sources

    @property
    def encoded_sources(self) -> NDArray[np.intp]:
        sources = self._encoder.sources
        return self.validator.sources[sources] if self.validator else sources

    @property
    def _history_sources(self) -> Any:
        return self.history.sources if self.history else slice(None)

    @property
    def _encoder(self) -> FeatureEncoder:
        assert isinstance(self.stages[0], FeatureEncoder), "a table's first stage"
        return self.stages[0]

    def _series(self, X: Array, metadata: RowMetadata) -> Series:
        return Series(metadata, len(X), self.subjects)

    def _adjusted(self, X: Array, series: Series) -> Array:
        X = self.validator.transform(X) if self.validator else X
        for adjustment in self.adjustments:
            X = adjustment.transform(X, series)
        return X

    def _encoded(self, X: Array, series: Series) -> tuple[Array, Array]:
        """The rows with their blanks, as a history takes them; and which cells have lost digits."""
        is_rounded = np.zeros((len(X), self._encoder.sources.max() + 1), bool)
        if self.validator and self.validator.rounding:
            is_rounded[:, : X.shape[1]] = self.validator.rounding.are_coarse(X)
        rows = self._encoder.transform(self._adjusted(X, series), keeps_blanks=True)
        return rows, is_rounded[:, self._encoder.sources]

    @staticmethod
    def _through(stages: Sequence[Any], X: Array, series: Series) -> Array:
        for stage in stages:
            X = stage.transform(X, series) if isinstance(stage, Window) else stage.transform(X)
        return X

    def _validator(self, X: Array, recipe: Recipe, metadata: RowMetadata) -> Validator:
        import pandas as pd

        X = self.readings(X, metadata)
        if self.subjects is None:  # A new subject may lack a measurement in all of its rows.
            return Validator.fit(X, recipe.categorical, metadata.group)
        medians = pd.DataFrame(X).groupby(metadata.group).median().to_numpy()
        return Validator.fit(X, recipe.categorical, None).for_subjects(medians)


def _fitted(
    step: Step, X: Array, *, is_image: bool
) -> FeatureEncoder | Window | MinMax | Contrast | Projection:
    match step:
        case "standardise":
            return FeatureEncoder.fit(X)
        case "min-max":
            return MinMax.fit(X, by_column=not is_image)
        case "contrast":
            return Contrast()
        case {"pca": int(kept) | float(kept)}:
            return Projection.fit(X, kept)
        case {"window": int(length)}:
            return Window(length, X.shape[1])
        case "robust":
            raise ValueError("robust validates the raw values, so it must be the first step")
    raise ValueError(f"there is no step {step!r}")
