"""OCSVM, SVDD and DW-SVDD against scikit-learn, a general QP solver and cases worked by hand."""

import cvxopt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM

from occbench.detectors import DWSVDD, OCSVM, SVDD
from occbench.detectors._svm import solver
from occbench.detectors._svm.kernels import Gaussian, Polynomial


def rows(n, columns=5, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, columns)) + rng.choice([0, 3], size=(n, 1), p=[0.8, 0.2])


def density_weights(X, k):
    reach = NearestNeighbors(n_neighbors=k).fit(X).kneighbors()[0][:, -1]
    return 1 - reach / reach.max()


def assert_same_as_libsvm(scores, Z, X, weights, nu, gamma):
    """Compare Σ α K, and return libsvm's boundary on the same scale."""
    X, weights = X[weights > 0], weights[weights > 0]
    theirs = OneClassSVM(nu=nu, gamma=gamma, tol=1e-9).fit(X, sample_weight=weights)
    total = nu * weights.sum()
    expected = theirs.score_samples(Z) / total
    assert scores == pytest.approx(expected, abs=1e-3 * expected.std())
    return pytest.approx(theirs.offset_[0] / total, abs=1e-3 * expected.std())


@pytest.mark.parametrize(
    ("nu", "gamma", "takes_steps"), [(0.01, 1e-6, False), (0.1, 1e-3, True), (0.1, 0.2, True)]
)
def test_libsvms_stopping_rule_gives_libsvms_model_even_far_from_the_optimum(
    nu, gamma, takes_steps
):
    X, Z = rows(355), rows(100, seed=1)
    theirs = OneClassSVM(nu=nu, gamma=gamma).fit(X)
    expected = theirs.score_samples(Z) / (nu * len(X))
    stopped, solved = (
        OCSVM(nu=nu, gamma=gamma, libsvm_tol=tol, threshold="mean-std").fit(X)
        for tol in (1e-3, None)
    )
    assert bool(stopped.n_iter_) == bool(theirs.n_iter_) == takes_steps
    assert stopped.score_samples(Z) == pytest.approx(expected, abs=1e-3 * expected.std())
    if not takes_steps:
        assert abs(solved.score_samples(Z) - expected).max() > 0.1 * expected.std()


# Above 1,024 rows the solver works in float32 and on working sets. The last has many free rows.
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "nu", "gamma"),
    [(200, 0.1, 0.2), (200, 0.9, 0.01), (3000, 0.1, 0.001), (3000, 0.5, 0.2), (2500, 0.01, 1.5)],
)
def test_ocsvm_matches_scikit_learn(n, nu, gamma, weighted):
    X, Z = rows(n), rows(300, seed=1)
    X[-20:] = X[:20]
    weights = np.random.default_rng(2).uniform(-0.5, 2, n).clip(0) if weighted else np.ones(n)
    model = OCSVM(nu=nu, gamma=gamma, threshold="native").fit(X, sample_weight=weights)
    assert model.offset_ == assert_same_as_libsvm(model.score_samples(Z), Z, X, weights, nu, gamma)
    # The training scores come from the solver's gradient, not from scoring.
    mean = np.average(model.score_samples(X), weights=weights)
    assert model.calibration_.mean == pytest.approx(mean, abs=1e-4 * model.calibration_.std + 1e-8)


@pytest.mark.parametrize("n", [300, 2500])
def test_dwsvdd_matches_weighted_scikit_learn(n):
    X, Z = rows(n), rows(300, seed=1)
    X[-30:] = np.repeat(X[:3], [2, 8, 20], axis=0)
    model = DWSVDD(nu=0.1, gamma=0.1, n_neighbors=5, threshold="native").fit(X)
    similarities = (model.score_samples(Z) + 1 + model.centre_norm_) / 2
    assert_same_as_libsvm(similarities, Z, X, density_weights(X, 5), 0.1, 0.1)


@pytest.mark.parametrize("kind", [SVDD, DWSVDD])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_svdd_matches_a_general_qp_solver(kind, kernel):
    X, Z, C = rows(120) + 1, rows(50, seed=1), 0.05
    upper = C * (density_weights(X, 5) if kind is DWSVDD else np.ones(len(X)))
    model = kind(C=C, kernel=kernel, gamma=0.1, degree=3, coef0=1, tol=1e-8, threshold="native")
    model.fit(X)

    def K(A, B):
        return pairwise_kernels(A, B, kernel, filter_params=True, gamma=0.1, degree=3, coef0=1)

    X, upper = X[upper > 0], upper[upper > 0]
    n, gram = len(X), K(X, X)
    box = np.vstack([-np.eye(n), np.eye(n)]), np.concatenate([np.zeros(n), upper])
    problem = 2 * gram, -np.diag(gram), *box, np.ones((1, n)), np.ones(1)
    options = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-11}
    alpha = np.ravel(cvxopt.solvers.qp(*map(cvxopt.matrix, problem), options=options)["x"])

    def squared_distances(A):
        return np.diag(K(A, A)) - 2 * K(A, X) @ alpha + alpha @ gram @ alpha

    assert -model.score_samples(Z) == pytest.approx(squared_distances(Z), rel=1e-5)
    on_sphere = X[(alpha > 1e-5) & (alpha < upper - 1e-5)]
    assert squared_distances(on_sphere) == pytest.approx(model.squared_radius_, rel=1e-5)
    assert len(on_sphere)


def assert_optimal(sphere, D, upper, tol):
    """The conditions are sufficient, since the problem is convex. D is computed independently."""
    alpha = sphere.alpha
    gradient = D @ alpha
    slack = 2 * tol * max(gradient.std(), 1e-4 * gradient.mean()) + 1e-12 * D.max()
    assert sphere.converged
    assert alpha.sum() == pytest.approx(1)
    assert ((alpha >= 0) & (alpha <= upper)).all()
    assert gradient[alpha < upper].max(initial=0) <= gradient[alpha > 0].min() + slack


