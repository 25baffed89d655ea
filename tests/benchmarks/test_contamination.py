"""A scenario's own level of contamination, and the level that a split gives naturally."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import occbench
from occbench.datasets.dataset import RowMetadata

N = 1000
Y = np.arange(N) % 10 == 3
X = np.column_stack([np.arange(N), Y])  # Each row says which it is, and its class.
SEEN = {}


class Spy(BaseEstimator):
    def fit(self, X, y=None):
        SEEN["train"] = X
        return self

    def score_samples(self, X):
        return -X[:, 0]


def scenario(**metadata):
    known = RowMetadata(**metadata)
    return occbench.Scenario(X[~Y], X[Y], normal_metadata=known[~Y], anomalous_metadata=known[Y])


def divided(out, data, **keys):
    """Return the results, and the numbers of the rows that trained and that were tested."""
    suite = {"scenarios": {"a": {"data": data, "contamination": "natural"}}, "repeats": 1}
    results = occbench.run(
        suite | {"threshold": "mean-std"} | keys, out, detectors=Spy(), debug=True
    )
    return results, SEEN["train"][:, 0].astype(int), results.scores()["anomaly_score"].to_numpy(int)


def test_the_caption_of_natural_contamination_counts_training_that_happens_to_be_clean(tmp_path):
    late = scenario(time=np.arange(N) + float(N) * Y)
    suite = {"scenarios": {"a": scenario(), "b": late}, "contamination": "natural", "repeats": 1}
    results = occbench.run(suite, tmp_path, detectors="pca", debug=True)
    assert results.runs["true_contamination"].gt(0).tolist() == [True, False]
    assert "Anomalies are 0% to 10% of" in occbench.table(results)


@pytest.mark.parametrize(
    "metadata", [{}, {"time": np.arange(N, dtype=float)}, {"group": np.arange(N) // 20}]
)
def test_natural_contamination_divides_every_row_once_and_both_classes_alike(tmp_path, metadata):
    results, train, test = divided(tmp_path, scenario(**metadata), train_fraction=0.7)
    assert sorted([*train, *test]) == list(range(N))
    assert (len(train), Y[train].sum()) == (700, 70)
    assert results.runs["true_contamination"][0] == 0.1
    assert "anomalies included" in occbench.table(results)
    if "time" in metadata:
        assert train.max() < test.min()
    if "group" in metadata:
        assert not set(train // 20) & set(test // 20)


def test_an_official_training_part_keeps_its_anomalies_and_a_limit_thins_them_alike(tmp_path):
    data = scenario(is_test=np.arange(N) >= 600)
    _, train, test = divided(tmp_path / "all", data, split="official")
    assert (sorted(train), sorted(test)) == (list(range(600)), list(range(600, N)))
    _, train, _ = divided(tmp_path / "few", data, split="official", max_train_rows=90)
    assert (len(train), Y[train].sum()) == (100, 10)


def test_each_scenario_has_its_own_level_and_the_caption_says_what_it_cost(tmp_path, fits):
    levels = {"clean": 0, "usual": None, "heavy": 0.2}
    scenarios = {name: {"data": scenario(), "contamination": at} for name, at in levels.items()}
    suite = {"scenarios": scenarios, "contamination": 0.04, "threshold": "mean-std", "repeats": 1}
    results = occbench.run(suite, tmp_path, detectors="knn")
    assert list(results.runs["true_contamination"]) == [0, 0.04, 0.2]
    # Half of the 100 anomalies can be spared, and they are a fifth of 250 rows.
    assert [each.normal_share for each in results.record.configs] == [None, None, 0.2222]
    assert "22.2% of them all" in occbench.table(results)
    assert occbench.verify(results, data=scenario(), trials=3).agrees


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"contamination": [0, "natural"]}, "in no sweep"),
        ({"sweep": {"contamination": [0, 0.1]}}, "a cannot have its own"),
        ({"contamination": "naturel"}, "less than 0.5, or natural"),
    ],
)
def test_levels_that_cannot_go_together_are_refused(tmp_path, keys, message):
    with pytest.raises(ValueError, match=message):
        divided(tmp_path, scenario(), **keys)
