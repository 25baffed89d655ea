title: MacrOData's OddBench and OvRBench
description: >-
  Each file gives its own training and test rows, and the training rows set the standardisation.
  Every detector has its default parameters.
repeats: 1
prepare: [standardise]
threshold: mean-std  # So that no training rows are held out.
metric: roc_auc
reference: ensemble
scenarios:
  odd: {file: "oddbench/*.npz"}
  ovr: {file: "ovrbench/*.npz"}
detectors: [ensemble, knn, ebfdd, iforest, lof, dte]
