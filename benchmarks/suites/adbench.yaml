title: ADBench's tabular sets, trained on normal rows alone
description: >-
  The protocol of the KCM paper: half of the normal rows train and set the standardisation, and
  the rest are tested with every anomaly, three times. Our detectors train on at most 10,000 of
  those rows, and KCM on 2,000. The published kcm is the method as its package runs it, and
  kcm-trimmed is its authors' trimmed variant. The other published figures are second-hand: KCM's
  repository lists them without their code or settings. Our detectors have their own defaults.
repeats: 3
train_fraction: 0.5
max_train_rows: 10000
threshold: mean-std  # Unlike a false-alarm rate, this holds out no training rows.
metric: roc_auc
scenarios: [
  adbench-aloi, adbench-annthyroid, adbench-breastw, adbench-campaign, adbench-cardio,
  adbench-cardiotocography, adbench-celeba, adbench-cover, adbench-donors, adbench-fault,
  adbench-glass, adbench-hepatitis, adbench-http, adbench-internetads, adbench-ionosphere,
  adbench-landsat, adbench-letter, adbench-lymphography, adbench-magic.gamma, adbench-mammography,
  adbench-mnist, adbench-musk, adbench-optdigits, adbench-pageblocks, adbench-pendigits,
  adbench-pima, adbench-satellite, adbench-satimage-2, adbench-shuttle, adbench-skin,
  adbench-smtp, adbench-spambase, adbench-stamps, adbench-thyroid, adbench-vertebral,
  adbench-vowels, adbench-waveform, adbench-wbc, adbench-wdbc, adbench-wilt, adbench-wine,
  adbench-wpbc, adbench-yeast
]
detectors:
  ensemble: {developed_on: "*"}
  ebfdd:
    developed_on: "*"
    held_back: [
      adbench-annthyroid, adbench-campaign, adbench-celeba, adbench-donors, adbench-glass,
      adbench-internetads, adbench-letter, adbench-mammography, adbench-optdigits, adbench-pima,
      adbench-shuttle, adbench-spambase, adbench-thyroid, adbench-waveform, adbench-wilt,
      adbench-yeast
    ]
  rbfdd:
  ocsvm:
  dwsvdd:
  aen:
  knn:
  iforest:
  lof:

