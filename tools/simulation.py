"""Check by simulation that intervals cover, and that tests tell real differences from chance.

Run ``python tools/simulation.py --out results/simulation``. ``--share 0.1`` is a quick trial.
Name parts, such as ``copies time``, to run only those.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from parts import Part, run_parts, table
from scipy.signal import lfilter
from scipy.spatial import KDTree

from occbench.benchmarks.metrics import METRICS
from occbench.benchmarks.outcome import Outcome, Scores
from occbench.benchmarks.records.runs_csv import run_row
from occbench.benchmarks.running.hyperparameter_search import (
    MeasuredCandidate,
    checkpoints,
    finalists_of,
    is_settled,
    selection_variances,
)
from occbench.benchmarks.statistics.confidence_intervals import Estimate
from occbench.benchmarks.statistics.jackknife import Jackknife, mean_copies
from occbench.benchmarks.statistics.p_values import ALPHA
from occbench.common.arrays import Array
from occbench.datasets.dataset import RowMetadata, SplitKind
from occbench.datasets.preprocessing import Recipe
from occbench.detectors import Detector
from occbench.detectors._numerics.rows import row_hashes
from occbench.splitting.jackknife_blocks import first_copies
from occbench.splitting.split import ClassFacts, ScenarioFacts, Split, is_fixed
from occbench.training.train import train

N_FILES, FILES_SEED = 1000, 1  # The method was settled on other files than these.
REPEATS, FIXED_REPEATS, STOP_WITHIN = 12, 2, 0.02
RATE = 0.05
SHIFT = np.array([1.5, 1.5, 1.5, 1.5, 0.5, 0.5])
COLUMNS = {"first": [0, 1], "equal": [2, 3], "worse": [4, 5]}
ZIPF = np.ceil(100 / np.arange(1, 501)).astype(int)
FEW_OFTEN = np.repeat([100, 1], [5, 495])
CHECKED = "macro_f1", "roc_auc", "average_precision", "detection_rate", "false_alarm_rate"

METHOD = f"""\
Each row is of {{:,}} generated files of six standard normal columns. Three detectors score by \
the distance to the fifth nearest training row, each in two columns of its own, with a threshold \
for {RATE:.0%} false alarms. Anomalies are shifted by {SHIFT[0]} in the columns of the first two, \
which are so equally good, and by {SHIFT[-1]} in those of the third. Half of the variance is a \
subject's own, where there are subjects, and likewise an incident's. In time, neighbouring rows \
correlate at 0.8. A drawn split has {REPEATS} repeats, and "stopped" is macro-F1 under \
`stop_within: {STOP_WITHIN}`. The truth that an interval must cover is the mean over all the \
files, so it is that of fresh training rows too. In a search, each detector chooses among the \
first, fifth and twentieth nearest, by its macro-F1 on validation rows. Where normal rows repeat, \
they score by the hundredth nearest. By Zipf's law, the i-th row occurs 100/i times, rounded up."""


class Neighbours(Detector):
    _merges_copies = False  # Finding copies takes longer than scoring them.

    def __init__(
        self, columns: list[int], k: int, threshold: Any = RATE, random_state: Any = 0
    ) -> None:
        self.columns, self.k = columns, k
        self.threshold, self.random_state = threshold, random_state

    def _validated(self, X: Any, *, reset: bool = False) -> Array:
        """Generated rows need none of scikit-learn's checks, which take longer than the fit."""
        return X

    def _train(self, X: Array, weights: Array, rng: np.random.Generator) -> Array:
        self.tree_ = KDTree(X[:, self.columns])
        return -self.tree_.query(self.tree_.data, [self.k + 1])[0][:, 0]  # The nearest is itself.

    def _score(self, X: Array) -> Array:
        return -self.tree_.query(X[:, self.columns], [self.k])[0][:, 0]


@dataclass(frozen=True)
class File:
    split: SplitKind
    X: Array
    is_anomalous: Array
    metadata: RowMetadata = RowMetadata()
    protocol: dict[str, Any] = field(default_factory=dict)
    """Further fields of its `Split`."""
    grid: tuple[int, ...] = (5,)
    """The values of k among which each detector chooses."""

    @property
    def fraction(self) -> float:
        return 0.6 if self.split == "ordered" else 0.8


def independent(n_normal: int, n_anomalous: int, rng: np.random.Generator) -> File:
    is_anomalous = np.arange(n_normal + n_anomalous) >= n_normal
    return File("random", rng.normal(size=(len(is_anomalous), 6)), is_anomalous)


def copied(rng: np.random.Generator) -> File:
    file = independent(500, 15, rng)
    rows = np.concatenate([np.arange(500), np.arange(500, 515).repeat(10)])
    return File("random", file.X[rows], file.is_anomalous[rows])


