from dataclasses import replace

import numpy as np
import pytest

from occbench import Ranking, run
from occbench.benchmarks.outcome import Scores
from occbench.benchmarks.records.store import Store
from occbench.benchmarks.report.tables import document

GAMMAS = [0.01, 0.1, 0.3, 1.0, 3.0, 30.0]
GRID = {"ocsvm": {"grid": {"gamma": GAMMAS}}}
EVEN_AGAINST_ODD = {"even": {"dataset": "digits", "normal": [0, 2, 4, 6, 8]}}
SCREENING = {"rounds": [{"max_values": 64 * 200, "keep": 3}, {"repeats": 2, "keep": 2}]}


def choice(results):
    return results.record.configs[0].params, results.record.configs[0].threshold


def rewrite(folder, fits, change):
    with Store(folder) as store:
        for trial in (trial for fit in fits for trial in fit):
            store.save(trial.key, change(store.load(trial.key)))


def swapped(scores):
    return Scores(scores.anomalous, scores.normal)


@pytest.mark.parametrize(
    ("selection", "blind_to"), [("validation", "test"), ("test", "validation")]
)
def test_only_the_named_rows_choose(lab, fits, selection, blind_to):
    """Swapping the labels of the other rows moves nothing, and swapping these does."""
    search = SCREENING | {"validation": 0.2}
    suite = lab.suite(
        detectors=GRID,
        scenarios=EVEN_AGAINST_ODD,
        threshold=[0.01, 0.1, 0.3],
        selection=selection,
        search=search,
    )
    chosen = choice(run(suite, lab.out))
    rewrite(lab.out, fits, lambda o: replace(o, **{blind_to: swapped(getattr(o, blind_to))}))
    assert choice(run(suite, lab.out)) == chosen
    rewrite(lab.out, fits, lambda o: replace(o, **{selection: swapped(getattr(o, selection))}))
    assert choice(run(suite, lab.out)) != chosen


def test_a_grid_is_fair_by_default_and_the_papers_way_is_labelled(lab, fits):
    fair = run(lab.suite(detectors=GRID), lab.out)
    assert "selected on the validation rows" in document(Ranking.of(fair))
    assert fair.runs.n_train[0] + fair.runs.n_test[0] == (183 - 37) + (174 - 35)
    papers = run(lab.suite(detectors=GRID, selection="test"), lab.out)
    assert papers.runs.n_train[0] + papers.runs.n_test[0] == 183 + 174
    for form in ("markdown", "latex"):
        assert "SELECTED ON THE TEST SCORE" in document(Ranking.of(papers), form)


def test_screening_is_small_the_finalists_are_full_and_the_output_says_so(lab, fits):
    suite = lab.suite(detectors=GRID, scenarios=EVEN_AGAINST_ODD, search=SCREENING, repeats=4)
    results = run(suite, lab.out)
    assert [fit[0].split.screening_rows for fit in fits] == [200] * 6 + [None] * (3 * 2 + 2 * 2)
    assert "6 × 1 on 200 rows, then 3 × 2 in full, then 2 × 4 in full" in document(
        Ranking.of(results)
    )


def test_a_round_on_few_rows_passes_on_the_best_for_each_value_of_the_first_parameter(lab, fits):
    grid = {"ocsvm": {"grid": {"gamma": [0.5, 1e-6], "tol": [1e-3, 1e-4, 1e-5]}}}
    search = {"rounds": [{"max_values": 64 * 200, "keep": 2}]}
    run(lab.suite(detectors=grid, scenarios=EVEN_AGAINST_ODD, search=search, repeats=1), lab.out)
    assert sorted(fit[0].params["gamma"] for fit in fits[6:]) == [1e-6, 0.5]


def test_an_exhaustive_search_finds_the_best_of_the_separate_runs(lab, fits):
    separate = {str(g): {"detector": "ocsvm", "params": {"gamma": g}} for g in GAMMAS}
    means = Ranking.of(run(lab.suite(detectors=separate), lab.out)).mean.iloc[0]
    fits.clear()
    searched = run(lab.suite(detectors=GRID, selection="test"), lab.out, exhaustive=True)
    assert not fits
    assert choice(searched)[0] == {"gamma": float(means.idxmax())}
    assert searched.runs.macro_f1.mean() == pytest.approx(means.max())


def test_searching_the_threshold_takes_one_fit_for_each_repeat(lab, fits):
    results = run(lab.suite(detectors=["knn"], threshold=[0.99, 0.1, "native"]), lab.out)
    assert (len(fits), choice(results)[1]) == (3, 0.1)


def test_a_candidate_that_fails_drops_out_and_is_counted(lab, fits):
    results = run(lab.suite(detectors={"ocsvm": {"grid": {"nu": [7, 0.1]}}}), lab.out)
    assert (choice(results)[0], results.problems()) == ({"nu": 0.1}, [])
    assert "(1 failed)" in document(Ranking.of(results))
    assert "nu must be at most 1" in document(Ranking.of(results))


def test_leaving_out_the_detector_with_the_grid_keeps_the_others_splits(lab, fits):
    suite = lab.suite(detectors=GRID | {"knn": None})
    whole, part = run(suite, lab.out).runs, run(suite, lab.out, detectors=["knn"]).runs
    assert np.array_equal(whole[whole.detector == "knn"].trial, part.trial)
