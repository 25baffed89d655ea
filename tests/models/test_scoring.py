"""Scored files, and the explanations in them."""

import csv
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occbench
from occbench.datasets.tables import table as tables
from occbench.models import scoring
from occbench.models.scoring import Tally

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TEXTS = ["=1+1", "@SUM(A1)", "-2+3", " +cmd|x", "<script>", 'a "b", c\nd', "007", "-1.50", " x "]


@pytest.fixture
def model(readings):
    return occbench.fit(readings(300), "knn")


def rows_of(path, encoding="utf-8", **dialect):
    with Path(path).open(encoding=encoding, newline="") as file:
        return list(csv.reader(file, **dialect))


def test_columns_are_matched_by_name(model, readings):
    table = readings(20, seed=1).set_axis(range(100, 120))
    moved = table.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()}").assign(more=1)
    pd.testing.assert_frame_equal(
        scores := occbench.score(model, moved), occbench.score(model, table)
    )
    assert scores.index.equals(table.index)
    with pytest.raises(ValueError, match="named 'temp'; did you mean 'temp_c'"):
        occbench.score(model, table.rename(columns={"temp": "temp_c"}))


def test_every_odd_row_is_scored_and_reported(model, folder):
    rows = ["20,Oslo", "20,Bern", ",", "broken,OSLO", "inf,Oslo", "1e308,Oslo"]
    Path("new.csv").write_text("load,drift,temp,site\n" + "".join(f"5e6,.005,{r}\n" for r in rows))
    with pytest.warns(UserWarning) as remarks:
        scores = occbench.score(model, "new.csv", explain=True)
    assert scores.is_anomaly.tolist() == [0, 1, 1, 0, 1, 1]
    assert [reason.partition(" ")[0] for reason in scores.explanation] == [
        *["", "site", "site", "", "temp", "temp"]
    ]
    said = " ".join(str(remark.message) for remark in remarks)
    assert "'broken' on line 5" in said and "new category, such as 'Bern' on line 3" in said


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
def test_an_empty_row_is_no_row_but_an_outage_is_an_alarm(model, readings, folder, name):
    table = readings(150, seed=1).astype({"id": "Int64"})
    table.iloc[[0, 7, 120]] = None
    table.iloc[[1, 30], 1:] = None
    (table.to_csv if name == "new.csv" else table.to_excel)(name, index=False)
    with pytest.warns(UserWarning) as remarks:
        scores = occbench.score(model, name, explain=True)
    said = " ".join(str(remark.message) for remark in remarks)
    assert "Skipped 3 empty row(s), the first on line 2" in said
    assert "2 row(s) are alarms because every measurement is blank" in said
    of_frame = occbench.score(model, table, explain=True)
    assert of_frame.index.equals(table.index) and of_frame.is_anomaly[[0, 1, 7, 30, 120]].all()
    pd.testing.assert_frame_equal(scores, of_frame.drop([0, 7, 120]).reset_index(drop=True))


def test_a_changed_constant_is_an_alarm_with_its_reason(readings):
    model = occbench.fit(readings(200).assign(leak=1e-9), "iforest")
    record = {"load": 5e6, "drift": 5e-3, "temp": 20, "site": "Oslo", "leak": 1e-9}
    assert model.predict(record) == 1
    with pytest.warns(UserWarning, match="alarms because leak"):
        scores = occbench.score(model, record | {"leak": 7e-9}, explain=True)
    assert scores.is_anomaly[0] and scores.explanation[0].startswith("leak")


def test_a_model_is_an_estimator_with_scikit_learns_signs(model, readings):
    table = readings(100, seed=1)
    table.loc[0, "temp"] = 40
    scores = occbench.score(model, table)
    assert np.array_equal(model.score_samples(table), -scores.anomaly_score)
    assert np.array_equal(model.decision_function(table) < 0, scores.is_anomaly)
    assert np.array_equal(model.predict(table), 1 - 2 * scores.is_anomaly)
    for record in (table.iloc[0], table.iloc[0].to_dict(), [table.iloc[0].to_dict()]):
        assert model.predict(record).tolist() == [-1]
        assert_allclose(model.score_samples(record), -scores.anomaly_score[:1])


