extends: table2
title: Wisconsin with libsvm's stopping rule
description: >-
  With so small a gamma, libsvm's default tolerance is met before its first step, and the model
  stays as it was initialised. Our solver's tolerance is relative, so it goes on to the optimum.
scenarios: [wisconsin]
detectors:
  ocsvm: {detector: sklearn.svm.OneClassSVM}
  aen:
  rbfdd:
