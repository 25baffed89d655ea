extends: table2
title: OCSVM with libsvm's stopping rule
description: >-
  On Wisconsin, gamma is so small that libsvm's default tolerance is met before its first step, and
  the model stays as it was initialised. By default our solver goes on to the optimum.
detectors:
  ocsvm: {params: {libsvm_tol: 0.001}}
