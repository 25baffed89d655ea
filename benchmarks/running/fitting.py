"""Carry out one fit and score its trials. This runs inside a worker process."""

import random
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from occbench.benchmarks.outcome import Outcome, Scores, timeline
from occbench.benchmarks.planning.trials import Fit, Trial
from occbench.common.arrays import Array, tiles
from occbench.datasets.dataset import Excerpt, RowMetadata
from occbench.detectors import create
from occbench.detectors._numerics.rows import TILE, row_hashes
from occbench.detectors.independence import ScoredRows
from occbench.detectors.sharing import SharedWork, processor_time, sharing
from occbench.splitting.jackknife_blocks import first_copies
from occbench.splitting.split import ClassFacts, SplitIndices
from occbench.training.train import train
from occbench.training.trained import Trained

RESCORED_ROWS = 32
RESCORED_LOG_ROWS = 1024  # More than a sliding window is likely to need.
_ANY_RATE = 0.5  # Every rate holds out the same rows.
_shared_work = SharedWork()


@dataclass(frozen=True)
class _ClassRows:
    """One class's rows, mapped from the staging folder."""

    X: Array
    metadata: RowMetadata
    hashes: Array
    first_copies: Array


_Classes = tuple[_ClassRows, _ClassRows]
_Indices = tuple[SplitIndices, SplitIndices]


def fit_and_score(fit: Fit, folder: Path) -> list[Outcome]:
    first = fit[0]
    facts, split = first.facts, first.split
    classes, indices = _split_classes(first, folder)
    X, metadata = _training_rows(first, classes, indices)
    hashes = [each.hashes[rows.train] for each, rows in zip(classes, indices, strict=True)]
    learned = np.sort(np.concatenate(hashes))

    seed = split.detector_seed(facts)
    _seed_everything(seed)
    detector = create(first.detector, **{"random_state": seed, **first.params})
    detector.threshold = _ANY_RATE if split.holds_out else "mean-std"

    with warnings.catch_warnings(record=True) as caught, sharing(_shared_work):
        warnings.simplefilter("always", UserWarning)
        began = _clock()
        rng = split.calibration_rng(facts)
        trained = train(detector, X, first.recipe, metadata, split.dependence, rng)
        fit_seconds = _clock() - began

        outcomes = []
        for trial in fit:
            classes, indices = _split_classes(trial, folder)
            (normal, anomalous), (normal_rows, anomalous_rows) = classes, indices
            scored = partial(_scored_blind, trial, trained, classes)
            test, score_seconds, sample = scored([rows.test for rows in indices])
            validation, _, _ = scored([rows.validation for rows in indices])
            if split.dependence == "ordered" and not trial.is_built_in:
                _refuse_order_dependence(sample)
            known = normal.metadata, anomalous.metadata
            copies = normal.first_copies, anomalous.first_copies
            in_time = partial(timeline, split.dependence, known)
            outcome = Outcome(
                test=replace(test, timeline=in_time([each.test for each in indices])),
                validation=replace(validation, timeline=in_time([e.validation for e in indices])),
                blocks=trial.split.test_blocks(trial.facts, known, indices, copies),
                calibration=detector.calibration_,
                n_train=trained.n_train,
                n_calibration=len(detector.calibration_.held_out),
                contamination=len(anomalous_rows.train) / len(X),
                normal_share=_reduced_share(trial, known, len(normal_rows.train)),
                loss_curve=np.ravel(getattr(detector, "loss_curve_", [])).astype(float).tolist(),
                fit_seconds=fit_seconds,
                score_seconds=score_seconds,
                normal_duplicates=_count_in(normal.hashes[normal_rows.test], learned),
                anomalous_duplicates=_count_in(anomalous.hashes[anomalous_rows.test], learned),
                warnings=" ".join(dict.fromkeys(str(warning.message) for warning in caught)),
                # The detector checks show that no built-in detector is transductive.
                is_transductive=not trial.is_built_in and _safely(sample.depend_on_batch),
            )
            outcomes.append(outcome)
    return outcomes


def _split_classes(trial: Trial, folder: Path) -> tuple[_Classes, _Indices]:
    normal, anomalous = _mapped(folder, trial.facts.normal), _mapped(folder, trial.facts.anomalous)
    return (normal, anomalous), trial.split.rows(trial.facts, (normal.metadata, anomalous.metadata))


