import json

import pytest

from occbench import merge, run, verify
from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.detectors import registry
from occbench.detectors.third_party import SEARCH_SPACES


def candidates(name, budget, seed=0, **keys):
    return DetectorSpec(**keys).named(name).with_search_space().candidates("", budget, seed)


@pytest.mark.parametrize("name", [*sorted(registry.BUILT_IN - {"chi-square"}), *SEARCH_SPACES])
def test_a_search_space_has_its_default_and_ten_distinct_candidates(name):
    defaults = json.loads(json.dumps(registry.default_parameters(name)))
    (only,) = candidates(name, 1)
    assert only and only.items() <= defaults.items()
    assert len({json.dumps(each) for each in candidates(name, 10)}) == 10


def test_a_larger_budget_adds_candidates_and_the_seed_chooses_them():
    few, more = candidates("rbfdd", 4), candidates("rbfdd", 8)
    assert all(each in more for each in few)
    assert few != candidates("rbfdd", 4, seed=1)


def test_a_grid_replaces_the_space_and_a_set_parameter_leaves_it():
    own = candidates("ocsvm", 2, grid={"nu": [0.2, 0.3, 0.4]})
    assert len(own) == 2
    assert all(list(each) == ["nu"] for each in own)
    assert {each["nu"] for each in candidates("ocsvm", 5, params={"nu": 0.3})} == {0.3}


def test_every_detector_tries_as_many_on_validation_rows(lab):
    plugin = lab.plugin(
        """
        @register("mine")
        class Mine(Centroid):
            search_space = {"power": np.arange(1, 6)}
        """
    )
    suite = lab.suite(budget=3, repeats=1, metric="roc_auc", detectors=["knn", "ocsvm"])
    results = run(suite, lab.out, detectors=["knn", "ocsvm", "mine"], plugins=plugin, jobs=1)
    tried = results.candidates.groupby("detector")["params"].nunique()
    assert tried.to_dict() == {"knn": 3, "mine": 3, "ocsvm": 3}
    assert results.record.validation == 0.2
    assert "unequal" not in repr(results)
    assert verify(results, plugins=plugin, jobs=1).agrees_in_full


def test_a_detector_with_nothing_to_search_is_named_and_budgets_do_not_merge(lab, fits):
    results = run(lab.suite(budget=2, repeats=1, detectors=["knn", "chi-square"]), lab.out)
    assert "2 for knn; 1 for chi-square" in repr(results)
    other = run(lab.suite(budget=3, repeats=1, detectors=["lof"]), lab.folder / "other")
    with pytest.raises(ValueError, match="budget is 2"):
        merge([results, other], lab.folder / "both")


def test_a_misspelt_search_space_is_refused(lab):
    plugin = lab.plugin('@register("mine")\nclass Mine(Centroid): search_space = {"powr": [1, 2]}')
    with pytest.raises(ValueError, match="mine has no hyperparameter 'powr'"):
        run(lab.suite(budget=2, detectors=["knn"]), lab.out, detectors="mine", plugins=plugin)


@pytest.mark.parametrize("budget", [0, 2.5, True, "all"])
def test_a_budget_is_a_count(lab, budget):
    with pytest.raises(ValueError, match="budget"):
        load_suite(lab.suite(budget=budget, detectors=["knn"]))
