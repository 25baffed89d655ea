title: Each image class normal in turn, against the other nine
repeats: 3
threshold: mean-std  # Unlike a false-alarm rate, this holds out no training rows.
metric: roc_auc
scenarios:
  mnist-0-rest: {dataset: mnist, normal: [0], anomalous: rest}
  mnist-1-rest: {dataset: mnist, normal: [1], anomalous: rest}
  mnist-2-rest: {dataset: mnist, normal: [2], anomalous: rest}
  mnist-3-rest: {dataset: mnist, normal: [3], anomalous: rest}
  mnist-4-rest: {dataset: mnist, normal: [4], anomalous: rest}
  mnist-5-rest: {dataset: mnist, normal: [5], anomalous: rest}
  mnist-6-rest: {dataset: mnist, normal: [6], anomalous: rest}
  mnist-7-rest: {dataset: mnist, normal: [7], anomalous: rest}
  mnist-8-rest: {dataset: mnist, normal: [8], anomalous: rest}
  mnist-9-rest: {dataset: mnist, normal: [9], anomalous: rest}
  fashion-0-rest: {dataset: fashion-mnist, normal: [0], anomalous: rest}
  fashion-1-rest: {dataset: fashion-mnist, normal: [1], anomalous: rest}
  fashion-2-rest: {dataset: fashion-mnist, normal: [2], anomalous: rest}
  fashion-3-rest: {dataset: fashion-mnist, normal: [3], anomalous: rest}
  fashion-4-rest: {dataset: fashion-mnist, normal: [4], anomalous: rest}
  fashion-5-rest: {dataset: fashion-mnist, normal: [5], anomalous: rest}
  fashion-6-rest: {dataset: fashion-mnist, normal: [6], anomalous: rest}
  fashion-7-rest: {dataset: fashion-mnist, normal: [7], anomalous: rest}
  fashion-8-rest: {dataset: fashion-mnist, normal: [8], anomalous: rest}
  fashion-9-rest: {dataset: fashion-mnist, normal: [9], anomalous: rest}
detectors:
  deep-rbfdd: {developed_on: [mnist-5-rest, mnist-8-rest, fashion-6-rest, fashion-8-rest]}
  rbfdd:
