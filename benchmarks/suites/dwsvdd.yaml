title: Do density weights improve SVDD?
description: >-
  The claim of Cha, Kim and Baek (2014), tested on sets that ADBench took from the UCI repository.
  We could not read which sets or parameters they used. The two detectors differ only in the
  weights: both have nu 0.1 and the default gamma, and DW-SVDD has 5 neighbours.
repeats: 20
max_train_rows: 5000
contamination: [0, 0.05]
threshold: native
metric: roc_auc
scenarios: [
  adbench-breastw, adbench-cardio, adbench-cardiotocography, adbench-cover, adbench-fault,
  adbench-hepatitis, adbench-http, adbench-ionosphere, adbench-landsat, adbench-lymphography,
  adbench-magic.gamma, adbench-musk, adbench-pageblocks, adbench-pendigits, adbench-satellite,
  adbench-satimage-2, adbench-skin, adbench-smtp, adbench-vertebral, adbench-vowels, adbench-wbc,
  adbench-wdbc, adbench-wine, adbench-wpbc
]
detectors: [dwsvdd, svdd]