published:
  source: the repository of the KCM paper, jose-melo/kernel-contraction-matching, where KCM trains on at most 2,000 rows and the other figures are second-hand
  metric: roc_auc
  figures:
    kcm: {
      adbench-aloi: 0.604, adbench-annthyroid: 0.9297, adbench-breastw: 0.9913,
      adbench-campaign: 0.7918, adbench-cardio: 0.963, adbench-cardiotocography: 0.8102,
      adbench-celeba: 0.7404, adbench-cover: 0.9722, adbench-donors: 0.9891, adbench-fault: 0.7998,
      adbench-glass: 0.8817, adbench-hepatitis: 0.81, adbench-http: 0.9995,
      adbench-internetads: 0.855, adbench-ionosphere: 0.9736, adbench-landsat: 0.7497,
      adbench-letter: 0.9288, adbench-lymphography: 0.989, adbench-magic.gamma: 0.8381,
      adbench-mammography: 0.8507, adbench-mnist: 0.9515, adbench-musk: 1.0,
      adbench-optdigits: 0.9627, adbench-pageblocks: 0.9721, adbench-pendigits: 0.9988,
      adbench-pima: 0.7014, adbench-satellite: 0.8669, adbench-satimage-2: 0.9985,
      adbench-shuttle: 0.9988, adbench-skin: 0.9657, adbench-smtp: 0.9285, adbench-spambase: 0.8617,
      adbench-stamps: 0.9317, adbench-thyroid: 0.9758, adbench-vertebral: 0.5504,
      adbench-vowels: 0.9887, adbench-waveform: 0.7705, adbench-wbc: 0.9891, adbench-wdbc: 0.9933,
      adbench-wilt: 0.6115, adbench-wine: 0.9756, adbench-wpbc: 0.5471, adbench-yeast: 0.4724
    }
    kcm-trimmed: {
      adbench-aloi: 0.641, adbench-annthyroid: 0.9286, adbench-breastw: 0.9927,
      adbench-campaign: 0.7884, adbench-cardio: 0.9621, adbench-cardiotocography: 0.8102,
      adbench-celeba: 0.7404, adbench-cover: 0.9705, adbench-donors: 0.9791, adbench-fault: 0.8029,
      adbench-glass: 0.9018, adbench-hepatitis: 0.81, adbench-http: 0.9995,
      adbench-internetads: 0.8461, adbench-ionosphere: 0.9734, adbench-landsat: 0.7622,
      adbench-letter: 0.9288, adbench-lymphography: 0.989, adbench-magic.gamma: 0.835,
      adbench-mammography: 0.8789, adbench-mnist: 0.9516, adbench-musk: 1.0,
      adbench-optdigits: 0.9604, adbench-pageblocks: 0.9534, adbench-pendigits: 0.9989,
      adbench-pima: 0.7014, adbench-satellite: 0.874, adbench-satimage-2: 0.9985,
      adbench-shuttle: 0.9989, adbench-skin: 0.9885, adbench-smtp: 0.9027, adbench-spambase: 0.865,
      adbench-stamps: 0.9532, adbench-thyroid: 0.9862, adbench-vertebral: 0.5345,
      adbench-vowels: 0.9887, adbench-waveform: 0.7705, adbench-wbc: 0.9882, adbench-wdbc: 0.9926,
      adbench-wilt: 0.7791, adbench-wine: 0.9756, adbench-wpbc: 0.5471, adbench-yeast: 0.4675
    }
    dte-np: {
      adbench-aloi: 0.7, adbench-annthyroid: 0.939, adbench-breastw: 0.987, adbench-campaign: 0.785,
      adbench-cardio: 0.945, adbench-cardiotocography: 0.765, adbench-celeba: 0.663,
      adbench-cover: 0.989, adbench-donors: 0.999, adbench-fault: 0.811, adbench-glass: 0.879,
      adbench-hepatitis: 0.831, adbench-http: 1.0, adbench-internetads: 0.795,
      adbench-ionosphere: 0.978, adbench-landsat: 0.774, adbench-letter: 0.903,
      adbench-lymphography: 0.99, adbench-magic.gamma: 0.839, adbench-mammography: 0.876,
      adbench-mnist: 0.944, adbench-musk: 1.0, adbench-optdigits: 0.961, adbench-pageblocks: 0.962,
      adbench-pendigits: 0.999, adbench-pima: 0.742, adbench-satellite: 0.878,
      adbench-satimage-2: 0.999, adbench-shuttle: 0.999, adbench-skin: 0.998, adbench-smtp: 0.933,
      adbench-spambase: 0.851, adbench-stamps: 0.949, adbench-thyroid: 0.987,
      adbench-vertebral: 0.45, adbench-vowels: 0.981, adbench-waveform: 0.755, adbench-wbc: 0.981,
      adbench-wdbc: 0.991, adbench-wilt: 0.661, adbench-wine: 0.972, adbench-wpbc: 0.561,
      adbench-yeast: 0.46
    }
    ocsvm: {
      adbench-aloi: 0.551, adbench-annthyroid: 0.875, adbench-breastw: 0.989,
      adbench-campaign: 0.776, adbench-cardio: 0.965, adbench-cardiotocography: 0.821,
      adbench-celeba: 0.79, adbench-cover: 0.963, adbench-donors: 0.921, adbench-fault: 0.604,
      adbench-glass: 0.687, adbench-hepatitis: 0.837, adbench-http: 1.0, adbench-internetads: 0.705,
      adbench-ionosphere: 0.965, adbench-landsat: 0.461, adbench-letter: 0.615,
      adbench-lymphography: 0.99, adbench-magic.gamma: 0.743, adbench-mammography: 0.885,
      adbench-mnist: 0.91, adbench-musk: 1.0, adbench-optdigits: 0.626, adbench-pageblocks: 0.944,
      adbench-pendigits: 0.966, adbench-pima: 0.701, adbench-satellite: 0.756,
      adbench-satimage-2: 0.997, adbench-shuttle: 0.996, adbench-skin: 0.903, adbench-smtp: 0.854,
      adbench-spambase: 0.811, adbench-stamps: 0.936, adbench-thyroid: 0.984,
      adbench-vertebral: 0.502, adbench-vowels: 0.823, adbench-waveform: 0.702, adbench-wbc: 0.985,
      adbench-wdbc: 0.992, adbench-wilt: 0.322, adbench-wine: 0.962, adbench-wpbc: 0.528,
      adbench-yeast: 0.454
    }
    iforest: {
      adbench-aloi: 0.542, adbench-annthyroid: 0.912, adbench-breastw: 0.995,
      adbench-campaign: 0.738, adbench-cardio: 0.94, adbench-cardiotocography: 0.801,
      adbench-celeba: 0.718, adbench-cover: 0.843, adbench-donors: 0.891, adbench-fault: 0.651,
      adbench-glass: 0.806, adbench-hepatitis: 0.79, adbench-http: 0.992,
      adbench-internetads: 0.419, adbench-ionosphere: 0.9, adbench-landsat: 0.611,
      adbench-letter: 0.621, adbench-lymphography: 0.995, adbench-magic.gamma: 0.77,
      adbench-mammography: 0.877, adbench-mnist: 0.864, adbench-musk: 0.931,
      adbench-optdigits: 0.809, adbench-pageblocks: 0.929, adbench-pendigits: 0.971,
      adbench-pima: 0.731, adbench-satellite: 0.798, adbench-satimage-2: 0.994,
      adbench-shuttle: 0.997, adbench-skin: 0.89, adbench-smtp: 0.907, adbench-spambase: 0.819,
      adbench-stamps: 0.938, adbench-thyroid: 0.99, adbench-vertebral: 0.426, adbench-vowels: 0.772,
      adbench-waveform: 0.723, adbench-wbc: 0.994, adbench-wdbc: 0.991, adbench-wilt: 0.467,
      adbench-wine: 0.934, adbench-wpbc: 0.549, adbench-yeast: 0.421
    }
