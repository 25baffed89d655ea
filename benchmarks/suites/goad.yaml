title: GOAD's Table 3, on the small sets
description: >-
  The first half of the normal rows train, in the file's order, so repeats differ only in GOAD's
  seed. The paper has no column for the last detector, which is the distance from the training rows'
  mean.
repeats: 100  # The paper has 500.
split: ordered
train_fraction: 0.5
threshold: test-share
metric: f1

scenarios:
  arrhythmia:
  thyroid: {dataset: adbench-thyroid, normal: [0]}

detectors:
  goad:
    params: {form: released, standardise: false, n_transformations: 256, transformed_size: 32,
             hidden_sizes: [8], epochs: 1}
  lof: {detector: sklearn.neighbors.LocalOutlierFactor}  # Ours drops duplicate rows.
  distance: {detector: svdd, params: {kernel: linear, nu: 1}}

published:
  source: Bergman and Hoshen (2020), Table 3, from an image of the table
  metric: f1
  figures:
    goad: {arrhythmia: 0.520, thyroid: 0.745}
    lof: {arrhythmia: 0.500, thyroid: 0.527}
  spreads:
    goad: {arrhythmia: 0.023, thyroid: 0.011}
