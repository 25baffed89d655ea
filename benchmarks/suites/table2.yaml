title: The RBFDD paper's Table 2, with DW-SVDD added
description: >-
  The parameters are the paper's Table 3, untouched. DW-SVDD is not in that paper, and takes
  OCSVM's nu and gamma with 5 neighbours.
repeats: 20
train_fraction: 0.8
threshold: mean-std
scenarios: [mnist-0-1, mnist-7-1, fashion-t-b, fashion-t-s, kdd-satan, kdd-smurf, wisconsin]

detectors:
  ocsvm:
    scenarios: &ocsvm
      mnist-0-1: {nu: 0.1, gamma: 0.0001}
      mnist-7-1: {nu: 0.001, gamma: 0.001}
      fashion-t-b: {nu: 0.1, gamma: 0.01}
      fashion-t-s: {nu: 0.001, gamma: 0.1}
      kdd-satan: {nu: 0.1, gamma: 0.001}
      kdd-smurf: {nu: 0.1, gamma: 0.001}
      wisconsin: {nu: 0.01, gamma: 0.0001}
  aen:
    params: {rescale: false}  # The data sets are already scaled as in the authors' later code.
    scenarios: &aen
      mnist-0-1: {n_hidden: 392, epochs: 10, hidden_activation: sigmoid, output_activation: sigmoid}
      mnist-7-1: {n_hidden: 196, epochs: 20, hidden_activation: relu, output_activation: sigmoid}
      fashion-t-b: {n_hidden: 588, epochs: 40, hidden_activation: sigmoid, output_activation: sigmoid}
      fashion-t-s: {n_hidden: 196, epochs: 40, hidden_activation: relu, output_activation: sigmoid}
      kdd-satan: {n_hidden: 87, epochs: 40, hidden_activation: relu, output_activation: sigmoid}
      kdd-smurf: {n_hidden: 87, epochs: 40, hidden_activation: relu, output_activation: sigmoid}
      wisconsin: {n_hidden: 2, epochs: 10, hidden_activation: sigmoid, output_activation: relu}
  rbfdd:
    params: {rescale: false}
    scenarios:
      mnist-0-1: {n_kernels: 5, epochs: 5, learning_rate: 0.001, beta: 0.01, lam: 0.01}
      <<: &rbfdd
        mnist-7-1: {n_kernels: 392, epochs: 20, learning_rate: 0.01, beta: 0.5, lam: 0.5}
        fashion-t-b: {n_kernels: 5, epochs: 5, learning_rate: 0.001, beta: 0.01, lam: 0.01}
        fashion-t-s: {n_kernels: 5, epochs: 5, learning_rate: 0.001, beta: 0.05, lam: 0.05}
        kdd-satan: {n_kernels: 58, epochs: 20, learning_rate: 0.01, beta: 0.1, lam: 0.5}
        kdd-smurf: {n_kernels: 87, epochs: 20, learning_rate: 0.01, beta: 0.5, lam: 0.1}
        wisconsin: {n_kernels: 10, epochs: 5, learning_rate: 0.001, beta: 0.05, lam: 0.01}
    notes:
      mnist-0-1: its parameters are missing from our copy of Table 3, so it takes those of fashion-t-b.
  dwsvdd:
    params: {n_neighbors: 5}
    scenarios: *ocsvm

published:
  source: Bazargani and Mac Namee (2018), Table 2
  figures:
    ocsvm: {mnist-0-1: 0.957, mnist-7-1: 0.946, fashion-t-b: 0.949, fashion-t-s: 0.605,
            kdd-satan: 0.971, kdd-smurf: 0.987, wisconsin: 0.971}
    aen:   {mnist-0-1: 0.959, mnist-7-1: 0.827, fashion-t-b: 0.959, fashion-t-s: 0.505,
            kdd-satan: 0.967, kdd-smurf: 0.984, wisconsin: 0.978}
    rbfdd: {mnist-0-1: 0.987, mnist-7-1: 0.769, fashion-t-b: 0.943, fashion-t-s: 0.545,
            kdd-satan: 0.987, kdd-smurf: 0.982, wisconsin: 0.975}
  params: {ocsvm: *ocsvm, aen: *aen, rbfdd: *rbfdd}
  changes: [
    audit-aen-adadelta, audit-batch-1, audit-diagnostic, audit-kdd-first, audit-libsvm,
    audit-native, audit-penalty
  ]
  also_tried:
    other optimisers, losses, rates and batches for AEN: 5
    other subsets of KDD's normal rows: 4
    other scalings, class balances and thresholds on KDD: 4
    readings of RBFDD's training, in two grids that overlap: 66
