import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from occbench.benchmarks.metrics import at_threshold, threshold_free
from occbench.benchmarks.outcome import Scores

few_values = st.lists(st.integers(0, 12).map(float), min_size=1, max_size=40).map(np.array)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(few_values, few_values, st.integers(-1, 14), st.sampled_from([None, (100, 3)]))
def test_every_metric_is_scikit_learns_with_ties_and_class_weights(normal, anomalous, cut, mix):
    scores = np.concatenate([normal, anomalous])
    y = np.repeat([0, 1], [len(normal), len(anomalous)])
    flagged, equal = (scores < cut).astype(int), 1 / np.bincount(y)[y]
    weights = {"sample_weight": None if mix is None else np.array(mix)[y] * equal}
    expected = {
        "macro_f1": sk.f1_score(y, flagged, average="macro", **weights),
        "balanced_macro_f1": sk.f1_score(y, flagged, average="macro", sample_weight=equal),
        "f1": sk.f1_score(y, flagged, **weights),
        "precision": sk.precision_score(y, flagged, zero_division=0, **weights),
        "accuracy": sk.accuracy_score(y, flagged, **weights),
        "detection_rate": sk.recall_score(y, flagged),
        "false_alarm_rate": 1 - sk.recall_score(y, flagged, pos_label=0),
        "roc_auc": sk.roc_auc_score(y, -scores),
        "average_precision": sk.average_precision_score(y, -scores, **weights),
    }
    ours = Scores(normal, anomalous)
    assert at_threshold(ours, cut, mix) | threshold_free(ours, mix) == pytest.approx(expected)
