import math

import numpy as np
import pandas as pd
import pytest

from occbench.benchmarks.leaderboard.board import Board
from occbench.benchmarks.leaderboard.tracks import Track
from occbench.benchmarks.statistics import elo


def by_bencheval(game_scores, rounds):
    evaluator = pytest.importorskip("bencheval.evaluator").BenchmarkEvaluator()
    long = game_scores.rename_axis(index="task", columns="method").melt(ignore_index=False).dropna()
    errors = long.assign(metric_error=2 - long["value"]).reset_index()
    anchored = {"calibration_framework": "knn", "calibration_elo": 1000, "post_calibrate": False}
    found = evaluator.compute_elo(errors, BOOTSTRAP_ROUNDS=rounds, round_decimals=None, **anchored)
    return found.loc[game_scores.columns]


def test_three_wins_a_loss_and_two_ties_are_odds_of_two_to_one():
    game_scores = pd.DataFrame({"knn": [0, 0, 0, 1, 5, 5], "mine": [1, 1, 1, 0, 5, 5]})
    assert elo.ratings(game_scores, "knn")["elo"].tolist() == pytest.approx(
        [1000, 1000 + 400 * math.log10(2)], abs=0.01
    )
    assert elo.win_rates(game_scores).tolist() == pytest.approx([1 / 3, 2 / 3])


def test_the_shipped_board_has_benchevals_ratings_and_intervals():
    game_scores = Board.of(Track.named("default"), "roc_auc").game_scores
    ours, theirs = elo.ratings(game_scores, "knn"), by_bencheval(game_scores, 1000)
    np.testing.assert_allclose(ours["elo"], theirs["elo"], atol=0.01)
    # The two draw other resamples.
    np.testing.assert_allclose(ours["elo_high"] - ours["elo"], theirs["elo+"], rtol=0.2)
    np.testing.assert_allclose(ours["elo"] - ours["elo_low"], theirs["elo-"], rtol=0.2)


def test_a_detector_plays_only_where_it_has_a_result():
    rng = np.random.default_rng(0)
    game_scores = pd.DataFrame(
        rng.normal([0, 0.1, 0.2, 0.4], 0.3, (40, 4)), columns=["knn", *"abc"]
    )
    game_scores = game_scores.round(1).mask(rng.random((40, 4)) < [0, 0.5, 0, 0.3])
    theirs = by_bencheval(game_scores, 1)
    np.testing.assert_allclose(elo.ratings(game_scores, "knn")["elo"], theirs["elo"], atol=0.01)


def test_intervals_cover_the_true_rating():
    # With Gumbel noise, the chance of a win is exactly Bradley and Terry's.
    rng, strengths = np.random.default_rng(0), np.array([0, 0.7, -0.5])
    truth, covered = 1000 + 400 * strengths / math.log(10), []
    for _ in range(150):
        game_scores = pd.DataFrame(strengths + rng.gumbel(size=(100, 3)), columns=["knn", "a", "b"])
        found = elo.ratings(game_scores, "knn")
        covered += list(((found["elo_low"] < truth) & (truth < found["elo_high"]))[1:])
    assert 0.92 <= np.mean(covered) <= 0.98


def test_one_that_always_wins_or_always_loses_has_a_finite_rating_and_moves_no_other():
    game_scores = pd.DataFrame({"knn": [0, 1, 1], "a": [1, 0, 0], "best": 9, "worst": -9})
    found = elo.ratings(game_scores, "knn")
    assert np.isfinite(found).all(axis=None)
    assert found["elo"].sort_values().index.tolist() == ["worst", "a", "knn", "best"]
    assert found.at["a", "elo"] == pytest.approx(1000 - 400 * math.log10(2), abs=0.01)
