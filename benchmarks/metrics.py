"""Metrics, as pure functions of stored scores. An alarm is a score below the threshold."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from occbench.benchmarks.outcome import Outcome, Scores
from occbench.common.arrays import Array, true_runs
from occbench.common.wording import suggestion
from occbench.detectors.thresholds import Threshold

WINDOW = 100
N_THRESHOLDS = 250

TEXT = ["scenario", "detector", "status", "threshold", "warnings", "trial"]
COUNTS = [
    *("n_train", "n_calibration", "n_test", "n_test_normal", "n_flagged", "n_incidents"),
    *("normal_duplicates", "anomalous_duplicates"),
]
RESERVED = {*TEXT, *COUNTS, "repeat", "true_contamination", "contamination", "train_rows"}


@dataclass(frozen=True)
class Metric:
    title: str
    higher_is_better: bool = True
    needs_threshold: bool = True
    largest: float | None = 1
    smallest: float | None = 0

    @property
    def sign(self) -> int:
        """Multiplied by this, a higher value is a better one."""
        return 1 if self.higher_is_better else -1

    def best(self, values: Any, **axis: int) -> Any:
        return values.max(**axis) if self.higher_is_better else values.min(**axis)


def _seconds(title: str) -> Metric:
    return Metric(title, higher_is_better=False, needs_threshold=False, largest=None)


IN_TIME_ORDER = {
    "vus_pr": Metric("VUS-PR", needs_threshold=False),
    "events_caught": Metric("share of events caught"),
    "delay": Metric("delay in rows", higher_is_better=False, largest=None),
    "false_episodes": Metric(
        "false episodes per 1,000 normal rows", higher_is_better=False, largest=None
    ),
}
"""The metrics that only rows in time order have."""
METRICS = {
    "macro_f1": Metric("macro-F1"),
    "roc_auc": Metric("ROC-AUC", needs_threshold=False),
    "average_precision": Metric("average precision", needs_threshold=False),
    "false_alarm_rate": Metric("false-alarm rate", higher_is_better=False),
    "detection_rate": Metric("detection rate"),
    "precision": Metric("precision"),
    "f1": Metric("the anomalies' F1"),
    "balanced_macro_f1": Metric("macro-F1 with the classes weighted equally"),
    "accuracy": Metric("accuracy"),
    **IN_TIME_ORDER,
    "fit_seconds": _seconds("fit time in seconds"),
    "score_seconds": _seconds("scoring time in seconds"),
}
OPTIMISABLE = ("macro_f1", "f1", "balanced_macro_f1", "accuracy")
"""The metrics for which some threshold is best without being trivial."""
CEILINGS = {"macro_f1": "best_macro_f1", "f1": "best_f1"}
"""The columns that hold a metric's value at the best threshold for the test labels."""
Mix = tuple[float, float]
"""The weights of the normal and the anomalous class. By default, their numbers of rows."""

Function = TypeVar("Function", bound=Callable[[Array, Array], float])
_registered: dict[str, tuple[Metric, Callable[[Array, Array], float]]] = {}


def register_metric(
    name: str,
    *,
    title: str | None = None,
    higher_is_better: bool = True,
    needs_threshold: bool = False,
) -> Callable[[Function], Function]:
    """Add a column to every run, from a function like those of ``sklearn.metrics``.

    It is given ``(is_anomalous, anomaly_score)`` or, if it ``needs_threshold``,
    ``(is_anomalous, is_flagged)``. A higher anomaly score is more anomalous.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise ValueError(f"a metric's name has lower-case letters, digits and _, unlike {name!r}")
    if name in (*RESERVED, *METRICS, *CEILINGS.values()):
        raise ValueError(f"runs.csv has a column {name!r} already; give your metric another name")

    def add(function: Function) -> Function:
        metric = Metric(title or name, higher_is_better, needs_threshold, None, None)
        _registered[name] = metric, function
        return function

    return add


def registered_metrics() -> dict[str, Metric]:
    return {name: metric for name, (metric, _) in _registered.items()}


def metric_functions() -> dict[str, Callable[[Array, Array], float]]:
    return {name: function for name, (_, function) in _registered.items()}


def all_metrics() -> dict[str, Metric]:
    return METRICS | registered_metrics()


def check_metric(name: str, known: Collection[str] | None = None) -> str:
    known = all_metrics() if known is None else known
    if (spelled := name.lower().replace("-", "_")) not in known:
        raise ValueError(f"there is no metric {name!r}{suggestion(name, known)}")
    return spelled


def check_time_order(metric: str, dependences: Mapping[str, str]) -> None:
    """Refuse to rank by a metric that some of these scenarios cannot have."""
    unordered = [name for name, dependence in dependences.items() if dependence != "ordered"]
    if metric in IN_TIME_ORDER and unordered:
        raise ValueError(f"{metric} needs rows in time order, and those of {unordered[0]} are not")


def threshold_for(
    outcome: Outcome, scores: Scores, rule: Threshold, metric: str, mix: Mix | None = None
) -> float:
    """Apply a rule. ``best`` maximises ``metric`` if that is optimisable, or else macro-F1."""
    if rule not in ("test-share", "best"):
        return outcome.calibration.threshold(rule)
    thresholds = _every_threshold(scores)
    if rule == "best":
        target = metric if metric in OPTIMISABLE else "macro_f1"
        return float(thresholds[at_thresholds(scores, thresholds, mix)[target].argmax()])
    # Rows that tie are flagged together, so the count is the nearest that ties allow.
    flagged = _below(scores.normal, thresholds) + _below(scores.anomalous, thresholds)
    return float(thresholds[np.abs(flagged - len(scores.anomalous)).argmin()])


def measure(
    outcome: Outcome, scores: Scores, threshold: float, mix: Mix | None = None
) -> dict[str, float]:
    """Return every metric that applies, for the outcome's test scores or its validation scores."""
    times = {"fit_seconds": outcome.fit_seconds, "score_seconds": outcome.score_seconds}
    own = {name: own_metric(name, scores, threshold) for name in _registered}
    by_row = at_threshold(scores, threshold, mix) | threshold_free(scores, mix)
    return by_row | in_time_order(scores, threshold) | times | own