def repeated(file: File, counts: Array) -> File:
    """A near neighbour would be a copy, and make every detector perfect. The 100th is not."""
    rows = np.concatenate(
        [np.arange(len(counts)).repeat(counts), np.flatnonzero(file.is_anomalous)]
    )
    return File("random", file.X[rows], file.is_anomalous[rows], grid=(100,))


def evenly_copied(rng: np.random.Generator) -> File:
    return repeated(independent(100, 300, rng), rng.integers(1, 20, 100))


def copied_normal(counts: Array, rng: np.random.Generator) -> File:
    return repeated(independent(len(counts), 300, rng), counts)


def discrete(rng: np.random.Generator) -> File:
    """Most rows equal another by chance."""
    file = independent(1000, 100, rng)
    return File("random", 1.5 * np.round(file.X / 1.5), file.is_anomalous, grid=(100,))


def capped(rng: np.random.Generator) -> File:
    return replace(independent(1000, 100, rng), protocol={"max_train_rows": 100, "holds_out": True})


def contaminated(rng: np.random.Generator) -> File:
    protocol = {"contamination": 0.05, "most_contamination": 0.05}
    return replace(independent(500, 60, rng), protocol=protocol)


def searched(rng: np.random.Generator) -> File:
    return replace(independent(500, 100, rng), protocol={"validation": 0.2}, grid=(1, 5, 20))


def official(rng: np.random.Generator) -> File:
    file = independent(1000, 40, rng)
    return replace(file, split="official", metadata=RowMetadata(is_test=np.arange(1040) >= 600))


def subjects(share_of_each: bool, rng: np.random.Generator) -> File:
    """Forty subjects: ten wholly anomalous, or each with a quarter of its rows so."""
    group = np.arange(800) // 20
    X = (rng.normal(size=(40, 6))[group] + rng.normal(size=(800, 6))) / np.sqrt(2)
    is_anomalous = np.arange(800) % 4 == 0 if share_of_each else group < 10
    return File("grouped", X, is_anomalous, RowMetadata(group=group))


