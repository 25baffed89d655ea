"""The built-in data sets, and the scenarios made from them."""

import subprocess
import sys

import numpy as np
import pytest

from occbench.datasets import Dataset, DataUnavailableError, load_dataset, load_scenario

CLASSES = Dataset(np.arange(6.0)[:, None], np.array([0, 1, 2, 0, 1, 2]))


@pytest.mark.parametrize(
    ("name", "normal", "anomalous", "columns"),
    [
        ("mnist-0-1", 6903, 7877, 784),
        ("mnist-7-1", 7293, 7877, 784),
        ("fashion-t-b", 7000, 7000, 784),
        ("fashion-t-s", 7000, 7000, 784),
        ("kdd-satan", 97278, 1589, 116),
        ("kdd-smurf", 97278, 280790, 116),
        ("wisconsin", 444, 239, 9),
    ],
)
def test_scenarios_have_their_known_sizes(name, normal, anomalous, columns, real_data):
    try:
        scenario = load_scenario(name)
    except DataUnavailableError:
        pytest.skip(f"the data for {name} is not in OCCBENCH_DATA")
    assert scenario.normal.shape == (normal, columns)
    assert scenario.anomalous.shape == (anomalous, columns)
    assert scenario.normal.min() == 0 and scenario.normal.max() == 1
    assert scenario.image_shape == ((28, 28) if columns == 784 else None)


def test_the_diagnostic_set_comes_with_scikit_learn():
    scenario = load_scenario("wisconsin-diagnostic")
    assert (scenario.normal.shape, scenario.anomalous.shape) == ((357, 30), (212, 30))
    assert (scenario.normal.min(), scenario.normal.max(), scenario.image_shape) == (0, 1, None)


def test_digits_are_images():
    scenario = load_dataset("digits").scenario([0])
    assert (len(scenario.normal), len(scenario.anomalous)) == (178, 1619)
    assert (scenario.image_shape, scenario.normal.max()) == ((8, 8), 1)


def test_either_side_can_be_the_rest():
    assert CLASSES.scenario([0], "rest").anomalous.ravel().tolist() == [1, 2, 4, 5]
    assert CLASSES.scenario("rest", [" 1.0", 2]).normal.ravel().tolist() == [0, 3]


@pytest.mark.parametrize(
    ("normal", "anomalous", "message"),
    [
        ([3], "rest", "no class '3'; the classes are 0, 1, 2"),
        ([0, 1], [1], "class 1 is both"),
        ([0, 1, 2], "rest", "no anomalous rows"),
        ("rest", "rest", "only one"),
    ],
)
def test_impossible_scenarios_are_refused(normal, anomalous, message):
    with pytest.raises(ValueError, match=message):
        CLASSES.scenario(normal, anomalous)


@pytest.mark.parametrize(
    ("name", "nearest"), [("minst", "mnist"), ("torchvision:Cifar10", "torchvision:CIFAR10")]
)
def test_a_misspelt_name_gets_the_nearest(name, nearest):
    with pytest.raises(ValueError, match=f"did you mean '{nearest}'"):
        load_dataset(name)


def test_importing_the_package_loads_no_heavy_library(tmp_path):
    script = "import sys, occbench.datasets; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path)
    assert not {"pandas", "pyarrow", "sklearn", "torch", "PIL"} & set(loaded.split())


def test_a_large_oddbench_set_is_cut_with_its_shares_kept(real_data, monkeypatch):
    whole = load_dataset("odd-AcademicPerformance")
    assert np.array_equal(load_dataset("oddbench-AcademicPerformance").X, whole.X)
    # A third of its 449 training rows, and of its 449 normal and 326 anomalous test rows.
    monkeypatch.setattr("occbench.datasets.builtin.macrodata.MOST_ROWS", 408)
    cut = load_dataset("oddbench-AcademicPerformance")
    assert ((~cut.metadata.is_test).sum(), cut.metadata.is_test.sum(), cut.labels.sum()) == (
        150,
        259,
        109,
    )
    assert set(map(tuple, cut.X)) <= set(map(tuple, whole.X))
