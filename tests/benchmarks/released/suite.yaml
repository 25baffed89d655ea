# Release 0.1.0 (commit 01b1e85) wrote the rest of this folder, and nothing may rewrite it:
#   occbench run suite.yaml --out results
#   occbench table results --threshold RULE --format csv > at-RULE.csv
repeats: 2
threshold: 0.1
contamination: [0, 0.05]
scenarios:
  3-8: {dataset: digits, normal: [3], anomalous: [8]}
detectors:
  knn:
  lof:
    grid: {n_neighbors: [5, 20]}
