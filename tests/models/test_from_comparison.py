"""fit --from, which repeats a comparison's settings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import occbench

RELEASED = Path(__file__).with_name("stored") / "1-compared"
SUITE = """
repeats: 2
seed: 7
threshold: 0.2
prepare: [min-max]
scenarios:
  plant:
    {file: plant.csv, label: status, normal: [ok, idle], ignore: [c], keep: [row], group: unit}
detectors:
  poor: {detector: iforest, params: {n_estimators: 1, max_samples: 8}}
  good: {detector: knn, params: {n_neighbors: 7}}
"""


def plant(count=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
    table["status"] = rng.choice(["ok", "idle", "fault"], count, p=[0.6, 0.3, 0.1])
    table.loc[table.status == "fault", "a"] += 9
    return table.assign(row=rng.permutation(count), unit=rng.integers(20, size=count))


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    plant().to_csv(folder / "plant.csv", index=False)
    (folder / "suite.yaml").write_text(SUITE)
    return occbench.run(folder / "suite.yaml", folder / "compared", jobs=1).folder


def test_every_setting_is_repeated(compared):
    model = occbench.fit(table := plant(), comparison=compared)
    normal = table[table.status != "fault"]
    assert model.schema.names == ["a", "b", "row"]
    assert (model.name, model.detector.get_params()) == (
        "knn",
        {"n_neighbors": 7, "threshold": 0.2, "random_state": 7},
    )
    assert "models of other subjects" in model.summary
    scaled = normal[["a", "b", "row"]].apply(lambda cells: (cells - cells.min()) / np.ptp(cells))
    np.testing.assert_allclose(np.sort(model.detector.rows_, axis=0), np.sort(scaled, axis=0))


@pytest.mark.filterwarnings("ignore:.*not shown to beat chance")
def test_options_that_are_given_come_first(compared):
    options = {"params": {"n_estimators": 2}, "threshold": 0.1, "seed": 0, "split": "random"}
    options |= {"normal": ["idle"], "ignore": ["B"], "keep": ["c"]}
    model = occbench.fit(table := plant(), "poor", comparison=compared, **options)
    forest = model.detector
    assert (forest.n_estimators, forest.max_samples) == (2, 8)
    assert (forest.threshold, forest.random_state) == (0.1, 0)
    assert model.schema.names == ["a", "c", "row"]
    assert (table.status == "idle").sum() == 101 and "81 normal rows; 20 more" in model.summary
    by_time = occbench.fit(table, comparison=compared, time="row", params={"threshold": 0.1})
    assert "models of other periods" in by_time.summary
    assert (by_time.schema.names, by_time.detector.threshold) == (["a", "b"], 0.1)


def test_a_later_file_may_lack_the_label_or_a_class_and_have_new_columns(compared):
    later = plant().query("status == 'ok'").drop(columns="c").assign(new=lambda t: t.a**2)
    with pytest.warns(UserWarning, match="no column 'status', so all are learned as normal"):
        unlabelled = occbench.fit(later.drop(columns="status"), comparison=compared)
    for model in (unlabelled, occbench.fit(later, comparison=compared)):
        assert (model.schema.names, model.trained.n_train) == (["a", "b", "row"], len(later))
    with pytest.raises(ValueError, match="named 'b'"):
        occbench.fit(later.drop(columns="b"), comparison=compared)
    with pytest.raises(ValueError, match="no class 'ok'"):
        occbench.fit(later.assign(status="fine"), comparison=compared)


def test_a_threshold_that_saw_test_labels_is_not_repeated(compared, folder):
    record = json.loads((shutil.copytree(compared, folder / "copy") / "run.json").read_text())
    record["cells"] = [cell | {"threshold": "best"} for cell in record["cells"]]
    Path("copy/run.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match="looks at test labels"):
        occbench.fit(plant(), comparison="copy")
    assert occbench.fit(plant(), comparison="copy", threshold=0.1).detector.threshold == 0.1


def test_a_comparison_of_format_1_is_repeated_but_never_on_anomalies_unannounced():
    table = plant(100)[["a", "b", "status"]].assign(kind=["x", "y"] * 50)
    model = occbench.fit(table, "knn", comparison=RELEASED, label="status", normal=["ok"])
    assert model.detector.get_params() == {"n_neighbors": 3, "threshold": 0.1, "random_state": 7}
    assert model.schema.names == ["a", "b"]
    with pytest.raises(ValueError, match="give --label and --normal"):
        occbench.fit(table, comparison=RELEASED)
    with pytest.warns(UserWarning, match="all are learned as normal"):
        model = occbench.fit(table.query("status == 'ok'"), "lof", comparison=RELEASED)
    assert model.detector.estimator_.metric == "manhattan"
