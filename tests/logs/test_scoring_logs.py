"""A row's score depends only on the earlier rows of its series, however the rows arrive."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import occbench
from occbench.datasets.dataset import RowMetadata
from occbench.datasets.tables.row_keys import positions
from occbench.models import scoring
from occbench.models.incidents import AlarmWatch, incident_numbers
from occbench.models.state import State


@pytest.mark.parametrize("size", [1, 7, 150])
def test_batches_score_as_the_whole_does(model, later, fleet, monkeypatch, size):
    for fitted, rows in (
        (model, later[:200]),
        (occbench.fit(fleet(60, 0)), fleet(40, 1)[: 90 + 60 * size]),
    ):
        whole = occbench.score(fitted, rows, explain=True)
        with monkeypatch.context() as patch:
            patch.setattr(scoring, "BATCH_VALUES", size * fitted.probes.shape[1])
            pd.testing.assert_frame_equal(occbench.score(fitted, rows, explain=True), whole)


def test_later_rows_and_other_series_change_no_score(model, later, fleet):
    assert_allclose(model.score_samples(later[:300]), model.score_samples(later)[:300])
    model, today = occbench.fit(fleet(60, 0)), fleet(50, 1)
    is_one = (today.machine == "M3").to_numpy()
    assert_allclose(model.score_samples(today[is_one]), model.score_samples(today)[is_one])


@pytest.mark.parametrize("order", [np.s_[::-1], np.random.default_rng(0).permutation(1000)])
def test_a_file_may_be_in_any_order(model, later, monkeypatch, order):
    expected = model.score_samples(later)[order]
    monkeypatch.setattr(scoring, "BATCH_VALUES", 100 * model.probes.shape[1])
    assert_allclose(model.score_samples(later.iloc[order]), expected)


@pytest.mark.parametrize("column", ["pressure", "litres"])
def test_a_clock_that_is_put_back_leaves_the_rows_in_their_order(history, later, column):
    def scores(rows):
        return occbench.score(model, rows, frozen=True).anomaly_score

    columns = ["time", "load", "current", column]
    model, rows = occbench.fit(history[columns]), later[columns]
    # By a week, so that each row keeps its place in the cycles.
    put_back = rows.assign(time=rows.time - pd.to_timedelta(7 * (rows.index > 500), "D"))
    with pytest.warns(UserWarning, match="clock seems to be put back 1 time"):
        assert_allclose(scores(put_back), scores(rows))
    assert_allclose(scores(put_back[::-1]), scores(rows)[::-1])


@pytest.mark.parametrize("every", [900, 50, 12])
def test_rows_that_arrive_late_are_put_in_order(model, history, later, every):
    def late(rows):
        place = np.arange(len(rows))
        return rows.iloc[np.argsort(place + 2.5 * (place % every == 5))]

    expected = model.score_samples(later)
    assert_allclose(model.score_samples(late(later)), expected[late(later).index])
    assert_allclose(occbench.fit(late(history)).score_samples(later), expected)


def test_files_may_be_joined_newest_first(model, later):
    order = np.arange(1000).reshape(10, -1)[::-1].ravel()
    assert_allclose(model.score_samples(later.iloc[order]), model.score_samples(later)[order])


def test_rows_that_fill_gaps_later_are_put_in_order(model, later):
    expected = model.score_samples(later)
    for every in 2, 20:
        order = np.argsort(later.index % every == 1, kind="stable")
        assert_allclose(model.score_samples(later.iloc[order]), expected[order])


def test_in_a_file_with_the_newest_first_rows_with_one_time_run_backwards_too(history, later):
    def newest_first(rows):
        return rows[::-1]

    history, later = (rows.assign(time=rows.time.dt.floor("3h")) for rows in (history, later))
    model = occbench.fit(history)
    expected = model.score_samples(later)
    assert_allclose(model.score_samples(newest_first(later)), expected[newest_first(later).index])
    assert_allclose(occbench.fit(newest_first(history)).score_samples(later), expected)


@pytest.mark.parametrize("seed", range(10))
def test_late_rows_are_told_from_a_clock_put_back_in_an_unsteady_log(seed):
    rng = np.random.default_rng(seed)
    jittery = np.roll(60 * np.arange(600) + rng.normal(0, 5, 600), 300)
    assert_array_equal(positions(RowMetadata(jittery), 600), np.roll(np.arange(600), 300))
    gappy = 60.0 * np.r_[0:300, 240:540][rng.random(600) > 0.45]
    assert_array_equal(positions(RowMetadata(gappy), len(gappy)), np.arange(len(gappy)))


def test_rows_without_their_id_or_time_stand_alone_and_the_user_is_told(model, later, fleet):
    with pytest.warns(UserWarning, match="no time that can be read"):
        assert occbench.score(model, later.assign(time="soon")).is_anomaly.mean() < 0.12
    model, today = occbench.fit(fleet(120, 0)), fleet(50, 1)
    with pytest.warns(UserWarning, match="no column 'machine'"):
        assert occbench.score(model, today.drop(columns="machine")).is_anomaly.mean() < 0.12
    with pytest.warns(UserWarning, match="50 row.* an ID that training did not, such as m99"):
        occbench.score(model, today.replace("M3", "M99"))
    assert not occbench.fit(fleet(120, 0), ignore="machine").schema.subjects


def test_one_record_scores_even_without_its_time(model, later):
    record = later.iloc[10].to_dict()
    assert model.predict(record) == 1
    assert model.predict(record | {"pressure": 5}) == -1
    with pytest.warns(UserWarning, match="no column 'time'"):
        assert model.predict(later.iloc[10].drop("time").to_dict()) == 1


def test_a_saved_model_keeps_its_series_and_cycles(model, later, fleet, tmp_path):
    for fitted, rows in (
        (model, later),
        (occbench.fit(fleet(60, 0)), fleet(9, 1).replace("M3", "new")),
    ):
        fitted.save(tmp_path / "log.model")
        assert_array_equal(
            occbench.load(tmp_path / "log.model").score_samples(rows), fitted.score_samples(rows)
        )


def test_another_threshold_is_that_of_a_fit_with_it(model, history, later):
    refitted = occbench.score(occbench.fit(history, threshold=0.3), later)
    pd.testing.assert_frame_equal(occbench.score(model, later, threshold=0.3), refitted)
    assert refitted.is_anomaly.sum() > 2 * occbench.score(model, later).is_anomaly.sum()
    with pytest.raises(ValueError, match="held no rows out"):
        occbench.score(occbench.fit(history, threshold="mean-std"), later, threshold=0.3)


def test_alarms_are_one_incident_until_their_own_series_is_quiet():
    is_alarm, state = np.isin(np.arange(60), [0, 2, 3, 22, 44, 45]), State()
    series, numbers = np.arange(60) % 2, []  # The even rows are one, and the odd ones another.
    for part in np.s_[:10, 10:]:
        rows = RowMetadata(group=series[part])
        numbers += [
            *incident_numbers(is_alarm[part], is_alarm[part], rows, state.pasts(rows, "ab"), state)
        ]
    assert np.array(numbers)[is_alarm].tolist() == [1, 1, 2, 1, 3, 4]


def test_a_stricter_threshold_breaks_no_incident_up(model, later):
    later.loc[300:, "pressure"] += 0.22
    usual, strict = (
        occbench.score(model, later, frozen=True, threshold=rate).incident_number
        for rate in (0.05, 0.002)
    )
    assert 0 < (strict > 0).sum() < (usual > 0).sum()
    assert strict[strict > 0].groupby(usual).nunique().max() == 1


def test_alarms_that_go_on_are_said_to_be_a_change(model, later):
    with warnings.catch_warnings(action="error"):
        occbench.score(model, later)
    with pytest.warns(UserWarning, match="process has changed, or the model is out of date"):
        occbench.score(model, later.assign(pressure=later.pressure + 0.6), frozen=True)


def test_a_stream_is_told_once_for_each_change():
    watch, told = AlarmWatch(0.05), []
    for is_alarm in [False, True, True, False, True]:
        watch.add(np.full(500, is_alarm))
        told.append(bool(watch.notice("row")))
    assert told == [False, True, False, False, True]


def test_the_report_names_the_worst_incident_and_keeps_names_as_text(
    history, later, tmp_path, command
):
    name = "<b>$p$</b>"
    later.loc[500:599, "pressure"] += 0.7
    for file, rows in {"history.csv": history, "later.csv": later}.items():
        rows.rename(columns={"pressure": name}).to_csv(tmp_path / file, index=False)
    assert command("fit", "history.csv", "--out", "m").returncode == 0
    score = "score", "m", "later.csv", "--out", "scored.csv", "--report"
    assert re.search(r"in \d+ incidents", command(*score).stderr)
    page = (tmp_path / "scored.html").read_text("utf-8")
    number = pd.read_csv(tmp_path / "scored.csv").incident_number[550]
    assert re.search(
        rf"worst incident is number {number}, from 2026-03-1[89].*: &lt;b&gt;\$p\$", page
    )
    assert name not in page
    assert command(*score).returncode == 0
    (tmp_path / "scored.html").write_text("mine")
    assert "would overwrite" in command(*score).stderr
    assert (tmp_path / "scored.html").read_text() == "mine"
