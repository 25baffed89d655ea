"""Estimators, arrays and DataFrames, where the commands take names and files."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import occbench
from occbench.benchmarks.running import runner
from occbench.benchmarks.running.local_pool import DebugPool
from occbench.detectors import KNN, load_plugin, registry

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
        (occbench.Scenario(FRAME, FRAME.iloc[:, ::-1]), "same columns, in the same order"),
    ],
)
def test_data_that_could_be_misread_is_refused(run, data, message):
    with pytest.raises(ValueError, match=message):
        run(data, detectors="knn")


def test_an_object_that_cannot_score_is_refused(run):
    with pytest.raises(ValueError, match=r"StandardScaler .* no method score_samples"):
        run(SCENARIO, detectors=StandardScaler())


def test_a_folder_holds_no_rows_and_verifies_once_it_is_given_them(run):
    results = run((FRAME[["load", "heat"]], Y), detectors=[GaussianMixture(), "knn"])
    assert not any(X[0, 0].tobytes() in path.read_bytes() for path in results.folder.iterdir())
    with pytest.raises(ValueError, match="give them again, as data="):
        occbench.verify(results)
    assert occbench.verify(results, trials=2, jobs=1, data=(FRAME[["load", "heat"]], Y)).agrees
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
    def defined(sign):
        class Mine(Column):
            def score_samples(self, X):
                return -sign * X[:, 0]

        return Mine()

    results = run(SCENARIO, detectors=[defined(1), defined(-1)])
    for label, sign in ("Mine 1", 1), ("Mine 2", -1):
        assert anomalies_scores(results, label) == pytest.approx(np.sort(sign * X[Y, 0]))


def test_a_detector_that_json_cannot_describe_keeps_its_threshold():
    detector = KNN(threshold=0.3, random_state=np.random.RandomState(0))
    assert np.mean(occbench.fit(X, detector).predict(RNG.normal(size=(999, 3))) < 0) > 0.15


def test_headings_may_be_numbers():
    model = occbench.fit(pd.DataFrame(np.c_[Y, X]), "knn", label=0, normal=0, ignore=1)
    assert (model.schema.names, model.trained.n_train) == (["2", "3"], 192)


def test_an_estimator_gets_a_frames_columns_in_their_own_order(run):
    features = FRAME.drop(columns="status")  # By name, the one that tells would come last.
    assert run((features, Y), detectors=Column(0)).runs["roc_auc"].min() > 0.9
    suite = {"scenarios": {"mine": {"data": FRAME, "label": "status", "normal": 0}}}
    results = run(suite, "frame", detectors=Column(0))
    assert results.runs["roc_auc"].min() > 0.9
    with pytest.raises(ValueError, match="columns in the order load, heat, flow"):
        occbench.fit(FRAME.iloc[:, ::-1], comparison=results)
    assert occbench.fit(features, Column(0)).schema.names == list(features)
    assert occbench.fit(features, "knn").schema.names == sorted(features)


def test_an_array_is_read_by_position_and_only_at_the_models_width():
    model = occbench.fit(FRAME, "knn", label="status", normal=0, ignore="heat")
    expected = model.score_samples(FRAME)
    for rows in X, FRAME.to_numpy(), (X, Y):
        assert np.array_equal(model.score_samples(rows), expected)
    with pytest.raises(ValueError, match=r"the array has 4 column.s., and the model 3"):
        occbench.fit((X, Y), "knn").predict(np.c_[np.arange(len(X)), X])


def test_what_an_object_has_learned_never_reaches_a_trial(run):
    class Memo:
        def __init__(self):
            self.seen = []

        def fit(self, X):
            self.seen.append(X)
            return self

        def score_samples(self, X):
            return len(self.seen) - X[:, 0]

    results = run(SCENARIO, detectors=Memo().fit(X))
    assert anomalies_scores(results, "Memo") == pytest.approx(np.sort(X[Y, 0]) - 1)
    (fitted := NoEstimator([1, 0, 0])).rows_ = X
    with pytest.raises(ValueError, match="is fitted and has no get_params"):
        run(SCENARIO, detectors=fitted)


def test_a_pipeline_scores_as_its_last_step_does(run):
    hbos = pytest.importorskip("pyod.models.hbos").HBOS
    detectors = {}
    for kind in LocalOutlierFactor, hbos:
        detectors[kind.__name__] = kind()
        detectors[f"piped {kind.__name__}"] = make_pipeline(FunctionTransformer(), kind())
    results = run(SCENARIO, detectors=detectors, threshold="native")
    means = occbench.Ranking.of(results).mean.iloc[0].tolist()
    assert means[::2] == means[1::2]


def test_each_data_set_has_its_own_folder_and_its_winner_can_be_given_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "_pool", lambda snapshot, *_: DebugPool(snapshot.setup))
    pipeline, options = make_pipeline(GaussianMixture()), {"repeats": 2, "report": False}
    first = occbench.compare(X, Y, detectors=pipeline, **options)
    second = occbench.compare(2 * X, Y, detectors="knn", **options)
    assert first.folder != second.folder
    del registry._registered[first.record.configs[0].detector]  # As in a later process.
    with pytest.raises(ValueError, match=r"Pipeline won in .* give fit the estimator again"):
        occbench.fit((X, Y), comparison=first.folder)
    model = occbench.fit((X, Y), pipeline, comparison=first.folder)
    assert model.name == "sklearn.pipeline.Pipeline"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: occbench.run(X, Y), r"data as \(X, y\)"),
        (lambda: occbench.fit(X, Y), r"as the pair \(X, y\)"),
        (lambda: occbench.fit(X, label=Y, normal=0), r"as the pair \(X, y\)"),
        (lambda: occbench.fit(X, split="time"), "there is no split 'time'"),
        (lambda: occbench.fit(SCENARIO), "this Scenario cannot be read as a table"),
    ],
)
def test_a_call_in_another_librarys_habit_gets_a_message(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_pair_to_test_on_needs_no_classes_named():
    assert "On 240 normal and 20 anomalous" in occbench.fit(X[~Y], "knn", test=(X, Y)).summary


def test_a_glob_serves_wherever_a_list_of_files_does(tmp_path):
    FRAME[:130].to_csv(tmp_path / "early.csv", index=False)
    FRAME[130:].to_csv(tmp_path / "late.csv", index=False)
    classes = {"label": "status", "normal": 0}
    options = classes | {"out": tmp_path / "out", "detectors": "knn", "repeats": 1, "report": False}
    results = occbench.compare(tmp_path.glob("e*.csv"), test=tmp_path.glob("l*.csv"), **options)
    assert results.runs["n_test"].tolist() == [130]
    model = occbench.fit(tmp_path.glob("e*.csv"), "knn", test=tmp_path.glob("l*.csv"), **classes)
    assert "On 120 normal and 10 anomalous rows" in model.summary
    for call in (occbench.fit, occbench.compare):
        with pytest.raises(ValueError, match="nothing matches"):
            call(tmp_path.glob("*.none"), **classes)
        with pytest.raises(ValueError, match="nothing matches"):
            call(FRAME, test=tmp_path.glob("*.none"), **classes)


def test_a_built_in_winner_takes_a_pairs_columns_in_any_order(run):
    features = FRAME.drop(columns="status")
    results = run((features, Y), detectors="knn")
    model = occbench.fit((features.iloc[:, ::-1], Y), comparison=results)
    assert roc_auc_score(Y, -model.score_samples(features)) > 0.8


def test_saving_a_pipeline_with_a_step_of_ones_own_says_what_to_do(tmp_path):
    class Doubler(FunctionTransformer):
        def transform(self, X):
            return 2 * X

    model = occbench.fit(X, make_pipeline(Doubler(), GaussianMixture()))
    with pytest.raises(ValueError, match=r"Doubler.*apply a pipeline's step"):
        model.save(tmp_path / "model")
