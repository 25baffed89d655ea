title: A first comparison, on data that ships with scikit-learn
repeats: 10
threshold: 0.05
scenarios:
  digits-0-1: {dataset: digits, normal: [0], anomalous: [1]}
  digits-7-1: {dataset: digits, normal: [7], anomalous: [1]}
  digits-3-8: {dataset: digits, normal: [3], anomalous: [8]}
  digits-9-rest: {dataset: digits, normal: [9], anomalous: rest}
  wisconsin-diagnostic:
detectors: [rbfdd, dwsvdd, ocsvm, aen]
