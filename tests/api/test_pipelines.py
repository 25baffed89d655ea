"""A scikit-learn pipeline has its own preprocessing, so it gets the table's names and values."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import occbench

RNG = np.random.default_rng(0)
Y = np.arange(330) % 11 == 0
FRAME = pd.DataFrame(
    {
        "price": np.exp(RNG.normal(3 + 2 * Y, 0.5)),
        "Sales channel": RNG.choice(["Web", "Shop floor", "PHONE"], len(Y)),
        "age": np.where(RNG.random(len(Y)) < 0.1, np.nan, RNG.normal(40, 5, len(Y))),
        "grade": RNG.choice([1, 5], len(Y)),
    }
)
PIPELINE = make_pipeline(
    make_column_transformer(
        (make_pipeline(FunctionTransformer(np.log), StandardScaler()), ["price"]),
        (OneHotEncoder(categories=[["Web", "Shop floor", "PHONE"]]), ["Sales channel"]),
        (SimpleImputer(), ["age"]),
        (OneHotEncoder(), ["grade"]),
        sparse_threshold=0,
    ),
    GaussianMixture(reg_covar=0.1, random_state=0),
)
OPTIONS = {"repeats": 1, "threshold": "mean-std", "debug": True}


class Spy(BaseEstimator):
    seen = None

    def fit(self, X, y=None):
        Spy.seen, self.is_fitted_ = X, True
        return self

    def score_samples(self, X):
        return -np.asarray(X)[:, 0].astype(float)


def test_a_model_scores_as_the_pipeline_does_in_scikit_learn():
    model = occbench.fit(FRAME[~Y], PIPELINE, threshold="mean-std")
    expected = clone(PIPELINE).fit(FRAME[~Y]).score_samples(FRAME)
    assert model.score_samples(FRAME) == pytest.approx(expected)
    assert model.score_samples(FRAME.iloc[:, ::-1]) == pytest.approx(expected)
    reasons = occbench.score(model, FRAME[Y], explain=True)["explanation"]
    assert reasons.str.startswith("price").mean() > 0.8


def test_every_column_keeps_its_type_for_a_pipeline_that_selects_by_type(tmp_path):
    frame = FRAME.assign(paid=FRAME["grade"] > 1, size=pd.Categorical(FRAME["grade"]))
    frame["kind"] = frame["Sales channel"].astype("category")
    frame["code"] = frame["grade"].map({1: "00501", 5: "581200"})
    frame.loc[1, "Sales channel"] = "web"  # One stray spelling does not rename the others.
    occbench.fit(frame, make_pipeline(Spy()), threshold="mean-std")
    assert list(map(str, Spy.seen.dtypes)) == list(map(str, frame.dtypes))
    pd.testing.assert_frame_equal(Spy.seen.drop(index=1), frame.drop(index=1))


@pytest.mark.parametrize("positions", [[1], slice(1, 2), [False, True, False], [-2]])
def test_positions_that_a_left_out_column_would_shift_are_refused(positions, tmp_path):
    pipeline = make_pipeline(make_column_transformer(("passthrough", positions)), Spy())
    frame = FRAME[["grade", "price", "age"]]
    occbench.fit(frame, pipeline, threshold="mean-std")
    assert np.ravel(Spy.seen) == pytest.approx(FRAME["price"])
    frame = frame.rename(columns={"age" if positions == [-2] else "grade": "customer_id"})
    frame = frame.assign(customer_id=np.arange(len(Y)) + 1000)
    with pytest.raises(ValueError, match="picks columns by position"):
        occbench.fit(frame, pipeline)
    with pytest.raises(ValueError, match="picks columns by position"):
        occbench.run((frame, Y), tmp_path, detectors=[pipeline], **OPTIONS)


@pytest.mark.parametrize(
    "codes",
    [
        ["250.00", "401.9", "780.60"],
        ["7", "01", "-1"],
        ["00501", "10001", None],
        ["1234567890123456", "1234567890123457", "5"],
    ],
)
def test_a_model_with_codes_in_digits_scores_as_in_scikit_learn(codes, tmp_path):
    frame = FRAME[["price"]].assign(code=np.resize(np.array(codes, object), len(FRAME)))
    later = frame[:6].assign(code=[*codes, "401.1", "2", "10002"])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_selector(dtype_exclude="number")
    pipeline = make_pipeline(make_column_transformer((encoder, text)), KernelDensity())
    occbench.fit(frame, pipeline, threshold="mean-std").save(path := tmp_path / "a.model")
    found = occbench.score(path, later)["anomaly_score"]
    np.testing.assert_allclose(-found, pipeline.fit(frame).score_samples(later))
    occbench.fit(frame, make_pipeline(Spy()), threshold="mean-std")
    assert Spy.seen["code"].nunique() == frame["code"].nunique()


def test_a_new_code_keeps_its_zeros():
    frame = FRAME[["price"]].assign(code=np.resize(["00501", "10001"], len(FRAME)))
    seen = []
    noting = FunctionTransformer(lambda rows: seen.append(rows["code"].tolist()) or rows[["price"]])
    model = occbench.fit(frame, make_pipeline(noting, KernelDensity()), threshold="mean-std")
    occbench.score(model, frame[:2].assign(code=["02139", "00601"]))
    assert ["02139", "00601"] in seen


@pytest.mark.parametrize("spell", ["{} kg".format, lambda value: f"{value}".replace(".", ",")])
def test_numbers_that_pandas_could_not_parse_reach_a_pipeline_as_numbers(spell):
    frame = pd.DataFrame({"weight": FRAME["price"].round(2).map(spell)})
    occbench.fit(frame, make_pipeline(Spy()), threshold="mean-std")
    assert Spy.seen["weight"].tolist() == FRAME["price"].round(2).tolist()


def picking(positions):
    return make_column_transformer(("passthrough", positions))


@pytest.mark.parametrize(
    ("steps", "is_refused"),
    [
        ([SimpleImputer(), picking([1])], True),
        ([FunctionTransformer(np.log1p), picking([1])], True),
        ([make_pipeline(SimpleImputer()), "passthrough", picking([1])], True),
        ([make_union(picking([1]))], True),
        ([SimpleImputer(), picking(np.s_[0:])], False),
    ],
)
def test_shifted_positions_are_refused_at_any_depth(steps, is_refused):
    pipeline = make_pipeline(*steps, Spy())
    frame = FRAME[["price", "grade"]].copy()
    frame.insert(0, "customer_id", np.arange(len(Y)) + 1000)
    with pytest.raises(ValueError, match="by position") if is_refused else nullcontext():
        occbench.fit(frame, pipeline, threshold="mean-std")


class Gravest(BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def score_samples(self, X):
        return np.where(X["level"].cat.ordered, -X["level"].cat.codes, 0).astype(float)


@pytest.mark.parametrize("levels", [["low", "mid", "high", "critical"], [30, 10, 20, 5]])
def test_a_categorical_keeps_its_levels_and_their_order_in_every_batch(levels, tmp_path):
    codes = np.where(Y, 3, np.arange(len(Y)) % 3)
    frame = FRAME[["price"]].assign(level=pd.Categorical.from_codes(codes, levels, ordered=True))
    pipeline = make_pipeline(Gravest())
    results = occbench.run((frame, Y), tmp_path, detectors=pipeline, **OPTIONS)
    assert results.runs["roc_auc"].item() == 1
    history, later = frame[~Y], frame.assign(y=Y)
    suite = {"scenarios": {"s": {"data": history, "test": later, "label": "y", "normal": False}}}
    results = occbench.run(suite, tmp_path / "official", detectors=pipeline, **OPTIONS)
    assert set(results.scores().query("is_anomalous == 1")["anomaly_score"]) == {3}
    model = occbench.fit(history, pipeline, threshold="mean-std")  # It meets no critical row.
    assert np.array_equal(model.score_samples(frame), -codes)
    assert model.score_samples({"price": 1, "level": levels[2]}).tolist() == [-2]
    with pytest.warns(UserWarning, match="new category"):
        assert model.score_samples({"price": 1, "level": "other"}).tolist() == [-4]


def test_a_trial_gives_it_the_frame_and_the_folder_keeps_no_category(tmp_path):
    results = occbench.run((FRAME, Y), tmp_path, detectors=make_pipeline(Spy()), **OPTIONS)
    assert list(Spy.seen) == list(FRAME)
    assert len(Spy.seen.merge(FRAME[~Y])) == len(Spy.seen) == 240
    assert results.record.configs[0].prepare == []
    assert not any(b"Shop floor" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_worker_runs_it_and_its_comparison_becomes_a_model(tmp_path):
    options = {"out": tmp_path, "repeats": 2, "jobs": 1, "report": False}
    results = occbench.compare(FRAME, Y, detectors=PIPELINE, **options)
    assert results.runs["roc_auc"].min() > 0.9
    repeated, plain = (occbench.fit((FRAME, Y), PIPELINE, comparison=c) for c in (results, None))
    assert np.array_equal(repeated.score_samples(FRAME), plain.score_samples(FRAME))


def test_an_array_stays_an_array_and_steps_that_are_asked_for_still_apply(tmp_path):
    X = FRAME[["price", "grade"]].to_numpy()
    occbench.run((X, Y), tmp_path / "raw", detectors=make_pipeline(Spy()), **OPTIONS)
    assert type(Spy.seen) is np.ndarray
    assert np.isin(Spy.seen[:, 0], X).all()
    suite = {"scenarios": (X, Y), "prepare": ["min-max"]}
    occbench.run(suite, tmp_path / "scaled", detectors=make_pipeline(Spy()), **OPTIONS)
    assert (Spy.seen.min(), Spy.seen.max()) == (0, 1)


@pytest.mark.parametrize("kind", ["str", "category"])
def test_a_saved_pipeline_keeps_its_columns_and_meets_a_new_category_as_it_chose_to(kind, tmp_path):
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((words, ["Sales channel"]), (StandardScaler(), ["price"]))
    pipeline = make_pipeline(columns, GaussianMixture(reg_covar=0.1, random_state=0))
    history = FRAME[~Y].astype({"Sales channel": kind})
    occbench.fit(history, pipeline, threshold="mean-std").save(tmp_path / "model")
    later = FRAME.assign(**{"Sales channel": ["Web", "Post"] * 165})
    expected = pipeline.fit(FRAME[~Y]).score_samples(later)
    with pytest.warns(UserWarning, match="new category"):
        assert occbench.load(tmp_path / "model").score_samples(later) == pytest.approx(expected)
