"""Intervals and paired tests count the rows' sampling, and keep their word."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulation
from scipy import stats
from sklearn import metrics as sk

from occbench import Ranking, Results, register_metric, run
from occbench.benchmarks import metrics
from occbench.benchmarks.analysis.advice import Performance
from occbench.benchmarks.metrics import METRICS
from occbench.benchmarks.outcome import Outcome, Scores
from occbench.benchmarks.records.runs_csv import run_row
from occbench.benchmarks.running.hyperparameter_search import is_settled
from occbench.benchmarks.statistics.confidence_intervals import Estimate
from occbench.benchmarks.statistics.jackknife import Jackknife
from occbench.detectors.thresholds import Calibration
from occbench.splitting.jackknife_blocks import Blocks

CUT = -1.0


def outcome_of(normal, anomalous, n_train=10**9):
    blocks = tuple(
        Blocks(np.arange(len(each), dtype=np.uint8) % 20, len(each)) for each in (normal, anomalous)
    )
    scores = Scores(np.asarray(normal, float), np.asarray(anomalous, float))
    known = Calibration(mean=0, std=-CUT, held_out=np.empty(0), boundary=None, remote=None)
    return Outcome(scores, scores, known, n_train, 0, 0, 0, 0, blocks=blocks)


def estimate_of(outcome, name):
    runs = pd.DataFrame([run_row(outcome, "mean-std", name)] * 2)
    jackknife = Jackknife.of([outcome] * 2, "mean-std", name, None, "official")
    return Estimate.of(runs, name, jackknife, "official", 0.8)


def test_deviations_are_those_of_leaving_each_block_out_under_scikit_learn(monkeypatch):
    monkeypatch.setattr(metrics, "_registered", {})
    register_metric("own")(sk.roc_auc_score)
    rng = np.random.default_rng(0)
    normal, anomalous = rng.normal(size=130).round(1), rng.normal(-1, size=47).round(1)
    jackknife = Jackknife.of(
        [outcome_of(normal, anomalous)] * 2, "mean-std", "f1", None, "official"
    )

    labels, scores = np.repeat([0, 1], [130, 47]), np.concatenate([normal, anomalous])
    numbers = np.concatenate([np.arange(130), np.arange(47)]) % 20
    plain = {
        "roc_auc": lambda w: sk.roc_auc_score(labels, -scores, sample_weight=w),
        "average_precision": lambda w: sk.average_precision_score(labels, -scores, sample_weight=w),
        "macro_f1": lambda w: sk.f1_score(labels, scores < CUT, average="macro", sample_weight=w),
    }
    for label, sample in enumerate([jackknife.normal, jackknife.anomalous]):
        for name, measure in (plain | {"own": plain["roc_auc"]}).items():
            expected = []
            for block in range(20):
                is_out = (labels == label) & (numbers == block)
                left = 1 - is_out.sum() / (labels == label).sum()
                weights = np.where(labels == label, ~is_out / left, 1)
                expected.append((measure(weights) - measure(None)) * np.sqrt(left))
            assert sample.deviations[name] == pytest.approx(expected, rel=6e-3, abs=1e-9)


@pytest.mark.parametrize("caught", [0, 20])
def test_catching_all_or_none_gives_wilsons_interval(caught):
    outcome = outcome_of(np.zeros(100), np.where(np.arange(20) < caught, -5, 5))
    found = estimate_of(outcome, "detection_rate").interval()
    assert found == pytest.approx(stats.binomtest(caught, 20).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("count", "is_proof"), [(3, False), (5, False), (8, True)])
def test_a_few_anomalies_that_all_agree_are_no_proof(count, is_proof):
    pair = [estimate_of(outcome_of(np.zeros(99), [at] * count), "detection_rate") for at in (-5, 5)]
    assert (Estimate.weighted(pair, [1, -1]).p_value() < 0.05) == is_proof
    assert (stats.binomtest(count, count).pvalue < 0.05) == is_proof


def test_a_plug_ins_metric_gets_the_interval_of_its_built_in_twin_or_none(monkeypatch):
    monkeypatch.setattr(metrics, "_registered", {})
    register_metric("recall", needs_threshold=True)(sk.recall_score)
    register_metric("mcc", needs_threshold=True)(sk.matthews_corrcoef)
    register_metric("top")(lambda labels, scores: labels[np.argpartition(-scores, 119)].mean())
    outcome = outcome_of(np.arange(100), [-5] * 19 + [5])
    own, built_in = (estimate_of(outcome, name) for name in ("recall", "detection_rate"))
    assert own.interval() == pytest.approx(built_in.interval())
    assert estimate_of(outcome, "mcc").bounds == (-1, 1)
    assert estimate_of(outcome, "top") is None  # It fails on 119 rows.


def test_a_threshold_from_fewer_rows_widens_the_interval_as_a_quantiles_variance_says():
    normal = np.random.default_rng(0).normal(size=240)
    few, many = (
        estimate_of(outcome_of(normal, [-5] * 20, n), "false_alarm_rate") for n in (60, 1e9)
    )
    assert np.square(few.deviations[2]).sum() == pytest.approx(
        np.square(many.deviations[1]).sum() * 240 / 60, rel=0.1
    )


def test_repeats_stop_when_the_anomalies_leave_them_nothing_to_add():
    limited = estimate_of(outcome_of(np.zeros(99), [-5, 5] * 10), "detection_rate")
    noisy = replace(limited, values=np.array([0.2, 0.5, 0.8]))
    settled = [is_settled([e], METRICS["detection_rate"], 0.02, 20) for e in (limited, noisy)]
    assert settled == [True, False]


@pytest.mark.parametrize(
    ("part", "place"), [("independent", 0), ("independent", 4), ("subjects", 0), ("time", 1)]
)
def test_simulated_files_keep_the_promised_rates(part, place, monkeypatch):
    """Forty files can show only a gross failure. `make simulation` has a thousand."""
    monkeypatch.setattr(simulation, "REPEATS", 6)
    found = simulation.simulated(list(simulation.PARTS[part].values())[place], 40)
    assert found["equal"].mean() <= 0.07
    assert found["covered"].mean() >= 0.92
    assert found["equal"].max() <= 0.15
    assert found["covered"].min() >= 0.8
    assert found.at["roc_auc", "found"] >= 0.6


COLUMN = """
@register("column")
class Column(Centroid):
    def __init__(self, at=0):
        self.at = at
    def score_samples(self, X):
        return -np.abs(X - self.mean_)[:, self.at]
