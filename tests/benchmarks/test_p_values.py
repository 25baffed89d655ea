"""The tests that are computed here from counts agree with SciPy's on the data, or with tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from occbench.benchmarks.statistics import p_values


@pytest.mark.parametrize(("caught", "false_alarms"), [(0, 3), (4, 5), (9, 1)])
def test_fishers_test_from_counts(caught, false_alarms):
    table = [[caught, 9 - caught], [false_alarms, 40 - false_alarms]]
    expected = stats.fisher_exact(table, "greater").pvalue
    assert p_values.fisher_exact(caught, 9, false_alarms, 40) == pytest.approx(expected)


def test_mann_whitneys_test_from_the_roc_auc():
    rng = np.random.default_rng(0)
    anomalous, normal = rng.normal(0.5, size=12), rng.normal(size=50)
    expected = stats.mannwhitneyu(anomalous, normal, False, "greater", method="asymptotic")
    roc_auc = expected.statistic / (12 * 50)
    assert p_values.mann_whitney(roc_auc, 12, 50) == pytest.approx(expected.pvalue)


def test_the_paired_t_test_on_endless_test_rows_is_students():
    gains = np.array([0.03, 0.01, -0.01, 0.04, 0.02])
    p = p_values.paired_t_test(gains.mean(), stats.sem(gains) ** 2, 4, np.inf)
    assert p == pytest.approx(stats.ttest_1samp(gains, 0).pvalue)


def test_nemenyis_critical_difference_for_four_detectors_on_fourteen_scenarios():
    assert p_values.nemenyi_critical_difference(14, 4) == pytest.approx(1.25, abs=0.005)


@pytest.mark.parametrize("n_tests", [1, 2, 7])
def test_the_fewest_pairs_are_the_fewest_that_can_be_significant(n_tests):
    wins = pd.Series(range(1, p_values.fewest_pairs_for_wilcoxon(n_tests) + 1))
    enough, too_few = (p_values.wilcoxon(each)[0] * n_tests for each in (wins, wins[1:]))
    assert enough < p_values.ALPHA <= too_few
