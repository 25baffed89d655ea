"""Imputing, scaling and encoding."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from occbench.datasets.preprocessing.encoder import INFINITE, UNSEEN, FeatureEncoder

nan = np.nan


def test_complete_numbers_are_scaled_exactly_as_by_scikit_learn():
    train, test = np.random.default_rng(0).normal(3, [1, 1e6, 0], size=(2, 50, 3))
    test[:, 2] = 5
    expected = StandardScaler().fit(train).transform(test)
    assert_array_equal(FeatureEncoder.fit(train).transform(test), expected)


def test_a_case_worked_by_hand():
    # The numbers become 0, 2, 2, 2, 4, with mean 2 and variance 1.6. Code 7 is the commoner.
    preprocessor = FeatureEncoder.fit(
        [[3, 0], [7, 2], [7, nan], [7, np.inf], [3, 4]], categorical=[0]
    )
    rows = preprocessor.transform([[7, 6], [3, nan], [nan, -np.inf], [5, 2]])
    assert_allclose(rows[:, 0], [4 / 1.6**0.5, 0, -INFINITE, 0])
    assert_array_equal(rows[:, 1:], [[1, 0], [0, 1], [1, 0], [0, UNSEEN]])
    assert preprocessor.sources.tolist() == [1, 0, 0]


def test_an_empty_category_that_training_had_is_a_category():
    preprocessor = FeatureEncoder.fit([[0], [0], [nan]], categorical=[0])
    assert_array_equal(preprocessor.transform([[nan], [0]]), [[0, 1], [1, 0]])


def test_a_column_that_is_empty_in_training_stays_finite():
    assert_array_equal(FeatureEncoder.fit([[nan], [nan]]).transform([[nan], [3]]), [[0], [3]])
