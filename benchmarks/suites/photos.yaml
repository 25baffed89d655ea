title: Solar cells, by their pixels, a network's pooled features and its patches
description: >-
  A fixed sample of the ELPV set: 500 cells that are rated surely good, and 500 surely defective.
  The network is facebook/dinov2-small, and every detector has its defaults.
repeats: 2
metric: roc_auc
prepare: [{embed: facebook/dinov2-small}]
scenarios:
  elpv: {max_rows: 500}
detectors:
  knn on pixels: {detector: knn, prepare: []}
  rbfdd on pixels: {detector: rbfdd, prepare: []}
  knn on features: {detector: knn}
  rbfdd on features: {detector: rbfdd}
  patch-knn:
