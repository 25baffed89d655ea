from itertools import combinations

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from occbench.benchmarks import Ranking, load_suite
from occbench.benchmarks.analysis.significance import conclusion, judge
from occbench.benchmarks.report.tables import document, ranked_table

NAN = float("nan")
seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def verdict_on(results, metric=None):
    ranking = Ranking.of(results, metric)
    return judge(ranking, list(ranking.mean.index))


@seeded
@given(arrays(float, (4, 5), elements=st.sampled_from([0.1, 0.2, 0.3, 0.9, NAN])))
def test_ranks_are_scipys_with_failures_last_in_either_direction(results_of, figures):
    results = results_of(dict(zip("abcd", figures, strict=True)))
    for metric, sign in (("macro_f1", -1), ("false_alarm_rate", 1)):
        expected = stats.rankdata(np.nan_to_num(sign * figures.T, nan=np.inf), axis=1)
        assert np.array_equal(Ranking.of(results, metric).ranks, expected)


def test_one_failed_repeat_is_shown_and_never_averaged_away(results_of):
    figures = {"a": [[0.9, NAN], [0.9, 0.9]], "b": [[0.1, 0.1], [0.1, 0.1]]}
    table = ranked_table(Ranking.of(results_of(figures)))
    assert table.rows[0] == ["s0", "failed 1/2 (2)", "0.100 ± 0.000 (1)"]
    assert table.totals == [["Mean", "–", "0.100"], ["Mean rank", "1.500", "1.500"]]


def test_table_text_and_diagram_agree_when_lower_is_better(results_of):
    ranking = Ranking.of(results_of({"high": [0.3] * 8, "low": [0.1] * 8}), "false_alarm_rate")
    assert ranked_table(ranking).totals[1] == ["Mean rank", "2.000", "1.000"]
    assert "low ranks first" in conclusion(ranking)[0]
    assert "low significantly better" in conclusion(ranking)[0]
    assert list(judge(ranking, list(ranking.mean.index)).mean_ranks.index) == ["low", "high"]


def test_the_conclusion_says_when_the_best_mean_is_not_the_best_rank(results_of):
    (text,) = conclusion(Ranking.of(results_of({"a": [0.9, 0.9, 0.1], "b": [0.8, 0.8, 0.8]})))
    assert "a ranks first" in text
    assert text.endswith("b's 0.800.")


def test_a_threshold_that_flagged_nothing_is_marked_where_it_matters(results_of):
    results = results_of({"a": [[0.5, 0.5]], "b": [[0.4, 0.4]]})
    results.runs.loc[0, "n_flagged"] = 0
    assert ranked_table(Ranking.of(results)).rows[0][1:] == [
        "0.500 ± 0.000 (1)†",
        "0.400 ± 0.000 (2)",
    ]
    assert "†" not in document(Ranking.of(results, "roc_auc"))


def test_the_papers_own_figures_count_seven_times_however_many_repeats(results_of):
    published = load_suite("table2").published.figures
    figures = {name: [[f] * 20 for f in row.values()] for name, row in published.items()}
    verdict = verdict_on(results_of(figures))
    assert verdict.mean_ranks.round(3).to_dict() == {"ocsvm": 1.857, "aen": 2.0, "rbfdd": 2.143}
    assert "across 7 scenarios finds no significant difference" in verdict.sentence
    assert "p = 0.867" in verdict.sentence
    assert verdict.critical_difference == pytest.approx(2.343 * (2 / 7) ** 0.5, abs=1e-3)  # Demšar


@pytest.mark.parametrize("seed", range(6))
def test_a_bar_joins_exactly_the_pairs_that_do_not_differ(results_of, seed):
    noise = np.random.default_rng(seed).normal(size=(6, 14))
    verdict = verdict_on(results_of({f"d{i}": row + 0.7 * i for i, row in enumerate(noise)}))
    ranks = verdict.mean_ranks
    assert verdict.different
    for a, b in combinations(ranks.index, 2):
        differs = ranks[b] - ranks[a] > verdict.critical_difference
        assert ((a, b) in verdict.different) == differs
        assert any(a in bar and b in bar for bar in verdict.cliques()) != differs


def test_two_detectors_get_wilcoxons_test(results_of):
    a, b = np.random.default_rng(0).random((2, 12))
    assert (
        f"p = {stats.wilcoxon(a, b).pvalue:.3f}"
        in verdict_on(results_of({"a": a, "b": b})).sentence
    )


def test_intervals_allow_for_overlapping_splits(results_of):
    ranking = Ranking.of(results_of({"a": [[0.1, 0.2, 0.3, 0.4]]}))
    # t(3) = 3.182, the variance is 1/60, and the correction is 1/4 + 20/80.
    assert ranking.interval[1].iloc[0, 0] == pytest.approx(
        0.25 + 3.182 * (0.5 / 60) ** 0.5, abs=1e-3
    )


def test_on_one_scenario_a_gap_that_a_naive_t_test_would_accept_is_not_significant(results_of):
    gaps = np.tile([0.1, -0.02], 10)
    assert stats.ttest_1samp(gaps, 0).pvalue < 0.05
    figures = {"a": [0.8 + gaps], "close": [np.full(20, 0.8)], "far": [np.full(20, 0.3)]}
    assert verdict_on(results_of(figures)).different == [("a", "far")]


@pytest.mark.parametrize(
    "figures",
    [
        {"a": [0.5]},
        {"a": [0.5, 0.5], "b": [0.5, 0.5], "c": [0.5, 0.5]},
        {"a": [NAN, NAN], "b": [NAN, NAN]},
        {"a": [0.5], "b": [NAN]},
        {"a": [0.5, NAN], "b": [NAN, NAN]},
    ],
)
@pytest.mark.filterwarnings("error")
def test_too_little_to_test_gives_a_sentence_and_no_nan(results_of, figures):
    results = results_of(figures)
    assert not verdict_on(results).different
    assert "nan" not in document(Ranking.of(results))


@pytest.mark.parametrize(("last", "is_named"), [(0.9, True), (0.7003, False), (0.6, False)])
def test_a_better_mean_than_the_leaders_is_named_only_if_it_shows(results_of, last, is_named):
    results = results_of({"a": [0.5, 0.5, 0.5], "b": [0.4, 0.4, last]})
    (paragraph,) = conclusion(Ranking.of(results))
    assert "a ranks first" in paragraph
    assert paragraph.endswith("The best mean, though, is b's 0.567.") == is_named
    assert ("best mean" in paragraph) == is_named