def test_no_rows_have_no_scores(model, readings, folder):
    for nothing in (readings(0), []):
        assert model.predict(nothing).shape == model.decision_function(nothing).shape == (0,)
        assert occbench.score(model, nothing, explain=True).shape == (0, 3)
    assert occbench.score_file(model, readings(0), "scored.csv") == Tally(0, 0)
    assert rows_of("scored.csv") == [[*readings(0), "anomaly_score", "is_anomaly"]]


def test_empty_rows_are_not_trained_on(readings):
    table = readings(200).assign(state="ok")
    model = occbench.fit(table.reindex(range(230)), "knn")
    assert model.detector.offset_ == occbench.fit(table, "knn").detector.offset_
    assert "Skipped 30 empty row(s)" in model.summary


def test_cells_are_kept_and_formulas_stay_text_in_csv(model, readings, folder):
    readings(len(TEXTS)).assign(**{"=note": TEXTS}).to_csv("new.csv", index=False)
    tally = occbench.score_file(model, "new.csv", "scored.csv")
    given, scored = rows_of("new.csv"), rows_of("scored.csv")
    for row in given[:5]:
        row[-1] = "'" + row[-1]
    assert [row[:-2] for row in scored] == given
    assert scored[0][-2:] == ["anomaly_score", "is_anomaly"]
    expected = occbench.score(model, "new.csv")
    assert [[float(row[-2]), int(row[-1])] for row in scored[1:]] == expected.to_numpy().tolist()
    assert tally == Tally(len(TEXTS), expected.is_anomaly.sum())


def test_cells_keep_their_types_and_formulas_stay_text_in_a_workbook(model, readings, folder):
    table = readings(len(TEXTS)).assign(note=TEXTS, when=datetime(2024, 1, 2, 3, 4), on=True)
    table.to_parquet("new.parquet")
    occbench.score_file(model, "new.parquet", "scored.xlsx")
    occbench.score_file(model, "scored.xlsx", "again.xlsx")
    for name in ("scored.xlsx", "again.xlsx"):
        columns = {top.value: rest for top, *rest in openpyxl.load_workbook(name).active.columns}
        assert [(c.value, c.data_type) for c in columns["note"]] == [(text, "s") for text in TEXTS]
        assert (columns["when"][0].value, columns["on"][0].value) == (table.when[0], True)
        assert_allclose([cell.value for cell in columns["load"]], table.load, rtol=1e-14)
    assert {"input_is_anomaly", "is_anomaly"} <= set(columns)


def test_parquet_keeps_its_types(model, readings, folder):
    (table := readings(20).astype({"site": "category", "id": "int16"})).to_parquet("new.parquet")
    occbench.score_file(model, "new.parquet", "scored.parquet")
    expected = table.join(occbench.score(model, table))
    pd.testing.assert_frame_equal(pd.read_parquet("scored.parquet"), expected)


def test_parquet_gives_every_column_a_name_of_its_own(model, readings, folder):
    table = readings(5)
    pd.concat([table, table.temp], axis=1).to_csv("new.csv")
    occbench.score_file(model, "new.csv", "scored.parquet")
    assert list(pd.read_parquet("scored.parquet"))[:-2] == ["column 1", *table, "temp 7"]


