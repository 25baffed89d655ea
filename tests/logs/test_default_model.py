"""The default model of a log sees each kind of fault, names its sensor, and is otherwise quiet."""

import numpy as np
import pandas as pd
import pytest

import occbench

FAULT = slice(500, 700)  # Longer than the holding time, so these tests freeze the reference.
FAULTS = {
    "step": ("pressure", lambda x: x + 0.5),
    "broken relation": ("current", lambda x: 20 - x + np.where(x > 10, -1, 1)),
    "slow ramp": ("pressure", lambda x: x + np.linspace(0.2, 1, len(x))),
    "stuck": ("pressure", lambda x: 0 * x + 4),
    "more noise": ("wear", lambda x: x + np.random.default_rng(1).normal(0, 0.4, len(x))),
    "counter's rate": ("litres", lambda x: x + 6 * np.arange(1, len(x) + 1)),
    "broken daily cycle": ("room", lambda x: 40 - x),
    "beyond any drift": ("wear", lambda x: x + 6),
}


def test_a_log_gets_the_chi_square_chart_and_about_the_promised_rate(model, later):
    assert model.name == "chi-square"
    assert "as counters: litres." in model.summary
    assert 0.005 < occbench.score(model, later).is_anomaly.mean() < 0.12


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_flagged_and_its_sensor_named(model, later, fault):
    sensor, change = FAULTS[fault]
    later.loc[later.index[FAULT], sensor] = change(later[sensor][FAULT].to_numpy())
    scored = occbench.score(model, later, frozen=True, explain=True)[FAULT][30:]
    assert scored.is_anomaly.mean() > 0.85
    alarms = scored.explanation[scored.is_anomaly == 1]
    assert alarms.str.contains(sensor).mean() > 0.95
    if symptom := {"stuck": "too steady|is stuck", "more noise": "too noisy"}.get(fault):
        assert alarms.str.contains(symptom).mean() > 0.8


def test_a_spike_in_a_drifting_sensor_is_an_alarm_and_its_return_is_none(model, later):
    spikes = np.arange(100, 1000, 100)
    later.loc[spikes, "wear"] += 3
    is_alarm = occbench.score(model, later).is_anomaly.to_numpy()
    assert is_alarm[spikes].all()
    assert is_alarm[spikes + 1].mean() < 0.5


def test_a_counter_may_start_again_and_skip_readings(model, later):
    later.loc[500:, "litres"] -= later.litres[499]
    kept = later.drop(index=range(700, 720))
    assert occbench.score(model, kept).is_anomaly.mean() < 0.12


def test_a_reading_that_lost_its_digits_is_not_stuck(history, later):
    def with_level(rows, seed):
        walk = np.sin(np.arange(len(rows)) / 9) + np.random.default_rng(seed).normal(
            0, 0.1, len(rows)
        )
        return rows[["time", "load", "pressure"]].assign(level=2.98 + walk / 400)

    model = occbench.fit(with_level(history, 0))
    rounded = with_level(later, 1).round({"load": 2, "pressure": 2, "level": 2})
    assert occbench.score(model, rounded).is_anomaly.mean() < 0.12


def test_blanks_in_a_related_sensor_raise_no_storm(history, later):
    for rows in history, later:
        rows.loc[np.random.default_rng(0).random(len(rows)) < 0.2, "load"] = np.nan
    assert occbench.score(occbench.fit(history), later).is_anomaly.mean() < 0.12


@pytest.mark.parametrize("name", ["knn", "pca", "sklearn.covariance.EllipticEnvelope"])
def test_any_detector_gets_the_history(history, later, name):
    later.loc[500:, "pressure"] = 4
    model = occbench.fit(history[-1000:], name)
    scored = occbench.score(model, later, frozen=True, explain=True)[540:]
    assert scored.is_anomaly.mean() > 0.85
    assert scored.explanation.str.startswith("pressure").mean() > 0.7


@pytest.mark.parametrize(
    "oddity", [np.r_[np.zeros(1300), np.full(200, 1.0)], np.linspace(-2, 0, 200)]
)
def test_an_odd_stretch_of_one_sensor_leaves_the_others_watched(history, later, oddity):
    history.loc[: len(oddity) - 1, "pressure"] += oddity
    later.loc[500:, "current"] += 3
    assert occbench.score(occbench.fit(history), later, frozen=True).is_anomaly[530:].mean() > 0.9


