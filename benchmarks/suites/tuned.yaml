title: A fair, tuned table, with the threshold searched
description: >-
  The paper's seven scenarios, with parameters and threshold rule both chosen on validation rows.
  Every fit holds out a fifth of its rows, so that one fit serves every rule.
repeats: 20
threshold: [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, mean-std, native]
search:
  rounds:
    - {max_values: 1600000, keep: 6}
    - {repeats: 2, keep: 1}
scenarios: [mnist-0-1, mnist-7-1, fashion-t-b, fashion-t-s, kdd-satan, kdd-smurf, wisconsin]

detectors:
  ebfdd:
    grid: {adaptivity: [0, 0.25]}
  rbfdd:
    grid:
      n_kernels: [5, 10, 40]
      learning_rate: [0.001, 0.01]
      beta: [0.001, 0.1]
      epochs: [5, 20]
  ocsvm:
    grid: &svm
      nu: [0.001, 0.01, 0.1, 0.5]
      gamma: [0.001, 0.01, 0.1, 0.5]
  dwsvdd:
    grid: *svm
  aen:
    grid:
      n_hidden: [0.1, 0.25]
      hidden_activation: [sigmoid, relu]
      output_activation: [sigmoid, linear]
      epochs: [5, 10, 20]
