extends: leaderboard
title: The tuned leaderboard, version 1
description: >-
  100 sets from MacrOData's OddBench and OvRBench. On each, every detector tries ten candidates. A
  fifth of the test rows choose among them, and the rest test the winner.
budget: 10
search: {validation: 0.2, exhaustive: true}
detectors:
  [aen, deep-rbfdd, deep-svdd, dwsvdd, ebfdd, ensemble, gmm, goad, iforest, kde, knn, lof, ocsvm, pca, rbfdd]
