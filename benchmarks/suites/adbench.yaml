title: ADBench's tabular sets, trained on normal rows alone
description: >-
  The protocol of the KCM paper: half of the normal rows train and set the standardisation, and
  the rest are tested with every anomaly. Every detector has its default parameters, so our OCSVM
  (nu 0.1) need not be the published one.
repeats: 5
train_fraction: 0.5
max_train_rows: 10000
threshold: mean-std  # So that no training rows are held out.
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
detectors: [ebfdd, rbfdd, ocsvm, dwsvdd, aen, knn, iforest, lof]

published:
  source: the repository of the KCM paper, jose-melo/kernel-contraction-matching
  metric: roc_auc
  figures:
    kcm: {
      adbench-aloi: 0.641, adbench-breastw: 0.9927, adbench-cardio: 0.9621,
      adbench-cardiotocography: 0.8102, adbench-cover: 0.9705, adbench-fault: 0.8029,
      adbench-hepatitis: 0.81, adbench-http: 0.9995, adbench-ionosphere: 0.9734,
      adbench-landsat: 0.7622, adbench-lymphography: 0.989, adbench-magic.gamma: 0.835,
      adbench-mnist: 0.9516, adbench-musk: 1.0, adbench-pageblocks: 0.9534,
      adbench-pendigits: 0.9989, adbench-satellite: 0.874, adbench-satimage-2: 0.9985,
      adbench-skin: 0.9885, adbench-smtp: 0.9027, adbench-stamps: 0.9532,
      adbench-vertebral: 0.5345, adbench-vowels: 0.9887, adbench-wbc: 0.9882,
      adbench-wdbc: 0.9926, adbench-wine: 0.9756, adbench-wpbc: 0.5471
    }
    dte-np: {
      adbench-aloi: 0.7, adbench-breastw: 0.987, adbench-cardio: 0.945,
      adbench-cardiotocography: 0.765, adbench-cover: 0.989, adbench-fault: 0.811,
      adbench-hepatitis: 0.831, adbench-http: 1.0, adbench-ionosphere: 0.978,
      adbench-landsat: 0.774, adbench-lymphography: 0.99, adbench-magic.gamma: 0.839,
      adbench-mnist: 0.944, adbench-musk: 1.0, adbench-pageblocks: 0.962,
      adbench-pendigits: 0.999, adbench-satellite: 0.878, adbench-satimage-2: 0.999,
      adbench-skin: 0.998, adbench-smtp: 0.933, adbench-stamps: 0.949, adbench-vertebral: 0.45,
      adbench-vowels: 0.981, adbench-wbc: 0.981, adbench-wdbc: 0.991, adbench-wine: 0.972,
      adbench-wpbc: 0.561
    }
    ocsvm: {
      adbench-aloi: 0.551, adbench-breastw: 0.989, adbench-cardio: 0.965,
      adbench-cardiotocography: 0.821, adbench-cover: 0.963, adbench-fault: 0.604,
      adbench-hepatitis: 0.837, adbench-http: 1.0, adbench-ionosphere: 0.965,
      adbench-landsat: 0.461, adbench-lymphography: 0.99, adbench-magic.gamma: 0.743,
      adbench-mnist: 0.91, adbench-musk: 1.0, adbench-pageblocks: 0.944, adbench-pendigits: 0.966,
      adbench-satellite: 0.756, adbench-satimage-2: 0.997, adbench-skin: 0.903,
      adbench-smtp: 0.854, adbench-stamps: 0.936, adbench-vertebral: 0.502, adbench-vowels: 0.823,
      adbench-wbc: 0.985, adbench-wdbc: 0.992, adbench-wine: 0.962, adbench-wpbc: 0.528
    }
