"""The metrics for rows in time order, from their definitions to a run's tables."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from occbench import Ranking, Results, run, verify
from occbench.benchmarks.metrics import IN_TIME_ORDER, event_metrics, in_time_order, vus_pr
from occbench.benchmarks.outcome import Scores, timeline
from occbench.benchmarks.report.page import page_text
from occbench.common.arrays import true_runs
from occbench.datasets.dataset import RowMetadata

labelled_scores = st.lists(st.tuples(st.booleans(), st.integers(0, 6)), min_size=2, max_size=30)
labelled_scores = labelled_scores.filter(lambda rows: len({label for label, _ in rows}) == 2)


def marks(text):
    return np.array([each == "x" for each in text], bool)


def plain_runs(mask):
    groups = groupby(range(len(mask)), key=lambda at: mask[at])
    return [list(rows) for is_true, rows in groups if is_true]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", []), ("...", []), ("xxx", [(0, 3)]), ("x..xx.x", [(0, 1), (3, 5), (6, 7)])],
)
def test_runs_of_true(text, expected):
    assert list(zip(*true_runs(marks(text)), strict=True)) == expected


def test_events_worked_by_hand():
    labels = marks("...xxxx...xxx...xx..")
    alarms = marks("xx...x...x.....xxxx.")
    # The delays are 2, the missed incident's 3, and 0. An alarm that ends before it is false.
    expected = {"events_caught": 2 / 3, "delay": 5 / 3, "false_episodes": 1000 * 2 / 11}
    assert event_metrics(labels, alarms, 11) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(labelled_scores, st.integers(0, 7))
def test_events_follow_their_definitions(rows, threshold):
    labels, scores = map(np.array, zip(*rows, strict=True))
    alarms, incidents = scores < threshold, plain_runs(labels)
    n_false = sum(not labels[episode].any() for episode in plain_runs(alarms))
    expected = {
        "events_caught": np.mean([alarms[each].any() for each in incidents]),
        "delay": np.mean([[*alarms[each], True].index(True) for each in incidents]),
        "false_episodes": 1000 * n_false / sum(~labels),
    }
    assert event_metrics(labels, alarms, sum(~labels)) == pytest.approx(expected)


# Each value is TSB-AD 1.5's: evaluation.basic_metrics.generate_curve(labels, scores, window)[-1].
@pytest.mark.parametrize(
    ("seed", "n_rows", "incidents", "decimals", "window", "expected"),
    [
        (0, 1000, [(400, 460)], 9, 100, 0.42152743519922337),
        (1, 960, [(160, 960)], 9, 100, 0.9736328880518481),
        (2, 700, [(0, 5), (90, 91), (95, 120), (130, 133), (690, 700)], 9, 100, 0.4767064542603378),
        (3, 500, [(50, 80), (300, 310)], 0, 100, 0.5263956987839156),
        (4, 60, [(10, 12), (13, 14), (20, 30)], 1, 7, 0.7348962658138538),
        (5, 300, [(100, 140)], 9, 0, 0.5950655702988397),
    ],
)
def test_vus_pr_is_tsb_ads(seed, n_rows, incidents, decimals, window, expected):
    labels = np.zeros(n_rows, bool)
    for start, stop in incidents:
        labels[start:stop] = True
    # Unlike a Generator's, RandomState's stream is the same in every release of NumPy.
    scores = (np.random.RandomState(seed).normal(size=n_rows) + 1.5 * labels).round(decimals)
    assert vus_pr(labels, scores, window) == pytest.approx(expected, abs=1e-12)


def plain_area(labels, scores, width):
    """For fewer than 250 rows, where every score is a threshold."""
    credits, buffered = np.zeros(len(labels)), []
    for incident in plain_runs(labels):
        gaps = np.array([min(abs(at - row) for row in incident) for at in range(len(labels))])
        near = set(np.flatnonzero(gaps <= width // 2))
        for at in near - set(incident):
            credits[at] += np.sqrt(1 - gaps[at] / width)
        buffered.append(buffered.pop() | near if buffered and buffered[-1] & near else near)
    credits, area, before = np.minimum(credits, 1) * ~labels, 0, 0
    for threshold in sorted(set(scores), reverse=True):
        alarms = scores >= threshold
        hits = labels[alarms].sum() + credits[alarms].sum()
        recall = min(1, hits / (labels.sum() + credits[alarms].sum() / 2))
        recall *= np.mean([alarms[list(each)].any() for each in buffered])
        area, before = area + (recall - before) * hits / alarms.sum(), recall
    return area


@settings(derandomize=True, deadline=None, max_examples=60)
@given(labelled_scores, st.integers(0, 9))
def test_vus_pr_follows_its_definition(rows, window):
    labels, scores = map(np.array, zip(*rows, strict=True))
    expected = np.mean([plain_area(labels, scores, width) for width in range(window + 1)])
    assert vus_pr(labels, scores, window) == pytest.approx(expected)


def test_normal_rows_that_were_not_tested_still_part_incidents():
    labels = marks(".xx..x...xx.")
    metadata = tuple(RowMetadata(np.flatnonzero(side)) for side in (~labels, labels))
    line = timeline("ordered", metadata, [np.arange(4, 7), np.arange(5)])
    scores = Scores(np.array([0.0, 9, 9]), np.array([9.0, 0, 9, 0, 0]), line)
    found = in_time_order(scores, 5)
    assert scores.n_incidents == 3
    assert [found[name] for name in ("events_caught", "delay")] == pytest.approx([2 / 3, 2 / 3])
    assert found["false_episodes"] == pytest.approx(1000 / 3)
    assert found["vus_pr"] == vus_pr(marks("xxx..xx."), -np.array([9, 0, 9, 0, 9, 0, 0, 9]))


def test_a_training_part_of_the_same_times_parts_no_incident():
    normal = RowMetadata(np.array([0.0, 1, 2, 3, 0, 3]), is_test=marks("....xx"))
    anomalous = RowMetadata(np.array([1.0, 2]), is_test=marks("xx"))
    line = timeline("ordered", (normal, anomalous), [np.array([4, 5]), np.arange(2)])
    assert line.tolist() == [0, 1, 1, 0]


def log_suite(tmp_path, split="ordered", **keys):
    """Of three incidents, the first is plain at once, the second late, and the third never."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-1, 1, (1000, 3)), columns=list("abc"))
    table = table.assign(when=pd.date_range("2024-01-01", periods=1000, freq="min"), label=0)
    for start, stop, shown in (100, 110, 100), (850, 870, 854), (940, 946, 946):
        table.loc[start : stop - 1, ["a", "b", "c", "label"]] = 0, 0, 0, 1
        table.loc[shown : stop - 1, "a"] = 30
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "log.csv", index=False)
    scenario = {"file": tmp_path / "log.csv", "label": "label", "normal": 0, "time": "when"}
    scenarios = {"log": scenario | {"split": split}}
    return {"scenarios": scenarios, "detectors": ["pca"], "repeats": 2} | keys


