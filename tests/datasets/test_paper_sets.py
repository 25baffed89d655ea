"""The sets that GOAD's and Fourure's tables need."""

import numpy as np
import pytest

from occbench.datasets import DataUnavailableError, load_dataset


@pytest.mark.parametrize(
    ("name", "anomalous", "shape", "n_anomalous", "n_categories"),
    [
        ("arrhythmia", 1, (452, 274), 66, []),
        ("kddcup99-raw", "normal", (494021, 41), 97278, [3, 66, 11, 2, 2, 1, 2]),
    ],
)
def test_sizes_are_the_papers(name, anomalous, shape, n_anomalous, n_categories, real_data):
    try:
        data = load_dataset(name)
    except DataUnavailableError:
        pytest.skip(f"the data for {name} is not in OCCBENCH_DATA")
    assert (data.X.shape, np.sum(data.labels == anomalous)) == (shape, n_anomalous)
    assert [len(np.unique(data.X[:, column])) for column in data.categorical] == n_categories
    assert data.needs_preparing
