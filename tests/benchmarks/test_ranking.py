from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scikit_posthocs import posthoc_nemenyi_friedman
from scipy import stats

from occbench import Ranking
from occbench.benchmarks.analysis.conclusion import conclusion
from occbench.benchmarks.analysis.significance import compare_all_pairs, significance_of
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records.run_json import ScenarioRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN
from occbench.benchmarks.report import page
from occbench.benchmarks.report.rankings import ranked_table
from occbench.benchmarks.report.tables import document
from occbench.benchmarks.statistics.p_values import holm

NAN = float("nan")
seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def verdict_on(results, metric=None):
    return compare_all_pairs(Ranking.of(results, metric))


@seeded
@given(arrays(float, (4, 5), elements=st.sampled_from([0.1, 0.2, 0.3, 0.9])))
def test_ranks_are_scipys_in_either_direction(results_of, figures):
    results = results_of(dict(zip("abcd", figures, strict=True)))
    for metric, sign in (("macro_f1", -1), ("false_alarm_rate", 1)):
        expected = stats.rankdata(sign * figures.T, axis=1)
        assert np.array_equal(Ranking.of(results, metric).ranks, expected)


def test_one_failed_repeat_is_shown_and_never_averaged_away(results_of):
    figures = {"a": [[0.9, NAN], [0.9, 0.9]], "b": [[0.1, 0.1], [0.1, 0.1]]}
    table = ranked_table(Ranking.of(results_of(figures)))
    assert table.rows[0] == ["s0", "failed 1/2", "0.100 ± 0.000 (1)"]
    assert table.totals == [["Mean", "–", "0.100"], ["Mean rank", "–", "1.000"]]


@pytest.mark.parametrize("n_scenarios", [1, 7])
def test_a_crash_beside_two_that_tie_is_no_difference(results_of, n_scenarios):
    same = [[0.5, 0.7]] * n_scenarios
    ranking = Ranking.of(results_of({"a": same, "crash": [[NAN, NAN]] * n_scenarios, "b": same}))
    (text,) = conclusion(ranking)
    assert not compare_all_pairs(ranking).different
    assert "a and b tie for first" in text
    assert text.endswith("crash failed, and takes no part in the ranks or the tests.")


@pytest.mark.parametrize("n_others", [2, 4])
@pytest.mark.parametrize("n_failures", [2, 30])
def test_a_detector_that_fails_moves_nothing_of_the_others(results_of, n_others, n_failures):
    noise = np.random.default_rng(0).random((n_others, 30))
    others = {f"d{i}": row + 0.2 * i for i, row in enumerate(noise)}
    flaky = np.where(np.arange(30) < n_failures, NAN, 9.0)
    without, beside = (
        Ranking.of(results_of(figures), reference="d1")
        for figures in (others, {"flaky": flaky} | others)
    )
    assert beside.ranks.drop(columns="flaky").equals(without.ranks)
    assert beside.ranks["flaky"].isna().all()
    assert conclusion(beside)[0].startswith(conclusion(without)[0])
    assert compare_all_pairs(beside).sentence == compare_all_pairs(without).sentence
    assert beside.differences.p_holm[1:].tolist() == without.differences.p_holm.tolist()
    assert beside.differences.finding[0] == "not tested"


def test_a_few_failures_hide_no_figure_and_their_scenarios_can_be_left_out(results_of):
    results = results_of({"flaky": [NAN] + [0.9] * 9, "sound": [0.1] + [0.5] * 9})
    assert conclusion(Ranking.of(results))[0].endswith(
        "its mean is 0.900, against 0.500 for sound."
    )
    finished = Ranking.of(results, finished=True)
    assert compare_all_pairs(finished).different == [("flaky", "sound")]
    assert "because a detector did not finish there: s0." in document(finished)


