"""What is written under a table is made from what ran."""

import numpy as np
import pandas as pd
import pytest

import occbench
from occbench import Ranking, run
from occbench.benchmarks.analysis.verdicts import Audit
from occbench.benchmarks.planning.suite_file import load_suite

CLAIM = "The parameters are untouched."
DIGITS = {f"3-{n}": {"dataset": "digits", "normal": [3], "anomalous": [n]} for n in (5, 8)}


@pytest.fixture
def paper(lab):
    return lab.suite(
        "paper.yaml",
        title="The paper's table",
        description=CLAIM,
        scenarios=DIGITS,
        detectors={"knn": {"scenarios": {"3-8": {"n_neighbors": 2}}}, "pca": None},
        published={"source": "A paper", "figures": {d: {"3-8": 0.9} for d in ("knn", "pca")}},
    )


def judged(results):
    return {claim.detector for claim in Audit.of(Ranking.of(results)).claims}


@pytest.mark.parametrize(
    ("options", "change", "verdicts"),
    [
        ({"params": {"knn.n_neighbors": 9}}, "knn.n_neighbors=9", {"pca"}),
        (
            {"detectors": [occbench.detectors.KNN(n_neighbors=9), "pca"]},
            "knn.n_neighbors=9",
            {"pca"},
        ),
        ({"threshold": 0.1}, "threshold=0.1", set()),
        ({"split": "ordered"}, "split=ordered", set()),
        (
            {"detectors": {"knn": None, "lof": {"grid": {"n_neighbors": [3, 9]}}}},
            "search.validation=0.2",
            set(),
        ),
        ({"scenarios": ["3-8", "wisconsin-diagnostic"]}, "parameters of knn", {"knn", "pca"}),
    ],
)
def test_an_option_that_changes_the_experiment_is_named_and_earns_no_verdict(
    lab, fits, paper, options, change, verdicts
):
    results = run(paper, lab.out, report=False, **options)
    text = (lab.out / "table.md").read_text("utf-8").replace("\\", "")
    assert change in text
    assert CLAIM not in text
    assert judged(results) == verdicts
    assert occbench.verify(results, trials=1).agrees


def test_fewer_results_or_other_draws_are_no_change(lab, fits, paper):
    options = {"repeats": 2, "seed": 4, "scenarios": "3-8", "threshold": "mean-std"}
    results = run(paper, lab.out, detectors=["knn"], **options)
    assert (results.record.description, results.record.overrides) == (CLAIM, [])
    results = run(paper, lab.out, detectors=["knn", "lof"], **options)
    assert (results.record.description, results.record.overrides) == ("", [])
    assert judged(results) == {"knn"}


def test_a_split_that_a_test_file_would_overrule_is_refused(lab):
    X, y = np.random.default_rng(0).normal(size=(99, 2)), np.arange(99) < 9
    with pytest.raises(ValueError, match="a has a test file"):
        run({"scenarios": {"a": {"data": (X, y), "test": (X, y)}}}, detectors="knn", split="random")


def test_a_table_at_another_threshold_is_changed_too(lab, fits, paper):
    results = run(paper, lab.out)
    assert "threshold=best" in (text := occbench.table(results, threshold="best"))
    assert CLAIM not in text
    assert not judged(results.at_threshold("best"))


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        ({"train_fraction": 0.5}, "train_fraction=0.5"),
        ({"detectors": {"knn": {"grid": {"n_neighbors": [1, 2]}}}}, "knn.n_neighbors searched"),
        ({"scenarios": {"3-8": {"normal": [4]}}}, "3-8.normal=4"),
        ({"scenarios": ["mnist-3-8"]}, "mnist-3-8 added"),
    ],
)
def test_an_extension_says_what_it_changed_unless_it_describes_itself(paper, keys, change):
    suite = load_suite({"extends": str(paper)} | keys)
    assert change in suite.description
    assert "table" not in suite.title
    assert load_suite({"extends": str(paper), "description": "Mine."} | keys).description == "Mine."


def test_an_extension_with_another_detector_drops_the_description(paper):
    assert load_suite({"extends": str(paper), "detectors": ["knn"]}).description == CLAIM
    assert not load_suite({"extends": str(paper), "detectors": ["knn", "lof"]}).description


def test_an_extension_can_name_its_own_changes_for_the_parents_published_values(paper):
    (block,) = load_suite({"extends": str(paper), "published": {"changes": ["a.yaml"]}}).published
    assert (block.changes, block.figures["knn"]) == (["a.yaml"], {"3-8": 0.9})


def test_a_published_value_is_beside_ours_by_its_own_metric_and_says_so(lab, fits, paper):
    results = run({"extends": str(paper), "metric": "balanced_macro_f1"}, lab.out)
    assert "published metric here, and not by" in occbench.table(results)


def test_each_variation_keeps_its_own_folder(lab, fits, paper, monkeypatch):
    monkeypatch.chdir(lab.folder)
    names = [run(paper, threshold=rule).folder.name for rule in (0.1, 0.2, 0.1, 0.3)]
    assert names == ["custom", "custom-2", "custom", "custom-3"]
    rows = np.random.default_rng(0).normal(size=(99, 2)), np.arange(99) < 9
    first, second, again = (run(rows, detectors=name, repeats=1) for name in ("knn", "lof", "knn"))
    assert first.folder == again.folder != second.folder
    first, second, again = (
        occbench.compare(rows, detectors=name, repeats=1, report=False)
        for name in ("knn", "lof", "knn")
    )
    assert first.folder == again.folder != second.folder


def test_a_reworded_description_is_no_variation(lab, fits, monkeypatch):
    monkeypatch.chdir(lab.folder)
    suite = {"scenarios": DIGITS, "detectors": ["pca"], "repeats": 1}
    assert len({run(suite | {"description": text}).folder for text in ("One.", "Two.")}) == 1


def test_the_columns_that_were_left_out_and_the_rows_that_were_are_named(lab, fits):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"order_id": range(200), "size": rng.normal(size=200), "secret": 1.5})
    scenario = {"data": table.assign(bad=table.index < 20), "label": "bad", "normal": 0}
    scenario |= {"ignore": "secret", "first_normal_rows": 100}
    results = run({"scenarios": {"orders": scenario}}, lab.out, detectors="knn", repeats=1)
    assert (results.runs["n_test_normal"][0], results.runs["n_test"][0]) == (20, 40)
    text = occbench.table(results).replace("\\", "")
    assert "order_id and secret" in text
    assert "first 100 normal rows" in text


def test_names_and_rows_can_be_given_by_their_labels(lab, fits):
    X, y = np.random.default_rng(0).normal(size=(99, 2)), np.arange(99) < 9
    detectors = {"baseline": "knn", "forest": "sklearn.ensemble.IsolationForest"}
    results = run({"one": (X, y), "seed": (-X, y)}, lab.out, detectors=detectors, repeats=1)
    ran = [(each.scenario, each.label, each.detector) for each in results.record.configs]
    assert ran == [(name, *each) for name in ("one", "seed") for each in detectors.items()]
