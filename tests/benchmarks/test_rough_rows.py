"""Sentinels, constants, blanks and copies, under the robust step, whichever detector learns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Preprocessor, Recipe
from occbench.detectors import create
from occbench.training.train import train

QUICK = {
    "ensemble": {},
    **{
        name: {}
        for name in ("aen", "dwsvdd", "ebfdd", "kde", "knn", "lof", "ocsvm", "rbfdd", "svdd")
    },
    "iforest": {"n_estimators": 20},
}
ROBUST = Recipe(("robust",), is_table=True)
NAMES = ["temp", "b", "c", "d", "e"]
every_detector = pytest.mark.parametrize("name", QUICK)


def sensors(n, seed=0, width=4):
    return np.random.default_rng(seed).normal(20, 1, size=(n, width))


def with_column(X, value):
    return np.column_stack([X, np.broadcast_to(value, len(X))])


def blanked(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def fitted(X, name="knn", recipe=ROBUST, threshold=0.05):
    detector = create(name, random_state=0, threshold=threshold, **QUICK[name])
    return train(detector, X, recipe, RowMetadata(), "random")


def alarms(trained, X):
    return np.mean(trained.score_samples(X) < trained.detector.offset_)


def test_ordinary_rows_are_only_standardised():
    X, fresh = sensors(500), sensors(500, 1)
    X[:, 0], fresh[:, 0] = np.sinh(X[:, 0] - 20), np.sinh(fresh[:, 0] - 20)  # Long tails.
    plain = fitted(X, recipe=Recipe(("standardise",), is_table=True))
    assert_array_equal(fitted(X).score_samples(fresh), plain.score_samples(fresh))


@every_detector
def test_one_sentinel_does_not_hide_a_fault(name):
    X, hot = sensors(1000), sensors(100, 1)
    X[[3], 0], hot[:, 0] = -9999, 60
    trained = fitted(X, name)
    assert alarms(trained, hot) == 1
    assert alarms(trained, sensors(1000, 2)) < 0.1


@pytest.mark.parametrize(
    "codes", [[-9999], [65535, -999], [np.inf], [1e300], [0] * 60, [-9999] * 600]
)
def test_sentinels_leave_the_scale_and_the_rate_alone(codes):
    X, fresh, warm = sensors(1000), sensors(1000, 1), sensors(200, 2)
    X[: len(codes), 0] = fresh[: len(codes), 0] = codes
    warm[:, 0] = 27  # Inside the range, so the detector itself must see it.
    trained = fitted(X)
    assert not trained.preprocessor.validator.breaks_a_rule(warm).any()
    assert alarms(trained, warm) == 1
    assert alarms(trained, fresh) < 0.09


def test_each_column_has_its_own_sentinels():
    X = sensors(1000)
    X[:100, 0], X[100:200, 1], X[[200, 201], 2], X[202, 1] = 0, -9999, 0, 0
    preprocessor, _ = Preprocessor.fit(X, ROBUST)
    assert preprocessor.remarks(NAMES) == ["Read as blank: 0 in temp, -9999 in b."]
    for code, own in [(0, 0), (-9999, 1)]:
        reasons = preprocessor.validator.reasons(np.where(np.eye(4), code, 20.0), NAMES)
        assert ["is outside" in reason for reason in reasons] == [at != own for at in range(4)]


def test_a_sentinel_that_is_scattered_over_many_columns_keeps_the_rate_and_the_scale():
    X = np.nan_to_num(blanked(sensors(2000, width=40), 0.004), nan=-9999)
    trained, fresh = fitted(X[:1000]), X[1000:]
    assert alarms(trained, fresh) < 0.09
    assert alarms(trained, fresh + 1.5) > 0.9


@pytest.mark.parametrize("name", ["ensemble", "iforest", "ocsvm"])
@pytest.mark.parametrize(
    ("usual", "ever_worse"),
    [
        (0, [0.34, 3.4, 340, 1e200, np.inf]),
        (1e-9, [2e-9, -7e-9, 1]),
        (sensors(300, 1)[:, 0], [50, -500, 1e9, 1e12]),
    ],
)
def test_a_worse_violation_scores_lower(name, usual, ever_worse):
    trained = fitted(with_column(sensors(300), usual), name)
    rows = with_column(np.full((len(ever_worse), 4), 20.0), ever_worse)
    assert trained.preprocessor.validator.breaks_a_rule(rows).all()
    assert (np.diff(trained.score_samples(rows)) < 0).all()


def test_each_further_blank_is_more_severe():
    validator = Preprocessor.fit(sensors(300), ROBUST)[0].validator
    severity = validator.severity(np.where(np.tri(5, 4, -1), np.nan, 20))
    assert severity[0] == 0
    assert (np.diff(severity) >= 1).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("sigma", "strays"), [(0.5, []), (1.2, []), (1.2, [0, 3]), (1.7, [])])
def test_a_log_normal_column_that_falls_to_a_thousandth_is_an_alarm(sigma, strays, sign):
    values = np.random.default_rng(0).lognormal(10, sigma, 3000)
    values[: len(strays)] = strays
    X = with_column(sensors(3000), sign * values)
    trained, fresh = fitted(X[:1500], "ensemble"), X[1500:]
    assert 0.02 < alarms(trained, fresh) < 0.1
    fresh[:, -1] = sign * np.exp(10) / 1000
    assert alarms(trained, fresh) > 0.95


@pytest.mark.parametrize(
    ("column", "is_ordinary"),
    [
        (np.exp(sensors(1000, 1)[:, 0] - 20), False),
        (np.exp(sensors(1000, 1)[:, 0] - 20) * (np.arange(1000) % 5 > 0), True),
        (np.exp(2.5 * (sensors(1000, 1)[:, 0] - 20)), True),  # Many could be rounded to 0.
    ],
)
def test_zero_in_a_long_tailed_column_is_an_alarm_unless_it_is_ordinary(column, is_ordinary):
    trained = fitted(with_column(sensors(1000), column), "ensemble")
    assert alarms(trained, with_column(sensors(200, 2), 0)) == pytest.approx(
        0.05 if is_ordinary else 1, abs=0.05
    )


def test_a_second_state_of_the_machine_is_no_sentinel():
    X = sensors(1000)
    X[:60, 0] -= 500
    preprocessor, rows = Preprocessor.fit(X, ROBUST)
    assert_allclose(rows, (X - X.mean(axis=0)) / X.std(axis=0))
    assert not preprocessor.validator.breaks_a_rule(X).any()


@every_detector
@pytest.mark.parametrize(("usual", "other"), [(0, 0.03), (1e-9, 7e-9), (20240101, 20240102)])
def test_another_value_of_a_constant_is_an_alarm(name, usual, other):
    trained = fitted(with_column(sensors(200), usual), name)
    assert alarms(trained, with_column(sensors(50, 1), other)) == 1
    assert not trained.preprocessor.validator.breaks_a_rule(
        with_column(sensors(50, 1), usual)
    ).any()


def test_a_constant_is_the_same_in_single_precision_and_despite_one_glitch():
    X = with_column(sensors(200), np.float32(0.1))
    X[7, -1] = -9999
    preprocessor, _ = Preprocessor.fit(X, ROBUST)
    fresh = with_column(sensors(2, 1), [0.1, 0.1001])
    assert preprocessor.validator.reasons(fresh, NAMES) == [
        "",
        "e is not 0.1, as it was in training",
    ]


def test_a_new_value_of_constant_text_is_an_alarm():
    trained = fitted(with_column(sensors(200), 0), "iforest", Recipe(("robust",), True, (4,)))
    assert alarms(trained, with_column(sensors(50, 1), 1)) == 1


def test_columns_that_are_constant_by_chance_keep_the_rate():
    rng = np.random.default_rng(0)
    X = np.hstack([sensors(1500), rng.random((1500, 400)) < 0.001])
    assert alarms(fitted(X[:500]), X[500:]) < 0.1


SPARSE = {
    "quantities": lambda rng, filled: np.where(filled, rng.integers(1, 4, filled.shape), np.nan),
    "measurements": lambda rng, filled: np.where(filled, rng.normal(50, 9, filled.shape), np.nan),
    "counts": lambda rng, filled: filled * rng.geometric(0.7, filled.shape),
    "amounts": lambda rng, filled: filled * rng.lognormal(size=filled.shape),
}


@pytest.mark.parametrize("kind", SPARSE)
@pytest.mark.parametrize("n", [60, 400])
def test_sparse_tables_keep_the_rate_and_the_rules_of_their_dense_columns(kind, n):
    rng, rates = np.random.default_rng(0), []
    for seed in range(5):
        sparse = SPARSE[kind](rng, rng.random((n + 200, 120)) < 0.8 / np.arange(1, 121) ** 1.3)
        X = np.hstack([with_column(sensors(n + 200, seed, width=1), 7), sparse])
        trained, fresh = fitted(X[:n], "ensemble"), X[n:]
        faults = [fresh + size * np.eye(X.shape[1])[at] for at, size in [(0, 8), (1, 0.01)]]
        rates.append([alarms(trained, rows) for rows in (fresh, *faults)])
    false_alarms, *detection = np.mean(rates, axis=0)
    assert false_alarms < 2 * max(0.05, 1 / (n // 5 + 1))
    assert min(detection) > 0.9


@pytest.mark.parametrize("name", ["ocsvm", "lof", "iforest"])
def test_a_broken_rule_is_an_alarm_under_every_threshold(name):
    trained = fitted(with_column(sensors(300), 0), name)
    scores = trained.score_samples(with_column(sensors(50, 1), 1e-6))
    for rule in (1e-6, 0.5, "mean-std", "native"):
        assert scores.max() < trained.detector.calibration_.threshold(rule)


@every_detector
def test_a_row_of_blanks_is_an_alarm(name):
    assert alarms(fitted(blanked(sensors(300), 0.1), name), np.full((1, 4), np.nan)) == 1


def test_a_dead_sensor_is_an_alarm_unless_it_was_often_blank():
    X = sensors(500)
    X[:50, 1] = np.nan
    fresh = np.array([[np.nan, 20, 20, 20], [20, np.nan, 20, 20], [np.nan] * 4])
    reasons = fitted(X).preprocessor.validator.reasons(fresh, NAMES)
    assert reasons == ["temp is blank", "", "every measurement is blank"]


@pytest.mark.parametrize(("width", "share"), [(4, 0.002), (4, 0.3), (2, 0.5), (200, 0.001)])
def test_blanks_in_training_keep_the_rate(width, share):
    X = blanked(sensors(3000, width=width), share)
    assert 0.02 < alarms(fitted(X[:1000]), X[1000:]) < 0.085


def test_held_out_rows_that_break_a_rule_use_up_the_rate():
    X = sensors(15_000, width=2)
    X[::40] = np.nan  # Without allowing for these, the rate would be 7.4%.
    assert alarms(fitted(X[:10_000]), X[10_000:]) == pytest.approx(0.05, abs=0.012)


@every_detector
def test_repeated_rows_are_ordinary(name):
    X = np.random.default_rng(0).integers(0, [2, 3, 3], size=(1200, 3)).astype(float)
    trained = fitted(X[:600], name)
    assert alarms(trained, X[600:]) < 0.1
    assert alarms(trained, X[600:] + 50) == 1


@every_detector
def test_a_table_of_constants(name):
    trained = fitted(np.ones((120, 2)), name)
    assert [alarms(trained, np.array([[1.0, x]])) for x in (1, 2)] == [0, 1]


def test_robust_must_come_first():
    with pytest.raises(ValueError, match="must be the first step"):
        Preprocessor.fit(sensors(20), Recipe(("min-max", "robust"), is_table=True))