def test_a_scenario_that_nobody_finished_counts_for_nobody(results_of):
    ranking = Ranking.of(results_of({"a": [NAN, 0.9, 0.8], "b": [NAN, 0.5, 0.5]}))
    assert ranking.mean_ranks.to_dict() == {"a": 1, "b": 2}
    assert "Every detector failed on s0" in conclusion(ranking)[0]


def test_table_text_and_diagram_agree_when_lower_is_better(results_of):
    ranking = Ranking.of(results_of({"high": [0.3] * 8, "low": [0.1] * 8}), "false_alarm_rate")
    assert ranked_table(ranking).totals[1] == ["Mean rank", "2.000", "1.000"]
    assert "low ranks first" in conclusion(ranking)[0]
    assert "low significantly better" in conclusion(ranking)[0]
    assert list(compare_all_pairs(ranking).mean_ranks.index) == ["low", "high"]


def test_the_conclusion_says_when_the_best_mean_is_not_the_best_rank(results_of):
    (text,) = conclusion(Ranking.of(results_of({"a": [0.9, 0.9, 0.1], "b": [0.8, 0.8, 0.8]})))
    assert "a ranks first" in text
    assert text.endswith("0.800 for b.")


def test_a_threshold_that_flagged_nothing_is_marked_where_it_matters(results_of):
    results = results_of({"a": [[0.5, 0.5]], "b": [[0.4, 0.4]]})
    results.runs.loc[0, "n_flagged"] = 0
    assert ranked_table(Ranking.of(results)).rows[0][1:] == [
        "0.500 ± 0.000 (1)†",
        "0.400 ± 0.000 (2)",
    ]
    assert "†" not in document(Ranking.of(results, "roc_auc"))


def test_the_papers_own_figures_count_seven_times_however_many_repeats(results_of):
    published = load_suite("table2").published[0].figures
    figures = {name: [[f] * 20 for f in row.values()] for name, row in published.items()}
    verdict = verdict_on(results_of(figures))
    assert verdict.mean_ranks.round(3).to_dict() == {"ocsvm": 1.857, "aen": 2.0, "rbfdd": 2.143}
    assert "across 7 scenarios finds no significant difference" in verdict.sentence
    assert "p = 0.867" in verdict.sentence
    assert verdict.critical_difference == pytest.approx(2.343 * (2 / 7) ** 0.5, abs=1e-3)  # Demšar


@pytest.mark.parametrize("seed", range(6))
def test_a_bar_joins_exactly_the_pairs_that_do_not_differ(results_of, seed):
    noise = np.random.default_rng(seed).normal(size=(6, 14))
    figures = {f"d{i}": row + 0.7 * i for i, row in enumerate(noise)}
    verdict, p = verdict_on(results_of(figures)), posthoc_nemenyi_friedman(pd.DataFrame(figures))
    ranks = verdict.mean_ranks
    assert verdict.different
    for a, b in combinations(ranks.index, 2):
        differs = p.at[a, b] < 0.05
        assert ((a, b) in verdict.different) == differs
        assert any(a in bar and b in bar for bar in verdict.cliques()) != differs


def test_two_detectors_get_wilcoxons_test(results_of):
    a, b = np.random.default_rng(0).random((2, 12))
    assert (
        f"p = {stats.wilcoxon(a, b).pvalue:.3f}"
        in verdict_on(results_of({"a": a, "b": b})).sentence
    )


def test_five_wins_and_a_tie_are_not_significant(results_of):
    # Two of the 32 patterns of five signs are as extreme. SciPy 1.13 approximates, and gives 0.043.
    results = results_of({"a": [0.5, 0.6, 0.7, 0.8, 0.9, 0.95], "b": [0.5] * 6})
    assert "p = 0.06" in verdict_on(results).sentence


