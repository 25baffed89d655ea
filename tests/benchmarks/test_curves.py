import numpy as np
import pandas as pd
import pytest
from scipy import stats

from occbench import Ranking, Results, run
from occbench.benchmarks.report.curves import mean_with_interval, sweep_pictures


def test_a_grid_keeps_its_points_apart_and_draws_what_the_trials_really_had(lab, fits):
    sweep = {"train_rows": [20, 1000], "knn.n_neighbors": [1, 5]}
    run(lab.suite(detectors=["knn", "lof"], sweep=sweep, reference="knn"), lab.out)
    results = Results.load(lab.out)
    ranking, keys = Ranking.of(results), [*sweep, "detector"]
    means = results.runs.groupby(keys).macro_f1.mean()
    assert list(pd.read_csv(lab.out / "table.csv").set_index(keys)["mean"]) == pytest.approx(
        list(means), abs=1e-6
    )
    assert ranking.mean.to_numpy().ravel() == pytest.approx(means.to_numpy())
    assert ranking.ranks.sum(axis=1).tolist() == [3] * 4
    gaps = means.xs("knn", level=2) - means.xs("lof", level=2)
    assert list(ranking.differences.difference) == pytest.approx(list(gaps))
    # There are 183 threes, of which 146 may train.
    assert "With 146 training rows (limit 1,000), knn.n_neighbors = 5, by" in ranking.table()

    by_rows, by_neighbours = sweep_pictures(ranking)
    assert by_neighbours.name == "curve-knn.n_neighbors"
    knn = by_rows.figure.axes[1].lines[0]
    assert list(knn.get_xdata()) == [20, 146]
    assert list(knn.get_ydata()) == pytest.approx(list(means[:, 5, "knn"]))


def test_a_lone_scenarios_band_is_its_cells_interval(results_of):
    ranking = Ranking.of(results_of({"a": [[0.4, 0.5, 0.6, 0.5], [0.1] * 4]}, many_rows=True))
    band = mean_with_interval(ranking, ["s0"]).loc["a"]
    assert [band.low, band.high] == pytest.approx([end.at["s0", "a"] for end in ranking.interval])


def test_with_one_repeat_the_band_is_across_the_scenarios(results_of):
    figures = np.linspace(0.3, 0.7, 9)
    ranking = Ranking.of(results_of({"a": figures}))
    band = mean_with_interval(ranking, ranking.counted).loc["a"]
    expected = stats.ttest_1samp(figures, 0).confidence_interval()
    assert [band.low, band.high] == pytest.approx(list(expected))
