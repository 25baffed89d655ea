"""Carry out one fit and score its trials. This runs inside a worker process."""

import random
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from occbench.benchmarks.planning.plan import Fit
from occbench.benchmarks.records.outcome import Outcome, Scores
from occbench.benchmarks.running.training import train_prepared
from occbench.detectors import create
from occbench.detectors._numerics.rows import Array, row_hashes
from occbench.detectors.sharing import SharedWork, sharing

_ANY_RATE = 0.5  # Every rate holds out the same rows; this one never warns of having too few.
_shared_work = SharedWork()


def fit_and_score(fit: Fit, folder: Path) -> list[Outcome]:
    first = fit[0]
    facts, split = first.facts, first.split
    normal, normal_hashes = _mapped(folder, facts.normal_id)
    normal_rows = split.normal_rows(facts)
    X, trained_hashes = normal[normal_rows.train], normal_hashes[normal_rows.train]
    if split.contamination:
        anomalous, hashes = _mapped(folder, facts.anomalous_id)
        mixed_in = split.anomalous_rows(facts).train
        X = np.vstack([X, anomalous[mixed_in]])
        trained_hashes = np.concatenate([trained_hashes, hashes[mixed_in]])

    _seed_everything(seed := split.detector_seed(facts))
    threshold = _ANY_RATE if first.holds_out else "mean-std"
    detector = create(first.detector, **{"random_state": seed, **first.params}, threshold=threshold)

    prepare: Callable[[Array], Array] = np.asarray

    def score(rows: Array) -> Array:
        return detector.score_samples(prepare(rows)) if len(rows) else np.empty(0)

    with warnings.catch_warnings(record=True) as caught, sharing(_shared_work):
        warnings.simplefilter("always", UserWarning)
        _shared_work.seconds_saved, began = 0.0, time.process_time()
        if facts.needs_preparing:
            prepare = train_prepared(detector, X, facts.categorical, seed).transform
        else:
            detector.fit(X)
        fit_seconds = time.process_time() - began + _shared_work.seconds_saved

        began = time.process_time()
        normal_scores = score(normal[normal_rows.test])
        normal_seconds = time.process_time() - began
        normal_validation = score(normal[normal_rows.validation])
        outcomes = []
        for trial in fit:
            anomalous, hashes = _mapped(folder, trial.facts.anomalous_id)
            rows = split.anomalous_rows(trial.facts)
            began = time.process_time()
            anomalous_scores = score(anomalous[rows.test])
            score_seconds = normal_seconds + time.process_time() - began
            outcome = Outcome(
                test=Scores(normal_scores, anomalous_scores),
                validation=Scores(normal_validation, score(anomalous[rows.validation])),
                calibration=detector.calibration_,
                n_train=len(X),
                fit_seconds=fit_seconds,
                score_seconds=score_seconds,
                normal_duplicates=_count_in(normal_hashes[normal_rows.test], trained_hashes),
                anomalous_duplicates=_count_in(hashes[rows.test], trained_hashes),
                warnings=" ".join(dict.fromkeys(str(warning.message) for warning in caught)),
            )
            outcomes.append(outcome)
    return outcomes


@cache
def _mapped(folder: Path, name: str) -> tuple[Array, Array]:
    rows = np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
    return rows, row_hashes(rows)


def _count_in(hashes: Array, others: Array) -> int:
    others = np.sort(others)
    return int((others.take(np.searchsorted(others, hashes), mode="clip") == hashes).sum())


def _seed_everything(seed: int) -> None:
    """A plug-in that draws from the global generators still gives the same numbers every time."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
