"""The block jackknife: how much of a mean's variance comes from the sample of rows.

A *deviation* is what leaving out a block does to a mean, scaled so that the squares sum to the
mean's variance. Detectors share their blocks, so deviations subtract as the means do.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from occbench.benchmarks import metrics
from occbench.benchmarks.metrics import METRICS, Mix, registered_metrics, threshold_for
from occbench.benchmarks.outcome import Failure, Outcome, Scores
from occbench.common.arrays import Array
from occbench.datasets.dataset import SplitKind
from occbench.detectors._numerics.rows import row_hashes
from occbench.detectors.thresholds import LABELLED_RULES, Threshold, is_rate
from occbench.splitting.jackknife_blocks import MOST_BLOCKS, Blocks
from occbench.splitting.split import is_fixed

Deviations = dict[str, Array]
"""For each metric, one for each block."""

FEW_VALUES = 20  # A column with no more than these may be a status, a category or a small count.
MOST_LEAD = 2  # The commonest row's count is capped at this times the next, as in Zipf's law.


class Sample(BaseModel):
    """One source of variance: the anomalies, the normal test rows, or the rows of the threshold."""

    n_units: int
    """Its rows, subjects or incidents."""
    n_blocks: float
    """The effective number of blocks (Kish's), which is lower if their sizes are unequal."""
    deviations: dict[str, list[float]] = {}
    """A metric that is not here does not depend on this sample."""

    @classmethod
    def of(
        cls, blocks: Sequence[Blocks], by_repeat: Sequence[Deviations], uncounted: set[str]
    ) -> Self:
        sizes = np.sum([_sizes(each) for each in blocks], axis=0, dtype=float)
        means = {
            name: np.round(sum(each.get(name, 0) for each in by_repeat) / len(by_repeat), 12)
            for name in dict.fromkeys(name for each in by_repeat for name in each)
        }
        return cls(
            n_units=blocks[0].n_units,
            n_blocks=round(sizes.sum() ** 2 / (sizes @ sizes), 2),
            deviations={
                name: [float(f"{value:z.3g}") for value in np.trim_zeros(values, "b")]
                for name, values in means.items()
                if values.any() and name not in uncounted
            },
        )

    def by_block(self, metric: str) -> Array:
        known = np.array(self.deviations.get(metric, []), dtype=float)
        return np.pad(known, (0, MOST_BLOCKS - len(known)))


class Jackknife(BaseModel):
    anomalous: Sample
    normal: Sample
    """It has deviations only on a fixed split. Elsewhere, the repeats draw other normal rows."""
    threshold: Sample
    """The rows that set the threshold. These too have deviations only on a fixed split."""
    bounds: dict[str, tuple[float, float]] = {}
    """For each plug-in's metric, the least and the most that it could be on these rows."""
    uncounted: list[str] = []
    """The metrics whose sampling this does not count, and which so get no interval."""

    @classmethod
    def of(
        cls,
        outcomes: Sequence[Outcome | Failure],
        rule: Threshold,
        metric: str,
        mix: Mix | None,
        split: SplitKind,
    ) -> Self | None:
        """From a configuration's repeats. None where no interval can be had."""
        trials = [o for o in outcomes if isinstance(o, Outcome) and o.blocks and o.serves(rule)]
        if len(trials) < max(2, len(outcomes)):
            return None
        tests = [Repeat(each, rule, metric, mix) for each in trials]
        normal, anomalous = zip(*(test.blocks for test in tests), strict=True)
        on_fixed_rows = tests if is_fixed(split) else []
        on_fixed_threshold = [] if rule in LABELLED_RULES else on_fixed_rows
        by_anomalies = [test.by_anomalies() for test in tests]
        by_normal_rows = [test.by_normal_rows() for test in on_fixed_rows]
        by_threshold = [test.by_threshold(rule) for test in on_fixed_threshold]
        bounds = tests[0].bounds()
        uncounted = {name for test in tests for name in test.failed_metrics}
        if rule in LABELLED_RULES:
            # This threshold varies with the test rows. Only the F1s, near their peak, barely move.
            uncounted |= {name for name, m in metrics.all_metrics().items() if m.needs_threshold}
            uncounted -= {"macro_f1", "f1"}
            uncounted -= {*metrics.IN_TIME_ORDER}  # No jackknife counts these, so none lists them.
        return cls(
            anomalous=Sample.of(anomalous, by_anomalies, uncounted),
            normal=Sample.of(normal, by_normal_rows, uncounted),
            threshold=Sample.of(normal, by_threshold, uncounted),
            bounds={name: ends for name, ends in bounds.items() if name not in uncounted},
            uncounted=sorted(uncounted),
        )

    @property
    def samples(self) -> tuple[Sample, Sample, Sample]:
        return self.anomalous, self.normal, self.threshold

    def knows(self, metric: str) -> bool:
        """Whether the metric was registered when this was made. In a merged run, it may not be."""
        return metric in (*METRICS, *self.bounds, *self.uncounted)

    def is_close(self, other: "Jackknife", names: Sequence[str]) -> bool:
        """Whether the two are the same, but for the rounding of a last digit."""
        is_alike = all(
            (name in self.uncounted) == (name in other.uncounted)
            and np.allclose(self.bounds.get(name, 0), other.bounds.get(name, 0))
            for name in names
        )
        return is_alike and all(
            (a.n_units, a.n_blocks) == (b.n_units, b.n_blocks)
            and np.allclose(a.by_block(name), b.by_block(name), rtol=0.02, atol=1e-9)
            for a, b in zip(self.samples, other.samples, strict=True)
            for name in names
        )


class Repeat:
    """One repeat. Each array of results has a row for each block left out, then one for none."""

    def __init__(self, outcome: Outcome, rule: Threshold, metric: str, mix: Mix | None) -> None:
        assert outcome.blocks
        self.outcome, self.scores, self.blocks = outcome, outcome.test, outcome.blocks
        self.threshold = threshold_for(outcome, outcome.test, rule, metric, mix)
        self.failed_metrics: set[str] = set()
        self.mix = mix or self.scores.sizes
        # The metrics ask only what share of a class is below, or up to, these scores.
        levels = np.unique(self.scores.anomalous)
        self.edges = np.concatenate([[self.threshold], levels, np.nextafter(levels, np.inf)])

    def by_anomalies(self) -> Deviations:
        scores, blocks = self.scores, self.blocks[1]
        normal = np.searchsorted(np.sort(scores.normal), self.edges) / len(scores.normal)
        built_in = self._metrics(normal, _shares_below(scores.anomalous, blocks, self.edges))
        parts = (Scores(scores.normal, each) for each in _parts(scores.anomalous, blocks))
        return _scaled(built_in | self._own((part, self.threshold) for part in parts), blocks)

    def by_normal_rows(self) -> Deviations:
        scores, blocks = self.scores, self.blocks[0]
        anomalous = np.searchsorted(np.sort(scores.anomalous), self.edges) / len(scores.anomalous)
        built_in = self._metrics(_shares_below(scores.normal, blocks, self.edges), anomalous)
        parts = (Scores(each, scores.anomalous) for each in _parts(scores.normal, blocks))
        return _scaled(built_in | self._own((part, self.threshold) for part in parts), blocks)

    def by_threshold(self, rule: Threshold) -> Deviations:
        """The variance from setting the threshold on a sample, estimated on the normal test rows.

        As in Woodruff's interval for a quantile, the false-alarm rate's standard error is carried
        over to each metric by its slope, taken over two standard errors on either side.
        """
        normal, blocks = self.scores.normal, self.blocks[0]
        obtained = np.mean(normal < self.threshold)
        # A rate that came out low by chance must not pass for one that varies little.
        typical = np.quantile(normal, max(obtained, float(rule) if is_rate(rule) else 0))
        rates = _shares_below(normal, blocks, np.array([max(typical, self.threshold)]))[:, 0]
        n_setting = self.outcome.n_calibration or self.outcome.n_train
        misses = _scaled({"": rates}, blocks)[""] * np.sqrt(len(normal) / max(1, n_setting))
        if not (error := np.linalg.norm(misses)):
            return {}
        ends = np.clip(obtained + 2 * error * np.array([-1, 1]), 0, 1)
        thresholds = np.quantile(normal, ends, method="inverted_cdf")
        found = metrics.at_thresholds(self.scores, thresholds, self.mix)
        found |= self._own((self.scores, threshold) for threshold in thresholds)
        return {name: misses * np.diff(values) / np.diff(ends) for name, values in found.items()}

    def _metrics(self, normal: Array, anomalous: Array) -> Deviations:
        """From each class's share below each edge."""
        normal_below, normal_up_to = np.split(normal[..., 1:], 2, axis=-1)
        below, up_to = np.split(anomalous[..., 1:], 2, axis=-1)
        rates = np.broadcast_arrays(normal[..., 0], anomalous[..., 0])
        ranking = metrics.from_shares(up_to - below, normal_below, normal_up_to, *self.mix)
        return metrics.from_rates(*rates, *self.mix) | ranking

    def bounds(self) -> dict[str, tuple[float, float]]:
        """The ends of each plug-in metric's range, from the best and the worst of detectors."""
        if not registered_metrics():
            return {}
        n_anomalous = len(self.scores.anomalous)
        ordered = np.sort(self.scores.joined)
        steps = np.arange(len(ordered)) * (np.spacing(abs(ordered).max()) * 4)  # These break ties.
        cases = []
        for values in (ordered + steps, (ordered + steps)[::-1]):
            scores = Scores(values[n_anomalous:], values[:n_anomalous])
            between = max(values[n_anomalous - 1 : n_anomalous + 1])
            cases += [(scores, threshold) for threshold in (between, -np.inf, np.inf)]
        with warnings.catch_warnings(action="ignore"):  # Of a precision with no alarms, say.
            return {name: (each.min(), each.max()) for name, each in self._own(cases).items()}

    def _own(self, cases: Iterable[tuple[Scores, float]]) -> Deviations:
        measured: dict[str, list[float]] = {name: [] for name in registered_metrics()}
        for scores, threshold in cases if measured else ():
            for name, values in measured.items():
                try:
                    values.append(metrics.own_metric(name, scores, threshold))
                except ValueError:  # It need work only on the real test rows.
                    values.append(0)
                    self.failed_metrics.add(name)
        return {name: np.array(values) for name, values in measured.items()}


def _sizes(blocks: Blocks) -> Array:
    return np.bincount(blocks.numbers, minlength=MOST_BLOCKS)


def _parts(scores: Array, blocks: Blocks) -> Iterator[Array]:
    for number in range(MOST_BLOCKS + 1):
        is_kept = blocks.numbers != number
        yield scores[is_kept] if is_kept.any() else scores


def _shares_below(scores: Array, blocks: Blocks, edges: Array) -> Array:
    sizes = _sizes(blocks)
    by_block = np.split(scores[np.argsort(blocks.numbers, kind="stable")], np.cumsum(sizes))
    counts = np.array([np.searchsorted(np.sort(each), edges) for each in by_block])
    left = len(scores) - np.append(sizes, 0)
    is_only = left == 0  # A class's only block cannot be left out.
    counts_left = counts.sum(axis=0) - counts * ~is_only[:, None]
    return counts_left / np.where(is_only, len(scores), left)[:, None]


def _scaled(results: Deviations, blocks: Blocks) -> Deviations:
    """For equal blocks this is the jackknife's usual factor, √((k − 1)/k)."""
    factors = np.sqrt(1 - _sizes(blocks) / len(blocks.numbers))
    return {name: (values[:-1] - values[-1]) * factors for name, values in results.items()}


def mean_copies(normal: Array, anomalous: Array) -> tuple[float, float]:
    """Return the normal rows for each independent one, and likewise the anomalies.

    This is Kish's design effect, Σm²/n for rows that occur m times each, divided by what chance
    ties would give as many independent rows. The chance of a tie is measured on the normal rows,
    since a few anomalies cannot show it.
    """
    (distinct, of_normal), (_, of_anomalous) = _counted(normal), _counted(anomalous)
    if of_normal.max() == of_anomalous.max() == 1:
        return 1, 1
    # Columns of few values may all follow one operating mode, so any tie of theirs may be chance.
    by_chance = of_normal
    if any(len(np.unique(column[distinct])) > FEW_VALUES for column in normal.T):
        # Shuffling each column keeps the chance ties, and breaks up true copies.
        _, by_chance = _counted(np.random.default_rng(0).permuted(normal, axis=0))
    tie_rate = (_design_effect(by_chance) - 1) / max(1, len(normal) - 1)

    def beyond_chance(counts: Array) -> float:
        expected = 1 + (int(counts.sum()) - 1) * tie_rate
        return max(1, round(_design_effect(counts) / expected, 3))

    return beyond_chance(of_normal), beyond_chance(of_anomalous)


def _counted(X: Array) -> tuple[Array, Array]:
    """The index of each distinct row, and how often it occurs."""
    _, first, counts = np.unique(row_hashes(X), return_index=True, return_counts=True)
    return first, counts


def _design_effect(counts: Array) -> float:
    """The rows over Kish's effective sample size, with the largest count winsorised.

    One row that far outnumbers the rest is a state, such as idling, that fresh data would have
    too. At its full weight it would leave a sample of any size as good as a few rows.
    """
    weights = np.sort(counts).astype(float)
    weights[-1] = min(weights[-1], MOST_LEAD * weights[-2:].min())
    return float(counts.sum() * (weights @ weights) / weights.sum() ** 2)