def _reduced_share(trial: Trial, known: tuple[RowMetadata, RowMetadata], used: int) -> float | None:
    """The share of the normal rows that trained, if contamination made it smaller."""
    if not trial.split.is_contaminated:
        return None
    offered = len(trial.split.uncontaminated().rows(trial.facts, known)[0].train)
    return used / trial.facts.normal.count if used < offered else None


def _training_rows(trial: Trial, classes: _Classes, indices: _Indices) -> tuple[Array, RowMetadata]:
    """Any anomalies are shuffled in among the normal rows, so that position reveals nothing."""
    (X, metadata), (mixed_in, mixed_metadata) = (
        (each.X[rows.train], each.metadata[rows.train])
        for each, rows in zip(classes, indices, strict=True)
    )
    if not len(mixed_in):
        return X, metadata
    order = trial.split.shuffled(trial.facts, len(X) + len(mixed_in))
    return np.vstack([X, mixed_in])[order], metadata.joined(mixed_metadata)[order]


def _scored_blind(
    trial: Trial, trained: Trained, classes: _Classes, chosen: list[Array]
) -> tuple[Scores, float, ScoredRows]:
    """Score both classes in one shuffled batch, so that the call tells nothing of the labels.

    Also return the time, and the batch's last rows, which the shuffle chose and not the labels.
    """
    order = trial.split.shuffled(trial.facts, len(chosen[0]) + len(chosen[1]))
    places = np.split(order, [len(chosen[0])])
    if trained.preprocessor.looks_back and len(order):
        batch = _in_their_log(classes, chosen)[np.argsort(order)]
    else:
        X = np.empty((len(order), classes[0].X.shape[1]), classes[0].X.dtype)
        for each, rows, targets in zip(classes, chosen, places, strict=True):
            for part in tiles(len(rows), TILE):  # This way there is no second copy of them all.
                X[targets[part]] = each.X[rows[part]]
        metadata = classes[0].metadata[chosen[0]].joined(classes[1].metadata[chosen[1]])
        batch = Excerpt(X, metadata[np.argsort(order)])
    began = _clock()
    batch = trained.observed(batch)
    scores = trained.score_samples(batch)
    count = RESCORED_LOG_ROWS if trial.split.dependence == "ordered" else RESCORED_ROWS
    seconds, last = _clock() - began, np.s_[-count:]
    spread, rows = trained.detector.calibration_.std, np.arange(len(order))[last]
    sample = ScoredRows(lambda at: trained.score_samples(batch[at]), rows, scores[last], spread)
    return Scores(scores[places[0]], scores[places[1]]), seconds, sample


def _in_their_log(classes: _Classes, chosen: list[Array]) -> Excerpt:
    """A row's history is the rows before it, of either class. A test part is a log of its own."""
    normal, anomalous = classes
    X, metadata = np.vstack([normal.X, anomalous.X]), normal.metadata.joined(anomalous.metadata)
    places = np.concatenate([chosen[0], len(normal.X) + chosen[1]])
    if metadata.is_test is None:
        return Excerpt(X, metadata, places)
    log = np.flatnonzero(metadata.is_test)
    return Excerpt(X[log], metadata[log], np.searchsorted(log, places))


def _refuse_order_dependence(sample: ScoredRows) -> None:
    """On a log, such a detector would be fitted in order, tested shuffled, and ranked at chance."""
    if _safely(sample.depend_on_order):
        raise ValueError(
            "it looks along its batch, but test rows are shuffled so that their order tells no "
            "labels. Score each row alone, and give it its past with prepare: "
            "[standardise, {window: N}]"
        )


def _safely(test: Callable[[], bool]) -> bool:
    """Ask only once the trial's own scores are in, since scoring may change a detector."""
    try:
        return test()
    except Exception:  # A detector that cannot score so few rows has still done its trial.
        return False


def _clock() -> float:
    """Processor time, with shared work counted for each fit that uses it."""
    return processor_time() + _shared_work.seconds_saved


@cache
def _mapped(folder: Path, facts: ClassFacts) -> _ClassRows:
    def load(name: str) -> Array:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    metadata = RowMetadata(*(load(name) if name else None for name in facts.metadata_ids))
    X = load(facts.rows_id)
    hashes = row_hashes(X)
    return _ClassRows(X, metadata, hashes, first_copies(hashes))


def _count_in(hashes: Array, sorted_others: Array) -> int:
    found = sorted_others.take(np.searchsorted(sorted_others, hashes), mode="clip")
    return int((found == hashes).sum())


def _seed_everything(seed: int) -> None:
    """A plug-in that draws from the global generators still gives the same numbers every time."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