def kernel_and_distances(name, X, gamma):
    if name == "rbf":
        return Gaussian(gamma), -2 * np.expm1(-gamma * cdist(X, X, "sqeuclidean"))
    kernel = Polynomial() if name == "linear" else Polynomial(gamma, 2, 1.0)
    gram = (kernel.gamma * X @ X.T + kernel.coef0) ** kernel.degree
    return kernel, np.diag(gram)[:, None] + np.diag(gram) - 2 * gram


# Hypothesis draws integers partly from the modules that are loaded, so those would not be fixed.
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    seed=st.sampled_from(range(1000)),
    n=st.sampled_from([2, 3, 13, 100, 1100, 1500]),
    columns=st.sampled_from(range(1, 13)),
    name=st.sampled_from(["rbf", "linear", "poly"]),
    gamma=st.sampled_from([1e-6, 1e-3, 0.1, 1, 30]),
    nu=st.sampled_from([1e-4, 0.01, 0.1, 0.5, 0.99]),
    share_of_zeros=st.sampled_from([0, 0.5]),
)
def test_the_solution_is_optimal(seed, n, columns, name, gamma, nu, share_of_zeros):
    X, rng = rows(n, columns, seed), np.random.default_rng(seed)
    weights = rng.exponential(size=n) * (rng.uniform(size=n) >= share_of_zeros)
    weights[-1] = 1
    upper = np.minimum(weights / weights.sum() / nu, 2)
    kernel, D = kernel_and_distances(name, X, gamma)
    assert_optimal(solver.solve(kernel.distances(X, 1e-4), upper, 1e-4, 10**6), D, upper, 1e-4)


@pytest.mark.xfail(
    reason="the gradient's spread is then so small that float32 rounding exceeds tol"
)
def test_the_solution_is_optimal_where_nearly_every_row_is_on_the_sphere():
    test_the_solution_is_optimal.hypothesis.inner_test(0, 1100, 1, "rbf", 1, 1e-4, 0)


@pytest.mark.parametrize("n", [10, 1500])
def test_every_twelfth_row_may_have_a_bound_of_zero(n):
    X, upper = rows(n), np.full(n, 5 / n)
    upper[:: solver.COARSE_STRIDE] = 0
    kernel, D = kernel_and_distances("rbf", X, 0.1)
    assert_optimal(solver.solve(kernel.distances(X, 1e-4), upper, 1e-4, 10**6), D, upper, 1e-4)


def test_three_points_on_a_line():
    model = SVDD(kernel="linear", C=1, threshold="native").fit([[0], [1], [10]])
    assert model.squared_radius_ == pytest.approx(25)
    assert model.score_samples([[5], [7], [-1]]) == pytest.approx([0, -4, -36], abs=1e-9)
    assert model.predict([[0], [10], [10.01]]).tolist() == [1, 1, -1]


def test_with_no_free_support_vector_the_radius_is_midway():
    model = SVDD(kernel="linear", C=0.5, threshold="native").fit([[-2], [-1], [1], [2]])
    assert model.score_samples([[0], [3]]) == pytest.approx([0, -9], abs=1e-9)
    assert model.squared_radius_ == pytest.approx(2.5)


@pytest.mark.parametrize("n", [300, 2000])
def test_a_tiny_gamma_gives_the_linear_sphere(n):
    X, gamma = rows(n), 1e-10  # 2 − 2·exp(−γd²) tends to 2γd².
    linear = SVDD(kernel="linear", threshold="native").fit(X)
    gaussian = SVDD(gamma=gamma, threshold="native").fit(X)
    assert gaussian.score_samples(X) / (2 * gamma) == pytest.approx(
        linear.score_samples(X), rel=2e-3, abs=2e-3
    )


def test_a_tiny_nu_gives_the_hard_sphere():
    X = rows(300)
    model = SVDD(nu=1e-12, threshold="native").fit(X)
    hard = SVDD(C=1, threshold="native").fit(X)
    assert model.score_samples(X) == pytest.approx(hard.score_samples(X), abs=1e-4)
    assert (model.predict(X) == 1).all()


@pytest.mark.parametrize("kind", [OCSVM, SVDD, DWSVDD])
def test_tiny_weights_and_rows_of_no_weight_change_nothing(kind):
    X, model = rows(200), kind(threshold="native")
    expected = model.fit(X).decision_function(X)
    tiny = model.fit(X, sample_weight=np.full(200, 1e-12)).decision_function(X)
    assert tiny == pytest.approx(expected, abs=1e-5)
    model.fit(np.vstack([X, X + 50]), sample_weight=np.repeat([1, 0], 200))
    assert model.decision_function(X) == pytest.approx(expected, abs=1e-12)


def test_equal_densities_give_plain_svdd():
    square, Z = [[0, 0], [0, 1], [1, 0], [1, 1]], rows(5, 2)
    weighted = DWSVDD(n_neighbors=1, threshold="native").fit(square).score_samples(Z)
    assert weighted == pytest.approx(SVDD(threshold="native").fit(square).score_samples(Z))


def test_reaching_the_step_limit_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        OCSVM(max_iter=3).fit(rows(300))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVDD(C=0.001), "infeasible"),
        (OCSVM(nu=1.5), "at most 1"),
        (OCSVM(gamma="auto"), "gamma must be a positive number"),
        (SVDD(kernel="sigmoid"), "kernel must be one of"),
        (DWSVDD(n_neighbors=0), "n_neighbors must be a positive whole number"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows(200))
