import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.preprocessing import Recipe
from occbench.splitting.split import ClassFacts, ScenarioFacts, Split
from occbench.training.threshold_calibration import folds

UNKNOWN = RowMetadata(), RowMetadata()


def facts_of(n_normal=444, n_anomalous=239, anomalous_id="b2"):
    return ScenarioFacts(
        ClassFacts("a1", n_normal), ClassFacts(anomalous_id, n_anomalous), 9, Recipe()
    )


FACTS = facts_of()


def origins_of(count, seed):
    rng = np.random.default_rng(seed)
    return RowMetadata(
        time=rng.integers(150, size=count).astype(float),
        group=rng.integers(40, size=count) + 20 * seed,  # Twenty subjects have both classes.
        is_test=rng.random(count) < 0.3,
    )


KNOWN = origins_of(444, 0), origins_of(239, 1)


def split_of(kind, repeat=0, **options):
    dependence = "random" if kind == "official" else kind
    return Split(0, repeat, 0.8, kind=kind, dependence=dependence, **options)


@settings(derandomize=True, deadline=None)
@given(
    n_normal=st.integers(20, 3000),
    n_anomalous=st.integers(4, 500),
    seed=st.integers(0, 2**40),
    repeat=st.integers(1, 50),
    fraction=st.floats(0.3, 0.9),
    validation=st.sampled_from([0, 0.1, 0.2]),
)
def test_every_row_has_one_role_and_validation_never_moves(
    n_normal, n_anomalous, seed, repeat, fraction, validation
):
    facts, split = facts_of(n_normal, n_anomalous), Split(seed, repeat, fraction, validation)
    normal, anomalous = drawn = split.rows(facts, UNKNOWN)
    firsts = replace(split, repeat=0).rows(facts, UNKNOWN)
    for rows, first, count in zip(drawn, firsts, (n_normal, n_anomalous), strict=True):
        assert sorted([*rows.train, *rows.test, *rows.validation]) == list(range(count))
        assert np.array_equal(rows.validation, first.validation)
        assert len(rows.validation) == pytest.approx(validation * count, abs=1)
    assert split.test_sizes(facts) == (len(normal.test), len(anomalous.test))
    assert len(normal.train) == math.floor(fraction * (n_normal - len(normal.validation)) + 1e-9)


def test_the_papers_split_of_wisconsin():
    normal, anomalous = Split(0, 0, 0.8).rows(FACTS, UNKNOWN)
    assert (len(normal.train), len(normal.test), len(anomalous.test)) == (355, 89, 239)


def test_a_draw_follows_the_seed_the_repeat_and_the_normal_rows_alone():
    def train(split, facts=FACTS):
        return frozenset(split.rows(facts, UNKNOWN)[0].train)

    base = Split(0, 0, 0.8)
    assert train(base) == train(base, facts_of(n_anomalous=7, anomalous_id="c3"))
    assert len({train(base), train(replace(base, seed=1)), train(replace(base, repeat=1))}) == 3


@pytest.mark.parametrize("kind", ["official", "ordered", "grouped"])
def test_only_a_drawn_split_changes_with_the_repeat(kind):
    first, second = (split_of(kind, repeat, max_train_rows=99) for repeat in (0, 1))
    is_same = np.array_equal(first.rows(FACTS, KNOWN)[0].train, second.rows(FACTS, KNOWN)[0].train)
    assert is_same == (kind != "grouped")
    assert first.detector_seed(FACTS) != second.detector_seed(FACTS)


def test_the_official_split_keeps_to_its_parts():
    normal, anomalous = split_of("official").rows(FACTS, KNOWN)
    assert sorted(normal.train) == list(np.flatnonzero(~KNOWN[0].is_test))
    assert list(normal.test) == list(np.flatnonzero(KNOWN[0].is_test))
    assert list(anomalous.test) == list(np.flatnonzero(KNOWN[1].is_test))
    assert not len(anomalous.train)


def test_the_ordered_split_only_looks_forward_and_parts_no_moment():
    normal, anomalous = split_of("ordered", validation=0.1).rows(FACTS, KNOWN)
    train, validation, test = (
        KNOWN[0].time[p] for p in (normal.train, normal.validation, normal.test)
    )
    assert train.max() < validation.min()
    assert validation.max() < test.min()
    assert (np.diff(test) >= 0).all()
    assert len(train) == pytest.approx(0.8 * 0.9 * 444, abs=4)
    assert len(anomalous.test) + len(anomalous.validation) == 239


@pytest.mark.parametrize("repeat", range(5))
def test_the_grouped_split_keeps_a_subject_in_one_part_whatever_its_classes(repeat):
    split = split_of("grouped", repeat, validation=0.2, contamination=0.1, most_contamination=0.1)
    drawn = split.rows(FACTS, KNOWN)
    parts = [
        {g for rows, known in zip(drawn, KNOWN, strict=True) for g in known.group[vars(rows)[part]]}
        for part in ("train", "test", "validation")
    ]
    assert all(parts)
    assert sum(map(len, parts)) == len(set.union(*parts))


@pytest.mark.parametrize("n_anomalous", [12, 239])
def test_levels_of_contamination_are_true_and_share_their_other_rows(n_anomalous):
    levels, facts = [0, 0.05, 0.2], facts_of(2000, n_anomalous)
    drawn = [
        Split(0, 3, 0.8, contamination=level, most_contamination=0.2).rows(facts, UNKNOWN)
        for level in levels
    ]
    for level, (normal, anomalous) in zip(levels, drawn, strict=True):
        n_train = len(normal.train) + len(anomalous.train)
        assert len(anomalous.train) == pytest.approx(level * n_train, abs=0.5)
        assert np.array_equal(normal.train, drawn[0][0].train)
        assert np.array_equal(normal.test, drawn[0][0].test)
        assert np.array_equal(anomalous.test, drawn[0][1].test)
        assert not set(anomalous.train) & set(anomalous.test)
        assert len(anomalous.test) >= n_anomalous / 2


@pytest.mark.parametrize("kind", ["random", "official", "ordered", "grouped"])
def test_a_subsample_is_drawn_from_all_over_both_classes(kind):
    normal, anomalous = split_of(kind, screening_rows=50).rows(FACTS, KNOWN)
    for rows in (normal.train, anomalous.test):
        assert len(rows) == 50
        assert np.ptp(rows) > 200


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="1 anomalous rows are too few"):
        Split(0, 0, 0.8, validation=0.2).rows(facts_of(n_anomalous=1), UNKNOWN)
    one_subject = RowMetadata(group=np.zeros(444, int)), KNOWN[1]
    with pytest.raises(ValueError, match="by the grouped split"):
        split_of("grouped").rows(FACTS, one_subject)


@pytest.mark.parametrize("dependence", ["random", "ordered", "grouped"])
def test_a_held_out_row_is_new_to_the_model_that_scores_it(dependence):
    rng, known = np.random.default_rng(0), KNOWN[0]
    plan = folds(rng.random((444, 2)), known, dependence, rng)
    scoring = [fold for fold in plan if len(fold.held_out)]
    assert sum(len(fold.held_out) for fold in scoring) >= 444 // 5
    for fold in scoring:
        assert not set(fold.train) & set(fold.held_out)
        if dependence == "ordered":
            first, last = known.time[fold.held_out].min(), known.time[fold.held_out].max()
            assert not ((first <= known.time) & (known.time <= last))[fold.train].any()
        if dependence == "grouped":
            assert not set(known.group[fold.train]) & set(known.group[fold.held_out])