def log(n_incidents: int, length: int, rng: np.random.Generator) -> File:
    time = np.arange(2000)
    X = lfilter([0.6], [1, -0.8], rng.normal(size=(2050, 6)), axis=0)[50:]
    incident, place = np.divmod(time, 2000 // n_incidents)
    is_anomalous = place < length
    own = rng.normal(size=(n_incidents, 6))[incident[is_anomalous]]
    X[is_anomalous] = (X[is_anomalous] + own) / np.sqrt(2)
    return File("ordered", X, is_anomalous, RowMetadata(time=time.astype(float)))


Design = Callable[[np.random.Generator], File]
PARTS: dict[str, dict[str, Design]] = {
    "independent": {
        "random, 1,000 normal rows and 20 anomalies": partial(independent, 1000, 20),
        "random, 300 and 300": partial(independent, 300, 300),
        "random, 1,000 and 100, training on 100 at most": capped,
        "random, 500 and 60, with 5% contamination": contaminated,
        "official, testing 400 and 40": official,
    },
    "subjects": {
        "grouped, 30 normal subjects and 10 anomalous": partial(subjects, False),
        "grouped, 40 subjects with rows of both": partial(subjects, True),
    },
    "copies": {
        "random, 500 and 10 copies each of 15": copied,
        "random, 1 to 19 copies each of 100, and 300": evenly_copied,
        "random, 500 with Zipf's numbers of copies, and 300": partial(copied_normal, ZIPF),
        "random, 500 of which 5 have 100 copies, and 300": partial(copied_normal, FEW_OFTEN),
        "random, 1,000 and 100, rounded to a few values": discrete,
    },
    "time": {
        "ordered, 10 incidents of 20 rows": partial(log, 10, 20),
        "ordered, 50 incidents of one row": partial(log, 50, 1),
    },
    "search": {"random, 500 and 100, searching 3 candidates": searched},
}


def trials(file: File, seed: int) -> dict[str, list[list[Outcome]]]:
    """Split, train and score each candidate as a run does, without its workers and its store."""
    sides = ~file.is_anomalous, file.is_anomalous
    normal, anomalous = file.X[sides[0]], file.X[sides[1]] + SHIFT
    metadata = file.metadata[sides[0]], file.metadata[sides[1]]
    facts = ScenarioFacts(
        ClassFacts("0", len(normal)), ClassFacts("1", len(anomalous)), 6, Recipe()
    )
    dependence = "random" if file.split == "official" else file.split
    copies = first_copies(row_hashes(normal)), first_copies(row_hashes(anomalous))
    by_k: dict[str, dict[int, list[Outcome]]] = {n: {k: [] for k in file.grid} for n in COLUMNS}
    for repeat in range(1 if is_fixed(file.split) else REPEATS):
        split = Split(seed, repeat, file.fraction, kind=file.split, dependence=dependence)
        split = replace(split, **file.protocol)
        roles = own, others = split.rows(facts, metadata)
        blocks = split.test_blocks(facts, metadata, roles, copies)
        X = np.vstack([normal[own.train], anomalous[others.train]])
        for (name, columns), k in product(COLUMNS.items(), file.grid):
            detector = Neighbours(columns, k, random_state=split.detector_seed(facts))
            known = X, facts.recipe, metadata[0][own.train], dependence
            score = (trained := train(detector, *known, split.calibration_rng(facts))).score_samples
            outcome = Outcome(
                Scores(score(normal[own.test]), score(anomalous[others.test])),
                Scores(score(normal[own.validation]), score(anomalous[others.validation])),
                detector.calibration_,
                *(trained.n_train, 0, 0, 0, 0),
                n_calibration=len(detector.calibration_.held_out),
                blocks=blocks,
            )
            by_k[name][k].append(outcome)

    # These detectors have no randomness of their own, so a fixed split's repeats are all alike.
    times = FIXED_REPEATS if is_fixed(file.split) else 1
    return {name: [each * times for each in found.values()] for name, found in by_k.items()}


def chosen(candidates: list[list[Outcome]]) -> tuple[Sequence[Outcome], dict[str, float]]:
    """Return the winner's repeats, and the variances that choosing it adds."""
    if not candidates[1:]:
        return candidates[0], {}
    finalists = finalists_of(
        [MeasuredCandidate(each, RATE, "macro_f1", None) for each in candidates]
    )
    return finalists[0].outcomes, selection_variances(finalists)


def findings(file: File, seed: int) -> Iterator[dict[str, Any]]:
    winners = {name: chosen(candidates) for name, candidates in trials(file, seed).items()}
    outcomes = {name: each for name, (each, _) in winners.items()}
    runs = {
        name: pd.DataFrame(run_row(outcome, RATE, "macro_f1") for outcome in each)
        for name, each in outcomes.items()
    }

    copies = mean_copies(file.X[~file.is_anomalous], file.X[file.is_anomalous])[0]
    protocol = file.split, file.fraction, copies

    def estimates(repeats: int, metrics: tuple[str, ...]) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {metric: [] for metric in metrics}
        for name, each in outcomes.items():
            jackknife = Jackknife.of(each[:repeats], RATE, "macro_f1", None, file.split)
            for metric in metrics:
                searched = winners[name][1].get(metric, 0)
                found[metric].append(
                    Estimate.of(runs[name][:repeats], metric, jackknife, *protocol, searched)
                )
        return found

    most = len(outcomes["first"])
    cases = estimates(most, CHECKED)
    cases["stopped"] = cases["macro_f1"]
    for count in checkpoints(most):
        early = estimates(count, ("macro_f1",))["macro_f1"]
        if is_settled(early, METRICS["macro_f1"], STOP_WITHIN, most):
            cases["stopped"] = early
            break
    for case, (first, equal, worse) in cases.items():
        chance, real = (Estimate.weighted([first, other], [1, -1]) for other in (equal, worse))
        for each in first, equal:
            low, high = each.interval()
            yield (
                {"case": case, "mean": each.mean, "low": low, "high": high}
                | {"equal": chance.p_value() < ALPHA, "repeats": len(each.values)}
                | {"found": real.p_value() < ALPHA and real.mean > 0}
            )


def simulated(design: Design, n_files: int, jobs: int = 1) -> pd.DataFrame:
    """A row for each metric: the share of files in which each thing happened."""

    def of_file(seed: int) -> list[dict[str, Any]]:
        return list(findings(design(np.random.default_rng([FILES_SEED, seed])), seed))

    by_file = Parallel(jobs, verbose=jobs != 1)(map(delayed(of_file), range(n_files)))
    found = pd.DataFrame(row for rows in by_file for row in rows)
    truth = found.groupby("case")["mean"].transform("mean")
    found["covered"] = (found["low"] <= truth) & (truth <= found["high"])
    found["width"] = found["high"] - found["low"]
    by_case = found.groupby("case", sort=False)
    summary = by_case[["equal", "covered", "found", "repeats"]].mean()
    # 1 is the width of a normal interval that knew the true standard error.
    return summary.assign(excess=by_case["width"].mean() / (2 * 1.96 * by_case["mean"].std()))


def coverage(part: str, share: float) -> Part:
    n_files = round(share * N_FILES)
    rows = [
        {"design": name, **row}
        for name, design in PARTS[part].items()
        for row in simulated(design, n_files, jobs=-1).reset_index().to_dict("records")
    ]
    columns = {
        "Split": "{design}",
        "Metric": "{case}",
        "Equal, called different": "{equal:.1%}",
        "Covered": "{covered:.1%}",
        "Worse, found so": "{found:.0%}",
        "Width, over the ideal": "{excess:.2f}",
        "Repeats": "{repeats:.1f}",
    }
    title = f"Tests and intervals, simulated: {part}"
    return Part(title, rows, [METHOD.format(n_files), table(rows, columns)])


if __name__ == "__main__":
    run_parts(__doc__, {part: partial(coverage, part) for part in PARTS})
