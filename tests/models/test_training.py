"""Fitting a model, and the false-alarm rate that it promises."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import betabinom

import occbench
from occbench.benchmarks.planning.suite_file import parse_settings

pytestmark = pytest.mark.filterwarnings("ignore:.*are alarms because")


def assert_rate(model, fresh, rate, held_out):
    """Cut at the k-th lowest of m scores, the count of fresh alarms is beta-binomial."""
    rank = int(rate * (held_out + 1))
    low, high = betabinom(len(fresh), rank, held_out + 1 - rank).interval(0.999)
    assert low <= occbench.score(model, fresh).is_anomaly.sum() <= high


@pytest.mark.parametrize("name", ["iforest", "knn", "ocsvm"])
def test_a_stored_model_flags_5_percent_of_fresh_normal_rows_and_a_far_one(name, readings, folder):
    occbench.Model.save(fitted := occbench.fit(readings(5000), name), "model")
    model, fresh = occbench.load("model"), readings(4000, seed=1)
    assert_rate(model, fresh, 0.05, held_out=1000)

    fresh = fresh[:50].copy()
    fresh.loc[0, ["load", "temp", "drift"]] = 2e7, -40, -0.02
    scores = occbench.score(model, fresh, explain=True)
    assert scores.is_anomaly[0] == 1 and scores.anomaly_score.idxmax() == 0
    pd.testing.assert_frame_equal(scores, occbench.score(fitted, fresh, explain=True))


@pytest.mark.filterwarnings("ignore:.*new category")
def test_the_rate_holds_when_fresh_rows_bring_new_categories(readings):
    def with_products(count, seed):
        products = np.random.default_rng(seed).zipf(1.55, count)
        return readings(count, seed).assign(product=[f"p{product}" for product in products])

    train, fresh = with_products(3000, 0), with_products(4000, 1)
    assert (~fresh["product"].isin(train["product"])).mean() > 0.03
    assert_rate(occbench.fit(train, "knn"), fresh, 0.05, held_out=600)


def test_the_default_detector_is_the_ensemble(readings):
    assert occbench.fit(readings(100)).name == "ensemble"


def test_another_rate_can_be_asked_for(readings):
    model = occbench.fit(readings(3000), "knn", params={"threshold": 0.2})
    assert_rate(model, readings(3000, seed=1), 0.2, held_out=600)


def test_too_few_rows_for_the_rate_are_reported(readings):
    with pytest.warns(UserWarning, match="false-alarm rate is 1/7"):
        occbench.fit(readings(30), "knn")


def test_scores_are_those_of_the_detector_on_standardised_columns():
    # The mean is 2 and the deviation 2, so 10 is three deviations from its neighbour, 4.
    params = {"n_neighbors": 1, "threshold": "mean-std"}
    model = occbench.fit(pd.DataFrame({"a": [0, 0, 4, 4]}), "knn", params=params)
    assert_allclose(occbench.score(model, pd.DataFrame({"a": [10, 1]})).anomaly_score, [3, 0.5])


def test_only_normal_rows_of_a_labelled_table_are_learned(readings):
    table = readings(400).assign(status=["OK", "fault"] * 200)
    table.loc[1::2, "temp"] = 100
    model = occbench.fit(table, "knn", label="Status", normal=["ok"])
    assert "on 160 normal rows; 40 more" in model.summary
    assert occbench.score(model, table.drop(columns="status")).is_anomaly[1::2].all()


def test_a_label_left_in_the_table_is_not_a_feature(readings):
    model = occbench.fit(readings(200).assign(label=[0, 1] * 100), "knn")
    assert model.schema.names == ["drift", "load", "site", "temp"]
    assert "it looks like a label" in model.summary


def test_the_seed_decides_the_model(readings):
    table, params = readings(200), {"n_estimators": 5}
    first, again, other = (
        occbench.score(occbench.fit(table, "iforest", params=params, seed=seed), table)
        for seed in (1, 1, 2)
    )
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "knn", "threshold": "best"}, "looks at test labels"),
        ({"detector": "knn", "params": {"threshold": "test-share"}}, "looks at test labels"),
        ({"detector": "rbfd"}, "did you mean 'rbfdd'"),
        ({"detector": "knn", "params": {"n_neighbours": 3}}, "did you mean 'n_neighbors'"),
        ({"detector": "knn", "params": {"threshold": 5}}, "between 0 and 1"),
        ({"detector": "iforest", "params": {"n_estimators": "many"}}, "iforest failed to train"),
        ({"detector": "knn", "label": "site"}, "both --label and --normal"),
        ({"detector": "knn", "label": "site", "normal": ["Bern"]}, "no class 'Bern'"),
        ({"detector": "knn", "label": "id", "normal": [7]}, "1 normal row"),
    ],
)
def test_bad_options_are_refused(readings, options, message):
    with pytest.raises(ValueError, match=message):
        occbench.fit(readings(100), **options)


def test_the_labels_in_an_npz_file_are_never_a_feature(folder):
    rng = np.random.default_rng(0)
    np.savez("data.npz", X=rng.normal(size=(300, 2)), y=np.arange(300) % 50)
    assert occbench.fit("data.npz", "knn").schema.names == ["x0", "x1"]
    assert "on 96 normal rows" in occbench.fit("data.npz", "knn", normal=range(20)).summary


def test_a_group_is_held_out_whole_to_set_the_threshold():
    rng = np.random.default_rng(0)

    def subjects(count, first):
        rows = np.repeat(rng.normal(size=(count, 4)), 10, axis=0)
        table = pd.DataFrame(rows + rng.normal(0, 0.05, rows.shape), columns=list("abcd"))
        return table.assign(who=np.repeat(first + np.arange(count), 10))

    known, new = subjects(60, 0), subjects(200, 60)
    by_subject = np.mean(occbench.fit(known, "knn", group="who").predict(new) < 0)
    by_row = np.mean(occbench.fit(known[list("abcd")], "knn", split="random").predict(new) < 0)
    assert by_subject < 0.15 and by_row > 0.9


def test_a_detector_whose_scores_depend_on_the_batch_is_refused(readings):
    pytest.importorskip("pyod", reason="the pyod extra is not installed")
    with pytest.raises(ValueError, match="depends on the rows that are scored with it"):
        occbench.fit(readings(200), "pyod.models.ecod.ECOD")


@pytest.mark.parametrize(
    ("name", "holds_rows"),
    [
        *((name, True) for name in ("knn", "lof", "ocsvm", "kde", "ebfdd", "ensemble")),
        *((name, False) for name in ("iforest", "rbfdd", "aen")),
        ("sklearn.neighbors.KernelDensity", True),
    ],
)
def test_fit_says_whether_the_model_holds_training_rows(readings, name, holds_rows):
    assert ("training rows, so keep" in occbench.fit(readings(120), name).summary) == holds_rows


def test_settings_are_read_as_in_a_suite():
    typed = ["nu=1e-3", "k = 5", "kernel=rbf", "on=true", "sizes=[8, 4]", "cap=None"]
    expected = {"nu": 0.001, "k": 5, "kernel": "rbf", "on": True, "sizes": [8, 4], "cap": None}
    assert parse_settings(typed) == expected
    for settings, message in [(["nu"], "NAME=VALUE"), (["k=1", "k=2"], "twice"), (["k=["], "read")]:
        with pytest.raises(ValueError, match=message):
            parse_settings(settings)
