extends: table2
title: OCSVM with libsvm's stopping rule
description: >-
  On Wisconsin, gamma is so small that libsvm's default tolerance is met before its first step, and
  the model stays as it was initialised. Our solver's tolerance is relative, so it goes on to the
  optimum. KDD is left out because libsvm needs minutes for each fit; `make bench` runs one.
repeats: 3
scenarios: [mnist-0-1, mnist-7-1, fashion-t-b, fashion-t-s, wisconsin]
detectors:
  ocsvm: {detector: sklearn.svm.OneClassSVM}
