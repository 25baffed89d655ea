"""A daily cycle follows the wall clock of the place where the training rows were recorded."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import occbench

ZONES = {
    "new york": lambda t: t.dt.tz_convert("America/New_York"),
    "india": lambda t: t.dt.tz_convert("Asia/Kolkata").astype(str),
    "z": lambda t: t.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "basic": lambda t: t.dt.tz_convert("Asia/Tokyo").dt.strftime("%Y%m%dT%H%M%S%z"),
    "browser": lambda t: t.dt.tz_convert("-07:00").dt.strftime("%a %b %d %Y %X GMT%z (Arizona)"),
    "unix": lambda t: t.dt.as_unit("s").astype(int),
}


@pytest.mark.parametrize("trained", ZONES)
def test_the_same_instants_score_the_same_in_any_zone(history, trained):
    history = history.assign(time=history.time.dt.tz_localize("UTC") + pd.Timedelta(days=120))
    earlier, rows = history[:2500], history[2500:]
    model = occbench.fit(earlier.assign(time=ZONES[trained](earlier.time)))
    scores = [model.score_samples(rows.assign(time=each(rows.time))) for each in ZONES.values()]
    assert_allclose(scores[1:], scores[:-1])
    assert np.mean(model.predict(rows) == -1) < 0.15


def spelt(rows, offset, hours=0):
    return rows.assign(time=(rows.time + pd.Timedelta(hours=hours)).astype(str) + offset)


def test_a_daily_cycle_follows_the_wall_clock_into_summer_time(model, history, later):
    zoned = occbench.fit(spelt(history, "+01:00"))
    assert_allclose(zoned.score_samples(spelt(later, "+02:00")), model.score_samples(later))


def test_utc_is_no_wall_clock_in_berlin(model, history, later):
    berlin = occbench.fit(spelt(history, "+01:00"))
    assert_allclose(berlin.score_samples(spelt(later, "Z", -1)), model.score_samples(later))


@pytest.mark.parametrize("zone", ["Europe/London", "America/Chicago"])
@pytest.mark.parametrize("spelling", ["%F %T%z", "%F %T %Z", "%F %T", "UTC"])
def test_a_declared_zone_gives_the_wall_clock_in_any_season(model, history, later, zone, spelling):
    def written(rows, weeks):
        times = (rows.time + pd.Timedelta(weeks=weeks)).dt.tz_localize(zone)
        times = times.dt.tz_convert("UTC") if spelling == "UTC" else times.dt.strftime(spelling)
        return rows.assign(time=times)

    schema = {"fields": [{"name": "time", "timeZone": zone}]}
    in_summer = occbench.fit(written(history.drop(columns="litres"), 20), schema=schema)
    plain = occbench.fit(history.drop(columns="litres"))
    expected = plain.score_samples(later.assign(time=later.time + pd.Timedelta(weeks=20)))
    assert_allclose(in_summer.score_samples(written(later, 40)), expected)


def test_a_zones_name_is_its_offset_or_is_reported(history, later):
    model = occbench.fit(spelt(history, " UTC"))
    expected = model.score_samples(spelt(later, "Z"))
    assert_allclose(model.score_samples(spelt(later, " EST", -5)), expected)
    with pytest.warns(UserWarning, match="zone CST"):  # China's, Cuba's or Chicago's.
        model.score_samples(spelt(later, " CST", -6))


@pytest.mark.parametrize("hours", [(1, -5), (-5, -6, -7, -8), (-4, -6)])
def test_each_site_of_a_fleet_keeps_its_own_wall_clock(history, later, hours):
    def sites(rows, summer=0, is_utc=False):
        return pd.concat(
            (spelt(rows, "Z", -each) if is_utc else spelt(rows, f"{each + summer:+03}:00")).assign(
                site=f"S{each}"
            )
            for each in hours
        )

    model = occbench.fit(sites(history), group="site", time="time")
    expected = model.score_samples(sites(later))
    assert_allclose(*expected.reshape(len(hours), -1)[:2])
    assert_allclose(model.score_samples(sites(later, is_utc=True)), expected)
    for summer in (1, -1) if hours[0] != 1 else (1,):
        assert_allclose(model.score_samples(sites(later, summer)), expected)


def test_training_may_run_into_summer_time(model, history, later, tmp_path):
    across = pd.concat([spelt(history[:2000], "-05:00"), spelt(history[2000:], "-04:00")])
    occbench.fit(across).save(tmp_path / "model")
    scores = occbench.load(tmp_path / "model").score_samples(spelt(later, "-05:00"))
    assert_allclose(scores, model.score_samples(later))


def test_the_user_is_told_when_only_one_side_has_a_zone(model, history, later):
    with pytest.warns(UserWarning, match="no UTC offset"):
        model.score_samples(spelt(later, "Z"))
    with pytest.warns(UserWarning, match="no UTC offset"):
        occbench.fit(spelt(history, "Z")).score_samples(later)
