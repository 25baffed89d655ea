"""The luck of a hyperparameter search counts towards an interval."""

from dataclasses import replace

import numpy as np
import pytest

from occbench import Ranking, Results, run
from occbench.benchmarks.outcome import Outcome, Scores
from occbench.benchmarks.running.hyperparameter_search import (
    MeasuredCandidate,
    finalists_of,
    selection_variances,
)
from occbench.detectors.thresholds import Calibration


def candidate(normal, anomalous):
    scores = Scores(normal, anomalous)
    known = Calibration(mean=0, std=1, held_out=np.empty(0))
    outcome = Outcome(scores, scores, known, 100, 0, 0, 0, 0)
    return MeasuredCandidate([outcome], "mean-std", "detection_rate", None)


def caught(share, seed):
    return np.random.default_rng(seed).permutation(np.where(np.arange(200) < 200 * share, -5, 5))


def test_finalists_that_tie_are_each_chosen_half_of_the_time():
    quiet, noisy = np.zeros(100), np.where(np.arange(100) < 40, -5, 0)
    finalists = finalists_of([candidate(quiet, caught(0.5, 0)), candidate(noisy, caught(0.5, 1))])
    variances = selection_variances(finalists)
    assert variances["false_alarm_rate"] == pytest.approx(0.4**2 / 4, rel=0.02)
    assert "detection_rate" not in variances


def test_a_clear_loser_adds_nothing():
    finalists = [candidate(np.zeros(100), caught(share, 0)) for share in (0.1, 0.9)]
    assert finalists_of(finalists)[0] is finalists[1]
    assert selection_variances(finalists) == {}


def test_a_stored_search_has_wider_intervals_than_its_winner_alone(lab, fits):
    grid = {"ocsvm": {"grid": {"gamma": [0.1, 0.15, 0.2]}}}
    scenarios = {"even": {"dataset": "digits", "normal": [0, 2, 4, 6, 8]}}
    run(lab.suite(detectors=grid, scenarios=scenarios, repeats=3), lab.out)
    searched = Ranking.of(Results.load(lab.out), "roc_auc").estimates["even", "ocsvm"]
    alone = replace(searched, selection_variance=0)
    assert np.ptp(searched.interval()) > np.ptp(alone.interval())
