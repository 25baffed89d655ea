"""Which rows a trial learns from and is tested on, planned from facts about the scenario."""

import math
from dataclasses import dataclass, replace
from typing import Any, Final, Literal

import numpy as np
import pandas as pd

from occbench.common.arrays import Array
from occbench.datasets.dataset import Dependence, Headings, RowMetadata, SplitKind, Step
from occbench.datasets.preprocessing import Recipe
from occbench.detectors.thresholds import with_held_out
from occbench.splitting import jackknife_blocks
from occbench.splitting.block_splitter import BlockSplitter
from occbench.splitting.jackknife_blocks import Blocks

MAX_VALIDATION_ROWS = 5000
NATURAL: Final = "natural"
Level = float | Literal["natural"]
"""Of contamination: the anomalies' share of the training rows, or whatever the split gives."""
# Independent streams of random numbers.
_VALIDATION, _REPEAT, _DETECTOR, _SAMPLE, _CALIBRATION, _SHUFFLE, _BLOCKS = range(7)


@dataclass(frozen=True)
class ClassFacts:
    """The normal rows, or the anomalous ones. An id is an array's SHA-256, and its file's name."""

    rows_id: str
    count: int
    time_id: str | None = None
    group_id: str | None = None
    is_test_id: str | None = None
    position_id: str | None = None
    pixels_id: str | None = None
    """For embedded images, the id of their pixels. It seeds the splits, which networks share."""

    @property
    def metadata_ids(self) -> tuple[str | None, ...]:
        return self.time_id, self.group_id, self.is_test_id, self.position_id


@dataclass(frozen=True)
class ScenarioFacts:
    normal: ClassFacts
    anomalous: ClassFacts
    n_columns: int
    recipe: Recipe
    split: SplitKind = "random"
    dependence: Dependence = "random"
    n_official_test: tuple[int, int] = (0, 0)
    """The normal and the anomalous rows in the official test part."""
    column_names: tuple[str, ...] = ()
    headings: Headings | None = None
    unlabelled: tuple[str, ...] = ()
    """All of a user's columns but the label, including those that are no features."""
    schema: dict[str, Any] | None = None
    drifting: tuple[str, ...] = ()
    """For a user's table in time order, the columns that drift among the normal rows."""
    subjects: tuple[int, int] | None = None
    """For rows that are held out by subject, how many are normal and how many anomalous."""
    copies: tuple[float, float] = (1, 1)
    """Without subjects, the mean number of copies of a normal row, and of an anomaly."""
    embedding: Step | None = None
    """The step that turned images into these rows, with its network's exact revision."""
    patch_shape: tuple[int, ...] | None = None

    def __hash__(self) -> int:
        return hash((self.normal, self.anomalous))

    @property
    def array_names(self) -> list[str]:
        classes = self.normal, self.anomalous
        return [name for each in classes for name in (each.rows_id, *each.metadata_ids) if name]


def is_fixed(split: SplitKind) -> bool:
    """Whether every repeat has the same rows, so that only the detector's seed differs."""
    return split in ("official", "ordered")


@dataclass(frozen=True)
class SplitIndices:
    """Indices into one class's rows."""

    train: Array
    """These include any that will be held out to set the threshold."""
    test: Array
    validation: Array