def test_a_european_file_comes_back_european(model, readings, folder):
    (table := readings(40)).to_csv("new.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    occbench.score_file(model, "new.csv", "scored.csv")
    assert Path("scored.csv").read_bytes().startswith(b"\xef\xbb\xbfid;")
    scored = pd.read_csv("scored.csv", sep=";", decimal=",")
    pd.testing.assert_frame_equal(scored, table.join(occbench.score(model, table)))
    occbench.score_file(model, "new.csv", "scored.xlsx")
    pd.testing.assert_frame_equal(pd.read_excel("scored.xlsx", engine="openpyxl"), scored)


def test_training_settles_a_single_rows_decimal_mark(folder):
    Path("old.csv").write_text("a;b\n" + "".join(f"{n},5;{n % 3}\n" for n in range(9)))
    Path("new.csv").write_text("a;b\n1,250;1\n")
    model = occbench.fit("old.csv", "knn")
    assert occbench.score(model, "new.csv").equals(
        occbench.score(model, pd.DataFrame({"a": [1.25], "b": [1]}))
    )
    Path("new.tsv").write_text("a\tb\n1.250\t1\n")
    with pytest.raises(ValueError, match="decimals or a thousands separator"):
        occbench.score(model, "new.tsv")


def test_blocks_change_nothing(model, readings, folder, monkeypatch):
    readings(1200, seed=1).to_csv("new.csv", index=False)
    occbench.score_file(model, "new.csv", "whole.csv", explain=True)
    monkeypatch.setattr(tables, "BLOCK_CELLS", 1)
    monkeypatch.setattr(scoring, "BATCH_VALUES", 1000)
    occbench.score_file(model, "new.csv", "blocks.csv", explain=True)
    pd.testing.assert_frame_equal(pd.read_csv("blocks.csv"), pd.read_csv("whole.csv"))


def test_a_late_fault_leaves_the_old_output_and_the_input_is_never_overwritten(
    model, readings, folder, monkeypatch
):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 1)
    Path("new.csv").write_text(readings(1200).to_csv(index=False) + "1,2\n", encoding="utf-8")
    Path("scored.csv").write_text(old := "anomaly_score,is_anomaly\n")
    with pytest.raises(ValueError, match="line 1202"):
        occbench.score_file(model, "new.csv", "scored.csv")
    with pytest.raises(ValueError, match="would overwrite an input"):
        occbench.score_file(model, "new.csv", folder / "new.csv")
    assert Path("scored.csv").read_text() == old
    assert sorted(path.name for path in folder.iterdir()) == ["new.csv", "scored.csv"]


@pytest.mark.parametrize("name", ["rbfdd", "ocsvm", "knn", "lof", "sklearn.svm.OneClassSVM"])
@pytest.mark.parametrize(("column", "value"), [("temp", 33), ("temp", 45), ("site", "Bern")])
def test_an_explanation_names_the_column_that_was_changed(readings, name, column, value):
    model = occbench.fit(readings(500), name)
    row = pd.DataFrame({"load": 5e6, "drift": 5e-3, "temp": 20, "site": "Oslo", column: value}, [0])
    scores = occbench.score(model, row, explain=True)
    assert scores.explanation[0].startswith(f"{column} (")
    assert ("nearest_kernel" in scores) == (name == "rbfdd")


def test_shares_worked_by_hand():
    # Both columns have a deviation of 1, and the nearest row is 1 away in a and 2 in b.
    rows = pd.DataFrame([[-1, -1], [1, 1]] * 2, columns=["a", "b"])
    model = occbench.fit(rows, "knn", params={"n_neighbors": 1, "threshold": "mean-std"})
    scores = occbench.score(model, pd.DataFrame({"a": [-2], "b": [-3]}), explain=True)
    assert scores.explanation[0] == "b (80%); a (20%)"


def test_the_nearest_kernel_is_that_of_the_rows_own_cluster():
    rows = np.random.default_rng(0).normal([[-9], [9]] * 100)
    model = occbench.fit(pd.DataFrame(rows), "rbfdd", params={"n_kernels": 2})
    kernels = occbench.score(model, pd.DataFrame([[-20], [20]]), explain=True).nearest_kernel
    assert_allclose(model.detector.centres_[kernels], [[-1], [1]], atol=0.2)


def test_a_formula_that_parses_as_a_number_is_escaped(model, readings):
    readings(2).assign(note=["1", "-nan(a)"]).to_csv("new.csv", index=False)
    occbench.score_file(model, "new.csv", "scored.csv")
    assert "'-nan(a)" in rows_of("scored.csv")[2]
