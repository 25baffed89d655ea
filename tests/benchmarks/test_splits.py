import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.benchmarks.splitting.split import Split

FACTS = ScenarioFacts("a1", "b2", n_normal=444, n_anomalous=239, n_columns=9)


@settings(derandomize=True, deadline=None)
@given(
    n_normal=st.integers(20, 3000),
    n_anomalous=st.integers(4, 500),
    seed=st.integers(0, 2**40),
    repeat=st.integers(1, 50),
    fraction=st.floats(0.3, 0.9),
    validation=st.sampled_from([0, 0.1, 0.2]),
    contamination=st.sampled_from([0, 0.05, 0.3]),
)
def test_every_row_has_one_role_and_validation_never_moves(
    n_normal, n_anomalous, seed, repeat, fraction, validation, contamination
):
    facts = replace(FACTS, n_normal=n_normal, n_anomalous=n_anomalous)
    split = Split(seed, repeat, fraction, validation, contamination)
    first = replace(split, repeat=0)
    for draw, count in ((Split.normal_rows, n_normal), (Split.anomalous_rows, n_anomalous)):
        rows = draw(split, facts)
        assert sorted([*rows.train, *rows.test, *rows.validation]) == list(range(count))
        assert np.array_equal(rows.validation, draw(first, facts).validation)
        assert len(rows.validation) == pytest.approx(validation * count, abs=1)
    normal, anomalous = split.normal_rows(facts), split.anomalous_rows(facts)
    assert split.test_sizes(facts) == (len(normal.test), len(anomalous.test))
    assert len(normal.train) == math.floor(fraction * (n_normal - len(normal.validation)) + 1e-9)
    assert len(anomalous.train) <= len(anomalous.test)


def test_the_papers_split_of_wisconsin():
    rows = Split(0, 0, 0.8).normal_rows(FACTS)
    assert (len(rows.train), len(rows.test)) == (355, 89)
    assert len(Split(0, 0, 0.8).anomalous_rows(FACTS).test) == 239


def test_a_draw_follows_the_seed_the_repeat_and_the_normal_rows_alone():
    def train(split, facts=FACTS):
        return set(split.normal_rows(facts).train)

    base = Split(0, 0, 0.8)
    assert train(base) == train(base, replace(FACTS, anomalous_id="c3", n_anomalous=7))
    assert train(base) != train(replace(base, seed=1)) != train(replace(base, repeat=1))


def test_contamination_is_a_share_of_the_training_rows():
    split = Split(0, 0, 0.8, contamination=0.05)
    assert len(split.anomalous_rows(FACTS).train) == 19  # 19 / (355 + 19)


def test_a_subsample_is_drawn_from_all_over_both_classes():
    split = Split(0, 0, 0.8, max_train_rows=50, max_scored_rows=50)
    for rows in (split.normal_rows(FACTS).train, split.anomalous_rows(FACTS).test):
        assert len(rows) == 50
        assert np.ptp(rows) > 200


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="1 anomalous rows are too few"):
        Split(0, 0, 0.8, validation=0.2).check(replace(FACTS, n_anomalous=1))