"""


@pytest.fixture
def ranked(lab, fits):
    def rank(table, **scenario):
        table.to_csv(lab.folder / "rows.csv", index=False)
        scenarios = {"rows": {"file": "rows.csv", "label": "y", "normal": [0]} | scenario}
        detectors = {
            name: {"detector": "column", "params": {"at": at}} for at, name in enumerate("abc")
        }
        keys = {"repeats": 4, "metric": "roc_auc", "reference": "a", "threshold": 0.05}
        suite = lab.suite(scenarios=scenarios, detectors=detectors, **keys)
        run(suite, lab.out, plugins=[lab.plugin(COLUMN)])
        return Ranking.of(Results.load(lab.out))

    return rank


def shifted(is_anomalous, seed=0):
    rows = np.random.default_rng(seed).normal(size=(len(is_anomalous), 3))
    rows += np.outer(is_anomalous, [2, 2, 0])
    return pd.DataFrame(rows, columns=list("uvw")).assign(y=is_anomalous.astype(int))


@pytest.mark.parametrize("split", ["random", "ordered"])
def test_a_run_finds_a_real_difference_and_not_a_lucky_sample_of_anomalies(ranked, split):
    ranking = ranked(shifted(np.arange(6000) % 150 == 0, seed=3), split=split)
    gains = ranking.results.runs.pivot(index="repeat", columns="detector", values="roc_auc")
    assert abs((gains.a - gains.b).mean()) > 4 * (gains.a - gains.b).std()
    assert list(ranking.differences.finding) == ["not significant", "better"]


def test_copies_of_an_anomaly_tell_no_more_than_it_does(ranked):
    table = shifted(np.arange(500) % 50 == 0)
    widths = []
    for copies in (1, 20):
        ranking = ranked(table.loc[table.index.repeat(1 + (copies - 1) * table.y)], split="random")
        low, high = (ends.at["rows", "a"] for ends in ranking.interval)
        widths.append(high - low)
    assert widths[1] == pytest.approx(widths[0], rel=0.05)


def test_a_rate_at_a_threshold_that_the_test_rows_set_has_no_interval(ranked):
    results = ranked(shifted(np.arange(500) % 10 == 0), split="random").results.at_threshold("best")
    assert Ranking.of(results, "f1").estimates
    assert "swings with a threshold" in Ranking.of(results, "false_alarm_rate").table()


def test_one_long_incident_is_one_anomaly(ranked):
    ranking = ranked(shifted(np.arange(2000) // 200 == 7), split="ordered")
    assert "anomalies are one incident" in ranking.table()
    assert ranking.interval[0].isna().all(axis=None)
    assert ranking.by("false_alarm_rate").interval[0].notna().all(axis=None)


def test_alarms_that_come_in_runs_count_as_fewer_rows(ranked):
    table = shifted(np.arange(4000) % 40 == 0)
    table["u"] += 4 * (np.arange(4000) // 100 == 36)
    ranking = ranked(table, split="ordered", prepare=["standardise"])
    in_runs, independent = (Performance.of(ranking, label) for label in "ac")
    assert in_runs.n_anomalous < independent.n_anomalous / 10


def test_another_threshold_has_its_own_intervals(ranked):
    ranking = ranked(shifted(np.arange(1000) % 10 == 0), split="random").by("detection_rate")
    lenient = Ranking.of(ranking.results.at_threshold(0.9), "detection_rate")
    widths = [(high - low).at["rows", "a"] for low, high in (ranking.interval, lenient.interval)]
    assert widths[1] < widths[0] / 2


def test_copies_of_a_normal_row_narrow_no_interval(ranked):
    table = shifted(np.arange(1100) >= 100)
    widths = []
    for copies in (1, 20):
        rows = table.loc[table.index.repeat(1 + (copies - 1) * (1 - table.y))]
        low, high = (ends.at["rows", "a"] for ends in ranked(rows, split="random").interval)
        widths.append(high - low)
    assert widths[1] > widths[0] / 2  # Counted as independent, they would give about a quarter.
