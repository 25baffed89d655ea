extends: table2
title: RBFDD on mnist-7-1, an epoch either side of Table 3's
description: Shows whether the spread comes from the split or from where training stops.
repeats: 10
scenarios: [mnist-7-1]
detectors:
  19 epochs:
    detector: rbfdd
    params: &table3 {n_kernels: 392, epochs: 19, learning_rate: 0.01, beta: 0.5, lam: 0.5, rescale: false}
  20 epochs: {detector: rbfdd, params: {<<: *table3, epochs: 20}}
  21 epochs: {detector: rbfdd, params: {<<: *table3, epochs: 21}}
