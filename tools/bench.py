"""Time the paper's detectors beside their plain rivals, on the same rows and one thread each.

Run ``python tools/bench.py --out results/bench``. scikit-learn's two KDD fits take most of the
time; ``--rows 2000`` is a quick trial.
"""

import argparse
import sys
import time
import timeit
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from measuring import ENOUGH_SECONDS, MAX_RUNS, Measurement, Work, markdown, measure, quickest, save
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from occbench.benchmarks import load_suite
from occbench.datasets import load_scenario
from occbench.detectors import create
from occbench.detectors._numerics.rows import Array, distinct_rows
from occbench.detectors._rbf import rbf

SCENARIOS = "kdd-satan,mnist-0-1,mnist-7-1,fashion-t-b,fashion-t-s"
# On KDD and on images. The slowest rivals come first, and so start first.
TARGETS = {"dwsvdd": (40, 8), "ocsvm": (80, 15), "aen": (4, 1.5), "rbfdd": (10, 3)}
KDD_FIT_TARGET = 30  # For OCSVM's fit alone.
MAX_AUC_GAP = 0.005
WARM_UP_ROWS = 1500  # Enough for the solver to take its float32 path.

METHOD = f"""\
Each side fits 80% of the normal rows with Table 3's parameters and scores the test rows, in a \
fresh process on one thread. Times are CPU seconds after a small warm-up fit: the best of up to \
{MAX_RUNS} runs, repeated until {ENOUGH_SECONDS} s have passed. RBFDD's k-means is left out on \
both sides. occbench's fit includes the training scores that the paper's threshold needs; \
scikit-learn is not charged for them. A target counts as met only if the two ROC-AUCs are within \
{MAX_AUC_GAP}. The SVMs' image targets apply where ν = 0.1."""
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
    max_rows: int | None

    def model(self) -> Any:
        params = load_suite("table2").detectors[self.detector].candidates(self.scenario)[0]
        return create(self.detector, threshold="mean-std", random_state=0, **params)

    def target(self) -> float | None:
        on_kdd, on_images = TARGETS[self.detector]
        if self.scenario.startswith("kdd"):
            return on_kdd
        is_image = self.scenario.startswith(("mnist", "fashion"))
        return on_images if is_image and getattr(self.model(), "nu", 0.1) == 0.1 else None

    def split(self) -> tuple[Array, Array, Array]:
        """Return the training rows, the test rows, and which of those are normal."""
        scenario, rng = load_scenario(self.scenario), np.random.default_rng(0)
        normal, cut = rng.permutation(scenario.normal), int(0.8 * len(scenario.normal))
        fresh = normal[cut:][: self.max_rows]
        test = np.vstack([fresh, scenario.anomalous[: self.max_rows]])
        return normal[:cut][: self.max_rows], test, np.arange(len(test)) < len(fresh)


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
    row["ratio"], row["target"] = row["rival_seconds"] / row["seconds"], case.target()
    return row | {"verdict": verdict(row, row["ratio"], row["target"])}


def verdict(row: dict[str, Any], ratio: float, target: float | None) -> str:
    if abs(row["roc_auc"] - row["rival_roc_auc"]) > MAX_AUC_GAP:
        return "quality differs"
    if target is None:
        return "no target"
    return f"{target:g}× {'met' if ratio >= target else 'missed'}"


def summary(rows: list[dict[str, Any]], rate: float) -> list[str]:
    def table(columns: dict[str, str]) -> str:
        columns = {"Scenario": "{scenario}", "Detector": "{detector}"} | columns
        cells = [{name: cell.format(**row) for name, cell in columns.items()} for row in rows]
        return markdown(pd.DataFrame(cells))

    speed = {
        "occbench": "{seconds:.2f} s",
        "Rival": "{rival_seconds:.2f} s",
        "Ratio": "{ratio:.1f}×",
        "Target": "{verdict}",
        "ROC-AUC, occbench / rival": "{roc_auc:.4f} / {rival_roc_auc:.4f}",
    }
    resources = {
        "Peak MB, occbench / rival": "{peak_mb:.0f} / {rival_peak_mb:.0f}",
        "Share of product rate, occbench / rival": "{share:.1%} / {rival_share:.1%}",
    }
    fits = [
        f"OCSVM's fit alone on kdd-satan takes {row['fit_seconds']:.2f} s against "
        f"{row['rival_fit_seconds']:.1f} s, a ratio of {ratio:.0f}× "
        f"({verdict(row, ratio, KDD_FIT_TARGET)})."
        for row in rows
        if (row["scenario"], row["detector"]) == ("kdd-satan", "ocsvm")
        for ratio in [row["rival_fit_seconds"] / row["fit_seconds"]]
    ]
    return [METHOD, table(speed), *fits, RESOURCES.format(rate / 1e9), table(resources)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="gets bench.csv and bench.md")
    parser.add_argument("--scenarios", default=SCENARIOS, help="of table2 (%(default)s)")
    parser.add_argument("--rows", type=int, help="use no more rows than this of each kind")
    parser.add_argument("--jobs", type=int, default=1, help="processes at a time")
    options = parser.parse_args()
    scenarios = options.scenarios.split(",")
    if unknown := set(scenarios) - set(load_suite("table2").scenarios):
        parser.error(f"table2 has no scenario {', '.join(sorted(unknown))}")
    options.out.mkdir(parents=True, exist_ok=True)

    rate_before = measure(prepare_product_rate).result
    scenarios.sort(key=lambda name: not name.startswith("kdd"))
    cases = [Case(scenario, name, options.rows) for scenario, name in product(scenarios, TARGETS)]
    with ThreadPoolExecutor(options.jobs) as pool:
        # A case's two sides run back to back, so that a change in the machine's load hits both.
        pairs = pool.map(lambda case: (measured(case, False), measured(case, True)), cases)
        ours, rivals = zip(*pairs, strict=True)
    rate = max(rate_before, measure(prepare_product_rate).result)
    rows = list(map(partial(compared, rate=rate), cases, ours, rivals))

    title = "# Speed against plain rivals" + (f", on {options.rows} rows" if options.rows else "")
    save(options.out, "bench", pd.DataFrame(rows), [title, *summary(rows, rate)])


if __name__ == "__main__":
    main()