def in_time_order(scores: Scores, threshold: float) -> dict[str, float]:
    if scores.timeline is None:
        return {}
    is_anomalous, series = scores.in_time_order()
    events = event_metrics(is_anomalous, series < threshold, len(scores.normal))
    is_scored = ~np.isnan(series)
    return {"vus_pr": vus_pr(is_anomalous[is_scored], -series[is_scored])} | events


def ceilings(scores: Scores, mix: Mix | None = None) -> dict[str, float]:
    # Raising the threshold pays only where it catches another anomaly.
    thresholds = np.append(-np.inf, np.nextafter(np.unique(scores.anomalous), np.inf))
    values = at_thresholds(scores, thresholds, mix)
    return {column: float(values[name].max()) for name, column in CEILINGS.items()}


def at_threshold(scores: Scores, threshold: float, mix: Mix | None = None) -> dict[str, float]:
    return {name: float(value) for name, value in at_thresholds(scores, threshold, mix).items()}


def at_thresholds(scores: Scores, thresholds: Array | float, mix: Mix | None) -> dict[str, Array]:
    rates = (_below(each, thresholds) / len(each) for each in (scores.normal, scores.anomalous))
    return from_rates(*rates, *(mix or scores.sizes))


def from_rates(
    false_alarms: Any, detections: Any, n_normal: Any, n_anomalous: Any
) -> dict[str, Any]:
    """The metrics that need a threshold, for one pair of rates or for arrays of them."""
    caught, wrongly_flagged = n_anomalous * detections, n_normal * false_alarms
    normal_f1, f1 = _f1s(false_alarms, detections, n_normal, n_anomalous)
    return {
        "macro_f1": (normal_f1 + f1) / 2,
        "false_alarm_rate": false_alarms,
        "detection_rate": detections,
        "precision": caught / np.maximum(caught + wrongly_flagged, np.finfo(float).tiny),
        "f1": f1,
        "balanced_macro_f1": sum(_f1s(false_alarms, detections, 1, 1)) / 2,
        "accuracy": (n_normal * (1 - false_alarms) + caught) / (n_normal + n_anomalous),
    }


def threshold_free(scores: Scores, mix: Mix | None = None) -> dict[str, float]:
    """As scikit-learn defines them, but counted per distinct score, which is much quicker."""
    normal = np.sort(scores.normal)
    levels, counts = np.unique(scores.anomalous, return_counts=True)
    below, up_to = (np.searchsorted(normal, levels, s) / len(normal) for s in ("left", "right"))
    values = from_shares(counts / counts.sum(), below, up_to, *(mix or scores.sizes))
    return {name: float(value) for name, value in values.items()}


def from_shares(
    shares: Array, below: Array, up_to: Array, n_normal: float, n_anomalous: float
) -> dict[str, Any]:
    """The metrics that need no threshold. The last axis runs up the anomalies' distinct scores.

    ``shares`` of the anomalies have each score, and the others are shares of the normal rows.
    """
    caught = n_anomalous * np.cumsum(shares, axis=-1)
    precisions = caught / np.maximum(caught + n_normal * up_to, np.finfo(float).tiny)
    return {
        "roc_auc": 1 - np.vecdot(shares, below + up_to) / 2,
        "average_precision": np.vecdot(shares, precisions),
    }


def _f1s(false_alarms: Any, detections: Any, n_normal: Any, n_anomalous: Any) -> list[Any]:
    errors = n_normal * false_alarms + n_anomalous * (1 - detections)
    hits = n_normal * (1 - false_alarms), n_anomalous * detections
    return [2 * right / (2 * right + errors) for right in hits]


def _every_threshold(scores: Scores) -> Array:
    levels = np.unique(scores.joined)
    return np.append(levels, np.nextafter(levels[-1], np.inf))


def _below(scores: Array, thresholds: Array | float) -> Any:
    if np.isscalar(thresholds):  # Counting is quicker than sorting.
        return np.count_nonzero(scores < thresholds)
    return np.searchsorted(np.sort(scores), thresholds)


