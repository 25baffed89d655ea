"""Reuse between consecutive fits saves work and never changes a result."""

import warnings
from functools import partial

import numpy as np
import pytest

from occbench.detectors import create
from occbench.detectors._numerics.neighbour_tree import Tree
from occbench.detectors.sharing import KEPT, SharedWork, shared, sharing

X = np.random.default_rng(0).normal(size=(300, 6))

# Each candidate changes one thing, so that any input missing from a key shows.
CHANGES = {
    "rbfdd": [
        ("epochs", 2), ("epochs", 4), ("epochs", 3), ("beta", 0.5), ("lam", 0.5),
        ("learning_rate", 0.1), ("batch_size", 8), ("n_kernels", 4), ("rescale", False),
        ("random_state", 1), ("threshold", "mean-std"),
    ],
    "aen": [
        ("epochs", 2), ("epochs", 4), ("epochs", 3), ("hidden_activation", "relu"),
        ("rescale", False), ("output_activation", "sigmoid"), ("learning_rate", 0.1),
        ("batch_size", 8), ("n_hidden", 2), ("random_state", 1), ("threshold", "mean-std"),
    ],
    "dwsvdd": [("nu", 0.2), ("gamma", 0.5), ("n_neighbors", 2), ("random_state", 1)],
}  # fmt: skip


@pytest.mark.parametrize("name", CHANGES)
def test_sharing_changes_no_score(name):
    work, params = SharedWork(), {"random_state": 0}
    for key, value in CHANGES[name]:
        params[key] = value
        with sharing(work):
            model = create(name, **params).fit(X)
        assert np.array_equal(
            model.score_samples(X), create(name, **params).fit(X).score_samples(X)
        )
    assert work.seconds_saved > 0

    with sharing(work):
        model = create(name, **params).fit(X**2)
    assert np.array_equal(model.score_samples(X), create(name, **params).fit(X**2).score_samples(X))


def test_knn_lof_and_dwsvdd_search_the_same_rows_once(monkeypatch):
    rows, fresh = np.split(X.round().astype(np.float32), [250])  # With copies and ties.
    rows, names = np.vstack([rows, rows[:60]]), ["knn", "dwsvdd", "lof"]
    apart = [create(name, random_state=0).fit(rows).score_samples(fresh) for name in names]

    trees, plant, work = [], Tree.of, SharedWork()
    monkeypatch.setattr(Tree, "of", lambda *inputs: trees.append(inputs) or plant(*inputs))
    with sharing(work):
        together = [create(name, random_state=0).fit(rows).score_samples(fresh) for name in names]
    assert np.array_equal(together, apart)
    assert len(trees) == 3  # For the training, held-out and fresh rows.
    assert work.seconds_saved > 0


def test_each_call_gets_its_own_value():
    def plus(amount):
        return lambda x: x + amount

    items = [1]
    with sharing(SharedWork()):
        assert [shared(lambda x: x + 1, 5), shared(lambda x: x * 2, 5)] == [6, 10]
        assert [shared(plus(n), 5) for n in (1, 2)] == [6, 7]
        assert [shared(partial(pow, n), 2) for n in (2, 3)] == [4, 9]
        assert [shared(text.count, "a") for text in ("a", "aa")] == [1, 2]
        assert [shared(repr, one) for one in (1, 1.0, True)] == ["1", "1.0", "True"]
        assert [shared(np.copy, np.zeros(1, kind)).dtype for kind in "if"] == ["i", "f"]
        assert [shared(sum, items), items.append(2), shared(sum, items)] == [1, None, 3]


def test_a_function_that_is_defined_again_is_run_again(monkeypatch):
    values = []
    with sharing(SharedWork()):
        for function in (lambda: 1, lambda: 2):
            function.__qualname__ = "edited"
            monkeypatch.setitem(globals(), "edited", function)
            values.append(shared(function))
    assert values == [1, 2]


def test_only_the_latest_results_are_kept():
    with sharing(work := SharedWork()):
        for size in range(20):
            shared(np.zeros, size)
    assert sum(map(len, work.latest.values())) == KEPT


def complaining(value):
    warnings.warn("odd rows", stacklevel=1)
    return value


def test_reused_work_warns_as_it_first_did():
    with sharing(work := SharedWork()):
        for _ in range(2):
            with pytest.warns(UserWarning, match="odd rows"):
                assert shared(complaining, 1) == 1
    assert work.seconds_saved
