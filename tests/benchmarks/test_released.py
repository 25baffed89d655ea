"""Results folders and their stores, as earlier releases wrote them, give the same figures today."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from occbench import Results, merge, run, verify

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "results", tmp_path / "results")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("rule", "table"),
    [(0.1, "results/table.csv"), (0.25, "at-0.25.csv"), ("mean-std", "at-mean-std.csv")],
)
def test_it_gives_the_released_figures_at_any_threshold_and_is_left_as_it_is(folder, rule, table):
    runs = Results.load(folder).at_threshold(rule).runs
    figures = runs.groupby(["contamination", "detector"])["macro_f1"].agg(["mean", "std"])
    expected = pd.read_csv(RELEASED / table)
    assert list(expected["scenario"]) == ["3-8", "3-8", "3-8 +5%", "3-8 +5%"]
    assert figures.to_numpy() == pytest.approx(expected[["mean", "std"]].to_numpy(), abs=1e-6)
    assert contents(folder) == contents(RELEASED / "results")


def test_its_scores_outlast_a_new_run_on_its_store_and_a_merge(folder, fits, tmp_path):
    before = Results.load(folder).scores()
    run(RELEASED / "suite.yaml", tmp_path / "new", store=folder, detectors=["kde"])
    assert Results.load(folder).scores().equals(before)
    copy = shutil.copytree(RELEASED / "results", tmp_path / "copy")
    assert merge([folder, copy], tmp_path / "both").scores().equals(before)


def test_it_is_not_merged_with_todays_other_contamination(folder, fits, tmp_path):
    new = run(RELEASED / "suite.yaml", tmp_path / "new", detectors=["kde"])
    with pytest.raises(ValueError, match="mixed other anomalies"):
        merge([folder, new.folder], tmp_path / "both")


def test_it_can_be_verified_with_its_suite(folder, fits):
    with pytest.raises(ValueError, match="give it with --suite"):
        verify(folder)
    found = verify(folder, suite=RELEASED / "suite.yaml")
    assert list(found.trials["verdict"]) == ["same"] * 4
    assert "NOT CHECKED  Trials with contamination" in str(found)
    assert found.agrees
    assert not found.agrees_in_full


@pytest.mark.parametrize("name", ["table.md", "table.tex", "table.csv"])
def test_its_tables_means_are_checked(folder, fits, name):
    text = (folder / name).read_text("utf-8")
    (folder / name).write_text(text.replace("0.855", "0.955"), "utf-8")
    assert f"DIFFERS      {name} has" in str(verify(folder, suite=RELEASED / "suite.yaml"))


def test_a_folder_of_format_3_keeps_its_scores_and_what_its_options_changed(tmp_path, fits):
    results = Results.load(shutil.copytree(RELEASED / "format-3", tmp_path / "results"))
    assert [change.text for change in results.record.overrides] == ["knn.n_neighbors=2"]
    assert len(results.scores()) == results.runs["n_test"].sum()
    assert verify(results).agrees
    table = results.folder / "table.md"
    mean = f"{results.runs['macro_f1'][:2].mean():.3f} ±"
    table.write_text(table.read_text("utf-8").replace(mean, "0.999 ±"), "utf-8")
    assert not verify(results).agrees


@pytest.mark.parametrize(
    "rows",
    [
        "",
        "| 3 vs 8 | 0.70 ± 0.03 (2) | **0.99 ± 0.01 (1)** |\n",
        "{}| 4-9 | 0.70 (2) | 0.99 (1) |\n",
    ],
    ids=["deleted", "replaced", "added"],
)
def test_an_earlier_table_must_keep_its_rows(tmp_path, fits, rows):
    table = shutil.copytree(RELEASED / "format-3", tmp_path / "results") / "table.md"
    text = table.read_text("utf-8")
    row = next(line for line in text.splitlines(keepends=True) if line.startswith("| 3-8"))
    table.write_text(text.replace(row, rows.format(row), 1), "utf-8")
    assert not verify(table.parent, trials=1).agrees