def test_each_scenarios_interval_follows_its_own_split_and_sizes(results_of):
    results = results_of({"a": [[0.4, 0.5, 0.5, 0.6]] * 4}, many_rows=True)
    for name, split in (("s2", "official"), ("s3", "ordered")):
        results.record.scenarios[name] = ScenarioRecord(split=split)
    results.runs.loc[results.runs.scenario == "s1", "n_train"] = 5  # A limit leaves 32 to draw on.
    ranking = Ranking.of(results, "fit_seconds")  # It has no upper bound to bend the interval.
    variances = np.array([1 / 4 + 2 * 10 / 40, 1 / 4 + 2 * 10 / 32, 1 / 4, 1 / 4]) * 0.02 / 3
    assert list(ranking.interval[1]["a"]) == pytest.approx(0.5 + 3.1824 * variances**0.5, abs=1e-4)
    assert "The split is fixed on s2 and s3" in document(ranking)


@pytest.mark.parametrize("reference", [None, "a"])
def test_repeats_alone_prove_nothing_where_no_jackknife_was_recorded(results_of, reference):
    figures = {"a": [[0.9, 0.91] * 5], "b": [[0.5] * 10]}
    results = results_of(figures, many_rows=True)
    assert "a is significantly better than b" in document(Ranking.of(results, reference=reference))
    for config in results.record.configs:
        config.jackknife = None
    ranking = Ranking.of(results, reference=reference)
    assert "significant" not in document(ranking)
    assert "No difference is tested, because its run did not record" in document(ranking)
    assert ranking.interval[0].isna().all(axis=None)


def test_with_a_reference_the_diagram_shows_the_tests_of_the_headline(results_of):
    # Wilcoxon's test parts a from b, and Nemenyi's does not. c is ranked between a and b.
    a = np.linspace(0.5, 0.6, 12)
    figures = {"a": a, "c": a + np.tile([0.2, -0.2, -0.001], 4), "b": a - 0.01, "d": a - 0.3}
    assert ("a", "b") not in verdict_on(results_of(figures)).different
    ranking = Ranking.of(results_of(figures), reference="a")
    found = significance_of(ranking)
    assert found.sentence in conclusion(ranking)[0]
    assert (found.different, found.tied_with_reference()) == ([("a", "b"), ("a", "d")], ["a", "c"])
    (picture,) = page._critical_differences(ranking)
    assert found.sentence in picture.caption
    assert "Nemenyi" not in picture.caption
    dots = [line for line in picture.figure.axes[0].lines if line.get_marker() == "o"]
    assert list(dots[0].get_xdata()) == list(found.mean_ranks[["a", "c"]])


@pytest.mark.parametrize(("reference", "n_marks"), [(None, 1), ("a", 4)])
def test_the_diagram_has_a_legend_that_names_its_test(results_of, reference, n_marks):
    a = np.linspace(0.5, 0.6, 12)
    results = results_of({"a": a, "b": a[::-1], "c": a - 0.3})
    (picture,) = page._critical_differences(Ranking.of(results, reference=reference))
    (legend,) = picture.figure.legends
    texts = " ".join(text.get_text() for text in [legend.get_title(), *legend.get_texts()])
    assert len(legend.legend_handles) == n_marks
    assert ("Wilcoxon" in texts, "Nemenyi" in texts) == (bool(reference), not reference)
    bar = legend.legend_handles[bool(reference)]
    joined = [each for each in picture.figure.axes[0].lines if each.get_lw() == bar.get_lw()]
    assert {rank for each in joined for rank in each.get_xdata()} == {1.5}  # a and b, but not c.


def test_a_scenario_that_one_detector_never_ran_is_no_failure_and_counts_for_nobody(results_of):
    results = results_of({"old": [0.9, 0.9, 0.5, 0.5], "new": [NAN, NAN, 0.6, 0.7]})
    results.runs["status"] = results.runs["status"].replace("it broke", NOT_RUN)
    ranking = Ranking.of(results, reference="new")
    assert ranking.mean_ranks.to_dict() == {"new": 1, "old": 2}
    assert ranking.overall.to_dict() == pytest.approx({"old": 0.5, "new": 0.65})
    assert ranking.differences.difference[0] == pytest.approx(0.15)
    assert ranked_table(ranking).rows[0][2] == "not run"
    assert "over 2 scenarios, since the merged runs lack new on s0 and s1" in document(ranking)
    assert "fail" not in document(ranking)
    assert not results.problems()


