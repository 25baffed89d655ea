"""New rows that have fewer digits than the training rows, under the robust step."""

from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Preprocessor, Recipe
from occbench.datasets.preprocessing.rounding import DOUBLE, _digit_places
from occbench.detectors import create
from occbench.training.train import train

ROBUST = Recipe(("robust",), is_table=True)
FORMATS = ["%.7g", "%.6g", "%.4g", "%.3g", "%.4f", "%.2f"]


def plant(n, seed=0):
    """Two sensors, two constants, a nearly constant column, sixtieths and a sentinel."""
    rng = np.random.default_rng(seed)
    flow, head, steady, level = rng.normal([50, 7, 2.9764, 5], [3, 0.4, 2e-4, 1], (n, 4)).T
    level[::10] = -9999.987654
    constants = np.tile([190 / 9, 0.00123], (n, 1))
    return np.column_stack([flow, head, constants, steady, rng.integers(60, size=n) / 60, level])


def exported(X, form):
    return np.char.mod(form, X).astype(float)


def test_digits_are_those_that_a_decimal_is_written_with():
    texts = ["21.11", "-0.007", "1000", "101325", "0.1", "1e-9", "9.99", "2.5e30", "0.123456789"]
    decimals = [Decimal(text).normalize() for text in texts]
    first, last = _digit_places(np.array(texts, dtype=float), DOUBLE)
    assert first.tolist() == [each.adjusted() for each in decimals]
    assert last.tolist() == [each.as_tuple().exponent for each in decimals]


@pytest.mark.parametrize("name", ["ensemble", "knn"])
def test_an_export_keeps_the_rate_and_its_faults(name):
    trained = train(create(name, random_state=0), plant(2000), ROBUST, RowMetadata(), "random")

    def alarms(X):
        return np.mean(trained.score_samples(X) < trained.detector.offset_)

    fresh = plant(1000, seed=1)
    assert 0.02 < alarms(fresh) < 0.08
    for form in FORMATS:
        for dtype in (np.float64, np.float32):
            assert alarms(exported(fresh, form).astype(dtype)) < alarms(fresh) + 0.02, form
        for fault in np.diag([0, 3, 0.2, 0.01, 0.05])[1:]:
            assert alarms(exported(fresh + np.pad(fault, (0, 2)), form)) > 0.95, (form, fault)


@pytest.mark.parametrize(
    ("usual", "rounded", "changed"),
    [
        (190 / 9, [21.1, 21.11, 21.1111], [21, 20, 21.2, 21.12, 0]),
        (1 / 3, [0.33, 0.333], [0.3, 0.34, 0]),
        (1013.25, [1013.2, 1013.3], [1013, 1010, 1013.4]),
        (0.00123, [0.0012], [0, 0.001]),
        (2021, [], [2020, 2000]),
        (12_345_678, [12_345_700], [12_345_679, 12_000_000]),
    ],
)
def test_a_constant_that_alone_is_rounded_must_keep_enough_digits(usual, rounded, changed):
    sensors = np.random.default_rng(0).normal(size=(200, 2))
    preprocessor, _ = Preprocessor.fit(np.insert(sensors, 0, usual, axis=1), ROBUST)
    rows = np.array([[value, *sensors[0]] for value in (*rounded, *changed)])
    assert preprocessor.validator.breaks_a_rule(rows).tolist() == [
        row[0] in changed for row in rows
    ]


def test_a_row_of_zeros_is_not_taken_for_small_values_rounded():
    X = np.random.default_rng(0).normal(0.02, 1e-4, size=(200, 3))
    assert Preprocessor.fit(X, ROBUST)[0].validator.breaks_a_rule(np.zeros((1, 3))).all()


@pytest.mark.parametrize("decimals", [0, 2, 15])
def test_rows_that_are_as_precise_as_the_training_rows_stay_as_they_are(decimals):
    X = np.random.default_rng(0).normal([0, 50, 1013], [1, 5, 3], size=(4000, 3)).round(decimals)
    validator = Preprocessor.fit(X[:2000], ROBUST)[0].validator
    assert np.mean(validator.transform(X[2000:]) != X[2000:]) < 0.005


def test_a_row_is_read_in_the_same_way_in_any_batch():
    preprocessor, _ = Preprocessor.fit(plant(500), ROBUST)
    rows = np.vstack([plant(5, seed=1), *(exported(plant(5, seed=1), form) for form in FORMATS)])
    alone = np.vstack([preprocessor.transform(row[None]) for row in rows])
    assert_array_equal(preprocessor.transform(rows), alone)


@pytest.mark.filterwarnings("ignore:overflow")
def test_the_largest_double_is_an_alarm():
    X = np.random.default_rng(0).normal(size=(400, 4)).round(3)
    rows = np.where(np.eye(4), np.finfo(float).max * np.array([1, -1, -1, 1]), X[:4])
    assert Preprocessor.fit(X, ROBUST)[0].validator.breaks_a_rule(rows).all()
