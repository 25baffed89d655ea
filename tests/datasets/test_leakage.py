"""Target leakage is left out, and features that are merely predictive are kept."""

import numpy as np
import pandas as pd
import pytest

from occbench.datasets.tables.features import read_features

rng = np.random.default_rng(0)
N = 1000
KIND = rng.choice(4, N, p=[0.85, 0.05, 0.05, 0.05])
BAD = KIND > 0
RARE = rng.random(N) < 0.005
FLAGS = {f"{name}_fault": at == KIND for at, name in enumerate(["heat", "wear", "power"], 1)}


def left_out(columns, **options):
    frame = pd.DataFrame({"load": np.random.default_rng(1).normal(size=N), "bad": BAD, **columns})
    schema = read_features(frame, "bad", normal=[0], **options).schema
    return {field.name for field in schema.with_role("ignore")}


@pytest.mark.parametrize(
    "columns",
    [
        {"copy": ~BAD},
        {"code": KIND * 100},
        {"nearly": BAD ^ (np.arange(N) < 3)},
        {"finer": np.where(BAD, rng.choice(["heat", "wear"], N), rng.choice(["day", "night"], N))},
        {"repair cost": np.where(BAD, rng.random(N), np.nan)},
        FLAGS,
        FLAGS | {"random_fault": RARE, "unseen_fault": False},
        FLAGS | {"code": KIND},
        {"bad.P1": KIND == 1},
    ],
    ids=lambda columns: ", ".join(columns),
)
def test_target_leakage_is_left_out(columns):
    assert left_out(columns) == set(columns)


@pytest.mark.parametrize(
    "columns",
    [
        {"temperature": rng.normal(size=N) + 50 * BAD},
        {"grade": rng.integers(1, 4, N) + 6 * BAD},
        {"leak rate": BAD * rng.random(N)},
        {"dead sensor": np.where(BAD, np.nan, rng.random(N))},
        {"land": BAD & RARE, "fragment": KIND == 1},
        {"switch": BAD ^ (rng.random(N) < 0.08)},
        {f"symptom {at}": BAD & (rng.random(N) < 0.4) for at in range(8)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_measurements_and_rare_flags_are_not_leakage(columns):
    assert left_out(columns) == set()


def test_an_unrelated_flag_is_kept_beside_flags_that_leak():
    assert left_out(FLAGS | {"door_open": RARE}) == set(FLAGS)


def test_keep_restores_one():
    assert left_out(FLAGS, keep=["Heat_Fault"]) == {"wear_fault", "power_fault"}