def test_a_run_measures_them_and_its_store_gives_them_again(tmp_path, fits):
    results = run(log_suite(tmp_path), tmp_path / "out")
    for runs in (Results.load(results.folder).runs, results.at_threshold(0.01).runs):
        found = runs.loc[0, ["n_incidents", "events_caught", "delay"]]
        assert list(found) == pytest.approx([3, 2 / 3, (0 + 4 + 6) / 3])
    assert verify(results.folder, trials=1).agrees

    assert not Ranking.of(results, "vus_pr").estimates
    assert Ranking.of(results, "roc_auc").estimates
    assert "VUS-PR" in page_text(results, None, lambda _: "")


def test_a_search_can_choose_by_them_and_the_page_says_why_there_is_no_interval(tmp_path, fits):
    detectors = {"pca": {"grid": {"n_components": [1, 2]}}}
    results = run(log_suite(tmp_path, metric="vus_pr", detectors=detectors), tmp_path / "out")
    assert results.candidates["figure"].between(0, 1).tolist() == [True, True]
    assert "which a jackknife would break" in page_text(results, None, lambda _: "")


def test_rows_in_no_order_have_none_of_them(tmp_path, fits):
    with pytest.raises(ValueError, match="delay needs rows in time order, and those of log are"):
        run(log_suite(tmp_path, "random", metric="delay"), tmp_path / "refused")
    assert not fits
    results = run(log_suite(tmp_path, "random"), tmp_path / "out")
    assert results.runs[[*IN_TIME_ORDER, "n_incidents"]].isna().all(axis=None)
    assert "VUS-PR" not in page_text(results, None, lambda _: "")
    with pytest.raises(ValueError, match="vus_pr needs rows in time order"):
        Ranking.of(results, "vus_pr")