def own_metric(name: str, scores: Scores, threshold: float) -> float:
    """Measure by a plug-in's metric."""
    metric, function = _registered[name]
    # Shuffled, or a metric that breaks ties by position would break them by class.
    order = np.random.default_rng(0).permutation(sum(scores.sizes))
    joined = scores.joined[order]
    given = joined < threshold if metric.needs_threshold else -joined
    try:
        value = float(function(order >= len(scores.normal), given))
    except Exception as error:
        raise ValueError(f"the metric {name} failed: {error!r}") from error
    if not math.isfinite(value):
        raise ValueError(f"the metric {name} gave {value}, not a finite number")
    return value


def event_metrics(is_anomalous: Array, is_flagged: Array, n_normal: int) -> dict[str, float]:
    """An incident is a run of anomalous rows, and an episode is a run of alarms.

    A missed incident's delay is its length. Left out, it would let a detector shorten its mean
    delay by missing the hard ones.
    """
    starts, stops = true_runs(is_anomalous)
    first_alarms = _next_true(is_flagged, starts)
    episode_starts, episode_stops = true_runs(is_flagged)
    is_false = _next_true(is_anomalous, episode_starts) >= episode_stops
    return {
        "events_caught": float(np.mean(first_alarms < stops)),
        "delay": float(np.mean(np.minimum(first_alarms, stops) - starts)),
        "false_episodes": 1000 * int(is_false.sum()) / n_normal,
    }


def _next_true(mask: Array, places: Array) -> Array:
    """The first True at or after each place, or else the mask's length."""
    found = np.append(np.flatnonzero(mask), len(mask))
    return found[np.searchsorted(found, places)]


def vus_pr(is_anomalous: Array, anomaly_scores: Array, window: int = WINDOW) -> float:
    """The volume under the precision-recall surface (Paparrizos et al., 2022), as TSB-AD has it.

    It is average precision with part credit for an alarm just outside an incident, averaged over
    every width of that buffer. The rows are in time order, and at least one is anomalous.
    With a buffer of width w, a normal row d ≤ w/2 rows from an incident has the credit √(1 − d/w).
    Credits from several incidents add up, to 1 at most. If a threshold flags A of the P anomalous
    rows, and normal rows with the credit B::

        precision = (A + B) / the number of alarms
        recall    = min(1, (A + B) / (P + B/2)) × the share of buffered incidents with an alarm
    """
    starts, stops = true_runs(is_anomalous)
    levels = _levels(anomaly_scores)
    n_alarms, n_caught = _flagged(levels), _flagged(levels[is_anomalous])

    # Only the rows within the widest buffer matter from here on.
    nearest, second = _distances(is_anomalous, starts, stops)
    rows = np.flatnonzero(nearest <= window // 2)
    levels, nearest, second = levels[rows], nearest[rows], second[rows]

    areas = []
    for width in range(window + 1):
        reach = width // 2
        in_buffer = (nearest > 0) & (nearest <= reach)
        # Any two credits come to more than 1.
        credits = np.where(second[in_buffer] <= reach, 1, np.sqrt(1 - nearest[in_buffer] / width))
        n_credited = _flagged(levels[in_buffer], credits)

        # Incidents whose buffers overlap count as one.
        is_apart = np.append(True, starts[1:] - stops[:-1] >= 2 * reach)
        firsts = np.searchsorted(rows, starts[is_apart] - reach)
        first_levels = np.minimum.reduceat(np.where(nearest <= reach, levels, N_THRESHOLDS), firsts)
        share_found = _flagged(first_levels) / len(firsts)

        hits = n_caught + n_credited
        recalls = np.minimum(1, hits / (n_caught[-1] + n_credited / 2)) * share_found
        areas.append(np.diff(recalls, prepend=0) @ (hits / n_alarms))
    return float(np.mean(areas))


def _levels(anomaly_scores: Array) -> Array:
    """The first threshold that flags each row. They are at evenly spaced ranks, strictest first."""
    ranks = np.linspace(0, len(anomaly_scores) - 1, N_THRESHOLDS).astype(int)
    return np.searchsorted(np.sort(-anomaly_scores)[ranks], -anomaly_scores)


def _flagged(levels: Array, weights: Array | None = None) -> Array:
    """How many of these rows each threshold flags."""
    return np.bincount(levels, weights, N_THRESHOLDS).cumsum()


def _distances(is_anomalous: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """From each normal row to the nearest incident, and the second nearest. Anomalies have 0."""
    rows = np.arange(len(is_anomalous))
    n_before = np.searchsorted(stops, rows, "right")
    lasts = np.concatenate([[-np.inf, -np.inf], stops - 1])
    firsts = np.concatenate([starts, [np.inf, np.inf]])
    behind = [rows - lasts[n_before + 1 - skipped] for skipped in (0, 1)]
    ahead = [firsts[n_before + skipped] - rows for skipped in (0, 1)]
    nearest, second, *_ = np.sort(behind + ahead, axis=0).clip(min=0)
    return nearest, second
