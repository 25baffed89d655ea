"""Time the paper's detectors beside plain implementations, on the same rows and one thread each."""

import math
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np
from measuring import ENOUGH_SECONDS, MAX_RUNS, Measurement, Work, measure, quickest
from parts import Part, table
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from occbench.benchmarks.planning.suite_file import load_suite
from occbench.common.arrays import Array
from occbench.datasets import load_scenario
from occbench.detectors import create
from occbench.detectors._numerics.rows import distinct_rows
from occbench.detectors._rbf import rbf

SCENARIOS = "kdd-satan", "mnist-0-1", "mnist-7-1", "fashion-t-b", "fashion-t-s"
DETECTORS = "dwsvdd", "ocsvm", "aen", "rbfdd"
WARM_UP_ROWS = 1500  # Enough for the solver to take its float32 path.

METHOD = f"""\
Each side fits 80% of the normal rows with Table 3's parameters and scores the test rows, in a \
fresh process on one thread. Times are CPU seconds after a small warm-up fit: the best of up to \
{MAX_RUNS} runs, repeated until {ENOUGH_SECONDS} s have passed. RBFDD's k-means is left out on \
both sides. occbench's fit includes the training scores that the paper's threshold needs; \
scikit-learn is not charged for them."""
RESOURCES = """\
Memory is the whole process's peak, libraries and data included. The share is of this machine's \
best float32 BLAS rate on one thread, {:.0f} GFLOP/s. It counts only the products that the \
method cannot do without, the same for both sides: for the SVMs, each distinct row against each \
support vector once, and nothing for neighbours. The networks' steps do not use BLAS, and can pass \
its rate."""


@dataclass(frozen=True)
class Case:
    scenario: str
    detector: str
    share: float

    def model(self) -> Any:
        params = load_suite("table2").detectors[self.detector].candidates(self.scenario)[0]
        return create(self.detector, threshold="mean-std", random_state=0, **params)

    def split(self) -> tuple[Array, Array, Array]:
        """Return the training rows, the test rows, and which of those are normal."""
        scenario, rng = load_scenario(self.scenario), np.random.default_rng(0)
        normal, anomalous = (
            rows[: math.ceil(self.share * len(rows))]
            for rows in (rng.permutation(scenario.normal), scenario.anomalous)
        )
        train, fresh = np.split(normal, [int(0.8 * len(normal))])
        test = np.vstack([fresh, anomalous])
        return train, test, np.arange(len(test)) < len(fresh)


@dataclass(frozen=True)
class Run:
    fit_seconds: float
    seconds: float
    """For fitting and scoring."""
    scores: Array
    roc_auc: float
    operations: float | None


def prepare(case: Case, is_rival: bool) -> Work:
    (train, test, is_normal), model = case.split(), case.model()
    if is_rival:
        import rivals  # Here, so that occbench's process is not charged for torch's memory.

        fit = partial(getattr(rivals, case.detector), like=model)
    else:
        fit = partial(fit_ours, model)

    with patch.object(model, "epochs", 1, create=True):
        fit(train[:WARM_UP_ROWS])(test[:10])

    def run() -> Run:
        began = time.process_time()
        with timing_k_means() as k_means:
            score = fit(train)
        began += sum(k_means)
        fitted, scores, done = time.process_time(), score(test), time.process_time()
        needed = None if is_rival else operations(model, train, test)
        return Run(fitted - began, done - began, scores, roc_auc_score(is_normal, scores), needed)

    return partial(quickest, run, lambda run: run.seconds)


def fit_ours(model: Any, X: Array) -> Any:
    return model.fit(X).score_samples


@contextmanager
def timing_k_means() -> Iterator[list[float]]:
    seconds, untimed = [], rbf.initial_kernels

    def timed(*arguments: Any) -> Any:
        began, kernels = time.process_time(), untimed(*arguments)
        seconds.append(time.process_time() - began)
        return kernels

    with patch.object(rbf, "initial_kernels", timed):
        yield seconds


