"""Whether rows are independent, in time order or by subject, on tables made to be one of these."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

from occbench.datasets import load_file
from occbench.datasets.tables.features import read_features
from occbench.splitting.block_splitter import BlockSplitter

N = 600


def noise(rng, n=N):
    return pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))


def correlated(rng, spread=0.1):
    return noise(rng) * spread + rng.normal(size=(N, 1))


def series(rng, n=N):
    """Two of the four columns remember their past."""
    frame = noise(rng, n)
    return frame.assign(**{name: lfilter([1], [1, -0.95], frame[name]) for name in "ab"})


def minutes(n=N):
    return pd.date_range("2024-03-10", periods=n, freq="17min")


def by(rng, name, values, effect=2.0, frame=None):
    """Each value of a new column shifts its rows."""
    codes, distinct = pd.factorize(np.asarray(values))
    frame = noise(rng) if frame is None else frame
    return (frame + effect * rng.normal(size=(len(distinct), 4))[codes]).assign(**{name: values})


def codes(rng, count, prefix="K"):
    return [f"{prefix}{each:03}" for each in rng.integers(count, size=N)]


def born(rng):
    age = rng.uniform(20, 80, N)
    dates = pd.Timestamp("2024-01-01") - pd.to_timedelta(365 * age, unit="D")
    return (noise(rng) + age[:, None] / 10).assign(date_of_birth=dates)


def machines(rng):
    parts = [(series(rng, N // 3) + 9 * at).assign(machine_id=at) for at in range(3)]
    return pd.concat(parts)


def irregular(rng, n=N):
    return pd.Timestamp("2024-03-10") + pd.to_timedelta(np.sort(rng.uniform(0, 1e7, n)), "s")


def fleet(rng, jitter=0):
    when = np.tile(minutes(N // 3), 3) + pd.to_timedelta(rng.uniform(0, jitter, N), "s")
    return by(rng, "pump", np.repeat(["x", "y", "z"], N // 3)).assign(when=when)


RUNS = np.arange(N) // 15
INDEPENDENT = {
    "noise": noise,
    "sorted, correlated": lambda r: correlated(r).sort_values("c", ascending=False),
    "sorted by category": lambda r: by(r, "site", np.repeat(["z", "x", "y"], N // 3)),
    "sorted by class": lambda r: by(r, "status", np.repeat(["ok", "idle", "bad"], N // 3)),
    "alike, with no time": series,
    "events": lambda r: by(r, "job", r.choice(list("wxyz"), N)).assign(when=irregular(r)),
    "events by the day": lambda r: noise(r).assign(day=irregular(r).date),
    "birth date": born,
    "one common category": lambda r: by(r, "finish", [f"K{k}" for k in r.zipf(1.7, N) % 40]),
    "words that are not named as IDs": lambda r: by(r, "Tier", codes(r, 30)),
    "a measurement headed lot": lambda r: noise(r).assign(lot=r.normal(60, 8, N).round()),
    "a measurement headed T": lambda r: correlated(r).rename(columns={"a": "T"}),
    "doses": lambda r: (noise(r) + RUNS[:, None] / 4).assign(amount=5 * RUNS),
    "three machines": lambda r: by(r, "machine_id", r.integers(3, size=N), effect=0.5),
    "customers who do not differ": lambda r: noise(r).assign(customer=codes(r, 50)),
    "rare counts": lambda r: pd.DataFrame(r.poisson(0.004, (N, 300))).add_prefix("w"),
}
ORDERED = {
    "a steady clock": lambda r: noise(r).assign(when=minutes()),
    "an irregular clock": lambda r: series(r).assign(when=irregular(r)),
    "a coarse clock": lambda r: series(r).assign(when=minutes().floor("h")),
    "working days": lambda r: noise(r).assign(when=pd.bdate_range("2024-01-01", periods=N)),
    "Unix times": lambda r: noise(r).assign(when=minutes().as_unit("s").astype(int)),
    "cycles": lambda r: noise(r).assign(cycle=np.arange(N)),
    "a date in parts": lambda r: noise(r).assign(
        **{p: getattr(pd.date_range("2020-01-01", periods=N), p) for p in ("year", "month", "day")}
    ),
    "a meter and a ramp": lambda r: noise(r).assign(
        meter=r.integers(1, 4, N).cumsum(), ramp=np.arange(N) / 4, when=minutes()
    ),
    "a flow in steps": lambda r: series(r).assign(flow=RUNS + 100, when=minutes()),
    "a fleet on one clock": fleet,
    "a fleet on its own clocks": lambda r: fleet(r, jitter=9),
    "tags": lambda r: series(r).assign(when=irregular(r)).melt("when", var_name="tag"),
    "customers of one line": lambda r: series(r).assign(customer=codes(r, 50), when=minutes()),
    "a trend": lambda r: born(r).rename(columns={"date_of_birth": "when"}),
}
GROUPED = {
    "patient": lambda r: by(r, "Patient", codes(r, 40)),
    "numbered mice": lambda r: by(r, "mouse", r.integers(12, size=N)),
    "six": lambda r: by(r, "subject_id", codes(r, 6, "P")),
    "serial": lambda r: by(r, "serial_no", codes(r, 200)),
    "visits": lambda r: by(r, "subject", RUNS).assign(when=np.tile(minutes(15), N // 15)),
}
CASES = {"random": INDEPENDENT, "ordered": ORDERED, "grouped": GROUPED}


def read(frame, **options):
    if "status" in frame:
        options = {"label": "status", "normal": ["ok", "idle"]} | options
    return read_features(frame, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("kind", "case"), [(kind, case) for kind in CASES for case in CASES[kind]])
def test_the_split_suits_the_rows_in_any_order(rng, kind, case):
    frame = CASES[kind][case](rng)
    dataset = read(frame)
    assert (dataset.dependence, dataset.split) == (kind, kind)
    assert bool(dataset.schema.log) == (kind == "ordered" and case != "a trend")
    no_features = {"when", "year", "month", "day", "date_of_birth", "status", "customer"}
    no_features |= {"cycle", "pump", "tag", *frame.columns[4 : 5 if kind == "grouped" else 4]}
    assert set(dataset.column_names) == set(frame) - no_features
    for moved in frame.sample(frac=1, random_state=0), frame.sort_values(dataset.column_names[0]):
        assert read(moved).schema.to_dict() == dataset.schema.to_dict()
    again = read(frame, schema=dataset.schema)
    assert (again.schema, again.prepare) == (dataset.schema, dataset.prepare)


def test_the_reading_says_what_was_chosen_and_suggests_what_was_not(rng):
    line = read(ORDERED["a steady clock"](rng)).reading.splitlines()[-1]
    assert "forward in time, by 'when'" in line and "--split random" in line
    assert "by 'Patient'" in read(GROUPED["patient"](rng)).reading.splitlines()[-1]
    assert "give --split ordered" in read(series(rng)).reading
    assert "give --group 'the pen'" in read(by(rng, "the pen", codes(rng, 30))).reading
    assert "give --" not in read(noise(rng).assign(pen=codes(rng, 30))).reading


def test_only_normal_rows_are_evidence(rng):
    frame = pd.concat([noise(rng).assign(status="ok"), series(rng).assign(status="bad")])
    frame["when"] = irregular(rng, 2 * N)
    assert read(frame).dependence == "random"
    assert read(frame, normal=["bad"]).dependence == "ordered"


def test_other_rows_with_a_declared_time_are_split_by_it_and_are_no_log(rng):
    dataset = read(INDEPENDENT["events"](rng), time="when")
    assert (dataset.split, dataset.prepare) == ("ordered", ("robust",))
    assert "job" in dataset.column_names


def test_only_a_logs_series_and_a_declared_group_get_baselines(rng):
    patients = GROUPED["patient"](rng)
    assert read(patients).prepare == ("robust",)
    assert read(patients, group="patient").prepare == ("robust", "baseline")
    assert read(fleet(rng)).prepare == ("robust", "baseline", "history")
    ignored = read(fleet(rng), ignore=["pump"])
    assert (ignored.prepare, len(set(ignored.metadata.group))) == (("robust", "history"), 3)


def test_each_machine_has_its_own_time_so_that_all_are_trained_on(rng):
    dataset = read(machines(rng), group="machine_id", split="ordered")
    earliest = BlockSplitter.of(np.arange(N), dataset.metadata, "ordered", rng).rows[: N // 2]
    assert np.bincount(dataset.metadata.group[earliest]).tolist() == [N // 6] * 3


def test_patients_are_held_out_rather_than_their_visits(rng):
    dataset = read(by(rng, "patient", RUNS // 3).assign(visit_id=RUNS))
    assert [field.role for field in dataset.schema.fields[4:]] == ["subject", "ignore"]
    assert_array_equal(pd.factorize(dataset.metadata.group)[0], RUNS // 3)


def test_what_is_asked_overrules_what_is_found(rng):
    assert read(fleet(rng), split="random").split == "random"
    ordered = read(noise(rng), split="ordered")
    assert (ordered.split, ordered.metadata.time) == ("ordered", None)
    timed = read(frame := noise(rng), time="B")
    assert (timed.split, timed.column_names) == ("ordered", ("a", "c", "d"))
    assert_array_equal(timed.metadata.time, frame.b)
    grouped = read(machines(rng), group="machine_id")
    assert (grouped.split, grouped.column_names) == ("grouped", tuple("abcd"))
    kept = read(GROUPED["patient"](rng), keep=["patient"])
    assert kept.split == "random" and "Patient" in kept.column_names


def test_an_ignored_column_still_decides_the_split(rng):
    assert read(GROUPED["patient"](rng), ignore=["patient"]).split == "grouped"
    assert read(fleet(rng), ignore=["when"]).split == "ordered"


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%a, %d %b %Y %H:%M",
        "%Y%m%d%H%M",
    ],
)
def test_times_are_read_in_any_usual_spelling(rng, spelling):
    order = rng.permutation(N)
    frame = noise(rng).assign(at=minutes()[order].strftime(spelling))
    assert_array_equal(read(frame, time="at").metadata.time.argsort().argsort(), order)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "site"}, "holds no dates or numbers"),
        ({"time": "sight"}, "did you mean 'site'"),
        ({"split": "grouped"}, "name one with --group"),
        ({"split": "official"}, "name a test file"),
        ({"label": "site", "group": "site"}, "is the label"),
        ({"keep": ["when"]}, "holds dates"),
    ],
)
def test_what_cannot_be_done_is_refused(rng, options, message):
    with pytest.raises(ValueError, match=message):
        read(noise(rng).assign(site=["north", "south"] * (N // 2), when=minutes()), **options)


def test_nothing_is_learned_from_a_test_file_and_only_it_needs_the_label(tmp_path, rng):
    train = series(rng).assign(when=minutes(), site="Oslo")
    test = noise(rng, 3).assign(site=["oslo", "Bern", ""], when=minutes(3), extra=1)
    train.to_csv(tmp_path / "train.csv", index=False)
    test.assign(state=["OK", "bad", "ok"]).to_csv(tmp_path / "test.csv", index=False)
    dataset = load_file(tmp_path / "train.csv", "state", test=tmp_path / "test.csv", normal=["ok"])
    assert (dataset.split, dataset.dependence) == ("official", "ordered")
    assert dataset.column_names == ("a", "b", "c", "d", "site")
    assert_array_equal(dataset.X[N:], np.c_[test[list("abcd")], [0, 1, np.nan]])
    assert dataset.labels.tolist() == ["ok"] * N + ["ok", "bad", "ok"]
    assert dataset.metadata.is_test.tolist() == [False] * N + [True] * 3
    assert_array_equal(dataset.metadata.time[N:], dataset.metadata.time[:3])


def test_an_npz_that_is_already_split_is_taken_as_it_is(tmp_path):
    rows = np.c_[np.arange(40), np.zeros(40)]  # A table would lose the first as a row number.
    note = np.array([{"never": "unpickled"}])
    np.savez(tmp_path / "a.npz", train=rows[:38], test=rows[38:], test_labels=[1, 0], note=note)
    dataset = load_file(tmp_path / "a.npz")
    assert_array_equal(dataset.X, rows)
    assert (dataset.split, dataset.labels.tolist()) == ("official", [0] * 38 + [1, 0])
    assert dataset.metadata.is_test.tolist() == [False] * 38 + [True] * 2
    assert load_file(tmp_path / "a.npz", split="random").split == "random"
