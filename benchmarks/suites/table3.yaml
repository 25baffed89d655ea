extends: table2
title: The paper's search, selected on the test score
description: >-
  The paper describes no validation set, so this chooses on the test score. It lists no grids
  either: ours come from its Table 3 and its authors' later code, and are screened in rounds. The
  suite table3-fair makes the same search on validation rows, and tests on the same rows as this
  one. A width below 1 is a share of the columns.
selection: test
search:
  validation: 0.1
  rounds:
    - {max_values: 800000, keep: 10}
    - {repeats: 1, keep: 5}
    - {repeats: 4, keep: 2}

detectors:
  ocsvm:
    grid:
      nu: &rates [0.0001, 0.001, 0.01, 0.1, 0.5, 0.9]
      gamma: *rates
  aen:
    grid:
      n_hidden: [0.25, 0.5, 0.75]
      hidden_activation: [sigmoid, relu]
      output_activation: [sigmoid, relu]
      epochs: &epochs [5, 10, 20, 40]  # Last, so that each fit resumes from the one before.
  rbfdd:
    grid:
      n_kernels: [5, 10, 0.25, 0.5, 0.75]
      learning_rate: [0.0001, 0.001, 0.01]
      beta: &penalties [0.0001, 0.001, 0.01, 0.05, 0.1, 0.5]
      lam: *penalties
      epochs: *epochs
    notes: {mnist-0-1: ""}
  dwsvdd:
    grid:
      n_neighbors: [3, 5, 20]
      nu: *rates
      gamma: *rates
