"""Every table says what favours a detector, apart from its merit."""

import pytest

from occbench import Ranking, Results, run

pytestmark = pytest.mark.usefixtures("fits")
DIGITS = {f"d{n}": {"dataset": "digits", "normal": [n], "anomalous": [8]} for n in (1, 2, 3)}


def tables(lab, plugins=(), **keys):
    run(lab.suite(repeats=1, **keys), lab.out, plugins=plugins)
    return [(lab.out / name).read_text("utf-8") for name in ("table.md", "table.tex")]


def test_the_scenarios_that_a_detector_was_developed_on(lab):
    detectors = {"knn": {"developed_on": "d*", "held_back": ["d3"]}, "lof": None}
    texts = tables(lab, scenarios=DIGITS, detectors=detectors)
    rest = Ranking.of(Results.load(lab.out)).mean.at["d3", "knn"]
    for text in texts:
        assert "knn was developed on 2 of these 3 scenarios" in text
        assert f"on the rest its mean is {rest:.3f}" in text
    assert "developed" not in Ranking.of(Results.load(lab.out), detectors=["lof"]).table()


def test_a_detector_that_sees_the_other_test_rows(lab):
    plugin = lab.plugin("""
        @register("crowd")
        class Crowd(Centroid):
            def score_samples(self, X):
                return -np.abs(X - X.mean(axis=0)).sum(axis=1)
        register("alone")(Centroid)
    """)
    for text in tables(lab, [plugin], detectors=["alone", "crowd", "knn"]):
        assert "crowd is transductive" in text


def test_unequal_searches_and_a_choice_by_few_anomalies(lab):
    grids = {"knn": {"grid": {"n_neighbors": [1, 2, 3]}}, "lof": {"grid": {"n_neighbors": [5, 9]}}}
    for text in tables(lab, detectors=grids, search={"validation": 0.01}):
        assert "3 for knn; 2 for lof" in text
        assert "chose by only 2 anomalies on 3-8" in text


def test_a_fair_contest_has_no_such_note(lab):
    grids = {name: {"grid": {"n_neighbors": [5, 9]}} for name in ("knn", "lof")}
    for text in tables(lab, detectors=grids):
        assert not any(word in text for word in ("unequal", "luck", "developed", "transductive"))
