"""A shutdown in the training log is a mode of its own, and hides no fault."""

import numpy as np
import pandas as pd
import pytest

import occbench

ONCE, LONG = np.r_[900:1050], np.r_[2400:2850]
IS_WEEKEND = np.arange(4000) // 48 % 7 >= 5
WEEKENDS = np.flatnonzero(IS_WEEKEND[:3000])


def shut_down(log, rows):
    log, noise = log.copy(), np.random.default_rng(len(log)).normal(0, 0.02, (len(rows), 2))
    log.loc[rows, ["load", "current"]] = noise
    return log


def alarms(model, log, frozen=True):
    return occbench.score(model, log, frozen=frozen).is_anomaly.to_numpy()


@pytest.mark.parametrize("stops", [ONCE, LONG, WEEKENDS], ids=["once", "long", "weekends"])
def test_faults_show_as_they_do_with_no_shutdown(history, later, stops):
    model = occbench.fit(shut_down(history, stops))
    assert alarms(model, later).mean() < 0.1
    assert alarms(model, later, frozen=False).mean() < 0.1
    for sensor, step in {"pressure": 0.5, "load": 10}.items():
        faulty = later.assign(**{sensor: later[sensor] + step * (later.index >= 500)})
        assert alarms(model, faulty)[510:].mean() > 0.9


def test_the_next_weekend_is_normal_and_is_watched_too(history, later):
    model, weekend = occbench.fit(shut_down(history, WEEKENDS)), np.flatnonzero(IS_WEEKEND[3000:])
    stopped = shut_down(later, weekend)
    assert alarms(model, stopped)[weekend].mean() < 0.15
    for sensor, step in {"pressure": 0.6, "current": 2}.items():
        faulty = stopped.assign(**{sensor: stopped[sensor] + step})
        assert alarms(model, faulty)[weekend].mean() > 0.9


@pytest.mark.parametrize("share", [0.5, -0.3, 2])
def test_a_level_that_is_neither_mode_is_an_alarm(history, later, share):
    model = occbench.fit(shut_down(history, WEEKENDS))
    later.loc[500:, ["load", "current"]] *= share
    assert alarms(model, later)[510:].mean() > 0.95


def test_a_saved_model_gives_the_same_verdicts_in_batches(history, later, tmp_path):
    model, stopped = occbench.fit(shut_down(history, ONCE)), shut_down(later, np.r_[300:450])
    model.save(tmp_path / "plant.model")
    monitor = occbench.Monitor(tmp_path / "plant.model")
    batches = pd.concat(monitor.score(stopped[at : at + 70]) for at in range(0, 1000, 70))
    np.testing.assert_allclose(batches.anomaly_score, occbench.score(model, stopped).anomaly_score)


def test_a_scan_takes_no_recurring_stretch_for_a_mode(history):
    stops = np.r_[300:340, 1400:1440, 2600:2640]
    ranked = occbench.scan(shut_down(history, stops), threshold=0.1)
    assert ranked.is_anomaly[stops].mean() > 0.9


def test_a_coarse_sensors_running_values_are_no_sentinels(history, later):
    for log in history, later:
        log["load"] = (1200 + log.load).round()
    model = occbench.fit(shut_down(history, WEEKENDS))
    assert "Read as blank" not in model.summary
    assert alarms(model, later).mean() < 0.1
