"""Detection and false alarms on public files' later rows and new subjects, with default settings.

The logs leave the range of their training rows, so their false alarms exceed the promised 5%.
"""

import numpy as np
import pandas as pd
import pytest

import occbench
from occbench import run
from occbench.benchmarks.analysis.advice import recommended
from occbench.commands.compare import comparison_suite


@pytest.fixture
def tables(real_data):
    if not (real_data / "tables").is_dir():
        pytest.skip("OCCBENCH_DATA has no tables/")
    return real_data / "tables"


def alarms(model, table):
    return occbench.score(model, table)["is_anomaly"].to_numpy()


@pytest.fixture
def rooms_rates(tables, tmp_path, fits):
    """The detection that a comparison promises; and that obtained, with its false alarms."""
    week, next_week = tables / "occupancy-train.txt", tables / "occupancy-next-week.txt"
    suite = comparison_suite([week], label="Occupancy", normal=["0"])
    results = run(suite, tmp_path, detectors=["aen", "iforest", "knn"], repeats=1)
    flagged = alarms(occbench.fit(week, comparison=tmp_path), next_week)
    truth = pd.read_csv(next_week)["Occupancy"].to_numpy()
    promised = results.runs.set_index("detector").loc[recommended(results), "detection_rate"]
    return promised, flagged[truth == 1].mean(), flagged[truth == 0].mean()


def test_the_rooms_next_week_is_as_promised(rooms_rates):
    promised, detection, false_alarms = rooms_rates
    assert detection >= promised - 0.05 > 0.4 and false_alarms <= 0.1


@pytest.mark.xfail(strict=True, reason="the comparison picks iforest, which finds about 60%")
def test_the_rooms_next_week_is_mostly_detected(rooms_rates):
    assert rooms_rates[1] >= 0.8


def test_the_rooms_next_week_with_no_comparison(tables):
    model = occbench.fit(tables / "occupancy-train.txt", label="Occupancy", normal=["0"])
    flagged = alarms(model, tables / "occupancy-next-week.txt")
    truth = pd.read_csv(tables / "occupancy-next-week.txt")["Occupancy"].to_numpy()
    assert flagged[truth == 1].mean() >= 0.8
    assert flagged[truth == 0].mean() <= 0.1


@pytest.mark.parametrize("detector", ["knn", "ocsvm"])
def test_the_pumps_later_runs(tables, detector):
    later = pd.concat(pd.read_csv(path, sep=";") for path in sorted(tables.glob("pump-later/*")))
    model = occbench.fit(tables / "pump-history", detector, label="anomaly", normal=[0])
    flagged = alarms(model, later)
    assert flagged[later["anomaly"] == 0].mean() <= 0.1
    assert flagged[later["anomaly"] == 1].mean() >= 0.35


def test_the_healthy_pumps_second_half(tables):
    log = pd.read_csv(tables / "pump-healthy.csv", sep=";")
    half = len(log) // 2
    model, later, flow = occbench.fit(log[:half]), log[half:], "Volume Flow RateRMS"
    assert alarms(model, later).mean() <= 0.1
    low = later.assign(**{flow: later[flow] - 10 * log[flow].std()})
    assert alarms(model, low).mean() >= 0.95


def test_ten_new_mice(tables):
    table = pd.read_csv(tables / "mice.csv").query("Genotype == 'Control'").drop(columns="Genotype")
    rates = []
    for rng in np.random.default_rng(0).spawn(4):
        is_new = table["mouse_id"].isin(rng.permutation(table["mouse_id"].unique())[:10])
        rates.append(alarms(occbench.fit(table[~is_new], "knn"), table[is_new]).mean())
    assert np.mean(rates) <= 0.15


def test_the_failure_flags_take_no_part(tables, tmp_path, fits):
    suite = comparison_suite([tables / "ai4i2020.csv"], label="Machine_failure", normal=["0"])
    (scenario,) = run(suite, tmp_path, detectors=["rbfdd"], repeats=1).record.scenarios.values()
    assert not {"TWF", "HDF", "PWF", "OSF", "RNF"} & set(scenario.columns)
    assert scenario.mix == (9661, 339)
