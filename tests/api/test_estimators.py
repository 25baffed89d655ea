"""Estimators, arrays and DataFrames, where the commands take names and files."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import occbench
from occbench.detectors import KNN, load_plugin

RNG = np.random.default_rng(0)
Y = np.arange(260) % 13 == 0
X = RNG.normal(size=(260, 3)) + np.outer(Y, [2.5, 0, 0])
FRAME = pd.DataFrame(X, columns=["load", "heat", "flow"]).assign(status=Y.astype(int))
SCENARIO = occbench.Scenario(X[~Y], X[Y])


class Column(BaseEstimator):
    def __init__(self, at=0):
        self.at = at

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def score_samples(self, X):
        return -X[:, self.at]


class NoEstimator:
    def __init__(self, weights):
        self._weights = np.array(weights)

    def fit(self, X):
        return self

    def score_samples(self, X):
        return -X @ self._weights


@pytest.fixture
def run(tmp_path):
    def run(suite, out="out", **options):
        results = occbench.run(suite, tmp_path / out, **{"repeats": 2, "debug": True} | options)
        assert not results.problems()
        return results

    return run


def anomalies_scores(results, detector):
    scores = results.scores(detector=detector, repeat=0)
    return np.sort(scores["anomaly_score"][scores["is_anomalous"] == 1])


def test_each_instance_runs_with_its_own_hyperparameters(run):
    squared = make_pipeline(FunctionTransformer(lambda rows: rows**2), Column(2))
    detectors = [Column(), Column(at=np.int64(1)), squared, NoEstimator([1, 0, 2]), "knn"]
    results = run(SCENARIO, detectors=detectors)
    expected = {"Column()": X[Y, 0], "Column(at=1)": X[Y, 1], "Pipeline": X[Y, 2] ** 2}
    expected["NoEstimator"] = X[Y] @ [1, 0, 2]
    assert list(results.runs["detector"].unique()) == [*expected, "knn"]
    for label, scores in expected.items():
        assert anomalies_scores(results, label) == pytest.approx(np.sort(scores))


def test_an_instance_gives_what_its_name_and_parameters_give(run):
    instances = {"a": KNN(n_neighbors=2), "b": IsolationForest(n_estimators=5)}
    named = {
        "a": {"detector": "knn", "params": {"n_neighbors": 2}},
        "b": {"detector": "sklearn.ensemble.IsolationForest", "params": {"n_estimators": 5}},
    }
    one = run({"scenarios": {"mine": SCENARIO}, "detectors": instances})
    other = run({"detectors": named}, "other", scenarios={"mine": SCENARIO})
    assert one.runs["trial"].equals(other.runs["trial"])


def test_a_changed_pipeline_or_changed_rows_are_never_taken_from_the_store(run):
    class Last(BaseEstimator):  # As in a notebook, a worker cannot import this.
        def fit(self, X, y=None):
            self.is_fitted_ = True
            return self

        def score_samples(self, X):
            return -X[:, -1]

    for at, rows in (0, X), (1, X), (1, 2 * X):
        column = FunctionTransformer(np.take, kw_args={"indices": [at], "axis": 1})
        pipeline = make_pipeline(column, Last())
        results = run(occbench.Scenario(rows[~Y], rows[Y]), detectors=pipeline, debug=False, jobs=1)
        assert anomalies_scores(results, "Pipeline") == pytest.approx(np.sort(rows[Y, at]))


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, csr_array, np.ndarray.tolist])
def test_x_and_y_are_read_as_their_file_is(run, tmp_path, convert):
    np.savez(tmp_path / "rows.npz", X=X, y=Y)
    scenarios = {"file": {"file": tmp_path / "rows.npz", "normal": 0}, "pair": (convert(X), Y)}
    means = occbench.Ranking.of(run({"scenarios": scenarios}, detectors="knn"), "roc_auc").mean
    assert means.at["pair", "knn"] == means.at["file", "knn"] > 0.75


def test_a_built_in_scenario_is_the_same_as_an_object(run):
    digits = occbench.load_dataset("digits").scenario(normal=3, anomalous=8)
    scenarios = {"named": {"dataset": "digits", "normal": 3, "anomalous": 8}, "object": digits}
    means = occbench.Ranking.of(run({"scenarios": scenarios}, detectors="knn")).mean
    assert means.at["named", "knn"] == means.at["object", "knn"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, 1 - 2 * Y), "y must be 0 for a normal row and 1 for an anomaly.*-1, 1"),
        ((X, Y[1:]), "260 rows, but y has 259"),
        (occbench.Scenario(X, X[:, :2]), "two matrices of one width"),
    ],
)
def test_data_that_could_be_misread_is_refused(run, data, message):
    with pytest.raises(ValueError, match=message):
        run(data, detectors="knn")


def test_an_object_that_cannot_score_is_refused(run):
    with pytest.raises(ValueError, match=r"StandardScaler .* no method score_samples"):
        run(SCENARIO, detectors=StandardScaler())


def test_a_folder_holds_no_rows_and_verifies_once_it_is_given_them(run):
    results = run((FRAME[["load", "heat"]], Y), detectors=[Column(1), "knn"])
    assert not any(X[0, 0].tobytes() in path.read_bytes() for path in results.folder.iterdir())
    with pytest.raises(ValueError, match="give them again, as data="):
        occbench.verify(results)
    assert occbench.verify(results, trials=1, jobs=1, data=(FRAME[["load", "heat"]], Y)).agrees
    assert not occbench.verify(results, trials=1, jobs=1, data=(X[::-1, :2], Y)).agrees


def test_comparing_a_frame_is_comparing_its_file_and_fit_repeats_it(tmp_path):
    FRAME[:180].to_parquet(early := tmp_path / "early.parquet")
    FRAME[180:].to_parquet(late := tmp_path / "late.parquet")
    options = {"normal": 0, "ignore": "flow", "detectors": "knn", "repeats": 2, "report": False}
    pairs = (early, late), (FRAME[:180], FRAME[180:])
    from_file, from_frame = (
        occbench.compare(table, "status", test=test, out=tmp_path / str(at), jobs=1, **options)
        for at, (table, test) in enumerate(pairs)
    )
    assert from_frame.runs["trial"].equals(from_file.runs["trial"])
    assert occbench.fit(FRAME, comparison=from_frame).schema.names == ["heat", "load"]


@pytest.mark.parametrize(
    "estimator", [Column(), make_pipeline(StandardScaler(), GaussianMixture()), KNN(n_neighbors=9)]
)
def test_an_estimator_becomes_a_model_file_and_is_left_unfitted(estimator, tmp_path):
    before = repr(vars(estimator))
    (model := occbench.fit((X, Y), estimator)).save(tmp_path / "model")
    assert model.trained.n_train == 0.8 * (~Y).sum()
    scores = occbench.load(tmp_path / "model").score_samples(X)
    assert np.array_equal(scores, model.score_samples(X))
    assert roc_auc_score(Y, -scores) > 0.8
    assert repr(vars(estimator)) == before


def test_check_takes_an_instance():
    assert not any(occbench.check(make_pipeline(StandardScaler(), GaussianMixture())).values())
    assert any(occbench.check(Column(at=99)).values())


def test_a_model_needs_no_plug_in_that_a_parameter_only_resembles(tmp_path):
    code = (
        "import occbench, sklearn.svm\n"
        "@occbench.register({0!r})\n"
        "class {0}(sklearn.svm.OneClassSVM): pass\n"
    )
    for name in "linear", "mine":
        (tmp_path / f"{name}.py").write_text(code.format(name))
        load_plugin(tmp_path / f"{name}.py")
    for name in "mine", "sklearn.svm.OneClassSVM", "svdd":
        occbench.fit(X, name, params={"kernel": "linear"}).save(tmp_path / "model")
        with np.load(tmp_path / "model") as archive:
            assert f'"detectors": ["{name}"]'.encode() in archive["model.json"]


def test_two_classes_of_one_name_are_never_run_as_one(run):
    def defined():
        class Mine(Column):
            pass

        return Mine()

    with pytest.raises(ValueError, match=r"two different classes called .*Mine"):
        run(SCENARIO, detectors=[defined(), defined()])


def test_a_detector_that_json_cannot_describe_keeps_its_threshold():
    detector = KNN(threshold=0.3, random_state=np.random.RandomState(0))
    assert np.mean(occbench.fit(X, detector).predict(RNG.normal(size=(999, 3))) < 0) > 0.15


def test_headings_may_be_numbers():
    model = occbench.fit(pd.DataFrame(np.c_[Y, X]), "knn", label=0, normal=0, ignore=1)
    assert (model.schema.names, model.trained.n_train) == (["2", "3"], 192)
