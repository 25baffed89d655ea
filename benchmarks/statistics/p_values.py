"""Every significance test, and the corrections for making several, as functions of numbers."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
MOST_FOR_EXACT_TEST = 50  # SciPy's limit, in pairs.


def paired_t_test(mean: float, variance: float, freedom: float, n_units: float) -> float:
    """Two-sided, for a mean difference with this variance, measured on ``n_units`` test rows."""
    if not mean:
        return 1.0
    # As in McNemar's test, the variance is taken about zero and not about the mean. Otherwise three
    # anomalies on which one detector happens to beat the other would be significant.
    error = math.sqrt(variance + mean**2 / n_units)
    return float(2 * stats.t.sf(abs(mean) / error, freedom)) if error else 0.0


def wilcoxon(differences: ArrayLike) -> tuple[Any, Any]:
    """The two-sided signed-rank test's p-value, and whether the positive differences outweigh.

    Given a matrix, it tests each row. A NaN is a pair that is missing.
    """
    rows = np.atleast_2d(np.asarray(differences, dtype=np.float64))
    ranks = pd.DataFrame(np.where(rows == 0, np.nan, np.abs(rows))).rank(axis=1).to_numpy()
    p, is_varied = np.ones(len(rows)), ~np.isnan(ranks).all(axis=1)
    # SciPy picks one method for a whole matrix, and for short rows it depends on their ties.
    is_batched = is_varied & ~np.isnan(rows).any(axis=1) & (rows.shape[1] > MOST_FOR_EXACT_TEST)
    if is_batched.any():
        p[is_batched] = stats.wilcoxon(rows[is_batched], axis=1).pvalue
    for at in np.flatnonzero(is_varied & ~is_batched):
        p[at] = stats.wilcoxon(rows[at], nan_policy="omit").pvalue
    is_ahead = np.nansum(np.sign(rows) * ranks, axis=1) > 0
    return (p, is_ahead) if np.ndim(differences) > 1 else (p.item(), is_ahead.item())


def fewest_pairs_for_wilcoxon(n_tests: int) -> int:
    """How many pairs it takes for a result to be significant: n pairs give p ≥ 2 / 2ⁿ."""
    return math.floor(math.log2(2 * n_tests / ALPHA)) + 1


def friedman(table: pd.DataFrame) -> float:
    """Test whether the columns (detectors) rank alike over the rows (scenarios)."""
    return float(stats.friedmanchisquare(*table.to_numpy().T).pvalue)


def nemenyi_critical_difference(n_scenarios: int, n_detectors: int) -> float:
    """Two mean ranks that are further apart than this differ significantly."""
    spread = stats.studentized_range.ppf(1 - ALPHA, n_detectors, np.inf)
    return float(spread * math.sqrt(n_detectors * (n_detectors + 1) / (12 * n_scenarios)))


def fisher_exact(caught: int, n_anomalous: int, false_alarms: int, n_normal: int) -> float:
    """One-sided, for anomalies being flagged more often than normal rows."""
    n_rows, n_flagged = n_normal + n_anomalous, caught + false_alarms
    return float(stats.hypergeom.sf(caught - 1, n_rows, n_anomalous, n_flagged))


def mann_whitney(roc_auc: float, n_anomalous: int, n_normal: int) -> float:
    """One-sided, for a ROC-AUC above 0.5, by the normal approximation."""
    error = math.sqrt((n_normal + n_anomalous + 1) / (12 * n_normal * n_anomalous))
    return float(stats.norm.sf((roc_auc - 0.5) / error))


def bonferroni(p: float, n_tests: int) -> float:
    return min(p * n_tests, 1.0)


def holm(p: pd.Series) -> pd.Series:
    """Holm's step-down correction. A NaN stands for a test that was not made."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)