def test_holms_correction_worked_by_hand():
    corrected = holm(pd.Series([0.04, 0.01, NAN, 0.03, 0.6, 0.7]))
    assert list(corrected) == pytest.approx([0.12, 0.05, NAN, 0.12, 1, 1], nan_ok=True)


def test_a_reference_gets_wilcoxons_test_with_holms_correction(results_of):
    noise = np.random.default_rng(1).normal(size=(5, 15))
    figures = dict(zip("abcde", noise + np.c_[[0, -2, -0.9, 0, 2]], strict=True))
    ranking = Ranking.of(results_of(figures, reference="a"))
    found, others = ranking.differences, [figures[name] for name in "bcde"]
    p = [stats.wilcoxon(figures["a"], other).pvalue for other in others]
    assert list(found.p) == pytest.approx(p)
    assert list(found.p_holm) == pytest.approx(list(holm(pd.Series(p))))
    assert list(found.wins) == [(figures["a"] > other).sum() for other in others]
    assert list(found.difference) == pytest.approx([(figures["a"] - o).mean() for o in others])
    assert (found.finding[0], found.finding[3]) == ("better", "worse")
    reversed_ = Ranking.of(ranking.results, "false_alarm_rate").differences
    assert (reversed_.finding[0], list(reversed_.losses)) == ("worse", list(found.wins))


def test_a_reference_on_one_scenario_gets_the_corrected_t_test(results_of):
    gaps = np.array([0.1, 0.2, 0.3, 0.4])
    ranking = Ranking.of(
        results_of({"a": [0.5 + gaps], "b": [[0.5] * 4]}, many_rows=True), reference="a"
    )
    assert ranking.differences.p[0] == pytest.approx(2 * stats.t.sf(0.25 / (0.75 / 60) ** 0.5, 3))
    assert "data like this alone" in conclusion(ranking)[0]


@pytest.mark.parametrize(("count", "finding"), [(6, "not significant"), (7, "better")])
def test_too_few_scenarios_for_any_finding_is_said(results_of, count, finding):
    figures = {"a": np.linspace(0.8, 0.9, count), "b": [0.5] * count, "c": [0.4] * count}
    ranking = Ranking.of(results_of(figures), reference="a")
    assert set(ranking.differences.finding) == {finding}
    assert ("With fewer than 7 scenarios" in conclusion(ranking)[0]) == (count < 7)


def test_on_one_scenario_a_gap_that_a_naive_t_test_would_accept_is_not_significant(results_of):
    gaps = np.tile([0.1, -0.02], 10)
    assert stats.ttest_1samp(gaps, 0).pvalue < 0.05
    figures = {"a": [0.8 + gaps], "close": [np.full(20, 0.8)], "far": [np.full(20, 0.3)]}
    assert verdict_on(results_of(figures, many_rows=True)).different == [("a", "far")]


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
    for reference in (None, "a"):
        assert "nan" not in document(Ranking.of(results, reference=reference))
        assert document(Ranking.of(results, reference=reference), "csv")


@pytest.mark.parametrize(("last", "is_named"), [(0.9, True), (0.7003, False), (0.6, False)])
def test_a_better_mean_than_the_leaders_is_named_only_if_it_shows(results_of, last, is_named):
    results = results_of({"a": [0.5, 0.5, 0.5], "b": [0.4, 0.4, last]})
    (paragraph,) = conclusion(Ranking.of(results))
    assert "a ranks first" in paragraph
    assert paragraph.endswith("The best mean, though, is 0.567 for b.") == is_named
    assert ("best mean" in paragraph) == is_named
