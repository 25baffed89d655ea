title: One model's F1 under three protocols, from Fourure and others' Table 1
description: >-
  The same one-class SVM throughout. The test has every anomaly, and 20% or 5% of the normal rows.
  F1 rises as the test shrinks and as the threshold learns more of its labels; ROC-AUC does not.
repeats: 100
prepare: [min-max]
threshold: test-share
metric: f1

scenarios:
  arrhythmia-20: {dataset: arrhythmia, normal: [0], train_fraction: 0.8}
  arrhythmia-5: {dataset: arrhythmia, normal: [0], train_fraction: 0.95}
  thyroid-20: {dataset: adbench-thyroid, normal: [0], train_fraction: 0.8}
  thyroid-5: {dataset: adbench-thyroid, normal: [0], train_fraction: 0.95}

detectors:
  true-count:
    detector: ocsvm
    params: {nu: 0.9}
    scenarios: &one-over-columns
      arrhythmia-20: {gamma: 0.00364964}
      arrhythmia-5: {gamma: 0.00364964}
      thyroid-20: {gamma: 0.166667}
      thyroid-5: {gamma: 0.166667}
  best-cut:
    detector: ocsvm
    params: {nu: 0.9, threshold: best}
    scenarios: *one-over-columns

published:
  - source: &source Fourure et al. (2021), Table 1
    metric: f1
    figures:
      true-count: {arrhythmia-20: 0.715, arrhythmia-5: 0.867, thyroid-20: 0.647, thyroid-5: 0.781}
      best-cut: {arrhythmia-5: 0.888, thyroid-5: 0.803}
  - source: *source
    metric: roc_auc
    figures:
      true-count: {arrhythmia-20: 0.806, arrhythmia-5: 0.803, thyroid-20: 0.931, thyroid-5: 0.929}