@pytest.mark.parametrize("amps", [10, 26])
def test_a_motor_that_is_on_or_off_has_limits_for_each(history, later, amps):
    for rows in history, later:
        rows["amps"] = 20 * (rows.index // 50 % 2) + 2 * (rows.pressure - 4)
    model = occbench.fit(history)
    assert occbench.score(model, later).is_anomaly.mean() < 0.12
    is_on = later.amps > 10
    later.loc[is_on, "amps"] += amps - 20
    assert occbench.score(model, later, frozen=True).is_anomaly[is_on].mean() > 0.95


def test_a_sensor_that_is_sometimes_blank_must_not_stay_so(history, later):
    history.loc[::20, "pressure"] = later.loc[500:, "pressure"] = np.nan
    assert occbench.score(occbench.fit(history), later, frozen=True).is_anomaly[530:].mean() > 0.9


def test_a_countdown_with_a_correction_is_a_counter_whose_level_is_watched_too(history, later):
    for rows in history, later:
        rows["litres"] = 1e6 - rows.litres
    history.loc[1500:, "litres"] += 30
    model = occbench.fit(history)
    assert occbench.score(model, later).is_anomaly.mean() < 0.12
    fallen = later.assign(litres=later.litres - 5e5)
    assert occbench.score(model, fallen, frozen=True).is_anomaly.mean() > 0.9


@pytest.mark.parametrize(
    ("values", "gross"),
    [([5, 12, 24, 48, 60, 110, 120, 230, 240, 400], 99999), (list("ABC"), "?!")],
)
def test_a_setting_or_a_category_is_not_hidden_as_an_id(values, gross):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(values), size=900)
    effects = rng.normal(0, 20, (len(values), 2))[codes]
    rows = pd.DataFrame(effects + rng.normal(size=(900, 2)), columns=["a", "b"])
    model = occbench.fit(rows.assign(setting=np.array(values)[codes]))
    assert np.mean(model.predict(rows[:99].assign(setting=gross)) == -1) > 0.9


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).integers(20, 65, 1200),
        np.arange(1200) // 100,
        (100 * np.random.default_rng(0).beta(2, 2, 1200)).round(),
        np.random.default_rng(0).normal([220, 260] * 600, 4).round(),
    ],
)
def test_a_measurement_that_the_file_is_sorted_by_is_not_hidden_as_an_id(values):
    rows = pd.DataFrame(np.random.default_rng(1).normal(size=(1200, 2)), columns=["a", "b"])
    model = occbench.fit(rows.assign(level=np.sort(values)))
    assert np.mean(model.predict(rows[:99].assign(level=999)) == -1) > 0.9


@pytest.mark.parametrize(
    ("first", "lengths"),
    [
        (17, [100] * 39 + [20]),
        (1, np.random.default_rng(0).integers(3, 9, 200)),
        (5001, np.random.default_rng(0).integers(80, 121, 40)),
    ],
)
def test_the_next_batch_numbers_are_no_alarms(first, lengths):
    batches = first + np.repeat(np.arange(len(lengths)), lengths)
    rng = np.random.default_rng(1)
    rows, new = (pd.DataFrame(each, columns=["a", "b"]) for each in rng.normal(size=(2, 5000, 2)))
    model = occbench.fit(rows[: len(batches)].assign(batch=batches), "knn")
    assert np.mean(model.predict(new.assign(batch=batches[-1] + 30)) == -1) < 0.1


def test_scan_finds_spikes_in_a_drifting_column(history):
    spikes = np.arange(150, 3000, 300)
    history.loc[spikes, "wear"] += 4
    assert occbench.scan(history).is_anomaly[spikes].all()


def test_a_known_machine_is_judged_by_its_own_level_and_a_new_one_by_all(fleet):
    model, today = occbench.fit(fleet(120, 0)), fleet(100, 1)
    is_odd = (today.machine == "M1") & (today.index > 600)
    today.loc[is_odd, "heat"] += 10 * np.sign(65 - today.heat[is_odd])  # Within the fleet's range.
    is_alarm = occbench.score(model, today).is_anomaly
    assert is_alarm[is_odd].all()
    assert is_alarm[~is_odd].mean() < 0.1
    newcomer = today[today.machine == "M2"].assign(machine="M99")
    newcomer[["heat", "speed"]] += 65 - newcomer[["heat", "speed"]].mean()
    assert occbench.score(model, newcomer).is_anomaly.mean() < 0.1
    assert occbench.score(model, newcomer.assign(heat=newcomer.heat + 90)).is_anomaly[:24].all()


def test_each_tag_of_a_long_table_has_its_own_scale():
    def tags(seed):
        rng, when = (
            np.random.default_rng(seed),
            pd.date_range("2026-01-01", periods=200, freq="min"),
        )
        scales = {"power": (2400, 300), "bar": (1.5, 0.04), "heat": (21, 0.4)}
        parts = ({"at": when, "tag": tag, "value": rng.normal(*scales[tag], 200)} for tag in scales)
        return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

    today = tags(1)
    today.loc[is_odd := (today.tag == "bar") & (today.index >= 350), "value"] += 0.4
    is_alarm = occbench.score(occbench.fit(tags(0)), today).is_anomaly
    assert is_alarm[is_odd].all()
    assert is_alarm[~is_odd].mean() < 0.12


def test_subjects_with_no_clock_have_baselines_too():
    def readings(seed, first=0):
        rng, sensor = np.random.default_rng(seed), np.arange(first, first + 40).repeat(15)
        levels = np.random.default_rng(1).normal(0, 20, (80, 2))[sensor]
        rows = pd.DataFrame(levels + rng.normal(size=levels.shape), columns=["a", "b"])
        return rows.assign(sonda=[f"S{each}" for each in sensor])

    model, known = occbench.fit(readings(0), "knn", group="sonda"), readings(1)
    assert np.mean(model.predict(known) == -1) < 0.12
    assert np.mean(model.predict(known.assign(a=known.a + 10)) == -1) > 0.95
    assert np.mean(model.predict(readings(2, first=40)) == -1) < 0.2


def test_labels_never_make_a_model_blinder():
    rng = np.random.default_rng(0)
    is_bad = rng.random(1000) < 0.05
    rows = pd.DataFrame(
        {"delay": rng.normal(size=1000), "errors": is_bad * rng.integers(1, 9, 1000)}
    )
    model = occbench.fit(rows.assign(bad=is_bad), label="bad", normal=False)
    assert (model.predict(rows[is_bad]) == -1).all()
    with pytest.warns(UserWarning, match="no column 'errors'"):
        assert np.mean(model.predict(rows[["delay"]]) == -1) < 0.1