def operations(model: Any, train: Array, test: Array) -> float:
    """Count two for each multiply-add in the method's matrix products."""
    scored = len(distinct_rows(train)[0]) + len(distinct_rows(test)[0])
    if hasattr(model, "support_vectors_"):
        return 2.0 * model.support_vectors_.size * scored
    trained = model.epochs * len(train)
    if hasattr(model, "centres_"):  # A step has the distances, and the centres' gradient.
        return 2.0 * model.centres_.size * (2 * trained + scored)
    return 2.0 * model.encoder_[:-1].size * (5 * trained + 2 * scored)


def prepare_product_rate() -> Work:
    """BLAS's best rate at any of a few sizes. Which is best depends on the caches."""

    def rate(size: int) -> float:
        A, B, out = np.random.default_rng(0).random((3, size, size), dtype=np.float32)
        timer = timeit.Timer(lambda: np.matmul(A, B, out=out), time.process_time)
        number = 1 + 10**9 // size**3
        return 2 * size**3 * number / min(timer.repeat(5, number))

    return lambda: max(map(rate, (96, 192, 384, 768, 1536)))


def measured(case: Case, is_rival: bool) -> Measurement:
    measurement = measure(partial(prepare, case, is_rival))
    side, seconds = "rival" if is_rival else "occbench", measurement.result.seconds
    print(f"{case.scenario} {case.detector}, {side}: {seconds:.2f} s", file=sys.stderr)
    return measurement


def compared(case: Case, ours: Measurement, rival: Measurement, rate: float) -> dict[str, Any]:
    row: dict[str, Any] = {"scenario": case.scenario, "detector": case.detector}
    for prefix, side in (("", ours), ("rival_", rival)):
        row |= {
            f"{prefix}fit_seconds": side.result.fit_seconds,
            f"{prefix}seconds": side.result.seconds,
            f"{prefix}roc_auc": side.result.roc_auc,
            f"{prefix}start_mb": side.start_mb,
            f"{prefix}peak_mb": side.peak_mb,
            f"{prefix}share": ours.result.operations / side.result.seconds / rate,
        }
    row["rank_correlation"] = spearmanr(ours.result.scores, rival.result.scores).statistic
    return row | {"ratio": row["rival_seconds"] / row["seconds"]}


def summary(rows: list[dict[str, Any]], rate: float) -> list[str]:
    case = {"Scenario": "{scenario}", "Detector": "{detector}"}
    speed = {
        "occbench": "{seconds:.2f} s",
        "Rival": "{rival_seconds:.2f} s",
        "Ratio": "{ratio:.1f}×",
        "Fit alone, occbench / rival": "{fit_seconds:.2f} s / {rival_fit_seconds:.2f} s",
        "ROC-AUC, occbench / rival": "{roc_auc:.4f} / {rival_roc_auc:.4f}",
    }
    resources = {
        "Peak MB, occbench / rival": "{peak_mb:.0f} / {rival_peak_mb:.0f}",
        "Share of product rate, occbench / rival": "{share:.1%} / {rival_share:.1%}",
    }
    tables = table(rows, case | speed), table(rows, case | resources)
    return [METHOD, tables[0], RESOURCES.format(rate / 1e9), tables[1]]


def paper(share: float) -> Part:
    rate_before = measure(prepare_product_rate).result
    cases = [Case(scenario, name, share) for scenario, name in product(SCENARIOS, DETECTORS)]
    # A case's two sides run back to back, so that a change in the machine's load hits both.
    sides = [(measured(case, False), measured(case, True)) for case in cases]
    rate = max(rate_before, measure(prepare_product_rate).result)
    rows = [compared(case, *pair, rate) for case, pair in zip(cases, sides, strict=True)]
    return Part("The paper's detectors against plain rivals", rows, summary(rows, rate))
