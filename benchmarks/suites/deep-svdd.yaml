title: Deep SVDD's Table 1, on MNIST
description: >-
  Each digit is normal in turn, on MNIST's own split. A tenth of the test images choose the
  OC-SVM's parameters, and no detector is tested on them. The networks are those of the code behind
  the paper's tables.
repeats: 2  # The paper has 10.
split: official
threshold: mean-std  # Unlike a false-alarm rate, this holds out no training rows.
metric: roc_auc
search:
  validation: 0.1
  rounds: [{max_values: 800000, keep: 2}]

scenarios:
  digit-0: {dataset: mnist, normal: [0]}
  digit-1: {dataset: mnist, normal: [1]}
  digit-2: {dataset: mnist, normal: [2]}
  digit-3: {dataset: mnist, normal: [3]}
  digit-4: {dataset: mnist, normal: [4]}
  digit-5: {dataset: mnist, normal: [5]}
  digit-6: {dataset: mnist, normal: [6]}
  digit-7: {dataset: mnist, normal: [7]}
  digit-8: {dataset: mnist, normal: [8]}
  digit-9: {dataset: mnist, normal: [9]}

detectors:
  # The authors' scripts give these two no contrast step, and give it to the other three.
  ocsvm:
    prepare: [{pca: 0.95}]
    grid:
      gamma: [0.0009765625, 0.001953125, 0.00390625, 0.0078125, 0.015625, 0.03125, 0.0625, 0.125,
              0.25, 0.5]
      nu: [0.01, 0.1]
  kde:
    prepare: [{pca: 0.95}]
  iforest:
    prepare: [contrast, min-max, {pca: 0.95}]
    params: {n_estimators: 100, max_samples: 256}
  soft-boundary:
    detector: deep-svdd
    prepare: [contrast, min-max]
    params: {objective: soft-boundary, nu: 0.1, affine: true, first_filters: dictionary,
             pretraining_epochs: 150, epochs: 150, learning_rate: 0.0001}
  one-class:
    detector: deep-svdd
    prepare: [contrast, min-max]
    params: {objective: one-class, affine: true, first_filters: dictionary,
             pretraining_epochs: 150, epochs: 150, learning_rate: 0.0001}

published:
  source: Ruff et al. (2018), Table 1, from an extract of the paper
  metric: roc_auc
  figures:
    ocsvm:
      {digit-0: 0.986, digit-1: 0.995, digit-2: 0.825, digit-3: 0.881, digit-4: 0.949,
       digit-5: 0.771, digit-6: 0.965, digit-7: 0.937, digit-8: 0.889, digit-9: 0.931}
    kde:
      {digit-0: 0.971, digit-1: 0.989, digit-2: 0.790, digit-3: 0.862, digit-4: 0.879,
       digit-5: 0.738, digit-6: 0.876, digit-7: 0.914, digit-8: 0.792, digit-9: 0.882}
    iforest:
      {digit-0: 0.980, digit-1: 0.973, digit-2: 0.886, digit-3: 0.899, digit-4: 0.927,
       digit-5: 0.855, digit-6: 0.956, digit-7: 0.920, digit-8: 0.899, digit-9: 0.935}
    soft-boundary:
      {digit-0: 0.978, digit-1: 0.996, digit-2: 0.895, digit-3: 0.903, digit-4: 0.938,
       digit-5: 0.858, digit-6: 0.980, digit-7: 0.927, digit-8: 0.929, digit-9: 0.949}
    one-class:
      {digit-0: 0.980, digit-1: 0.997, digit-2: 0.917, digit-3: 0.919, digit-4: 0.949,
       digit-5: 0.885, digit-6: 0.983, digit-7: 0.946, digit-8: 0.939, digit-9: 0.965}
  changes: [deep-svdd-contrast, deep-svdd-wide-kde]
