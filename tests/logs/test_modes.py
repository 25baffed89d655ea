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


def test_a_coarse_sensors_stopped_values_are_no_sentinels_but_a_lone_code_is():
    log, stops = shut_down(motor(3000), WEEKENDS), IS_WEEKEND[:3000]
    heat = np.random.default_rng(1).normal(np.where(stops, 20, 70), np.where(stops, 0.03, 0.5))
    log["heat"] = np.where(log.index % 50, heat.round(2), -9999)
    summary = occbench.fit(log).summary
    assert "Read as blank: -9999 in heat." in summary
    assert "shows in: current, heat, load." in summary


def test_sentinels_may_be_many(history, later):
    for at, code in enumerate(-1111 * np.arange(4, 10)):
        history.loc[at::140, "pressure"] = code
    model = occbench.fit(history)
    later.loc[500:, "pressure"] += 0.6
    assert "Read as blank: -9999 in pressure" in model.summary
    assert alarms(model, later)[510:].mean() > 0.9


def test_a_fit_names_the_sensors_of_a_mode(history, model):
    assert "shutdown, shows in: current, load." in occbench.fit(shut_down(history, ONCE)).summary
    assert "shutdown" not in model.summary


def test_the_training_logs_own_shutdown_is_no_alarm(history):
    stopped = shut_down(history, ONCE)
    assert alarms(occbench.fit(stopped), stopped, frozen=False)[ONCE].mean() < 0.2


def motor(n_rows):
    rng = np.random.default_rng(0)
    load, time = (
        rng.normal(50, 2, n_rows),
        pd.date_range("2026-01-05", periods=n_rows, freq="30min"),
    )
    current, pressure = rng.normal([0.4 * load, 5 + 0 * load], [[0.2], [0.1]])
    return pd.DataFrame({"time": time, "load": load, "current": current, "pressure": pressure})


def test_a_mode_is_not_forgotten_in_service():
    log = shut_down(motor(8200), np.r_[ONCE, 8000:8150])
    assert alarms(occbench.fit(log[:3000]), log[3000:], frozen=False)[5000:5150].mean() < 0.2


@pytest.mark.parametrize("drift", [0.4, -0.3])
def test_the_running_level_is_followed_between_shutdowns(drift):
    log, day = motor(9000), np.arange(9000) // 48
    log[["load", "current"]] *= 1 + drift * np.linspace(-0.5, 1, 9000).clip(min=0)[:, None]
    log = shut_down(log, np.flatnonzero(day % 7 >= 5))
    is_fault = (day > 145) & (day % 7 == 3) & (log.index % 48 < 14)
    log.loc[is_fault, "current"] += 2
    is_alarm = alarms(occbench.fit(log[:3000]), log[3000:], frozen=False)
    assert is_alarm[is_fault[3000:]].mean() > 0.9
    assert is_alarm[day[3000:] % 7 >= 5].mean() < 0.15
    assert is_alarm[~is_fault[3000:]].mean() < 0.2


def test_running_is_normal_and_unmoved_after_a_long_stop():
    log = shut_down(motor(8500), np.r_[500:650, 1500:1650, 2400:2550, 3300:7000])
    scored = occbench.score(occbench.fit(log[:3000]), log[3000:])
    assert scored.is_anomaly[4000:].mean() < 0.1
    assert not scored.moved.fillna("").any()


def test_a_state_gives_the_same_scores_to_a_log_that_starts_in_a_stop(tmp_path):
    log = shut_down(motor(3420), np.r_[500:650, 1500:1650, 3000:3200])
    log.loc[3200:, ["load", "current"]] *= 1.2
    model, state = occbench.fit(log[:3000]), tmp_path / "motor.state"
    batches = (occbench.score(model, log[at : at + 7], state=state) for at in range(3000, 3420, 7))
    whole = occbench.score(model, log[3000:])
    np.testing.assert_allclose(pd.concat(batches).anomaly_score, whole.anomaly_score)