@dataclass(frozen=True)
class Split:
    """One draw. It depends on the rows themselves, never on the detector or the scenario's name."""

    seed: int
    repeat: int
    train_fraction: float
    validation: float = 0.0
    """The share of each class that is set aside for the hyperparameter search, in every repeat."""
    kind: SplitKind = "random"
    dependence: Dependence = "random"
    """How the training rows are held out from each other."""
    contamination: Level = 0.0
    most_contamination: float = 0.0
    """The highest level in the suite. It decides the rows, so that every level has the same."""
    holds_out: bool = False
    """Whether the fit keeps rows back, so that it can serve a false-alarm rate."""
    max_train_rows: int | None = None
    screening_rows: int | None = None
    """A limit on each class's rows in each part, for a cheap first look at many candidates."""

    def rows(
        self, facts: ScenarioFacts, metadata: tuple[RowMetadata, RowMetadata]
    ) -> tuple[SplitIndices, SplitIndices]:
        """Return the roles of the normal rows, and of the anomalous ones."""
        normal = self._normal_rows(facts.normal, metadata[0])
        anomalous = self._anomalous_rows(facts.anomalous, metadata[1], normal, metadata[0])
        mixed_in, test = anomalous.train[:0], anomalous.test
        n_train = min(len(normal.train), self._most_drawn or math.inf)
        if self.contamination == NATURAL:
            spare, test = self._natural_contamination(facts.anomalous, metadata, normal, anomalous)
            # A limit on the normal rows thins the anomalies alike.
            mixed_in = spare[: round(len(spare) * n_train / max(1, len(normal.train)))]
        elif self.most_contamination:
            spare, test = self._set_contamination(
                facts.anomalous, metadata[1], anomalous, len(normal.train)
            )
            # With too few anomalies for the share, train on fewer normal rows.
            n_train = min(n_train, round(len(spare) / _odds(self.most_contamination)))
            mixed_in = spare[: _n_mixed_in(n_train, self.contamination)]
        anomalous = SplitIndices(mixed_in, test, anomalous.validation)
        normal = replace(normal, train=normal.train[: int(n_train)])
        normal = self._limited_and_sorted(facts.normal, metadata[0], normal)
        anomalous = self._limited_and_sorted(facts.anomalous, metadata[1], anomalous)
        self._check(facts, normal, anomalous)
        return normal, anomalous

    @property
    def is_contaminated(self) -> bool:
        """Whether the anomalies have a part in which rows train."""
        return bool(self.contamination or self.most_contamination)

    def uncontaminated(self) -> "Split":
        return replace(self, contamination=0.0, most_contamination=0.0)

    def test_sizes(self, facts: ScenarioFacts) -> tuple[float, float]:
        """About how many normal and anomalous rows a test at full size has."""
        if self.kind == "official":
            return facts.n_official_test
        normal, anomalous = (self._n_pooled(each.count) for each in (facts.normal, facts.anomalous))
        anomalous -= self._n_training(anomalous) if self.contamination == NATURAL else 0
        return normal - self._n_training(normal), anomalous

    def detector_seed(self, facts: ScenarioFacts) -> int:
        return int(self._rng(facts.normal, _DETECTOR, self.repeat).integers(2**31))

    def calibration_rng(self, facts: ScenarioFacts) -> np.random.Generator | None:
        """None leaves the draw to the detector's seed. A fixed split fixes these rows too."""
        return self._rng(facts.normal, _CALIBRATION) if is_fixed(self.kind) else None

    def shuffled(self, facts: ScenarioFacts, count: int) -> Array:
        """An order for rows of both classes, which no detector can work out from its own seed."""
        return self._rng(facts.anomalous, _SHUFFLE, self._draw, count).permutation(count)

    def test_blocks(
        self,
        facts: ScenarioFacts,
        metadata: tuple[RowMetadata, RowMetadata],
        roles: tuple[SplitIndices, SplitIndices],
        first_copies: tuple[Array, Array],
    ) -> tuple[Blocks, Blocks]:
        """Return the blocks of the normal test rows, and of the anomalous ones."""

        def drawn(side: int, known: ClassFacts) -> Blocks:
            rows, units = roles[side], metadata[side].group
            eligible = np.delete(np.arange(known.count), rows.validation)
            if self.dependence != "grouped" or units is None:
                # Duplicates count as one row, except normal ones under a random split: that
                # separates them, so the repeats already show their variance.
                is_shared = side == 1 or is_fixed(self.kind)
                units = first_copies[side] if is_shared else np.arange(known.count)
            eligible = rows.test if is_fixed(self.kind) else eligible
            return jackknife_blocks.drawn(rows.test, eligible, units, self._rng(known, _BLOCKS))

        if self.dependence != "ordered":
            return drawn(0, facts.normal), drawn(1, facts.anomalous)
        normal, anomalous = (each.test for each in roles)
        times, anomalous_times = (each.moments for each in metadata)
        assert times is not None and anomalous_times is not None
        around = times[normal] if self.kind == "official" else times
        incidents = jackknife_blocks.incidents(anomalous_times[anomalous], around)
        return jackknife_blocks.in_time(times[normal]), jackknife_blocks.in_time(incidents)

    def _normal_rows(self, facts: ClassFacts, metadata: RowMetadata) -> SplitIndices:
        if self.kind == "official":
            return self._official_rows(facts, metadata)
        rows = np.arange(facts.count)
        pool, validation = self._set_aside(facts, metadata, rows, self.kind)
        lined_up = rows if self.kind == "ordered" else pool
        splitter = self._splitter(facts, metadata, lined_up, self.kind)
        train, test = splitter.split_at(self._n_training(len(pool)))
        if self.kind == "ordered":  # Training, then validation, then the test.
            aside, test = test.split_at(len(validation))
            validation = aside.rows
        return SplitIndices(self._by_priority(facts, metadata, train.rows), test.rows, validation)

    def _anomalous_rows(
        self,
        facts: ClassFacts,
        metadata: RowMetadata,
        normal: SplitIndices,
        normal_metadata: RowMetadata,
    ) -> SplitIndices:
        """Here ``train`` is the anomalies that lie on the training side, and are never tested."""
        if self.kind == "official":
            return self._official_rows(facts, metadata)
        free = np.arange(facts.count)
        train = test = validation = free[:0]
        if self.kind == "grouped":  # A subject with rows of both classes stays in one part.
            assert metadata.group is not None and normal_metadata.group is not None
            train, test, validation = (
                free[np.isin(metadata.group, normal_metadata.group[part])]
                for part in (normal.train, normal.test, normal.validation)
            )
            free = free[~np.isin(metadata.group, normal_metadata.group)]
        pool, aside = self._set_aside(facts, metadata, free, self.kind)
        test = self._rng(facts, _REPEAT, self._draw).permutation(np.concatenate([test, pool]))
        return SplitIndices(self._sampled(facts, train), test, np.concatenate([validation, aside]))

    def _official_rows(self, facts: ClassFacts, metadata: RowMetadata) -> SplitIndices:
        assert metadata.is_test is not None
        train, official_test = np.flatnonzero(~metadata.is_test), np.flatnonzero(metadata.is_test)
        test, validation = self._set_aside(facts, metadata, official_test, self.dependence)
        return SplitIndices(self._by_priority(facts, metadata, train), test, validation)

    def _set_aside(
        self, facts: ClassFacts, metadata: RowMetadata, rows: Array, dependence: Dependence
    ) -> tuple[Array, Array]:
        """Return the rows in use, and the validation rows, which are the same in every repeat."""
        splitter = BlockSplitter.of(rows, metadata, dependence, self._rng(facts, _VALIDATION))
        if dependence == "ordered":
            aside, pool = splitter.split_at(len(rows) - self._n_pooled(len(rows)))
        else:
            pool, aside = splitter.split_at(self._n_pooled(len(rows)))
        return pool.rows, aside.rows

    def _natural_contamination(
        self,
        facts: ClassFacts,
        metadata: tuple[RowMetadata, RowMetadata],
        normal: SplitIndices,
        anomalous: SplitIndices,
    ) -> tuple[Array, Array]:
        """Part the anomalies as the normal rows were. Return those to train on, and to test."""
        (known, own), rows = metadata, anomalous.test
        if self.kind == "official":
            return anomalous.train, rows
        if self.kind == "ordered":
            early = rows[_precede(own[rows], known, normal.train)]
            return self._by_priority(facts, own, early), np.setdiff1d(rows, early)
        is_free = np.full(len(rows), True)
        if self.kind == "grouped":  # A subject that has normal rows is placed already.
            assert own.group is not None and known.group is not None
            is_free = ~np.isin(own.group[rows], known.group)
        splitter = self._splitter(facts, own, np.sort(rows[is_free]), self.kind)
        drawn = splitter.split_at(self._n_training(len(splitter)))[0].rows
        return self._sampled(facts, np.append(anomalous.train, drawn)), rows[~np.isin(rows, drawn)]

    def _set_contamination(
        self, facts: ClassFacts, metadata: RowMetadata, anomalous: SplitIndices, n_train: int
    ) -> tuple[Array, Array]:
        """Return anomalies to train on, and those left to test. The test keeps half at least."""
        count = min(_n_mixed_in(n_train, self.most_contamination), len(anomalous.test) // 2)
        if len(anomalous.train) >= count:
            return anomalous.train, anomalous.test
        dependence: Dependence = "grouped" if self.dependence == "grouped" else "random"
        spare, test = self._splitter(facts, metadata, anomalous.test, dependence).split_at(count)
        return self._sampled(facts, spare.rows), test.rows

    def _limited_and_sorted(
        self, facts: ClassFacts, metadata: RowMetadata, rows: SplitIndices
    ) -> SplitIndices:
        """Apply the search's limit on rows, and sort the rows by index or by time."""

        def in_order(part: Array) -> Array:
            part = np.sort(part)
            if self.dependence != "ordered" or metadata.moments is None:
                return part
            return part[np.argsort(metadata.moments[part], kind="stable")]

        def limited(part: Array) -> Array:
            if self.kind != "random" and self.screening_rows is not None:
                part = self._sampled(facts, part)  # A random split's parts are shuffled already.
            return in_order(part[: self.screening_rows])

        train = in_order(rows.train) if self.dependence == "ordered" else rows.train
        return SplitIndices(train, limited(rows.test), limited(rows.validation))

    def _check(self, facts: ScenarioFacts, normal: SplitIndices, anomalous: SplitIndices) -> None:
        scored = [normal.test, anomalous.test]
        scored += [normal.validation, anomalous.validation] if self.validation else []
        if len(normal.train) < 2 or not all(map(len, scored)):
            parts = "training, validation and test" if self.validation else "training and test"
            how = "" if self.kind == "random" else f" by the {self.kind} split"
            raise ValueError(
                f"{facts.normal.count} normal and {facts.anomalous.count} anomalous rows are too "
                f"few to divide among {parts}{how}"
            )

    @property
    def _most_drawn(self) -> int | None:
        limit = self.max_train_rows
        if limit and self.holds_out and self.dependence == "random":
            limit = with_held_out(limit)
        return min(filter(None, [limit, self.screening_rows]), default=None)

    @property
    def _draw(self) -> int:
        return 0 if is_fixed(self.kind) else self.repeat

    def _n_pooled(self, count: int) -> int:
        return count - min(math.ceil(self.validation * count - 1e-9), MAX_VALIDATION_ROWS)

    def _n_training(self, n_pooled: int) -> int:
        return math.floor(self.train_fraction * n_pooled + 1e-9)

    def _splitter(
        self, facts: ClassFacts, metadata: RowMetadata, rows: Array, dependence: Dependence
    ) -> BlockSplitter:
        return BlockSplitter.of(rows, metadata, dependence, self._rng(facts, _REPEAT, self._draw))

    def _by_priority(self, facts: ClassFacts, metadata: RowMetadata, train: Array) -> Array:
        """Put first the rows that a limit should keep. A log keeps its latest, with no gaps."""
        if self.dependence == "ordered":
            return self._splitter(facts, metadata, train, "ordered").rows[::-1]
        return train if self.kind == "random" else self._sampled(facts, train)

    def _sampled(self, facts: ClassFacts, rows: Array) -> Array:
        """Shuffle rows, so that any first few of them are a fair sample."""
        return self._rng(facts, _SAMPLE, self._draw).permutation(rows)

    def _rng(self, facts: ClassFacts, *stream: int) -> np.random.Generator:
        content = int(facts.pixels_id or facts.rows_id, 16)
        return np.random.default_rng([content, self.seed, *stream])


def _precede(rows: RowMetadata, others: RowMetadata, chosen: Array) -> Array:
    """Whether each row comes before one of the ``chosen`` others, in its own series."""
    assert rows.moments is not None and others.moments is not None
    if rows.group is None or others.group is None:
        return np.asarray(rows.moments <= others.moments[chosen].max(initial=-np.inf))
    ends = pd.Series(others.moments[chosen]).groupby(others.group[chosen]).max()
    return np.asarray(rows.moments <= ends.reindex(rows.group).to_numpy())


def _n_mixed_in(n_normal: float, share: float) -> int:
    return max(1, round(n_normal * _odds(share))) if share else 0


def _odds(share: float) -> float:
    return share / (1 - share)
