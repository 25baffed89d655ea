"""What every registered detector promises, with its default settings but for shorter training."""

import warnings

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from occbench.detectors import available, create

BUILT_IN = [
    name
    for name, kind in available().items()
    if kind.__module__.startswith(("occbench.detectors.", "sklearn."))
]
pytestmark = pytest.mark.parametrize("name", BUILT_IN)
QUICKER = {
    "dte": {"hidden_sizes": (64, 64), "max_steps": 60},
    "deep-svdd": {"pretraining_epochs": 3, "epochs": 3},
    "goad": {"n_transformations": 32},
    "iforest": {"n_estimators": 30},
}


def normal_rows(n, seed=0):
    """Two clusters near a plane in six columns."""
    rng = np.random.default_rng(seed)
    plane = rng.normal(size=(n, 2)) + rng.choice([-2, 2], size=(n, 1))
    return plane @ [[1, 0, 1, -1, 0.5, 0], [0, 1, -1, 0.5, 0, 1]] + 0.1 * rng.normal(size=(n, 6))


def odd_rows(n):
    return 10 * np.random.default_rng(9).normal(size=(n, 6))


def fitted(name, X, **params):
    return create(name, random_state=0, **QUICKER.get(name, {}), **params).fit(X)


def test_passes_scikit_learns_checks(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its data sets are too small to calibrate 5%.
        # It expects a parameter named contamination to set the cut, as it does the native one.
        params = {"threshold": "native"} if name == "iforest" else {}
        check_estimator(create(name, **QUICKER.get(name, {}), **params))


def test_flags_five_percent_of_fresh_normal_rows(name):
    model = fitted(name, normal_rows(4000))
    rate = np.mean(model.predict(normal_rows(4000, seed=1)) == -1)
    # Three standard errors, from 800 held-out rows and 4,000 fresh ones.
    assert rate == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 * (1 / 800 + 1 / 4000)))


def test_mean_std_cuts_one_deviation_below_the_mean(name):
    model = fitted(name, X := normal_rows(300), threshold="mean-std")
    assert not len(model.calibration_.held_out)
    if name == "kde":  # Its tail is too long for a sample to settle, so each row is left out.
        kernel = multivariate_normal(np.zeros(6), model.bandwidth_**2)
        logs = [kernel.logpdf(np.delete(X, at, axis=0) - row) for at, row in enumerate(X)]
        scores, allowed = logsumexp(logs, axis=1) - np.log(len(X) - 1), 1e-4
    elif name in ("ebfdd", "ensemble", "knn", "lof", "patch-knn"):
        # No row is its own neighbour, so training rows score as fresh ones do. The allowance is
        # three standard errors of a mean less a deviation, for scores with a long tail.
        scores, allowed = model.score_samples(normal_rows(3000, seed=1)), 3 * 2 / np.sqrt(len(X))
    else:
        scores, allowed = model.score_samples(X), 0.005
    assert model.offset_ == pytest.approx(scores.mean() - scores.std(), abs=allowed * scores.std())


def test_a_seed_decides_the_scores_and_the_input_is_left_alone(name):
    X, Z = normal_rows(200), normal_rows(20, seed=1)
    X.flags.writeable = Z.flags.writeable = False
    assert np.array_equal(fitted(name, X).score_samples(Z), fitted(name, X).score_samples(Z))


def test_a_row_scores_the_same_alone(name):
    model, Z = fitted(name, normal_rows(200)), np.vstack([normal_rows(600, seed=1), odd_rows(5)])
    alone = [model.score_samples(row[None])[0] for row in Z[-10:]]
    assert alone == pytest.approx(model.score_samples(Z)[-10:], rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(("scale", "shift"), [(20, 128), (1e6, 1e9), (1e-6, 0)])
def test_defaults_work_at_any_scale(name, scale, shift):
    X, Z = normal_rows(300), np.vstack([normal_rows(100, seed=1), odd_rows(100)])
    is_normal = np.arange(200) < 100
    plain = fitted(name, X).score_samples(Z)
    scaled = fitted(name, X * scale + shift).score_samples(Z * scale + shift)
    assert roc_auc_score(is_normal, plain) > 0.95
    assert roc_auc_score(is_normal, scaled) == pytest.approx(
        roc_auc_score(is_normal, plain), abs=0.01
    )


def test_rows_beyond_every_kernel_are_flagged(name):
    assert (fitted(name, normal_rows(200)).predict(1e6 * odd_rows(20)) == -1).all()


@pytest.mark.parametrize("threshold", [0.05, "mean-std"])
def test_identical_rows_are_not_flagged_against_themselves(name, threshold):
    X = np.tile([0.1, -3.0, 7e5], (120, 1))
    assert (fitted(name, X, threshold=threshold).predict(X) == 1).all()


def test_a_few_distinct_rows_give_finite_scores(name):
    X = np.repeat(normal_rows(4), [100, 15, 4, 1], axis=0)
    assert np.isfinite(fitted(name, X).score_samples(odd_rows(5))).all()


def test_too_few_rows_for_the_rate_cut_at_the_lowest_held_out_score(name):
    with pytest.warns(UserWarning, match=r"rate is 1/9, not 0\.05.*95 normal rows"):
        model = fitted(name, normal_rows(40))
    assert model.offset_ == pytest.approx(model.calibration_.held_out.min())
    assert (model.predict(odd_rows(20)) == -1).any()
