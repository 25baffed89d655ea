title: T-shirts against shirts, by their pixels and by a network's features
description: >-
  The RBFDD paper's hardest scenario, on a fixed sample of 700 images of each class. The threshold
  is chosen on validation rows, as in the suite tuned. The images have 28 pixels a side, so they
  are enlarged only to 112.
repeats: 10
threshold: [0.05, 0.1, 0.2, 0.3, 0.4, 0.5]
prepare: [{embed: {model: facebook/dinov2-small, size: 112}}]
scenarios:
  fashion-t-s: {max_rows: 700}
detectors:
  knn on pixels: {detector: knn, prepare: []}
  rbfdd on pixels: {detector: rbfdd, prepare: []}
  knn on features: {detector: knn}
  rbfdd on features: {detector: rbfdd}
