"""What holds for every default model of a log, and for a state that is carried between calls."""

import json
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.signal import lfilter

import occbench
from occbench.models import state

pytestmark = pytest.mark.filterwarnings("ignore")
STORED = Path(__file__).with_name("stored")
N_TRAIN, DAY = 2000, 48
SHAPES = {
    "steady": lambda t: 0 * t,
    "daily": lambda t: 8 * np.sin(2 * np.pi * t / DAY),
    "seasonal": lambda t: 20 * np.cos(2 * np.pi * t / N_TRAIN),
    "on and off": lambda t: 30 * (t // 70 % 2),
    "repaired": lambda t: -8 * (t > 1500),
    "trending": lambda t: t / 100,
}
shapes, seeds = st.sampled_from(list(SHAPES)), st.integers(0, 999)
examples = settings(max_examples=12, deadline=None, derandomize=True, phases=[Phase.generate])


def generated(n_rows, seed=0, shape="steady", memory=0.6, width=4):
    """Half-hourly. The sensor a has the shape, and c follows b."""
    rng, steps = np.random.default_rng(seed), np.arange(n_rows)
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(width, n_rows)))
    log = pd.DataFrame(noise.T + 50, columns=list("abcdefghijkl"[:width]))
    log["a"] += SHAPES[shape](steps)
    log["c"] += log.b
    return log.assign(time=pd.date_range("2026-01-05", periods=n_rows, freq="30min"))


def fitted(n_later, *arguments, **options):
    log = generated(N_TRAIN + n_later, *arguments, **options)
    return occbench.fit(log[:N_TRAIN]), log[:N_TRAIN], log[N_TRAIN:].reset_index(drop=True)


@examples
@given(shapes, seeds, st.sampled_from("abc"), st.booleans(), st.booleans())
def test_a_reading_beyond_its_range_by_half_is_an_alarm(shape, seed, sensor, is_high, is_calm):
    model, history, later = fitted(600, seed, shape)
    low, high = history[sensor].min(), history[sensor].max()
    if not is_calm:
        later["d"] += 40
    rows = np.r_[5:600:37, 300:324]
    later.loc[rows, sensor] = high + (high - low) / 2 if is_high else low - (high - low) / 2
    assert occbench.score(model, later).is_anomaly[rows].all()


@examples
@given(shapes, seeds, st.lists(st.integers(1, 699), max_size=6), st.booleans())
def test_batches_with_a_state_give_the_whole_files_verdicts(
    tmp_path_factory, shape, seed, cuts, is_retried
):
    model, _, later = fitted(700, seed, shape)
    later.loc[150:, "b"] += 9
    later.loc[400:460, "d"], later.loc[500:505, "a"] = 50, np.nan
    later = later.drop(index=range(600, 620))
    path, parts = tmp_path_factory.mktemp("state") / "state", []
    for rows in map(later.iloc.__getitem__, np.split(np.arange(len(later)), sorted(cuts))):
        parts.append(occbench.score(model, rows, state=path, explain=True))
        if is_retried:
            assert_frame_equal(occbench.score(model, rows, state=path, explain=True), parts[-1])
    whole = occbench.score(model, later, explain=True)
    assert_frame_equal(pd.concat(filter(len, parts)), whole)
    assert whole.incident_number.max() > 1 and whole.moved.any()


def test_records_and_overlapping_batches_give_them_too(fleet, model, later):
    later.loc[100:, "pressure"] = 4
    today = fleet(120, 1).replace("M3", "new")
    today.loc[(today.machine == "M1") & (today.index > 200), "heat"] += 5
    for each, rows, size in (model, later[:260], 1), (occbench.fit(fleet(120, 0)), today, 100):
        whole, monitor = occbench.score(each, rows), occbench.Monitor(each)
        for start in range(0, len(rows), size):
            part = rows[max(0, start - size // 2) : start + size]
            found = monitor.score(part.iloc[0].to_dict() if size == 1 else part)
            assert_frame_equal(found.set_axis(part.index), whole.loc[part.index])
        assert whole.moved.any()


@examples
@given(seeds, st.sampled_from([-30, -6, 6, 12]), st.sampled_from(["steady", "daily"]))
def test_a_change_is_an_alarm_and_then_the_reference_and_its_sensor_is_named(seed, step, shape):
    model, _, later = fitted(3000, seed, shape)
    later.loc[200:2599, "d"] += step
    scored = occbench.score(model, later)
    assert scored.is_anomaly[203 : 200 + DAY].all()
    assert scored.is_anomaly[1200:2600].mean() < 0.1
    named = scored.moved[200 + 2 * DAY : 2600]
    assert named.str.contains("d").all() and (named == "d").mean() > 0.95
    assert not scored.moved[:200].any() and (scored.moved[2600 + 2 * DAY :] == "").mean() > 0.8
    later.loc[2400:2419, "d"] -= np.sign(step) * 3 if abs(step) < 10 else step / 2
    later.loc[2200:2219, "c"] += 7
    is_alarm = occbench.score(model, later).is_anomaly
    assert is_alarm[2203:2220].all() and is_alarm[2400:2420].any()
    assert occbench.score(model, later, frozen=True).is_anomaly[203:2200].mean() > 0.99


@pytest.mark.parametrize(
    ("sensor", "change"),
    [
        ("d", lambda log: 0 * log.d + 50),
        ("d", lambda log: 3 * log.d - 100),
        ("d", lambda log: log.d * np.nan),
        ("d", lambda log: log.d + np.linspace(0, 40, len(log))),
        ("a", lambda log: 100 - log.a),
        ("[bc]", lambda log: log.c - 2 * (log.b - 50)),
    ],
    ids=["stuck", "noisy", "blank", "ramp", "cycle", "relation"],
)
def test_no_other_kind_of_change_is_learned_in_silence(sensor, change):
    model, _, later = fitted(2500, shape="daily")
    later["c" if len(sensor) > 1 else sensor] = change(later)
    scored = occbench.score(model, later)
    assert scored.is_anomaly.rolling(DAY // 2).mean().max() > 0.85
    is_named = scored.moved.str.contains(sensor)
    is_quiet = scored.is_anomaly.rolling(8 * DAY).mean() < 0.2
    assert is_named[is_quiet].all() and is_named[800:].all()


def test_a_brief_fault_is_not_learned_even_if_it_recurs():
    model, _, later = fitted(4000)
    is_faulty = later.index % (4 * DAY) >= 4 * DAY - 8
    later.loc[is_faulty, "d"] += 6
    assert occbench.score(model, later).is_anomaly[is_faulty][-80:].mean() > 0.9


@pytest.mark.parametrize(("level", "end"), [(70, None), (9999, 200 + 2 * DAY), (0, 200 + 3 * DAY)])
def test_a_level_that_was_learned_hides_no_later_fault(level, end):
    model, _, later = fitted(1000)
    later.loc[200:end, "d"] += level - 50
    later.loc[700:723, "d"] -= 5
    is_alarm = occbench.score(model, later).is_anomaly
    assert is_alarm[703:724].all() and is_alarm[500:700].mean() < 0.12


def test_one_stuck_sensor_of_a_real_log_is_an_alarm(real_data):
    if not (path := real_data / "tables" / "ETTh1.csv").exists():
        pytest.skip("OCCBENCH_DATA has no tables/")
    log = pd.read_csv(path)[:10_400]
    log.loc[10_300:, "OT"] = log.OT[10_299]
    found = occbench.score(occbench.fit(log[:8760]), log[8760:], explain=True)
    assert found.explanation.loc[10_330:].str.contains("OT is stuck").all()


def test_a_late_row_is_no_silence_and_a_second_gap_is():
    model, _, later = fitted(600)
    monitor = occbench.Monitor(model)
    monitor.score(later[:100].drop(index=80))
    monitor.score(later.loc[[80]])
    found = monitor.score(
        later[100:].drop(index=[*range(300, 330), *range(331, 400)]), explain=True
    )
    assert found.index[found.explanation.str.startswith("no row")].tolist() == [330, 400]


def test_a_large_call_can_be_retried_with_its_report(tmp_path):
    model, _, later = fitted(12_000)
    later.loc[500:520, "d"] += 20
    for name in "first", "again":
        out = tmp_path / f"{name}.csv"
        occbench.score_file(model, later, out, state=tmp_path / "s", report=True, explain=True)
        assert "The worst incident" in out.with_suffix(".html").read_text()
    assert (tmp_path / "first.csv").read_bytes() == (tmp_path / "again.csv").read_bytes()


def test_a_state_saved_just_after_a_weekend_changes_no_score(tmp_path):
    log = generated(6000)[::2]
    log = log[log.time.dt.day_of_week < 5].reset_index(drop=True)
    model, later = occbench.fit(log[:960]), log[960:1400].copy()
    later.loc[1200:, "d"] += 12
    parts = [occbench.score(model, e, state=tmp_path / "s") for e in (later[:244], later[244:])]
    assert_frame_equal(pd.concat(parts), occbench.score(model, later))


def test_a_hard_limit_never_moves():
    log = generated(N_TRAIN + 2000)
    schema = {"fields": [{"name": "d", "constraints": {"maximum": 55}}]}
    model, later = occbench.fit(log[:N_TRAIN], schema=schema), log[N_TRAIN:]
    assert occbench.score(model, later.assign(d=later.d + 10)).is_anomaly.all()


def test_a_log_with_no_times_keeps_its_reference():
    log = generated(N_TRAIN + 2000).drop(columns="time")
    model, later = occbench.fit(log[:N_TRAIN], split="ordered"), log[N_TRAIN:]
    assert occbench.score(model, later.assign(d=later.d + 10)).is_anomaly.all()


def test_going_over_the_training_rows_again_leaves_the_rate_as_it_is():
    model, history, later = fitted(1500)
    assert 0.03 < occbench.score(model, history).is_anomaly.mean() < 0.07
    alone = occbench.score(model, later).anomaly_score.to_numpy()
    after = occbench.score(model, pd.concat([history, later])).anomaly_score[N_TRAIN:].to_numpy()
    assert np.median(after / alone) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
@pytest.mark.parametrize(("trained", "scored"), [(10, 1), (1, 10), (2, 3)])
def test_another_step_raises_no_alarms_and_a_silence_does(memory, trained, scored):
    log = generated(N_TRAIN * trained + 1000 * scored, memory=memory)
    log["time"] = pd.date_range("2026-01-05", periods=len(log), freq="min")
    model = occbench.fit(log[: N_TRAIN * trained : trained])
    later = log[N_TRAIN * trained :: scored].reset_index(drop=True).drop(index=range(500, 700))
    later.loc[900:, "d"] = 50.1
    found = occbench.score(model, later, explain=True)
    assert found.is_anomaly.loc[:899].mean() < 0.12
    assert found.explanation[700].startswith("no row came for")
    assert trained > scored or found.is_anomaly.loc[930:].mean() > 0.9


def test_nights_that_training_had_are_no_silences():
    log = generated(6000)
    log = log[log.time.dt.hour.between(8, 17) & (log.time.dt.day_of_week < 5)]
    found = occbench.score(occbench.fit(log[:1000]), log[1000:], explain=True)
    assert not found.explanation.str.contains("no row").any() and found.is_anomaly.mean() < 0.1


def test_stationary_logs_keep_the_rate_and_show_a_stuck_or_noisy_sensor():
    rates = []
    for seed in range(40):
        model, _, later = fitted(1200, seed, memory=[0, 0.6, 0.9][seed % 3], width=4 + seed % 5)
        later.loc[1000:, "d"] = 50 + 3 * (later.d[1000:] - 50) * (seed % 2)
        is_alarm = occbench.score(model, later).is_anomaly
        rates.append([is_alarm[:1000].mean(), is_alarm[1000:].mean()])
    assert 0.03 <= np.mean(rates, axis=0)[0] <= 0.06
    assert min(np.mean(rates[::2], axis=0)[1], np.mean(rates[1::2], axis=0)[1]) >= 0.9


def test_a_pump_is_watched_while_it_runs_and_while_it_stands():
    rng, n = np.random.default_rng(0), 5000
    is_on = np.cumsum(rng.random(n) < 0.01) % 2 == 1
    log = pd.DataFrame({"time": pd.date_range("2026", periods=n, freq="min")})
    log["amps"] = is_on * rng.normal(12, 0.3, n)
    log["bar"] = np.where(is_on, rng.normal(6, 0.15, n), rng.normal(1, 0.02, n))
    log.loc[4500:, "bar"] += np.where(is_on, -1.2, 1)[4500:]
    is_alarm = occbench.score(occbench.fit(log[:3000]), log[3000:]).is_anomaly
    assert is_alarm[:1500].mean() < 0.12 and is_alarm[1500:].mean() > 0.9


def test_two_weeks_teach_the_weekend():
    log = generated(DAY * 34)
    is_busy = log.time.dt.hour.between(8, 17)
    is_fault = is_busy & (log.time.dt.date.astype(str) == "2026-02-07")
    log["a"] += 30 * ((is_busy & (log.time.dt.day_of_week < 5)) | is_fault)
    is_alarm = occbench.score(occbench.fit(log[: DAY * 14]), log[DAY * 14 :]).is_anomaly
    assert is_alarm[is_fault].mean() > 0.8 and is_alarm[~is_fault].mean() < 0.12


def test_a_tide_is_no_broken_daily_cycle():
    log = generated(DAY * 30)
    log["a"] += 40 * np.sin(2 * np.pi * log.index / 49.6)
    log.loc[DAY * 29 :, "d"] += 8
    is_alarm = occbench.score(occbench.fit(log[: DAY * 10]), log[DAY * 10 :]).is_anomaly
    assert is_alarm[:-DAY].mean() < 0.12 and is_alarm[-DAY:].mean() > 0.9


def test_sensors_on_clocks_of_their_own_are_watched():
    log = generated(2400)
    log.loc[2360:, "d"] = 50.2
    parts = (
        log[[name]].assign(time=log.time + pd.Timedelta(seconds=7 * at))
        for at, name in enumerate("abcd")
    )
    log = pd.concat(parts).sort_values("time")
    is_alarm = occbench.score(occbench.fit(log.loc[:1999]), log.loc[2000:]).is_anomaly
    assert is_alarm.loc[:2359].mean() < 0.12 and is_alarm.loc[2370:].mean() > 0.9


def test_a_short_input_with_no_state_is_told_what_cannot_be_seen(model, later, recwarn):
    occbench.Monitor(model).score(later[:5])
    assert not recwarn
    with pytest.warns(UserWarning, match="--state"):
        occbench.score(model, later[:5])


def test_a_state_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "MOST_VERDICTS", 500)
    monkeypatch.setattr(state, "MOST_SERIES", 20)
    (model, _, later), sizes = fitted(12_000), []
    for start in range(0, 12_000, 3000):
        occbench.score(model, later[start : start + 3000], state=tmp_path / "s")
        sizes.append((tmp_path / "s").stat().st_size)
    assert max(sizes) < 1.05 * sizes[0]

    kept = (tmp_path / "s").read_bytes()
    with pytest.warns(UserWarning, match="older than the state remembers"):
        occbench.score(model, later[:100], state=tmp_path / "s")
    assert unzipped(kept, tmp_path) == unzipped((tmp_path / "s").read_bytes(), tmp_path)

    pair = pd.concat([generated(300).assign(unit=name) for name in "xy"])
    model, sizes = occbench.fit(pair), []
    for part in range(3):
        rows = generated(40).assign(unit=[f"{part} {at:02}" for at in range(40)])
        occbench.score(model, rows, state=tmp_path / "many")
        sizes.append((tmp_path / "many").stat().st_size)
    assert max(sizes) < 1.1 * sizes[0]


def unzipped(content, folder):
    (folder / "copy").write_bytes(content)
    with zipfile.ZipFile(folder / "copy") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_state_refuses_another_model_and_replaces_no_other_file(model, history, later, tmp_path):
    model.save(tmp_path / "model")
    occbench.score(model, later[:50], state=tmp_path / "s")
    occbench.score(tmp_path / "model", later[50:100], state=tmp_path / "s")
    (tmp_path / "notes").write_text("mine")
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("state.json", json.dumps({"format": 99}))
    other = occbench.fit(history[1:])
    causes = {"s": "another model", "notes": "no state", "model": "no state", "newer": "later"}
    for name, cause in causes.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=cause):
            occbench.score(other, later[100:], state=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_call_that_fails_leaves_the_state_as_it_was(model, later, tmp_path):
    occbench.score(model, later[:50], state=tmp_path / "s")
    before = (tmp_path / "s").read_bytes()
    (tmp_path / "bad.csv").write_text(later[50:99].to_csv(index=False) + "1,2\n3\n")
    with pytest.raises(ValueError, match="cell"):
        occbench.score_file(model, tmp_path / "bad.csv", tmp_path / "o.csv", state=tmp_path / "s")
    assert (tmp_path / "s").read_bytes() == before


def test_a_stored_state_goes_on_as_it_would_have(tmp_path):
    (tmp_path / "s").write_bytes((STORED / "1.state").read_bytes())
    then = pd.read_csv(STORED / "1.csv", keep_default_na=False)
    now = occbench.score(STORED / "1.model", then[["a", "b", "c", "time"]], state=tmp_path / "s")
    assert_frame_equal(now, then[list(now)], check_dtype=False)


class Stream:
    def __init__(self, folder, *options):
        code = "import signal; signal.signal(2, signal.default_int_handler); "
        code += "from occbench.cli import main; main()"
        self.out, self.errors = folder / "out.csv", folder / "errors"
        self.out.unlink(missing_ok=True)
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-c", code, "score", "model", "-", "--out", "out.csv", *options],
                cwd=folder,
                stdin=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def send(self, text, until):
        self.process.stdin.write(text)
        self.process.stdin.flush()
        end = time.monotonic() + 120
        while not until():
            assert time.monotonic() < end and self.process.poll() is None, self.errors.read_text()
            time.sleep(0.02)

    def has(self, n_rows):
        return lambda: self.out.exists() and self.out.read_text().count("\n") == n_rows + 1

    def says(self, text):
        return lambda: text in self.errors.read_text()

    def stop(self, kind):
        self.process.send_signal(kind)
        self.process.wait(60)
        self.process.stdin.close()
        return pd.read_csv(self.out, keep_default_na=False)


def test_a_stream_that_is_stopped_in_any_way_loses_nothing(model, later, tmp_path):
    model.save(tmp_path / "model")
    later.loc[50:, "pressure"] += 0.7
    parts = []
    for start, kind in enumerate([signal.SIGKILL, signal.SIGINT, signal.SIGTERM]):
        stream = Stream(tmp_path, "--state", "s")
        stream.send(later[100 * start :][:100].to_csv(index=False), until=stream.has(100))
        parts.append(stream.stop(kind))
        assert (stream.process.returncode == 0) == (kind != signal.SIGKILL)
    whole, found = occbench.score(model, later[:300]), pd.concat(parts, ignore_index=True)
    assert_frame_equal(found[list(whole)], whole, check_dtype=False)


def test_a_stream_outlives_any_line_and_says_so_at_once(model, later, tmp_path):
    model.save(tmp_path / "model")
    lines = later.to_csv(index=False).splitlines(keepends=True)
    stream = Stream(tmp_path)
    stream.send("".join(lines[:41]), until=stream.has(40))
    stream.send(lines[41][:30] + "\n", until=stream.says("line 42"))
    stream.send(lines[42].replace("\n", ",1,2\n"), until=stream.says("line 43"))
    stream.send(lines[43].replace(",", ',"', 1) + lines[44], until=stream.says("line 44"))
    stream.send(lines[45].rpartition(",")[0] + ",ERR\n", until=stream.says("'ERR'"))
    stream.send("01/02/2026," + lines[46].partition(",")[2], until=stream.says("no time"))
    stream.send("\0\1\x7f\n" + "".join(lines[47:60]), until=stream.has(56))
    assert len(stream.stop(signal.SIGINT)) == 56


def test_a_short_write_is_finished_or_fails(model, later, monkeypatch):
    class Trickle:
        def __init__(self):
            self.buffer, self.data = self, b""

        def write(self, data):
            self.data += bytes(data[:1000])
            return min(len(data), 1000)

        def flush(self):
            pass

    monkeypatch.setattr(sys, "stdout", stdout := Trickle())
    occbench.score_file(model, later, None)
    assert stdout.data.count(b"\n") == len(later) + 1


def test_what_a_plug_in_prints_stays_out_of_the_table(command, tmp_path, history):
    (tmp_path / "loud.py").write_text(
        "from sklearn.base import BaseEstimator\nfrom occbench import register\nprint('loud')\n"
        "@register('loud')\nclass Loud(BaseEstimator):\n"
        "    def fit(self, X, y=None):\n        self.mean_ = X.mean(axis=0)\n        return self\n"
        "    def score_samples(self, X):\n"
        "        print('loud')\n        return -abs(X - self.mean_).sum(axis=1)\n"
    )
    history[:300].to_csv(tmp_path / "log.csv", index=False)
    command("fit", "log.csv", "--plugin", "loud.py", "--detector", "loud", "--out", "m")
    code = "from occbench.cli import main; main()"
    arguments = [sys.executable, "-c", code, "score", "m", "log.csv", "--plugin", "loud.py"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "loud" in done.stderr and "loud" not in done.stdout and done.stdout.count("\n") == 301


def test_the_reports_band_holds_most_normal_readings_and_marks_what_moved(tmp_path, monkeypatch):
    model, _, later = fitted(600, shape="daily")
    later.loc[300:, "d"] += 9
    logs = []
    monkeypatch.setattr(
        "occbench.models.incident_page.write_page", lambda log, *_: logs.append(log)
    )
    occbench.score_file(model, later, tmp_path / "o.csv", report=True)
    low, high = logs[0].expected[:300].transpose(1, 0, 2)
    is_inside = (low < logs[0].readings[:300]) & (logs[0].readings[:300] < high)
    assert is_inside.mean() > 0.88 and (high - low)[:, 0].max() < np.ptp(later.a) * 0.7
    assert logs[0].moved[-1].tolist() == [False, False, False, True]
