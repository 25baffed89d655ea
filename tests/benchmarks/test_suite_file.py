import os

import pytest

from occbench import run
from occbench.benchmarks.planning.suite_file import built_in_suites, load_suite

SMALLEST = """\
repeats: 2
threshold: mean-std
scenarios:
  three-eight: {dataset: digits, normal: [3], anomalous: [8]}
detectors:
  ocsvm: {params: {nu: 0.1, gamma: 1e-3}}
"""


def written(folder, text, name="suite.yaml"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("name", built_in_suites())
def test_every_built_in_suite_loads(name):
    assert load_suite(name).detectors


def test_an_exponent_without_a_point_is_the_same_stored_trial(lab, fits):
    first = run(written(lab.folder, SMALLEST), lab.out)
    second = run(written(lab.folder, SMALLEST.replace("1e-3", "0.001")), lab.out)
    assert first.record.configs[0].params["gamma"] == 0.001
    assert len(fits) == 2
    assert first.runs.equals(second.runs)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("threshold: mean-std", "repeats: 3", ["line 2", "'repeats' is repeated"]),
        ("gamma: 1e-3", "nu: 0.2", ["line 6", "'nu' is repeated"]),
        ("repeats", "repeat", ["line 1", "did you mean 'repeats'"]),
        ("anomalous", "anomalus", ["line 4", "scenarios.three-eight", "'anomalous'"]),
        ("params", "parms", ["line 6", "did you mean 'params'"]),
        ("gamma", "gama", ["line 6", "detectors.ocsvm.params.gama", "did you mean 'gamma'"]),
        ("ocsvm", "ocsmv", ["line 6", "did you mean 'ocsvm'"]),
        ("digits", "digts", ["line 4", "'digits'"]),
        ("mean-std", "meanstd", ["line 2", "'mean-std'"]),
        ("repeats: 2", "repeats: 0", ["line 1", "greater than or equal to 1"]),
        ("repeats: 2", "metric: rocauc", ["line 1", "did you mean 'roc_auc'"]),
        ("normal: [3], ", "", ["line 4", "which classes are normal"]),
        ("{params", "{scenarios: {three-eigth: {}}, params", ["line 6", "'three-eight'"]),
        ("{params", "{grid: {nu: []}, params", ["line 6", "grid.nu", "at least 1"]),
        ("  ocsvm:", "  - ocsvm:", ["line 5", "remove the dashes"]),
        ("nu: 0.1", "threshold: []", ["line 6", "threshold must be"]),
        ("repeats: 2", "published: {source: x, figures: {a: {three: 1}}}", ["'three-eight'"]),
        ("repeats: 2", "seed: !!bool x", ["does not fit its tag"]),
        ("[8]}", "[8]", ["line 5"]),
        ("repeats: 2", "extends: suite.yaml", ["line 1", "cannot extend itself"]),
        ("repeats: 2", "title: !!python/name:os.system", ["line 1", "constructor"]),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, expected):
    with pytest.raises(ValueError, match=r"suite\.yaml") as raised:
        load_suite(written(tmp_path, SMALLEST.replace(old, new)))
    assert all(part in str(raised.value) for part in expected), raised.value


@pytest.mark.parametrize("name", ["os.system", "sklearn.utils.shuffle", "sklearn.svm.os.system"])
def test_a_function_is_refused_before_anything_is_called(tmp_path, monkeypatch, name):
    monkeypatch.setattr(os, "system", lambda *_, **__: pytest.fail("it was called"))
    text = SMALLEST.partition("  ocsvm")[0] + f"  {name}: {{params: {{command: ls}}}}\n"
    with pytest.raises(ValueError, match="line 6"):
        load_suite(written(tmp_path, text))


def test_labels_that_yaml_1_1_would_change_stay_as_written(tmp_path):
    suite = load_suite(written(tmp_path, SMALLEST.replace("[3]", "[no, 010, 2020-01-01]")))
    assert suite.scenarios["three-eight"].normal == ["no", "010", "2020-01-01"]


def test_a_suite_keeps_what_it_extends_for_the_detectors_that_it_names(tmp_path):
    text = "extends: table2\nrepeats: 3\ndetectors: {rbfdd: {params: {batch_size: 1}}}"
    suite, table2 = load_suite(written(tmp_path, text)), load_suite("table2")
    assert list(suite.detectors) == ["rbfdd"]
    assert (suite.repeats, suite.scenarios) == (3, table2.scenarios)
    (inherited,) = table2.detectors["rbfdd"].candidates("wisconsin")
    assert suite.detectors["rbfdd"].candidates("wisconsin") == [inherited | {"batch_size": 1}]


def test_a_parameter_beats_what_a_suite_inherits_and_an_option_beats_both(tmp_path):
    text = "extends: table3\ndetectors: {ocsvm: {params: {nu: 0.25, threshold: native}}}"
    suite = load_suite(written(tmp_path, text))
    assert [params["nu"] for params in suite.detectors["ocsvm"].candidates("wisconsin")] == [
        0.25
    ] * 6
    changed = suite.with_options(threshold=0.1)
    assert changed.detectors["ocsvm"].rules("wisconsin", changed.threshold) == [0.1]


def test_a_file_is_found_beside_its_suite(tmp_path):
    text = SMALLEST.replace("dataset: digits", "file: rows.csv, label: y")
    assert load_suite(written(tmp_path, text)).scenarios["three-eight"].file == [
        tmp_path / "rows.csv"
    ]


ALIASES = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10))
HUGE_GRID = ", ".join(
    f"{name}: {list(range(1, 41))}" for name in ["nu", "gamma", "tol", "max_iter"]
)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("params: {nu: 0.1, gamma: 1e-3}", f"grid: {{{HUGE_GRID}}}", "2,560,000 candidates"),
        ("repeats: 2", "repeats: 100000000", "less than or equal to 10000"),
        ("repeats: 2", f"repeats: 9999\nsweep: {{train_rows: {list(range(2, 200))}}}", "limit is"),
        ("repeats: 2", "a0: &a0 [x]\n" + ALIASES, "aliases included"),
        ("repeats: 2", "title: " + "[" * 5000 + "]" * 5000, "nested more than"),
        ("repeats: 2", "title: &a [*a]", "refers to what contains it"),
        ("repeats: 2", "prepare: [minmax]", "did you mean 'min-max'"),
        ("repeats: 2", "prepare: [{pca: 1.5}]", "share of the variance"),
        ("repeats: 2", "sweep: {ocsvm.gama: [1, 2]}", "did you mean 'gamma'"),
        ("repeats: 2", "sweep: {rows: [1, 2]}", "an axis is"),
        ("repeats: 2", "reference: osvm", "did you mean 'ocsvm'"),
    ],
    ids=lambda text: text[:24],
)
def test_what_is_too_large_or_misnamed_is_refused(tmp_path, old, new, expected):
    with pytest.raises(ValueError, match=rf"suite\.yaml, line .*{expected}"):
        load_suite(written(tmp_path, SMALLEST.replace(old, new)))


def test_an_empty_section_clears_what_is_inherited(tmp_path):
    assert load_suite(written(tmp_path, "extends: table2\npublished: {}")).published == []


def test_a_mistake_in_a_dict_is_one_message():
    with pytest.raises(ValueError, match=r"^the suite, detectors\.kn: .*did you mean 'knn'"):
        load_suite({"scenarios": ["wisconsin"], "detectors": ["kn"]})
