title: One digit against the rest
metric: roc_auc
threshold: mean-std  # ROC-AUC needs no threshold, so no rows are held out for one.
repeats: 3
reference: ours
scenarios:
  digit-0: {dataset: digits, normal: [0]}
  digit-1: {dataset: digits, normal: [1]}
  digit-2: {dataset: digits, normal: [2]}
  digit-3: {dataset: digits, normal: [3]}
  digit-4: {dataset: digits, normal: [4]}
  digit-5: {dataset: digits, normal: [5]}
  digit-6: {dataset: digits, normal: [6]}
  digit-7: {dataset: digits, normal: [7]}
  digit-8: {dataset: digits, normal: [8]}
  digit-9: {dataset: digits, normal: [9]}
detectors:
  ours: {detector: denoiser}
  ocsvm:
  iforest:
  knn:
